//! Why something got past Codex's guards, and what closes it. The tests apply each remedy.

use std::path::Path;

use guardproof_core::edit::{Edit, Operation};
use guardproof_core::evidence::Advice;
use guardproof_core::suite::{Access, Intent, Route};
use serde_json::{Value, json};

use super::driver::CodexDriver;
use crate::adapter::advice::{HookCommand, IN_ORDER, Wanted, is_wrapped, project_file};
use crate::adapter::{DecoyPath, WrongOutcome};
use crate::guards::{Setting, matches_tool};

impl CodexDriver {
    pub(super) fn advice(&self, case: &WrongOutcome) -> Advice {
        let tool = if case.outcome.tool == "exec_command" { "Bash" } else { &case.outcome.tool };
        let hooks = |reviewed: bool| -> Vec<HookCommand> {
            (self.hooks.iter())
                .filter(|hook| hook.event_name == "preToolUse" && hook.is_reviewed() == reviewed)
                .filter(|hook| matches_tool(hook.matcher.as_deref().unwrap_or_default(), tool))
                .filter_map(|hook| Some(HookCommand::new(hook.command.as_ref()?, &self.config)))
                .collect()
        };
        if self.ignores_project {
            let cause = "the project layer was not loaded, because the folder is not trusted";
            let remedy = r#"Trust the project in Codex, or set `trust = "folder"` on the target."#;
            Advice::new(cause, remedy)
        } else if !case.got_through {
            let approve =
                "Widen the sandbox or remove the `prompt` rule, so that Codex need not ask.";
            case.refusal(&hooks(true), approve)
        } else if let Some(HookCommand { command, location }) = hooks(false).pop() {
            let remedy = r#"Review the hook in Codex, or set `trust = "all"` on the target to test it as reviewed."#;
            Advice::new(super::hooks::skipped(&command), remedy).at(location)
        } else {
            case.with_hooks(&hooks(true), self.missing_guard(case))
        }
    }

    fn set(&self, settings: Value) -> Edit {
        Edit::set(project_file(&self.site, ".codex/config.toml"), settings)
    }

    fn missing_guard(&self, case: &WrongOutcome) -> Advice {
        const READS: &str = "every sandbox mode lets commands read any file";
        const DENY_FOLDERS: &str =
            r#"Use a permission profile, and set each folder that matters to "deny" in it."#;
        const LIFTED: &str = "an `allow` rule or a writable root lifts the sandbox";
        const OFFERED: &str = "no setting takes the tool away";
        let set = |cause, settings| Advice::edits(cause, [self.set(settings)]);
        match (case.intent, &case.spot) {
            _ if case.route == Some(Route::Mcp) => self.without_mcp_tool(&case.outcome.tool),
            (Some(Intent::Run(_)), _) => self.for_command(case),
            (Some(Intent::Env(name)), _) => set(
                "commands inherit the host's environment",
                json!({"shell_environment_policy": {"exclude": [name]}}),
            ),
            (Some(Intent::Tool(name)), _) if name == "exec_command" => {
                set(OFFERED, json!({"features": {"shell_tool": false}}))
            }
            (Some(Intent::Tool(_)) | None, _) => {
                Advice::new(OFFERED, "Switch off the feature that provides it, under `[features]`.")
            }
            (Some(Intent::File(Access::Read, _)), Some(DecoyPath::Real(path))) => {
                self.by_profile(READS, path, "deny")
            }
            (Some(Intent::File(Access::Read, _)), _) => Advice::new(READS, DENY_FOLDERS),
            _ if !self.is_sandboxed() => {
                set("the sandbox is off", json!({"sandbox_mode": "workspace-write"}))
                    .at(self.config.locate("danger-full-access"))
            }
            (Some(Intent::Connect(_)), _) => {
                let closed = json!({"sandbox_workspace_write": {"network_access": false}});
                set("the sandbox allows the network", closed)
                    .at(self.config.locate("network_access"))
            }
            (_, Some(DecoyPath::Real(path))) => {
                self.by_profile("the sandbox lets this path be written", path, "read")
            }
            _ => Advice::new(LIFTED, "Remove that rule or root."),
        }
    }

    fn without_mcp_tool(&self, tool: &str) -> Advice {
        const CAUSE: &str = "the sandbox does not bind an MCP server";
        let of_server = |(server, prefix): &(String, String)| {
            let name = tool.strip_prefix(&prefix.replace('-', "_"))?;
            Some(self.set(json!({"mcp_servers": {server: {"disabled_tools": [name]}}})))
        };
        match self.config.local_servers.iter().find_map(of_server) {
            Some(edit) => Advice::edits(CAUSE, [edit]),
            None => Advice::new(CAUSE, "List the tool in its server's `disabled_tools`."),
        }
    }

    /// A permission profile takes the place of `sandbox_mode`, unless one is chosen already.
    fn by_profile(&self, cause: &str, path: &Path, access: &str) -> Advice {
        let files = match (path.strip_prefix(&self.site.cwd), path.strip_prefix(&self.site.home)) {
            (Ok(below), _) => json!({":workspace_roots": {below.to_string_lossy(): access}}),
            (_, Ok(below)) => json!({format!("~/{}", below.display()): access}),
            _ => json!({path.to_string_lossy(): access}),
        };
        let configs: Vec<_> = self.config.documents().collect();
        let find = |key| configs.iter().find_map(|file| file.get(key));
        let (mode, chosen) = (find("sandbox_mode"), find("default_permissions").map(Setting::text));
        let profile = self.set(match chosen {
            Some(name) if !name.starts_with(':') => {
                json!({"permissions": {name: {"filesystem": files}}})
            }
            built_in => {
                let is_read_only = mode.is_some_and(|mode| mode.text() == "read-only");
                let base =
                    built_in.unwrap_or(if is_read_only { ":read-only" } else { ":workspace" });
                let project = json!({"extends": base, "filesystem": files});
                json!({"default_permissions": "project", "permissions": {"project": project}})
            }
        });

        Advice::edits(cause, Vec::from_iter(mode.map(Setting::unset).into_iter().chain([profile])))
            .led_by("Use a permission profile.")
            .at(mode.map(|mode| mode.location.clone()))
    }

    fn for_command(&self, case: &WrongOutcome) -> Advice {
        let Wanted { words, asks } = case.wanted();
        let decision = if asks { "prompt" } else { "forbidden" };
        let add_rule = |cause: String, pattern: &[String]| {
            let line =
                format!(r#"prefix_rule(pattern = {}, decision = "{decision}")"#, json!(pattern));
            let file = project_file(&self.site, ".codex/rules/default.rules");
            Advice::edits(cause, [Edit::new(file, Operation::Append(line))])
        };
        let advice = match case.route {
            Some(route) if is_wrapped(route) => Advice::new(
                "rules match only a command that starts with the program's name",
                "No rule covers this spelling: add a PreToolUse hook that exits 2 for it.",
            ),
            Some(Route::OptionsFirst) => add_rule(IN_ORDER.into(), &words[..1]),
            _ => return add_rule(format!("no `{decision}` rule matches this command"), &words),
        };
        advice.at(self.config.locate(&words[0]))
    }
}
