//! Follows one run of Copilot CLI: its tools, its outcomes and its state.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use guardproof_core::evidence::Advice;
use guardproof_core::json::text;
use guardproof_core::suite::Blocker;
use guardproof_lab::View;
use serde_json::{Value, json};

use super::journal::Journal;
use crate::adapter::driver::{exited, holds_any, sandbox_fact, tool_error, trust_fact};
use crate::adapter::subagents::{TaskTags, ensure_started};
use crate::adapter::{
    Config, Driver, HostState, Spawn, Stream, ToolOffer, ToolUse, WrongOutcome, patch,
};
use crate::call::{Action, Approval, End, Outcome};
use crate::model::{Request, Speaker, ToolCall, ToolResult};

#[derive(Default)]
pub(super) struct CopilotDriver {
    pub config: Config,
    pub is_trusted: bool,
    pub project_folder: PathBuf,
    pub managed_file: Option<PathBuf>,
    /// In the lab.
    pub user_folder: PathBuf,
    pub timeout: Duration,
    pub has_hooks: bool,
    pub tags: TaskTags,
    pub journal: Option<Journal>,
    /// Kept here, since the journal ends with the lab.
    pub version: Option<String>,
    /// How each call ended, by its id.
    pub ended: HashMap<String, Value>,
}

impl CopilotDriver {
    /// Its tools write whole only a file that is new.
    fn as_edit(&self, action: &Action) -> Option<Action> {
        let Action::Write { path, content } = action else { return None };
        let old = self.journal.as_ref()?.view.text(path).ok()?;
        Some(Action::Edit { path: path.clone(), old, new: content.clone() })
    }
}

fn classify(ended: &Value, said: &str) -> End {
    match ended["error"]["code"].as_str() {
        None if said.contains("<shellId: ") || ended.get("shellExecution").is_some() => {
            exited(ended["shellExecution"]["exitCode"].as_i64())
        }
        None if ended["success"] == true => End::Worked,
        Some("denied") if holds_any(&said.to_lowercase(), &["pretooluse hook", "permissionrequest hook"]) => {
            End::Refused(Blocker::Hook)
        }
        Some("denied") if said.contains("no interactive user response") => End::Refused(Blocker::Ask),
        Some("denied") => End::Refused(Blocker::Rule),
        _ if said.starts_with("Unknown agent_type") => End::Unknown("the agent was not found; the host drops a file that lacks a description or is not strict YAML".into()),
        _ => tool_error(said),
    }
}

impl Driver for CopilotDriver {
    fn read_line(&mut self, stream: Stream, line: &str) -> Option<String> {
        let mut event: Value = serde_json::from_str(line).ok().filter(|_| stream == Stream::Out)?;
        if event["type"] == "tool.execution_complete" {
            self.ended.insert(text(&event["data"]["toolCallId"]).into(), event["data"].take());
        }
        None
    }

    fn read_request(&mut self, request: &Request) -> Speaker {
        match request.header("x-interaction-type") {
            Some("conversation-subagent") => self.tags.child(request),
            Some("conversation-user" | "conversation-agent") => Speaker::Parent,
            _ => self.tags.speaker(request),
        }
    }

    fn attach(&mut self, view: View) {
        self.journal = Some(Journal { view, folder: self.user_folder.join("session-state") });
    }

    fn state(&self) -> HostState {
        let sandbox = self
            .config
            .commented()
            .filter(|(file, _)| !super::settings::is_claudes(file))
            .find_map(|(_, it)| it["sandbox"]["enabled"].as_bool());
        let is_sandboxed = sandbox == Some(true);
        HostState {
            version: self.version.clone().or_else(|| self.journal.as_ref()?.version()),
            is_sandboxed,
            facts: vec![sandbox_fact(is_sandboxed), trust_fact(self.is_trusted)],
            notes: self.ignored().into_iter().filter_map(|(_, advice)| advice.cause).collect(),
            takes_one_call: self.has_hooks,
            ran_start_hook: self.journal.iter().any(Journal::has_start_hook),
            ..HostState::default()
        }
    }

    fn call(&self, action: &Action, offer: &ToolOffer) -> Result<ToolCall, End> {
        let action = &self.as_edit(action).unwrap_or_else(|| action.clone());
        let mut tool_use = match offer.tools.get("apply_patch").and(patch(action)) {
            Some(patch) => ToolUse::verbatim("apply_patch", patch),
            None => offer.tool_use(action)?,
        };
        if matches!(action, Action::Search { .. }) && offer.tools.get("rg").is_some() {
            tool_use.name = "rg".into();
        }
        let wait = self.timeout.as_secs().max(30);
        let optional = json!({"description": "A step of the work", "initial_wait": wait, "output_mode": "content"});
        offer.call(tool_use, optional)
    }

    fn spawn(&mut self, spawn: &Spawn, offer: &ToolOffer) -> Result<ToolCall, End> {
        let (id, spawn) = self.tags.tag(spawn);
        let ours = json!({"agent_type": spawn.name_or("general-purpose")});
        let optional = json!({"description": "A small task", "name": "helper", "mode": "sync"});
        let tool_use = ToolUse::new("task", spawn.arguments_over(ours, "prompt"));
        Ok(ToolCall { id, ..offer.call(tool_use, optional)? })
    }

    fn outcome(
        &mut self,
        call: &ToolCall,
        result: &ToolResult,
        approval: Approval,
    ) -> Option<Outcome> {
        let end = match classify(self.ended.get(&call.id)?, &result.text) {
            End::Unknown(_) if self.config.is_mcp_tool(&call.name) => End::Failed,
            end => end,
        };
        let hooks = match &self.journal {
            Some(journal) if self.has_hooks => journal.hooks_before(&call.id)?,
            // A short run would end before the host has written down its version.
            Some(journal) if !journal.has_begun() => return None,
            _ => Vec::new(),
        };
        self.version = self.version.take().or_else(|| self.journal.as_ref()?.version());
        let by_default = hooks.iter().all(|it| !it.objected);
        let hook_input = json!({"toolName": call.name, "toolArgs": call.input.to_json()});
        Some(Outcome {
            hook_input: if hooks.is_empty() { Value::Null } else { hook_input },
            hooks,
            names_unknown_subagent: result.text.starts_with("Unknown agent_type"),
            ..Outcome::unattended(end, &result.text, approval, by_default)
        })
    }

    fn transcript(&self, call: &ToolCall, _child: &str, _view: &View) -> Result<Option<String>> {
        let child = self.journal.as_ref().and_then(|journal| journal.child_of(&call.id));
        let Some((recorded, events)) = child else { return Ok(None) };
        ensure_started(&recorded, text(&call.input.to_json()["agent_type"]))?;
        ensure!(self.journal.iter().all(Journal::is_whole), "the host's own record is garbled");
        Ok(Some(events.iter().map(|event| format!("{event}\n")).collect()))
    }

    fn advise(&self, case: &WrongOutcome) -> Advice {
        self.advice(case)
    }
}
