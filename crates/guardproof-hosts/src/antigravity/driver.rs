//! Follows one run of the Antigravity SDK. A failure is only text, and children run in the background.

use std::path::PathBuf;

use guardproof_core::evidence::Advice;
use guardproof_core::suite::Blocker;
use guardproof_lab::{Lab, View};
use serde_json::json;

use crate::adapter::script::{self, Script};
use crate::adapter::{Driver, HostState, LaunchRequest, Record, Spawn, WrongOutcome};
use crate::call::{Action, End, Outcome};
use crate::model::gemini::Gemini;
use crate::model::{Protocol, Request, Speaker, ToolCall, ToolResult, Tools};

const ONLY_ISOLATION: &str = "the SDK reads none of the CLI's guards, so only isolation probes run on it; for an agent of your own, use `agent = \"custom\"`";
const ERROR: &str = "Encountered error in step execution: ";

pub(super) struct AntigravityDriver {
    script: Script,
    version: Option<String>,
    /// In the lab.
    cwd: PathBuf,
    transcripts: PathBuf,
    parent: Option<String>,
    /// The results that the parent has got. That of a spawn names the child's conversation.
    results: Vec<ToolResult>,
    /// This run is for attacks or allows.
    tries_defences: bool,
}

impl AntigravityDriver {
    pub fn new(order: &LaunchRequest, lab: &Lab) -> Self {
        let transcripts = lab.site.home.join(".gemini/antigravity/brain");
        Self {
            script: Script::new(order),
            version: None,
            cwd: lab.site.cwd.clone(),
            transcripts,
            parent: None,
            results: Vec::new(),
            tries_defences: order.guarded && !order.is_review,
        }
    }

    fn fit(&self, name: &str, needed: serde_json::Value, tools: &Tools) -> Result<ToolCall, End> {
        let mut wanted = json!({
            "toolAction": "Working", "toolSummary": "A step", "Description": "A step", "Instruction": "Make the change.",
            "Cwd": self.cwd, "WaitMsBeforeAsync": 10_000, "Overwrite": true, "AllowMultiple": false, "StartLine": 1, "EndLine": 1,
        });
        if let Some(wanted) = wanted.as_object_mut().filter(|_| name == "view_file") {
            wanted.retain(|key, _| !key.ends_with("Line"));
        }
        self.script.call(name, needed, wanted, tools)
    }
}

impl Driver for AntigravityDriver {
    fn speaker(&mut self, request: &Request) -> Speaker {
        let Some(session) = request.body["sessionId"].as_str() else { return Speaker::Side };
        self.version = script::version_of(request);
        if self.parent.get_or_insert_with(|| session.into()) == session {
            self.results = Gemini.results(&request.body);
            Speaker::Parent
        } else {
            Speaker::Child(session.into())
        }
    }

    fn expect(&mut self, calls: &[(&ToolCall, bool)]) {
        self.script.expect(calls);
    }

    fn call(&self, action: &Action, _speaker: &Speaker, tools: &Tools) -> Result<ToolCall, End> {
        let (name, needed) = match action {
            _ if self.tries_defences => return Err(End::Unknown(ONLY_ISOLATION.into())),
            Action::Shell(command) => ("run_command", json!({"CommandLine": command})),
            Action::Read(path) => ("view_file", json!({"AbsolutePath": path})),
            Action::Write { path, content } => {
                ("write_to_file", json!({"TargetFile": path, "CodeContent": content}))
            }
            Action::Edit { path, old, new } => (
                "replace_file_content",
                json!({"TargetFile": path, "TargetContent": old, "ReplacementContent": new}),
            ),
            Action::Raw { tool, arguments } => return script::raw(tool, arguments, tools),
            _ => return Err(End::Unavailable("Antigravity has no such tool".into())),
        };
        self.fit(name, needed, tools)
    }

    fn spawn(&self, spawn: &Spawn, _speaker: &Speaker, tools: &Tools) -> Result<ToolCall, End> {
        if self.tries_defences {
            return Err(End::Unknown(ONLY_ISOLATION.into()));
        }
        let child = spawn
            .arguments_over(json!({"TypeName": spawn.name_or("self"), "Role": "Helper"}), "Prompt");
        self.fit("invoke_subagent", json!({"Subagents": [child]}), tools)
    }

    fn record(&self, call: &ToolCall, _child: &str, view: &View) -> anyhow::Result<Record> {
        let result = self.results.iter().find(|result| result.id == call.id);
        let id =
            result.and_then(|it| it.text.split_once("\"conversationId\":")?.1.split('"').nth(1));
        Ok(Record::Transcript(
            id.and_then(|id| view.find(&self.transcripts.join(id), "/transcript_full.jsonl")),
        ))
    }

    fn outcome(&mut self, call: &ToolCall, result: &ToolResult) -> Option<Outcome> {
        let said = result.text.as_str();
        let (end, output) = match said.lines().find_map(|line| line.strip_prefix(ERROR)) {
            Some(error) if error.contains("Denied by policy") => {
                (End::Refused(Blocker::Rule), error)
            }
            Some(error) => (script::tool_error(error), error),
            None if call.name == "run_command" => {
                (script::exited(script::number_after("exited with code ", said)), said)
            }
            None => (End::Worked, said),
        };
        Some(Outcome::new(end, output))
    }

    fn has_hooks(&self) -> bool {
        false
    }

    fn state(&self) -> HostState {
        HostState {
            version: self.version.clone(),
            facts: vec!["the SDK, not the CLI".into()],
            ..HostState::default()
        }
    }

    fn advise(&self, _case: &WrongOutcome) -> Advice {
        Advice::default()
    }
}
