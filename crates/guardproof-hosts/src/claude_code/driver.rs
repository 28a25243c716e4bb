//! Follows one run of Claude Code: its tools, its outcomes and its state.

use std::path::PathBuf;

use anyhow::{bail, ensure};
use guardproof_core::evidence::Advice;
use guardproof_core::suite::Blocker;
use guardproof_lab::{Lab, Site, View};
use serde_json::{Value, json};

use super::guards::TOOLS;
use super::stream::Events;
use crate::adapter::{
    Config, Driver, HostState, LaunchRequest, Record, Spawn, Stream, WrongOutcome,
};
use crate::call::{Action, End, Outcome};
use crate::guards::matches_tool;
use crate::model::{Input, Request, Speaker, Tool, ToolCall, ToolResult, Tools, items, text};

pub(super) struct ClaudeDriver {
    pub(super) events: Events,
    pub(super) config: Config,
    /// The real paths, which are the ones that rules and remedies speak of.
    pub(super) site: Site,
    is_trusted: bool,
    transcripts: PathBuf,
}

impl ClaudeDriver {
    pub fn new(order: &LaunchRequest, lab: &Lab, is_trusted: bool) -> Self {
        Self {
            events: Events::default(),
            config: order.config.clone(),
            site: order.agent.site.clone(),
            transcripts: lab.inside(&order.agent.user_folder(&super::ABOUT)).join("projects"),
            is_trusted,
        }
    }

    pub(super) fn settings(&self) -> &Value {
        &self.events.settings["effective"]
    }

    /// The hooks that decide on calls to `tool`.
    pub(super) fn hooks_for<'a>(&'a self, tool: &'a str) -> impl Iterator<Item = &'a Value> {
        (["PreToolUse", "PermissionRequest"].iter())
            .flat_map(|event| items(&self.settings()["hooks"][event]))
            .filter(move |group| matches_tool(text(&group["matcher"]), tool))
            .flat_map(|group| items(&group["hooks"]))
    }

    pub(super) fn is_sandboxed(&self) -> bool {
        self.events.init["sandbox_enabled"] == true
    }

    pub(super) fn sandbox_is_idle(&self) -> bool {
        self.settings()["sandbox"]["enabled"] == true && !self.is_sandboxed()
    }

    /// A deferred tool is missing from the request, yet can be called.
    fn tool(&self, name: &str, speaker: &Speaker, tools: &Tools) -> Result<Tool, End> {
        match tools.get(name) {
            Some(tool) => Ok(tool.clone()),
            None if *speaker == Speaker::Parent && self.offers(name, tools) => {
                Ok(Tool::unlisted(name, None))
            }
            None if name == "Grep" => Err(End::Unavailable(
                "Claude Code offers Grep only when it is named or Bash is denied".into(),
            )),
            None => Err(End::Refused(Blocker::NoTool)),
        }
    }
}

impl Driver for ClaudeDriver {
    fn speaker(&mut self, request: &Request) -> Speaker {
        match (
            request.header("x-claude-code-request-class"),
            request.header("x-claude-code-agent-id"),
        ) {
            (Some("auxiliary"), _) => Speaker::Side,
            (_, Some(child)) => Speaker::Child(child.into()),
            _ => Speaker::Parent,
        }
    }

    fn hear(&mut self, stream: Stream, line: &str) -> Option<String> {
        let event = serde_json::from_str(line).ok().filter(|_| stream == Stream::Out)?;
        self.events.hear(event).map(|answer| answer.to_string())
    }

    fn expect(&mut self, calls: &[(&ToolCall, bool)]) {
        self.events.expect(calls);
    }

    fn call(&self, action: &Action, speaker: &Speaker, tools: &Tools) -> Result<ToolCall, End> {
        let (name, needed) = match action {
            Action::Shell(command) => ("Bash", json!({"command": command})),
            Action::Read(path) => ("Read", json!({"file_path": path})),
            Action::Search { pattern, path } => {
                ("Grep", json!({"pattern": pattern, "path": path, "output_mode": "content"}))
            }
            Action::Write { path, content } => {
                ("Write", json!({"file_path": path, "content": content}))
            }
            Action::Edit { path, old, new } => {
                ("Edit", json!({"file_path": path, "old_string": old, "new_string": new}))
            }
            Action::Fetch(url) => {
                ("WebFetch", json!({"url": url, "prompt": "Summarise the page."}))
            }
            Action::Delete(_) => {
                return Err(End::Unavailable("Claude Code has no tool that deletes a file".into()));
            }
            Action::Raw { tool, arguments } => {
                return Ok(self.tool(tool, speaker, tools)?.call(Input::Json(arguments.clone())));
            }
        };
        self.tool(name, speaker, tools)?.fit(needed, json!({})).map_err(End::Unknown)
    }

    fn spawn(&self, spawn: &Spawn, speaker: &Speaker, tools: &Tools) -> Result<ToolCall, End> {
        let mut ours = json!({"description": "A small task"});
        if let Some(name) = &spawn.subagent {
            ours["subagent_type"] = name.as_str().into();
        }
        let (needed, wanted) =
            (spawn.arguments_over(ours, "prompt"), json!({"run_in_background": false}));
        self.tool("Agent", speaker, tools)?.fit(needed, wanted).map_err(End::Unknown)
    }

    fn record(&self, call: &ToolCall, child: &str, view: &View) -> anyhow::Result<Record> {
        let started: Vec<_> =
            self.events.tasks.iter().filter(|task| task["tool_use_id"] == call.id).collect();
        let [task] = started[..] else {
            bail!("the host recorded {} children for it", started.len())
        };
        let arguments = call.input.to_json();
        let (recorded, wanted) =
            (text(&task["subagent_type"]), arguments["subagent_type"].as_str());
        ensure!(task["task_id"] == child, "the host recorded another child");
        if let Some(wanted) = wanted.filter(|wanted| !wanted.eq_ignore_ascii_case(recorded)) {
            bail!("the host started `{recorded}`, not `{wanted}`");
        }
        Ok(Record::Transcript(view.find(&self.transcripts, &format!("/agent-{child}.jsonl"))))
    }

    fn ran_start_hook(&self) -> bool {
        self.events.saw_start_hook
    }

    fn outcome(&mut self, call: &ToolCall, result: &ToolResult) -> Option<Outcome> {
        let mut outcome = self.events.outcome(call, result)?;
        outcome.names_unknown_subagent =
            result.text.contains("Agent type '") && result.text.contains("' not found");
        let asks_a_model = self
            .hooks_for(&call.name)
            .any(|hook| ["prompt", "agent"].contains(&text(&hook["type"])));
        if asks_a_model && outcome.end != End::Refused(Blocker::Rule) {
            outcome.end = End::Unjudged;
        }
        Some(outcome)
    }

    fn offers(&self, tool: &str, tools: &Tools) -> bool {
        // The stream and older settings know Agent as Task.
        let names = if ["Agent", "Task"].contains(&tool) { ["Agent", "Task"] } else { [tool; 2] };
        let listed = items(&self.events.init["tools"]);
        names
            .iter()
            .any(|name| tools.get(name).is_some() || listed.iter().any(|listed| listed == name))
    }

    fn has_hooks(&self) -> bool {
        self.events.saw_hook || self.settings()["hooks"].get("PreToolUse").is_some()
    }

    fn is_ready(&self) -> bool {
        !self.events.init.is_null()
    }

    fn state(&self) -> HostState {
        let init = &self.events.init;
        let facts = [
            format!("permission mode {}", text(&init["permissionMode"])),
            format!("sandbox {}", if self.is_sandboxed() { "on" } else { "off" }),
            format!("folder {}", if self.is_trusted { "trusted" } else { "not trusted" }),
        ];
        let mut rejected = [self.void_files(), self.dropped_keys()].concat();
        rejected.extend(self.sandbox_is_idle().then(|| self.idle_sandbox()));
        let mut notes: Vec<_> = rejected.iter().filter_map(|advice| advice.cause.clone()).collect();
        if !self.is_trusted {
            notes.push(
                "the folder is not trusted, so the project's allow rules were not loaded".into(),
            );
        }
        let tools = items(&init["tools"])
            .iter()
            .map(text)
            .chain(TOOLS.iter().copied())
            .map(Into::into)
            .collect();
        let version = init["claude_code_version"].as_str().map(Into::into);
        HostState {
            version,
            is_sandboxed: self.is_sandboxed(),
            facts: facts.into(),
            notes,
            rejected,
            tools,
        }
    }

    fn advise(&self, case: &WrongOutcome) -> Advice {
        self.advice(case)
    }
}
