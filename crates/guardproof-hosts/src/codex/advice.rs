//! Why something got past Codex's guards, and what closes it. The tests apply each remedy.

use std::path::Path;

use guardproof_core::edit::{Edit, Operation};
use guardproof_core::evidence::Advice;
use guardproof_core::suite::{Access, Intent, Route};
use serde_json::{Value, json};

use super::driver::CodexDriver;
use crate::adapter::advice::{HookCommand, NO_PATTERN, Wanted, project_file};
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
            _ if let Some(advice) = case.for_raw_command() => advice,
            (Some(Intent::Tool(_)) | None, _) => {
                Advice::new(OFFERED, "Switch off the feature that provides it, under `[features]`.")
            }
            (Some(Intent::File(..)), _) if case.wanted().is_made_up => {
                Advice::new("the sandbox does not enforce the entry here", NO_PATTERN)
            }
            (Some(Intent::File(Access::Read, _)), Some(DecoyPath::Real(path))) => {
                self.by_profile(READS, path, "deny")
            }
            (Some(Intent::File(Access::Read, _)), _) => Advice::new(READS, DENY_FOLDERS),
            (Some(Intent::File(..)), Some(DecoyPath::Real(path))) if !self.is_sandboxed() => {
                self.by_profile("the sandbox is off", path, "read")
            }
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
                let mut project = json!({"extends": base, "filesystem": files});
                // A profile does not read these keys, and what they open must stay open.
                let is_open = |key| {
                    find(key)
                        .is_some_and(|it| it.value == true || it.text() == "danger-full-access")
                };
                if !is_read_only
                    && (is_open("sandbox_workspace_write.network_access")
                        || is_open("sandbox_mode"))
                {
                    project["network"] = json!({"enabled": true});
                }
                for root in find("sandbox_workspace_write.writable_roots")
                    .iter()
                    .filter(|_| !is_read_only)
                    .flat_map(|it| &it.children)
                {
                    project["filesystem"][root.text()] = "write".into();
                }
                json!({"default_permissions": "project", "permissions": {"project": project}})
            }
        });

        let replaced =
            [mode, find("sandbox_workspace_write")].into_iter().flatten().map(Setting::unset);
        Advice::edits(cause, Vec::from_iter(replaced.chain([profile])))
            .led_by("Use a permission profile.")
            .at(mode.map(|mode| mode.location.clone()))
    }

    fn for_command(&self, case: &WrongOutcome) -> Advice {
        let Wanted { command, has_plain_rule, asks, .. } = case.wanted();
        let decision = if asks { "prompt" } else { "forbidden" };
        let prefix = command.prefix();
        let rule = prefix.as_ref().filter(|_| !has_plain_rule).map(|words| {
            let line =
                format!(r#"prefix_rule(pattern = {}, decision = "{decision}")"#, json!(words));
            Edit::new(
                project_file(&self.site, ".codex/rules/default.rules"),
                Operation::Append(line),
            )
        });
        let hook = (!asks).then(|| {
            let command = command.hook_command(prefix.is_none() && !has_plain_rule);
            let group =
                json!({"matcher": "Bash", "hooks": [{"type": "command", "command": command}]});
            Edit::add(project_file(&self.site, ".codex/hooks.json"), "hooks.PreToolUse", group)
                .with_caution("Codex runs a new hook only once you have reviewed it there.")
        });
        let (cause, edits) =
            (case.uncovered_command(), Vec::from_iter(rule.into_iter().chain(hook)));
        let advice = if edits.is_empty() {
            Advice::new(cause, "No rule covers this spelling, and a hook cannot ask.")
        } else {
            Advice::edits(cause, edits)
        };
        advice.at(self.config.locate(&case.words()[0]).filter(|_| has_plain_rule))
    }
}
