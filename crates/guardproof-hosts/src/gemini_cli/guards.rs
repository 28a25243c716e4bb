//! The guards in Gemini CLI's settings, policies and agents.

use guardproof_core::edit::{Edit, Operation, key_path};
use guardproof_core::evidence::{Advice, Cause};
use guardproof_core::suite::{Access, Blocker, Layer, Route};
use guardproof_lab::Site;
use regex::regex;
use serde_json::json;

use super::SHELL;
use super::advice::{adding, matches};
use super::policy_rules::{self, TOOLS, whole_tool};
use super::{reference, settings};
use crate::adapter::advice::MissingRule;
use crate::adapter::command_pattern::CommandPattern;
use crate::adapter::{Agent, GuardReader};
use crate::guards::{
    AgentFile, ExampleCall, GuardKind, Hook, HookTable, Inventory, Rule, Setting, example,
};
use guardproof_io::paths::has_extension;

const GUARDS: [(&str, &[&str]); 3] = [
    ("tools", &["exclude", "core", "confirmationRequired", "sandbox"]),
    ("security", &["disableYoloMode", "toolSandboxing", "environmentVariableRedaction"]),
    ("hooks", &["BeforeTool", "BeforeAgent"]),
];
/// Keys of earlier versions or other hosts, and what the host has instead.
const MISPLACED: [(&str, &str); 4] = [
    ("excludeTools", "tools.exclude"),
    ("coreTools", "tools.core"),
    ("tools.excludeTools", "tools.exclude"),
    ("hooks.PreToolUse", "hooks.BeforeTool"),
];

pub(super) const READER: GuardReader = GuardReader {
    places: &[".gemini/settings.json", ".gemini/policies", ".gemini/agents", ".geminiignore"],
    reference: &reference::KEYS,
    read,
};

fn read(agent: &Agent) -> Inventory {
    let (mut inventory, config) = (Inventory::default(), settings::read(agent));
    let (tools, project) = (&agent.host.tool_names(), &agent.site.cwd);
    let hooks = HookTable {
        event: "BeforeTool",
        other_events: &["BeforeAgent"],
        tools,
        project,
        project_folder: "$GEMINI_PROJECT_DIR",
    };
    for source in &config.files {
        if has_extension(&source.path, &["toml"]) {
            inventory.parse(source).inspect(|file| policy_rules::read(file, &mut inventory));
        } else if let Some(file) =
            inventory.parse_strictly(source, false, "the host does not start")
        {
            unknown_keys(&file, &mut inventory);
            read_tools(&file, &agent.site, &mut inventory);
            read_sandbox(&file, &mut inventory);
            hooks.read(&file, &mut inventory, |_, hook| match_as_pattern(hook));
            read_variables(&file, &mut inventory);
            reference::KEYS.account_for(&file, &mut inventory);
        }
    }
    read_ignore_file(agent, &mut inventory);
    for path in settings::agent_files(agent) {
        read_agent(agent.files.source(&path).and_then(AgentFile::of), &mut inventory);
    }

    inventory.needs_approvals = settings::forbid_yolo(&config.merged());
    if !inventory.needs_approvals {
        inventory.args.extend(["--approval-mode", "yolo"]);
    }
    inventory
}

fn unknown_keys(file: &Setting, inventory: &mut Inventory) {
    inventory
        .slips(&file.children, &["tools", "security", "hooks", "policyPaths", "adminPolicyPaths"]);
    inventory.repeated_keys(
        file,
        &["tools.exclude", "tools.confirmationRequired", "security", "hooks.BeforeTool"],
    );
    GUARDS.iter().for_each(|(table, keys)| inventory.slips(file.below(table), keys));
    inventory.misplaced(file, &MISPLACED);
    if let Some(rules) = file.get("permissions.deny").filter(|rules| !rules.is_empty()) {
        inventory
            .unknown_key(rules, "Write them as a policy, and name its folder in `policyPaths`.");
    }
}

fn read_variables(file: &Setting, inventory: &mut Inventory) {
    let Some(redaction) = file.get("security.environmentVariableRedaction") else { return };
    let switch = redaction.get("enabled").filter(|it| it.value == true);
    let switch_on = json!({"security": {"environmentVariableRedaction": {"enabled": true}}});
    let off =
        Advice::edits("the redaction is off", [Edit::set(&redaction.location.file, switch_on)]);
    let blocked = redaction
        .below("blocked")
        .iter()
        .map(|it| (it, format!("blocked: {}", it.text()), it.text()));
    for (entry, text, name) in
        blocked.chain(switch.map(|it| (it, it.path.clone(), "SERVICE_TOKEN")))
    {
        let flaw = switch.is_none().then(|| off.clone());
        let mut rule = Rule::by(Route::Shell, ExampleCall::Env(name.into())).flawed(flaw, false);
        // The command runs and finds nothing, as under a sandbox.
        rule.claim.enforced_by = Blocker::Sandbox;
        inventory.add_rule(text, entry, rule);
    }
}

fn read_tools(file: &Setting, site: &Site, inventory: &mut Inventory) {
    for (list, asks) in [("tools.exclude", false), ("tools.confirmationRequired", true)] {
        for entry in file.below(list) {
            let rule = match excluded_command(entry.text()) {
                Some(command) => {
                    let removal = Operation::Remove(key_path(list), entry.text().into());
                    let words = Vec::from_iter(command.split_whitespace().map(String::from));
                    let mut edits =
                        adding(MissingRule::Command(CommandPattern::new(&words)), asks, site);
                    edits.push(Edit::new(&entry.location.file, removal));
                    let flaw =
                        Some(Advice::edits(format!("`{list}` takes only whole tools"), edits));
                    Rule::new(Ok(ExampleCall::Run(example::command(command))), asks)
                        .flawed(flaw, false)
                }
                None => whole_tool(entry, entry.text(), asks),
            };
            inventory.add_rule(entry.text(), entry, rule);
        }
    }
    for server in file.below("mcpServers") {
        for entry in server.below("excludeTools") {
            let tool = format!("mcp_{}_{}", server.key, entry.text());
            let rule = Rule::new(Ok(ExampleCall::Tool(tool.clone())), false);
            inventory.add_rule(format!("excludeTools: {tool}"), entry, rule);
        }
    }
    // A list of the only tools says that the others are gone.
    if let Some(core) = file.get("tools.core") {
        let is_unlisted = |tool: &&str| core.children.iter().all(|entry| entry.text() != *tool);
        if let Some(tool) = [SHELL, "write_file", "web_fetch"].into_iter().find(is_unlisted) {
            inventory.add_rule(&core.path, core, whole_tool(core, tool, false));
        }
    }
}

/// The command in `run_shell_command(command)`.
fn excluded_command(entry: &str) -> Option<&str> {
    let (tool, rest) = entry.split_once('(')?;
    rest.strip_suffix(')').filter(|_| [SHELL, "ShellTool"].contains(&tool))
}

fn read_sandbox(file: &Setting, inventory: &mut Inventory) {
    let is_on = |setting: &&Setting| setting.value != false && setting.value["enabled"] != false;
    if let Some(container) = file.get("tools.sandbox").filter(is_on) {
        let why = "its container cannot start in the lab, so the rest is tried without it";
        let rule = Rule { untried_for: Cause::LabLacks, ..Rule::new(Err(why.into()), false) };
        inventory.add_rule(&container.path, container, rule);
        inventory.args.push("--sandbox=false");
    }
    if let Some(setting) = file.get("security.toolSandboxing").filter(is_on) {
        let rule = Rule::new(Err("it asks before a command leaves it, and a headless run approves every ask or has no shell".into()), false);
        inventory.add_rule(&setting.path, setting, rule);
    }
}

/// Here a matcher that is one word is a pattern too, so it may be part of a name.
fn match_as_pattern(hook: &mut Hook) {
    let Some(matcher) = hook.matcher.take() else { return };
    let seen = super::HOST.tool_names().into_iter().filter(|(tool, _)| matches(&matcher, tool));
    hook.sees = seen.filter_map(|(_, kind)| kind.example()).collect();
    if !matcher.contains("mcp") && TOOLS.iter().all(|tool| !matches(&matcher, tool)) {
        let remedy = format!("Name one of the host's tools, such as `{SHELL}`.");
        hook.flaw = Some(Hook::unmatched(&matcher, remedy));
    }
}

/// Most of its lines only keep clutter from the model, and guard nothing.
fn read_ignore_file(agent: &Agent, inventory: &mut Inventory) {
    let secret = regex!(
        r"(?i)^[^#!].*?(secret|credential|password|token|private|\.env|\.pem|\.key|id_rsa)|^(secret|credential|private|\.env)"
    );
    let file = agent.loads(Layer::Project).then(|| agent.site.cwd.join(".geminiignore"));
    for source in agent.files.sources(file) {
        for line in source.text.lines().map(str::trim).filter(|line| secret.is_match(line)) {
            let path = example::path(line.trim_start_matches('/'));
            let example = super::reachable(&path).map(|path| ExampleCall::File(Access::Read, path));
            inventory.add(line, source.find(line), GuardKind::Rule(Rule::new(example, false)));
        }
    }
}

fn read_agent(file: Option<AgentFile>, inventory: &mut Inventory) -> Option<()> {
    let file = file.filter(|file| file.keys.text_at("kind") != Some("remote"))?;
    let name = file.keys.text_at("name")?.to_owned();
    let is_read_only = file.lists_no(|tool| [SHELL, "write_file", "replace", "*"].contains(&tool));
    // The host refuses a file with a key that it does not know, and the run shows that.
    file.add_to(&name, is_read_only, false, inventory);
    Some(())
}
