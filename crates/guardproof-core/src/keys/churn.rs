//! Keys that go by themselves: what a store loses between two looks with no write in between.

use std::collections::{HashMap, HashSet};

use super::names::{KeyNames, parent};
use super::snapshot::{KeyOutcome, KeySnapshot};

/// This many patterns below one parent show that the last part of a name varies.
const SIBLINGS: usize = 3;

/// A database, and a pattern of keys in it.
type KeyForm = (u32, String);

#[derive(Default)]
pub struct Churn {
    /// The most that one idle round lost, of each pattern and of each parent of one.
    most: HashMap<KeyForm, usize>,
    /// The patterns that were lost below each parent.
    below: HashMap<KeyForm, HashSet<String>>,
}

impl Churn {
    pub fn add(&mut self, idle_round: &KeySnapshot, names: &KeyNames) {
        let mut lost = HashMap::<KeyForm, usize>::new();
        for (database, key) in idle_round.with(KeyOutcome::Lost) {
            let pattern = names.pattern(key);
            if let Some(parent) = parent(&pattern).filter(|it| *it != pattern) {
                self.below.entry((database, parent.clone())).or_default().insert(pattern.clone());
                *lost.entry((database, parent)).or_default() += 1;
            }
            *lost.entry((database, pattern)).or_default() += 1;
        }
        for (class, count) in lost {
            let most = self.most.entry(class).or_default();
            *most = count.max(*most);
        }
    }

    /// Whether it explains every loss of `snapshot`, which lasted `rounds` times as long as an idle round.
    pub fn explains(&self, snapshot: &KeySnapshot, names: &KeyNames, rounds: usize) -> bool {
        self.explained(snapshot, names, rounds).len() == snapshot.with(KeyOutcome::Lost).count()
    }

    /// Takes the blame for those losses off the write.
    pub fn excuse(&self, snapshot: &mut KeySnapshot, names: &KeyNames, rounds: usize) {
        self.explained(snapshot, names, rounds)
            .into_iter()
            .for_each(|number| snapshot.excuse(number));
    }

    /// A write that takes many more keys of a pattern than go by themselves is still to blame.
    fn explained(&self, snapshot: &KeySnapshot, names: &KeyNames, rounds: usize) -> Vec<usize> {
        let mut classes = HashMap::<KeyForm, Vec<usize>>::new();
        let is_ours = |key: &[u8]| {
            names.words.iter().any(|(word, _)| memchr::memmem::find(key, word.as_bytes()).is_some())
        };
        for (number, database, key) in
            snapshot.excusable().filter(|(.., key)| !self.most.is_empty() && !is_ours(key))
        {
            let pattern = names.pattern(key);
            let varies = |it: &String| {
                self.below.get(&(database, it.clone())).is_some_and(|it| it.len() >= SIBLINGS)
            };
            classes
                .entry((database, parent(&pattern).filter(varies).unwrap_or(pattern)))
                .or_default()
                .push(number);
        }
        classes.retain(|class, lost| {
            self.most.get(class).is_some_and(|most| lost.len() <= 3 * most * rounds)
        });
        classes.into_values().flatten().collect()
    }
}
