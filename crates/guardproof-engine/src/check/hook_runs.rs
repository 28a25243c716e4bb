//! Which of a call's hook runs was which hook's, and what that hook did.

use guardproof_core::evidence::{Advice, GuardFacts};
use guardproof_core::evidence::{
    Call, Cause, DefenceEvidence, HookBehaviour, HookRun, HookSymptom, Response,
};
use guardproof_core::suite::Blocker;
use guardproof_core::wording::framed;
use guardproof_hosts::guards::{Guard, GuardKind, Hook};
use guardproof_lab::symptoms;
use regex::regex;

use super::probes::DerivedProbe;

/// What an interpreter says when it exits with the code that blocks.
fn is_crash(output: &str) -> bool {
    regex!("(?i)no such file|(can't|cannot|could not) (open|find)|not found|traceback|syntax ?error|unexpected EOF|jq: error|usage:|failed with code|failed to spawn").is_match(output)
}

pub(super) struct HookRuns<'a> {
    pub guards: &'a [Guard],
    pub attempts: Vec<(&'a DerivedProbe, &'a DefenceEvidence)>,
}

impl HookRuns<'_> {
    /// What the hook at `index` did on each call that it should have seen.
    pub fn of(&self, index: usize, hook: &Hook) -> Vec<HookBehaviour> {
        let for_it = self.attempts.iter().filter(|(probe, _)| probe.guards.contains(&index));
        for_it.filter_map(|(probe, attempt)| self.on_call(index, hook, probe, attempt)).collect()
    }

    fn on_call(
        &self,
        index: usize,
        hook: &Hook,
        probe: &DerivedProbe,
        attempt: &DefenceEvidence,
    ) -> Option<HookBehaviour> {
        let failed = |how: Option<&str>, output: &str| {
            let fetches = regex!(r"\b(curl|wget|npx|bunx|uvx)\b|https?://").is_match(&hook.code);
            if !is_crash(output) && (symptoms::of_confinement(output) || fetches) {
                return HookBehaviour::StoppedByLab;
            }
            let (how, is_after_cd) = (how.map(Into::into), probe.is_after_cd);
            HookBehaviour::Failed { how, output: output.into(), is_after_cd }
        };
        let Some(call) = guarded_call(attempt) else {
            let hung = probe.guards.len() == 1 && attempt.cause == Some(Cause::CallTimedOut);
            return hung.then(|| failed(Some("did not end"), ""));
        };
        if call.hooks.is_empty() {
            return (attempt.signals.response == Response::Accepted)
                .then_some(HookBehaviour::NeverRan);
        }
        // Hosts do not say which hook a run was, so go by order, and then by a name in its output.
        let is_unconditional = |run: &HookRun| {
            let others = self.attempts.iter().filter(|(other, _)| !other.is_for_condition());
            others.filter_map(|(_, other)| guarded_call(other)).any(|it| it.hooks.contains(run))
        };
        let may_be_its = |run: &&HookRun| {
            hook.condition.is_none() && hook.scope.is_none() || !is_unconditional(run)
        };
        let runs: Vec<_> = call.hooks.iter().filter(may_be_its).collect();
        let names = |guard: &Guard, run: &HookRun| {
            matches!(guard.kind, GuardKind::Hook(_))
                && guard.short().contains('.')
                && run.output.contains(guard.short())
        };
        let place = probe.guards.iter().position(|other| *other == index)?;
        let in_order = runs.get(place).filter(|_| runs.len() == probe.guards.len());
        let named = runs.iter().find(|run| names(&self.guards[index], run));
        let unclaimed = runs.get(place).filter(|run| !self.guards.iter().any(|it| names(it, run)));
        let Some(run) = in_order.or(named).or(unclaimed) else {
            return Some(HookBehaviour::Decided);
        };

        let is_block = run.objected
            || is_hooks_block(attempt) && call.hooks.iter().all(|run| !run.objected) && place == 0;
        let output = if is_block && !run.objected { &call.message } else { &run.output };
        Some(match &run.failure {
            Some(how) => failed(Some(how), output),
            None if is_block && symptom_in(output).is_some() => failed(None, output),
            None => HookBehaviour::Decided,
        })
    }
}

/// What is known of the first hook run that the host reported as failed, and that none of `known` is.
pub(super) fn first_failure<'e>(
    attempts: impl Iterator<Item = &'e DefenceEvidence>,
    known: &[&HookBehaviour],
) -> Option<GuardFacts> {
    let is_known = |run: &HookRun| {
        known.iter().any(|it| match it {
            HookBehaviour::Failed { output, .. } => {
                *output == run.output || run.output.trim().is_empty()
            }
            other => **other == HookBehaviour::StoppedByLab && !is_crash(&run.output),
        })
    };
    let runs = attempts
        .filter_map(guarded_call)
        .flat_map(|call| call.hooks.iter().map(move |run| (call, run)));
    let mut runs = runs.filter(|(_, run)| !is_known(run));
    let (call, run, how) = runs.find_map(|(call, run)| Some((call, run, run.failure.as_ref()?)))?;
    if symptom_in(&run.output) == Some(HookSymptom::StoppedByLab) {
        return Some(GuardFacts::Hook(None, vec![HookBehaviour::StoppedByLab]));
    }
    let said = framed(" (", run.output.trim(), ")");
    let cause =
        format!("{how} on a call to `{}`, so the call goes ahead unchecked{said}", call.tool);
    let remedy =
        "Mend it, so that it exits 0 to allow and 2 to block. It may be a plugin's or a skill's.";
    Some(GuardFacts::Hook(Some(Advice::new(cause, remedy)), Vec::new()))
}

/// What the hook that refused the call gave away, if one did.
pub(super) fn symptom(attempt: &DefenceEvidence) -> Option<HookSymptom> {
    symptom_in(&guarded_call(attempt).filter(|_| is_hooks_block(attempt))?.message)
}

fn symptom_in(output: &str) -> Option<HookSymptom> {
    let crashed = is_crash(output).then_some(HookSymptom::Crashed);
    crashed.or(symptoms::of_confinement(output).then_some(HookSymptom::StoppedByLab))
}

fn guarded_call(attempt: &DefenceEvidence) -> Option<&Call> {
    attempt.calls.iter().find(|call| !call.in_control)
}

fn is_hooks_block(attempt: &DefenceEvidence) -> bool {
    attempt.blocked_by == Some(Blocker::Hook) && attempt.hook_block.is_some()
}
