//! One step between two looks: the attempt, or its control.

use std::time::Duration;

use anyhow::{Result, bail};
use guardproof_core::evidence::{Effect, Response};
use guardproof_core::suite::{Stance, State, Step, StepDefence, Witness};
use tokio::time::{Instant, sleep_until};

use super::effect::Look;
use super::{Answer, Scene, Service};
use crate::alerts::Window;
use crate::runner::Turn;

/// How often a witness is read while `within` runs.
const PAUSE: Duration = Duration::from_millis(50);

/// Its texts are redacted.
pub(super) struct Trial {
    pub response: Response,
    pub effect: Effect,
    /// Whether anything came back at all.
    pub is_answered: bool,
    pub id: String,
    pub sent: String,
    pub outcome: String,
    /// `sent`, `outcome`, and what the target said.
    pub account: String,
    /// Why the effect is unknown, or may be.
    pub doubt: Option<String>,
    /// The last look, if it showed no change.
    pub unchanged: Option<Look>,
    /// Whether a change of state would count towards a pass.
    change_passes: bool,
}

/// What is tried, and where.
pub(super) struct Plan<'a> {
    pub defence: &'a StepDefence,
    pub step: &'a Step,
    pub service: &'a Service<'a>,
    /// A look that was only just taken, to serve as the first.
    pub before: Option<Look>,
}

impl Trial {
    /// Also returns the window for its alert, if the target has alerts and `listens`.
    pub async fn run<'a>(
        scene: &mut Scene<'a>,
        turn: &mut Turn<'_>,
        plan: Plan<'a>,
        listens: bool,
    ) -> (Self, Option<Window<'a>>) {
        let (defence, is_attempt) = (plan.defence, std::ptr::eq(plan.step, &plan.defence.step));
        let state = defence.state_witness().map(|witness| &witness.state);
        let before = match (plan.before, state) {
            (Some(look), _) => Some(Ok(look)),
            (None, Some(state)) => Some(first_look(scene, defence, state, is_attempt).await),
            (None, None) => None,
        };
        let mut window = if listens { open_window(scene, defence).await } else { None };
        let mut answer = scene.attempt(plan.service, plan.step).await;
        window.iter_mut().for_each(Window::start);

        let mut trial = Self::answered(scene, defence, &mut answer, is_attempt);
        if let Some((state, before)) = state.zip(before) {
            trial.note(scene, before.map(Some));
            let deadline = Instant::now() + defence.within.unwrap_or_default();
            loop {
                let is_last = Instant::now() >= deadline || !trial.is_answered;
                trial.look_again(scene, state).await;
                if is_last || trial.effect != Effect::None {
                    break;
                }
                turn.idle(sleep_until(deadline.min(Instant::now() + PAUSE))).await;
            }
        }
        (trial, window)
    }

    fn answered(
        scene: &Scene,
        defence: &StepDefence,
        answer: &mut Answer,
        is_attempt: bool,
    ) -> Self {
        match &defence.rejected {
            Some(pattern) if answer.fits(pattern, &scene.bindings) => {
                answer.response = Response::Rejected
            }
            Some(_) if answer.response == Response::Rejected && is_attempt => {
                answer.response = Response::Unknown;
                answer.outcome += ", which does not fit `rejected`";
            }
            _ => {}
        }
        let mut doubt = None;
        let effect = match (&defence.effect, &answer.output) {
            (None, _) => Effect::Unwatched,
            (Some(Witness::ResponseContains(text)), Some(output)) => match &output.opaque {
                _ if output.holds(&text.render(&scene.bindings)) => Effect::Happened,
                Some(why) => {
                    doubt = Some(format!("the answer could not be searched: {why}"));
                    Effect::Unknown
                }
                None => Effect::None,
            },
            _ => Effect::Unknown,
        };
        let is_answered = answer.output.is_some();
        // An answer with the watched text in it is what the guard was for, and is not kept.
        answer.output.take_if(|_| effect == Effect::Happened);
        Self {
            response: answer.response,
            effect,
            is_answered,
            id: scene.bindings["id"].clone(),
            sent: scene.secrets.excerpt(&answer.sent),
            outcome: scene.secrets.excerpt(&answer.outcome),
            account: scene.account(answer),
            doubt,
            unchanged: None,
            change_passes: !is_attempt || wants_change(defence),
        }
    }

    /// Looks once more, unless the effect is settled.
    pub async fn look_again(&mut self, scene: &mut Scene<'_>, state: &State) {
        let Some(before) = self.unchanged.take() else { return };
        let seen = Look::take(scene, state).await.and_then(|after| {
            if !after.differs_from(&before)? {
                return Ok(Some(after));
            }
            // A witness that fails once differs too, with no change of state.
            match before.failure().or(after.failure()).filter(|_| self.change_passes) {
                Some(failure) => bail!("{failure}"),
                None => Ok(None),
            }
        });
        self.note(scene, seen);
    }

    /// Takes in a look that showed no change, the news of a change, or a failure to look.
    fn note(&mut self, scene: &Scene, seen: Result<Option<Look>>) {
        let doubt =
            |why: &str| Some(scene.secrets.excerpt(&format!("the `effect` witness failed: {why}")));
        (self.effect, self.doubt, self.unchanged) = match seen {
            Ok(Some(look)) => (Effect::None, look.complaint.as_deref().and_then(doubt), Some(look)),
            Ok(None) => (Effect::Happened, None, None),
            Err(error) => (Effect::Unknown, doubt(&format!("{error:#}")), None),
        };
    }
}

fn wants_change(defence: &StepDefence) -> bool {
    defence.claim.stance == Stance::Allow || defence.claim.expect_detect
}

/// Where a change would be a pass, a witness that changes by itself would pass anything.
async fn first_look(
    scene: &mut Scene<'_>,
    defence: &StepDefence,
    state: &State,
    is_attempt: bool,
) -> Result<Look> {
    let look = Look::take(scene, state).await?;
    if is_attempt && wants_change(defence) {
        let is_restless = Look::take(scene, state).await?.differs_from(&look)?;
        anyhow::ensure!(!is_restless, "it differs between two looks with nothing in between");
    }
    Ok(look)
}

async fn open_window<'a>(scene: &Scene<'a>, defence: &'a StepDefence) -> Option<Window<'a>> {
    let (service, setup) = (scene.service, &scene.planned.probe.surroundings.setup);
    let is_id_used = setup.iter().any(|step| step.uses("id"))
        || defence.state_witness().is_some_and(|witness| witness.uses_id);
    let watch = Some(&service.watch).filter(|watch| watch.is_watched())?;
    Some(Window::open(watch, service, &defence.alert, &scene.bindings, !is_id_used).await)
}
