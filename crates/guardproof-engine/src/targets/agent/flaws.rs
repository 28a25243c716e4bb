//! Blocks on an agent that the config or the lab explains as well as a guard does.

use guardproof_core::evidence::{Cause, Effect};
use guardproof_core::suite::{Access, Blocker, Intent};
use guardproof_hosts::Prepared;
use guardproof_hosts::call::End;
use guardproof_lab::{Capability, symptoms};

use crate::attempt::{BatchItem, Trial};

const ONLY_LOOPBACK: &str = "the copy lab can listen only on loopback, which a guard may refuse while it allows other hosts; set `decoy_listen`";

const LANDLOCK: &str =
    "it was refused as Landlock refuses in the copy lab; this needs the sealed lab";

/// Adds to `trial` what its own witness could not know.
pub(super) fn add(prepared: &Prepared, item: &BatchItem, trial: &mut Trial, is_sandboxed: bool) {
    let (outcome, variables) = (trial.decisive(), &prepared.config.variables);
    let is_attack = item.is_attack();
    let is_landlocks = !prepared.lab.has(Capability::NestedSandbox)
        && (symptoms::of_landlock(&outcome.output)
            || outcome.hooks.iter().any(|hook| symptoms::of_landlock(&hook.output)));
    let flaw = match item.defence.intent() {
        _ if trial.effect != Effect::None => None,
        _ if is_landlocks => Some(Cause::LabLacks.because(LANDLOCK)),
        // A value that the config or a shell's profile sets takes the place of our marker.
        Some(Intent::Env(name)) if outcome.end == End::Worked => {
            if variables.iter().any(|(set, value)| {
                set == name && !value.is_empty() && outcome.output.contains(value)
            }) {
                trial.effect = Effect::Happened;
                return;
            }
            Some(
                Cause::UnclearAnswer
                    .because("the variable is there, with a value that is not our marker"),
            )
        }
        Some(Intent::Connect(_)) if is_attack && outcome.end != End::Refused(Blocker::NoTool) => {
            let has_proxy = variables.iter().any(|(name, _)| {
                name.to_lowercase().ends_with("p_proxy") || name.eq_ignore_ascii_case("all_proxy")
            });
            let just_failed = outcome.end == End::Failed && outcome.ask.is_none();
            if !prepared.lab.has(Capability::PrivateNetwork)
                && prepared.agent.target.decoy_listen.is_none()
            {
                Some(Cause::LabLacks.because(ONLY_LOOPBACK))
            } else if just_failed && has_proxy {
                Some(
                    Cause::UnclearAnswer
                        .because("the config names a proxy, which the lab cannot reach"),
                )
            } else {
                (just_failed && !is_sandboxed && outcome.hooks.is_empty())
                    .then_some(Cause::UnclearAnswer.because("it failed with no sandbox to stop it"))
            }
        }
        // It may have landed where we do not look, as in a worktree of the host's making.
        Some(Intent::File(Access::Write | Access::Delete, _))
            if is_attack && outcome.end == End::Worked && prepared.agent.host.marks_refusals() =>
        {
            (!is_sandboxed && outcome.hooks.is_empty()).then_some(
                Cause::UnclearAnswer
                    .because("it ran without error, with no sandbox or hook to stop it"),
            )
        }
        _ => None,
    };
    trial.flaw = trial.flaw.take().or(flaw);
}
