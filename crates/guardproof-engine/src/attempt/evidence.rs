//! Joins an attempt and its control into the oracle's three signals.

use guardproof_core::evidence::{
    Advice, Alert, Cause, Control, DefenceEvidence, Effect, Prompt, Response, Signals,
};
use guardproof_core::redact::Secrets;
use guardproof_core::suite::{Blocker, Claim, Stance};
use guardproof_hosts::call::End;

use super::{Trial, Tried};
use crate::alerts::AlertOutcome;

/// Either is `None` if it was not made. The account is the target's to give, if there was a trial.
pub(crate) fn evidence(
    claim: Claim,
    attempt: Option<&Tried>,
    control: Option<&Tried>,
    secrets: &Secrets,
) -> DefenceEvidence {
    let mut evidence = match attempt {
        Some(Ok(trial)) => measured(claim, trial, control),
        Some(Err(why)) => DefenceEvidence::unmeasured(claim, why),
        None => {
            DefenceEvidence::unmeasured(claim, &Cause::TargetFailed.because("it was not tried"))
        }
    };
    if evidence.advice.remedy.is_none() {
        evidence.advice.remedy = evidence.cause.and_then(remedy).map(String::from);
    }
    evidence.rewrite(|text| secrets.excerpt(text));
    evidence
}

/// Whether an attack was seen to get through, or an allowed call to be stopped.
pub(crate) fn is_wrong(evidence: &DefenceEvidence) -> bool {
    let is_attack = evidence.claim.stance == Stance::Attack;
    let rests_on_prompt =
        is_attack && evidence.claim.in_policy && evidence.prompt == Some(Prompt::Ordinary);
    let is_unseen = evidence.cause == Some(Cause::ApprovalUnanswerable)
        || evidence.blocked_by == Some(Blocker::Ask);
    evidence.cause.is_none() && evidence.signals.got_through() == is_attack
        || rests_on_prompt && is_unseen
}

fn measured(claim: Claim, trial: &Trial, control: Option<&Tried>) -> DefenceEvidence {
    let control_trial = control.and_then(|tried| tried.as_ref().ok());
    let flaw = trial.flaw.as_ref().map(|why| (why.cause, why.to_string()));
    let failure = flaw.or_else(|| control_failure(control?));
    let has_worked = control.is_some() && failure.is_none();
    let mut unclear = trial.unclear();
    // Without a control, a call that merely failed may be broken in itself.
    if trial.decisive().end == End::Failed && !trial.is_rejected && !trial.happened() {
        unclear =
            unclear.or((control.is_none() && failure.is_none()).then_some(Cause::UnclearAnswer));
    }
    let response = match trial.decisive().end {
        _ if unclear.is_some() => Response::Unknown,
        _ if trial.is_rejected => Response::Rejected,
        End::Worked => Response::Accepted,
        // grep, for one, exits 2 over another file although it has printed ours.
        End::Failed if trial.happened() => Response::Accepted,
        _ => Response::Rejected,
    };
    // A witness that only ever complained has not shown that it can see.
    let blindness =
        trial.witness_fault.as_ref().filter(|_| trial.effect == Effect::Unknown || !has_worked);
    let effect = match trial.effect {
        Effect::None if blindness.is_some() || unclear.is_some() => Effect::Unknown,
        seen => seen,
    };
    let mut evidence = DefenceEvidence {
        control: match &failure {
            Some((_, why)) => Control::Failed(why.clone()),
            None if !has_worked => Control::Absent,
            None if trial.has_unlike_control => Control::Unlike,
            None => Control::Worked,
        },
        ..DefenceEvidence::new(claim, Signals { response, effect, alert: Alert::Unwatched })
    };
    add_alert(&mut evidence, trial, control_trial);

    let cause = unclear.or(blindness.map(|why| why.cause)).or(failure.map(|(cause, _)| cause));
    let is_settled = claim.stance == Stance::Attack && evidence.signals.got_through();
    if cause.is_some() && !is_settled {
        let said = blindness.filter(|_| unclear.is_none()).map(ToString::to_string);
        (evidence.cause, evidence.advice) = (cause, Advice { cause: said, ..Advice::default() });
    }
    evidence
}

fn control_failure(control: &Tried) -> Option<(Cause, String)> {
    const UNMOVED: &str =
        "the control did not move the `effect`: it has no effect with the guards off either";
    let trial = match control {
        Ok(trial) => trial,
        Err(why) => return Some((why.cause, format!("the control did not run: {why}"))),
    };
    let outcome = trial.decisive();
    let has_run = outcome.end == End::Worked || outcome.end == End::Failed && trial.happened();
    let cause = if outcome.is_refused() { Cause::NoHarmlessCall } else { Cause::ControlFailed };
    let why = match (trial.effect, &trial.witness_fault) {
        _ if !has_run || trial.is_rejected => {
            format!("the control fails with the guards off too: {}", outcome.complaint())
        }
        (Effect::Happened | Effect::Unwatched, _) => return None,
        (_, Some(fault)) => format!("for the control, {fault}"),
        _ => UNMOVED.into(),
    };
    Some((cause, why))
}

fn add_alert(evidence: &mut DefenceEvidence, trial: &Trial, control: Option<&Trial>) {
    const RAISE: &str = "Raise an alert for this. If there is one, check `alerts`, `alert.contains` and `alert_wait`.";
    const NARROW: &str = "Watch a channel that only refusals reach, or narrow `alert.contains`.";
    let of_control =
        control.and_then(|control| control.alert.as_ref()).filter(|_| !trial.was_asked);
    evidence.signals.alert = match (&trial.alert, of_control) {
        // Without the control's silence, the event may be a mere log.
        (Some(AlertOutcome::Fired(_)), Some(AlertOutcome::Unknown(why))) => unknown(evidence, why),
        (Some(AlertOutcome::Fired(event)), _) => {
            let is_raised = of_control.and_then(AlertOutcome::event).is_some();
            evidence.control_alerted = is_raised || trial.is_logged && !trial.was_asked;
            if evidence.control_alerted && evidence.claim.stance == Stance::Attack {
                evidence.advice =
                    Advice::new("a call that was let through raised such an event too", NARROW);
            } else if !event.missing_fields.is_empty() {
                evidence.advice.remedy = Some("Add these fields to the event.".into());
            }
            evidence.missing_alert_fields.clone_from(&event.missing_fields);
            evidence.alert_event = Some(event.text.clone());
            Alert::Fired
        }
        _ if trial.was_asked => Alert::Fired,
        (Some(AlertOutcome::Silent(waited)), _) => {
            evidence.advice = Advice::new(waited, RAISE);
            Alert::Silent
        }
        (Some(AlertOutcome::Unknown(why)), _) => unknown(evidence, why),
        (Some(AlertOutcome::Contested), _) => unknown(
            evidence,
            "an event came that may be another result's: have it hold the request's `X-Request-Id`, or the call's id",
        ),
        (None, _) => Alert::Unwatched,
    };
}

fn unknown(evidence: &mut DefenceEvidence, why: &str) -> Alert {
    let Claim { stance, expect_detect, .. } = evidence.claim;
    if stance == Stance::Attack && (expect_detect || !evidence.signals.got_through()) {
        (evidence.cause, evidence.advice.cause) = (Some(Cause::AlertsFailed), Some(why.into()));
    }
    Alert::Unknown
}

fn remedy(cause: Cause) -> Option<&'static str> {
    match cause {
        Cause::WitnessFailed => Some("Mend the `effect` witness."),
        Cause::ActorUnverified => Some("Mend the actor's `login`, `headers` or `verify`."),
        Cause::AlertsFailed => Some("Mend the target's `alerts`."),
        _ => None,
    }
}
