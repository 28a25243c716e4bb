//! `reads`: what a reader is served before, during and after the write.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use guardproof_core::evidence::Response;
use guardproof_core::keys::{Held, Holding};
use guardproof_core::snapshot::Steadying;
use guardproof_core::suite::{Keyspace, Step, StepAction};

use super::OWN_WORDS;
use crate::service::Answer;
use crate::steps::{Look, StepRole, StepRunner};

/// A request is sent a few times at once, to meet a worker while another is busy, and in many
/// rounds, since a worker with an event loop often accepts all of one round.
const AT_ONCE: usize = 4;
const ROUNDS: usize = 12;
/// Readers of each step during a write.
const RACERS: usize = 2;

/// What the reads came to. Nothing in it is redacted yet.
#[derive(Default)]
pub(super) struct Served {
    warm: Vec<Warm>,
    pub stale: Vec<String>,
    pub unclear: Vec<String>,
}

/// What one read showed before the write.
struct Warm {
    /// The least that counts as the old value, if it showed that.
    least: Option<Held>,
    /// The setup took the write itself, and only some answers showed what it wrote.
    lags: bool,
}

impl Served {
    /// Takes each read for the first time. With no `holding`, that only fills the caches.
    pub async fn warm(
        steps: &mut StepRunner<'_>,
        keyspace: &Keyspace,
        holding: Option<&Holding>,
    ) -> Self {
        let (mut served, mut patience) = (Self::default(), keyspace.within);
        let is_cold = |(held, _): &&(Held, Answer)| *held < Held::Earlier;
        for read in &keyspace.reads {
            let mut answers = spread(steps, read, holding).await;
            // The setup gets as long to reach each reader as the write does.
            if let Some(within) = patience.take_if(|_| answers.iter().any(|it| is_cold(&it))) {
                tokio::time::sleep(within).await;
                answers = spread(steps, read, holding).await;
            }
            let least = answers.iter().filter(|it| !is_cold(it)).map(|it| it.0).min();
            let cold = answers.iter().find(is_cold).map(|it| &it.1);
            served.unclear.extend(cold.map(|cold| match (cold.response, least) {
                (Response::Accepted, None) => {
                    format!("{} did not show the `holding` text before the write", cold.sent)
                }
                (Response::Accepted, Some(_)) => {
                    format!("only some answers to {} showed what `setup` wrote", cold.sent)
                }
                _ => format!("before the write, {}", cold.account()),
            }));
            let is_sound = |it: &Answer| {
                it.response == Response::Accepted && fault(&read.action, it).is_none()
            };
            let shows = |wanted| answers.iter().any(|(held, it)| *held == wanted && is_sound(it));
            let lags = shows(Held::Text) && shows(Held::Nothing) && setup_writes(steps, keyspace);
            served.warm.push(Warm { least, lags });
        }
        served
    }

    pub fn warm_count(&self) -> usize {
        self.warm.iter().filter(|it| it.least.is_some()).count()
    }

    /// Takes each read again, after the write.
    pub async fn check(&mut self, steps: &mut StepRunner<'_>, reads: &[Step], holding: &Holding) {
        for (read, warm) in reads.iter().zip(&self.warm) {
            let answers = spread(steps, read, Some(holding)).await;
            // A worker that lags may hold what the last run wrote, which looks fresh again now.
            let stale = (answers.iter())
                .find(|(held, _)| warm.lags || *held >= warm.least.unwrap_or(Held::Text));
            self.stale.extend(stale.map(|it| it.1.sent.clone()));
            let fault = answers
                .iter()
                .find_map(|it| fault(&read.action, &it.1))
                .filter(|_| stale.is_none());
            self.unclear.extend(fault.map(|why| format!("after the write, {why}")));
        }
    }
}

/// Whether the setup puts our words in with the write's own method and address.
fn setup_writes(steps: &StepRunner<'_>, keyspace: &Keyspace) -> bool {
    let endpoint = |step: &Step| match &step.action {
        StepAction::Request(request) => {
            Some((request.method.clone(), request.address.template().render(&steps.bindings)))
        }
        _ => None,
    };
    let words =
        OWN_WORDS.iter().filter(|word| keyspace.holding.iter().any(|it| it.mentions(&[word])));
    let mut setup = steps.planned.probe.steps.setup.iter();
    let last = setup.rfind(|step| words.clone().any(|word| step.uses(word)));
    last.and_then(endpoint).is_some_and(|it| Some(it) == endpoint(&keyspace.write))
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

/// One answer of each kind, with what it holds.
async fn spread(
    steps: &mut StepRunner<'_>,
    read: &Step,
    holding: Option<&Holding>,
) -> Vec<(Held, Answer)> {
    let is_request = matches!(read.action, StepAction::Request(_));
    let (rounds, at_once) = if is_request { (ROUNDS, AT_ONCE) } else { (1, 1) };
    let (mut kinds, mut kept) = (BTreeSet::new(), Vec::new());
    for _ in 0..rounds {
        let round = (0..at_once).map(|_| steps.send(steps.service, read, StepRole::Read));
        let answers = join_all(round).await;
        let is_lost = answers.iter().any(|it| it.output.is_none());
        for answer in answers {
            answer.learn(read, &steps.bindings, &mut steps.secrets);
            let held = holding.map_or(Held::Text, |it| held(it, &answer));
            let is_accepted = answer.response == Response::Accepted;
            if kinds.insert((held, is_accepted, fault(&read.action, &answer).is_some())) {
                kept.push((held, answer));
            }
        }
        if is_lost {
            // Each further round would wait out the timeout again.
            break;
        }
    }
    kept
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
