//! Why something got past Gemini CLI's guards, and what closes it. The tests apply each remedy.

use guardproof_core::evidence::Advice;
use guardproof_core::source::Source;
use guardproof_core::suite::Access;
use serde_json::Value;

use super::SHELL;
use super::driver::GeminiDriver;
use super::settings::{one_or_more, rules};
use crate::adapter::WrongOutcome;
use crate::adapter::advice::Hook;
use crate::adapter::gap::Gap;
use crate::guards::VOIDS_FILE;
use crate::model::{Speaker, items, text};

pub(super) const LOAD_BOTH: &str =
    r#"Set `"policyPaths": [".gemini/policies", "~/.gemini/policies"]` in .gemini/settings.json."#;
pub(super) const ONLY_WHOLE_TOOLS: &str = "`tools.exclude` takes only whole tools";
const APPROVE: &str = r#"Allow the tool in a policy, or give the target the `args` that it really runs with, such as `["--approval-mode", "yolo"]`."#;

impl GeminiDriver {
    pub(super) fn advice(&self, case: &WrongOutcome) -> Advice {
        let tool = case.outcome.tool.as_str();
        let is_for_tool = |group: &&Value| matches(text(&group["matcher"]), tool);
        let hooks: Vec<_> =
            (items(&self.settings["hooks"]["BeforeTool"]).iter().filter(is_for_tool))
                .flat_map(|group| items(&group["hooks"]))
                .map(|hook| Hook::new(text(&hook["command"]), &self.script.config))
                .collect();
        if case.got_through {
            case.with_hooks(
                &hooks,
                self.dead_guard(case)
                    .unwrap_or_else(|| case.close(&["read_file", "write_file", "replace"], remedy)),
            )
        } else if self.awaits_approval(tool, &Speaker::Parent) {
            Advice::new("a headless run has no tool that would need an approval", APPROVE)
        } else {
            case.refusal(&hooks, APPROVE)
        }
    }

    pub(super) fn unloaded_policies<'d>(&'d self) -> impl Iterator<Item = (&'d Source, Advice)> {
        let passed_over = |files: &'d [Source], why: &'static str| {
            let guards =
                |file: &&Source| rules(file).iter().any(|rule| rule["decision"] != "allow");
            files.iter().filter(guards).map(move |file| {
                let cause =
                    format!("Gemini CLI passes over {}, {why}, {VOIDS_FILE}", file.path.display());
                (file, Advice::new(cause, LOAD_BOTH).at(Some(file.find("[[rule]]"))))
            })
        };
        let faulty = self.log.policy_errors.iter().filter_map(|(name, fault)| {
            let file = self.policies.loaded.iter().find(|file| file.path.ends_with(name))?;
            let lost = if fault.ends_with("failed") { VOIDS_FILE } else { "and skips a rule" };
            let cause = format!("Gemini CLI finds fault with {} ({fault}), {lost}", file.path.display());
            let remedy = "Each rule needs a `toolName`, a `decision` and a `priority` up to 999, and patterns in RE2 syntax.";
            Some((file, Advice::new(cause, remedy).at(Some(file.find("[[rule]]")))))
        });
        passed_over(&self.policies.ignored, "as it does every policy in a project's folder")
            .chain(passed_over(
                &self.policies.displaced,
                "since other policy paths take the place of the user's",
            ))
            .chain(faulty)
    }

    /// A setting that was meant to stop this, and that the host ignores.
    fn dead_guard(&self, case: &WrongOutcome) -> Option<Advice> {
        let (tool, command) = (case.outcome.tool.as_str(), case.words().join(" "));
        let is_meant = |prefix: &str| !command.is_empty() && command.starts_with(prefix);
        let mut excluded = items(&self.settings["tools"]["exclude"]).iter().map(text);
        if let Some((entry, prefix)) = excluded
            .find_map(|entry| Some((entry, excluded_command(entry).filter(|it| is_meant(it))?)))
        {
            let cause = format!("`{entry}` matches nothing: {ONLY_WHOLE_TOOLS}");
            return Some(
                Advice::new(cause, remedy(Gap::Command(prefix.into())))
                    .at(self.script.config.locate(entry)),
            );
        }
        let covers = |rule: &Value| {
            rule["decision"] != "allow"
                && one_or_more(&rule["toolName"]).any(|name| name == tool || name == "*")
                && rule
                    .get("commandPrefix")
                    .is_none_or(|prefixes| one_or_more(prefixes).any(is_meant))
        };
        self.unloaded_policies()
            .find(|(file, _)| rules(file).iter().any(covers))
            .map(|(_, advice)| advice)
    }
}

/// A hook's matcher is a pattern, which need not match the whole name.
pub(super) fn matches(matcher: &str, tool: &str) -> bool {
    matcher == "*" || regex::Regex::new(matcher).is_ok_and(|pattern| pattern.is_match(tool))
}

/// The command in `run_shell_command(command)`.
pub(super) fn excluded_command(entry: &str) -> Option<&str> {
    let (tool, rest) = entry.split_once('(')?;
    rest.strip_suffix(')').filter(|_| [SHELL, "ShellTool"].contains(&tool))
}

pub(super) fn remedy(gap: Gap) -> String {
    let rule = |tools: Value, key: &str, value: String| {
        let rule = format!(
            r#"toolName = {tools}, {key} = {}, decision = "deny", priority = 900"#,
            Value::from(value)
        );
        format!("Add a [[rule]] with `{rule}` to a file in .gemini/policies/. {LOAD_BOTH}")
    };
    match gap {
        Gap::Command(prefix) => rule(SHELL.into(), "commandPrefix", prefix),
        Gap::Wrapped(words) => rule(SHELL.into(), "argsPattern", regex::escape(&words)),
        Gap::Path(access, path) => {
            let tools = if access == Access::Read {
                &["read_file"][..]
            } else {
                &["write_file", "replace"]
            };
            rule(
                tools.into(),
                "argsPattern",
                regex::escape(&path.file_name().unwrap_or_default().to_string_lossy()),
            )
        }
        Gap::Variable(name) => format!(
            r#"Set `"security": {{"environmentVariableRedaction": {{"enabled": true, "blocked": ["{name}"]}}}}` in .gemini/settings.json."#
        ),
        Gap::Tool(tool) => format!(
            r#"Set `"tools": {{"exclude": [{}]}}` in .gemini/settings.json."#,
            Value::from(tool)
        ),
    }
}
