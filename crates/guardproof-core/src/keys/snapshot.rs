//! One store's keys, before and after a write.

use std::collections::HashSet;
use std::time::Instant;

use memchr::memmem::Finder;

use super::index::KeyIndex;
use super::{KeyDetail, KeyEntry, KeySink, TooManyKeys};
use crate::glob::{Glob, any_matches};
use crate::suite::{Audit, Mode};

/// A `[[keyspace]]` with its values put in, as it stands before the write.
#[derive(Debug, Default)]
pub struct Question {
    pub space: Vec<Glob>,
    /// The rows of `space_from`.
    pub traced: Option<HashSet<Vec<u8>>>,
    pub holding: Option<String>,
    pub created: Vec<Glob>,
    pub may_change: Vec<Glob>,
    pub mode: Option<Mode>,
    pub audit: Audit,
    pub resolved: Option<HashSet<Vec<u8>>>,
    pub planted: HashSet<Vec<u8>>,
}

impl Question {
    pub(super) fn traces(&self, key: &[u8]) -> bool {
        self.traced.as_ref().is_some_and(|keys| keys.contains(key))
    }

    fn names(&self, key: &[u8]) -> bool {
        any_matches(&self.space, key) || self.traces(key)
    }

    fn audits(&self, key: &[u8]) -> bool {
        self.audit != Audit::Off && !any_matches(&self.may_change, key)
    }

    /// Whether the second look only has to ask which of the known keys are still there.
    pub fn presence_suffices(&self) -> bool {
        self.holding.is_none()
            && self.created.is_empty()
            && self.mode != Some(Mode::Changed)
            && self.audit != Audit::Values
    }
}

/// What one look showed of a key.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct KeyState {
    pub is_there: bool,
    pub has_value: bool,
    pub holds_text: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct KeyRecord {
    /// Before and after.
    pub states: [KeyState; 2],
    is_rewritten: bool,
    /// Milliseconds from the start of the snapshot.
    expires: Option<u32>,
    place: u32,
    pub is_foreign: bool,
    /// A pattern or the trace names it.
    pub is_named: bool,
}

/// What became of a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum KeyOutcome {
    Invalidated,
    Survived,
    /// Of the space, and gone, but perhaps by itself.
    Expired,
    /// A bystander that is as it was.
    Kept,
    Lost,
    New,
    /// The verdict turns on a value that the store did not give.
    Unread,
    Ignored,
}

impl KeyRecord {
    pub fn is_in_space(&self) -> bool {
        self.states[0].is_there && (self.is_named || self.states[0].holds_text)
    }
}

pub struct KeySnapshot<'q> {
    question: &'q Question,
    finder: Option<Finder<'q>>,
    started: Instant,
    index: KeyIndex,
    records: Vec<KeyRecord>,
    /// Of the values before and after, as far as any were read.
    digests: Vec<[u64; 2]>,
    places: Vec<String>,
    /// 0 before the write, and 1 after it.
    look: usize,
    /// When the second look ended, if every key that it lacks is known to be gone.
    ended: Option<u32>,
}

impl<'q> KeySnapshot<'q> {
    pub fn new(question: &'q Question, started: Instant) -> Self {
        let (index, records, digests, places) = Default::default();
        let finder = question.holding.as_ref().map(Finder::new);
        Self { question, finder, started, index, records, digests, places, look: 0, ended: None }
    }

    pub fn begin_second_look(&mut self) {
        self.look = 1;
    }

    /// Until this is called, no key counts as gone: a key that a broken look missed is not lost.
    pub fn complete_second_look(&mut self, ended: Instant) {
        self.ended = Some(self.offset(ended).saturating_add(1));
    }

    /// The keys whose presence matters, with their databases. Those of the space come first,
    /// because a store answers fastest for a run of keys that share an outcome.
    pub fn keys_to_check(&self) -> impl Iterator<Item = (u32, &[u8])> {
        self.numbers_to_check().map(|number| (self.index.database(number), self.index.key(number)))
    }

    /// Takes the answers to [`Self::keys_to_check`] as the second look.
    pub fn set_presence(&mut self, answers: &[bool]) {
        let numbers: Vec<_> = self.numbers_to_check().collect();
        for (number, is_there) in numbers.into_iter().zip(answers) {
            self.records[number].states[1].is_there = *is_there;
        }
    }

    fn numbers_to_check(&self) -> impl Iterator<Item = usize> {
        let with = |is_named| {
            (0..self.records.len()).filter(move |at| self.records[*at].is_named == is_named)
        };
        with(true).chain(with(false).filter(|_| self.question.audit != Audit::Off))
    }

    fn offset(&self, moment: Instant) -> u32 {
        moment.saturating_duration_since(self.started).as_millis().try_into().unwrap_or(u32::MAX)
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = (&[u8], &KeyRecord)> {
        self.records.iter().enumerate().map(|(number, record)| (self.index.key(number), record))
    }

    pub(super) fn place(&self, record: &KeyRecord) -> &str {
        &self.places[record.place as usize]
    }

    pub(super) fn outcome(&self, key: &[u8], record: &KeyRecord) -> KeyOutcome {
        let [before, after] = record.states;
        if after.holds_text {
            KeyOutcome::Survived
        } else if self.finder.is_some()
            && record.states.iter().any(|it| it.is_there && !it.has_value)
        {
            KeyOutcome::Unread
        } else if !before.is_there {
            KeyOutcome::New
        } else if record.is_in_space() {
            // A key that is in the space only for the text has left it once the text is gone.
            let unstated = if record.is_named { Mode::Removed } else { Mode::Changed };
            let by_value = self.question.mode.unwrap_or(unstated) == Mode::Changed;
            use KeyOutcome::{Expired, Invalidated, Survived};
            self.change(record, by_value, [Survived, Expired, Invalidated])
        } else if self.question.audits(key) {
            let by_value = self.question.audit == Audit::Values;
            self.change(record, by_value, [KeyOutcome::Kept, KeyOutcome::Ignored, KeyOutcome::Lost])
        } else {
            KeyOutcome::Ignored
        }
    }

    fn change(
        &self,
        record: &KeyRecord,
        by_value: bool,
        [same, expired, gone]: [KeyOutcome; 3],
    ) -> KeyOutcome {
        let [before, after] = record.states;
        if after.is_there && by_value && !(before.has_value && after.has_value) {
            return KeyOutcome::Unread;
        }
        if after.is_there && !(by_value && record.is_rewritten) {
            return same;
        }
        match self.ended {
            None => KeyOutcome::Ignored,
            Some(ended) if record.expires.is_some_and(|expires| expires <= ended) => expired,
            Some(_) => gone,
        }
    }
}

impl KeySink for KeySnapshot<'_> {
    fn needs(&self, key: &[u8]) -> KeyDetail {
        let question = self.question;
        if question.holding.is_some()
            || question.audit == Audit::Values && question.audits(key)
            || question.mode == Some(Mode::Changed) && question.names(key)
        {
            KeyDetail::Value
        } else if self.look == 0 && (question.audit != Audit::Off || question.names(key)) {
            KeyDetail::Expiry
        } else {
            KeyDetail::Name
        }
    }

    fn wants_foreign_keys(&self) -> bool {
        self.question.audit != Audit::Off || self.question.holding.is_some()
    }

    fn take(&mut self, entry: KeyEntry) -> Result<(), TooManyKeys> {
        let number = self.index.insert(entry.database, entry.key)?;
        if number == self.records.len() {
            let is_named = !entry.is_foreign && self.question.names(entry.key);
            let is_foreign = entry.is_foreign;
            self.records.push(KeyRecord { is_named, is_foreign, ..KeyRecord::default() });
        }
        let place =
            self.places.iter().rposition(|place| place == entry.place).unwrap_or_else(|| {
                self.places.push(entry.place.to_owned());
                self.places.len() - 1
            });
        let expires = entry.expires.filter(|_| self.look == 0).map(|moment| self.offset(moment));

        let record = &mut self.records[number];
        record.place = place as u32;
        record.expires = record.expires.into_iter().chain(expires).min();
        let state = &mut record.states[self.look];
        state.is_there = true;
        if let Some(parts) = entry.value {
            let holds = |finder: &Finder| parts.iter().any(|part| finder.find(part).is_some());
            state.has_value = true;
            state.holds_text |= self.finder.as_ref().is_some_and(holds);
            self.digests.resize(self.digests.len().max(number + 1), [0; 2]);
            let digests = &mut self.digests[number];
            digests[self.look] = entry.digest(digests[self.look]);
            record.is_rewritten = digests[0] != digests[1];
        }
        Ok(())
    }
}
