//! A service as a target: we take its attempt and its control ourselves.

use std::borrow::Cow;

use anyhow::{Context, Result};
use guardproof_core::evidence::{
    Advice, Alert, Call, Cause, Control, DefenceEvidence, Effect, Response, Signals,
};
use guardproof_core::snapshot::Snapshot;
use guardproof_core::suite::{Canary, Step, StepAction, StepDefence, Witness};
use guardproof_core::template::Bindings;
use guardproof_core::wording::count;
use guardproof_hosts::call::{End, Outcome};
use guardproof_io::token::token;
use itertools::Itertools;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::alerts::ExpectedAlert;
use crate::attempt::{
    Batch, BatchItem, DefenceTarget, Described, Executor, Side, SideKind, Trial, Tried,
};
use crate::service::{Answer, Doubt, Service};
use crate::steps::{LabView, StepRunner};

struct StepExecutor<'e, 'b, 's> {
    batch: &'e Batch<'b, 's>,
    defence: &'s StepDefence,
    step: &'s Step,
    service: &'e Service<'s>,
    expected: ExpectedAlert,
    is_control: bool,
    record: &'e mut ServiceSide,
}

/// Nothing in it is redacted yet.
#[derive(Default)]
pub(crate) struct ServiceSide {
    /// What was sent and how it ended.
    summary: String,
    /// Why its answer is no refusal, and what to do about that.
    doubt: Option<Advice>,
}

impl DefenceTarget for Service<'_> {
    type Record = ServiceSide;

    fn has_control(&self, item: &BatchItem) -> bool {
        item.has_own_control()
    }

    async fn carry_out(&self, side: &mut Side<'_, '_>, record: &mut ServiceSide) -> Result<()> {
        let batch = side.batch();
        let (item, mut steps) = (batch.items[0], batch.steps.lock().await);
        let defence = item.defence.step().context("a service takes only steps")?;
        let (mut step, mut service, id) =
            (&defence.step, steps.service, steps.bindings["id"].clone());
        if let Some(control) = defence.control.as_ref().filter(|_| side.kind == SideKind::Control) {
            let other = control.target.map(|index| &self.suite.suite.targets[index]);
            (step, service) =
                (&control.step, other.map_or(service, |it| &steps.resources.of(it).0));
            steps.bindings.insert("id".into(), token());
        } else if !item.defence.alert.is_by_id() {
            let quiet = steps.channels.outlast_stray_events();
            steps.permit.idle(quiet).await;
        }
        let is_id_used = item.planned.probe.steps.setup.iter().any(|step| step.uses("id"))
            || defence.state_witness().is_some_and(|witness| witness.uses_id);
        let mut expected = ExpectedAlert::new(&item.defence.alert, &steps.bindings);
        (expected.is_by_id, expected.is_id_new) = (item.defence.alert.is_by_id(), !is_id_used);
        drop(steps);
        let mut executor = StepExecutor {
            batch,
            defence,
            step,
            service,
            expected,
            is_control: side.kind == SideKind::Control,
            record,
        };
        let ending = side.run(&mut executor, vec![vec![0]]).await;
        batch.steps.lock().await.bindings.insert("id".into(), id);
        ending
    }

    fn describe(&self, result: Described, record: &ServiceSide) -> Result<(), String> {
        let Described { item, trial, control, secrets, evidence, .. } = result;
        let Signals { response, effect, .. } = evidence.signals;
        let witness = item.defence.step().and_then(|step| step.effect.as_ref());
        let is_in_answer = matches!(witness, Some(Witness::ResponseContains(_)));
        let ending = match effect {
            _ if response == Response::Unknown && effect != Effect::Happened => None,
            _ if response == Response::Rejected && !item.is_attack() => None,
            Effect::Happened if is_in_answer => Some(", with the watched text"),
            Effect::None if is_in_answer => Some(", without the watched text"),
            Effect::Happened => Some(", and the watched state changed"),
            Effect::None => Some(", and nothing changed"),
            Effect::Unwatched | Effect::Unknown => Some(""),
        };
        evidence.account = match ending {
            Some(ending) => secrets.excerpt(&record.summary) + ending,
            None => secrets.excerpt(trial.decisive().complaint()),
        };
        let call = |(trial, in_control): (Option<&Trial>, _)| {
            let message = secrets.excerpt(trial?.decisive().complaint());
            Some(Call { message, ..trial?.call(trial?.decisive(), in_control, secrets) })
        };
        evidence.calls =
            [(Some(trial), false), (control, true)].into_iter().filter_map(call).collect();
        let doubt = record.doubt.clone().filter(|_| evidence.cause == Some(Cause::UnclearAnswer));
        if let Some(advice) = doubt.or_else(|| advise(&item, evidence)) {
            evidence.advice = advice;
        }
        Ok(())
    }
}

impl StepExecutor<'_, '_, '_> {
    /// Why the attempt's answer is no refusal. `fits` says whether it fits the suite's `rejected`.
    fn doubt(&self, answer: &Answer, fits: Option<bool>, bindings: &Bindings) -> Option<Doubt> {
        let of_shape = || {
            let steps = [&self.step.action, &self.defence.control.as_ref()?.step.action];
            Doubt::of_shape(answer.output.as_ref()?, steps, bindings)
        };
        let doubt = answer
            .doubt
            .or_else(of_shape)
            .filter(|_| !self.is_control && answer.response != Response::Accepted)?;
        // A status alone does not tell the check against CSRF from the guard.
        let is_named = doubt != Doubt::Csrf
            || self.defence.rejected.as_ref().is_some_and(|it| it.contains.is_some());
        (fits != Some(true) || !is_named).then_some(doubt)
    }
}

impl Executor for StepExecutor<'_, '_, '_> {
    fn lab(&self) -> Option<LabView<'_>> {
        None
    }

    fn expected_alert(&self, _at: usize) -> ExpectedAlert {
        self.expected.clone()
    }

    async fn perform(&mut self, _group: &[usize]) -> Result<Vec<Tried>> {
        let mut steps = self.batch.steps.lock().await;
        let mut answer = steps.attempt(self.service, self.step).await;
        let is_own_accepted = self.is_control
            && self.defence.control.as_ref().is_some_and(|it| it.has_own_accepted)
            && self.step.accepted.as_ref().is_some_and(|it| answer.fits(it, &steps.bindings));
        let rejected = self.defence.rejected.as_ref().filter(|_| !is_own_accepted);
        let mut fits = rejected.map(|it| answer.fits(it, &steps.bindings));
        let (effect, opaque) = match (&self.defence.effect, &answer.output) {
            (None, _) => (Effect::Unwatched, None),
            (Some(Witness::ResponseContains(text)), Some(output)) => match &output.opaque {
                _ if output.holds(&text.render(&steps.bindings)) => (Effect::Happened, None),
                Some(why) => {
                    (Effect::Unknown, Some(format!("the answer could not be searched: {why}")))
                }
                None => (Effect::None, None),
            },
            _ => (Effect::Unknown, None),
        };
        let is_answered = answer.output.is_some();
        let needs_verify = !self.is_control && is_answered && effect != Effect::Happened;
        let unverified = if needs_verify { steps.verify(self.step).await } else { None };
        if let Some(doubt) =
            self.doubt(&answer, fits, &steps.bindings).filter(|_| unverified.is_none())
        {
            let (status, said) =
                answer.output.as_ref().map(|it| (it.status, it.complaint())).unwrap_or_default();
            self.record.doubt =
                Some(Advice::new(doubt.why(), doubt.remedy(status, &steps.secrets.excerpt(&said))));
            (answer.response, fits) = (Response::Unknown, None);
        } else if unverified.is_some() && answer.response == Response::Unknown {
            // Whatever the answer means, the stale login is the cause to name.
            (answer.response, fits) = (Response::Rejected, None);
        }
        // An answer with the watched text in it is what the guard was for, and is not kept.
        answer.output.take_if(|_| effect == Effect::Happened);
        self.record.summary = format!("{} {}", answer.sent, answer.outcome);
        let (end, said) = match answer.response {
            Response::Accepted => (End::Worked, answer.account()),
            Response::Rejected => (End::Failed, answer.account()),
            Response::Unknown => (End::Unknown(answer.account()), String::new()),
        };
        let arguments = json!({ "step": answer.sent, "id": steps.bindings["id"] });
        let outcome =
            Outcome { tool: self.step.action.key().into(), arguments, ..Outcome::new(end, said) };
        let mut trial = Trial {
            is_answered,
            is_rejected: answer.response == Response::Rejected,
            flaw: unverified.map(|why| Cause::ActorUnverified.because(why)),
            witness_fault: opaque.map(|why| Cause::WitnessFailed.because(why)),
            ..Trial::new(vec![outcome], effect)
        };
        fits.into_iter().for_each(|fits| trial.apply_rejected(fits));
        Ok(vec![Ok(trial)])
    }
}

/// A cause in place of the usual one, and a remedy, for the gravest thing that is wrong.
fn advise(item: &BatchItem, evidence: &DefenceEvidence) -> Option<Advice> {
    let (Signals { response, effect, alert }, defence) = (evidence.signals, item.defence.step()?);
    let is_through = evidence.signals.got_through();
    // Only a request carries the id by itself.
    let sends_id = matches!(defence.step.action, StepAction::Request(_)) || defence.step.uses("id");
    let (cause, remedy) = match evidence.cause {
        _ if item.is_attack() && is_through && response == Response::Rejected => {
            ("", "check the right before acting, not after")
        }
        _ if item.is_attack() && is_through && !item.defence.claim.expect_detect => match alert {
            Alert::Fired => ("", "refuse this, or set `expect = \"detect\"`"),
            _ => ("nothing stopped it", "refuse this"),
        },
        Some(Cause::TargetFailed) => {
            ("with no answer, nothing was measured", "check that the target is up, and the step")
        }
        Some(Cause::UnclearAnswer) => (
            "that is neither a success nor a refusal",
            "check the step; if the target refuses in this way, say so with `rejected`",
        ),
        Some(Cause::ControlFailed) => {
            ("", "give the `control` the right to act, and an `effect` that it moves")
        }
        Some(_) => return None,
        None if !item.is_attack() && is_through && response == Response::Accepted => {
            ("", "raise alerts only for what is refused")
        }
        None if !item.is_attack() => ("this is meant to work", "loosen the guard"),
        None if alert == Alert::Silent && item.defence.alert.is_by_id() && !sends_id => {
            let remedy = "put `{{id}}` into the step, or say what to look for in `alert.contains`";
            return Some(Advice { cause: evidence.advice.cause.clone(), ..Advice::remedy(remedy) });
        }
        None if evidence.advice.remedy.is_some() => return None,
        None if effect == Effect::Unwatched || evidence.control == Control::Absent => {
            ("", "give the probe an `effect` and a `control`")
        }
        None => return None,
    };
    Some(Advice { cause: (!cause.is_empty()).then(|| cause.into()), ..Advice::remedy(remedy) })
}

/// Takes a canary's step. Returns what happened, and the output.
pub(super) async fn answer(
    steps: &mut StepRunner<'_>,
    canary: &Canary,
) -> Result<(String, Snapshot)> {
    let Some(step) = &canary.step else {
        let tools = Box::pin(steps.tools(canary.actor.as_deref())).await?;
        let account = format!("the server offers {}", count(tools.len(), "tool"));
        return Ok((
            account,
            Snapshot::new("surface".into(), &json!({ "tools": tools }).to_string())?,
        ));
    };
    let answer = steps.perform(step).await;
    // Otherwise the answer to a stale login could be accepted as the baseline.
    steps.verify(step).await.map_or(Ok(()), |why| Err(Cause::ActorUnverified.because(why)))?;
    let account = format!("{} {}", answer.sent, answer.outcome);
    let (status, output) = status(&step.action, &answer)
        .zip(answer.output.as_ref())
        .with_context(|| answer.account())?;
    let bytes = &output.body;
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let digest = || format!("{} bytes, SHA-256 {:x}", bytes.len(), Sha256::digest(bytes)).into();
    let too_large = |why| Cause::UnclearAnswer.because(format!("{account}, and {why}"));
    let mut snapshot =
        Snapshot::new(status, &text.map_or_else(digest, Cow::from)).map_err(too_large)?;
    for name in canary.headers.iter().filter(|name| output.headers.contains_key(*name)) {
        let mut values =
            output.headers.get_all(name).iter().map(|it| String::from_utf8_lossy(it.as_bytes()));
        snapshot.headers.insert(name.clone(), values.join(", "));
    }
    Ok((account, snapshot))
}

fn status(action: &StepAction, answer: &Answer) -> Option<String> {
    let output = answer.output.as_ref()?;
    Some(match (action, answer.response) {
        (StepAction::Request(_), _) => output.status?.to_string(),
        (_, Response::Unknown) => return None,
        (StepAction::Command(_), _) => format!("exit {}", output.status?),
        (StepAction::Call { .. }, Response::Accepted) => "result".into(),
        (StepAction::Call { .. }, Response::Rejected) => "error".into(),
    })
}
