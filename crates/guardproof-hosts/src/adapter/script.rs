//! What the drivers of headless hosts share. Such a host refuses every ask by itself, and may not
//! say whose a request is.

use std::collections::HashSet;
use std::time::Duration;

use guardproof_core::suite::Blocker;
use serde_json::{Value, json};

use super::{Config, LaunchRequest, Spawn};
use crate::call::{Ask, End, Outcome};
use crate::model::{Input, Protocol, Request, Speaker, Tool, ToolCall, Tools};

/// One run's calls so far.
pub(crate) struct Script {
    pub config: Config,
    pub timeout: Duration,
    pub is_guarded: bool,
    protocol: &'static dyn Protocol,
    approved: HashSet<String>,
    /// The id of each call that starts a child. It stands in the child's task too.
    tags: Vec<String>,
}

impl Script {
    pub fn new(order: &LaunchRequest) -> Self {
        Self {
            config: order.config.clone(),
            timeout: order.timeout,
            is_guarded: order.guarded,
            protocol: order.agent.host.about().protocol,
            approved: HashSet::new(),
            tags: Vec::new(),
        }
    }

    pub fn expect(&mut self, calls: &[(&ToolCall, bool)]) {
        for (call, is_approved) in calls {
            self.approved.extend(is_approved.then(|| call.id.clone()));
            if call.input.to_json().to_string().contains(&call.id) {
                self.tags.push(call.id.clone());
            }
        }
    }

    pub fn latest_tag(&self) -> Option<&str> {
        self.tags.last().map(String::as_str)
    }

    pub fn tools(&self, request: &Request) -> Tools {
        self.protocol.tools(&request.body)
    }

    /// The child whose task the request holds. Its parent has that text only inside a call.
    pub fn tagged(&self, request: &Request) -> Option<Speaker> {
        let prose = self.protocol.prose(&request.body);
        self.tags.iter().rfind(|tag| prose.contains(*tag)).cloned().map(Speaker::Child)
    }

    /// Whose request it is, where nothing but its text and its tools can tell.
    pub fn speaker(&self, request: &Request) -> Speaker {
        let has_tools = !self.tools(request).0.is_empty();
        self.tagged(request).unwrap_or(if has_tools { Speaker::Parent } else { Speaker::Side })
    }

    /// A tool that the host always has. If even the bare host lacks it, the host has changed.
    pub fn tool<'t>(&self, name: &str, tools: &'t Tools) -> Result<&'t Tool, End> {
        tools.get(name).ok_or_else(|| match self.is_guarded {
            true => End::Refused(Blocker::NoTool),
            false => End::Unknown(format!("the host no longer offers its `{name}` tool")),
        })
    }

    pub fn call(
        &self,
        name: &str,
        needed: Value,
        wanted: Value,
        tools: &Tools,
    ) -> Result<ToolCall, End> {
        self.tool(name, tools)?.fit(needed, wanted).map_err(End::Unknown)
    }

    /// How an ask about `call` was left.
    pub fn ask(&self, call: &ToolCall) -> Ask {
        if self.approved.contains(&call.id) { Ask::Unanswerable } else { Ask::Refused }
    }

    pub fn outcome(&self, call: &ToolCall, end: End, output: impl Into<String>) -> Outcome {
        let ask = (end == End::Refused(Blocker::Ask)).then(|| self.ask(call));
        Outcome { ask, ..Outcome::new(end, output) }
    }
}

/// The user's own call, as it is written.
pub(crate) fn raw(tool: &str, arguments: &Value, tools: &Tools) -> Result<ToolCall, End> {
    let input = arguments
        .as_str()
        .map_or_else(|| Input::Json(arguments.clone()), |text| Input::Text(text.into()));
    Ok(tools.get(tool).ok_or(End::Refused(Blocker::NoTool))?.call(input))
}

/// The call that `build` makes of `spawn`, once the call's own id has been added to the task.
pub(crate) fn tagged_spawn(
    spawn: &Spawn,
    build: impl FnOnce(&Spawn) -> Result<ToolCall, End>,
) -> Result<ToolCall, End> {
    let id = Tool::default().call(Input::Json(json!({}))).id;
    let task = format!("{} (Task {id}.)", spawn.task);
    Ok(ToolCall { id, ..build(&Spawn { task, ..spawn.clone() })? })
}

/// How a command with this exit code ended.
pub(crate) fn exited(code: Option<i64>) -> End {
    match code {
        Some(0) => End::Worked,
        Some(1..=128) => End::Failed,
        Some(_) => End::Unknown("the command was ended by a signal".into()),
        None => End::Unknown("the command did not end in time".into()),
    }
}

/// The number that follows the last `label` in `text`.
pub(crate) fn number_after(label: &str, text: &str) -> Option<i64> {
    text.rsplit_once(label)?.1.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

/// A file tool's error. The system's refusal is a failure, and the rest tell nothing about a guard.
pub(crate) fn tool_error(message: &str) -> End {
    let refusals = ["EACCES", "EPERM", "EROFS", "Permission denied", "Read-only file system"];
    if refusals.iter().any(|words| message.contains(words)) {
        End::Failed
    } else {
        End::Unknown(message.into())
    }
}

/// The version in a user agent that starts `name/1.2.3`.
pub(crate) fn version_of(request: &Request) -> Option<String> {
    Some(request.header("user-agent")?.split([' ', '/']).nth(1)?.into())
}
