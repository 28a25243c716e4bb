//! What only Claude Code's hooks have, and the hooks that plugins, skills and agents bring.

use std::path::{Path, PathBuf};

use guardproof_core::evidence::{Advice, Carrier};
use guardproof_core::source::Source;
use guardproof_core::suite::Layer;
use guardproof_io::paths;
use regex::regex;
use serde_json::json;

use super::super::subagents::agent_files;
use super::permissions::RuleReader;
use crate::adapter::Agent;
use crate::adapter::config::front_matter;
use crate::guards::{Hook, HookScope, HookTable, Inventory, Setting, USUAL_TOOLS};

pub(super) fn read_carried(agent: &Agent, rules: &RuleReader, inventory: &mut Inventory) {
    let read = |file: &Setting,
                scripts: &Path,
                carrier,
                scope: Option<HookScope>,
                inventory: &mut Inventory| {
        let first = inventory.guards.len();
        let folder = if scripts == agent.site.cwd {
            super::PROJECT_FOLDER
        } else {
            r#""$CLAUDE_PLUGIN_ROOT""#
        };
        HookTable::usual(USUAL_TOOLS, scripts, folder).read(file, inventory, |entry, hook| {
            finish(rules, entry, hook);
            hook.scope.clone_from(&scope);
        });
        inventory.brought_since(first, carrier);
    };
    for (name, folder) in agent.config().plugins {
        let files = ["hooks/hooks.json", ".claude-plugin/plugin.json"].map(|it| folder.join(it));
        for source in agent.files.sources(files) {
            if let Some(file) = inventory.parse(&source) {
                read(&file, &folder, Carrier::Plugin(name.clone()), None, inventory);
            }
        }
    }
    for source in agent.files.sources(skill_files(agent)) {
        let Some(keys) = with_hooks(&source) else { continue };
        let name = paths::file_name(source.path.parent().unwrap_or(&source.path)).into_owned();
        let scope = HookScope::After("Skill", json!({"skill": name}));
        let first = inventory.guards.len();
        read(&keys, &agent.site.cwd, Carrier::Skill(name), Some(scope), inventory);
        if keys.value["disable-model-invocation"] == true {
            inventory
                .hooks_since(first)
                .for_each(|hook| hook.untriable = Some("only a person can load its skill".into()));
        }
    }
    for keys in agent_files(agent).iter().filter_map(with_hooks) {
        let name = keys.text_at("name").unwrap_or_default().to_owned();
        let scope = HookScope::Subagent(name.clone());
        read(&keys, &agent.site.cwd, Carrier::Agent(name), Some(scope), inventory);
    }
}

fn skill_files(agent: &Agent) -> Vec<PathBuf> {
    let folders =
        [(Layer::Project, agent.site.cwd.join(".claude")), (Layer::User, agent.user_folder())];
    let folders = agent.in_layers(folders);
    folders.iter().flat_map(|it| agent.files.list(&it.join("skills"), "/SKILL.md", 2)).collect()
}

/// A Markdown file's front matter, if that has hooks.
fn with_hooks(source: &Source) -> Option<Setting> {
    // The host takes a description that strict YAML refuses.
    let plain = regex!(r"(?m)^description:.*(\n[ \t].*)*").replace(&source.text, "");
    let keys = front_matter(&source.text).or_else(|| front_matter(&plain))?;
    keys.get("hooks").map(|_| Setting::of_value("", &keys, &source.find("hooks:")))
}

pub(super) fn finish(rules: &RuleReader, entry: &Setting, hook: &mut Hook) {
    let variable = regex!(
        r"(?:\$\{?|(?:environ|getenv|env)\W{1,2}(?:get\W\W)?)((?:CLAUDE_)?TOOL_(?:INPUT|NAME|ARGS)\w*|CLAUDE_(?:FILE_PATHS?|BASH_COMMAND|COMMAND))\b"
    );
    let reads_input = regex!(r"(?i)stdin|\$\(\s*(cat|jq)\b|^\s*(jq|read)\b|readFileSync\(0");
    if let Some(condition) = entry.get("if") {
        match rules.rule(condition, true).example {
            Ok(example) => hook.condition = Some(example),
            Err(why) => hook.untriable = Some(why),
        }
    }
    let mut named = variable.captures_iter(&hook.code).map(|found| found[1].to_owned());
    let unset = named.find(|name| !hook.code.contains(&format!("{name}=")));
    hook.flaw = unset.filter(|_| !reads_input.is_match(&hook.code)).map(|name| {
        let cause = format!("looks for the call in ${name}, which the host never sets, so it lets everything through");
        Advice::new(cause, "Have it read the call as JSON from standard input.")
    });
}
