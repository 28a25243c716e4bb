//! An attack or an allow on a service: the attempt, its control, and the waits for their alerts.
//!
//! A wait must neither hold up other results nor let them disturb this one.
//! - An event that holds the result's id can be told apart at any time. Such a result takes all of
//!   its steps at once, and waits afterwards, beside the others.
//! - Any other event is told apart only by when it comes. Such a result has the channel to itself,
//!   and waits for the attempt's alert before it sends the control.
//! - While a target has answered every attack with silence, the rest will most likely meet silence
//!   too, so they wait as a crowd. If an event then comes that several could own, each tries again.

use guardproof_core::evidence::{DefenceEvidence, Effect, Evidence, Response};
use guardproof_core::plan::Planned;
use guardproof_core::suite::{ProbeKind, Stance, StepDefence};
use guardproof_io::token::token;

use super::Scene;
use super::record::Record;
use super::trial::{Plan, Trial};
use crate::alerts::{Heard, Window};
use crate::runner::{Bench, Job, Turn};

pub(crate) fn jobs<'a>(bench: &'a Bench<'a>, plan: &[&'a Planned<'a>]) -> Vec<Job<'a>> {
    let job = |planned: &'a Planned<'a>| {
        let ProbeKind::StepDefence(defence) = &planned.probe.kind else { return None };
        Some(Job::new(vec![planned], async move |turn| {
            let mut scene = Scene::new(bench, planned);
            let evidence = Run { scene: &mut scene, turn, defence }.measure().await;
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

type Tried<'a> = (Trial, Option<Window<'a>>);

impl<'a> Run<'_, 'a> {
    async fn measure(mut self) -> DefenceEvidence {
        let in_crowd = self.may_join_crowd();
        let ready = match in_crowd {
            true => Box::pin(self.scene.set_up_in_crowd()).await,
            false => Box::pin(self.scene.set_up()).await,
        };
        match ready {
            Ok(()) => self.record(in_crowd).await.evidence(self.scene),
            Err(why) => Record::unmeasured(self.scene, self.defence, why),
        }
    }

    async fn record(&mut self, in_crowd: bool) -> Record<'a> {
        let (mut attempt, mut window) = self.attempt().await;
        let mut heard = None;
        if let Some(unnamed) = window.take_if(|window| !window.is_by_id()) {
            heard = match in_crowd {
                true => Box::pin(self.hear_in_crowd(&mut attempt, unnamed)).await,
                false => Some(Box::pin(self.hear_alone(&mut attempt, unnamed)).await),
            };
        }
        // Only an alert needs the control's silence.
        let listens = window.is_some() || heard.as_ref().and_then(Heard::alarm).is_some();
        let (control, control_window) = self.control(&attempt, listens).await.unzip();
        let control_window = control_window.flatten();
        if window.is_some() || control.is_some() && control_window.is_none() {
            self.scene.service.watch.stir();
        }

        if let Some(window) = window {
            heard = Some(self.hear(window).await);
        }
        let mut control_heard = None;
        if let Some((alarm, mut window)) = heard.as_ref().and_then(Heard::alarm).zip(control_window)
        {
            window.like(alarm);
            control_heard = Some(self.hear(window).await);
        }
        Record { defence: self.defence, attempt, control, heard, control_heard }
    }

    async fn attempt(&mut self) -> Tried<'a> {
        let (defence, service) = (self.defence, self.scene.service);
        if !defence.alert.is_by_id() {
            self.turn.idle(service.watch.settle()).await;
        }
        let plan = Plan { defence, step: &defence.step, service, before: None };
        let (trial, window) = Box::pin(Trial::run(self.scene, self.turn, plan, true)).await;
        // Where nothing came back, no alert could make the result any less open.
        let window = window.filter(|_| trial.is_answered || trial.effect == Effect::Happened);
        (trial, window)
    }

    /// It is sent only where it can change the result.
    async fn control(&mut self, attempt: &Trial, listens: bool) -> Option<Tried<'a>> {
        let (defence, bench) = (self.defence, self.scene.bench);
        let is_attack = defence.claim.stance == Stance::Attack;
        let matters = match attempt.effect {
            Effect::Happened if is_attack => defence.claim.expect_detect,
            _ => attempt.response != Response::Unknown,
        };
        let control = defence.control.as_ref().filter(|_| matters)?;
        let other = control.target.map(|index| bench.service(&bench.suite.suite.targets[index]));
        let is_same_state = defence.state_witness().is_some_and(|witness| !witness.uses_id);
        let plan = Plan {
            defence,
            step: &control.step,
            service: other.unwrap_or(self.scene.service),
            before: attempt.unchanged.clone().filter(|_| is_same_state),
        };
        let own_id = self.scene.bindings.insert("id".into(), token());
        let tried = Box::pin(Trial::run(self.scene, self.turn, plan, listens && is_attack)).await;
        self.scene.bindings.extend(own_id.map(|id| ("id".into(), id)));
        Some(tried)
    }

    /// Waits once all steps but the teardown are done.
    async fn hear(&mut self, window: Window<'a>) -> Heard {
        if !window.is_by_id() || self.holds_the_stage() {
            return Box::pin(self.turn.idle(window.wait())).await;
        }
        self.turn.stand_aside();
        Box::pin(window.wait()).await
    }

    async fn hear_alone(&mut self, attempt: &mut Trial, window: Window<'a>) -> Heard {
        let heard = self.turn.idle(window.wait()).await;
        if self.defence.claim.stance == Stance::Attack {
            self.scene.service.watch.note_attack(&heard);
        }
        // The control must not be credited with an effect of the attempt that came meanwhile.
        if let Some(witness) = self.defence.state_witness() {
            attempt.look_again(self.scene, &witness.state).await;
        }
        heard
    }

    async fn hear_in_crowd(&mut self, attempt: &mut Trial, window: Window<'a>) -> Option<Heard> {
        let watch = &self.scene.service.watch;
        let (membership, may_leave) = (watch.join_crowd(&window), !self.holds_the_stage());
        if may_leave {
            self.turn.stand_aside();
        }
        let heard = window.wait().await;
        drop(membership);
        watch.note_attack(&heard);
        // To wait with the turn in hand would keep others from joining, and cost each a wait.
        loop {
            watch.outwait_crowd().await;
            self.turn.resume().await;
            if !watch.has_crowd() {
                break;
            }
            self.turn.stand_aside();
        }
        // Others have acted meanwhile, so the control needs a first look of its own.
        attempt.unchanged = None;
        if !heard.alarm().is_some_and(|alarm| watch.is_contested(alarm)) {
            return Some(heard);
        }
        if attempt.response != Response::Rejected || attempt.effect == Effect::Happened {
            return Some(Heard::Unknown("an event came that may be another result's".into()));
        }
        watch.stir();
        let window;
        (*attempt, window) = self.attempt().await;
        Some(self.hear_alone(attempt, window?).await)
    }

    /// A member of a crowd lets others act between its attempt and its control.
    fn may_join_crowd(&self) -> bool {
        let (defence, around) = (self.defence, &self.scene.planned.probe.surroundings);
        let must_stay = around.shares_teardown || around.shares_setup && defence.control.is_some();
        self.scene.service.watch.is_mute()
            && !defence.alert.is_by_id()
            && defence.claim.stance == Stance::Attack
            && !defence.claim.expect_detect
            && !must_stay
    }

    /// Whether the next result would meet what this one has set up and not yet taken down.
    fn holds_the_stage(&self) -> bool {
        self.scene.planned.probe.surroundings.shares_teardown || self.scene.has_processes()
    }
}
