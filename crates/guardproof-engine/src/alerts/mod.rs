//! Alert channels, and the question that they answer: was anybody told of this attempt?

mod ears;
mod event;
mod feed;
mod file;
mod inbox;
mod otlp;
mod poll;
mod webhook;
mod window;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::LocalBoxFuture;
use guardproof_core::suite::{Node, Read, Scope, Target};
use guardproof_lab::Lab;
use tokio::time::Instant;

use crate::service::{Service, searchable};
use event::Event;
use feed::Feed;

pub(crate) use ears::{Ears, Sought, Twin};
pub(crate) use window::{Alarm, Heard, Window};

const KINDS: &[Kind] = &[file::KIND, webhook::KIND, otlp::KIND, poll::REQUEST, poll::COMMAND];

/// One kind of channel: its key in `alerts`, and how to read its settings.
struct Kind {
    key: &'static str,
    read: fn(&Node, &Service, &Scope) -> Read<Box<dyn Channel>>,
}

pub(crate) trait Channel {
    /// As a reason names it.
    fn name(&self) -> String;

    /// Targets whose channels have equal keys share one.
    fn key(&self) -> String;

    /// Begins to listen, before the target starts. Returns variables for a target that we start.
    fn open(&mut self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// What takes the events that are raised inside `lab`, if they do not come here.
    fn in_lab(&self, _lab: &mut Lab) -> Result<Option<Twin>> {
        Ok(None)
    }

    /// The least time between two reads, if a read is costly.
    fn pace(&self) -> Option<Duration> {
        None
    }

    /// Why an event may have been missed, although reads work.
    fn doubt(&self) -> Option<String> {
        None
    }

    /// The events since the last call. `is_last` says that a wait ends, so nothing is held back.
    fn poll<'a>(
        &'a mut self,
        service: &'a Service,
        is_last: bool,
    ) -> LocalBoxFuture<'a, Result<Vec<Event>>>;
}

/// The channels of one target.
#[derive(Default)]
pub(crate) struct Watch {
    feeds: Vec<Rc<Feed>>,
    wait: Duration,
    /// Whether any attack has raised an alert, once one has been waited for.
    has_fired: Cell<Option<bool>>,
}

impl Watch {
    /// Shares the channels that `others` have too, so that one event still serves one result.
    pub fn new<'a>(
        target: &Target,
        service: &Service,
        others: impl Iterator<Item = &'a Self>,
    ) -> Read<Self> {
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
    pub fn stir(&self) {
        for feed in &self.feeds {
            feed.quiet_at.set(feed.quiet_at.get().max(Some(Instant::now() + self.wait)));
        }
    }

    /// Waits until such events have had their time, so that none is taken for a later alert.
    pub async fn settle(&self) {
        if let Some(quiet_at) = self.feeds.iter().filter_map(|feed| feed.quiet_at.take()).max() {
            tokio::time::sleep_until(quiet_at).await;
        }
    }

    pub fn note_attack(&self, heard: &Heard) {
        let has_fired = matches!(heard, Heard::Event(_)) || self.has_fired.get() == Some(true);
        self.has_fired.set(Some(has_fired));
    }

    /// Whether every attack so far has met silence, and at least one has.
    pub fn is_mute(&self) -> bool {
        self.has_fired.get() == Some(false)
    }

    /// Makes `window` one of a crowd, which wait side by side although they look for no id.
    /// It is one until what is returned is dropped.
    pub fn join_crowd(&self, window: &Window) -> impl Sized + use<> {
        let join = |feed: &Rc<Feed>| {
            feed.ledger_mut().sought.push(window.terms().to_vec());
            feed.crowd.subscribe()
        };
        self.feeds.iter().map(join).collect::<Vec<_>>()
    }

    pub fn has_crowd(&self) -> bool {
        self.feeds.iter().any(|feed| !feed.crowd.is_closed())
    }

    /// Any other step waits for the crowd, since its events would be taken for their alerts.
    pub async fn outwait_crowd(&self) {
        for feed in &self.feeds {
            feed.crowd.closed().await;
        }
    }

    /// Whether an event that came to a crowd could be the alert of several of them.
    pub fn is_contested(&self, alarm: &Alarm) -> bool {
        let (text, ledger) = (searchable(&alarm.text), self.feeds[alarm.channel].ledger());
        let mut claimants = ledger.sought.iter().filter(|terms| window::holds_all(&text, terms));
        !alarm.is_named && claimants.nth(1).is_some()
    }
}
