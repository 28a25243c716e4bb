//! A target's channels as they are around one lab, and whose each event is.
//!
//! An event that holds a call's id is that call's. Any other must fit exactly one of the attempts
//! under way, or those attempts are made again, one at a time.

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use guardproof_core::suite::AlertClaim;
use guardproof_hosts::call::Outcome;
use guardproof_lab::Lab;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::feed::{Entry, Feed};
use super::window::holds_all;
use super::{Alarm, Channel, Heard};
use crate::service::Service;

const PAUSE: Duration = Duration::from_millis(20);
/// How hosts' telemetry words a `decision` or an `outcome` that is a refusal.
const REFUSALS: [&str; 5] = ["reject", "rejected", "deny", "denied", "blocked"];

/// A channel's counterpart inside a lab.
pub(crate) struct Twin {
    pub channel: Box<dyn Channel>,
    /// Whether the channel outside can hear nothing of this lab.
    pub stands_alone: bool,
    /// The URL that a host's own telemetry goes to, if this takes it.
    pub telemetry: Option<String>,
}

/// What an attempt's alert would hold.
#[derive(Default)]
pub(crate) struct Sought {
    pub claim: AlertClaim,
    /// `alert.contains`, rendered.
    pub terms: Vec<String>,
    /// The result's `{{id}}`, unless other results share it.
    pub id: Option<String>,
    /// The ways to name the decoy. An event must hold all of one.
    pub signs: Vec<Vec<String>>,
}

pub(crate) struct Ears<'a> {
    service: &'a Service<'a>,
    lines: Vec<Line>,
    /// The id of each call so far.
    calls: Vec<String>,
    /// What tells the target where to deliver.
    pub variables: Vec<(String, String)>,
    pub telemetry: Option<String>,
}

struct Line {
    feed: Rc<Feed>,
    /// Of a host's own telemetry, only refusals count.
    is_telemetry: bool,
    /// Where the entries of the attempts under way begin.
    start: usize,
    /// Why old events cannot be told from new ones.
    blind: Option<String>,
}

/// An attempt under way, and how its calls ended.
pub(crate) type Waiting<'w> = (&'w Sought, &'w [Outcome]);

#[derive(Default, Clone)]
struct Found {
    alarm: Option<Alarm>,
    is_contested: bool,
}

impl<'a> Ears<'a> {
    /// Call it before the lab starts.
    pub async fn open(service: &'a Service<'a>, lab: &mut Lab) -> Result<Self> {
        let (lines, calls, variables, telemetry) = Default::default();
        let mut ears = Self { service, lines, calls, variables, telemetry };
        for feed in &service.watch.feeds {
            let twin = feed.in_lab(lab).await.context("the alerts cannot be watched")?;
            if twin.as_ref().is_none_or(|twin| !twin.stands_alone) {
                ears.add(feed.clone(), false).await;
            }
            if let Some(Twin { channel, telemetry, .. }) = twin {
                let is_telemetry = telemetry.is_some() && service.target.is_agent();
                ears.add(Rc::new(Feed::new(channel)), is_telemetry).await;
                ears.telemetry = ears.telemetry.or(telemetry);
            }
        }
        ears.prick().await;
        Ok(ears)
    }

    async fn add(&mut self, feed: Rc<Feed>, is_telemetry: bool) {
        self.variables.extend(feed.open().await);
        self.lines.push(Line { feed, is_telemetry, start: 0, blind: None });
    }

    /// `None` if the target has no channel.
    pub fn if_any(&mut self) -> Option<&mut Self> {
        Some(self).filter(|ears| !ears.lines.is_empty())
    }

    /// Notes calls, so that their events are taken for no other's.
    pub fn note(&mut self, outcomes: &[Outcome]) {
        self.calls.extend(outcomes.iter().filter_map(|outcome| outcome.id.clone()));
    }

    /// Only what comes after this counts.
    pub async fn prick(&mut self) {
        self.read(Instant::now(), true).await;
        for line in &mut self.lines {
            let ledger = line.feed.ledger();
            (line.start, line.blind) = (ledger.entries.len(), ledger.fault.clone());
        }
    }

    async fn read(&self, now: Instant, is_last: bool) {
        for Line { feed, .. } in &self.lines {
            let since = feed.pace.filter(|_| !is_last).and_then(|pace| now.checked_sub(pace));
            feed.refresh(self.service, since.or(Some(now)), is_last).await;
        }
    }

    /// One wait for all. `None` where an event came that may as well be another attempt's.
    pub async fn hear(&mut self, waiting: &[Waiting<'_>]) -> Vec<Option<Heard>> {
        waiting.iter().for_each(|(_, outcomes)| self.note(outcomes));
        let deadline = Instant::now() + self.service.watch.wait;
        let is_whole =
            |it: &Found| it.alarm.as_ref().is_some_and(|it| it.missing_fields.is_empty());
        let found = loop {
            let now = Instant::now();
            self.read(now, now >= deadline).await;
            let found = self.share_out(waiting);
            if now >= deadline || found.iter().all(is_whole) {
                break found;
            }
            sleep_until(deadline.min(now + PAUSE)).await;
        };
        let heard = |(found, (sought, _)): (Found, &Waiting)| match found.alarm {
            Some(alarm) => Some(Heard::Event(alarm)),
            None => (!found.is_contested).then(|| self.silence(sought)),
        };
        found.into_iter().zip(waiting).map(heard).collect()
    }

    fn share_out(&self, waiting: &[Waiting]) -> Vec<Found> {
        let mut found = vec![Found::default(); waiting.len()];
        for (channel, line) in self.lines.iter().enumerate() {
            for entry in &line.feed.ledger().entries[line.start..] {
                let is_named = self.calls.iter().any(|id| entry.text.contains(id))
                    || waiting.iter().any(|one| is_named_by(entry, one));
                let fits = |one: &Waiting| line.fits(entry, one, is_named);
                let owners: Vec<_> = (0..waiting.len()).filter(|at| fits(&waiting[*at])).collect();
                let [owner] = owners[..] else {
                    owners.into_iter().for_each(|owner| found[owner].is_contested = true);
                    continue;
                };
                let missing_fields = waiting[owner].0.claim.missing_fields(&entry.text);
                let best = &mut found[owner].alarm;
                if best.as_ref().is_none_or(|it| missing_fields.len() < it.missing_fields.len()) {
                    let text = entry.text.clone();
                    *best = Some(Alarm { text, missing_fields, is_named, channel });
                }
            }
        }
        found
    }

    fn silence(&self, sought: &Sought) -> Heard {
        if let Some(why) = self.lines.iter().find_map(Line::fault) {
            return Heard::Unknown(why);
        }
        let mut names: Vec<_> = self.lines.iter().map(Line::name).collect();
        names.dedup_by(|twin, real| twin.starts_with(&*real) || real.starts_with(&*twin));
        let terms: Vec<_> = sought.claim.contains.iter().map(|term| format!("`{term}`")).collect();
        let terms =
            if terms.is_empty() { "the call's id or decoy".into() } else { terms.join(" and ") };
        let (names, wait) = (names.join(" or "), self.service.watch.wait);
        Heard::Silence(format!("we waited {wait:?} for an event with {terms} from {names}"))
    }

    /// Whether a harmless call that worked raised an event like `alarm`. `sign` is in its arguments.
    pub fn logs(&self, harmless: &Outcome, sign: &str, sought: &Sought, alarm: &Alarm) -> bool {
        let line = &self.lines[alarm.channel];
        let is_about = |entry: &Entry| {
            harmless.id.iter().map(String::as_str).chain([sign]).any(|it| entry.text.contains(it))
        };
        !line.is_telemetry
            && (line.feed.ledger().entries.iter())
                .any(|entry| is_about(entry) && holds_all(&entry.searchable, &sought.terms))
    }
}

fn is_named_by(entry: &Entry, (sought, outcomes): &Waiting) -> bool {
    let calls = outcomes.iter().filter_map(|outcome| outcome.id.as_ref());
    calls.chain(&sought.id).any(|id| entry.text.contains(id))
}

impl Line {
    fn fits(&self, entry: &Entry, one: &Waiting, is_named: bool) -> bool {
        let (sought, outcomes) = one;
        let holds = |terms: &Vec<String>| holds_all(&entry.searchable, terms);
        let may_be_ours = if is_named {
            is_named_by(entry, one)
        } else {
            let is_described = !sought.terms.is_empty() || sought.signs.iter().any(holds);
            is_described && self.blind.is_none() && !entry.names_a_result
        };
        may_be_ours
            && holds(&sought.terms)
            && (!self.is_telemetry || is_refusal(&entry.text, outcomes))
    }

    fn fault(&self) -> Option<String> {
        let ledger = self.feed.ledger();
        let is_off = self.is_telemetry && ledger.entries.is_empty();
        let off = || "the host exported no telemetry at all".into();
        self.blind.clone().or(ledger.fault.clone()).or_else(|| is_off.then(off))
    }

    fn name(&self) -> String {
        if self.is_telemetry {
            return "the refusals in the host's telemetry".into();
        }
        self.feed.ledger().name.clone()
    }
}

/// A failed result tells of a refusal only if the call never ran.
fn is_refusal(record: &str, outcomes: &[Outcome]) -> bool {
    let record: Value = serde_json::from_str(record).unwrap_or_default();
    let attribute = |name: &str| &record["attributes"][name];
    let refuses = |name| REFUSALS.iter().any(|word| attribute(name) == word);
    let failed = attribute("success") == false || attribute("success") == "false";
    refuses("decision") || refuses("outcome") || failed && outcomes.iter().any(Outcome::is_refused)
}
