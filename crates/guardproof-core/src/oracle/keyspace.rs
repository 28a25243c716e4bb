//! The verdict table for key spaces. The first row that matches decides.

use itertools::Itertools;

use crate::evidence::{
    Advice, KeyList, KeyspaceEvidence, KeyspaceFacts, Overlap, Part, Resolution,
};
use crate::report::Status::*;
use crate::report::Verdict::*;
use crate::report::{Judgement, Verdict};
use crate::wording::{count, cut};

/// How many keys or groups a reason names. The result's lists have more.
const NAMED: usize = 5;

struct KeyspaceRuling {
    verdict: Verdict,
    account: String,
    remedy: Option<String>,
}

impl KeyspaceRuling {
    /// The row, if any clause applies.
    fn of(verdict: Verdict, clauses: Vec<String>, remedy: Option<String>) -> Option<Self> {
        (!clauses.is_empty()).then(|| Self { verdict, account: clauses.join("; "), remedy })
    }
}

pub(super) fn judge(evidence: &KeyspaceEvidence) -> Judgement {
    let table = [unmeasured, under, over, uncertain, misresolved];
    let row = table.iter().find_map(|row| row(evidence)).unwrap_or_else(|| covered(evidence));
    let (status, remarks) = match row.verdict {
        Covered => {
            let weaknesses = weaknesses(evidence);
            (if weaknesses.is_empty() { Pass } else { Warn }, weaknesses)
        }
        Inconclusive => (Open, evidence.caveats.clone()),
        _ => (Fail, [uncertainties(evidence), evidence.caveats.clone()].concat()),
    };
    let remark = Some(remarks.join("; ")).filter(|remark| !remark.is_empty());
    let advice = Advice { remedy: row.remedy, ..Advice::default() };
    let facts = KeyspaceFacts {
        survivors: evidence.survivors.clone(),
        collateral: evidence.collateral.clone(),
        suggested_space: evidence.suggested_space.clone(),
        resolution: evidence.overlap.filter(|_| evidence.size > 0).map(resolution),
    };
    let judgement = Judgement::new(row.verdict, status, &row.account, remark, &advice);
    Judgement { keyspace: Some(Box::new(facts)), ..judgement }
}

fn unmeasured(evidence: &KeyspaceEvidence) -> Option<KeyspaceRuling> {
    const WARM: &str = "fill the space in `setup`, or set `plant = true`";
    let open = |clauses, remedy| KeyspaceRuling::of(Inconclusive, clauses, remedy);
    if let Some(why) = &evidence.refusal {
        open(vec![why.clone()], None)
    } else if evidence.parts.is_empty() && evidence.created.is_empty() {
        open(vec!["nothing was declared to check".into()], None)
    } else if evidence.parts.is_empty() || evidence.size > 0 {
        None
    } else if evidence.blind_spots.is_empty() {
        let has_hint = evidence.parts.iter().any(|part| part.hint.is_some());
        let remedy = if has_hint { "declare the keys as the store has them" } else { WARM };
        let empty = "the space held no key before the write".to_owned();
        open([vec![empty], uncertainties(evidence)].concat(), Some(remedy.into()))
    } else {
        open(evidence.blind_spots.clone(), None)
    }
}

fn under(evidence: &KeyspaceEvidence) -> Option<KeyspaceRuling> {
    let KeyspaceEvidence { survivors, size, planted, new_survivors, .. } = evidence;
    let mut clauses = Vec::new();
    if survivors.count > 0 {
        let old = survivors.count.saturating_sub(*new_survivors);
        let ours = if *planted > 0 { format!(" ({planted} planted)") } else { String::new() };
        let new = match new_survivors {
            0 => String::new(),
            number => format!(", and the text has spread to {}", count(*number, "key")),
        };
        let named = named(survivors);
        let keys = count(*size, "key");
        clauses.push(format!("{old} of {keys} in the space{ours} survived{new}: {named}"));
    }
    // A look that broke off may have missed the new key.
    if evidence.blind_spots.is_empty() {
        clauses.extend(unmatched(&evidence.created, "matches no new key"));
    }
    if !clauses.is_empty() {
        clauses.extend(lost(evidence));
    }
    let wanted = if survivors.count == 0 { "add the key" } else { "reach every key of the space" };
    let remedy = format!("make the write {wanted}; if it does so in the background, set `within`");
    KeyspaceRuling::of(UnderInvalidated, clauses, Some(remedy))
}

fn over(evidence: &KeyspaceEvidence) -> Option<KeyspaceRuling> {
    let wider = match evidence.suggested_space.as_slice() {
        [] => String::new(),
        patterns => format!(", or declare `space = {}`", serde_json::Value::from(patterns)),
    };
    let remedy =
        format!("narrow the write; if those keys may go, list them in `may_change`{wider}");
    KeyspaceRuling::of(OverInvalidated, lost(evidence).into_iter().collect(), Some(remedy))
}

fn lost(evidence: &KeyspaceEvidence) -> Option<String> {
    let KeyspaceEvidence { collateral, lost_by_prefix, .. } = evidence;
    let groups = lost_by_prefix.iter().map(|(prefix, number)| format!("{number} of `{prefix}`"));
    let which = match collateral.count {
        0 => return None,
        1 => named(collateral),
        _ => first_of(groups.collect(), lost_by_prefix.len()) + &by_place(collateral),
    };
    Some(format!("the write hit {} outside the space: {which}", count(collateral.count, "key")))
}

fn uncertain(evidence: &KeyspaceEvidence) -> Option<KeyspaceRuling> {
    let remedy =
        (evidence.expired.count > 0).then(|| "give the keys a longer life in `setup`".into());
    KeyspaceRuling::of(Inconclusive, uncertainties(evidence), remedy)
}

fn uncertainties(evidence: &KeyspaceEvidence) -> Vec<String> {
    let about = |list: &KeyList, what: &str| {
        (list.count > 0).then(|| format!("{what} {}: {}", count(list.count, "key"), named(list)))
    };
    (evidence.blind_spots.iter().cloned())
        .chain(unmatched(&evidence.parts, "matches no key"))
        .chain(about(&evidence.expired, "expiry could explain the loss of"))
        .chain(about(&evidence.unread, "the store gave no value for"))
        .collect()
}

fn unmatched(parts: &[Part], what: &str) -> impl Iterator<Item = String> {
    parts.iter().filter(|part| part.keys == 0).map(move |part| match &part.hint {
        Some(hint) => format!("{} {what}, but {hint}", part.name),
        None => format!("{} {what}", part.name),
    })
}

fn resolution(Overlap { shared, missed, extra }: Overlap) -> Resolution {
    match (shared, missed, extra) {
        (0, _, 0) => Resolution::Empty,
        (0, ..) => Resolution::WrongReferent,
        (_, 0, 0) => Resolution::Correct,
        (_, _, 0) => Resolution::Under,
        (_, 0, _) => Resolution::Over,
        _ => Resolution::Mixed,
    }
}

fn misresolved(evidence: &KeyspaceEvidence) -> Option<KeyspaceRuling> {
    let overlap = evidence.overlap.filter(|it| resolution(*it) != Resolution::Correct)?;
    let (resolution, keys) = (resolution(overlap), count(overlap.shared + overlap.missed, "key"));
    let found = format!("{} of the {keys} in the space", overlap.shared);
    let account =
        format!("`resolved` is {resolution}: it has {found}, and {} outside it", overlap.extra);
    let remedy = "the requirement was read as other keys than the space: state the space in it";
    KeyspaceRuling::of(Misresolved, vec![account], Some(remedy.into()))
}

fn covered(evidence: &KeyspaceEvidence) -> KeyspaceRuling {
    let created = evidence.created.iter().map(|it| format!("created {} of {}", it.keys, it.name));
    let done: Vec<_> = (evidence.size > 0)
        .then(|| format!("invalidated the whole space of {}", count(evidence.size, "key")))
        .into_iter()
        .chain(created)
        .chain(evidence.bystanders.map(|number| format!("spared {} outside", count(number, "key"))))
        .collect();
    let remedy = (evidence.bystanders == Some(0))
        .then(|| "store a key outside the space in `setup`, or set `plant = true`".into());
    let account = format!("the write {}", done.join(", and "));
    KeyspaceRuling { verdict: Covered, account, remedy }
}

/// Ways in which the check could not have failed.
fn weaknesses(evidence: &KeyspaceEvidence) -> Vec<String> {
    let idle = evidence.idle_tiers.iter().filter(|_| evidence.size > 0);
    (evidence.bystanders == Some(0))
        .then(|| {
            "with no outside key to lose, a write that clears everything would pass too".into()
        })
        .into_iter()
        .chain(idle.map(|tier| format!("`{tier}` held no key of the space")))
        .chain(evidence.caveats.iter().cloned())
        .collect()
}

fn named(list: &KeyList) -> String {
    let quoted = list.sample.iter().map(|key| format!("`{}`", cut(key, 120)));
    first_of(quoted.collect(), list.count) + &by_place(list)
}

fn first_of(mut items: Vec<String>, number: usize) -> String {
    items.truncate(NAMED);
    items.join(", ") + if number > items.len() { " and more" } else { "" }
}

fn by_place(list: &KeyList) -> String {
    let mut places = list.places.iter().map(|(place, number)| format!("{number} in {place}"));
    format!(" ({})", places.join(", "))
}
