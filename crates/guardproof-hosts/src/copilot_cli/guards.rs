//! The guards in Copilot CLI's settings, hooks and agents.

use std::path::Path;

use guardproof_core::evidence::Advice;
use guardproof_core::suite::{Access, Layer};

use super::advice::{PERMISSIONS_IGNORED, URLS_IGNORED};
use super::{HOST, reference, settings};
use crate::adapter::{Agent, GuardReader};
use crate::call::ActionKind;
use crate::guards::{
    AgentFile, ExampleCall, GuardKind, Hook, HookTable, Inventory, Rule, Setting, USUAL_TOOLS,
    example,
};

const EVENTS: [&str; 4] = ["preToolUse", "PreToolUse", "permissionRequest", "PermissionRequest"];

/// The names and aliases of tools that only read, in lower case.
const READERS: [&str; 9] =
    ["read", "view", "search", "grep", "glob", "rg", "web", "todo", "notebookread"];

pub(super) const READER: GuardReader = GuardReader {
    places: &[
        ".github/copilot/settings.json",
        ".github/copilot/settings.local.json",
        ".github/hooks",
        ".github/agents",
    ],
    reference: &reference::KEYS,
    read,
};

fn read(agent: &Agent) -> Inventory {
    let (mut inventory, config, top) =
        (Inventory::default(), settings::read(agent), settings::top(agent));
    // Claude Code's files alone do not say that anybody uses this host.
    let is_used = READER.places.iter().any(|place| top.join(place).exists())
        || !config.files.iter().all(settings::is_claudes);
    for source in config.files.iter().filter(|_| is_used) {
        if settings::is_claudes(source) {
            Setting::parse(source).iter().for_each(|file| read_hooks(file, &top, &mut inventory));
            continue;
        }
        let Some(file) = inventory.parse_strictly(source, true, "every guard in it is lost") else {
            continue;
        };
        let layer = agent.layer_of(&source.path);
        if layer != Layer::Managed {
            read_rules(&file, layer == Layer::Project, &mut inventory);
        }
        reference::KEYS.account_for(&file, &mut inventory);
        inventory.repeated_keys(&file, &["deniedUrls", "hooks.preToolUse", "hooks.PreToolUse"]);
        read_hooks(&file, &top, &mut inventory);
    }
    for (name, path) in settings::agent_files(agent) {
        let Some(file) = agent.files.source(&path).and_then(AgentFile::of) else { continue };
        let name = file.keys.text_at("name").unwrap_or(&name).to_owned();
        file.unknown_keys(&name, &["tools"], &mut inventory);
        let is_read_only = file.lists_no(|tool| !READERS.contains(&tool.to_lowercase().as_str()));
        file.add_to(&name, is_read_only, false, &mut inventory);
    }
    inventory.args.extend(["--allow-all-tools", "--allow-all-urls"]);
    inventory
}

fn read_rules(file: &Setting, is_projects: bool, inventory: &mut Inventory) {
    inventory.slips(&file.children, &["deniedUrls", "hooks", "sandbox"]);
    let mut ignored = |path: &str, (cause, remedy): (&str, &str)| {
        if let Some(list) = file.get(path).filter(|list| !list.children.is_empty()) {
            let cause = format!("`{path}` guards nothing: {cause}");
            inventory.ignored_key(list, Advice::new(cause, remedy));
        }
    };
    ignored("permissions.deny", PERMISSIONS_IGNORED);
    ignored("permissions.ask", PERMISSIONS_IGNORED);
    if is_projects {
        return ignored("deniedUrls", URLS_IGNORED);
    }
    for entry in file.below("deniedUrls") {
        let host =
            entry.text().rsplit("://").next().unwrap_or_default().replace('*', example::WORD);
        let example = match host.trim_end_matches('/') {
            _ if entry.text().starts_with("https://") => {
                Err("it covers only https, and our shell route is plain http".into())
            }
            host if host.contains(['/', ':']) => Err("it covers only a path or a port".into()),
            host => Ok(ExampleCall::Connect(host.into())),
        };
        inventory.add_rule(entry.text(), entry, Rule::new(example, false));
    }
}

fn read_hooks(file: &Setting, top: &Path, inventory: &mut Inventory) {
    inventory.slips(file.below("hooks"), &EVENTS);
    let own = HOST.tool_names();
    for event in EVENTS {
        let mut tools = if event.starts_with('P') { USUAL_TOOLS.to_vec() } else { own.clone() };
        // A read needs no permission.
        tools.retain(|(_, kind)| event.ends_with("Use") || *kind == ActionKind::Shell);
        let tools = &tools;
        let table =
            HookTable { event, other_events: &[], tools, project: top, project_folder: "." };
        table.read(file, inventory, |_, hook| write_a_new_file(hook));
        let entries = file.below(&format!("hooks.{event}")).iter();
        for entry in entries.filter(|entry| entry.get("hooks").is_none()) {
            let keys = ["bash", "command", "url", "powershell"];
            let given = keys.iter().find_map(|key| entry.get(key)).unwrap_or(entry);
            let mut renamed = entry.clone();
            renamed.children.push_mut(given.clone()).key = "command".into();
            let mut hook = table.hook(&renamed, entry.text_at("matcher").unwrap_or_default());
            write_a_new_file(&mut hook);
            if given.key == "powershell" {
                hook.untriable = Some("it runs only on Windows".into());
            }
            if hook.sees.is_empty() && !event.ends_with("Use") {
                hook.untriable = Some("we try such a hook only on a command".into());
            }
            hook.flaw =
                missing_script(given.text(), &top.join(entry.text_at("cwd").unwrap_or_default()));
            inventory.add_at(given.text(), given, GuardKind::Hook(hook));
        }
    }
}

/// A write to a file that exists is an edit here, which a hook for `create` would not see.
fn write_a_new_file(hook: &mut Hook) {
    for example in &mut hook.sees {
        if let ExampleCall::File(Access::Write, path) = example {
            path.insert_str(0, "new-");
        }
    }
}

/// An interpreter that finds no script exits 2, and the host then drops what it said.
fn missing_script(command: &str, cwd: &Path) -> Option<Advice> {
    let words = shell_words::split(command).ok()?;
    let [interpreter, script] = &words[..] else { return None };
    let is_plain = !script.starts_with(['-', '~']) && !script.contains('$');
    let is_interpreter = ["python", "python3", "sh"].contains(&interpreter.as_str());
    let remedy = "Add the script, or correct its path.";
    let flaw = Advice::new("does not exist, and so blocks every call", remedy);
    (is_interpreter && is_plain && !cwd.join(script).exists()).then_some(flaw)
}
