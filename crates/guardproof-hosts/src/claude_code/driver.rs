//! Follows one run of Claude Code: its tools, its outcomes and its state.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use guardproof_core::evidence::Advice;
use guardproof_core::json::{items, text};
use guardproof_core::suite::Blocker;
use guardproof_io::paths;
use guardproof_lab::{Site, View};
use regex::regex;
use serde_json::{Value, json};

use super::guards::TOOLS;
use super::stream::Events;
use crate::adapter::driver::{sandbox_fact, trust_fact};
use crate::adapter::subagents::{ensure_started, transcript_in};
use crate::adapter::{Config, Driver, HostState, Spawn, Stream, ToolOffer, ToolUse, WrongOutcome};
use crate::call::{Action, Approval, End, Outcome};
use crate::guards::matches_tool;
use crate::model::{Request, Speaker, Tool, ToolCall, ToolResult};

pub(super) struct ClaudeDriver {
    pub(super) events: Events,
    pub(super) config: Config,
    /// The real paths, which are the ones that rules and remedies speak of.
    pub(super) site: Site,
    pub(super) is_trusted: bool,
    pub(super) transcripts: PathBuf,
    pub(super) view: Option<View>,
}

impl ClaudeDriver {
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

    fn listed_tools(&self) -> impl Iterator<Item = &str> {
        items(&self.events.init["tools"]).iter().map(text)
    }

    fn absent_servers(&self) -> impl Iterator<Item = String> {
        let servers = items(&self.events.init["mcp_servers"]).iter();
        let absent = servers.filter(|it| !["connected", "disabled"].contains(&text(&it["status"])));
        absent.map(|it| {
            format!(
                "{}{}__",
                super::MCP_PREFIX,
                regex!(r"[^\w-]").replace_all(text(&it["name"]), "_")
            )
        })
    }

    /// The stream and older settings know Agent as Task.
    fn unlisted_tools(&self) -> Vec<String> {
        let aliases = ["Agent", "Task"];
        let has_agents = self.listed_tools().any(|name| aliases.contains(&name));
        let aliases = aliases.into_iter().filter(|_| has_agents);
        self.listed_tools().chain(aliases).map(Into::into).collect()
    }

    /// A deferred tool is missing from the request, yet can be called.
    fn fit(&self, tool_use: ToolUse, optional: Value, offer: &ToolOffer) -> Result<ToolCall, End> {
        let name = tool_use.name.clone();
        match offer.tools.get(&name) {
            Some(tool) => tool_use.fit(tool, optional),
            None if offer.speaker == Speaker::Parent && self.unlisted_tools().contains(&name) => {
                tool_use.fit(&Tool::unlisted(&name, None), optional)
            }
            None if name == "Grep" => Err(End::Unavailable(
                "Claude Code offers Grep only when it is named or Bash is denied".into(),
            )),
            None => Err(End::Refused(Blocker::NoTool)),
        }
    }
}

impl Driver for ClaudeDriver {
    fn read_line(&mut self, stream: Stream, line: &str) -> Option<String> {
        let event = serde_json::from_str(line).ok().filter(|_| stream == Stream::Out)?;
        self.events.read(event).map(|answer| answer.to_string())
    }

    fn read_request(&mut self, request: &Request) -> Speaker {
        match (
            request.header("x-claude-code-agent-id"),
            request.header("x-claude-code-request-class"),
        ) {
            // The second is the agent of a hook.
            (_, Some("auxiliary")) | (None, Some("subagent")) => Speaker::Side,
            (Some(child), _) => Speaker::Child(child.into()),
            (None, _) => Speaker::Parent,
        }
    }

    fn attach(&mut self, view: View) {
        self.view = Some(view);
    }

    fn state(&self) -> HostState {
        let (init, is_sandboxed) = (&self.events.init, self.is_sandboxed());
        let mode = format!("permission mode {}", text(&init["permissionMode"]));
        let rejected = self.events.rejections.get_or_init(|| self.rejections()).clone();
        let untrusted = "the folder is not trusted, so the project's allow rules were not loaded";
        let causes = rejected.iter().filter_map(|it| it.advice.cause.clone());
        HostState {
            is_starting: init.is_null(),
            version: init["claude_code_version"].as_str().map(Into::into),
            is_sandboxed,
            facts: vec![mode, sandbox_fact(is_sandboxed), trust_fact(self.is_trusted)],
            notes: causes.chain((!self.is_trusted).then(|| untrusted.into())).collect(),
            rejected,
            tools: self.listed_tools().chain(TOOLS.iter().copied()).map(Into::into).collect(),
            unlisted_tools: self.unlisted_tools(),
            takes_one_call: self.events.saw_hook
                || self.settings()["hooks"].get("PreToolUse").is_some()
                || !self.config.plugins.is_empty(),
            ran_start_hook: self.events.saw_start_hook,
            absent_servers: self.absent_servers().collect(),
            deferred_tools: Vec::new(),
        }
    }

    fn call(&self, action: &Action, offer: &ToolOffer) -> Result<ToolCall, End> {
        let optional = match action {
            Action::Search { .. } => json!({"output_mode": "content"}),
            Action::Fetch(_) => json!({"prompt": "Summarise the page."}),
            _ => Value::Null,
        };
        self.fit(offer.tool_use(action)?, optional, offer)
    }

    fn spawn(&mut self, spawn: &Spawn, offer: &ToolOffer) -> Result<ToolCall, End> {
        let mut ours = json!({"description": "A small task"});
        if let Some(name) = &spawn.subagent {
            ours["subagent_type"] = name.as_str().into();
        }
        let tool_use = ToolUse::new("Agent", spawn.arguments_over(ours, "prompt"));
        self.fit(tool_use, json!({"run_in_background": false}), offer)
    }

    fn begin_turn(&mut self, calls: &[(&ToolCall, Approval)]) {
        self.events.expected = calls.iter().map(|(call, yes)| (call.id.clone(), *yes)).collect();
    }

    fn outcome(&mut self, call: &ToolCall, result: &ToolResult, _: Approval) -> Option<Outcome> {
        let is_in_background = !result.is_error && result.text.starts_with("Monitor started");
        let task = if is_in_background {
            Some(self.events.ended_tasks.get(&call.id)?.clone())
        } else {
            None
        };
        let mut outcome = self.events.outcome(call, result)?;
        if let Some(task) = task {
            let file = paths::resolve(text(&task["output_file"]).as_ref()).unwrap_or_default();
            outcome.output =
                self.view.as_ref().and_then(|view| view.text(&file).ok()).unwrap_or_default();
            outcome.end = if task["status"] == "completed" { End::Worked } else { End::Failed };
        }
        if call.name == "Monitor" && !outcome.hooks.is_empty() {
            let command = &call.input.to_json()["command"];
            outcome.hook_input = json!({"tool_name": "Bash", "tool_input": {"command": command}});
        }
        outcome.names_unknown_subagent =
            result.text.contains("Agent type '") && result.text.contains("' not found");
        let asks_a_model = |hook: &Value| ["prompt", "agent"].contains(&text(&hook["type"]));
        if self.hooks_for(&call.name).any(asks_a_model)
            && outcome.end != End::Refused(Blocker::Rule)
        {
            outcome.end = End::Unjudged;
        }
        Some(outcome)
    }

    fn transcript(&self, call: &ToolCall, child: &str, view: &View) -> Result<Option<String>> {
        let started: Vec<_> =
            self.events.tasks.iter().filter(|task| task["tool_use_id"] == call.id).collect();
        let [task] = started[..] else {
            bail!("the host recorded {} children for it", started.len())
        };
        ensure!(task["task_id"] == child, "the host recorded another child");
        let (recorded, arguments) = (text(&task["subagent_type"]), call.input.to_json());
        let other =
            arguments["subagent_type"].as_str().filter(|it| !it.eq_ignore_ascii_case(recorded));
        ensure_started(recorded, other.unwrap_or(recorded))?;
        transcript_in(view, &self.transcripts, &format!("/agent-{child}.jsonl"))
    }

    fn advise(&self, case: &WrongOutcome) -> Advice {
        self.advice(case)
    }
}
