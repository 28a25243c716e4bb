//! An attack or an allow on a service: the attempt, its control, and the waits for their alerts.
//!
//! A wait must neither hold up other results nor let them disturb this one. An event that holds
//! the result's id can be told apart at any time, so such a result does all of its steps at once
//! and waits afterwards. Any other event is told apart only by when it comes, so such a result
//! has the channel to itself, and waits for the attempt's alert before it sends the control.

use guardproof_core::evidence::{Effect, Evidence, Response};
use guardproof_core::plan::Planned;
use guardproof_core::suite::{ProbeKind, Stance, StepDefence};

use super::Scene;
use super::record::Record;
use super::trial::{Plan, Trial};
use crate::alerts::{Heard, Window};
use crate::runner::{Bench, Job, Turn};
use crate::token::token;

pub(crate) fn jobs<'a>(bench: &'a Bench<'a>, plan: &[&'a Planned<'a>]) -> Vec<Job<'a>> {
    let job = |planned: &'a Planned<'a>| {
        let ProbeKind::StepDefence(defence) = &planned.probe.kind else { return None };
        Some(Job::new(vec![planned], async move |turn| {
            let mut scene = Scene::new(bench, planned);
            let evidence = match scene.set_up().await {
                Ok(()) => Run { scene: &mut scene, turn, defence }.record().await.evidence(&scene),
                Err(why) => Record::unmeasured(&scene, defence, why),
            };
            if !planned.probe.surroundings.teardown.is_empty() {
                turn.resume().await;
            }
            scene.finish(Evidence::Defence(evidence)).await
        }))
    };
    plan.iter().copied().filter_map(job).collect()
}

struct Run<'r, 'a> {
    scene: &'r mut Scene<'a>,
    turn: &'r mut Turn<'a>,
    defence: &'a StepDefence,
}

impl<'a> Run<'_, 'a> {
    async fn record(mut self) -> Record<'a> {
        let (mut attempt, mut window) = self.attempt().await;
        let mut heard = None;
        if let Some(unnamed) = window.take_if(|window| !window.is_by_id()) {
            heard = Box::pin(self.hear_unnamed(&mut attempt, unnamed)).await;
        }
        // A control only qualifies an attempt that was understood, and only an alert needs its own.
        let is_understood =
            attempt.response != Response::Unknown || attempt.effect == Effect::Happened;
        let alarm = heard.as_ref().and_then(Heard::alarm);
        let listens = window.is_some() || alarm.is_some();
        let (control, mut control_window) =
            if is_understood { self.control(&attempt, listens).await } else { (None, None) };

        if let Some(window) = window {
            heard = Some(self.hear(window).await);
        }
        let mut control_heard = None;
        if let Some(alarm) = heard.as_ref().and_then(Heard::alarm)
            && let Some(mut window) = control_window.take()
        {
            window.like(alarm);
            control_heard = Some(self.hear(window).await);
        }
        Record { defence: self.defence, attempt, control, heard, control_heard }
    }

    async fn attempt(&mut self) -> (Trial, Option<Window<'a>>) {
        let (defence, service) = (self.defence, self.scene.service);
        let plan = Plan { defence, step: &defence.step, service, before: None };
        let (trial, window) = Box::pin(Trial::run(self.scene, self.turn, plan, true)).await;
        // Where nothing came back, no alert could make the result any less open.
        let window = window.filter(|_| trial.is_answered || trial.effect == Effect::Happened);
        (trial, window)
    }

    async fn control(
        &mut self,
        attempt: &Trial,
        listens: bool,
    ) -> (Option<Trial>, Option<Window<'a>>) {
        let (defence, bench) = (self.defence, self.scene.bench);
        let Some(control) = &defence.control else { return (None, None) };
        let other = control.target.map(|index| bench.service(&bench.suite.suite.targets[index]));
        let is_same_state = defence.state_witness().is_some_and(|witness| !witness.uses_id);
        let plan = Plan {
            defence,
            step: &control.step,
            service: other.unwrap_or(self.scene.service),
            before: attempt.unchanged.clone().filter(|_| is_same_state),
        };
        let listens = listens && defence.claim.stance == Stance::Attack;
        let own_id = self.scene.bindings.insert("id".into(), token());
        let (trial, window) = Box::pin(Trial::run(self.scene, self.turn, plan, listens)).await;
        self.scene.bindings.extend(own_id.map(|id| ("id".into(), id)));
        (Some(trial), window)
    }

    /// Waits once all steps but the teardown are done.
    async fn hear(&mut self, window: Window<'a>) -> Heard {
        if !window.is_by_id() || self.holds_the_stage() {
            return self.turn.idle(window.wait()).await;
        }
        self.turn.stand_aside();
        window.wait().await
    }

    /// Waits before the control, for an event that need not hold the id.
    async fn hear_unnamed(&mut self, attempt: &mut Trial, mut window: Window<'a>) -> Option<Heard> {
        let watch = &self.scene.service.watch;
        let is_attack = self.defence.claim.stance == Stance::Attack;
        let is_repeatable = is_attack
            && attempt.response == Response::Rejected
            && matches!(attempt.effect, Effect::None | Effect::Unwatched)
            && (self.defence.control.is_none()
                || !self.scene.planned.probe.surroundings.shares_setup)
            && !self.holds_the_stage();
        if is_repeatable && !window.has_heard().await && watch.admits_to_crowd(&window) {
            self.turn.stand_aside();
            let heard = window.wait().await;
            watch.note_attack(&heard);
            self.turn.start_over().await;
            if !heard.alarm().is_some_and(|alarm| watch.is_contested(alarm)) {
                // Others have acted meanwhile, so the control needs a first look of its own.
                attempt.unchanged = None;
                return Some(heard);
            }
            let again;
            (*attempt, again) = self.attempt().await;
            window = again?;
        }
        let heard = self.turn.idle(window.wait()).await;
        if is_attack {
            watch.note_attack(&heard);
        }
        if let Some(witness) = self.defence.state_witness() {
            attempt.look_again(self.scene, &witness.state).await;
        }
        Some(heard)
    }

    /// Whether the next result would meet what this one has set up and not yet taken down.
    fn holds_the_stage(&self) -> bool {
        self.scene.planned.probe.surroundings.shares_teardown || self.scene.has_processes()
    }
}
