//! The guards in Claude Code's settings and agent files.

mod agents;
mod hooks;
mod permissions;
mod reference;
mod sandbox;

use guardproof_core::evidence::Advice;
use guardproof_core::json::items;
use guardproof_core::suite::{Layer, Route};
use guardproof_io::paths;
use itertools::Itertools;

use crate::adapter::{Agent, GuardReader};
use crate::guards::{GuardKind, HookTable, Inventory, Setting, USUAL_TOOLS, slip_for};

pub(super) use permissions::TOOLS;

const PROJECT_FOLDER: &str = r#""$CLAUDE_PROJECT_DIR""#;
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
    "blockWritesOutsideWorkingDirectories",
    "blockReadsExemptPaths",
    "workingDirectoriesAsGiven",
    "workingDirectoriesExclude",
    "denyInsteadOfPrompting",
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
    "sandbox.filesystem.deny",
    "sandbox.network.deny",
    "sandbox.credentials",
];
/// Switches that one layer can undo for the others, and the value of each that guards.
const SWITCHES: [(&str, bool); 3] = [
    ("sandbox.enabled", true),
    ("sandbox.failIfUnavailable", true),
    ("sandbox.allowUnsandboxedCommands", false),
];
const NOT_FOR_PROJECTS: &[&str] = &["sandbox.network.strictAllowlist"];
const MANAGED_ONLY: &[&str] = &[
    "allowedMarketplaces",
    "allowedProviders",
    "blockedMarketplaces",
    "disableSideloadFlags",
    "strictKnownMarketplaces",
    "strictPluginOnlyCustomization",
    "sandbox.allowManagedExcludedCommandsOnly",
    "allowManagedHooksOnly",
    "allowManagedMcpServersOnly",
    "allowManagedPermissionRulesOnly",
    "sandbox.filesystem.allowManagedReadPathsOnly",
    "sandbox.network.allowManagedDomainsOnly",
];

pub(super) const READER: GuardReader = GuardReader {
    places: &[".claude/settings.json", ".claude/settings.local.json", ".claude/agents"],
    reference: &reference::KEYS,
    read,
};

fn read(agent: &Agent) -> Inventory {
    let mut inventory =
        Inventory { lasting_shell: Some(("Bash", "command")), ..Inventory::default() };
    // The host runs hooks from the least specific file on.
    let files = agent.config().files.iter().rev().flat_map(|it| inventory.parse(it)).collect_vec();
    let is_managed = |file: &Setting| agent.layer_of(&file.location.file) == Layer::Managed;
    let ranked = files.iter().rev().sorted_by_key(|file| !is_managed(file)).collect_vec();
    SWITCHES
        .iter()
        .for_each(|(path, strict)| inventory.outranked(&ranked, path, &(*strict).into()));
    let enabled = ranked.iter().find_map(|file| file.get("sandbox.enabled"));
    let enabled = enabled.filter(|it| it.value == true);
    let rules = permissions::RuleReader { site: &agent.site, is_sandboxed: enabled.is_some() };
    let hooks = HookTable::usual(USUAL_TOOLS, &agent.site.cwd, PROJECT_FOLDER);
    for file in &files {
        unknown_keys(file, &mut inventory);
        inventory.repeated_keys(file, GUARD_PATHS);
        misplaced_in_layer(file, agent.layer_of(&file.location.file), &mut inventory);
        idle_settings(file, agent, &mut inventory);
        rules.read(file, &mut inventory);
        sandbox::read(
            file,
            &rules,
            agent.layer_of(&file.location.file) == Layer::Project,
            &mut inventory,
        );
        hooks.read(file, &mut inventory, |entry, hook| hooks::finish(&rules, entry, hook));
        reference::KEYS.account_for(file, &mut inventory);
    }
    hooks::read_carried(agent, &rules, &mut inventory);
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
        let rules_it_out = |file: &Setting| {
            file.get("permissions.disableAutoMode").or(file.get("disableAutoMode")).is_some()
        };
        inventory.model_default = (!files.iter().any(rules_it_out)).then_some("auto mode");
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

fn misplaced_in_layer(file: &Setting, layer: Layer, inventory: &mut Inventory) {
    let lists = [
        (MANAGED_ONLY, "managed settings", layer != Layer::Managed),
        (NOT_FOR_PROJECTS, "user or managed settings", layer == Layer::Project),
    ];
    for (paths, place, _) in lists.into_iter().filter(|(.., is_ignored)| *is_ignored) {
        for key in paths.iter().filter_map(|path| file.get(path)).filter(|it| it.value != false) {
            let cause = format!("the host takes `{}` only from {place}", key.path);
            inventory.ignored_key(key, Advice::new(cause, format!("Move it to the {place}.")));
        }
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
