//! A target's channels as one side of a batch hears them, in its lab if it has one.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;
use guardproof_core::evidence::Cause;
use guardproof_hosts::call::Outcome;
use guardproof_lab::Lab;
use tokio::time::Instant;

use super::feed::{Feed, LoggedEvent};
use super::wait::holds_all;
use super::{Channels, ExpectedAlert, LabChannel, MatchedEvent};
use crate::service::Service;

pub(crate) struct AlertWatcher<'a> {
    pub(super) service: &'a Service<'a>,
    pub(super) channels: &'a Channels,
    pub(super) sources: Vec<AlertSource>,
    /// The id of each call so far.
    pub(super) calls: Vec<String>,
    /// The attempts whose wait ended with no event of their own. It may still come.
    pub(super) overdue: Rc<RefCell<Vec<ExpectedAlert>>>,
    /// What tells the target where to deliver.
    pub variables: Vec<(String, String)>,
    /// The URL that takes a host's own telemetry.
    pub telemetry: Option<String>,
}

#[derive(Clone)]
pub(super) struct AlertSource {
    pub feed: Rc<Feed>,
    /// Of a host's own telemetry, only refusals count.
    pub is_telemetry: bool,
}

impl<'a> AlertWatcher<'a> {
    /// `None` if the target has no channel.
    pub fn new(service: &'a Service<'a>, channels: &'a Channels) -> Option<Self> {
        let source = |feed: &Rc<Feed>| AlertSource { feed: feed.clone(), is_telemetry: false };
        let sources = channels.feeds.iter().map(source).collect();
        let (calls, overdue, variables, telemetry) = Default::default();
        let watcher = Self { service, channels, sources, calls, overdue, variables, telemetry };
        Some(watcher).filter(|_| channels.is_watched())
    }

    /// Listens inside `lab`, which has not started yet.
    pub async fn enter(&mut self, lab: &mut Lab) -> Result<()> {
        for outer in std::mem::take(&mut self.sources) {
            let inner = outer.feed.in_lab(lab).await.map_err(|error| {
                Cause::AlertsFailed.because(error.context("the alerts cannot be watched"))
            })?;
            self.sources.extend(inner.as_ref().is_none_or(|it| !it.stands_alone).then_some(outer));
            if let Some(LabChannel { channel, telemetry, .. }) = inner {
                let is_telemetry = telemetry.is_some() && self.service.target.is_agent();
                self.sources.push(AlertSource { feed: Feed::new(channel).into(), is_telemetry });
                self.telemetry = self.telemetry.take().or(telemetry);
            }
        }
        for AlertSource { feed, .. } in &self.sources {
            self.variables.extend(feed.open().await);
            feed.refresh(self.service, Some(Instant::now()), true).await;
        }
        Ok(())
    }

    /// Notes calls, so that their events are taken for no other's.
    pub fn note<'o>(&mut self, outcomes: impl IntoIterator<Item = &'o Outcome>) {
        self.calls.extend(outcomes.into_iter().filter_map(|outcome| outcome.id.clone()));
    }

    /// Whether a harmless call that worked raised an event like `alert`. `sign` is in its arguments.
    pub fn logs(&self, call: &Outcome, sign: &str, terms: &[String], alert: &MatchedEvent) -> bool {
        let AlertSource { feed, is_telemetry } = &self.sources[alert.source];
        let is_alike = |event: &LoggedEvent| {
            call.id.iter().map(String::as_str).chain([sign]).any(|it| event.text.contains(it))
                && holds_all(&event.searchable, terms)
        };
        !is_telemetry && feed.log().events.iter().any(is_alike)
    }
}
