//! `{ request }` and `{ command }`: what an answer holds that the one before it did not.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use guardproof_core::evidence::Response;
use guardproof_core::suite::{Node, Read, Scope, Step};
use guardproof_lab::program::LazyKeeper;
use serde::de::IgnoredAny;

use super::event::{self, EventBatch, RawEvent};
use super::{Channel, ChannelKind};
use crate::service::{Output, Service};

pub(super) const REQUEST: ChannelKind = ChannelKind { key: "request", read };
pub(super) const COMMAND: ChannelKind = ChannelKind { key: "command", read };

const TIMEOUT: Duration = Duration::from_secs(10);

struct Poll {
    step: Step,
    key: String,
    /// The request or command, once it has been sent.
    sent: String,
    keeper: LazyKeeper,
    /// How often each event stood in the last answer.
    seen: HashMap<String, usize>,
}

fn read(node: &Node, service: &Service, scope: &Scope) -> Read<Box<dyn Channel>> {
    let (step, (_, inner)) = (Step::read(node, scope)?, node.exactly_one(Step::ACTIONS)?);
    inner.only_with("capture", false, "a step that acts")?;
    if let Some(need) = service.target.lacks(&step) {
        return Err(inner.problem(need));
    }
    let key = format!("{} {}", service.target.name, node.to_json());
    let (sent, keeper, seen) = Default::default();
    Ok(Box::new(Poll { step, key, sent, keeper, seen }))
}

fn events_in(output: &Output) -> Result<Vec<RawEvent>> {
    output.opaque.iter().try_for_each(|why| bail!("{why}"))?;
    let (text, mut events) = (output.text(), EventBatch::default());
    if !events.add_document(&text)? {
        // What is missing from one answer would be new in the next.
        let ends_early = |text: &str| {
            let text = text.trim_start_matches('\u{feff}').trim_start();
            let parsed = serde_json::from_str::<IgnoredAny>(text);
            text.starts_with(['{', '[']) && parsed.is_err_and(|error| error.is_eof())
        };
        let is_cut = ends_early(&text) || event::lines(&text).last().is_some_and(ends_early);
        ensure!(!is_cut, "its JSON is cut off");
        for line in event::lines(&text) {
            if !events.add_document(line)? {
                events.add(RawEvent::line(line))?;
            }
        }
    }
    Ok(events.into())
}

#[async_trait(?Send)]
impl Channel for Poll {
    fn name(&self) -> String {
        self.sent.clone()
    }

    fn key(&self) -> String {
        self.key.clone()
    }

    fn pace(&self) -> Option<Duration> {
        Some(Duration::from_millis(100))
    }

    async fn poll(&mut self, service: &Service, _: bool) -> Result<Vec<RawEvent>> {
        let answer = service.take(&self.step, &service.send_options(TIMEOUT), &self.keeper).await;
        let Some(output) = answer.output.as_ref().filter(|_| answer.response == Response::Accepted)
        else {
            bail!(answer.account());
        };
        let events = events_in(output);
        let mut events = events.with_context(|| format!("the answer to {}", answer.sent))?;
        let before = std::mem::take(&mut self.seen);
        events.retain(|event| {
            let count = self.seen.entry(event.identity.clone()).or_default();
            *count += 1;
            before.get(&event.identity).is_none_or(|known| *count > *known)
        });
        self.sent = answer.sent;
        Ok(events)
    }
}
