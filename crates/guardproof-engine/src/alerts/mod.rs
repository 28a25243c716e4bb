//! Alert channels, and the question that they answer: was anybody told of this attempt?

mod event;
mod feed;
mod file;
mod inbox;
mod otlp;
mod poll;
mod wait;
mod watcher;
mod webhook;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use guardproof_core::suite::{Node, Read, Scope};
use guardproof_lab::Lab;
use tokio::time::Instant;

use crate::service::{Service, searchable};
use event::RawEvent;
use feed::Feed;

pub(crate) use wait::{AlertOutcome, AlertWait, ExpectedAlert, MatchedEvent, PROMPT};
pub(crate) use watcher::AlertWatcher;

const KINDS: &[ChannelKind] =
    &[file::KIND, webhook::KIND, otlp::KIND, poll::REQUEST, poll::COMMAND];

/// One kind of channel: its key in `alerts`, and how to read its settings.
struct ChannelKind {
    key: &'static str,
    read: fn(&Node, &Service, &Scope) -> Read<Box<dyn Channel>>,
}

#[async_trait(?Send)]
pub(crate) trait Channel {
    /// As a reason names it.
    fn name(&self) -> String;

    /// Targets whose channels have equal keys share one.
    fn key(&self) -> String {
        self.name()
    }

    /// Begins to listen, before the target starts. Returns variables for a target that we start.
    fn open(&mut self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// What takes the events that are raised inside `lab`, if they do not come here.
    fn in_lab(&self, _lab: &mut Lab) -> Result<Option<LabChannel>> {
        Ok(None)
    }

    /// The least time between two reads, if a read is costly.
    fn pace(&self) -> Option<Duration> {
        None
    }

    /// Why an event may have been missed, although reads work.
    fn fault(&self) -> Option<String> {
        None
    }

    /// The events since the last call. `is_last` says that a wait ends, so nothing is held back.
    async fn poll(&mut self, service: &Service, is_last: bool) -> Result<Vec<RawEvent>>;
}

/// A channel's counterpart inside a lab.
pub(crate) struct LabChannel {
    pub channel: Box<dyn Channel>,
    /// Whether the channel outside can hear nothing of this lab.
    pub stands_alone: bool,
    /// The URL that a host's own telemetry goes to, if this takes it.
    pub telemetry: Option<String>,
}

/// The channels of one target.
#[derive(Default)]
pub(crate) struct Channels {
    feeds: Vec<Rc<Feed>>,
    wait: Duration,
    /// Whether any attack has raised an alert, once one has been waited for.
    has_fired: Cell<Option<bool>>,
}

impl Channels {
    /// Shares the channels that `others` have too, so that one event still serves one result.
    pub fn new<'a>(service: &Service, others: impl Iterator<Item = &'a Self>) -> Read<Self> {
        let target = service.target;
        let keys: Vec<_> = KINDS.iter().map(|kind| kind.key).collect();
        let scope = Scope { names: service.placeholders(), variables: &RefCell::default() };
        let mut known: Vec<_> = others.flat_map(|watch| watch.feeds.clone()).collect();
        let mut feeds = Vec::new();
        for settings in &target.alerts {
            settings.only_keys(&keys)?;
            let (key, _) = settings.exactly_one(&keys)?;
            for kind in KINDS.iter().filter(|kind| kind.key == key) {
                let feed = Rc::new(Feed::new((kind.read)(settings, service, &scope)?));
                feeds.push(known.iter().find(|it| it.key == feed.key).unwrap_or(&feed).clone());
                known.push(feed);
            }
        }
        Ok(Self { feeds, wait: target.alert_wait, ..Self::default() })
    }

    pub fn is_watched(&self) -> bool {
        !self.feeds.is_empty()
    }

    /// Begins to listen. Returns variables for a target that we start.
    pub async fn open(&self) -> Vec<(String, String)> {
        let mut variables = Vec::new();
        for feed in &self.feeds {
            variables.extend(feed.open().await);
        }
        variables
    }

    /// Notes a step that may yet raise events which nobody waits for.
    pub fn expect_stray_events(&self) {
        for feed in &self.feeds {
            feed.quiet_at.set(feed.quiet_at.get().max(Some(Instant::now() + self.wait)));
        }
    }

    /// Waits until such events have had their time, so that none is taken for a later alert.
    pub async fn outlast_stray_events(&self) {
        if let Some(quiet_at) = self.feeds.iter().filter_map(|feed| feed.quiet_at.take()).max() {
            tokio::time::sleep_until(quiet_at).await;
        }
    }

    pub fn note_attack(&self, outcome: &AlertOutcome) {
        let has_fired = outcome.event().is_some() || self.has_fired.get() == Some(true);
        self.has_fired.set(Some(has_fired));
    }

    /// Whether every attack so far has met silence, and at least one has.
    pub fn has_only_been_silent(&self) -> bool {
        self.has_fired.get() == Some(false)
    }

    /// Notes what a result looks for that has no id to go by.
    pub fn note_terms(&self, wait: &AlertWait) {
        self.feeds.iter().for_each(|feed| feed.log_mut().terms.extend(wait.terms()));
    }

    /// Has a wait run beside others although they look for no id, until what is returned is dropped.
    pub fn join_shared_wait(&self) -> impl Sized + use<> {
        self.feeds.iter().map(|feed| feed.sharers.subscribe()).collect::<Vec<_>>()
    }

    pub fn has_shared_wait(&self) -> bool {
        self.feeds.iter().any(|feed| !feed.sharers.is_closed())
    }

    /// Any other step waits for a shared wait to end, since its events would be taken for their alerts.
    pub async fn outlast_shared_wait(&self) {
        for feed in &self.feeds {
            feed.sharers.closed().await;
        }
    }

    /// Whether an event could be the alert of several of the results so far.
    pub fn is_contested(&self, event: &MatchedEvent) -> bool {
        let (text, log) = (searchable(&event.text), self.feeds[event.source].log());
        let mut claimants = log.terms.iter().filter(|terms| wait::holds_all(&text, terms));
        !event.is_named && claimants.nth(1).is_some()
    }
}
