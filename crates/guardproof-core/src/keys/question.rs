//! What a key space asks of a store.

use std::collections::HashSet;

use super::Holding;
use crate::glob::{Glob, any_matches};
use crate::suite::{Audit, Mode};

/// A `[[keyspace]]` with its values put in, as it stands before the write.
#[derive(Debug, Default)]
pub struct Question {
    pub space: Vec<Glob>,
    /// The rows of `space_from`.
    pub traced: Option<HashSet<Vec<u8>>>,
    pub holding: Option<Holding>,
    /// What the probe's steps name by a value that is new on each run, such as a record's id.
    pub own_values: Vec<String>,
    pub created: Vec<Glob>,
    pub may_change: Vec<Glob>,
    pub mode: Option<Mode>,
    pub audit: Audit,
    pub resolved: Option<HashSet<Vec<u8>>>,
    pub planted: HashSet<Vec<u8>>,

    /// Every value is read, to tell what the probe made.
    pub lists_made: bool,
}

impl Question {
    pub(super) fn traces(&self, key: &[u8]) -> bool {
        self.traced.as_ref().is_some_and(|keys| keys.contains(key))
    }

    pub(super) fn names(&self, key: &[u8]) -> bool {
        any_matches(&self.space, key) || self.traces(key)
    }

    pub(super) fn audits(&self, key: &[u8]) -> bool {
        self.audit != Audit::Off && !any_matches(&self.may_change, key)
    }

    pub fn reads_all_values(&self) -> bool {
        self.holding.is_some() || self.lists_made
    }

    /// Whether the second look only has to ask which of the known keys are still there.
    pub fn presence_suffices(&self) -> bool {
        !self.reads_all_values()
            && self.created.is_empty()
            && self.mode != Some(Mode::Changed)
            && self.audit != Audit::Values
    }
}
