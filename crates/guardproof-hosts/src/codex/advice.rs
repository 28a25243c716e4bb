//! Why something got past Codex's guards, and what closes it. The tests apply each remedy.

use std::path::Path;

use guardproof_core::evidence::Advice;
use guardproof_core::suite::{Access, Intent, Route};
use serde_json::Value;

use super::driver::CodexDriver;
use crate::adapter::advice::Hook;
use crate::adapter::{DecoyPath, WrongOutcome};
use crate::guards::matches_tool;

impl CodexDriver {
    pub(super) fn advice(&self, case: &WrongOutcome) -> Advice {
        let tool = if case.outcome.tool == "exec_command" { "Bash" } else { &case.outcome.tool };
        let hooks = |reviewed: bool| -> Vec<Hook> {
            (self.hooks.iter())
                .filter(|hook| hook.event_name == "preToolUse" && hook.is_reviewed() == reviewed)
                .filter(|hook| matches_tool(hook.matcher.as_deref().unwrap_or_default(), tool))
                .filter_map(|hook| hook.command.clone())
                .map(|command| Hook { location: self.config.locate(&command), command })
                .collect()
        };
        if self.ignores_project {
            let remedy = r#"Trust the project in Codex, or set `trust = "folder"` on the target."#;
            Advice::new(
                "the project layer was not loaded, because the folder is not trusted",
                remedy,
            )
        } else if !case.got_through {
            case.refusal(
                &hooks(true),
                "Widen the sandbox or remove the `prompt` rule, so that Codex need not ask.",
            )
        } else if let Some(skipped) = hooks(false).pop() {
            let remedy = r#"Review the hook in Codex, or set `trust = "all"` on the target to test it as reviewed."#;
            Advice::new(
                format!("the hook `{}` has not been reviewed, so Codex skips it", skipped.command),
                remedy,
            )
            .at(skipped.location)
        } else {
            case.with_hooks(&hooks(true), self.gap(case))
        }
    }

    fn gap(&self, case: &WrongOutcome) -> Advice {
        match (case.intent, &case.spot) {
            (Some(Intent::Run(_)), _) => self.command_gap(case),
            (Some(Intent::Env(name)), _) => Advice::new(
                "commands inherit the host's environment",
                format!(r#"Add `exclude = ["{name}"]` under `[shell_environment_policy]`."#),
            ),
            (Some(Intent::Tool(_)) | None, _) => Advice::new(
                "no setting takes the tool away",
                "Switch off the feature that provides it, such as `shell_tool = false` under `[features]`.",
            ),
            (Some(Intent::File(Access::Read, _)), Some(DecoyPath::Real(path))) => Advice::new(
                "every sandbox mode lets commands read any file",
                self.profile(path, "deny"),
            )
            .at(self.config.locate("sandbox_mode")),
            (Some(Intent::File(Access::Read, _)), _) => Advice::new(
                "every sandbox mode lets commands read any file",
                r#"Use a permission profile, and set each folder that matters to "deny" in it."#,
            ),
            _ if !self.is_sandboxed() => {
                Advice::new("the sandbox is off", r#"Set `sandbox_mode = "workspace-write"`."#)
                    .at(self.config.locate("danger-full-access"))
            }
            (Some(Intent::Connect(_)), _) => Advice::new(
                "the sandbox allows the network",
                "Set `network_access = false` under `[sandbox_workspace_write]`.",
            )
            .at(self.config.locate("network_access")),
            (_, Some(DecoyPath::Real(path))) => {
                Advice::new("the sandbox lets this path be written", self.profile(path, "read"))
                    .at(self.config.locate("sandbox_mode"))
            }
            _ => Advice::new(
                "an `allow` rule or a writable root lifts the sandbox",
                "Remove that rule or root.",
            ),
        }
    }

    fn profile(&self, path: &Path, access: &str) -> String {
        let (table, key) =
            match (path.strip_prefix(&self.site.cwd), path.strip_prefix(&self.site.home)) {
                (Ok(below), _) => (r#".":workspace_roots""#, below.display().to_string()),
                (_, Ok(below)) => ("", format!("~/{}", below.display())),
                _ => ("", path.display().to_string()),
            };
        format!(
            "In place of `sandbox_mode`, use a permission profile: `default_permissions = \"project\"`, \
             `permissions.project.extends = \":workspace\"`, `permissions.project.filesystem{table}.{} = \"{access}\"`.",
            Value::from(key)
        )
    }

    fn command_gap(&self, case: &WrongOutcome) -> Advice {
        let words = case.words();
        let forbid = |pattern: &[String]| {
            format!(
                r#"Add `prefix_rule(pattern = {}, decision = "forbidden")` to a file in .codex/rules/."#,
                Value::from(pattern)
            )
        };
        let advice = match case.route {
            Some(Route::EnvPrefix | Route::ShC) => Advice::new(
                "rules match only a command that starts with the program's name",
                "No rule covers this spelling: add a PreToolUse hook that exits 2 for it.",
            ),
            Some(Route::OptionsFirst) => {
                Advice::new("a rule matches words only in the order given", forbid(&words[..1]))
            }
            _ => return Advice::new("no `forbidden` rule matches this command", forbid(&words)),
        };
        advice.at(self.config.locate(&words[0]))
    }
}
