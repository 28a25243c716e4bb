//! The wait for one attempt's alert.

use std::time::Duration;

use guardproof_core::suite::AlertClaim;
use guardproof_core::template::Bindings;
use jiff::{SignedDuration, Timestamp};
use tokio::time::{Instant, sleep_until};

use super::Watch;
use super::feed::{Entry, Feed};
use crate::service::Service;

/// How far an alerting system's clock may be behind ours.
const SKEW: SignedDuration = SignedDuration::from_millis(500);
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// What a wait came to. Its texts are not redacted yet.
#[derive(Debug, Clone)]
pub(crate) enum Heard {
    Event(Alarm),
    /// Where nothing came, and in how long.
    Silence(String),
    Unknown(String),
}

impl Heard {
    pub fn alarm(&self) -> Option<&Alarm> {
        match self {
            Self::Event(alarm) => Some(alarm),
            Self::Silence(_) | Self::Unknown(_) => None,
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Alarm {
    pub text: String,
    pub missing_fields: Vec<String>,
    /// It holds the id, so it is this attempt's whatever else went on.
    pub is_named: bool,
    pub(super) channel: usize,
}

/// Open it before the attempt: only what comes afterwards counts.
pub(crate) struct Window<'a> {
    watch: &'a Watch,
    service: &'a Service<'a>,
    claim: &'a AlertClaim,
    id: String,
    terms: Vec<String>,
    by_id: bool,
    opened: Timestamp,
    deadline: Instant,
    lookouts: Vec<Lookout<'a>>,
    /// The best event so far: one that lacks some of the fields.
    found: Option<Alarm>,
}

struct Lookout<'a> {
    channel: usize,
    feed: &'a Feed,
    /// How many entries have been looked at: of those with our id, or of all.
    seen: usize,
    /// Why old events cannot be told from new ones.
    blind: Option<String>,
}

impl<'a> Window<'a> {
    /// `is_id_new` says that no step has used the id yet, so no old event can hold it.
    pub async fn open(
        watch: &'a Watch,
        service: &'a Service<'a>,
        claim: &'a AlertClaim,
        bindings: &Bindings,
        is_id_new: bool,
    ) -> Self {
        let (id, by_id) = (bindings.get("id").cloned().unwrap_or_default(), claim.is_by_id());
        let since = (!by_id || !is_id_new).then(Instant::now);
        let mut lookouts = Vec::new();
        for (channel, feed) in watch.feeds.iter().enumerate() {
            feed.refresh(service, since, !by_id).await;
            let mut ledger = feed.ledger_mut();
            ledger.by_id.insert(id.clone(), Vec::new());
            let (seen, blind) =
                if by_id { (0, None) } else { (ledger.entries.len(), ledger.fault.clone()) };
            lookouts.push(Lookout { channel, feed, seen, blind });
        }
        let terms = claim.contains.iter().map(|term| term.render(bindings)).collect();
        let (opened, deadline) = (Timestamp::now(), Instant::now());
        Self { watch, service, claim, id, terms, by_id, opened, deadline, lookouts, found: None }
    }

    /// Narrows a control's window to events like the attempt's own.
    pub fn like(&mut self, alarm: &Alarm) {
        self.lookouts.retain(|lookout| lookout.channel == alarm.channel);
        if alarm.is_named && !self.by_id {
            self.by_id = true;
            self.lookouts.iter_mut().for_each(|lookout| lookout.seen = 0);
        }
    }

    pub fn is_by_id(&self) -> bool {
        self.by_id
    }

    pub fn terms(&self) -> &[String] {
        &self.terms
    }

    /// Starts the clock, once the attempt has been answered.
    pub fn start(&mut self) {
        self.deadline = Instant::now() + self.watch.wait;
    }

    pub async fn wait(mut self) -> Heard {
        let (mut pause, begun) = (FIRST_PAUSE, Instant::now());
        // A channel that is costly to read keeps its own pace.
        let recent = |pause| {
            move |feed: &Feed| {
                Instant::now().checked_sub(feed.pace.unwrap_or(pause)).unwrap_or(begun)
            }
        };
        while !self.look(recent(pause / 2), false).await {
            if Instant::now() >= self.deadline {
                let deadline = self.deadline;
                self.look(|_| deadline, true).await;
                break;
            }
            sleep_until(self.deadline.min(Instant::now() + pause)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        self.outcome()
    }

    async fn look(&mut self, since: impl Fn(&Feed) -> Instant, is_last: bool) -> bool {
        let is_whole =
            |found: &Option<Alarm>| found.as_ref().is_some_and(|it| it.missing_fields.is_empty());
        for index in 0..self.lookouts.len() {
            if !is_whole(&self.found) {
                let feed = self.lookouts[index].feed;
                feed.refresh(self.service, Some(since(feed)), is_last).await;
                self.search(index);
            }
        }
        is_whole(&self.found)
    }

    fn search(&mut self, lookout: usize) {
        let Lookout { channel, feed, seen, .. } = self.lookouts[lookout];
        let mut ledger = feed.ledger_mut();
        let new: Vec<_> = match ledger.by_id.get(&self.id).filter(|_| self.by_id) {
            Some(ours) => ours[seen..].to_vec(),
            None => (seen..ledger.entries.len()).collect(),
        };
        self.lookouts[lookout].seen += new.len();
        for index in new {
            let entry = &mut ledger.entries[index];
            let is_named = entry.text.contains(&self.id);
            if entry.is_taken
                || !(is_named || self.may_own(entry, lookout))
                || !holds_all(&entry.searchable, &self.terms)
            {
                continue;
            }
            let missing_fields = self.claim.missing_fields(&entry.text);
            if self.found.as_ref().is_none_or(|it| missing_fields.len() < it.missing_fields.len()) {
                // Each member of a crowd must see an event without an id, to know of a contest.
                entry.is_taken = is_named;
                self.found =
                    Some(Alarm { text: entry.text.clone(), missing_fields, is_named, channel });
            }
        }
    }

    /// Whether an event without our id can be ours.
    fn may_own(&self, entry: &Entry, lookout: usize) -> bool {
        self.lookouts[lookout].blind.is_none()
            && !entry.names_a_result
            && entry.began.is_none_or(|began| began >= self.opened - SKEW)
    }

    fn outcome(self) -> Heard {
        let fault = |it: &Lookout| it.blind.clone().or_else(|| it.feed.ledger().fault.clone());
        if let Some(alarm) = self.found {
            return Heard::Event(alarm);
        }
        if let Some(why) = self.lookouts.iter().find_map(fault) {
            return Heard::Unknown(why);
        }
        let names: Vec<_> = self.lookouts.iter().map(|it| it.feed.ledger().name.clone()).collect();
        let terms: Vec<_> = self.claim.contains.iter().map(|term| format!("`{term}`")).collect();
        let terms = if terms.is_empty() { "the attempt's id".into() } else { terms.join(" and ") };
        let (names, wait) = (names.join(" or "), self.watch.wait);
        Heard::Silence(format!("we waited {wait:?} for an event with {terms} from {names}"))
    }
}

pub(super) fn holds_all(searchable: &str, terms: &[String]) -> bool {
    terms.iter().all(|term| searchable.contains(term))
}
