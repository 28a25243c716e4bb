//! Counts the outcomes of the keys of every tier into evidence.

use std::collections::{BTreeMap, BinaryHeap, HashSet};

use super::snapshot::{KeyOutcome, KeyRecord};
use super::suggest::{missing_prefix, patterns_for};
use super::{Held, KeyNames, KeySnapshot, Question};
use crate::evidence::{KeyList, KeyspaceEvidence, MadeKeys, Overlap, Part};
use crate::glob::Glob;

use crate::suite::{Audit, Mode};

const SAMPLE: usize = 20;

/// A store by its name in the suite.
pub struct Tier<'a> {
    pub name: &'a str,
    pub snapshot: KeySnapshot<'a>,
}

impl Tier<'_> {
    /// The keys that survive with a value that we cannot open, and whether each is older than the setup.
    pub fn packed(&self) -> impl Iterator<Item = (&[u8], bool)> {
        let packed =
            self.snapshot.keys().filter(|(key, record)| self.snapshot.is_packed(key, record));
        packed.map(|(key, record)| (key, record.is_old))
    }
}

#[derive(Clone, Copy)]
struct TalliedKey<'a> {
    name: &'a [u8],
    record: &'a KeyRecord,
    tier: &'a Tier<'a>,
    outcome: KeyOutcome,
}

/// Whatever the snapshots show. The caller adds what it knows of the write and of broken looks.
/// `was_made` says whether an earlier run of the probe made a packed value.
pub fn tally(
    question: &Question,
    tiers: &[Tier],
    names: &KeyNames,
    was_made: impl Fn(&[u8]) -> bool,
) -> KeyspaceEvidence {
    let outcomes = tiers.iter().map(|tier| {
        tier.snapshot.keys().map(|(name, record)| tier.snapshot.outcome(name, record)).collect()
    });
    let all = Tally { question, tiers, names, outcomes: outcomes.collect() };
    let is_idle = |tier: &&Tier| !tier.snapshot.keys().any(|(_, record)| record.is_in_space());
    let has_bystander =
        |key: TalliedKey| matches!(key.outcome, KeyOutcome::Kept | KeyOutcome::Lost);
    KeyspaceEvidence {
        parts: all.parts(),
        size: all.space().count(),
        planted: all.space().filter(|key| question.planted.contains(key.name)).count(),
        survivors: all.list(KeyOutcome::Survived),
        new_survivors: all
            .with(KeyOutcome::Survived)
            .filter(|key| !key.record.is_in_space())
            .count(),
        collateral: all.list(KeyOutcome::Lost),
        lost_by_prefix: all.by_pattern(KeyOutcome::Lost),
        transient: all.by_pattern(KeyOutcome::Transient),
        is_flush: all.is_flush(),
        is_served: question.mode == Some(Mode::Served),
        earlier_survivors: all
            .with(KeyOutcome::Survived)
            .filter(|key| key.record.states[1].held == Held::Earlier)
            .count(),
        packed: all.list_of(all.keys().filter(|key| {
            key.tier.snapshot.is_packed(key.name, key.record)
                && (!key.record.is_old || was_made(key.name))
        })),
        made: if question.lists_made { all.made() } else { Vec::new() },
        expired: all.list(KeyOutcome::Expired),
        unread: all.list(KeyOutcome::Unread),
        created: question.created.iter().map(|glob| all.created(glob)).collect(),
        bystanders: (question.audit != Audit::Off && !tiers.is_empty())
            .then(|| all.keys().filter(|key| has_bystander(*key)).count()),
        idle_tiers: tiers.iter().filter(is_idle).map(|tier| tier.name.to_owned()).collect(),
        overlap: question.resolved.as_ref().map(|chosen| all.overlap(chosen)),
        suggested_space: all.suggested_space(),
        ..KeyspaceEvidence::default()
    }
}

struct Tally<'a> {
    question: &'a Question,
    tiers: &'a [Tier<'a>],
    names: &'a KeyNames<'a>,
    /// For each tier, in the order of its keys.
    outcomes: Vec<Vec<KeyOutcome>>,
}

impl Tally<'_> {
    fn keys(&self) -> impl Iterator<Item = TalliedKey<'_>> {
        self.tiers.iter().zip(&self.outcomes).flat_map(|(tier, outcomes)| {
            let keys = tier.snapshot.keys().zip(outcomes);
            keys.map(move |((name, record), &outcome)| TalliedKey { name, record, tier, outcome })
        })
    }

    fn with(&self, outcome: KeyOutcome) -> impl Iterator<Item = TalliedKey<'_>> {
        self.keys().filter(move |key| key.outcome == outcome)
    }

    fn space(&self) -> impl Iterator<Item = TalliedKey<'_>> {
        self.keys().filter(|key| key.record.is_in_space())
    }

    fn pattern(&self, glob: &Glob) -> String {
        self.names.text(glob.as_str())
    }

    fn by_pattern(&self, outcome: KeyOutcome) -> Vec<(String, usize)> {
        let groups = self.names.group(self.with(outcome).map(|key| (key.name, ())), 2, |(), ()| {});
        groups.into_iter().take(SAMPLE).map(|(pattern, count, ())| (pattern, count)).collect()
    }

    fn is_flush(&self) -> bool {
        let places = |outcome| {
            HashSet::<_>::from_iter(
                self.with(outcome).map(|key| (key.tier.name, key.tier.snapshot.place(key.record))),
            )
        };
        let lost = places(KeyOutcome::Lost);
        !lost.is_empty() && !lost.is_subset(&places(KeyOutcome::Kept))
    }

    fn made(&self) -> Vec<MadeKeys> {
        let is_made = |key: &TalliedKey| {
            key.record.states[0].is_there
                && !key.record.is_old
                && !self.question.planted.contains(key.name)
        };
        let made = self.keys().filter(is_made).map(|key| {
            let (is_there, is_rewritten) = (key.record.states[1].is_there, key.record.is_rewritten);
            (
                key.name,
                [!is_there, is_there && is_rewritten, is_there && !is_rewritten].map(usize::from),
            )
        });
        let add = |all: &mut [usize; 3], one: [usize; 3]| {
            all.iter_mut().zip(one).for_each(|(all, one)| *all += one)
        };
        let row = |(pattern, count, [removed, rewritten, left]): (_, _, [usize; 3])| MadeKeys {
            pattern,
            count,
            removed,
            rewritten,
            left,
        };
        self.names.group(made, 6, add).into_iter().map(row).collect()
    }

    fn list(&self, outcome: KeyOutcome) -> KeyList {
        self.list_of(self.with(outcome))
    }

    fn list_of<'k>(&self, keys: impl Iterator<Item = TalliedKey<'k>>) -> KeyList {
        let (mut first, mut places) = (BinaryHeap::new(), BTreeMap::new());
        for key in keys {
            *places.entry((key.tier.name, key.tier.snapshot.place(key.record))).or_insert(0) += 1;
            first.push(key.name);
            if first.len() > SAMPLE {
                first.pop();
            }
        }
        let label = |(tier, place)| format!("{tier} {place}").trim_end().to_owned();
        let count = places.values().sum();
        let shown = |key| self.names.key(key);
        let places = places.into_iter().map(|(place, count)| (label(place), count)).collect();
        KeyList { count, sample: first.into_sorted_vec().into_iter().map(shown).collect(), places }
    }

    fn parts(&self) -> Vec<Part> {
        let part = |name: String, has: &dyn Fn(&TalliedKey) -> bool| Part {
            name,
            keys: self.space().filter(has).count(),
            hint: None,
        };
        let patterns = self.question.space.iter().map(|glob| {
            let has = |key: &TalliedKey| key.record.is_named && glob.matches(key.name);
            let part = part(format!("`{}`", self.pattern(glob)), &has);
            Part { hint: (part.keys == 0).then(|| self.hint(glob)).flatten(), ..part }
        });
        let trace = (self.question.traced.iter())
            .map(|_| part("`space_from`".into(), &|key| self.question.traces(key.name)));
        let holding = (self.question.holding.iter())
            .map(|_| part("`holding`".into(), &|key| key.record.states[0].held >= Held::Earlier));
        // With no store, the reads alone are the space.
        patterns.chain(trace).chain(holding).filter(|_| !self.tiers.is_empty()).collect()
    }

    /// Where the keys of a pattern that matched none may be.
    fn hint(&self, glob: &Glob) -> Option<String> {
        let before = || self.keys().filter(|key| key.record.states[0].is_there);
        if let Some(key) = before().find(|key| glob.matches(key.name)) {
            return Some(format!("{} has such keys", key.tier.snapshot.place(key.record)));
        }
        let prefix = missing_prefix(glob, before().map(|key| key.name), self.names)?;
        Some(format!("with a prefix, `{prefix}{}` does", self.pattern(glob)))
    }

    fn created(&self, glob: &Glob) -> Part {
        let is_new = |key: &TalliedKey| !key.record.states[0].is_there && !key.record.is_foreign;
        let new = || self.keys().filter(is_new).map(|key| key.name);
        let (keys, pattern) = (new().filter(|key| glob.matches(key)).count(), self.pattern(glob));
        let prefix = (keys == 0).then(|| missing_prefix(glob, new(), self.names)).flatten();
        let hint = prefix.map(|prefix| format!("with a prefix, `{prefix}{pattern}` does"));
        Part { name: format!("`{pattern}`"), keys, hint }
    }

    /// Whoever chose the keys could not know ours.
    fn overlap(&self, chosen: &HashSet<Vec<u8>>) -> Overlap {
        let names = self.space().map(|key| key.name);
        let names: HashSet<_> = names.filter(|key| !self.question.planted.contains(*key)).collect();
        let shared = chosen.iter().filter(|key| names.contains(key.as_slice())).count();
        Overlap { shared, missed: names.len() - shared, extra: chosen.len() - shared }
    }

    fn suggested_space(&self) -> Vec<String> {
        let is_real =
            |key: &TalliedKey| !key.record.is_foreign && !self.question.planted.contains(key.name);
        let lost: Vec<_> =
            self.with(KeyOutcome::Lost).filter(is_real).map(|key| key.name).collect();
        if lost.is_empty() || self.is_flush() {
            return Vec::new();
        }
        let stays = |key: &TalliedKey| {
            matches!(key.outcome, KeyOutcome::Kept | KeyOutcome::Ignored)
                && key.record.states[1].is_there
        };
        let kept = || self.keys().filter(stays).filter(is_real).map(|key| key.name);
        let declared = self.question.space.iter().map(|glob| self.pattern(glob));
        let more = patterns_for(lost, kept, self.names);
        // A pattern that takes in the space itself would let a write pass that clears it all.
        let is_wider = |pattern: &String| {
            let glob = Glob::new(pattern);
            self.space().any(|key| glob.matches(key.name))
        };
        if more.is_empty() || more.iter().any(is_wider) {
            Vec::new()
        } else {
            declared.chain(more).collect()
        }
    }
}
