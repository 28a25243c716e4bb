//! The verdict table for key spaces. The first row that matches decides.

use itertools::Itertools;

use crate::evidence::{
    Advice, KeyList, KeyspaceEvidence, KeyspaceFacts, Overlap, Part, Resolution,
};
use crate::report::Status::*;
use crate::report::Verdict::*;
use crate::report::{Judgement, Verdict};
use crate::wording::{count, cut, framed};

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
    let table = [unmeasured, under, stale, over, uncertain, misresolved];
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
        stale_reads: evidence.stale_reads.clone(),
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
    } else if evidence.warm_reads > 0 {
        // The reads can fail it, whatever the store holds.
        None
    } else if !evidence.unclear_reads.is_empty() && evidence.size == 0 {
        open(uncertainties(evidence), None)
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
    if survivors.count > 0 && !evidence.is_served {
        let old = survivors.count.saturating_sub(*new_survivors);
        let ours = if *planted > 0 { format!(" ({planted} planted)") } else { String::new() };
        let new = match new_survivors {
            0 => String::new(),
            number => format!(", and the text has spread to {}", count(*number, "key")),
        };
        let named = named(survivors);
        let keys = count(*size, "key");
        clauses.push(format!("{old} of {keys} in the space{ours} survived{new}: {named}"));
        clauses.extend(
            (evidence.earlier_survivors > 0)
                .then(|| format!("an earlier run left {} of them", evidence.earlier_survivors)),
        );
    }
    // A look that broke off may have missed the new key.
    if evidence.blind_spots.is_empty() {
        clauses.extend(unmatched(&evidence.created, "matches no new key"));
    }
    if !clauses.is_empty() {
        clauses.extend(still_served(evidence).into_iter().chain(lost(evidence)));
    }
    let wanted = if survivors.count == 0 || evidence.is_served {
        "add the key"
    } else {
        "reach every key of the space"
    };
    let remedy = format!("make the write {wanted}; if it does so in the background, set `within`");
    KeyspaceRuling::of(UnderInvalidated, clauses, Some(remedy))
}

fn stale(evidence: &KeyspaceEvidence) -> Option<KeyspaceRuling> {
    const REMEDY: &str = "make the write reach every copy that a reader gets, a worker's own too, and only after the commit";
    let clauses = [still_served(evidence)?].into_iter().chain(lost(evidence)).collect();
    KeyspaceRuling::of(StaleRead, clauses, Some(REMEDY.into()))
}

fn still_served(evidence: &KeyspaceEvidence) -> Option<String> {
    let stale = &evidence.stale_reads;
    let named = first_of(stale.clone(), stale.len());
    (!stale.is_empty()).then(|| format!("the old value is still served by {named}"))
}

fn over(evidence: &KeyspaceEvidence) -> Option<KeyspaceRuling> {
    let remedy = match evidence.is_flush {
        true => "have the write delete its own keys, and not flush the store",
        false => "narrow the write; if those keys may go, list them in `may_change`",
    };
    KeyspaceRuling::of(OverInvalidated, lost(evidence).into_iter().collect(), Some(remedy.into()))
}

fn lost(evidence: &KeyspaceEvidence) -> Option<String> {
    let KeyspaceEvidence { collateral, lost_by_prefix, .. } = evidence;

    let which = match collateral.count {
        0 => return None,
        1 => named(collateral),
        _ => by_pattern(lost_by_prefix) + &by_place(collateral),
    };
    Some(format!("the write hit {} outside the space: {which}", count(collateral.count, "key")))
}

fn by_pattern(groups: &[(String, usize)]) -> String {
    first_of(
        groups.iter().map(|(pattern, number)| format!("{number} of `{pattern}`")).collect(),
        groups.len(),
    )
}

fn uncertain(evidence: &KeyspaceEvidence) -> Option<KeyspaceRuling> {
    let remedy =
        (evidence.expired.count > 0).then(|| "give the keys a longer life in `setup`".into());
    KeyspaceRuling::of(Inconclusive, uncertainties(evidence), remedy)
}

fn uncertainties(evidence: &KeyspaceEvidence) -> Vec<String> {
    // Where no key need go, one that is missing from the space or cannot be read does no harm.
    let of_space = unmatched(&evidence.parts, "matches no key")
        .chain(about(&evidence.unread, "the store gave no value for"))
        .chain(packed(evidence).filter(|_| evidence.warm_reads == 0))
        .filter(|_| !evidence.is_served);
    (evidence.blind_spots.iter().chain(&evidence.unclear_reads).cloned())
        .chain(of_space)
        .chain(about(&evidence.expired, "expiry could explain the loss of"))
        .collect()
}

fn about(list: &KeyList, what: &str) -> Option<String> {
    (list.count > 0).then(|| format!("{what} {}: {}", count(list.count, "key"), named(list)))
}

fn packed(evidence: &KeyspaceEvidence) -> Option<String> {
    about(&evidence.packed, "a copy may survive, packed in a way that we cannot open, in")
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
    let done: Vec<_> = (evidence.size > 0 && !evidence.is_served)
        .then(|| format!("invalidated the whole space of {}", count(evidence.size, "key")))
        .into_iter()
        .chain(
            (evidence.warm_reads > 0)
                .then(|| format!("left {} with nothing stale", count(evidence.warm_reads, "read"))),
        )
        .chain(created)
        .chain(evidence.bystanders.map(|number| format!("spared {} outside", count(number, "key"))))
        .collect();
    let remedy = (evidence.bystanders == Some(0))
        .then(|| "store a key outside the space in `setup`, or set `plant = true`".into());
    let transient = framed(
        ", apart from keys that come and go by themselves (",
        &by_pattern(&evidence.transient),
        ")",
    );
    let account = format!("the write {}{transient}", done.join(", and "));
    KeyspaceRuling { verdict: Covered, account, remedy }
}

/// Ways in which the check could not have failed.
fn weaknesses(evidence: &KeyspaceEvidence) -> Vec<String> {
    let idle = evidence.idle_tiers.iter().filter(|_| evidence.size > 0 && !evidence.is_served);
    (evidence.bystanders == Some(0))
        .then(|| {
            "with no outside key to lose, a write that clears everything would pass too".into()
        })
        .into_iter()
        .chain(idle.map(|tier| format!("`{tier}` held no key of the space")))
        .chain(packed(evidence).filter(|_| !evidence.is_served))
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
