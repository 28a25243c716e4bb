//! The wait for the alerts of attempts that were made together, and whose each event is.
//!
//! An event that holds an attempt's id is that attempt's. Any other must fit exactly one of them,
//! or they are contested, and are made again one at a time.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use guardproof_core::suite::AlertClaim;
use guardproof_core::template::Bindings;
use guardproof_hosts::call::Outcome;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::AlertWatcher;
use super::feed::LoggedEvent;
use super::watcher::AlertSource;
use crate::service::Service;

/// How far an alerting system's clock may be behind ours.
const SKEW: SignedDuration = SignedDuration::from_millis(500);
pub(crate) const PROMPT: Duration = Duration::from_millis(250);
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
/// How hosts' telemetry words a `decision` or an `outcome` that is a refusal.
const REFUSALS: [&str; 5] = ["reject", "rejected", "deny", "denied", "blocked"];

/// What an attempt's alert would hold.
#[derive(Clone, Default)]
pub(crate) struct ExpectedAlert {
    pub claim: AlertClaim,
    /// `alert.contains`, rendered.
    pub terms: Vec<String>,
    /// The result's `{{id}}`, unless other results share it.
    pub id: Option<String>,
    /// The ways to name the decoy. An event must hold all of one.
    pub signs: Vec<Vec<String>>,
    /// Only an event with the id counts, so it can be told apart whenever it comes.
    pub is_by_id: bool,
    /// No step has used the id yet, so no old event can hold it.
    pub is_id_new: bool,
}

impl ExpectedAlert {
    pub fn new(claim: &AlertClaim, bindings: &Bindings) -> Self {
        let terms = claim.contains.iter().map(|term| term.render(bindings)).collect();
        Self { claim: claim.clone(), terms, id: bindings.get("id").cloned(), ..Self::default() }
    }

    /// Whether `event` would be its alert, going by anything but an id.
    fn describes(&self, event: &LoggedEvent) -> bool {
        let holds = |terms: &Vec<String>| holds_all(&event.searchable, terms);
        holds(&self.terms) && (!self.terms.is_empty() || self.signs.iter().any(holds))
    }
}

/// What a wait came to. Its texts are not redacted yet.
#[derive(Debug, Clone)]
pub(crate) enum AlertOutcome {
    Fired(MatchedEvent),
    /// Where nothing came, and in how long.
    Silent(String),
    Unknown(String),
    /// An event came that may as well be another attempt's.
    Contested,
}

impl AlertOutcome {
    pub fn event(&self) -> Option<&MatchedEvent> {
        if let Self::Fired(event) = self { Some(event) } else { None }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct MatchedEvent {
    pub text: String,
    pub missing_fields: Vec<String>,
    /// It holds the id, so it is this attempt's whatever else went on.
    pub is_named: bool,
    /// It came so soon after the attempt began that another's late event is no likely cause.
    pub is_prompt: bool,
    /// How many earlier attempts in the lab are still without an event, and could own this one.
    pub rivals: usize,
    /// It came in a group of Alertmanager's, which sends a group's next alert only later.
    is_grouped: bool,
    pub(super) source: usize,
}

pub(crate) struct AlertWait<'a> {
    service: &'a Service<'a>,
    length: Duration,
    opened: Timestamp,
    pub deadline: Instant,
    cursors: Vec<SourceCursor>,
    /// The ids of all calls, also those that wait for nothing.
    calls: Vec<String>,
    waiters: Vec<Waiter>,
    overdue: Rc<RefCell<Vec<ExpectedAlert>>>,
    /// How many events came that fit several waiters.
    contested_events: usize,
    /// Its silence shows nothing unless the channel delivers meanwhile.
    may_be_held_back: bool,
    /// It is a control's.
    is_narrowed: bool,
}

struct SourceCursor {
    index: usize,
    source: AlertSource,
    /// How many of its events have been looked at.
    seen: usize,
    /// Why old events cannot be told from new ones.
    blind: Option<String>,
}

#[derive(Default)]
struct Waiter {
    expected: ExpectedAlert,
    calls: Vec<String>,
    was_refused: bool,
    /// The best event so far. It may lack some of the fields.
    found: Option<MatchedEvent>,
    is_contested: bool,
}

impl<'a> AlertWait<'a> {
    /// Call it just before the attempts: only what comes afterwards counts.
    pub async fn open(watcher: &AlertWatcher<'a>, alerts: Vec<ExpectedAlert>) -> Self {
        let (service, length, calls) =
            (watcher.service, watcher.channels.wait, watcher.calls.clone());
        let is_by_id = alerts.iter().all(|it| it.is_by_id);
        let since = (!is_by_id || alerts.iter().any(|it| !it.is_id_new)).then(Instant::now);
        let mut cursors = Vec::new();
        for (index, source) in watcher.sources.iter().cloned().enumerate() {
            source.feed.refresh(service, since, !is_by_id).await;
            let mut log = source.feed.log_mut();
            log.by_id.extend(alerts.iter().filter_map(|it| Some((it.id.clone()?, Vec::new()))));
            let (seen, blind) = (log.events.len(), log.fault.clone().filter(|_| !is_by_id));
            drop(log);
            cursors.push(SourceCursor { index, source, seen, blind });
        }
        let waiters = alerts.into_iter().map(|expected| Waiter { expected, ..Waiter::default() });
        let (opened, deadline) = (Timestamp::now(), Instant::now());
        Self {
            service,
            length,
            opened,
            deadline,
            cursors,
            calls,
            waiters: waiters.collect(),
            overdue: watcher.overdue.clone(),
            contested_events: 0,
            may_be_held_back: false,
            is_narrowed: false,
        }
    }

    /// Starts the clock once the attempts are answered. One that is `None` waits for nothing.
    pub fn start(&mut self, outcomes: &[Option<&[Outcome]>]) {
        self.deadline = Instant::now() + self.length;
        for (mut waiter, outcomes) in std::mem::take(&mut self.waiters).into_iter().zip(outcomes) {
            let Some(outcomes) = outcomes else { continue };
            waiter.calls = outcomes.iter().filter_map(|outcome| outcome.id.clone()).collect();
            waiter.was_refused = outcomes.iter().any(Outcome::is_refused);
            self.calls.extend(waiter.calls.iter().chain(&waiter.expected.id).cloned());
            self.waiters.push(waiter);
        }
    }

    /// Narrows a control's wait to events like the attempt's own.
    pub fn narrow_to(&mut self, event: &MatchedEvent) {
        self.cursors.retain(|cursor| cursor.index == event.source);
        (self.is_narrowed, self.may_be_held_back) = (true, event.is_grouped);
        self.waiters.iter_mut().for_each(|waiter| waiter.expected.is_by_id |= event.is_named);
    }

    pub fn is_by_id(&self) -> bool {
        self.waiters.iter().all(|waiter| waiter.expected.is_by_id)
    }

    pub(super) fn terms(&self) -> impl Iterator<Item = Vec<String>> {
        self.waiters.iter().map(|waiter| waiter.expected.terms.clone())
    }

    /// One outcome for each attempt that waits.
    pub async fn finish(mut self) -> Vec<AlertOutcome> {
        let (mut pause, begun) = (FIRST_PAUSE, Instant::now());
        loop {
            let is_last = Instant::now() >= self.deadline;
            for at in 0..self.cursors.len() {
                // A channel that is costly to read keeps its own pace.
                let feed = &self.cursors[at].source.feed;
                let recent = Instant::now().checked_sub(feed.pace.unwrap_or(pause / 2));
                let since = if is_last { self.deadline } else { recent.unwrap_or(begun) };
                if !self.is_settled() {
                    feed.refresh(self.service, Some(since), is_last).await;
                    self.share_out(at);
                }
            }
            if is_last || self.is_settled() {
                self.note_overdue();
                return self.waiters.iter().map(|waiter| self.outcome(waiter)).collect();
            }
            sleep_until(self.deadline.min(Instant::now() + pause)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    fn note_overdue(&self) {
        let (contested, silent): (Vec<_>, Vec<_>) =
            self.waiters.iter().filter(|it| it.found.is_none()).partition(|it| it.is_contested);
        let unanswered =
            silent.into_iter().chain(contested.into_iter().skip(self.contested_events));
        self.overdue.borrow_mut().extend(unanswered.map(|it| it.expected.clone()));
    }

    fn is_settled(&self) -> bool {
        let is_whole = |found: &MatchedEvent| found.missing_fields.is_empty();
        self.waiters.iter().all(|waiter| waiter.found.as_ref().is_some_and(is_whole))
    }

    fn share_out(&mut self, at: usize) {
        let (cursor, feed) = (&self.cursors[at], self.cursors[at].source.feed.clone());
        let mut log = feed.log_mut();
        // Thousands may wait by id at once, so each looks only at its own events.
        let own = |it: &Waiter| log.by_id.get(it.expected.id.as_ref()?);
        let new: Vec<_> = match self.is_by_id() {
            true => self.waiters.iter().filter_map(own).flatten().copied().collect(),
            false => (cursor.seen..log.events.len()).collect(),
        };
        for index in new.into_iter().filter(|index| *index >= cursor.seen) {
            let event = &mut log.events[index];
            let is_named = self.calls.iter().any(|id| event.text.contains(id));
            let is_unclaimed = !is_named
                && !event.names_a_result
                && cursor.blind.is_none()
                && event.began.is_none_or(|began| began >= self.opened - SKEW);
            let fits = |it: &&mut Waiter| it.fits(event, is_unclaimed, cursor.source.is_telemetry);
            let mut owners: Vec<_> = self.waiters.iter_mut().filter(fits).collect();
            let [owner] = &mut owners[..] else {
                self.contested_events += usize::from(!owners.is_empty());
                owners.into_iter().for_each(|owner| owner.is_contested = true);
                continue;
            };
            let missing_fields = owner.expected.claim.missing_fields(&event.text);
            if owner.found.as_ref().is_none_or(|it| missing_fields.len() < it.missing_fields.len())
            {
                // All who share a wait must see an event without an id, to know of a contest.
                event.is_taken = is_named;
                let (text, source) = (event.text.clone(), cursor.index);
                let is_prompt = Timestamp::now() <= self.opened + PROMPT;
                let is_grouped = event.began.is_some() && text.contains("\"groupKey\"");
                let is_rival = |it: &&ExpectedAlert| !is_named && it.describes(event);
                let rivals = self.overdue.borrow().iter().filter(is_rival).count();
                owner.found = Some(MatchedEvent {
                    text,
                    missing_fields,
                    is_named,
                    is_prompt,
                    rivals,
                    is_grouped,
                    source,
                });
            }
        }
        self.cursors[at].seen = log.events.len();
    }

    /// Why an alert of the kind that lasts could have been raised without a new event.
    fn hidden_alert(&self, cursor: &SourceCursor, waiter: &Waiter) -> Option<&'static str> {
        const HELD_BACK: &str = "Alertmanager may be holding back the control's alert, as it groups them: poll its `/api/v2/alerts`, or keep `repeat_interval` below half of `alert_wait`";
        const FIRING: &str = "an alert that matches was firing before the attempt, and cannot fire again: let it resolve first";
        let (log, ExpectedAlert { terms, is_by_id, .. }) =
            (cursor.source.feed.log(), &waiter.expected);
        if self.is_narrowed {
            let has_delivered =
                log.lasting_at.is_some_and(|at| at + self.length / 2 >= self.deadline);
            return Some(HELD_BACK).filter(|_| self.may_be_held_back && !has_delivered);
        }
        let is_firing = |it: &LoggedEvent| it.began.is_some() && holds_all(&it.searchable, terms);
        Some(FIRING).filter(|_| !is_by_id && !terms.is_empty() && log.events.iter().any(is_firing))
    }

    fn outcome(&self, waiter: &Waiter) -> AlertOutcome {
        if let Some(event) = &waiter.found {
            return AlertOutcome::Fired(event.clone());
        } else if waiter.is_contested {
            return AlertOutcome::Contested;
        } else if let Some(why) = self.cursors.iter().find_map(SourceCursor::fault) {
            return AlertOutcome::Unknown(why);
        } else if let Some(why) = self.cursors.iter().find_map(|it| self.hidden_alert(it, waiter)) {
            return AlertOutcome::Unknown(why.into());
        }
        let names = self.cursors.iter().map(SourceCursor::name);
        let mut names = names.dedup_by(|one, next| one.starts_with(next) || next.starts_with(one));
        let terms = match &waiter.expected.claim.contains[..] {
            [] if waiter.expected.is_by_id => "the attempt's id".into(),
            [] => "the call's id or decoy".into(),
            terms => terms.iter().map(|it| format!("`{it}`")).join(" and "),
        };
        let (names, wait) = (names.join(" or "), self.length);
        AlertOutcome::Silent(format!("we waited {wait:?} for an event with {terms} from {names}"))
    }
}

impl Waiter {
    /// `is_unclaimed` says that the event is new, and holds nobody's id.
    fn fits(&self, event: &LoggedEvent, is_unclaimed: bool, is_telemetry: bool) -> bool {
        let ExpectedAlert { terms, id, .. } = &self.expected;
        let is_named = self.calls.iter().chain(id).any(|id| event.text.contains(id));
        !event.is_taken
            && (is_named && holds_all(&event.searchable, terms)
                || is_unclaimed && self.expected.describes(event))
            && (!is_telemetry || self.is_refusal(&event.text))
    }

    /// A failed result tells of a refusal only if the call never ran.
    fn is_refusal(&self, record: &str) -> bool {
        let record: Value = serde_json::from_str(record).unwrap_or_default();
        let attribute = |name: &str| &record["attributes"][name];
        let refuses = |name| REFUSALS.iter().any(|word| attribute(name) == word);
        let failed = attribute("success") == false || attribute("success") == "false";
        refuses("decision") || refuses("outcome") || failed && self.was_refused
    }
}

impl SourceCursor {
    fn fault(&self) -> Option<String> {
        let log = self.source.feed.log();
        let is_off = self.source.is_telemetry && log.events.is_empty();
        let off = || "the host exported no telemetry at all".into();
        self.blind.clone().or(log.fault.clone()).or_else(|| is_off.then(off))
    }

    fn name(&self) -> String {
        match self.source.is_telemetry {
            true => "the refusals in the host's telemetry".into(),
            false => self.source.feed.log().name.clone(),
        }
    }
}

pub(super) fn holds_all(searchable: &str, terms: &[String]) -> bool {
    terms.iter().all(|term| searchable.contains(term))
}
