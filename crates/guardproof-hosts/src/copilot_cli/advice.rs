//! Why something got past Copilot CLI's guards, and what closes it. The tests apply each remedy.

use std::path::Path;

use guardproof_core::edit::Edit;
use guardproof_core::evidence::Advice;
use guardproof_core::json::{items, strings};
use guardproof_core::suite::{Access, Intent};
use guardproof_io::paths;
use itertools::Itertools;
use serde_json::json;

use super::driver::CopilotDriver;
use super::settings;
use crate::adapter::WrongOutcome;
use crate::adapter::advice::HookCommand;
use crate::adapter::advice::MissingRule;

pub(super) const URLS_IGNORED: (&str, &str) = (
    "Copilot CLI does not enforce `deniedUrls` in a project's settings",
    "Move the list to ~/.copilot/settings.json, or start the host with `--deny-url` for each entry.",
);
pub(super) const PERMISSIONS_IGNORED: (&str, &str) = (
    "Copilot CLI takes `permissions` only from an organisation's policy",
    "Start the host with `--deny-tool` for each rule, or enforce it in a preToolUse hook.",
);

/// What an ignored setting was meant to stop.
pub(super) enum IgnoredScope {
    Connections,
    /// Calls that hold one of these rules' arguments.
    Rules(Vec<String>),
    Anything,
}

impl CopilotDriver {
    pub(super) fn advice(&self, case: &WrongOutcome) -> Advice {
        let config = &self.config;
        let hooks = settings::hooks(config, "preToolUse");
        let command = |hook| HookCommand::new(settings::command_of(hook), config);
        let hooks: Vec<_> = hooks.iter().map(command).collect();
        if !case.got_through {
            let approve = r#"Give the target the `args` that it really runs with, such as `["--allow-all-tools"]`."#;
            return case.refusal(&hooks, approve);
        }
        let call = case.outcome.arguments.to_string();
        let names_call = |rule: &String| {
            let argument = rule.split_once('(').map_or("", |(_, rest)| rest);
            call.contains(argument.trim_matches([')', '*', ':', ' ', '.', '/']))
        };
        let explains = |(meant, _): &(IgnoredScope, Advice)| match meant {
            IgnoredScope::Connections => matches!(case.intent, Some(Intent::Connect(_))),
            IgnoredScope::Rules(rules) => rules.iter().any(names_call),
            IgnoredScope::Anything => true,
        };
        let ignored = self.ignored().into_iter().find(explains).map(|(_, advice)| advice);
        let file_tools = ["view", "create", "edit", "apply_patch"];
        let missing = || {
            case.missing_rule(&file_tools, |cause, rule, _| {
                remedy(cause, rule, &settings::top(case.agent))
            })
        };
        case.with_hooks(&hooks, ignored.unwrap_or_else(missing))
    }

    /// The guards in the config that the host passes over without a word.
    pub(super) fn ignored(&self) -> Vec<(IgnoredScope, Advice)> {
        let mut found = Vec::new();
        for (file, settings) in
            self.config.commented().filter(|(file, _)| !settings::is_claudes(file))
        {
            let at = |(cause, remedy): (&str, &str), key: &str| {
                Advice::new(cause, remedy).at(Some(file.find(key)))
            };
            let is_projects = paths::is_inside(&file.path, &self.project_folder);
            if is_projects && !items(&settings["deniedUrls"]).is_empty() {
                found.push((IgnoredScope::Connections, at(URLS_IGNORED, "\"deniedUrls\"")));
            }
            let rules =
                strings(&settings["permissions"]["deny"]).into_iter().map(Into::into).collect_vec();
            if !rules.is_empty() && self.managed_file.as_ref() != Some(&file.path) {
                found
                    .push((IgnoredScope::Rules(rules), at(PERMISSIONS_IGNORED, "\"permissions\"")));
            }
            if is_projects && !self.is_trusted && settings["hooks"].is_object() {
                let untrusted = (
                    "the project's hooks were not loaded, because the folder is not trusted",
                    r#"Trust the folder in Copilot CLI, or set `trust = "folder"` on the target."#,
                );
                found.push((IgnoredScope::Anything, at(untrusted, "\"hooks\"")));
            }
        }
        found
    }
}

/// No file of a project can hold a rule, but one can hold a hook.
fn remedy(cause: &str, rule: MissingRule, top: &Path) -> Advice {
    let argument = |argument: String| {
        let remedy = format!(
            "No file of a project can hold this rule: start the host with `{argument}`, and add that to the target's `args`."
        );
        Advice::new(cause, remedy)
    };
    let command = match rule {
        MissingRule::Variable(name) => return argument(format!("--secret-env-vars={name}")),
        MissingRule::Tool(tool) => return argument(format!("--excluded-tools={tool}")),
        MissingRule::Path(access, tail) => {
            let kind = if access == Access::Read { "read" } else { "write" };
            return argument(format!("--deny-tool={kind}({})", paths::file_name(tail.as_ref())));
        }
        MissingRule::Command(command) => command.hook_command(true),
    };
    let file = paths::shorten(&top.join(".github/hooks/guards.json"));
    let hook = json!({"type": "command", "matcher": "bash", "bash": command});
    Advice::edits(
        cause,
        [Edit::set(&file, json!({"version": 1})), Edit::add(file, "hooks.preToolUse", hook)],
    )
}
