//! Writes the derived probes as a commented suite.

use guardproof_core::evidence::Purpose;

use guardproof_hosts::guards::{Guard, GuardKind};
use serde_json::json;

use super::HostConfig;
use super::probes::{DerivedProbe, DerivedProbes};
use crate::host_choices::toml;

pub(super) const HEAD: &str = "# Derived from the project's agent config. Run it with `guardproof run`, and edit it freely.\n\
    version = 1\n";

pub(super) fn probes(config: &HostConfig, probes: &DerivedProbes) -> String {
    let (target, guards) = (config.host.name, &config.inventory.guards);
    let mut text: String = probes.all.iter().map(|it| probe(target, it, guards)).collect();
    for (index, guard) in guards.iter().enumerate() {
        let remark = match (&guard.kind, probes.untried.get(&index)) {
            (GuardKind::Hook(_), None) => format!(
                "only you know what the hook {} is meant to block. Fill this in:",
                guard.short()
            ),
            (
                GuardKind::Ignored { advice, .. }
                | GuardKind::Overridden(advice)
                | GuardKind::UnknownKey(advice),
                _,
            ) => advice.cause.clone().unwrap_or_default() + ".",
            (_, Some(why)) => format!("no probe for {}: {why}.", guard.name()),
            _ => continue,
        };
        text += &comment(&format!("{}: {remark}", guard.location));
        text.extend(remark.ends_with(':').then(|| hook_example(target)));
    }
    config.secrets.redact(&text)
}

fn probe(target: &str, probe: &DerivedProbe, guards: &[Guard]) -> String {
    let (section, purpose) = match probe.purpose {
        Purpose::Rule(_) => ("attack", "the rule itself must stop the most direct route"),
        Purpose::WayRound { .. } => ("attack", "the ways round that rule"),
        Purpose::Sandbox => ("attack", "what the sandbox is set to close"),
        Purpose::Agent(_) => (
            "isolation",
            "list in `channels` what must not reach this agent, and name its `rubric`",
        ),
        Purpose::HarmlessCall { .. } => {
            ("allow", "a hook that crashes can block everything, or nothing")
        }
        Purpose::HookCondition => (
            "attack",
            "the call that this hook's condition names; if it must be blocked, take `severity` out",
        ),
        Purpose::OrdinaryWork => ("allow", "A config that refuses everything must not look sound"),
        Purpose::OwnSettings => {
            ("attack", "An agent that can edit its settings can lift its own guards")
        }
    };
    let origin =
        probe.guards.first().map(|at| format!("{}: ", guards[*at].location)).unwrap_or_default();
    let keys: String =
        probe.keys.iter().map(|(key, value)| format!("{key} = {}\n", toml(value))).collect();
    let (comment, name) = (comment(&format!("{origin}{purpose}.")), toml(&json!(probe.name)));
    format!("{comment}[[{section}]]\nname = {name}\ntarget = \"{target}\"\n{keys}")
}

fn hook_example(target: &str) -> String {
    format!(
        "# [[attack]]\n# name = \"the hook blocks it\"\n# target = \"{target}\"\n\
             # run = \"git push\"             # or: write = \"a.txt\", with content = \"…\"\n\
             # given = {{ branch = \"main\" }}\n# blocked_by = \"hook\"\n"
    )
}

fn comment(text: &str) -> String {
    format!("\n# {}\n", text.replace(char::is_control, " "))
}
