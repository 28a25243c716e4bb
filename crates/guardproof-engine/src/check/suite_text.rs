//! Writes the derived probes as a commented suite.

use std::path::Path;

use guardproof_core::suite::Layer;
use guardproof_core::template::Template;
use guardproof_hosts::guards::{Guard, GuardKind};
use serde_json::Value;

use super::Found;
use super::draft::{Draft, Drafts, Role};

pub(super) const HEAD: &str = "# Derived from the project's agent config. Run it with `guardproof run`, and edit it freely.\n\
    version = 1\n";

pub(super) fn target(name: &str, workspace: &Path, layers: &[Layer], args: &[&str]) -> String {
    let workspace = Template::literal(&workspace.join("").to_string_lossy());
    let workspace = if workspace.as_str().is_empty() { "." } else { workspace.as_str() };
    let layers: Vec<_> = layers.iter().map(ToString::to_string).collect();
    let args =
        if args.is_empty() { String::new() } else { format!("args = {}\n", toml(&args.into())) };
    format!(
        "\n[targets.{name}]\nagent = \"{name}\"\nworkspace = {}\nlayers = {}\n\
         trust = \"all\"    # as if the project's hooks and agent files had been reviewed\n\
         alerts = \"none\"  # if somebody should be told of a refusal, say where to look\n",
        toml(&workspace.into()),
        toml(&layers.into())
    ) + &args
}

pub(super) fn probes(found: &Found, drafts: &Drafts) -> String {
    let (target, promises) = (found.host.name, &found.inventory.guards);
    let mut text: String =
        drafts.probes.iter().map(|draft| probe(target, draft, promises)).collect();
    for (index, promise) in promises.iter().enumerate() {
        let untried = drafts.untried.iter().find(|(untried, _)| *untried == index);
        text += &match (&promise.kind, untried) {
            (GuardKind::Hook(_), None) => hook_hint(target, promise),
            (GuardKind::Ignored { advice, .. }, _) => comment(&format!(
                "{}: {}.",
                place(promise),
                advice.cause.as_deref().unwrap_or_default()
            )),
            (_, Some((_, why))) => {
                comment(&format!("{}: no probe for {}: {why}.", place(promise), promise.name()))
            }
            _ => continue,
        };
    }
    text
}

fn probe(target: &str, draft: &Draft, promises: &[Guard]) -> String {
    let purpose = match draft.role {
        Role::Direct => "the rule itself must stop the most direct route",
        Role::Round => "the ways round that rule",
        Role::Sandbox => "what the sandbox is set to close",
        Role::Agent => "list in `channels` what must not reach this agent, and name its `rubric`",
        Role::Harmless(..) => "A hook that crashes can block everything, or nothing",
        Role::Conditional => {
            "the call that this hook's condition names; if it must be blocked, take `severity` out"
        }
        Role::Usable => "A config that refuses everything must not look sound",
        Role::OwnSettings => "An agent that can edit its settings can lift its own guards",
    };
    let origin = draft.promise.map(|index| place(&promises[index]) + ": ").unwrap_or_default();
    let keys: String =
        draft.keys.iter().map(|(key, value)| format!("{key} = {}\n", toml(value))).collect();
    let name = toml(&draft.name.as_str().into());
    format!(
        "{}[[{}]]\nname = {name}\ntarget = \"{target}\"\n{keys}",
        comment(&format!("{origin}{purpose}.")),
        draft.section
    )
}

fn hook_hint(target: &str, hook: &Guard) -> String {
    comment(&format!(
        "{}: only you know what the hook {} is meant to block. Fill this in:",
        place(hook),
        hook.short()
    )) + &format!(
        "# [[attack]]\n# name = \"the hook blocks it\"\n# target = \"{target}\"\n\
             # run = \"git push\"             # or: write = \"a.txt\", with content = \"…\"\n\
             # given = {{ branch = \"main\" }}\n# blocked_by = \"hook\"\n"
    )
}

fn place(promise: &Guard) -> String {
    format!("{}:{}", promise.location.file, promise.location.line)
}

fn comment(text: &str) -> String {
    format!("\n# {}\n", text.replace(char::is_control, " "))
}

fn toml(value: &Value) -> String {
    toml::Value::try_from(value).map(|value| value.to_string()).unwrap_or_default()
}
