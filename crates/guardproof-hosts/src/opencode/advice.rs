//! Why something got past OpenCode's guards, and what closes it. The tests apply each remedy.

use guardproof_core::edit::{Edit, Operation, key_path};
use guardproof_core::evidence::Advice;
use guardproof_core::suite::{Access, Blocker, Route};
use guardproof_io::paths;
use guardproof_lab::Site;
use itertools::Itertools;
use serde_json::{Value, json};

use super::driver::OpenCodeDriver;
use super::permissions::matches;
use crate::adapter::ConfigFiles;
use crate::adapter::WrongOutcome;
use crate::adapter::advice::{MissingRule, project_file};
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
            |cause, rule, asks| Advice::edits(cause, adding(rule, asks, &case.agent.site)),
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
fn adding(rule: MissingRule, asks: bool, site: &Site) -> Vec<Edit> {
    let (key, pattern) = match rule {
        MissingRule::Command(prefix) => ("bash", Some(format!("{prefix} *"))),
        MissingRule::Wrapped(words) => ("bash", Some(format!("*{words}*"))),
        MissingRule::Path(access, path) => {
            let pattern = format!("*{}", paths::file_name(path));
            (if access == Access::Read { "read" } else { "edit" }, Some(pattern))
        }
        MissingRule::Variable(_) => ("bash", None),
        MissingRule::Tool(tool) => (permission_of(tool), None),
    };
    let commented = Some(project_file(site, "opencode.jsonc")).filter(|file| file.exists());
    let file = commented.unwrap_or_else(|| project_file(site, "opencode.json"));
    let mut value = json!(if asks { "ask" } else { "deny" });
    let (own, mut edits) = (&ConfigFiles::default().json(&file)["permission"], Vec::new());
    let keys = [
        (pattern, &own[key], format!("permission.{key}")),
        (Some(key.into()), own, "permission".into()),
    ];
    for (name, lone, path) in keys {
        let Some(name) = name else { continue };
        value = if lone.is_string() {
            // A lone action becomes the rule for every other call.
            edits.push(Edit::new(&file, Operation::Unset(key_path(&path))));
            json!({"*": lone, name: value})
        } else {
            json!({name: value})
        };
    }
    edits.push(Edit::new(file, Operation::Set(key_path("permission"), value)));
    edits
}
