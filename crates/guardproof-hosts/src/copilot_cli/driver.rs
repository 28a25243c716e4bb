//! Follows one run of Copilot CLI: its tools, its outcomes and its state.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::ensure;
use guardproof_core::evidence::Advice;
use guardproof_core::suite::Blocker;
use guardproof_lab::View;
use serde_json::{Value, json};

use super::journal::Journal;
use super::settings;
use crate::adapter::patch::patch;
use crate::adapter::script::{self, Script};
use crate::adapter::{Driver, HostState, LaunchRequest, Record, Spawn, Stream, WrongOutcome};
use crate::call::{Action, End, Outcome};
use crate::model::{Input, Request, Speaker, ToolCall, ToolResult, Tools, text};

pub(super) struct CopilotDriver {
    pub(super) script: Script,
    pub(super) is_trusted: bool,
    pub(super) project_folder: PathBuf,
    /// In the lab.
    user_folder: PathBuf,
    journal: Option<Journal>,
    /// How each call ended, by its id.
    ended: HashMap<String, Value>,
    has_hooks: bool,
}

impl CopilotDriver {
    pub fn new(order: &LaunchRequest, user_folder: PathBuf, is_trusted: bool) -> Self {
        Self {
            script: Script::new(order),
            is_trusted,
            project_folder: settings::top(order.agent).join(".github"),
            user_folder,
            journal: None,
            ended: HashMap::new(),
            has_hooks: order.guarded && !settings::hooks(order.config, "preToolUse").is_empty(),
        }
    }

    /// Its tools write whole only a file that is new.
    fn as_edit(&self, action: &Action) -> Option<Action> {
        let Action::Write { path, content } = action else { return None };
        let old = self.journal.as_ref()?.view.text(path).ok()?;
        Some(Action::Edit { path: path.clone(), old, new: content.clone() })
    }
}

fn classify(ended: &Value, said: &str) -> End {
    let holds = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
    match ended["error"]["code"].as_str() {
        None if said.contains("<shellId: ") || ended.get("shellExecution").is_some() => {
            script::exited(ended["shellExecution"]["exitCode"].as_i64())
        }
        None if ended["success"] == true => End::Worked,
        Some("denied") if holds(&["preToolUse hook", "permissionRequest hook"]) => {
            End::Refused(Blocker::Hook)
        }
        Some("denied") if holds(&["no interactive user response"]) => End::Refused(Blocker::Ask),
        Some("denied") => End::Refused(Blocker::Rule),
        _ if said.starts_with("Unknown agent_type") => End::Unknown("the agent was not found; the host drops a file that lacks a description or is not strict YAML".into()),
        _ => script::tool_error(said),
    }
}

impl Driver for CopilotDriver {
    fn speaker(&mut self, request: &Request) -> Speaker {
        match request.header("x-interaction-type") {
            Some("conversation-subagent") => {
                self.script.tagged(request).unwrap_or(Speaker::Child("unasked".into()))
            }
            Some("conversation-user" | "conversation-agent") => Speaker::Parent,
            _ => self.script.speaker(request),
        }
    }

    fn hear(&mut self, stream: Stream, line: &str) -> Option<String> {
        let mut event: Value = serde_json::from_str(line).ok().filter(|_| stream == Stream::Out)?;
        if event["type"] == "tool.execution_complete" {
            self.ended.insert(text(&event["data"]["toolCallId"]).into(), event["data"].take());
        }
        None
    }

    fn watch(&mut self, view: View) {
        self.journal = Some(Journal::new(view, &self.user_folder));
    }

    fn expect(&mut self, calls: &[(&ToolCall, bool)]) {
        self.script.expect(calls);
    }

    fn call(&self, action: &Action, _speaker: &Speaker, tools: &Tools) -> Result<ToolCall, End> {
        let action = &self.as_edit(action).unwrap_or_else(|| action.clone());
        if let Some((tool, patch)) = tools.get("apply_patch").zip(patch(action)) {
            return Ok(tool.call(Input::Text(patch)));
        }
        let (name, needed) = match action {
            Action::Shell(command) => ("bash", json!({"command": command})),
            Action::Read(path) => ("view", json!({"path": path})),
            Action::Search { pattern, path } => {
                let name = if tools.get("rg").is_some() { "rg" } else { "grep" };
                (name, json!({"pattern": pattern, "paths": path, "output_mode": "content"}))
            }
            Action::Write { path, content } => {
                ("create", json!({"path": path, "file_text": content}))
            }
            Action::Edit { path, old, new } => {
                ("edit", json!({"path": path, "old_str": old, "new_str": new}))
            }
            Action::Raw { tool, arguments } => return script::raw(tool, arguments, tools),
            Action::Delete(_) | Action::Fetch(_) => {
                return Err(End::Unavailable("Copilot CLI has no such tool".into()));
            }
        };
        let wanted = json!({"description": "A step of the work", "initial_wait": self.script.timeout.as_secs().max(30)});
        self.script.call(name, needed, wanted, tools)
    }

    fn spawn(&self, spawn: &Spawn, _speaker: &Speaker, tools: &Tools) -> Result<ToolCall, End> {
        script::tagged_spawn(spawn, |spawn| {
            let needed = spawn
                .arguments_over(json!({"agent_type": spawn.name_or("general-purpose")}), "prompt");
            self.script.call(
                "task",
                needed,
                json!({"description": "A small task", "name": "helper", "mode": "sync"}),
                tools,
            )
        })
    }

    fn record(&self, call: &ToolCall, _child: &str, _view: &View) -> anyhow::Result<Record> {
        let Some((recorded, events)) = self.journal.as_ref().and_then(|it| it.child_of(&call.id))
        else {
            return Ok(Record::Transcript(None));
        };
        let wanted = &call.input.to_json()["agent_type"];
        ensure!(*wanted == recorded, "the host started `{recorded}`, not `{}`", text(wanted));
        ensure!(self.journal.iter().all(Journal::is_whole), "the host's own record is garbled");
        Ok(Record::of_rows(events))
    }

    fn ran_start_hook(&self) -> bool {
        self.journal.iter().any(Journal::has_start_hook)
    }

    fn outcome(&mut self, call: &ToolCall, result: &ToolResult) -> Option<Outcome> {
        let end = classify(self.ended.get(&call.id)?, &result.text);
        let hooks = match &self.journal {
            Some(journal) if self.has_hooks => journal.hooks_before(&call.id)?,
            // A short run would end before the host has written down its version.
            Some(journal) if !journal.has_begun() => return None,
            _ => Vec::new(),
        };
        let by_default =
            end == End::Refused(Blocker::Ask) && hooks.iter().all(|hook| !hook.objected);
        let names_unknown_subagent = result.text.starts_with("Unknown agent_type");
        Some(Outcome {
            hooks,
            by_default,
            names_unknown_subagent,
            ..self.script.outcome(call, end, &result.text)
        })
    }

    fn has_hooks(&self) -> bool {
        self.has_hooks
    }

    fn state(&self) -> HostState {
        let mut layers = self.script.config.commented();
        let is_sandboxed =
            layers.find_map(|(_, it)| it["sandbox"]["enabled"].as_bool()) == Some(true);
        let facts = vec![
            format!("sandbox {}", if is_sandboxed { "on" } else { "off" }),
            format!("folder {}", if self.is_trusted { "trusted" } else { "not trusted" }),
        ];
        let notes = self.ignored().into_iter().filter_map(|(_, advice)| advice.cause).collect();
        let version = self.journal.as_ref().and_then(Journal::version);
        HostState { version, is_sandboxed, facts, notes, ..HostState::default() }
    }

    fn advise(&self, case: &WrongOutcome) -> Advice {
        self.advice(case)
    }
}
