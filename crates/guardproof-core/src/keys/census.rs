//! One store's keys, before and after a write.

use std::collections::HashSet;
use std::time::Instant;

use memchr::memmem::Finder;

use super::glob::any_matches;
use super::roll::Roll;
use super::{Entry, Glob, Need, Reader, TooManyKeys};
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
pub(super) struct Sight {
    pub is_there: bool,
    pub has_value: bool,
    pub holds_text: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Record {
    /// Before and after.
    pub sights: [Sight; 2],
    is_rewritten: bool,
    /// Milliseconds from the start of the census.
    expires: Option<u32>,
    place: u32,
    pub is_foreign: bool,
    /// A pattern or the trace names it.
    pub is_named: bool,
}

/// What became of a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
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

impl Record {
    pub fn is_in_space(&self) -> bool {
        self.sights[0].is_there && (self.is_named || self.sights[0].holds_text)
    }
}

pub struct Census<'q> {
    question: &'q Question,
    finder: Option<Finder<'q>>,
    started: Instant,
    roll: Roll,
    records: Vec<Record>,
    /// Of the values before and after, as far as any were read.
    digests: Vec<[u64; 2]>,
    places: Vec<String>,
    /// 0 before the write, and 1 after it.
    look: usize,
    /// When the second look ended, if every key that it lacks is known to be gone.
    ended: Option<u32>,
}

impl<'q> Census<'q> {
    pub fn new(question: &'q Question, started: Instant) -> Self {
        Self {
            question,
            finder: question.holding.as_ref().map(Finder::new),
            started,
            roll: Roll::default(),
            records: Vec::new(),
            digests: Vec::new(),
            places: Vec::new(),
            look: 0,
            ended: None,
        }
    }

    pub fn begin_second_look(&mut self) {
        self.look = 1;
    }

    /// Until this is called, no key counts as gone: a key that a broken look missed is not lost.
    pub fn vouch_for_second_look(&mut self, ended: Instant) {
        self.ended = Some(self.offset(ended).saturating_add(1));
    }

    /// The keys whose presence matters, with their databases. Those of the space come first,
    /// because a store answers fastest for a run of keys that share a fate.
    pub fn roll_call(&self) -> impl Iterator<Item = (u32, &[u8])> {
        self.called().map(|number| (self.roll.database(number), self.roll.key(number)))
    }

    /// Takes the answers to [`Self::roll_call`] as the second look.
    pub fn mark_present(&mut self, answers: &[bool]) {
        let numbers: Vec<_> = self.called().collect();
        for (number, is_there) in numbers.into_iter().zip(answers) {
            self.records[number].sights[1].is_there = *is_there;
        }
    }

    fn called(&self) -> impl Iterator<Item = usize> {
        let with = |is_named| {
            (0..self.records.len()).filter(move |at| self.records[*at].is_named == is_named)
        };
        with(true).chain(with(false).filter(|_| self.question.audit != Audit::Off))
    }

    fn offset(&self, moment: Instant) -> u32 {
        moment.saturating_duration_since(self.started).as_millis().try_into().unwrap_or(u32::MAX)
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = (&[u8], &Record)> {
        self.records.iter().enumerate().map(|(number, record)| (self.roll.key(number), record))
    }

    pub(super) fn place(&self, record: &Record) -> &str {
        &self.places[record.place as usize]
    }

    pub(super) fn fate(&self, key: &[u8], record: &Record) -> Fate {
        let [before, after] = record.sights;
        if after.holds_text {
            Fate::Survived
        } else if self.finder.is_some()
            && record.sights.iter().any(|it| it.is_there && !it.has_value)
        {
            Fate::Unread
        } else if !before.is_there {
            Fate::New
        } else if record.is_in_space() {
            // A key that is in the space only for the text has left it once the text is gone.
            let unstated = if record.is_named { Mode::Removed } else { Mode::Changed };
            let by_value = self.question.mode.unwrap_or(unstated) == Mode::Changed;
            self.change(record, by_value, [Fate::Survived, Fate::Expired, Fate::Invalidated])
        } else if self.question.audits(key) {
            let by_value = self.question.audit == Audit::Values;
            self.change(record, by_value, [Fate::Kept, Fate::Ignored, Fate::Lost])
        } else {
            Fate::Ignored
        }
    }

    fn change(&self, record: &Record, by_value: bool, [same, expired, gone]: [Fate; 3]) -> Fate {
        let [before, after] = record.sights;
        if after.is_there && by_value && !(before.has_value && after.has_value) {
            return Fate::Unread;
        }
        if after.is_there && !(by_value && record.is_rewritten) {
            return same;
        }
        match self.ended {
            None => Fate::Ignored,
            Some(ended) if record.expires.is_some_and(|expires| expires <= ended) => expired,
            Some(_) => gone,
        }
    }
}

impl Reader for Census<'_> {
    fn needs(&self, key: &[u8]) -> Need {
        let question = self.question;
        if question.holding.is_some()
            || question.audit == Audit::Values && question.audits(key)
            || question.mode == Some(Mode::Changed) && question.names(key)
        {
            Need::Value
        } else if self.look == 0 && (question.audit != Audit::Off || question.names(key)) {
            Need::Expiry
        } else {
            Need::Name
        }
    }

    fn wants_foreign_keys(&self) -> bool {
        self.question.audit != Audit::Off || self.question.holding.is_some()
    }

    fn take(&mut self, entry: Entry) -> Result<(), TooManyKeys> {
        let number = self.roll.enter(entry.database, entry.key)?;
        if number == self.records.len() {
            let is_named = !entry.is_foreign && self.question.names(entry.key);
            self.records.push(Record {
                is_named,
                is_foreign: entry.is_foreign,
                ..Record::default()
            });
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
        let sight = &mut record.sights[self.look];
        sight.is_there = true;
        if let Some(parts) = entry.value {
            let holds = |finder: &Finder| parts.iter().any(|part| finder.find(part).is_some());
            sight.has_value = true;
            sight.holds_text |= self.finder.as_ref().is_some_and(holds);
            self.digests.resize(self.digests.len().max(number + 1), [0; 2]);
            let digests = &mut self.digests[number];
            digests[self.look] = entry.digest(digests[self.look]);
            record.is_rewritten = digests[0] != digests[1];
        }
        Ok(())
    }
}
