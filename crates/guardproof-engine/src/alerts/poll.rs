//! `{ request }` and `{ command }`: what an answer holds that the one before it did not.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use guardproof_core::evidence::Response;
use guardproof_core::suite::{Action, Node, Read, Scope, Step};

use super::event::{self, Event};
use super::{Channel, Kind};
use crate::service::{Hands, Service};

pub(super) const REQUEST: Kind = Kind { key: "request", read };
pub(super) const COMMAND: Kind = Kind { key: "command", read };

const TIMEOUT: Duration = Duration::from_secs(10);

struct Poll {
    action: Action,
    key: String,
    /// The request or command, once it has been sent.
    sent: String,
    hands: Hands,
    /// How often each event stood in the last answer.
    seen: HashMap<String, usize>,
}

fn read(node: &Node, service: &Service, scope: &Scope) -> Read<Box<dyn Channel>> {
    let (step, (_, inner)) = (Step::read(node, scope)?, node.exactly_one(Step::ACTIONS)?);
    inner.only_with("capture", false, "a step that acts")?;
    if let Some(need) = service.target.lacks(&step) {
        return Err(inner.problem(need));
    }
    Ok(Box::new(Poll {
        action: step.action,
        key: format!("{} {}", service.target.name, node.to_json()),
        sent: String::new(),
        hands: Hands::default(),
        seen: HashMap::new(),
    }))
}

impl Poll {
    async fn ask(&mut self, service: &Service<'_>) -> Result<Vec<Event>> {
        let answer = service.act(&self.action, &service.occasion(TIMEOUT), &self.hands).await;
        let Some(output) = answer.output.as_ref().filter(|_| answer.response == Response::Accepted)
        else {
            bail!(answer.account());
        };
        let text = output.text();
        let of_line = |line| event::in_document(line).unwrap_or_else(|| vec![Event::line(line)]);
        let mut events = event::in_document(&text)
            .unwrap_or_else(|| event::lines(&text).flat_map(of_line).collect());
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

    fn poll<'a>(
        &'a mut self,
        service: &'a Service,
        _: bool,
    ) -> LocalBoxFuture<'a, Result<Vec<Event>>> {
        self.ask(service).boxed_local()
    }
}
