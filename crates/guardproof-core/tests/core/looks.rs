//! Two looks at stores that are written as text, and the judgement that they lead to.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use guardproof_core::evidence::{Evidence, KeyspaceEvidence};
use guardproof_core::glob::Glob;
use guardproof_core::keys::{
    KeyDetail, KeyEntry, KeyNames, KeySink, KeySnapshot, Question, Roll, Tier, tally,
};
use guardproof_core::oracle;

use guardproof_core::report::Judgement;

/// How long after the first look the second one ends.
const SPAN: Duration = Duration::from_millis(1000);

pub fn globs(patterns: &str) -> Vec<Glob> {
    patterns.split_whitespace().map(Glob::new).collect()
}

pub fn names(keys: &str) -> HashSet<Vec<u8>> {
    keys.split_whitespace().map(Vec::from).collect()
}

pub fn space(patterns: &str) -> Question {
    Question { space: globs(patterns), ..Question::default() }
}

/// Each word is `[!]key[=value][@milliseconds to live]`, where `!` is another database.
/// Like a real store, it gives only what the snapshot asks for.
fn show(snapshot: &mut KeySnapshot, keys: &str, started: Instant) {
    for word in keys.split_whitespace() {
        let (word, life) = word.split_once('@').map_or((word, None), |(a, b)| (a, Some(b)));
        let (word, value) = word.split_once('=').map_or((word, None), |(a, b)| (a, Some(b)));
        let (key, is_foreign) = (word.trim_start_matches('!').as_bytes(), word.starts_with('!'));
        let need = snapshot.needs(key);
        let value = value.filter(|_| need == KeyDetail::Value).map(|value| [Vec::from(value)]);
        let life = life.filter(|_| need >= KeyDetail::Expiry).map(|life| life.parse().unwrap());
        let entry = KeyEntry {
            key,
            database: is_foreign.into(),
            is_foreign,
            place: if is_foreign { "database 1" } else { "" },
            expires: life.map(|life| started + Duration::from_millis(life)),
            value: value.as_ref().map(|parts| &parts[..]),
            is_row: true,
        };
        if !is_foreign || snapshot.wants_foreign_keys() {
            snapshot.take(entry).unwrap();
        }
    }
}

fn answer_roll_call(snapshot: &mut KeySnapshot, keys: &str, now: Instant) {
    let roll = |(database, key): (u32, &[u8])| {
        let name = format!("{}{}", "!".repeat(database as usize), String::from_utf8_lossy(key));
        let word =
            keys.split_whitespace().find(|word| word.split(['=', '@']).next() == Some(&name));
        Roll {
            is_there: word.is_some(),
            life: word.and_then(|it| it.split_once('@')?.1.parse().ok()),
        }
    };
    let answers: Vec<_> = snapshot.keys_to_check().map(roll).collect();
    snapshot.set_presence(&answers, now);
}

/// `tiers` are apart by `|`, and each is `before > after`. An `after` that ends in `…` broke off.
fn evidence_by(question: &Question, tiers: &str, calls_roll: bool) -> KeyspaceEvidence {
    let (started, mut blind_spots) = (Instant::now(), Vec::new());
    let tier = |(looks, name): (&str, &'static str)| {
        let ((before, after), mut snapshot) =
            (looks.split_once('>').unwrap(), KeySnapshot::new(question, started));
        show(&mut snapshot, before, started);
        snapshot.begin_second_look(started);
        let seen = after.trim_end_matches('…');
        match calls_roll {
            true => answer_roll_call(&mut snapshot, seen, started),
            false => show(&mut snapshot, seen, started),
        }
        match seen == after {
            true => snapshot.complete_second_look(started + SPAN),
            false => blind_spots.push("it broke off".to_owned()),
        }
        Tier { name, snapshot }
    };
    let tiers: Vec<_> = tiers.split('|').zip(["one", "two"]).map(tier).collect();
    KeyspaceEvidence { blind_spots, ..tally(question, &tiers, &KeyNames::default(), |_| false) }
}

pub fn evidence(question: &Question, tiers: &str) -> KeyspaceEvidence {
    evidence_by(question, tiers, false)
}

pub fn judge(evidence: KeyspaceEvidence) -> Judgement {
    oracle::judge(&Evidence::Keyspace(Box::new(evidence)))
}

/// Where a store may call the roll instead of listing its keys again, both ways must agree.
pub fn judged(question: &Question, tiers: &str) -> Judgement {
    let listed = judge(evidence(question, tiers));
    if question.presence_suffices() {
        assert_eq!(judge(evidence_by(question, tiers, true)).reason, listed.reason, "{tiers}");
    }
    listed
}
