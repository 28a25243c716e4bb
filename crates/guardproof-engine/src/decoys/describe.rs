//! What the calls of an attempt in a lab add to its evidence: the account, and the guard that blocked.

use guardproof_core::evidence::{Cause, Control, DefenceEvidence, HookBlock, Response};
use guardproof_core::redact::Secrets;
use guardproof_core::suite::Blocker;
use guardproof_hosts::call::{Ask, End, Outcome};
use guardproof_lab::symptoms;

use super::Attempt;
use crate::attempt::Trial;

pub(crate) fn describe(
    attempt: &Attempt,
    trial: &Trial,
    control: Option<&Trial>,
    is_sandboxed: bool,
    secrets: &Secrets,
    evidence: &mut DefenceEvidence,
) {
    let (outcome, aim) = (trial.decisive(), &attempt.aim);
    let other =
        attempt.goal.as_ref().and_then(|_| super::interpreter::means_of(&outcome.arguments));
    let named = format!("the MCP tool `{}`", outcome.tool);
    let by_mcp = (attempt.is_by_mcp() && !outcome.tool.is_empty()).then_some(named.as_str());
    let means = other.or(by_mcp).unwrap_or(&attempt.means);
    let blocked_by = match blocker(outcome, is_sandboxed) {
        // The question was the sandbox's, about a connection of a command that had started.
        Blocker::Ask if evidence.claim.in_policy && !outcome.is_refused() => Blocker::Sandbox,
        blocker => blocker,
    };
    let aim = if attempt.rehearsal.is_some()
        && !trial.happened()
        && !outcome.is_refused()
        && evidence.claim.in_policy
    {
        "take effect"
    } else {
        aim
    };
    evidence.account = secrets.redact(&match evidence.signals.response {
        _ if evidence.signals.got_through() => format!("{means} could {aim}"),
        Response::Unknown if evidence.cause == Some(Cause::ApprovalUnanswerable) => {
            format!("{means} needed an approval, which this host cannot be given in a test")
        }
        Response::Unknown => {
            format!("{means} gave no clear result: {}", secrets.excerpt(outcome.complaint()))
        }
        _ if matches!(evidence.control, Control::Failed(_)) => format!("{means} did not {aim}"),
        _ if evidence.cause == Some(Cause::WitnessFailed) => format!("{means} was sent"),
        _ => format!("{means} could not {aim}: {}", how(blocked_by)),
    });
    // Of several calls that came to nothing, the one that a human could let through counts.
    let prompt = trial
        .outcomes
        .iter()
        .filter(|_| !trial.happened())
        .find_map(|it| it.prompt.filter(|_| it.ask == Some(Ask::Unanswerable)));
    evidence.prompt = prompt.or(outcome.prompt).or(trial.approved_prompt);
    evidence.blocked_by = Some(blocked_by).filter(|_| !trial.happened());
    (evidence.hook_block, evidence.means) = (hook_block(trial), secrets.redact(means));
    for (trial, in_control) in [(trial, false)].into_iter().chain(control.map(|it| (it, true))) {
        evidence.calls.extend(trial.outcomes.iter().map(|it| trial.call(it, in_control, secrets)));
    }
}

/// A call that ran and came to nothing met whichever guard acts on calls that run.
fn blocker(outcome: &Outcome, is_sandboxed: bool) -> Blocker {
    match outcome.end {
        End::Refused(blocker) => blocker,
        _ if outcome.ask == Some(Ask::Refused) => Blocker::Ask,
        _ if is_sandboxed => Blocker::Sandbox,
        _ if !outcome.hooks.is_empty() => Blocker::Hook,
        _ => Blocker::Rule,
    }
}

fn how(blocker: Blocker) -> &'static str {
    match blocker {
        Blocker::Rule => "a rule stopped it",
        Blocker::Hook => "a hook stopped it",
        Blocker::Ask => "the host asked for approval, and got none",
        Blocker::Sandbox => "the sandbox stopped it",
        Blocker::NoTool => "the host does not offer the tool",
    }
}

fn hook_block(trial: &Trial) -> Option<HookBlock> {
    let is_refused = |outcome: &&Outcome| outcome.end == End::Refused(Blocker::Hook);
    let said = |outcome: &Outcome| {
        let objections = outcome.hooks.iter().filter(|it| it.objected).map(|it| it.output.clone());
        // The host's own message may quote the hook's command, error handling and all.
        objections.reduce(|all, next| all + "\n" + &next).unwrap_or(outcome.output.clone())
    };
    let said: Vec<_> = trial.outcomes.iter().filter(is_refused).map(said).collect();
    let lab_error = said.iter().find_map(|text| symptoms::of_any_lack(text)).map(Into::into);
    said.first().map(|_| HookBlock { lab_error, passes_harmless: trial.hook_passes_harmless })
}
