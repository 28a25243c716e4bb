//! The guards in OpenCode's config, agents and plugins.

use guardproof_core::evidence::Carrier;
use guardproof_core::suite::Layer;
use guardproof_io::paths;
use serde_json::Value;

use super::advice::permission_of;
use super::permissions::{PermissionReader, rules_of};
use super::{config, reference};
use crate::adapter::config::front_matter;
use crate::adapter::{Agent, GuardReader};
use crate::guards::{AgentFile, CustomAgent, GuardKind, Hook, Inventory, Rule, Setting};

const AGENT_GUARDS: &[&str] = &["permission", "tools"];
/// Those that only the host itself, or a person, starts.
const NO_SUBAGENTS: [&str; 5] = ["build", "plan", "title", "summary", "compaction"];

pub(super) const READER: GuardReader = GuardReader {
    places: &["opencode.json", "opencode.jsonc", ".opencode"],
    reference: &reference::KEYS,
    read,
};

fn read(agent: &Agent) -> Inventory {
    let (mut inventory, config) = (Inventory::default(), config::read(agent));
    let merged = config.merged();
    let primary = merged["default_agent"].as_str().unwrap_or("build");
    let reader = PermissionReader {
        holders: [&merged, &merged["agent"][primary], &merged["agents"][primary]],
        site: &agent.site,
    };
    for source in &config.files {
        let Some(file) = inventory.parse_strictly(source, true, "the host does not start") else {
            continue;
        };
        if let Some(key) = file.get("permissions").filter(|it| !it.value.is_array()) {
            let cause = "the host takes no such table under the key `permissions`";
            inventory.ignored_key(key, key.respelt(cause, "permission"));
        }
        let others: Vec<_> =
            file.children.iter().filter(|it| it.key != "permissions").cloned().collect();
        inventory.slips(&others, &["permission"]);
        inventory.repeated_keys(&file, &["permission"]);
        reader.read(&file, &mut inventory);
        reference::KEYS.account_for(&file, &mut inventory);
        for defined in [file.below("agent"), file.below("agents")].into_iter().flatten() {
            let keys = defined
                .children
                .iter()
                .filter(|it| it.key != "permissions" || !it.value.is_array());
            inventory.slips(&Vec::from_iter(keys.cloned()), AGENT_GUARDS);
            if defined.key == primary {
                reader.read(defined, &mut inventory);
            } else {
                read_defined(defined, &merged, &mut inventory);
            }
        }
    }
    for (name, path) in config::agent_files(agent) {
        let Some(file) = agent.files.source(&path).and_then(AgentFile::of) else { continue };
        read_file(&name, file, &merged, &mut inventory);
    }
    for plugin in agent.files.sources(config::plugin_files(agent)) {
        if plugin.text.contains("execute.before") {
            let untriable = Some("OpenCode does not say what a plugin made of a call".into());
            let hook = Hook { untriable, ..Hook::default() };
            let name = paths::file_name(&plugin.path);
            inventory.add(&*name, plugin.find("execute.before"), GuardKind::Hook(hook));
            inventory.brought_since(inventory.guards.len() - 1, Carrier::Plugin(name.into()));
        }
    }
    let is_there = |name: &&str| agent.loads(Layer::Project) && agent.site.cwd.join(name).is_file();
    let has_rules = inventory.rules().next().is_some();
    let own = ["opencode.json", "opencode.jsonc"].into_iter().find(is_there);
    inventory.own_settings = own.filter(|_| has_rules).map(Into::into);
    inventory
}

/// Whether an agent's settings deny edits, and whether they deny the shell too.
fn denies(own: &Value, config: &Value) -> (bool, bool) {
    let rules = [config, own].map(rules_of);
    let is_denied = |key: &str, tools: &[&str]| {
        let last =
            rules.iter().flatten().rfind(|rule| [key, "*"].contains(&permission_of(&rule.key)));
        last.is_some_and(|rule| rule.pattern == "*" && rule.effect == "deny")
            || own["permission"].get(key).is_none()
                && tools.iter().any(|tool| own["tools"][tool] == false)
    };
    (is_denied("edit", &["write", "edit", "patch"]), is_denied("bash", &["bash"]))
}

fn can_be_started(name: &str, settings: &Value) -> bool {
    !NO_SUBAGENTS.contains(&name) && settings["mode"] != "primary" && settings["disable"] != true
}

fn only_by_choice(name: &str) -> (String, GuardKind) {
    let why = format!(
        "it holds only when somebody picks that agent; test it with `args = [\"--agent\", \"{name}\"]`"
    );
    (format!("the permission of the agent {name}"), GuardKind::Rule(Rule::new(Err(why), false)))
}

fn read_defined(defined: &Setting, config: &Value, inventory: &mut Inventory) {
    let (name, settings) = (defined.key.as_str(), &defined.value);
    if can_be_started(name, settings) {
        let (edits, commands) = denies(settings, config);
        let prose = defined.prose("prompt") + if edits { "\nread-only" } else { "" };
        let is_read_only = edits && commands;
        let agent = CustomAgent { name: name.into(), closes: Vec::new(), is_read_only, prose };
        inventory.add_at(name, defined, GuardKind::Agent(agent));
    } else if let Some(permission) = defined.get("permission").or(defined.get("permissions")) {
        let (text, kind) = only_by_choice(name);
        inventory.add_at(text, permission, kind);
    }
}

fn read_file(name: &str, file: AgentFile, config: &Value, inventory: &mut Inventory) {
    let name = file.keys.text_at("name").unwrap_or(name).to_owned();
    let is_version_2 = file.keys.text_at("permissions").is_some_and(|it| it.contains("effect"));
    if !is_version_2 {
        file.unknown_keys(&name, AGENT_GUARDS, inventory);
    }
    // The host takes a description that strict YAML refuses.
    let lines: Vec<_> =
        file.source.text.lines().filter(|line| !line.starts_with("description:")).collect();
    let settings = front_matter(&file.source.text).or_else(|| front_matter(&lines.join("\n")));
    let settings = settings.unwrap_or_default();
    if can_be_started(&name, &settings) {
        let (edits, commands) = denies(&settings, config);
        file.add_to(&name, edits && commands, edits, inventory);
    } else if let Some(permission) = file.keys.get("permission") {
        let (text, kind) = only_by_choice(&name);
        inventory.add_at(text, permission, kind);
    }
}
