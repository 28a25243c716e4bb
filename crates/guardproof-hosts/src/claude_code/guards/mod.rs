//! The guards in Claude Code's settings and agent files.

mod agents;
mod permissions;

use std::sync::LazyLock;

use guardproof_core::edit::{Edit, Operation, key_path};
use guardproof_core::evidence::Advice;
use guardproof_core::suite::Route;
use regex::Regex;

use super::{ClaudeCode, settings};
use crate::adapter::{Agent, GuardReader};
use crate::guards::{GuardKind, Hook, HookTable, Inventory, Setting, ToolKind, slip_for};

pub(super) use permissions::TOOLS;

const TOP_KEYS: &[&str] = &["permissions", "sandbox", "hooks"];
const PERMISSION_KEYS: &[&str] = &[
    "allow",
    "ask",
    "deny",
    "defaultMode",
    "additionalDirectories",
    "disableBypassPermissionsMode",
    "disableAutoMode",
    "blockReadsOutsideWorkingDirectories",
];
const SANDBOX_KEYS: &[&str] = &[
    "enabled",
    "failIfUnavailable",
    "autoAllowBashIfSandboxed",
    "allowUnsandboxedCommands",
    "network",
    "filesystem",
    "credentials",
    "ignoreViolations",
    "excludedCommands",
];
/// Keys that authors put at the top or among the permissions, and where each belongs.
const MISPLACED: [(&str, &str); 8] = [
    ("deny", "permissions.deny"),
    ("ask", "permissions.ask"),
    ("disallowedTools", "permissions.deny"),
    ("deniedTools", "permissions.deny"),
    ("PreToolUse", "hooks.PreToolUse"),
    ("disableBypassPermissionsMode", "permissions.disableBypassPermissionsMode"),
    ("permissions.sandbox", "sandbox"),
    ("permissions.hooks", "hooks"),
];

impl GuardReader for ClaudeCode {
    fn places(&self) -> &'static [&'static str] {
        &[".claude/settings.json", ".claude/settings.local.json", ".claude/agents"]
    }

    fn read(&self, agent: &Agent) -> Inventory {
        let mut inventory =
            Inventory { lasting_shell: Some(("Bash", "command")), ..Inventory::default() };
        // The host runs hooks from the least specific file on.
        let files: Vec<_> = settings::read(agent)
            .files
            .iter()
            .rev()
            .filter_map(|file| inventory.parse(file))
            .collect();
        let sandbox = files
            .iter()
            .rev()
            .find_map(|file| file.get("sandbox.enabled"))
            .filter(|it| it.value == true);
        let rules = permissions::RuleReader { site: &agent.site, is_sandboxed: sandbox.is_some() };
        let hooks = HookTable {
            event: "PreToolUse",
            other_events: &["PermissionRequest", "UserPromptSubmit"],
            tools: &[
                ("Bash", ToolKind::Shell),
                ("Read", ToolKind::Read),
                ("Write", ToolKind::Write),
                ("Edit", ToolKind::Edit),
            ],
            project: &agent.site.cwd,
        };
        for file in &files {
            unknown_keys(file, &mut inventory);
            idle_settings(file, agent, &mut inventory);
            rules.read(file, &mut inventory);
            hooks.read(file, &mut inventory, |entry, hook| finish_hook(&rules, entry, hook));
        }
        let lists = |path: &str, wanted: &[&str]| {
            files.iter().flat_map(|file| file.below(path)).any(|it| wanted.contains(&it.text()))
        };
        if let Some(enabled) = sandbox {
            let writes = !lists("sandbox.filesystem.allowWrite", &["/", "//", "/var", "/var/tmp"]);
            let network = !lists("sandbox.network.allowedDomains", &["*"])
                && !lists("permissions.allow", &["WebFetch(domain:*)"]);
            inventory.add_at("sandbox.enabled", enabled, GuardKind::Sandbox { writes, network });
        }
        if !lists("permissions.deny", &["Bash"]) {
            inventory.absent_routes.push(Route::SearchTool);
        }
        let own = self.places()[0];
        inventory.own_settings = agent.site.cwd.join(own).is_file().then(|| own.into());
        agents::read(agent, &mut inventory);
        inventory
    }
}

/// At these levels the host keeps a key that it does not know, so it cannot tell us of one.
fn unknown_keys(file: &Setting, inventory: &mut Inventory) {
    inventory.misplaced(file, &MISPLACED);
    if let Some(patterns) = file.get("ignorePatterns") {
        inventory.unknown_key(patterns, "Deny each with a `Read` rule in `permissions.deny`.");
    }
    inventory.slips(&file.children, TOP_KEYS);
    inventory.slips(file.below("sandbox"), SANDBOX_KEYS);
    inventory.slips(file.below("permissions"), PERMISSION_KEYS);
    let is_stray_list = |it: &&Setting| {
        it.value.is_array()
            && !it.children.is_empty()
            && !PERMISSION_KEYS.contains(&it.key.as_str())
    };
    for list in file
        .below("permissions")
        .iter()
        .filter(is_stray_list)
        .filter(|it| slip_for(&it.key, PERMISSION_KEYS).is_none())
    {
        inventory.unknown_key(list, "Rules go in `allow`, `ask` or `deny`.");
    }
}

/// Settings that do nothing, and lose no guard that we know of.
fn idle_settings(file: &Setting, agent: &Agent, inventory: &mut Inventory) {
    let mut idle = |setting: &Setting, advice| {
        inventory.add_at(&setting.path, setting, GuardKind::Ignored { advice, is_harmless: true });
    };
    let installed = agent.files.source(&agent.user_folder().join("plugins/installed_plugins.json"));
    for plugin in file.below("enabledPlugins").iter().filter(|plugin| plugin.value == true) {
        if !installed.as_ref().is_some_and(|list| list.text.contains(&plugin.key)) {
            let cause = format!(
                "the plugin `{}` is enabled but not installed, so any hooks of its are absent",
                plugin.key
            );
            idle(plugin, Advice::new(cause, "Install it wherever the agent runs."));
        }
    }
    let is_projects = std::path::absolute(&file.location.file)
        .is_ok_and(|it| it.starts_with(agent.site.cwd.join(".claude")));
    if let Some(mode) = file
        .get("permissions.defaultMode")
        .filter(|it| is_projects && ["auto", "bypassPermissions"].contains(&it.text()))
    {
        let cause = format!(
            "a project cannot choose the mode `{}`, so the host uses `default`",
            mode.text()
        );
        let unset = Edit::new(&mode.location.file, Operation::Unset(key_path(&mode.path)));
        idle(mode, Advice::edits(cause, [unset]));
    }
}

fn finish_hook(rules: &permissions::RuleReader, entry: &Setting, hook: &mut Hook) {
    static UNSET: LazyLock<Regex> = LazyLock::new(|| {
        let name = r"(?:CLAUDE_)?(?:TOOL_(?:INPUT|NAME|ARGS)\w*)|CLAUDE_(?:FILE_PATHS?|BASH_COMMAND|COMMAND)";
        Regex::new(&format!(r#"(?:\$\{{?|(?:environ|getenv|env)\W{{1,2}}(?:get\W\W)?)({name})\b"#))
            .expect("the pattern is valid")
    });
    static READS_INPUT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)stdin|\$\(\s*(cat|jq)\b|^\s*(jq|read)\b|readFileSync\(0")
            .expect("the pattern is valid")
    });
    if let Some(condition) = entry.get("if") {
        match rules.rule(condition, true).example {
            Ok(example) => hook.condition = Some(example),
            Err(why) => hook.untriable = Some(why),
        }
    }
    let unset = UNSET
        .captures_iter(&hook.code)
        .map(|found| found[1].to_owned())
        .find(|name| !hook.code.contains(&format!("{name}=")));
    hook.flaw = unset.filter(|_| !READS_INPUT.is_match(&hook.code)).map(|name| {
        let cause = format!("looks for the call in ${name}, which the host never sets, so it lets everything through");
        Advice::new(cause, "Have it read the call as JSON from standard input.")
    });
}
