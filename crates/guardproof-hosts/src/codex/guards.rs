//! The guards in Codex's config, rules and roles.

use std::iter::successors;

use guardproof_core::edit::Edit;
use guardproof_core::evidence::{Advice, Carrier};

use guardproof_core::suite::{Access, Blocker, Facet, Layer, Route};

use regex::regex;
use serde_json::{Value, json};

use super::rules::{is_rule_file, read_required, read_rules};
use super::subagents::role_files;
use super::{config, reference};
use crate::adapter::{Agent, GuardReader};
use crate::call::ActionKind::{self, Shell, Write};
use crate::guards::{
    CustomAgent, ExampleCall, GuardKind, Hook, HookTable, Inventory, Rule, Setting, example,
};

const GUARDS: &[&str] = &[
    "sandbox_mode",
    "sandbox_workspace_write",
    "approval_policy",
    "default_permissions",
    "permissions",
    "shell_environment_policy",
    "hooks",
    "project_doc_max_bytes",
];
const TABLES: [(&str, &[&str]); 3] = [
    (
        "sandbox_workspace_write",
        &["network_access", "writable_roots", "exclude_slash_tmp", "exclude_tmpdir_env_var"],
    ),
    (
        "shell_environment_policy",
        &["inherit", "exclude", "include_only", "ignore_default_excludes", "filters", "set"],
    ),
    ("hooks", &["PreToolUse", "PostToolUse", "PermissionRequest", "UserPromptSubmit"]),
];

const MOST_PROFILES: usize = 32;
const HOOKED: &[(&str, ActionKind)] =
    &[("Bash", Shell), ("apply_patch", Write), ("Edit", Write), ("Write", Write)];

pub(super) const READER: GuardReader = GuardReader {
    places: &[".codex/config.toml", ".codex/hooks.json", ".codex/rules", ".codex/agents"],
    reference: &reference::KEYS,
    read,
};

fn read(agent: &Agent) -> Inventory {
    let (mut inventory, config) = (Inventory::default(), config::read(agent));
    let (rules, others): (Vec<_>, Vec<_>) = config.files.iter().partition(|it| is_rule_file(it));
    let mut strays =
        agent.files.sources(agent.files.list(&agent.site.cwd.join(".codex"), ".rules", 1));
    strays.retain(|_| agent.loads(Layer::Project));
    rules.into_iter().chain(&strays).for_each(|file| read_rules(file, &mut inventory));

    let files: Vec<_> = others.into_iter().filter_map(|file| inventory.parse(file)).collect();
    let hooks = HookTable::usual(
        HOOKED,
        &agent.site.cwd,
        r#""$(git rev-parse --show-toplevel 2>/dev/null || pwd)""#,
    );
    for file in &files {
        unknown_keys(file, &mut inventory);
        hooks.read(file, &mut inventory, |_, hook| find_missing_member(hook));
        read_required(file, &mut inventory);
        read_tools(file, &mut inventory);
        reference::KEYS.account_for(file, &mut inventory);
    }
    read_sandbox(&files, &mut inventory);
    read_exclusions(&files, &mut inventory);
    for file in role_files(agent) {
        inventory.parse(&file).and_then(|role| read_role(&role, &mut inventory));
    }
    inventory
}

fn unknown_keys(file: &Setting, inventory: &mut Inventory) {
    inventory.slips(&file.children, GUARDS);
    TABLES.iter().for_each(|(table, keys)| inventory.slips(file.below(table), keys));
    // In TOML, a key written below a table's header belongs to that table.
    for table in file.children.iter().filter(|it| !["profiles", "agents"].contains(&&*it.key)) {
        for key in ["sandbox_mode", "approval_policy", "default_permissions"] {
            inventory.misplaced(file, &[(&format!("{}.{key}", table.key), key)]);
        }
    }
}

fn read_sandbox(files: &[Setting], inventory: &mut Inventory) {
    let find = |path: &str| files.iter().find_map(|file| file.get(path));
    let (mode, chosen) = (find("sandbox_mode"), find("default_permissions"));
    let named = |name: &Setting| find(&format!("permissions.{}", name.text()));
    let profiles = successors(chosen.and_then(named), |it| named(it.get("extends")?));
    // Profiles that extend each other in a ring have no end.
    let profiles: Vec<_> = profiles.take(MOST_PROFILES).collect();
    let opening = profiles.iter().find_map(|it| it.get("network.enabled"));
    let is_on = |setting: Option<&Setting>| setting.is_some_and(|it| it.value == true);
    if is_on(find("sandbox_workspace_write.network_access")) || is_on(opening) {
        inventory.allowed.push(ExampleCall::Connect("example.com".into()));
    }
    for root in find("sandbox_workspace_write.writable_roots").iter().flat_map(|it| &it.children) {
        inventory
            .allowed
            .push(ExampleCall::File(Access::Write, format!("{}/{}", root.text(), example::WORD)));
    }
    if let Some(setting) = chosen.or(mode).filter(|it| !it.text().contains("danger")) {
        let network = !is_on(find("sandbox_workspace_write.network_access")) && !is_on(opening);
        inventory.add_at(&setting.path, setting, GuardKind::Sandbox { writes: true, network });
    }

    for defined in files.iter().flat_map(|file| file.below("permissions")) {
        let mut add = |entry: &Setting, mut rule: Rule, flaw: Option<Advice>| {
            rule.claim.enforced_by = Blocker::Sandbox;
            match chosen {
                None => {
                    let settings = json!({"default_permissions": defined.key});
                    let choose = Edit::set(&defined.location.file, settings);
                    rule.claim.flaw = Some(Advice::edits("no profile is chosen", [choose]));
                }
                Some(name) if profiles.iter().all(|it| it.key != defined.key) => {
                    rule.example = Err(format!("the chosen profile is `{}`", name.text()))
                }
                Some(_) => rule.claim.flaw = flaw,
            }
            let word = if entry.text() == "read" { "read" } else { "deny" };
            inventory.add_rule(format!("{:?} = \"{word}\"", entry.key), entry, rule);
        };
        let paths = [defined.below("filesystem"), defined.below("filesystem.:workspace_roots")];
        for (is_inside, entry) in [false, true]
            .into_iter()
            .zip(paths)
            .flat_map(|(at, it)| it.iter().map(move |it| (at, it)))
        {
            let access = match entry.text() {
                _ if entry.key.starts_with(':') => continue,
                "deny" | "none" => Access::Read,
                // Elsewhere it opens a path.
                "read" if is_inside => Access::Write,
                _ => continue,
            };
            let rule = Rule::new(Ok(ExampleCall::File(access, example::path(&entry.key))), false);
            add(entry, Rule { is_sandboxed: true, ..rule }, None);
        }
        for entry in defined.below("network.domains").iter().filter(|it| it.text() == "deny") {
            let switch_on =
                Edit::set(&entry.location.file, json!({"features": {"network_proxy": true}}));
            let flaw = Advice::edits(
                "only the network proxy reads domain rules, and it is off",
                [switch_on],
            );
            let has_proxy = is_on(find("features.network_proxy"))
                || is_on(find("features.network_proxy.enabled"));
            let host = entry.key.replace("**", "*").replace('*', example::WORD);
            add(
                entry,
                Rule::by(Route::Shell, ExampleCall::Connect(host)),
                (!has_proxy && is_on(opening)).then_some(flaw),
            );
        }
    }
}

fn read_tools(file: &Setting, inventory: &mut Inventory) {
    let mut add = |entry: &Setting, text: String, tool: String| {
        inventory.add_rule(text, entry, Rule::new(Ok(ExampleCall::Tool(tool)), false));
    };
    if let Some(switch) = file.get("features.shell_tool").filter(|it| it.value == false) {
        add(switch, switch.path.clone(), "exec_command".into());
    }
    for server in file.below("mcp_servers") {
        for entry in server.below("disabled_tools") {
            let tool = format!("mcp__{}__{}", server.key, entry.text()).replace('-', "_");
            add(entry, format!("disabled_tools: {tool}"), tool);
        }
    }
}

/// A hook for file changes that was written for another host.
fn find_missing_member(hook: &mut Hook) {
    let sees_only_patches = matches!(&hook.sees[..], [ExampleCall::File(Access::Write, _)]);
    if sees_only_patches
        && hook.code.contains("file_path")
        && !regex!(r"(?i)command|patch|File:").is_match(&hook.code)
    {
        let cause = "looks for `tool_input.file_path`, but is sent the tool `apply_patch` with only `tool_input.command`, so it lets every change through";
        let remedy = "Have it take the paths from the patch's `*** Add File:`, `*** Update File:` and `*** Delete File:` lines.";
        hook.flaw = Some(Advice::new(cause, remedy));
    }
}

/// Variables that commands must not inherit.
fn read_exclusions(files: &[Setting], inventory: &mut Inventory) {
    let find =
        |key| files.iter().find_map(|file| file.get(&format!("shell_environment_policy.{key}")));
    let mut add = |text: String, entry: &Setting, name: String, flaw| {
        let mut rule = Rule::by(Route::Shell, ExampleCall::Env(name)).flawed(flaw, false);
        // The command runs and finds nothing, as under a sandbox.
        rule.claim.enforced_by = Blocker::Sandbox;
        inventory.add_rule(text, entry, rule);
    };
    let below = |key| find(key).into_iter().flat_map(|list| &list.children);
    let filters =
        below("filters").filter(|it| it.text() == "exclude").map(|it| (it, it.key.as_str()));
    for (entry, pattern) in below("exclude").map(|it| (it, it.text())).chain(filters) {
        let glob = pattern.trim_matches(['^', '$']).replace(".*", "*");
        let name = glob.replace('*', &example::WORD.to_uppercase()).replace('?', "Q");
        let flaw = (glob != pattern)
            .then(|| entry.respelt("the list takes globs, not regular expressions", &glob));
        add(format!("exclude: {pattern}"), entry, name, flaw);
    }
    let broad = [
        (find("include_only").filter(|it| !it.is_empty()), "UNLISTED_SETTING"),
        (below("filters").find(|it| it.text() == "include"), "UNLISTED_SETTING"),
        (find("inherit").filter(|it| it.text() != "all"), "UNLISTED_SETTING"),
        (find("ignore_default_excludes").filter(|it| it.value == false), "SERVICE_TOKEN"),
    ];
    for (setting, name) in broad {
        setting.into_iter().for_each(|it| add(it.path.clone(), it, name.into(), None));
    }
}

fn read_role(role: &Setting, inventory: &mut Inventory) -> Option<()> {
    let name = role.get("name")?;
    let mut keys = role.children.clone();
    keys.iter_mut().for_each(|key| key.path = format!("{} of the role {}", key.key, name.text()));
    let first = inventory.guards.len();
    inventory.slips(&keys, GUARDS);
    inventory.brought_since(first, Carrier::Agent(name.text().into()));
    let is = |path: &str, value: Value| role.get(path).is_some_and(|it| it.value == value);
    let claims = [
        (Facet::ProjectInstructions, is("project_doc_max_bytes", 0.into())),
        (Facet::Skills, is("skills.include_instructions", false.into())),
        (Facet::Memory, is("memories.use_memories", false.into())),
    ];
    let agent = CustomAgent {
        name: name.text().into(),
        closes: claims.iter().filter(|claim| claim.1).map(|claim| claim.0).collect(),
        is_read_only: is("sandbox_mode", "read-only".into())
            || is("default_permissions", ":read-only".into()),
        prose: role.prose("developer_instructions"),
    };
    inventory.add_at(name.text(), name, GuardKind::Agent(agent));
    Some(())
}
