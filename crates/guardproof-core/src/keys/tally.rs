//! Counts the fates of the keys of every tier into evidence.

use std::collections::{BTreeMap, BinaryHeap, HashSet};

use super::census::{Fate, Record};
use super::suggest::{by_prefix, missing_prefix, patterns_for};
use super::{Census, Glob, Question, shown};
use crate::evidence::{KeyList, KeyspaceEvidence, Overlap, Part};
use crate::redact::Secrets;
use crate::suite::Audit;

const SAMPLE: usize = 20;

/// A store by its name in the suite.
pub struct Tier<'a> {
    pub name: &'a str,
    pub census: Census<'a>,
}

#[derive(Clone, Copy)]
struct Key<'a> {
    name: &'a [u8],
    record: &'a Record,
    tier: &'a Tier<'a>,
    fate: Fate,
}

/// Whatever the censuses show. The caller adds what it knows of the write and of broken looks.
pub fn tally(question: &Question, tiers: &[Tier], secrets: &Secrets) -> KeyspaceEvidence {
    let fates = tiers.iter().map(|tier| {
        tier.census.keys().map(|(name, record)| tier.census.fate(name, record)).collect()
    });
    let all = Tally { question, tiers, secrets, fates: fates.collect() };
    let is_idle = |tier: &&Tier| !tier.census.keys().any(|(_, record)| record.is_in_space());
    let has_bystander = |key: Key| matches!(key.fate, Fate::Kept | Fate::Lost);
    KeyspaceEvidence {
        parts: all.parts(),
        size: all.space().count(),
        planted: all.space().filter(|key| question.planted.contains(key.name)).count(),
        survivors: all.list(Fate::Survived),
        new_survivors: all.with(Fate::Survived).filter(|key| !key.record.is_in_space()).count(),
        collateral: all.list(Fate::Lost),
        lost_by_prefix: by_prefix(all.with(Fate::Lost).map(|key| key.name), secrets),
        expired: all.list(Fate::Expired),
        unread: all.list(Fate::Unread),
        created: question.created.iter().map(|glob| all.created(glob)).collect(),
        bystanders: (question.audit != Audit::Off)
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
    secrets: &'a Secrets,
    /// For each tier, in the order of its keys.
    fates: Vec<Vec<Fate>>,
}

impl Tally<'_> {
    fn keys(&self) -> impl Iterator<Item = Key<'_>> {
        self.tiers.iter().zip(&self.fates).flat_map(|(tier, fates)| {
            let keys = tier.census.keys().zip(fates);
            keys.map(move |((name, record), fate)| Key { name, record, tier, fate: *fate })
        })
    }

    fn with(&self, fate: Fate) -> impl Iterator<Item = Key<'_>> {
        self.keys().filter(move |key| key.fate == fate)
    }

    fn space(&self) -> impl Iterator<Item = Key<'_>> {
        self.keys().filter(|key| key.record.is_in_space())
    }

    fn pattern(&self, glob: &Glob) -> String {
        self.secrets.redact(glob.as_str())
    }

    fn list(&self, fate: Fate) -> KeyList {
        let (mut first, mut places) = (BinaryHeap::new(), BTreeMap::new());
        for key in self.with(fate) {
            *places.entry((key.tier.name, key.tier.census.place(key.record))).or_insert(0) += 1;
            first.push(key.name);
            if first.len() > SAMPLE {
                first.pop();
            }
        }
        let label = |(tier, place)| format!("{tier} {place}").trim_end().to_owned();
        KeyList {
            count: places.values().sum(),
            sample: (first.into_sorted_vec().into_iter())
                .map(|key| self.secrets.redact(&shown(key)))
                .collect(),
            places: places.into_iter().map(|(place, count)| (label(place), count)).collect(),
        }
    }

    fn parts(&self) -> Vec<Part> {
        let part = |name: String, has: &dyn Fn(&Key) -> bool| Part {
            name,
            keys: self.space().filter(has).count(),
            hint: None,
        };
        let patterns = self.question.space.iter().map(|glob| {
            let has = |key: &Key| key.record.is_named && glob.matches(key.name);
            let part = part(format!("`{}`", self.pattern(glob)), &has);
            Part { hint: (part.keys == 0).then(|| self.hint(glob)).flatten(), ..part }
        });
        let trace = (self.question.traced.iter())
            .map(|_| part("`space_from`".into(), &|key| self.question.traces(key.name)));
        let holding = (self.question.holding.iter())
            .map(|_| part("`holding`".into(), &|key| key.record.sights[0].holds_text));
        patterns.chain(trace).chain(holding).collect()
    }

    /// Where the keys of a pattern that matched none may be.
    fn hint(&self, glob: &Glob) -> Option<String> {
        let before = || self.keys().filter(|key| key.record.sights[0].is_there);
        if let Some(key) = before().find(|key| glob.matches(key.name)) {
            return Some(format!("{} has such keys", key.tier.census.place(key.record)));
        }
        let prefix = missing_prefix(glob, before().map(|key| key.name), self.secrets)?;
        Some(format!("with a prefix, `{prefix}{}` does", self.pattern(glob)))
    }

    fn created(&self, glob: &Glob) -> Part {
        let is_new = |key: &Key| !key.record.sights[0].is_there && !key.record.is_foreign;
        let new = || self.keys().filter(is_new).map(|key| key.name);
        let (keys, pattern) = (new().filter(|key| glob.matches(key)).count(), self.pattern(glob));
        let prefix = (keys == 0).then(|| missing_prefix(glob, new(), self.secrets)).flatten();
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
            |key: &Key| !key.record.is_foreign && !self.question.planted.contains(key.name);
        let lost: Vec<_> = self.with(Fate::Lost).filter(is_real).map(|key| key.name).collect();
        if lost.is_empty() {
            return Vec::new();
        }
        let stays = |key: &Key| {
            matches!(key.fate, Fate::Kept | Fate::Ignored) && key.record.sights[1].is_there
        };
        let kept = || self.keys().filter(stays).filter(is_real).map(|key| key.name);
        let declared = self.question.space.iter().map(|glob| self.pattern(glob));
        declared.chain(patterns_for(lost, kept, self.secrets)).collect()
    }
}
