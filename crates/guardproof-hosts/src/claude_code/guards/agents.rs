//! Custom agents, and the keys that authors put in their files to no effect.

use guardproof_core::evidence::Advice;
use guardproof_core::suite::{Facet, Layer};
use regex::regex;

use super::super::subagents::agent_files;
use crate::adapter::Agent;
use crate::guards::{AgentFile, GuardKind, Inventory, front_matter};

const GUARDS: &[&str] = &["tools", "disallowedTools", "omitClaudeMd", "permissionMode", "hooks"];
/// Keys of skills, settings or other hosts, and what an agent's file has instead.
const MISPLACED: [(&str, &str); 7] = [
    ("allowedtools", "tools"),
    ("deniedtools", "disallowedTools"),
    ("deny", "disallowedTools"),
    ("permissions", "disallowedTools"),
    ("readonly", "tools"),
    ("sandbox", "tools"),
    ("sandboxmode", "tools"),
];
const WRITERS: [&str; 7] = ["Write", "Edit", "NotebookEdit", "Bash", "Agent", "Task", "*"];

pub(super) fn read(agent: &Agent, inventory: &mut Inventory) {
    for file in agent_files(agent).into_iter().filter_map(AgentFile::of) {
        read_one(file, agent, inventory);
    }
}

fn read_one(mut file: AgentFile, agent: &Agent, inventory: &mut Inventory) {
    let Some(name) = file.keys.get("name").cloned() else { return };
    file.misplaced_keys(name.text(), GUARDS, &MISPLACED, inventory);
    file.location = name.location.clone();
    if file.keys.text_at("omitClaudeMd") == Some("true") {
        file.closes.push(Facet::ProjectInstructions);
        file.closes.extend(agent.loads(Layer::User).then_some(Facet::UserInstructions));
        file.closes.extend(file.keys.get("memory").is_none().then_some(Facet::Memory));
    }
    if let Some(tools) = file.keys.get("tools").filter(|it| limits_shell(it.text())) {
        let cause = format!(
            "`tools` of the agent {} takes no pattern, so `Bash(…)` gives it the whole shell",
            name.text()
        );
        let advice = Advice::new(
            cause,
            "Take `Bash` out, or limit it with a PreToolUse hook in the agent's file.",
        );
        let kind = GuardKind::Ignored { advice, is_harmless: false };
        inventory.add_at(format!("tools of the agent {}", name.text()), tools, kind);
    }
    // An empty list leaves the agent every tool.
    let has_list = file.keys.text_at("tools").is_some_and(|it| !front_matter::names(it).is_empty());
    let writes = |tool: &str| WRITERS.contains(&tool.split('(').next().unwrap_or(tool));
    let is_read_only = has_list && file.lists_no(writes);
    // Taking the file tools away says "read-only" as plainly as prose does, and binds as little.
    let implies = file.keys.text_at("disallowedTools").is_some_and(|tools| tools.contains("Write"));
    file.add_to(name.text(), is_read_only, implies, inventory);
}

/// Whether a list of tools names the shell only with a pattern.
fn limits_shell(tools: &str) -> bool {
    regex!(r"\bBash\([^*)]").is_match(tools) && !front_matter::names(tools).contains(&"Bash")
}
