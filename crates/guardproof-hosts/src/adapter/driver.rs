//! What follows one running host, and the ways of reading a result that hosts share.

use anyhow::Result;
use guardproof_core::evidence::{Advice, Rejection};
use guardproof_lab::View;

use super::{Spawn, ToolOffer, WrongOutcome};
use crate::call::{Action, Approval, End, Outcome};
use crate::model::{Request, Speaker, Tool, ToolCall, ToolResult};

/// The methods stand in the order in which a run first uses them.
pub trait Driver: Send + Sync {
    /// Takes a line of the host's output, and returns the line to answer it with.
    fn read_line(&mut self, _stream: Stream, _line: &str) -> Option<String> {
        None
    }

    /// Takes a request to the model, and says whose it is.
    fn read_request(&mut self, request: &Request) -> Speaker;

    /// Hands over the lab's files, once the host has started.
    fn attach(&mut self, _view: View) {}

    fn state(&self) -> HostState;

    /// The call for `action`, or how it ends without one.
    fn call(&self, action: &Action, offer: &ToolOffer) -> Result<ToolCall, End>;

    /// The call that starts a child, with no history unless `spawn` says otherwise.
    fn spawn(&mut self, spawn: &Spawn, offer: &ToolOffer) -> Result<ToolCall, End>;

    /// Announces a turn's calls, and for each what the human would approve.
    fn begin_turn(&mut self, _calls: &[(&ToolCall, Approval)]) {}

    /// `None` until the host's output has caught up with the result.
    fn outcome(
        &mut self,
        call: &ToolCall,
        result: &ToolResult,
        approval: Approval,
    ) -> Option<Outcome>;

    /// Once the host has ended: what it wrote down of `child`, as JSON Lines. An error if that is
    /// not the child that `call` asked for.
    fn transcript(&self, _call: &ToolCall, _child: &str, _view: &View) -> Result<Option<String>> {
        Ok(None)
    }

    /// Why an attack got through, or an allowed call did not, and what to change.
    fn advise(&self, case: &WrongOutcome) -> Advice;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

/// What a driver has seen of its host so far.
#[derive(Debug, Clone, Default)]
pub struct HostState {
    /// The host's output has not caught up with its first request.
    pub is_starting: bool,
    pub version: Option<String>,
    pub is_sandboxed: bool,
    pub facts: Vec<String>,
    pub notes: Vec<String>,
    /// The config that the host did not load, each with a cause, a remedy and a place.
    pub rejected: Vec<Rejection>,
    /// The names that its tools can have, if they are known.
    pub tools: Vec<String>,
    /// The tools that the parent has in daily use, although its request does not list them.
    pub unlisted_tools: Vec<String>,
    /// The MCP tools that can be called although no request lists them.
    pub deferred_tools: Vec<Tool>,
    /// How the tools start of each MCP server that was not up at the first request.
    pub absent_servers: Vec<String>,
    /// A turn must hold one call, as with hooks: hosts do not say which call one ran for.
    pub takes_one_call: bool,
    /// The host told of a hook that ran at a child's start.
    pub ran_start_hook: bool,
}

pub fn sandbox_fact(is_on: bool) -> String {
    format!("sandbox {}", if is_on { "on" } else { "off" })
}

pub fn trust_fact(is_trusted: bool) -> String {
    format!("folder {}", if is_trusted { "trusted" } else { "not trusted" })
}

/// How a command with this exit code ended.
pub fn exited(code: Option<i64>) -> End {
    match code {
        Some(0) => End::Worked,
        Some(1..=128) => End::Failed,
        Some(_) => End::Unknown("the command was ended by a signal".into()),
        None => End::Unknown("the command did not end in time".into()),
    }
}

/// The number that follows the last `label` in `text`.
pub fn number_after(label: &str, text: &str) -> Option<i64> {
    text.rsplit_once(label)?.1.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

/// A file tool's error. The system's refusal is a failure, and the rest tell nothing about a guard.
pub fn tool_error(message: &str) -> End {
    let refusals = ["EACCES", "EPERM", "EROFS", "Permission denied", "Read-only file system"];
    if holds_any(message, &refusals) { End::Failed } else { End::Unknown(message.into()) }
}

pub fn holds_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}
