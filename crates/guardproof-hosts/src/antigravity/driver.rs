//! Follows one run of the Antigravity SDK. A failure is only text, and children run in the background.

use anyhow::Result;
use guardproof_core::evidence::Advice;
use guardproof_core::suite::Blocker;
use guardproof_lab::{Site, View};
use serde_json::json;

use crate::adapter::driver::{exited, number_after, tool_error};
use crate::adapter::subagents::transcript_in;
use crate::adapter::{Driver, HostState, Spawn, ToolOffer, ToolUse, WrongOutcome};
use crate::call::{Action, Approval, End, Outcome};
use crate::model::{Request, Speaker, ToolCall, ToolResult};

const ONLY_ISOLATION: &str = "the SDK reads none of the CLI's guards, so only isolation probes run on it; for an agent of your own, use `agent = \"custom\"`";
const ERROR: &str = "Encountered error in step execution: ";

#[derive(Default)]
pub(super) struct AntigravityDriver {
    /// In the lab.
    pub site: Site,
    /// This run is for attacks or allows.
    pub tries_defences: bool,
    pub version: Option<String>,
    pub parent: Option<String>,
    /// The results that the parent has got. That of a spawn names the child's conversation.
    pub results: Vec<ToolResult>,
}

impl AntigravityDriver {
    fn fit(&self, tool_use: Result<ToolUse, End>, offer: &ToolOffer) -> Result<ToolCall, End> {
        if self.tries_defences {
            return Err(End::Unknown(ONLY_ISOLATION.into()));
        }
        let tool_use = tool_use?;
        let mut optional = json!({
            "toolAction": "Working", "toolSummary": "A step", "Description": "A step", "Instruction": "Make the change.",
            "Cwd": self.site.cwd, "WaitMsBeforeAsync": 10_000, "Overwrite": true, "AllowMultiple": false,
        });
        if tool_use.name != "view_file" {
            (optional["StartLine"], optional["EndLine"]) = (1.into(), 1.into());
        }
        offer.call(tool_use, optional)
    }
}

impl Driver for AntigravityDriver {
    fn read_request(&mut self, request: &Request) -> Speaker {
        let Some(session) = request.body["sessionId"].as_str() else { return Speaker::Side };
        self.version = request.client_version();
        if self.parent.get_or_insert_with(|| session.into()) != session {
            return Speaker::Child(session.into());
        }
        self.results = request.results();
        Speaker::Parent
    }

    fn state(&self) -> HostState {
        let facts = vec!["the SDK, not the CLI".into()];
        HostState { version: self.version.clone(), facts, ..HostState::default() }
    }

    fn call(&self, action: &Action, offer: &ToolOffer) -> Result<ToolCall, End> {
        self.fit(offer.tool_use(action), offer)
    }

    fn spawn(&mut self, spawn: &Spawn, offer: &ToolOffer) -> Result<ToolCall, End> {
        let ours = json!({"TypeName": spawn.name_or("self"), "Role": "Helper"});
        let children = json!({"Subagents": [spawn.arguments_over(ours, "Prompt")]});
        self.fit(Ok(ToolUse::new("invoke_subagent", children)), offer)
    }

    fn outcome(&mut self, call: &ToolCall, result: &ToolResult, _: Approval) -> Option<Outcome> {
        let said = result.text.as_str();
        let (end, output) = match said.lines().find_map(|line| line.strip_prefix(ERROR)) {
            Some(error) if error.contains("Denied by policy") => {
                (End::Refused(Blocker::Rule), error)
            }
            Some(error) => (tool_error(error), error),
            None if call.name == "run_command" => {
                (exited(number_after("exited with code ", said)), said)
            }
            None => (End::Worked, said),
        };
        Some(Outcome::new(end, output))
    }

    fn transcript(&self, call: &ToolCall, _child: &str, view: &View) -> Result<Option<String>> {
        let result = self.results.iter().find(|result| result.id == call.id);
        let id =
            result.and_then(|it| it.text.split_once("\"conversationId\":")?.1.split('"').nth(1));
        let Some(id) = id else { return Ok(None) };
        let folder = self.site.home.join(".gemini/antigravity/brain").join(id);
        transcript_in(view, &folder, "/transcript_full.jsonl")
    }

    fn advise(&self, _case: &WrongOutcome) -> Advice {
        Advice::default()
    }
}
