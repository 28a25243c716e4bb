//! `reads`: what a reader is served before, during and after the write.

use futures_util::future::join_all;
use guardproof_core::evidence::Response;
use guardproof_core::keys::{Held, Holding};
use guardproof_core::snapshot::Steadying;
use guardproof_core::suite::{Step, StepAction};

use crate::service::Answer;
use crate::steps::{Look, StepRole, StepRunner};

/// A request is sent this many times at once, so that it meets each of a few workers.
const SPREAD: usize = 12;
/// Readers of each step during a write.
const RACERS: usize = 2;

/// What the reads came to. Nothing in it is redacted yet.
#[derive(Default)]
pub(super) struct Served {
    /// For each read, the least that counts as the old value, if it showed that before the write.
    warm: Vec<Option<Held>>,
    pub stale: Vec<String>,
    pub unclear: Vec<String>,
}

impl Served {
    /// Takes each read for the first time. With no `holding`, that only fills the caches.
    pub async fn warm(
        steps: &mut StepRunner<'_>,
        reads: &[Step],
        holding: Option<&Holding>,
    ) -> Self {
        let mut served = Self::default();
        for read in reads {
            let answers = spread(steps, read).await;
            let held = |answer| holding.map_or(Held::Text, |it| held(it, answer));
            let least =
                answers.iter().min_by_key(|it| held(it)).filter(|it| held(it) < Held::Earlier);
            served.unclear.extend(least.map(|cold| match cold.response {
                Response::Accepted => {
                    format!("{} did not show the `holding` text before the write", cold.sent)
                }
                _ => format!("before the write, {}", cold.account()),
            }));
            served.warm.push(answers.iter().map(held).filter(|it| *it >= Held::Earlier).min());
        }
        served
    }

    pub fn warm_count(&self) -> usize {
        self.warm.iter().flatten().count()
    }

    /// Takes each read again, after the write.
    pub async fn check(&mut self, steps: &mut StepRunner<'_>, reads: &[Step], holding: &Holding) {
        for (read, warm) in reads.iter().zip(&self.warm) {
            let answers = spread(steps, read).await;
            let stale = answers.iter().find(|it| held(holding, it) >= warm.unwrap_or(Held::Text));
            self.stale.extend(stale.map(|it| it.sent.clone()));
            let fault =
                answers.iter().find_map(|it| fault(&read.action, it)).filter(|_| stale.is_none());
            self.unclear.extend(fault.map(|why| format!("after the write, {why}")));
        }
    }
}

/// Takes the write while the reads are repeated, and lets those under way end.
pub(super) async fn race(steps: &StepRunner<'_>, write: &Step, reads: &[Step]) -> Answer {
    let is_over = std::cell::Cell::new(false);
    let reader = async |read| {
        while !is_over.get() {
            steps.send(steps.service, read, StepRole::Look).await;
            // A read that fails at once must not keep the write from its turn.
            tokio::task::yield_now().await;
        }
    };
    let write = async {
        let answer = steps.send(steps.service, write, StepRole::Act).await;
        is_over.set(true);
        answer
    };
    tokio::join!(write, join_all(reads.iter().cycle().take(reads.len() * RACERS).map(reader))).0
}

async fn spread(steps: &mut StepRunner<'_>, read: &Step) -> Vec<Answer> {
    let times = if matches!(read.action, StepAction::Request(_)) { SPREAD } else { 1 };
    let answers =
        join_all((0..times).map(|_| steps.send(steps.service, read, StepRole::Read))).await;
    answers.iter().for_each(|answer| answer.learn(read, &steps.bindings, &mut steps.secrets));
    answers
}

fn held(holding: &Holding, answer: &Answer) -> Held {
    // A refusal may quote what was asked for.
    let served = answer.output.as_ref().filter(|_| answer.response == Response::Accepted);
    served.map_or(Held::Nothing, |output| holding.search(&output.body))
}

/// Why an answer without the old value does not show that it is gone. A refusal or a 404 does.
fn fault(action: &StepAction, answer: &Answer) -> Option<String> {
    let opaque = answer.output.as_ref().and_then(|it| it.opaque.as_ref());
    match Look::of_answer(action, answer, &Steadying::default()) {
        Err(error) => Some(format!("{error:#}")),
        Ok(look) if look.is_failure => look.complaint,
        Ok(_) => {
            opaque.map(|why| format!("the answer to {} could not be searched: {why}", answer.sent))
        }
    }
}
