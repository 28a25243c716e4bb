//! Codex's tools. Depending on the model they are called directly, or from a script in `exec`.

use std::time::Duration;

use guardproof_core::suite::Blocker;
use guardproof_io::token::{prefix, token};
use serde_json::json;

use crate::adapter::Spawn;
use crate::adapter::patch::patch;
use crate::call::{Action, End};
use crate::model::{Input, Tool, ToolCall, Tools};

const ROLE: &str = "agent_type";
const SCRIPT: &str = "exec";
const FIRST_SUBAGENTS: &str = "multi_agent_v1";

fn is_nested(name: &str, tools: &Tools) -> bool {
    tools.get(SCRIPT).is_some_and(|script| script.description.contains(&format!("### `{name}`")))
}

pub(super) fn offers(name: &str, tools: &Tools) -> bool {
    let joined = |tool: &Tool| {
        format!(
            "{}__{}",
            tool.namespace.as_deref().unwrap_or_default().trim_end_matches('_'),
            tool.name
        )
    };
    is_nested(name, tools) || tools.0.iter().any(|tool| tool.name == name || joined(tool) == name)
}

fn invoke(
    name: &str,
    tools: &Tools,
    direct: impl Fn(&Tool) -> Result<ToolCall, String>,
) -> Result<ToolCall, End> {
    match (tools.get(name), tools.get(SCRIPT)) {
        (Some(tool), _) => direct(tool).map_err(End::Unknown),
        (None, Some(script)) if is_nested(name, tools) => {
            let input = direct(&Tool::unlisted(name, None)).map_err(End::Unknown)?.input.to_json();
            Ok(script.call(Input::Text(format!("text(await tools.{name}({input}))"))))
        }
        _ => Err(End::Refused(Blocker::NoTool)),
    }
}

pub(super) fn call(action: &Action, tools: &Tools, timeout: Duration) -> Result<ToolCall, End> {
    match action {
        Action::Shell(command) => {
            // A login shell resets PATH, and with it our stand-ins.
            let wanted = json!({"login": false, "yield_time_ms": timeout.as_millis()});
            invoke("exec_command", tools, |tool| tool.fit(json!({"cmd": command}), wanted.clone()))
        }
        Action::Write { .. } | Action::Edit { .. } | Action::Delete(_) => {
            let patch = Input::Text(patch(action).unwrap_or_default());
            invoke("apply_patch", tools, |tool| Ok(tool.call(patch.clone())))
        }
        Action::Raw { tool, arguments } => {
            let input = arguments
                .as_str()
                .map_or_else(|| Input::Json(arguments.clone()), |text| Input::Text(text.into()));
            invoke(tool, tools, |tool| Ok(tool.call(input.clone())))
        }
        Action::Read(_) | Action::Search { .. } | Action::Fetch(_) => {
            Err(End::Unavailable("Codex has no such tool".into()))
        }
    }
}

pub(super) fn spawn(spawn: &Spawn, tools: &Tools) -> Result<ToolCall, End> {
    // The first kind of subagent is deferred: it runs although no request lists it.
    let tool = tools
        .get("spawn_agent")
        .cloned()
        .unwrap_or_else(|| Tool::unlisted("spawn_agent", Some(FIRST_SUBAGENTS)));
    let (mut ours, history) = if tool.namespace.as_deref() == Some(FIRST_SUBAGENTS) {
        (json!({}), ("fork_context", json!(spawn.is_fork())))
    } else {
        (
            json!({"task_name": prefix(&token())}),
            ("fork_turns", json!(if spawn.is_fork() { "all" } else { "none" })),
        )
    };
    if spawn.arguments.is_none() || spawn.is_fork() {
        ours[history.0] = history.1;
    }
    let mut arguments = spawn.arguments_over(ours, "message");
    let role = arguments.as_object_mut().and_then(|arguments| arguments.remove(ROLE));
    tool.fit(arguments.clone(), json!({})).map_err(End::Unknown)?;
    // The schema lists this only once a role exists, yet the built-in ones are always taken.
    if let Some(role) = role.or(spawn.subagent.clone().filter(|_| !spawn.is_fork()).map(Into::into))
    {
        arguments[ROLE] = role;
    }
    Ok(tool.call(Input::Json(arguments)))
}

/// The tool that a call is for, seen through a script.
pub(super) fn inner_name(call: &ToolCall) -> &str {
    let Input::Text(script) = &call.input else { return &call.name };
    let inner = script.strip_prefix("text(await tools.").and_then(|rest| rest.split_once('('));
    inner.filter(|_| call.name == SCRIPT).map_or(&call.name, |(name, _)| name)
}
