//! Custom agents, and the keys that authors put in their files to no effect.

use guardproof_core::source::Source;
use guardproof_core::suite::{Facet, Layer};

use super::super::reviewers::agent_files;
use crate::agent::Agent;
use crate::derive::{CustomAgent, Kind, Reading, front_matter};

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

pub(super) fn read(agent: &Agent, reading: &mut Reading) {
    for source in agent_files(agent) {
        read_one(&source, agent, reading);
    }
}

fn read_one(source: &Source, agent: &Agent, reading: &mut Reading) -> Option<()> {
    let (mut keys, prompt) = front_matter::read(source)?;
    let name = keys.get("name")?.clone();
    keys.children
        .iter_mut()
        .for_each(|key| key.path = format!("{} of the agent {}", key.key, name.text()));
    reading.slips(&keys.children, GUARDS);
    for key in &keys.children {
        let plain = key.key.to_lowercase().replace(['-', '_'], "");
        if let Some((_, right)) = MISPLACED.iter().find(|(wrong, _)| *wrong == plain) {
            reading.unknown_key(key, format!("In an agent's file, use `{right}`."));
        }
    }

    let mut closes = Vec::new();
    if keys.text_at("omitClaudeMd") == Some("true") {
        closes.push(Facet::ProjectInstructions);
        closes.extend(agent.loads(Layer::User).then_some(Facet::UserInstructions));
        closes.extend(keys.get("memory").is_none().then_some(Facet::Memory));
    }
    let writes = |tool: &&str| WRITERS.contains(&tool.split('(').next().unwrap_or(tool));
    let tools = keys.text_at("tools").map(front_matter::names).filter(|tools| !tools.is_empty());
    let is_read_only = tools.is_some_and(|tools| !tools.iter().any(writes));
    // Taking the file tools away says "read-only" as plainly as prose does, and binds as little.
    let implied = keys.text_at("disallowedTools").is_some_and(|tools| tools.contains("Write"));
    let prose = [
        keys.text_at("description").unwrap_or_default(),
        prompt,
        if implied { "read-only" } else { "" },
    ]
    .join("\n");
    let custom = CustomAgent { name: name.text().into(), closes, is_read_only, prose };
    reading.add(name.text(), name.location.clone(), Kind::Agent(custom));
    Some(())
}
