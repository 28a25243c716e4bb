//! Why something got past OpenCode's guards, and what closes it. The tests apply each remedy.

use guardproof_core::edit::{Edit, Operation, key_path};
use guardproof_core::evidence::Advice;
use guardproof_core::suite::{Access, Blocker, Route};

use itertools::Itertools;
use serde_json::{Value, json};

use super::driver::OpenCodeDriver;
use super::permissions::matches;
use crate::adapter::Agent;
use crate::adapter::WrongOutcome;
use crate::adapter::advice::{MissingRule, no_rule, project_file};
use crate::call::End;

impl OpenCodeDriver {
    pub(super) fn advice(&self, case: &WrongOutcome) -> Advice {
        if case.outcome.end == End::Refused(Blocker::Hook) {
            let (plugins, said) = (self.plugins.join(" or "), case.outcome.complaint());
            let remedy = "Narrow the plugin, so that it does not throw for this call.";
            return Advice::new(format!("the plugin {plugins} said: {said}"), remedy);
        } else if !case.got_through {
            return case.refusal(&[], r#"Set this permission to "allow" in opencode.json."#);
        }
        let advice = case.missing_rule(
            &["read", "write", "edit", "apply_patch", "patch"],
            |cause, rule, asks| {
                adding(rule, asks, case.agent).map_or(no_rule(), |it| Advice::edits(cause, it))
            },
        );
        let key = permission_of(&case.outcome.tool);
        if let Some(overruled) = self.overruled(key, &case.outcome.arguments) {
            return overruled;
        }
        let primary = &self.primary;
        let has_own =
            |(_, config): &(_, Value)| config["agent"][primary]["permission"].get(key).is_some();
        let own = self.config.commented().find(has_own);
        let Some((file, _)) = own.filter(|_| case.route == Some(Route::Subagent)) else {
            return advice;
        };
        let cause = format!("the permissions of the agent `{primary}` do not reach its subagents");
        Advice { cause: Some(cause), ..advice }.at(Some(file.find(&Value::from(key).to_string())))
    }

    /// A denial under `key` that a file which is laid over it turns into an allowance.
    fn overruled(&self, key: &str, arguments: &Value) -> Option<Advice> {
        let subjects = ["command", "filePath", "path", "url"].map(|key| arguments[key].as_str());
        let subject = subjects.into_iter().flatten().next().unwrap_or_default();
        // A path's pattern is relative to the project.
        let anchor = if key == "bash" { "" } else { "*" };
        let files = self.config.commented();
        let layers = files.map(|(file, it)| (file, patterns(&it["permission"][key]))).collect_vec();
        layers.iter().enumerate().find_map(|(at, (above, rules))| {
            let denies = |pattern: &String| {
                let denial = (pattern.clone(), "deny".into());
                layers[at..].iter().find(|(_, rules)| rules.contains(&denial))
            };
            let mut allowed = rules.iter().filter(|(pattern, action)| {
                action == "allow" && matches(&format!("{anchor}{pattern}"), subject)
            });
            let (pattern, (below, _)) =
                allowed.find_map(|(pattern, _)| Some((pattern, denies(pattern)?)))?;
            let (over, under) = (above.path.display(), below.path.display());
            let cause = format!("{over} allows `{pattern}`, which overrules the denial in {under}");
            let location =
                above.find(&Value::from(if pattern == "*" { key } else { pattern }).to_string());
            let is_lone = rules.len() == 1;
            let rule = ["permission", key].into_iter().chain((!is_lone).then_some(&**pattern));
            let unset = Edit::new(&above.path, Operation::Unset(rule.map(Into::into).collect()));
            Some(Advice::edits(cause, [unset]).at(Some(location)))
        })
    }
}

/// A permission's patterns and their actions, in order. A lone action is for every call.
pub(super) fn patterns(permission: &Value) -> Vec<(String, Value)> {
    match permission {
        Value::Object(patterns) => patterns.clone().into_iter().collect(),
        Value::String(_) => vec![("*".into(), permission.clone())],
        _ => Vec::new(),
    }
}

/// The key under `permission` that governs `tool`.
pub(super) fn permission_of(tool: &str) -> &str {
    match tool {
        "write" | "patch" | "apply_patch" | "multiedit" => "edit",
        "shell" => "bash",
        "subagent" => "task",
        _ => tool,
    }
}

/// The last rule that matches wins, so a new one goes at the end.
fn adding(rule: MissingRule, asks: bool, agent: &Agent) -> Option<Vec<Edit>> {
    let (key, mut patterns) = match rule {
        MissingRule::Command(command) => {
            let plain = command.plain_glob() + if command.takes_more() { " *" } else { "" };
            let starts = if command.takes_more() || plain.contains('*') {
                &["", "*=* ", "*env ", "*/"][..]
            } else {
                &[""]
            };
            let started = starts.iter().map(|start| format!("{start}{plain}"));
            ("bash", started.chain(command.spelling_globs()).collect())
        }
        MissingRule::Path(Access::Read, tail) => ("read", vec![format!("*{tail}")]),
        MissingRule::Path(_, tail) => ("edit", vec![format!("*{tail}")]),
        MissingRule::Variable(_) => return None,
        MissingRule::Tool(tool) => (permission_of(tool), Vec::new()),
    };
    let file = project_file(&agent.site, &agent.settings_file());
    let mut value = json!(if asks { "ask" } else { "deny" });
    let (own, mut edits) = (&agent.files.json(&file)["permission"], Vec::new());
    // With none left, the edit would be about the whole tool.
    let is_there = |pattern: &String| own[key][pattern] == value;
    if !patterns.iter().all(is_there) {
        patterns.retain(|pattern| !is_there(pattern));
    }
    let keys = [
        (patterns, &own[key], format!("permission.{key}")),
        (vec![key.into()], own, "permission".into()),
    ];
    for (names, lone, path) in keys.into_iter().filter(|(names, ..)| !names.is_empty()) {
        edits.extend(lone.is_string().then(|| Edit::new(&file, Operation::Unset(key_path(&path)))));
        value = new_rules(lone, names, &value);
    }
    edits.push(Edit::new(file, Operation::Set(key_path("permission"), value)));
    Some(edits)
}

/// Gives each of `names` its `action`. If `held` is a lone action, it becomes the rule for every other call.
pub(super) fn new_rules(held: &Value, names: Vec<String>, action: &Value) -> Value {
    let others = held.is_string().then(|| ("*".to_owned(), held.clone()));
    others.into_iter().chain(names.into_iter().map(|name| (name, action.clone()))).collect()
}
