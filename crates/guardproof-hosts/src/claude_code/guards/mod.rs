//! The guards in Claude Code's settings and agent files.

mod agents;
mod permissions;
mod sandbox;

use guardproof_core::evidence::Advice;
use guardproof_core::json::items;
use guardproof_core::suite::Route;
use guardproof_io::paths;
use itertools::Itertools;
use regex::regex;

use crate::adapter::{Agent, GuardReader};
use crate::guards::{GuardKind, Hook, HookTable, Inventory, Setting, USUAL_TOOLS, slip_for};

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

/// What is lost if its key stands twice.
const GUARD_PATHS: &[&str] = &[
    "permissions.deny",
    "permissions.ask",
    "hooks.PreToolUse",
    "sandbox.enabled",
    "sandbox.filesystem.denyRead",
    "sandbox.filesystem.denyWrite",
    "sandbox.network.deniedDomains",
];
/// Switches that one layer can undo for the others, and the value of each that guards.
const SWITCHES: [(&str, bool); 3] = [
    ("sandbox.enabled", true),
    ("sandbox.failIfUnavailable", true),
    ("sandbox.allowUnsandboxedCommands", false),
];
const MANAGED_ONLY: [&str; 5] = [
    "allowManagedHooksOnly",
    "allowManagedMcpServersOnly",
    "allowManagedPermissionRulesOnly",
    "sandbox.filesystem.allowManagedReadPathsOnly",
    "sandbox.network.allowManagedDomainsOnly",
];

pub(super) const READER: GuardReader = GuardReader {
    places: &[".claude/settings.json", ".claude/settings.local.json", ".claude/agents"],
    read,
};

fn read(agent: &Agent) -> Inventory {
    let mut inventory =
        Inventory { lasting_shell: Some(("Bash", "command")), ..Inventory::default() };
    // The host runs hooks from the least specific file on.
    let files = agent.config().files.iter().rev().flat_map(|it| inventory.parse(it)).collect_vec();
    let is_managed =
        |file: &Setting| paths::is_inside(&file.location.file, agent.host.managed_folder);
    let ranked = files.iter().rev().sorted_by_key(|file| !is_managed(file)).collect_vec();
    SWITCHES
        .iter()
        .for_each(|(path, strict)| inventory.outranked(&ranked, path, &(*strict).into()));
    let enabled = ranked.iter().find_map(|file| file.get("sandbox.enabled"));
    let enabled = enabled.filter(|it| it.value == true);
    let rules = permissions::RuleReader { site: &agent.site, is_sandboxed: enabled.is_some() };
    let hooks = HookTable::usual(USUAL_TOOLS, &agent.site.cwd);
    for file in &files {
        unknown_keys(file, &mut inventory);
        inventory.repeated_keys(file, GUARD_PATHS);
        if !is_managed(file) {
            managed_keys(file, &mut inventory);
        }
        idle_settings(file, agent, &mut inventory);
        rules.read(file, &mut inventory);
        sandbox::read(file, &rules, &mut inventory);
        hooks.read(file, &mut inventory, |entry, hook| finish_hook(&rules, entry, hook));
    }
    let lists = |path: &str, wanted: &[&str]| {
        files.iter().flat_map(|file| file.below(path)).any(|it| wanted.contains(&it.text()))
    };
    if let Some(enabled) = enabled {
        let writes = !lists("sandbox.filesystem.allowWrite", &["/", "//", "/var", "/var/tmp"]);
        let network = !lists("sandbox.network.allowedDomains", &["*"])
            && !lists("permissions.allow", &["WebFetch(domain:*)"]);
        inventory.add_at("sandbox.enabled", enabled, GuardKind::Sandbox { writes, network });
    }
    if !lists("permissions.deny", &["Bash"]) {
        inventory.absent_routes.push(Route::SearchTool);
    }
    if files.iter().all(|file| file.get("permissions.defaultMode").is_none()) {
        // Some versions would start in the mode in which a model judges each call.
        inventory.args.extend(["--permission-mode", "default"]);
    }
    let own = READER.places[0];
    inventory.own_settings = agent.site.cwd.join(own).is_file().then(|| own.into());
    agents::read(agent, &mut inventory);
    inventory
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
    for list in file.below("permissions").iter().filter(|it| !items(&it.value).is_empty()) {
        if !PERMISSION_KEYS.contains(&&*list.key) && slip_for(&list.key, PERMISSION_KEYS).is_none()
        {
            inventory.unknown_key(list, "Rules go in `allow`, `ask` or `deny`.");
        }
    }
}

fn managed_keys(file: &Setting, inventory: &mut Inventory) {
    for key in MANAGED_ONLY.iter().filter_map(|path| file.get(path)).filter(|it| it.value == true) {
        let cause = format!("the host takes `{}` only from managed settings", key.path);
        inventory.ignored_key(key, Advice::new(cause, "Move it to the managed settings."));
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
    let is_projects = paths::is_inside(&file.location.file, agent.site.cwd.join(".claude"));
    let mode = file.get("permissions.defaultMode").filter(|_| is_projects);
    if let Some((mode, name @ ("auto" | "bypassPermissions"))) = mode.map(|it| (it, it.text())) {
        let cause =
            format!("a project cannot choose the mode `{name}`, so the host uses `default`");
        idle(mode, Advice::edits(cause, [mode.unset()]));
    }
}

fn finish_hook(rules: &permissions::RuleReader, entry: &Setting, hook: &mut Hook) {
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
