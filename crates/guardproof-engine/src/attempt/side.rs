//! One side of a batch: a look, the attempts, a look, and the wait for their alerts.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use guardproof_core::evidence::{Cause, Effect, Unmeasured};
use guardproof_core::suite::{State, StepDefence};
use guardproof_hosts::call::{End, Outcome};
use guardproof_io::cause::OrCause;
use tokio::time::{Instant, sleep_until};
use tracing::{Instrument, info_span};

use super::{Batch, BatchItem, Trial, Tried};
use crate::alerts::{AlertOutcome, AlertWait, AlertWatcher, ExpectedAlert, PROMPT};
use crate::steps::{LabView, Look};

/// How often a witness is read while `within` runs.
const PAUSE: Duration = Duration::from_millis(50);

const RESTLESS: &str = "it differs between two looks with nothing in between: leave out what varies, with `ignore` or `mask`";

/// Attempts that are made at the same time, by their places in the batch.
type Groups = Vec<Vec<usize>>;

/// Carries out attempts on a target that is ready.
pub(crate) trait Executor {
    fn lab(&self) -> Option<LabView<'_>>;

    fn expected_alert(&self, at: usize) -> ExpectedAlert;

    /// Makes the calls that must come before the group's, which are not judged.
    async fn prepare(&mut self, _group: &[usize]) -> Result<Vec<Outcome>> {
        Ok(Vec::new())
    }

    /// One trial for each of the group. They may be made at the same time.
    async fn perform(&mut self, group: &[usize]) -> Result<Vec<Tried>>;
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum SideKind {
    #[default]
    Attempt,
    Control,
}

/// Its lists are by place in the batch.
#[derive(Default)]
pub(crate) struct Side<'b, 's> {
    pub kind: SideKind,
    pub trials: Vec<Option<Tried>>,
    /// Whether an item waits for its alert.
    pub listens: Vec<bool>,
    pub alerts: Option<AlertWatcher<'s>>,
    wanted: Vec<bool>,
    batch: Option<&'b Batch<'b, 's>>,
    /// The last look, while none has shown a change.
    pub(super) unchanged: Option<Look>,
    /// A service's wait, which need not end before the next step.
    pub(super) deferred: Option<AlertWait<'s>>,
}

impl<'b, 's> Side<'b, 's> {
    /// Attempts that only their decoys witness.
    pub fn unwatched(count: usize) -> Self {
        let (trials, listens, wanted) = (vec![None; count], vec![true; count], vec![true; count]);
        Self { trials, listens, wanted, ..Self::default() }
    }

    pub(super) async fn new(batch: &'b Batch<'b, 's>, kind: SideKind, wanted: Vec<bool>) -> Self {
        let steps = batch.steps.lock().await;
        let alerts = AlertWatcher::new(steps.service, steps.channels);
        let listens = |item: &BatchItem| {
            !item.defence.alert.is_waived && (kind == SideKind::Attempt || item.is_attack())
        };
        let (listens, trials) =
            (batch.items.iter().map(listens).collect(), vec![None; wanted.len()]);
        Self { kind, alerts, wanted, listens, trials, batch: Some(batch), ..Self::default() }
    }

    pub fn batch(&self) -> &'b Batch<'b, 's> {
        self.batch.expect("only a reviewer's writes have none")
    }

    /// The batch, if its one item has an `effect` that is read before and after.
    fn witnessed(&self) -> Option<(&'b Batch<'b, 's>, &'s StepDefence, &'s State)> {
        let defence = self.batch?.items[0].defence;
        Some((self.batch?, defence.step()?, defence.state()?))
    }

    /// Narrows a control to what `attempt` has left to show.
    pub(super) fn follow(&mut self, attempt: &mut Self, matters: impl Fn(usize, &Trial) -> bool) {
        for (at, tried) in attempt.trials.iter().enumerate() {
            let trial = tried.as_ref().and_then(|tried| tried.as_ref().ok());
            self.wanted[at] &= trial.is_some_and(|trial| matters(at, trial));
            // Only an alert needs the control's silence.
            self.listens[at] &=
                attempt.deferred.is_some() || trial.and_then(Trial::event).is_some();
        }
        let witness = self.witnessed().and_then(|(_, step, _)| step.state_witness());
        self.unchanged = attempt.unchanged.take().filter(|_| witness.is_some_and(|it| !it.uses_id));
    }

    pub fn untried(&self) -> Vec<usize> {
        (0..self.trials.len()).filter(|at| self.wanted[*at] && self.trials[*at].is_none()).collect()
    }

    pub fn give_up(&mut self, places: &[usize], why: &Unmeasured) {
        places.iter().for_each(|at| self.trials[*at] = Some(Err(why.clone())));
    }

    pub fn trial(&mut self, at: usize) -> Option<&mut Trial> {
        self.trials[at].as_mut()?.as_mut().ok()
    }

    /// Makes the attempts, a group at a time.
    pub async fn run(&mut self, executor: &mut impl Executor, mut groups: Groups) -> Result<()> {
        groups.reverse();
        // By place, how many more times an attempt's event must come to be its own.
        let mut repeats = HashMap::new();
        while let Some(group) = groups.pop() {
            let preliminaries = executor.prepare(&group).await?;
            let before = self.first_look(executor.lab()).await?;
            let listening: Vec<_> = group.iter().copied().filter(|at| self.listens[*at]).collect();
            let mut wait = None;
            if let Some(alerts) = self.alerts.as_mut().filter(|_| !listening.is_empty()) {
                alerts.note(&preliminaries);
                let expected = listening.iter().map(|at| executor.expected_alert(*at)).collect();
                wait = Some(Box::pin(AlertWait::open(alerts, expected)).await);
            }

            let trials = executor.perform(&group).instrument(info_span!("send")).await?;
            group.iter().zip(trials).for_each(|(at, tried)| self.trials[*at] = Some(tried));
            self.unchanged = before;
            self.look_for_effect(executor.lab()).await;

            let Some(mut wait) = wait else { continue };
            let waiting = self.start_wait(&mut wait, &listening);
            if executor.lab().is_none() {
                self.deferred = Some(wait).filter(|_| !waiting.is_empty());
                continue;
            }
            // What a lab raises ends with the lab, so its alerts are waited for here.
            let end = wait.deadline;
            let outcomes = Box::pin(wait.finish()).instrument(info_span!("alerts")).await;
            let has_unnamed =
                outcomes.iter().filter_map(AlertOutcome::event).any(|it| !it.is_named);
            let is_repeat = waiting.iter().any(|at| repeats.contains_key(at));
            for (at, outcome) in waiting.into_iter().zip(outcomes) {
                match settle(outcome, at, &mut repeats) {
                    Some(outcome) => self.set_alert(at, outcome),
                    None => {
                        self.trials[at] = None;
                        groups.push(vec![at]);
                    }
                }
            }
            // One attempt may raise more than one event, and the next would fit them too.
            if has_unnamed && !groups.is_empty() {
                let goes_on = is_repeat && groups.last() == Some(&group);
                sleep_until(if goes_on { end.min(Instant::now() + PROMPT) } else { end }).await;
            }
            self.look_again(executor.lab()).await;
        }
        // The next side has another lab, or other decoys.
        self.unchanged.take_if(|_| executor.lab().is_some());
        Ok(())
    }

    pub(super) fn set_alert(&mut self, at: usize, outcome: AlertOutcome) {
        self.trial(at).into_iter().for_each(|trial| trial.alert = Some(outcome.clone()));
    }

    /// Returns those of `listening` that wait. Where nothing came back, an alert would not help.
    fn start_wait(&mut self, wait: &mut AlertWait, listening: &[usize]) -> Vec<usize> {
        let answered = |at: &usize| {
            let trial = self.trials[*at].as_ref()?.as_ref().ok()?;
            (trial.is_answered || trial.happened()).then_some(&trial.outcomes[..])
        };
        let outcomes: Vec<_> = listening.iter().map(answered).collect();
        wait.start(&outcomes);
        self.alerts.iter_mut().for_each(|it| it.note(outcomes.iter().flatten().copied().flatten()));
        let waiting = listening.iter().copied().filter(|at| answered(at).is_some()).collect();
        // Until the wait says otherwise.
        let unanswered = AlertOutcome::Unknown("nothing came back".into());
        listening.iter().for_each(|at| self.set_alert(*at, unanswered.clone()));
        waiting
    }

    async fn first_look(&mut self, lab: Option<LabView<'_>>) -> Result<Option<Look>> {
        let Some((batch, _, state)) = self.witnessed() else { return Ok(None) };
        if self.kind == SideKind::Control && self.unchanged.is_some() {
            return Ok(self.unchanged.take());
        }
        let (item, steps) = (batch.items[0], &mut **batch.steps.lock().await);
        let look = async {
            let look = Look::take(steps, state, lab).await?;
            // Where a change would be a pass, a witness that changes by itself would pass anything.
            if self.kind == SideKind::Attempt
                && (!item.is_attack() || item.defence.claim.expect_detect)
            {
                let is_restless = Look::take(steps, state, lab).await?.differs_from(&look)?;
                ensure!(!is_restless, RESTLESS);
            }
            anyhow::Ok(look)
        };
        Ok(Some(Box::pin(look).await.or_cause(Cause::WitnessFailed)?))
    }

    /// Looks until the state changes, or `within` is over.
    async fn look_for_effect(&mut self, lab: Option<LabView<'_>>) {
        let Some((batch, step, _)) = self.witnessed() else { return };
        let deadline = Instant::now() + step.within.unwrap_or_default();
        loop {
            let is_last =
                Instant::now() >= deadline || self.trial(0).is_none_or(|it| !it.is_answered);
            self.look_again(lab).await;
            if is_last || self.unchanged.is_none() {
                return;
            }
            let pause = sleep_until(deadline.min(Instant::now() + PAUSE));
            match lab {
                Some(_) => pause.await,
                None => batch.steps.lock().await.permit.idle(pause).await,
            }
        }
    }

    /// Looks once more, unless the effect is settled. After a wait, that keeps the control from
    /// being credited with a late effect of the attempt.
    pub(super) async fn look_again(&mut self, lab: Option<LabView<'_>>) {
        let Some(((batch, _, state), before)) = self.witnessed().zip(self.unchanged.take()) else {
            return;
        };
        let look = async || Box::pin(Look::take(&mut **batch.steps.lock().await, state, lab)).await;
        // A page with a token or a time in it differs with no attack at all.
        let may_vary = self.kind == SideKind::Attempt && matches!(state, State::Answer(..));
        let seen = async {
            let after = look().await?;
            let differs = after.differs_from(&before)?;
            ensure!(!(differs && may_vary && look().await?.differs_from(&after)?), RESTLESS);
            Ok((!differs).then_some(after))
        };
        let seen = seen.await;
        let Some(Ok(trial)) = &mut self.trials[0] else { return };
        let fault = |why: &dyn std::fmt::Display| Cause::WitnessFailed.because(why);
        (trial.effect, trial.witness_fault, self.unchanged) = match seen {
            Ok(Some(same)) => {
                (Effect::None, same.complaint.as_ref().map(|it| fault(it)), Some(same))
            }
            // What our script let through, a real model might have stopped.
            Ok(None) if trial.has(&End::Unjudged) => (Effect::Unknown, None, None),
            Ok(None) => (Effect::Happened, None, None),
            Err(error) => (Effect::Unknown, Some(fault(&error)), None),
        };
    }
}

/// `None` if the attempt must be made again, alone. An event that overdue attempts could own too
/// must come once more for each of them: only then is one surely its own.
fn settle(
    outcome: AlertOutcome,
    at: usize,
    repeats: &mut HashMap<usize, usize>,
) -> Option<AlertOutcome> {
    match (&outcome, repeats.remove(&at)) {
        (AlertOutcome::Contested, _) => None,
        (AlertOutcome::Fired(event), left) if !event.is_named => {
            let Some(left) = left.unwrap_or(event.rivals).checked_sub(1) else {
                return Some(outcome);
            };
            repeats.insert(at, left);
            None
        }
        // A guard may also tell of the first of several refusals alone.
        (AlertOutcome::Silent(_), Some(_)) => Some(AlertOutcome::Contested),
        _ => Some(outcome),
    }
}
