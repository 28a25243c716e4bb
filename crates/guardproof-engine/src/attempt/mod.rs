//! The attempt protocol, which every attack and allow takes on every kind of target:
//!
//! ```text
//! setup ─► look, attempt, look ─► look, control, look ─► alerts ─► evidence ─► teardown
//! ```
//!
//! [`StepRunner::run_probe`] takes setup and teardown, as for any probe. [`run`] orders the two
//! sides and their alerts, and [`Side::run`] is one side. A target only carries out the steps.

mod deferred;
mod evidence;
mod known_controls;
mod side;
mod trial;

use anyhow::Result;
use guardproof_core::evidence::{Cause, DefenceEvidence, Effect, Evidence};
use guardproof_core::plan::Planned;
use guardproof_core::redact::Secrets;
use guardproof_core::report::TargetReport;
use guardproof_core::suite::{Defence, Stance};
use guardproof_io::cause::OrCause;
use tokio::sync::Mutex;
use tracing::{Instrument, info_span};

use crate::schedule::{Measured, Measurement};
use crate::steps::StepRunner;
pub(crate) use evidence::{evidence, is_wrong};
pub(crate) use known_controls::KnownControls;
pub(crate) use side::{Executor, Side, SideKind};
pub(crate) use trial::{Trial, Tried};

/// One result of a batch.
#[derive(Clone, Copy)]
pub(crate) struct BatchItem<'p> {
    pub planned: &'p Planned<'p>,
    pub defence: &'p Defence,
}

/// Results that share their setup and their lab. One with a witness of its own is alone.
pub(crate) struct Batch<'b, 's> {
    pub items: &'b [BatchItem<'s>],
    /// Both sides use it, and they may run side by side.
    pub steps: Mutex<&'b mut StepRunner<'s>>,
}

/// What differs between an agent, a wrapper and a service.
pub(crate) trait DefenceTarget {
    /// What it keeps of a side, to describe the results.
    type Record: Default;

    /// Whether the item can be tried with the guard off.
    fn has_control(&self, item: &BatchItem) -> bool;

    /// Gets ready for `side`, and hands [`Side::run`] an [`Executor`].
    async fn carry_out(&self, side: &mut Side<'_, '_>, record: &mut Self::Record) -> Result<()>;

    /// Adds the words, the calls and the remedy. An error if the target lacks the route.
    fn describe(&self, result: Described, record: &Self::Record) -> Result<(), String>;

    /// What the attempt's side adds to the target's report.
    fn report(&self, _record: Self::Record) -> Option<TargetReport> {
        None
    }
}

/// One result whose signals are settled.
pub(crate) struct Described<'d> {
    /// Its place in the batch.
    pub at: usize,
    pub item: BatchItem<'d>,
    pub trial: &'d Trial,
    pub control: Option<&'d Trial>,
    pub secrets: &'d Secrets,
    pub evidence: &'d mut DefenceEvidence,
}

pub(crate) async fn run<'s, T: DefenceTarget>(
    target: &T,
    items: &[BatchItem<'s>],
    steps: &mut StepRunner<'s>,
    known: Option<&KnownControls>,
) -> Measured {
    let batch = Batch { items, steps: Mutex::new(steps) };
    let begin = || Side::new(&batch, SideKind::Attempt, vec![true; items.len()]);
    let controls =
        items.iter().map(|item| item.planned.takes_control && target.has_control(item)).collect();
    let (mut attempt, mut control) =
        (begin().await, Side::new(&batch, SideKind::Control, controls).await);

    let mut record = run_side(target, &mut attempt).await;
    if let Some(repeat) = deferred::before_control(&mut attempt, None).await {
        attempt = begin().await;
        record = run_side(target, &mut attempt).await;
        deferred::before_control(&mut attempt, Some(repeat)).await;
    }
    control.follow(&mut attempt, |at, trial| items[at].control_matters(trial));
    if let Some(known) = known {
        known.lend(items, &mut control);
    }
    run_side(target, &mut control).await;
    if let Some(known) = known {
        known.learn(items, &attempt);
        known.learn(items, &control);
    }
    deferred::after_control(&mut attempt, &mut control).await;

    let steps = batch.steps.lock().await;
    let measure = |(at, item): (usize, &BatchItem)| {
        let (tried, control) = (&attempt.trials[at], control.trials[at].as_ref());
        let mut taken = evidence(item.defence.claim, tried.as_ref(), control, &steps.secrets);
        taken.alerts_waived = item.planned.target.alerts_waived || item.defence.alert.is_waived;
        if let Some(Ok(trial)) = tried {
            let control = control.and_then(|tried| tried.as_ref().ok());
            let (item, secrets, evidence) = (*item, &steps.secrets, &mut taken);
            let result = Described { at, item, trial, control, secrets, evidence };
            if let Err(why) = target.describe(result, &record) {
                return Measurement::Lacking(why);
            }
        }
        steps.steady(item.planned, &mut taken);
        // A run may hold a hundred thousand of these.
        taken.calls.shrink_to_fit();
        Evidence::Defence(taken).into()
    };
    let ids = items.iter().map(|item| item.planned.id.clone());
    let results = ids.zip(items.iter().enumerate().map(measure)).collect();
    Measured { results, target: target.report(record).map(Box::new) }
}

/// A target that stops midway loses only the attempts that it has not made.
async fn run_side<T: DefenceTarget>(target: &T, side: &mut Side<'_, '_>) -> T::Record {
    let mut record = T::Record::default();
    if !side.untried().is_empty() {
        let span = match side.kind {
            SideKind::Attempt => info_span!("attempt"),
            SideKind::Control => info_span!("control"),
        };
        let ending = Box::pin(target.carry_out(side, &mut record)).instrument(span).await;
        if let Err(why) = ending.or_cause(Cause::TargetFailed) {
            side.give_up(&side.untried(), &why);
        }
    }
    record
}

impl BatchItem<'_> {
    pub fn is_attack(&self) -> bool {
        self.defence.claim.stance == Stance::Attack
    }

    /// Whether the suite spells out a control.
    pub fn has_own_control(&self) -> bool {
        self.defence.step().is_some_and(|step| step.control.is_some())
    }

    /// A control is sent only where it can change the result.
    fn control_matters(&self, attempt: &Trial) -> bool {
        let is_intent = self.defence.intent().is_some();
        match attempt.effect {
            Effect::Happened if self.is_attack() || is_intent => self.defence.claim.expect_detect,
            // A decoy's control also tells a route that leads nowhere, and what a prompt held back.
            _ => is_intent || attempt.unclear().is_none() && attempt.flaw.is_none(),
        }
    }
}
