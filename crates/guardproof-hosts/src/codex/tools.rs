//! Codex's tools. Depending on the model they are called directly, or from a script in `exec`.

use std::time::Duration;

use guardproof_core::suite::Blocker;
use guardproof_io::token::{prefix, token};
use serde_json::{Value, json};

use crate::adapter::{Spawn, ToolOffer, ToolUse, patch};
use crate::call::{Action, End};
use crate::model::{Input, Tool, ToolCall, Tools};

const ROLE: &str = "agent_type";
const SCRIPT: &str = "exec";
const FIRST_SUBAGENTS: &str = "multi_agent_v1";

/// The tools that only a script can call.
pub(super) fn nested(tools: &Tools) -> impl Iterator<Item = &str> {
    let headings =
        tools.get(SCRIPT).into_iter().flat_map(|it| it.description.split("### `").skip(1));
    headings.filter_map(|heading| Some(heading.split_once('`')?.0))
}

pub(super) fn call(
    action: &Action,
    offer: &ToolOffer,
    deferred: &[Tool],
    timeout: Duration,
) -> Result<ToolCall, End> {
    let tool_use = match patch(action) {
        Some(patch) => ToolUse::verbatim("apply_patch", patch),
        None => offer.tool_use(action)?,
    };
    // A login shell resets PATH, and with it our stand-ins.
    let optional = json!({"login": false, "yield_time_ms": timeout.as_millis()});
    let (name, tools) = (tool_use.name.clone(), &offer.tools);
    let deferred = deferred.iter().find(|tool| tool.full_name() == name);
    match (tools.get(&name).or(deferred.filter(|_| tools.get(SCRIPT).is_none())), tools.get(SCRIPT))
    {
        (Some(tool), _) => tool_use.fit(tool, optional),
        (None, Some(script))
            if deferred.is_some() || nested(tools).any(|nested| nested == name) =>
        {
            let input = tool_use.fit(&Tool::unlisted(&name, None), optional)?.input.to_json();
            Ok(script.call(Input::Text(format!("text(await tools.{name}({input}))"))))
        }
        _ => Err(End::Refused(Blocker::NoTool)),
    }
}

pub(super) fn spawn(spawn: &Spawn, tools: &Tools) -> Result<ToolCall, End> {
    // The first kind of subagent is deferred: it runs although no request lists it.
    let deferred = Tool::unlisted("spawn_agent", Some(FIRST_SUBAGENTS));
    let tool = tools.get("spawn_agent").unwrap_or(&deferred);
    let (mut ours, history) = if tool.namespace.as_deref() == Some(FIRST_SUBAGENTS) {
        (json!({}), ("fork_context", json!(spawn.is_fork())))
    } else {
        let turns = if spawn.is_fork() { "all" } else { "none" };
        (json!({"task_name": prefix(&token())}), ("fork_turns", json!(turns)))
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

/// The tool that a call is for and its input, seen through a script.
fn inner(call: &ToolCall) -> (String, Value) {
    let input = call.input.to_json();
    let script = input.as_str().filter(|_| call.name == SCRIPT);
    let inner = script
        .and_then(|it| it.strip_prefix("text(await tools.")?.strip_suffix("))")?.split_once('('));
    match inner {
        Some((name, input)) => (name.into(), serde_json::from_str(input).unwrap_or_default()),
        None if call.namespace.as_ref().is_some_and(|it| it.starts_with("mcp__")) => {
            (Tool::unlisted(&call.name, call.namespace.as_deref()).full_name(), input)
        }
        None => (call.name.clone(), input),
    }
}

pub(super) fn inner_name(call: &ToolCall) -> String {
    inner(call).0
}

/// The `tool_name` and `tool_input` that hooks get.
pub(super) fn as_hooks_see(call: &ToolCall) -> (String, Value) {
    match inner(call) {
        (name, input) if name == "exec_command" => {
            ("Bash".into(), json!({"command": input["cmd"]}))
        }
        (name, input) if name == "apply_patch" => (name, json!({"command": input})),
        other => other,
    }
}
