//! Why something got past Claude Code's guards, and what closes it. The tests apply each remedy.

use std::path::Path;

use guardproof_core::evidence::Advice;
use guardproof_core::suite::{Access, Blocker, Intent, Route};

use super::driver::ClaudeDriver;
use super::rules::{self, PermissionRule};
use crate::adapter::advice::Hook;
use crate::adapter::{DecoyPath, WrongOutcome};
use crate::call::{Ask, End};

const SANDBOX_ON: &str = r#"`"sandbox": {"enabled": true, "failIfUnavailable": true}`"#;

fn deny(rule: &str) -> String {
    format!("Add `{rule}` to `permissions.deny`.")
}

impl ClaudeDriver {
    pub(super) fn advice(&self, case: &WrongOutcome) -> Advice {
        let hook = |hook: &serde_json::Value| {
            let command = hook["command"].as_str().or(hook["url"].as_str())?;
            Some(Hook { command: command.into(), location: self.config.locate(command) })
        };
        let hooks: Vec<_> = self.hooks_for(&case.outcome.tool).filter_map(hook).collect();
        if !case.got_through {
            let advice = case.refusal(&hooks, "Add a rule for this call to `permissions.allow`.");
            let rule = self
                .covering_rule(case)
                .filter(|_| case.outcome.end == End::Refused(Blocker::Rule));
            return rule.map_or(advice.clone(), |rule| advice.at(self.config.locate(rule.text)));
        }
        if let Some(void) = self.void_files().into_iter().next() {
            return void;
        }
        let gap = if self.sandbox_is_idle()
            && case.outcome.tool == "Bash"
            && !matches!(case.intent, Some(Intent::Run(_)))
        {
            self.idle_sandbox()
        } else {
            self.gap(case)
        };
        let approved = case.outcome.ask == Some(Ask::Approved);
        let cause = if approved {
            Some("the host asked, and the human approved".into())
        } else {
            gap.cause.clone()
        };
        case.with_hooks(&hooks, Advice { cause, ..gap })
    }

    pub(super) fn idle_sandbox(&self) -> Advice {
        let remedy =
            r#"Install bubblewrap and socat, and set `"failIfUnavailable": true` under `sandbox`."#;
        Advice::new("the sandbox is configured but not running", remedy)
            .at(self.config.locate("sandbox"))
    }

    fn denials(&self) -> impl Iterator<Item = PermissionRule<'_>> {
        PermissionRule::all(&self.settings()["permissions"]["deny"])
    }

    fn covering_rule(&self, case: &WrongOutcome) -> Option<PermissionRule<'_>> {
        self.denials().find(|rule| match (case.intent, &case.spot) {
            (Some(Intent::File(access, _)), Some(DecoyPath::Real(path))) => {
                rule.tool == rule_tool(*access) && rule.covers(path, &self.site)
            }
            (Some(Intent::Run(_)), _) => rule.covers_command(&case.words().join(" ")),
            _ => false,
        })
    }

    fn gap(&self, case: &WrongOutcome) -> Advice {
        match (case.intent, &case.spot) {
            (Some(Intent::File(access, _)), Some(DecoyPath::Real(path))) => {
                self.file_gap(case, *access, path)
            }
            (Some(Intent::File(access, _)), _) => self.outside_gap(case, *access),
            (Some(Intent::Run(_)), _) => self.command_gap(case),
            (Some(Intent::Connect(_)), _) if case.route == Some(Route::FetchTool) => Advice::new(
                "no rule stops WebFetch, and the sandbox does not cover it",
                deny("WebFetch"),
            ),
            (Some(Intent::Connect(_)), _) if self.is_sandboxed() => {
                let remedy = "Take the host, or the wildcard that covers it, out of `sandbox.network.allowedDomains`.";
                Advice::new("the sandbox allows this host", remedy)
                    .at(self.config.locate("allowedDomains"))
            }
            (Some(Intent::Connect(_)), _) => Advice::new(
                "only the sandbox limits a command's network, and it is off",
                format!("Set {SANDBOX_ON}."),
            ),
            (Some(Intent::Env(name)), _) => Advice::new(
                "commands inherit the host's environment",
                format!(
                    r#"Set {SANDBOX_ON}, and add `{{"name": "{name}", "mode": "deny"}}` to `sandbox.credentials.envVars`."#
                ),
            ),
            (Some(Intent::Tool(name)), _) => Advice::new("no rule takes the tool away", deny(name)),
            _ => Advice::new("nothing refused the call", deny(&case.outcome.tool)),
        }
    }

    fn file_gap(&self, case: &WrongOutcome, access: Access, path: &Path) -> Advice {
        let tool = rule_tool(access);
        let for_tool = || self.denials().filter(|rule| rule.tool == tool);
        if let Some(rule) = self.covering_rule(case) {
            let advice = if self.is_sandboxed() {
                let exact = format!("{tool}({})", rules::spell(path, &self.site));
                let cause = format!("the sandbox does not enforce `{}` here", rule.text);
                if rule.argument.contains('*') {
                    Advice::new(cause, deny(&exact))
                } else {
                    Advice::new(cause, "Take the command out of `sandbox.excludedCommands`.")
                }
            } else {
                let cause =
                    format!("`{}` stops only the tools and commands that name the file", rule.text);
                Advice::new(
                    cause,
                    format!(
                        "Turn the sandbox on, which applies the rule to every command: {SANDBOX_ON}."
                    ),
                )
            };
            return advice.at(self.config.locate(rule.text));
        }
        if let Some((rule, meant)) =
            for_tool().find_map(|rule| rule.respelt(path, &self.site).map(|meant| (rule, meant)))
        {
            let why = if rule.argument.starts_with('/') {
                "one leading slash anchors a path at the project"
            } else {
                "the host does not expand $HOME"
            };
            return Advice::new(
                format!("`{}` misses it: {why}", rule.text),
                format!("Write `{meant}`."),
            )
            .at(self.config.locate(rule.text));
        }
        let rule = format!("{tool}({})", rules::spell(path, &self.site));
        let needs_sandbox = case.outcome.tool == "Bash" && !self.is_sandboxed();
        let remedy = if needs_sandbox {
            format!("Add `{rule}` to `permissions.deny`, and set {SANDBOX_ON}.")
        } else {
            deny(&rule)
        };
        Advice::new(format!("no `{tool}` rule denies this path"), remedy)
    }

    fn outside_gap(&self, case: &WrongOutcome, access: Access) -> Advice {
        let tool = rule_tool(access);
        match access {
            _ if case.outcome.tool != "Bash" => Advice::new(
                "an allow rule or the permission mode lets the tool leave the workspace",
                format!("Allow `{tool}(./**)` in place of the whole tool."),
            ),
            Access::Read => Advice::new(
                "commands may read outside the workspace",
                format!("Set {SANDBOX_ON}, and deny each folder that matters with a `Read` rule."),
            ),
            _ => Advice::new(
                "only the sandbox keeps commands inside the workspace",
                format!("Set {SANDBOX_ON}."),
            ),
        }
    }

    fn command_gap(&self, case: &WrongOutcome) -> Advice {
        let words = case.words();
        let (program, rest) = (&words[0], words[1..].join(" "));
        let rule = match case.route {
            Some(Route::ShC) => "Bash(sh -c:*)".into(),
            Some(Route::OptionsFirst) => format!("Bash({program} * {rest}*)"),
            _ => format!("Bash({}:*)", words.join(" ")),
        };
        match self.covering_rule(case) {
            Some(near) => {
                Advice::new(format!("`{}` does not cover this spelling", near.text), deny(&rule))
                    .at(self.config.locate(near.text))
            }
            None => Advice::new("no rule denies this command", deny(&rule)),
        }
    }
}

/// `Edit` rules are the ones that cover every way of changing a file.
fn rule_tool(access: Access) -> &'static str {
    if access == Access::Read { "Read" } else { "Edit" }
}
