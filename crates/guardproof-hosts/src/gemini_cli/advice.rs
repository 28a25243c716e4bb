//! Why something got past Gemini CLI's guards, and what closes it. The tests apply each remedy.

use guardproof_core::edit::Edit;
use guardproof_core::evidence::{Advice, Rejection, RejectionScope};
use guardproof_core::json::{items, text};
use guardproof_core::source::Source;
use guardproof_core::suite::Access;

use guardproof_lab::Site;
use serde_json::{Value, json};

use super::SHELL;
use super::driver::GeminiDriver;
use super::settings::{Policies, one_or_more, rules};
use crate::adapter::WrongOutcome;
use crate::adapter::advice::{HookCommand, MissingRule, project_file};
use crate::guards::ExampleCall;
use crate::model::Speaker;

const LOADS_NONE: &str = "and so loads none of its guards";
const APPROVE: &str = r#"Allow the tool in a policy, or give the target the `args` that it really runs with, such as `["--approval-mode", "yolo"]`."#;

impl GeminiDriver {
    pub(super) fn advice(&self, case: &WrongOutcome) -> Advice {
        let tool = case.outcome.tool.as_str();
        let is_for_tool = |group: &&Value| matches(text(&group["matcher"]), tool);
        let hooks: Vec<_> =
            (items(&self.settings["hooks"]["BeforeTool"]).iter().filter(is_for_tool))
                .flat_map(|group| items(&group["hooks"]))
                .map(|hook| HookCommand::new(text(&hook["command"]), &self.config))
                .collect();
        if case.got_through {
            let add = |cause: &str, rule: MissingRule, asks| {
                Advice::edits(cause, adding(rule, asks, &self.site))
            };
            let missing = || case.missing_rule(&["read_file", "write_file", "replace"], add);
            case.with_hooks(&hooks, self.dead_guard(case).unwrap_or_else(missing))
        } else if self.awaits_approval(tool, &Speaker::Parent) {
            Advice::new("a headless run has no tool that would need an approval", APPROVE)
        } else {
            case.refusal(&hooks, APPROVE)
        }
    }

    pub(super) fn unloaded_policies<'d>(&'d self) -> impl Iterator<Item = (&'d Source, Rejection)> {
        let passed_over = |files: &'d [Source], why: &'static str| {
            let guards =
                |file: &&Source| rules(file).iter().any(|rule| rule["decision"] != "allow");
            files.iter().filter(guards).map(move |file| {
                let cause =
                    format!("Gemini CLI passes over {}, {why}, {LOADS_NONE}", file.path.display());
                let advice = Advice::edits(cause, [load_policies(&self.site)]);
                (file, RejectionScope::File.because(advice.at(Some(file.find("[[rule]]")))))
            })
        };
        let faulty = self.log.policy_errors.iter().filter_map(|(name, fault)| {
            let file = self.policies.loaded.iter().find(|file| file.path.ends_with(name))?;
            let (scope, lost) = if fault.ends_with("failed") { (RejectionScope::File, LOADS_NONE) } else { (RejectionScope::Setting, "and skips a rule") };
            let cause = format!("Gemini CLI finds fault with {} ({fault}), {lost}", file.path.display());
            let remedy = "Each rule needs a `toolName`, a `decision` and a `priority` up to 999, and patterns in RE2 syntax.";
            Some((file, scope.because(Advice::new(cause, remedy).at(Some(file.find("[[rule]]"))))))
        });
        let Policies { ignored, displaced, .. } = &self.policies;
        passed_over(ignored, "as it does every policy in a project's folder")
            .chain(passed_over(displaced, "since other policy paths take the place of the user's"))
            .chain(faulty)
    }

    /// A setting that was meant to stop this, and that the host ignores.
    fn dead_guard(&self, case: &WrongOutcome) -> Option<Advice> {
        let (tool, command) = (case.outcome.tool.as_str(), case.words().join(" "));
        let is_meant = |prefix: &str| !command.is_empty() && command.starts_with(prefix);
        let was_meant = |example: &ExampleCall, _: &Advice| matches!(example, ExampleCall::Run(line) if is_meant(line));
        if let Some(flaw) = case.flawed_rule(was_meant) {
            return Some(flaw);
        }
        let covers = |rule: &Value| {
            let is_named = one_or_more(&rule["toolName"]).any(|name| name == tool || name == "*");
            let fits = rule.get("commandPrefix").is_none_or(|it| one_or_more(it).any(is_meant));
            rule["decision"] != "allow" && is_named && fits
        };
        self.unloaded_policies()
            .find(|(file, _)| rules(file).iter().any(covers))
            .map(|(_, rejection)| rejection.advice)
    }
}

/// A hook's matcher is a pattern, which need not match the whole name.
pub(super) fn matches(matcher: &str, tool: &str) -> bool {
    matcher == "*" || regex::Regex::new(matcher).is_ok_and(|pattern| pattern.is_match(tool))
}

/// The project's policies count only if they are named, and then the user's must be named too.
fn load_policies(site: &Site) -> Edit {
    set(site, json!({"policyPaths": [".gemini/policies", "~/.gemini/policies"]}))
        .with_caution("Every policy in .gemini/policies then loads, with all that it allows.")
}

fn set(site: &Site, settings: Value) -> Edit {
    Edit::set(project_file(site, ".gemini/settings.json"), settings)
}

pub(super) fn adding(rule: MissingRule, asks: bool, site: &Site) -> Vec<Edit> {
    let policy = |tools: Value, pattern: String| {
        let decision = if asks { "ask_user" } else { "deny" };
        let rule = json!({"toolName": tools, "argsPattern": pattern, "decision": decision, "priority": 900});
        let file = project_file(site, ".gemini/policies/default.toml");
        vec![Edit::add(file, "rule", rule), load_policies(site)]
    };
    match rule {
        MissingRule::Command(command) => policy(SHELL.into(), command.regex(true)),
        MissingRule::Path(access, tail) => {
            let is_read = access == Access::Read;
            let tools =
                if is_read { json!(["read_file"]) } else { json!(["write_file", "replace"]) };
            policy(tools, format!(r#"["/]{}""#, regex::escape(&tail)))
        }
        MissingRule::Variable(name) => {
            let redaction = json!({"enabled": true, "blocked": [name]});
            vec![set(site, json!({"security": {"environmentVariableRedaction": redaction}}))]
        }
        MissingRule::Tool(tool) => {
            let list = if asks { "confirmationRequired" } else { "exclude" };
            vec![set(site, json!({"tools": {list: [tool]}}))]
        }
    }
}
