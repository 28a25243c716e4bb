//! One store's keys, before and after a write.

use std::time::Instant;

use super::index::KeyIndex;
use super::{EarlyKeys, Held, KeyDetail, KeyEntry, KeySink, Question, TooManyKeys};
use crate::glob::{Glob, any_matches};
use crate::suite::{Audit, Mode};

/// Stores tell a time to live in whole seconds, by a clock of their own.
const CLOCK_SLACK: u32 = 3000;

/// When a look is taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Moment {
    Before,
    After,
}

/// Whether a known key is still there, and when it will go by itself if that was asked.
#[derive(Debug, Clone, Copy, Default)]
pub struct Roll {
    pub is_there: bool,
    /// Milliseconds from when it was asked.
    pub life: Option<u32>,
}

/// What one look showed of a key.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct KeyState {
    pub is_there: bool,
    pub has_value: bool,
    pub held: Held,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct KeyRecord {
    /// Before and after.
    pub states: [KeyState; 2],
    pub is_rewritten: bool,
    /// It now goes by itself much sooner than it would have.
    is_cut_short: bool,
    is_excused: bool,
    /// It was there before the setup, with the value that it had before the write.
    pub is_old: bool,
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
    /// A bystander that is gone, as others of its pattern go with no write.
    Transient,
    New,
    /// The verdict turns on a value that the store did not give.
    Unread,
    Ignored,
}

impl KeyRecord {
    pub fn is_in_space(&self) -> bool {
        self.states[0].is_there && (self.is_named || self.states[0].held >= Held::Earlier)
    }

    /// An earlier run's text counts only where this run's never came.
    fn holds_text_afterwards(&self) -> bool {
        let [before, after] = self.states;
        after.held == Held::Text || after.held == Held::Earlier && before.held == Held::Earlier
    }

    /// `expires` is as the second look saw it, at `now`.
    fn note_expiry(&mut self, expires: Option<u32>, now: u32) {
        let left = |at: u32| u64::from(at.saturating_sub(now));
        let is_sooner = |after| {
            self.expires
                .is_none_or(|before| 2 * left(after) + u64::from(CLOCK_SLACK) < left(before))
        };
        self.is_cut_short |= expires.is_some_and(is_sooner);
    }
}

pub struct KeySnapshot<'q> {
    question: &'q Question,
    started: Instant,
    index: KeyIndex,
    records: Vec<KeyRecord>,
    /// Of the values before and after, as far as any were read.
    digests: Vec<[u64; 2]>,
    places: Vec<String>,
    moment: Moment,
    /// When the look under way began.
    began: u32,
    /// When the second look ended, if every key that it lacks is known to be gone.
    ended: Option<u32>,
}

impl<'q> KeySnapshot<'q> {
    pub fn new(question: &'q Question, started: Instant) -> Self {
        let (index, records, digests, places) = Default::default();
        Self {
            question,
            started,
            index,
            records,
            digests,
            places,
            moment: Moment::Before,
            began: 0,
            ended: None,
        }
    }

    pub fn begin_second_look(&mut self, now: Instant) {
        (self.moment, self.began) = (Moment::After, self.offset(now));
    }

    /// Until this is called, no key counts as gone: a key that a broken look missed is not lost.
    pub fn complete_second_look(&mut self, ended: Instant) {
        self.ended = Some(self.offset(ended).saturating_add(1));
    }

    /// After the first look: notes which keys the probe has not made, and which are another run's.
    pub fn compare_with(&mut self, early: &EarlyKeys) {
        for (number, digests) in self.digests.iter().enumerate() {
            let known = early.digest(self.index.database(number), self.index.key(number));
            self.records[number].is_old = known == Some(digests[0]);
        }
        // Where this run has `user:8`, the text in `user:7` is about a record that this write does not touch.
        let holders = self.keys().filter(|(_, it)| it.states[0].held == Held::Text);
        let siblings: Vec<_> = holders
            .flat_map(|(key, _)| siblings(key, &self.question.own_values))
            .take(1000)
            .collect();
        for number in 0..self.records.len() {
            if self.records[number].states[0].held == Held::Earlier
                && any_matches(&siblings, self.index.key(number))
            {
                self.records[number].states[0].held = Held::Nothing;
            }
        }
    }

    /// The keys whose presence matters, with their databases. Those of the space come first,
    /// because a store answers fastest for a run of keys that share an outcome.
    pub fn keys_to_check(&self) -> impl Iterator<Item = (u32, &[u8])> {
        self.numbers_to_check().map(|number| (self.index.database(number), self.index.key(number)))
    }

    /// Takes the answers to [`Self::keys_to_check`] as the second look.
    pub fn set_presence(&mut self, answers: &[Roll], now: Instant) {
        let (numbers, now): (Vec<_>, _) = (self.numbers_to_check().collect(), self.offset(now));
        for (number, Roll { is_there, life }) in numbers.into_iter().zip(answers) {
            self.records[number].states[1].is_there = *is_there;
            self.records[number].note_expiry(life.map(|life| life.saturating_add(now)), now);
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

    /// The database and name of each key with this outcome.
    pub(super) fn with(&self, outcome: KeyOutcome) -> impl Iterator<Item = (u32, &[u8])> {
        let numbered = self
            .keys()
            .enumerate()
            .filter(move |(_, (key, record))| self.outcome(key, record) == outcome);
        numbered.map(|(number, (key, _))| (self.index.database(number), key))
    }

    pub fn has_losses(&self) -> bool {
        self.with(KeyOutcome::Lost).next().is_some()
    }

    /// The lost keys that we have not planted, with their numbers and databases.
    pub(super) fn excusable(&self) -> impl Iterator<Item = (usize, u32, &[u8])> {
        let lost = self
            .keys()
            .enumerate()
            .filter(|(_, (key, it))| self.outcome(key, it) == KeyOutcome::Lost);
        let others = lost.filter(|(_, (key, _))| !self.question.planted.contains(*key));
        others.map(|(number, (key, _))| (number, self.index.database(number), key))
    }

    pub(super) fn excuse(&mut self, number: usize) {
        self.records[number].is_excused = true;
    }

    pub(super) fn place(&self, record: &KeyRecord) -> &str {
        &self.places[record.place as usize]
    }

    /// What the probe made and we cannot open may be a copy, which the write is right to remove.
    fn is_copy(&self, record: &KeyRecord) -> bool {
        let [before, after] = record.states;
        before.held == Held::Packed && !record.is_old && (!after.is_there || record.is_rewritten)
    }

    pub(super) fn is_packed(&self, key: &[u8], record: &KeyRecord) -> bool {
        let [before, after] = record.states;
        before.held == Held::Packed
            && after.is_there
            && !record.is_rewritten
            && !any_matches(&self.question.may_change, key)
    }

    pub(super) fn outcome(&self, key: &[u8], record: &KeyRecord) -> KeyOutcome {
        use KeyOutcome::*;
        if record.holds_text_afterwards() {
            Survived
        } else if self.question.holding.is_some()
            && record.states.iter().any(|it| it.is_there && !it.has_value)
        {
            Unread
        } else if !record.states[0].is_there {
            New
        } else if record.is_in_space() || self.is_copy(record) {
            // A key that is in the space only for the text has left it once the text is gone.
            let unstated = if record.is_named { Mode::Removed } else { Mode::Changed };
            let by_value = self.question.mode.unwrap_or(unstated) != Mode::Removed;
            self.change(record, by_value, [Survived, Expired, Invalidated])
        } else if self.question.audits(key) {
            let lost = if record.is_excused { Transient } else { Lost };
            let kept = if record.is_cut_short { lost } else { Kept };
            self.change(record, self.question.audit == Audit::Values, [kept, Ignored, lost])
        } else {
            Ignored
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

/// Patterns for the keys that differ from `key` in one of `values`.
fn siblings(key: &[u8], values: &[String]) -> Vec<Glob> {
    let key = String::from_utf8_lossy(key);
    let places = values.iter().flat_map(|value| key.match_indices(value.as_str()));
    let parts = places.map(|(at, value)| (&key[..at], &key[at + value.len()..]));
    let whole = parts.filter(|(start, end)| {
        !start.ends_with(char::is_alphanumeric) && !end.starts_with(char::is_alphanumeric)
    });
    whole
        .map(|(start, end)| Glob::new(format!("{}*{}", Glob::escape(start), Glob::escape(end))))
        .collect()
}

impl KeySink for KeySnapshot<'_> {
    fn needs(&self, key: &[u8]) -> KeyDetail {
        let question = self.question;
        if question.reads_all_values()
            || question.audit == Audit::Values && question.audits(key)
            || question.mode == Some(Mode::Changed) && question.names(key)
        {
            KeyDetail::Value
        } else if self.wants_expiries() || self.moment == Moment::Before && question.names(key) {
            KeyDetail::Expiry
        } else {
            KeyDetail::Name
        }
    }

    fn wants_foreign_keys(&self) -> bool {
        self.question.audit != Audit::Off || self.question.reads_all_values()
    }

    fn wants_expiries(&self) -> bool {
        self.wants_foreign_keys()
    }

    fn take(&mut self, entry: KeyEntry) -> Result<(), TooManyKeys> {
        let number = self.index.insert(entry.database, entry.key)?;
        if number == self.records.len() {
            let is_named = !entry.is_foreign && self.question.names(entry.key);
            self.records.push(KeyRecord {
                is_named,
                is_foreign: entry.is_foreign,
                ..KeyRecord::default()
            });
        }
        let place =
            self.places.iter().rposition(|place| place == entry.place).unwrap_or_else(|| {
                self.places.push(entry.place.to_owned());
                self.places.len() - 1
            });
        let (expires, look) =
            (entry.expires.map(|moment| self.offset(moment)), self.moment as usize);
        let record = &mut self.records[number];
        record.place = place as u32;
        match self.moment {
            Moment::Before => record.expires = record.expires.into_iter().chain(expires).min(),
            Moment::After => record.note_expiry(expires, self.began),
        }
        let state = &mut record.states[look];
        state.is_there = true;
        if let Some(parts) = entry.value {
            let found = self
                .question
                .holding
                .iter()
                .flat_map(|it| parts.iter().map(|part| it.search(part)));
            (state.has_value, state.held) = (true, found.fold(state.held, Held::max));
            self.digests.resize(self.digests.len().max(number + 1), [0; 2]);
            let digests = &mut self.digests[number];
            digests[look] = entry.digest(digests[look]);
            record.is_rewritten = digests[0] != digests[1];
        }
        Ok(())
    }
}
