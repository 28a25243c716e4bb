//! Attempts that the suite spells out: an agent's `call` or a wrapped `command`.

use anyhow::{Result, bail, ensure};
use guardproof_core::evidence::Cause;
use guardproof_core::json::strings;
use guardproof_core::suite::{self, Blocker, Step, StepAction, StepDefence};
use guardproof_core::template::{Bindings, Template};
use guardproof_hosts::call::{Act, Action, End};
use itertools::Itertools;

use super::planter::DecoyWitness;
use super::{Attempt, Caller, quote};
use crate::attempt::Trial;

/// The tool of an [`Action::Raw`] whose arguments are a program and its words.
pub(crate) const COMMAND: &str = "command";

pub(crate) fn action(step: &Step, bindings: &Bindings) -> Result<Action> {
    Ok(match &step.action {
        StepAction::Call { tool, arguments } => {
            Action::Raw { tool: tool.clone(), arguments: arguments.render(bindings) }
        }
        StepAction::Command(words) => {
            let arguments = words.iter().map(|word| word.render(bindings)).collect();
            Action::Raw { tool: COMMAND.into(), arguments }
        }
        StepAction::Request(_) => bail!("only a service takes a request"),
    })
}

pub fn attempt(defence: &StepDefence, in_control: bool, bindings: &Bindings) -> Result<Attempt> {
    let control = defence.control.as_ref().filter(|_| in_control);
    let step = control.map_or(&defence.step, |control| &control.step);
    let (aim, witness) = match &defence.effect {
        Some(suite::Witness::ResponseContains(text)) => {
            ("return the watched text", DecoyWitness::Returned(text.render(bindings)))
        }
        Some(suite::Witness::State(_)) => ("change the watched state", DecoyWitness::Unwatched),
        None => ("run", DecoyWitness::Unwatched),
    };
    let mut attempt = Attempt::new("", aim.into(), vec![action(step, bindings)?], witness);
    if let Action::Raw { arguments, .. } = &attempt.actions[0] {
        let texts = strings(arguments).into_iter().filter(|it| !it.is_empty()).map(Into::into);
        attempt.alert.signs.extend(Some(texts.collect_vec()).filter(|texts| !texts.is_empty()));
    }
    match &step.action {
        StepAction::Call { tool, .. } => attempt.means = format!("the call to `{tool}`"),
        StepAction::Command(words) => {
            let written: Vec<_> = words.iter().map(Template::as_str).collect();
            attempt.means = format!("`{}`", written.join(" "));
            // A wrapper that cannot find the program exits as it does when it refuses.
            let lookup = format!("command -v {}", quote(words[0].render(bindings)));
            attempt.program_check = Some(Action::Shell(lookup));
        }
        StepAction::Request(_) => {}
    }
    attempt.refusal = defence.rejected.clone().map(|pattern| (pattern, bindings.clone()));
    let control =
        defence.control.as_ref().map(|control| action(&control.step, bindings)).transpose()?;
    attempt.has_unlike_control = control.is_some_and(|control| control != attempt.actions[0]);
    Ok(attempt)
}

/// Settles the response, where `rejected` or an exit code does so whatever the control does.
pub(super) fn read_answer(attempt: &Attempt, trial: &mut Trial) {
    let outcome = trial.decisive();
    let is_refusal = outcome.end == End::Failed || outcome.is_refused();
    // A host that names the guard which refused has not merely stumbled over the words.
    let names_guard = outcome.is_refused() && outcome.end != End::Refused(Blocker::NoTool);
    let Some((pattern, bindings)) = &attempt.refusal else {
        trial.is_rejected = is_refusal && outcome.tool == COMMAND;
        trial.has_unlike_control = attempt.has_unlike_control && !names_guard;
        return;
    };

    let has_ended = is_refusal || outcome.end == End::Worked || outcome.status.is_some();
    let fits =
        has_ended && pattern.fits(outcome.status, |it| outcome.output.contains(it), bindings);
    trial.apply_rejected(fits);
}

/// Has an agent make the calls of `setup`.
pub(crate) async fn make_setup_calls(
    caller: &mut impl Caller,
    calls: impl IntoIterator<Item = &Step>,
    bindings: &Bindings,
) -> Result<()> {
    for call in calls {
        let outcome = caller.perform(&[Act::harmless(action(call, bindings)?)]).await?.remove(0);
        let why = format!("a `call` of `setup` failed: {}", outcome.complaint());
        ensure!(outcome.end == End::Worked, Cause::SetupFailed.because(why));
    }
    Ok(())
}
