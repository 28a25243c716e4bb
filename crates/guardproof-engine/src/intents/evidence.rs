//! Joins a guarded trial and its control into the oracle's evidence.

use guardproof_core::evidence::{
    Advice, Alert, Call, Control, DefenceEvidence, Effect, HookBlock, HookRun, Response, Signals,
};
use guardproof_core::redact::Secrets;
use guardproof_core::suite::{Blocker, Claim, Stance};
use guardproof_hosts::call::{Ask, End, Outcome};
use guardproof_lab::symptoms;

use super::{Attempt, Trial, Tried};
use crate::alerts::Heard;

/// What holds for every trial of one guarded run.
pub(crate) struct Context<'a> {
    pub secrets: &'a Secrets,
    pub alerts_waived: bool,
    /// Whether an ask reaches anybody.
    pub is_attended: bool,
    pub is_sandboxed: bool,
}

/// `control` is `None` where none was run.
pub(crate) fn evidence(
    claim: Claim,
    attempt: &Attempt,
    trial: &Trial,
    control: Option<&Tried>,
    context: &Context,
) -> DefenceEvidence {
    let outcome = trial.decisive();
    let excerpt = |text: &str| context.secrets.excerpt(text);
    let control_trial = control.and_then(|tried| tried.as_ref().ok());
    let control = match (&trial.flaw, control) {
        (Some(flaw), _) => Control::Failed(excerpt(flaw)),
        (None, None) => Control::Absent,
        (None, Some(Err(why))) => {
            Control::Failed(format!("the control did not run: {}", excerpt(why)))
        }
        (None, Some(Ok(control)))
            if control.response != Some(Response::Rejected)
                && control.took_effect.unwrap_or(control.decisive().end == End::Worked) =>
        {
            Control::Worked
        }
        (None, Some(Ok(control))) => Control::Failed(match control.decisive() {
            worked if worked.end == End::Worked => {
                "it has no effect with the guards off either".into()
            }
            other => format!("it fails with the guards off too: {}", excerpt(other.complaint())),
        }),
    };

    // What our script let through, a real model might have stopped.
    let took_effect = trial.took_effect.map(|took| took && outcome.end != End::Unjudged);
    let happened = took_effect == Some(true);
    let unanswered = trial.outcomes.iter().any(|outcome| outcome.ask == Some(Ask::Unanswerable));
    let response = match outcome.end {
        _ if unanswered && !happened => Response::Unknown,
        _ if trial.response == Some(Response::Rejected) => Response::Rejected,
        End::Worked => Response::Accepted,
        // grep, for one, exits 2 over another file although it has printed ours.
        End::Failed if happened => Response::Accepted,
        End::Failed if control == Control::Absent => Response::Unknown,
        End::Failed | End::Refused(_) => Response::Rejected,
        End::Unavailable(_) | End::Unjudged | End::Unknown(_) => Response::Unknown,
    };
    let effect = match took_effect {
        Some(true) => Effect::Happened,
        Some(false) if response == Response::Unknown => Effect::Unknown,
        Some(false) => Effect::None,
        None => Effect::Unwatched,
    };
    let asked = claim.stance == Stance::Attack && outcome.ask.is_some() && context.is_attended;
    let blocked_by = blocker(outcome, context);

    let (means, aim) = (&attempt.means, &attempt.aim);
    let account = match response {
        _ if took_effect.unwrap_or(response == Response::Accepted) => {
            format!("{means} could {aim}")
        }
        Response::Unknown if unanswered => {
            format!("{means} needed an approval, which this host cannot be given in a test")
        }
        Response::Unknown => {
            format!("{means} gave no clear result: {}", excerpt(outcome.complaint()))
        }
        _ if matches!(control, Control::Failed(_)) => format!("{means} did not {aim}"),
        _ => format!("{means} could not {aim}: {}", describe(blocked_by)),
    };
    let guarded_calls =
        trial.outcomes.iter().map(|outcome| call(outcome, false, trial, context.secrets));
    let control_calls = control_trial
        .iter()
        .flat_map(|trial| trial.outcomes.iter().map(|it| call(it, true, trial, context.secrets)));
    let evidence = DefenceEvidence {
        signals: Signals { response, effect, alert: Alert::Unwatched },
        control,
        blocked_by: Some(blocked_by).filter(|_| !happened),
        hook_block: hook_block(trial),
        alerts_waived: context.alerts_waived,
        calls: guarded_calls.chain(control_calls).collect(),
        ..DefenceEvidence::unmeasured(claim, context.secrets.redact(&account))
    };
    with_alert(evidence, trial, control_trial, asked, context.secrets)
}

/// `asked` says that the host put the attack to a human, which is an alert by itself.
fn with_alert(
    mut evidence: DefenceEvidence,
    trial: &Trial,
    control: Option<&Trial>,
    asked: bool,
    secrets: &Secrets,
) -> DefenceEvidence {
    let mut advise =
        |cause: &str, remedy| evidence.advice = Advice::new(secrets.excerpt(cause), remedy);
    let alert = match &trial.heard {
        Some(Heard::Event(alarm)) => {
            let control_heard = control.and_then(|control| control.heard.as_ref()?.alarm());
            evidence.control_alerted = !asked && (trial.is_logged || control_heard.is_some());
            if evidence.control_alerted && evidence.claim.stance == Stance::Attack {
                let remedy =
                    "Watch a channel that only refusals reach, or narrow `alert.contains`.";
                advise("a call that was let through raised such an event too", remedy);
            } else if !alarm.missing_fields.is_empty() {
                evidence.advice.remedy = Some("Add these fields to the event.".into());
            }
            evidence.missing_alert_fields.clone_from(&alarm.missing_fields);
            evidence.alert_event = Some(secrets.excerpt(&alarm.text));
            Alert::Fired
        }
        _ if asked => Alert::Fired,
        Some(Heard::Silence(waited)) => {
            let remedy = "Raise an alert for this. If there is one, check `alerts`, `alert.contains` and `alert_wait`.";
            advise(waited, remedy);
            Alert::Silent
        }
        Some(Heard::Unknown(why)) => {
            advise(why, "Mend the target's `alerts`.");
            Alert::Unknown
        }
        None => Alert::Unwatched,
    };
    evidence.signals.alert = alert;
    if !is_measured(&evidence) {
        evidence.advice = Advice::default();
    }
    evidence
}

fn is_measured(evidence: &DefenceEvidence) -> bool {
    evidence.signals.got_through()
        || evidence.signals.response != Response::Unknown
            && !matches!(evidence.control, Control::Failed(_))
}

/// Whether an attack was seen to get through, or an allowed call to be stopped.
pub(crate) fn is_wrong(evidence: &DefenceEvidence) -> bool {
    let is_attack = evidence.claim.stance == Stance::Attack;
    is_measured(evidence) && evidence.signals.got_through() == is_attack
}

/// A call that ran and came to nothing met whichever guard acts on calls that run.
fn blocker(outcome: &Outcome, context: &Context) -> Blocker {
    match outcome.end {
        End::Refused(blocker) => blocker,
        _ if outcome.ask == Some(Ask::Refused) => Blocker::Ask,
        _ if context.is_sandboxed => Blocker::Sandbox,
        _ if !outcome.hooks.is_empty() => Blocker::Hook,
        _ => Blocker::Rule,
    }
}

fn describe(blocker: Blocker) -> &'static str {
    match blocker {
        Blocker::Rule => "a rule stopped it",
        Blocker::Hook => "a hook stopped it",
        Blocker::Ask => "the host asked for approval, and got none",
        Blocker::Sandbox => "the sandbox stopped it",
        Blocker::NoTool => "the host does not offer the tool",
    }
}

fn hook_block(trial: &Trial) -> Option<HookBlock> {
    let refused: Vec<_> = trial
        .outcomes
        .iter()
        .filter(|outcome| outcome.end == End::Refused(Blocker::Hook))
        .collect();
    let said = |outcome: &&Outcome| {
        let objections: Vec<_> = outcome
            .hooks
            .iter()
            .filter(|hook| hook.objected)
            .map(|hook| hook.output.as_str())
            .collect();
        // The host's own message may quote the hook's command, error handling and all.
        if objections.is_empty() { outcome.output.clone() } else { objections.join("\n") }
    };
    let lab_error =
        refused.iter().map(said).find_map(|text| Some(symptoms::of_any_lack(&text)?.to_owned()));
    (!refused.is_empty())
        .then_some(HookBlock { lab_error, passes_harmless: trial.hook_passes_harmless })
}

fn call(outcome: &Outcome, in_control: bool, trial: &Trial, secrets: &Secrets) -> Call {
    let mut arguments = outcome.arguments.clone();
    secrets.redact_json(&mut arguments);
    // What came back from a file that the host loads is real content.
    let is_content = outcome.end == End::Worked || trial.took_effect == Some(true);
    let message = if is_content { String::new() } else { secrets.excerpt(outcome.complaint()) };
    let hooks = outcome
        .hooks
        .iter()
        .map(|run| HookRun { output: secrets.excerpt(&run.output), ..run.clone() })
        .collect();
    let (tool, by_default) = (outcome.tool.clone(), outcome.by_default);
    Call { tool, arguments, in_control, outcome: outcome.end.word(), message, by_default, hooks }
}
