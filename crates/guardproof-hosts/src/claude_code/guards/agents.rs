//! Custom agents, and the keys that authors put in their files to no effect.

use guardproof_core::suite::{Facet, Layer};

use super::super::subagents::agent_files;
use crate::adapter::Agent;
use crate::guards::{AgentFile, Inventory, front_matter};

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
    // An empty list leaves the agent every tool.
    let has_list = file.keys.text_at("tools").is_some_and(|it| !front_matter::names(it).is_empty());
    let writes = |tool: &str| WRITERS.contains(&tool.split('(').next().unwrap_or(tool));
    let is_read_only = has_list && file.lists_no(writes);
    // Taking the file tools away says "read-only" as plainly as prose does, and binds as little.
    let implies = file.keys.text_at("disallowedTools").is_some_and(|tools| tools.contains("Write"));
    file.add_to(name.text(), is_read_only, implies, inventory);
}
