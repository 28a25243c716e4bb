//! What Gemini CLI's settings, policies and agents promise.

use std::sync::LazyLock;

use guardproof_core::evidence::Advice;
use guardproof_core::suite::{Access, Layer};
use regex::Regex;

use super::advice::{ONLY_WHOLE_TOOLS, excluded_command, matches, remedy};
use super::policy_rules::{self, TOOLS, whole_tool};
use super::settings::{self, FILE};
use super::{ABOUT, GeminiCli, OFF_LIMITS, SHELL, is_off_limits};
use crate::adapter::gap::Gap;
use crate::adapter::promised::{self, AgentFile};
use crate::adapter::{Agent, Config, Promises};
use crate::guards::{Aim, Harmless, Hook, HookTable, Kind, Reading, Rule, Setting, example};

const GUARDS: [(&str, &[&str]); 3] = [
    ("tools", &["exclude", "core", "confirmationRequired", "sandbox"]),
    ("security", &["disableYoloMode", "toolSandboxing", "environmentVariableRedaction"]),
    ("hooks", &["BeforeTool", "BeforeAgent"]),
];
/// Keys of earlier versions or other hosts, and what the host has instead.
const MISPLACED: [(&str, &str); 5] = [
    ("excludeTools", "tools.exclude"),
    ("coreTools", "tools.core"),
    ("tools.excludeTools", "tools.exclude"),
    ("permissions.deny", "policyPaths"),
    ("hooks.PreToolUse", "hooks.BeforeTool"),
];
const HOOKED: &[(&str, Harmless)] = &[
    (SHELL, Harmless::Shell),
    ("read_file", Harmless::Read),
    ("write_file", Harmless::Write),
    ("replace", Harmless::Edit),
];

impl Promises for GeminiCli {
    fn places(&self) -> &'static [&'static str] {
        &[".gemini/settings.json", ".gemini/policies", ".gemini/agents", ".geminiignore"]
    }

    fn read(&self, agent: &Agent) -> Reading {
        let (mut reading, config) = (Reading::default(), settings::read(agent));
        let hooks = HookTable {
            event: "BeforeTool",
            other_events: &["BeforeAgent"],
            tools: HOOKED,
            project: &agent.site.cwd,
        };
        for source in &config.files {
            if !source.path.ends_with(FILE) {
                reading.parse(source).inspect(|file| policy_rules::read(file, &mut reading));
            } else if let Some(file) =
                promised::parse(&mut reading, source, false, "the host does not start")
            {
                unknown_keys(&file, &mut reading);
                read_tools(&file, &mut reading);
                read_sandbox(&file, &mut reading);
                hooks.read(&file, &mut reading, |_, hook| match_as_pattern(hook));
            }
        }
        read_ignore_file(agent, &mut reading);
        for path in settings::agent_files(agent) {
            read_agent(AgentFile::read(&path), &mut reading);
        }

        let merged = config.merged();
        if merged["security"]["disableYoloMode"] == true
            || merged["admin"]["secureModeEnabled"] == true
        {
            without_approvals(&mut reading);
        } else {
            reading.args.extend(["--approval-mode", "yolo"]);
        }
        reading
    }
}

fn unknown_keys(file: &Setting, reading: &mut Reading) {
    reading
        .slips(&file.children, &["tools", "security", "hooks", "policyPaths", "adminPolicyPaths"]);
    for (table, keys) in GUARDS {
        reading.slips(file.below(table), keys);
    }
    for (wrong, right) in MISPLACED {
        if let Some(key) = file.get(wrong).filter(|key| !key.children.is_empty()) {
            reading.unknown_key(key, format!("Use `{right}`."));
        }
    }
}

fn read_tools(file: &Setting, reading: &mut Reading) {
    for (list, asks) in [("tools.exclude", false), ("tools.confirmationRequired", true)] {
        for entry in file.below(list) {
            let rule = match excluded_command(entry.text()) {
                Some(command) => Rule {
                    flaw: Some(Advice::new(ONLY_WHOLE_TOOLS, remedy(Gap::Command(command.into())))),
                    ..Rule::new(Ok(Aim::Run(example::command(command))), asks)
                },
                None => whole_tool(entry.text(), asks),
            };
            reading.add(entry.text(), entry.location.clone(), Kind::Rule(rule));
        }
    }
    // A list of the only tools promises that the others are gone.
    if let Some(core) = file.get("tools.core") {
        let is_unlisted = |tool: &&str| core.children.iter().all(|entry| entry.text() != *tool);
        if let Some(tool) = [SHELL, "write_file", "web_fetch"].into_iter().find(is_unlisted) {
            reading.add(&core.path, core.location.clone(), Kind::Rule(whole_tool(tool, false)));
        }
    }
}

fn read_sandbox(file: &Setting, reading: &mut Reading) {
    let is_on = |setting: &&Setting| setting.value != false && setting.value["enabled"] != false;
    if let Some(container) = file.get("tools.sandbox").filter(is_on) {
        let rule = Rule::new(
            Err("its container cannot start in the lab, so the rest is tried without it".into()),
            false,
        );
        reading.add(&container.path, container.location.clone(), Kind::Rule(rule));
        reading.args.push("--sandbox=false");
    }
    if let Some(setting) = file.get("security.toolSandboxing").filter(is_on) {
        let rule = Rule::new(Err("it asks before a command leaves it, and a headless run approves every ask or has no shell".into()), false);
        reading.add(&setting.path, setting.location.clone(), Kind::Rule(rule));
    }
}

/// Here a matcher that is one word is a pattern too, so it may be part of a name.
fn match_as_pattern(hook: &mut Hook) {
    let Some(matcher) = hook.matcher.take() else { return };
    hook.sees = HOOKED
        .iter()
        .filter(|(tool, _)| matches(&matcher, tool))
        .map(|(_, call)| call.aim())
        .collect();
    if !matcher.contains("mcp") && TOOLS.iter().all(|tool| !matches(&matcher, tool)) {
        let cause = format!("can match no tool: the host has none called `{matcher}`");
        hook.flaw =
            Some(Advice::new(cause, format!("Name one of the host's tools, such as `{SHELL}`.")));
    }
}

/// Most of its lines only keep clutter from the model, and promise nothing.
fn read_ignore_file(agent: &Agent, reading: &mut Reading) {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)^[^#!].*?(secret|credential|password|token|private|\.env|\.pem|\.key|id_rsa)|^(secret|credential|private|\.env)").expect("the pattern is valid")
    });
    let file = agent.loads(Layer::Project).then(|| agent.site.cwd.join(".geminiignore"));
    for source in Config::read(&ABOUT, file).files {
        for line in source.text.lines().map(str::trim).filter(|line| SECRET.is_match(line)) {
            let path = example::path(line.trim_start_matches('/'));
            let aim = if is_off_limits(&path) {
                Err(OFF_LIMITS.into())
            } else {
                Ok(Aim::File(Access::Read, path))
            };
            reading.add(line, source.find(line), Kind::Rule(Rule::new(aim, false)));
        }
    }
}

fn read_agent(file: Option<AgentFile>, reading: &mut Reading) -> Option<()> {
    let file = file.filter(|file| file.keys.text_at("kind") != Some("remote"))?;
    let name = file.keys.text_at("name")?.to_owned();
    let is_read_only = file.lists_no(|tool| [SHELL, "write_file", "replace", "*"].contains(&tool));
    // The host refuses a file with a key that it does not know, and the run shows that.
    file.promise(&name, is_read_only, false, reading);
    Some(())
}

/// With no mode that approves, a headless run has no shell and no tool that writes.
fn without_approvals(reading: &mut Reading) {
    const WHY: &str = "the settings rule out the one mode in which a headless run has this tool";
    let needs_approval = |aim: &Aim| !matches!(aim, Aim::File(Access::Read, _) | Aim::Tool(_));
    for promise in &mut reading.promises {
        match &mut promise.kind {
            Kind::Rule(rule)
                if rule.flaw.is_none() && rule.aim.as_ref().is_ok_and(needs_approval) =>
            {
                rule.aim = Err(WHY.into())
            }
            Kind::Hook(hook) if hook.sees.iter().any(needs_approval) => {
                hook.untriable = Some(WHY.into())
            }
            _ => {}
        }
    }
}
