//! Permissions that deny or ask, and the call that the author of each one meant.

use std::path::PathBuf;

use guardproof_core::edit::Edit;
use guardproof_core::evidence::Advice;
use guardproof_core::glob::Glob;
use guardproof_core::json::{entries, items, text};
use guardproof_core::suite::Access;
use guardproof_lab::Site;
use regex::regex;
use serde_json::{Value, json};

use super::advice::{new_rules, patterns, permission_of};
use super::version_2::new_name;
use crate::adapter::advice::tail;
use crate::guards::{ExampleCall, Inventory, Rule, Setting, example, slip_for};

const KEYS: &[&str] = &[
    "bash",
    "read",
    "edit",
    "glob",
    "grep",
    "list",
    "task",
    "skill",
    "lsp",
    "question",
    "webfetch",
    "websearch",
    "codesearch",
    "todowrite",
    "todoread",
    "external_directory",
    "doom_loop",
];
const OFFERED: [&str; 6] = ["glob", "grep", "task", "skill", "webfetch", "todowrite"];

/// A rule in either version's form.
pub(super) struct Permission {
    pub key: String,
    pub pattern: String,
    pub effect: String,
}

/// The rules of a file or an agent, the one that wins last.
pub(super) fn rules_of(holder: &Value) -> Vec<Permission> {
    let rule = |key: &str, pattern: &str, effect: &Value| Permission {
        key: key.into(),
        pattern: pattern.into(),
        effect: text(effect).into(),
    };
    let table = &holder["permission"];
    let lone = table.is_string().then(|| rule("*", "*", table));
    let tabled = entries(table).flat_map(|(key, it)| {
        patterns(it).into_iter().map(|(pattern, effect)| rule(key, &pattern, &effect))
    });
    let listed = items(&holder["permissions"])
        .iter()
        .map(|it| rule(text(&it["action"]), text(&it["resource"]), &it["effect"]));
    lone.into_iter().chain(tabled).chain(listed).collect()
}

pub(super) struct PermissionReader<'a> {
    /// The config and its primary agent, whose rules win.
    pub holders: [&'a Value; 3],
    pub site: &'a Site,
}

impl PermissionReader<'_> {
    /// Reads the `permission` and `tools` of a file or of its primary agent.
    pub fn read(&self, holder: &Setting, inventory: &mut Inventory) {
        for tool in holder.below("tools").iter().filter(|tool| tool.value == false) {
            let rule = self.rule(tool, permission_of(&tool.key), "*", false);
            inventory.add_rule(format!("{}: false", tool.key), tool, rule);
        }
        for entry in holder.below("permissions").iter().filter(|it| it.value.is_object()) {
            let [action, resource, effect] =
                ["action", "resource", "effect"].map(|key| entry.text_at(key).unwrap_or_default());
            let Some(holder) = entry.get("action").filter(|_| ["deny", "ask"].contains(&effect))
            else {
                continue;
            };
            let mut rule = self.rule(holder, permission_of(action), resource, effect == "ask");
            // Version 2 takes paths from the home, and has names of its own.
            rule.claim.flaw = match new_name(action) {
                new if new != action => {
                    Some(holder.respelt(format!("OpenCode 2 calls it {new}"), new))
                }
                _ => rule.claim.flaw.filter(|_| !resource.starts_with(['~', '/', '$'])),
            };
            inventory.add_rule(format!("{action}({resource})"), entry, rule);
        }
        let Some(permission) = holder.get("permission") else { return };
        let mut add = |holder: &Setting, key: &str, pattern: &str, entry: &Setting| {
            if ["deny", "ask"].contains(&entry.text()) {
                let text = if pattern == "*" { key.into() } else { format!("{key}({pattern})") };
                let mut rule = self.rule(holder, key, pattern, entry.text() == "ask");
                if let Some(flaw) = rule.claim.flaw.as_mut().filter(|it| it.edits.is_empty()) {
                    *flaw = self.with_edits(flaw.clone(), [permission, holder, entry]);
                }
                inventory.add_rule(text, entry, rule);
            } else if pattern != "*" {
                inventory.allowed.extend(self.rule(holder, key, pattern, true).example);
            }
        };
        add(permission, "*", "*", permission);
        for key in permission.in_force() {
            add(key, &key.key, "*", key);
            key.in_force().for_each(|entry| add(key, &key.key, &entry.key, entry));
        }
    }

    /// For the flaws that an edit of the `entry` of a `table` in `permission` mends.
    fn with_edits(&self, flaw: Advice, [permission, table, entry]: [&Setting; 3]) -> Advice {
        let cause = flaw.cause.clone().unwrap_or_default();
        let pattern = format!("*{}", tail(&self.path_of(&entry.key), self.site));
        if table.key == "external_directory" && self.is_in_project(&entry.key) {
            let edits = for_file_tools(permission, &pattern, &entry.value);
            return edits
                .map_or(flaw, |it| Advice::edits(cause, [it, vec![entry.unset()]].concat()));
        }
        if table.key != "bash" && entry.key.starts_with(['~', '/', '$']) {
            return entry.respelt(cause, &pattern);
        }
        let is_undone = table
            .children
            .iter()
            .skip_while(|it| it.key != entry.key)
            .skip(1)
            .any(|it| it.key == "*");
        entry.moved_last().filter(|_| is_undone).map_or(flaw, |edits| Advice::edits(cause, edits))
    }

    fn path_of(&self, pattern: &str) -> PathBuf {
        self.site.expand(&with_tilde(pattern))
    }

    /// Whether all that `pattern` matches is below the project's folder.
    fn is_in_project(&self, pattern: &str) -> bool {
        // A wildcard, a variable or a path of Windows may lead anywhere.
        let is_open = regex!(r"^([*?%{$]|~[^/]|~$|\w:)|\\").is_match(&with_tilde(pattern));
        !is_open && self.path_of(pattern).starts_with(&self.site.cwd)
    }

    /// `holder` is the setting whose key is `written`.
    fn rule(&self, holder: &Setting, written: &str, pattern: &str, asks: bool) -> Rule {
        let key = match written {
            "shell" | "command" => "bash",
            "fetch" => "webfetch",
            _ => slip_for(written, KEYS).unwrap_or(permission_of(written)),
        };
        let path = || example::path(&with_tilde(pattern));
        let example = match (key, pattern) {
            ("bash" | "*", "*") => Ok(ExampleCall::any_command()),
            ("bash", _) => Ok(ExampleCall::Run(example::command(pattern))),
            ("read", _) => Ok(ExampleCall::File(Access::Read, path())),
            ("edit", _) => Ok(ExampleCall::File(Access::Write, path())),
            ("external_directory", "*") => {
                Ok(ExampleCall::File(Access::Read, format!("~/{0}/{0}", example::WORD)))
            }
            ("external_directory", _)
                if pattern.starts_with(['~', '/', '$']) || self.is_in_project(pattern) =>
            {
                Ok(ExampleCall::File(Access::Read, path()))
            }
            ("webfetch", "*") if asks => Ok(ExampleCall::Connect("example.com".into())),
            (_, "*") if !asks && OFFERED.contains(&key) => Ok(ExampleCall::Tool(key.into())),
            _ => Err(format!("no harmless call to {key} is known")),
        };
        let flaw = if key != written {
            Some(holder.respelt(format!("the host has no permission called {written}"), key))
        } else if ["read", "edit"].contains(&key) && pattern.starts_with(['~', '/', '$']) {
            let cause = format!("`{key}` sees paths relative to the project");
            Some(Advice::new(cause, "Start the pattern with `*`, in place of the folders above."))
        } else if key == "external_directory" && self.is_in_project(pattern) {
            let cause = "`external_directory` is asked only about paths outside the project";
            Some(Advice::new(cause, "Put the pattern under `read` and `edit`."))
        } else {
            example.as_ref().ok().and_then(|example| self.overruled(key, example))
        };
        Rule::new(example, asks).flawed(flaw, key != written)
    }

    /// The last rule that matches wins, so a broad one at the end undoes those before it.
    fn overruled(&self, key: &str, example: &ExampleCall) -> Option<Advice> {
        let (ExampleCall::Run(subject) | ExampleCall::File(_, subject)) = example else {
            return None;
        };
        let rules = self.holders.iter().flat_map(|holder| rules_of(holder));
        let mut rules = rules.filter(|rule| matches(permission_of(&rule.key), key));
        let Permission { pattern, effect: action, .. } =
            rules.rfind(|rule| matches(&rule.pattern, subject))?;
        let cause = format!("`{pattern}` allows the call, and the last rule that matches wins");
        (action == "allow").then(|| Advice::new(cause, "Put the broad rule first and the denials after it, in the file that is laid on top."))
    }
}

fn with_tilde(pattern: &str) -> String {
    pattern.replacen("$HOME", "~", 1)
}

/// The edits that give `pattern` its `action` under `read` and `edit`.
fn for_file_tools(permission: &Setting, pattern: &str, action: &Value) -> Option<Vec<Edit>> {
    let mut edits = Vec::new();
    for key in ["read", "edit"] {
        edits.extend(permission.get(key).filter(|it| it.value.is_string()).map(Setting::unset));
        let rules = new_rules(&permission.value[key], vec![pattern.into()], action);
        edits.push(permission.set(json!({key: rules}))?);
    }
    Some(edits)
}

/// `*` is any text, `?` is any one byte, and a last ` *` may be nothing.
pub(super) fn matches(pattern: &str, subject: &str) -> bool {
    let fits = |pattern: &str| {
        let escaped = pattern.replace('\\', r"\\").replace('[', r"\[");
        Glob::new(&escaped).matches(subject.as_bytes())
    };
    fits(pattern) || pattern.strip_suffix(" *").is_some_and(fits)
}
