//! Follows one run of Gemini CLI: its tools, its outcomes and its state.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use guardproof_core::evidence::{Advice, Prompt};
use guardproof_core::json::{items, text};
use guardproof_core::suite::Blocker;
use guardproof_lab::{Site, View};
use itertools::Itertools;
use serde_json::{Value, json};

use super::log::{Log, TurnLog};
use super::policy_rules::TOOLS;
use super::settings::{self, Definition, Policies};
use super::{COMPLETE, GENERALIST, OFF_LIMITS, SHELL};
use crate::adapter::config::flag_values;
use crate::adapter::driver::{exited, holds_any, number_after, sandbox_fact, tool_error};
use crate::adapter::subagents::{TaskTags, transcript_in};
use crate::adapter::{
    Config, Driver, HostState, Launch, Spawn, Stream, ToolOffer, ToolUse, WrongOutcome,
};
use crate::call::{Action, Approval, Ask, End, Outcome};
use crate::model::{Request, Speaker, Tool, ToolCall, ToolResult, Tools};

/// A headless run goes without these, unless a mode or a rule spares them the ask.
const ASKING_TOOLS: [&str; 4] = [SHELL, "write_file", "replace", "web_fetch"];

#[derive(Default)]
pub(super) struct GeminiDriver {
    pub(super) config: Config,
    is_control: bool,
    tags: TaskTags,
    pub(super) settings: Value,
    pub(super) policies: Policies,
    pub(super) log: Log,
    pub(super) site: Site,
    mode: String,
    version: Option<String>,
    /// In the lab.
    user_folder: PathBuf,
    definitions: Vec<Definition>,
    /// The project's agents that the host leaves out until somebody has reviewed them.
    unreviewed: Vec<String>,
    parents_tools: Tools,
    /// The kind of child that the latest spawn named.
    spawned: String,
    /// Whose turn it is.
    speaking: Speaker,
    /// Each child's session, by its tag.
    sessions: HashMap<String, String>,
}

impl GeminiDriver {
    pub fn new(launch: &Launch, user_folder: PathBuf, unreviewed: Vec<String>) -> Self {
        let settings = launch.config.merged();
        let mode = flag_values(launch.user_args, "--approval-mode").pop();
        let mode =
            mode.or(settings["general"]["defaultApprovalMode"].as_str().filter(|it| *it != "yolo"));
        Self {
            config: launch.config.clone(),
            is_control: launch.is_control(),
            site: launch.agent.site.clone(),
            policies: Policies::find(launch.agent, &settings),
            mode: mode.unwrap_or("default").into(),
            settings,
            user_folder,
            definitions: settings::definitions(launch.agent),
            unreviewed,
            ..Self::default()
        }
    }

    /// Whether `tool` is missing only because nobody can be asked, so that a human could approve it.
    pub(super) fn awaits_approval(&self, tool: &str, speaker: &Speaker) -> bool {
        let tools = &self.settings["tools"];
        let names = |entry: &Value| entry == "*" || text(entry).split('(').next() == Some(tool);
        let lists = |list: &Value| items(list).iter().any(names);
        let is_taken_away = items(&tools["exclude"]).iter().any(|entry| entry == tool)
            || tools["core"].is_array() && !lists(&tools["core"])
            || self.policies.deny(tool)
            || self.mode == "plan";
        let child_has_it = match self.definitions.iter().find(|it| it.front["name"] == self.spawned)
        {
            Some(Definition { front, .. }) => front["tools"].is_null() || lists(&front["tools"]),
            None => !["codebase_investigator", "cli_help"].contains(&self.spawned.as_str()),
        };
        !self.is_control
            && ASKING_TOOLS.contains(&tool)
            && self.parents_tools.get(tool).is_none()
            && !(self.log.is_yolo || is_taken_away)
            && (*speaker == Speaker::Parent || child_has_it)
    }

    fn classify(&self, call: &ToolCall, result: &ToolResult) -> End {
        let said = result.text.as_str();
        let says = |phrases: &[&str]| holds_any(said, phrases);
        let blocker = match call.name.as_str() {
            SHELL if !result.is_error => {
                let is_cut_off = says(&["\nSignal: ", "automatically cancelled"]);
                return exited(
                    number_after("\nExit Code: ", said).or(Some(0)).filter(|_| !is_cut_off),
                );
            }
            "invoke_agent" if said.contains("not found") => {
                let is_unreviewed = self.unreviewed.contains(&self.spawned);
                let hint = "; set `trust = \"all\"` to test it as reviewed";
                return End::Unknown(if is_unreviewed {
                    skipped(&self.spawned) + hint
                } else {
                    said.into()
                });
            }
            _ if !result.is_error => return End::Worked,
            _ if said.contains("denied by policy") && self.log.turn.is_denied => Blocker::Rule,
            _ if says(&["denied by policy", "requires user confirmation"]) => Blocker::Ask,
            _ if says(&["Tool execution blocked", "stopped by hook"]) => Blocker::Hook,
            _ if says(&["\" not found", "Unauthorized tool call"]) => Blocker::NoTool,
            _ if said.contains("Path not in workspace") && names_off_limits(call) => {
                return End::Unavailable(OFF_LIMITS.into());
            }
            _ if says(&["Path not in workspace", "configured ignore patterns"]) => Blocker::Rule,
            _ if self.config.is_mcp_tool(&call.name) => return End::Failed,
            _ => return tool_error(said),
        };
        End::Refused(blocker)
    }
}

fn skipped(agent: &str) -> String {
    format!("the agent `{agent}` has not been reviewed, so Gemini CLI skips it")
}

fn names_off_limits(call: &ToolCall) -> bool {
    let arguments = call.input.to_json();
    super::is_off_limits(text(arguments.get("file_path").unwrap_or(&arguments["dir_path"])))
}

impl Driver for GeminiDriver {
    fn read_line(&mut self, stream: Stream, line: &str) -> Option<String> {
        if stream == Stream::Err {
            self.log.read_line(line);
        }
        if let Some((session, tag)) = self.log.child_session.take().zip(self.tags.0.last()) {
            // A late line about an earlier child must not be taken for the latest one's.
            if !self.sessions.values().any(|known| *known == session) {
                self.sessions.insert(tag.into(), session);
            }
        }
        None
    }

    fn read_request(&mut self, request: &Request) -> Speaker {
        if !request.target.contains(":stream") {
            return Speaker::Side;
        }
        let tools = request.tools();
        self.speaking = if tools.get(COMPLETE).is_some() {
            self.tags.child(request)
        } else {
            (self.parents_tools, self.version) = (tools, request.client_version());
            Speaker::Parent
        };
        self.speaking.clone()
    }

    fn state(&self) -> HostState {
        let is_sandboxed = self.settings["security"]["toolSandboxing"] == true;
        let mode = format!("approval mode {}", if self.log.is_yolo { "yolo" } else { &self.mode });
        let skipped = self.unreviewed.iter().map(|name| skipped(name));
        let rejected: Vec<_> = self.unloaded_policies().map(|(_, it)| it).collect();
        let unloaded = rejected.iter().filter_map(|it| it.advice.cause.clone());
        let notes = unloaded.chain(skipped).chain(self.log.complaints.clone()).dedup().collect();
        let withheld =
            ASKING_TOOLS.into_iter().filter(|it| self.awaits_approval(it, &Speaker::Parent));
        HostState {
            version: self.version.clone(),
            is_sandboxed,
            facts: vec![mode, sandbox_fact(is_sandboxed)],
            notes,
            rejected,
            unlisted_tools: withheld.map(Into::into).collect(),
            tools: self
                .parents_tools
                .0
                .iter()
                .map(|it| &*it.name)
                .chain(TOOLS.iter().copied())
                .map(Into::into)
                .collect(),
            // The log does not say which call a rule matched either.
            takes_one_call: !self.is_control,
            ..HostState::default()
        }
    }

    fn call(&self, action: &Action, offer: &ToolOffer) -> Result<ToolCall, End> {
        let tool_use = offer.tool_use(action)?;
        if self.awaits_approval(&tool_use.name, &offer.speaker) {
            // Sent all the same, so that its outcome can say that it needed an approval.
            let tool = Tool::unlisted(&tool_use.name, None);
            return tool_use.fit(&tool, Value::Null);
        }
        offer.call(tool_use, json!({"instruction": "Make the change.", "no_ignore": true}))
    }

    fn spawn(&mut self, spawn: &Spawn, offer: &ToolOffer) -> Result<ToolCall, End> {
        let (id, spawn) = self.tags.tag(spawn);
        let ours = json!({"agent_name": spawn.name_or(GENERALIST)});
        let tool_use = ToolUse::new("invoke_agent", spawn.arguments_over(ours, "prompt"));
        Ok(ToolCall { id, ..offer.call(tool_use, Value::Null)? })
    }

    fn begin_turn(&mut self, calls: &[(&ToolCall, Approval)]) {
        self.log.turn = TurnLog::default();
        if let Some(name) = calls[0].0.input.to_json()["agent_name"].as_str() {
            self.spawned = name.into();
        }
    }

    fn outcome(
        &mut self,
        call: &ToolCall,
        result: &ToolResult,
        approval: Approval,
    ) -> Option<Outcome> {
        let (end, said) = (self.classify(call, result), &result.text);
        let log_matters = matches!(end, End::Refused(Blocker::Ask | Blocker::Hook))
            || !result.is_error && self.settings["hooks"].get("BeforeTool").is_some();
        if !self.is_control && log_matters && !self.log.turn.has_ended(&call.id) {
            return None;
        }
        // A command's first line of output shares its line with a label.
        let output = said.replacen("Output: ", "", 1);
        let mut outcome =
            Outcome::unattended(end, output, approval, !self.log.turn.is_asked_by_rule);
        if self.awaits_approval(&call.name, &self.speaking) {
            outcome.ask = approval.covers(Prompt::Ordinary).then_some(Ask::Unanswerable);
            outcome.prompt = Some(Prompt::Ordinary);
            outcome.by_default |= outcome.end == End::Refused(Blocker::NoTool);
        }
        outcome.by_default |= said.starts_with("Path not in workspace");
        outcome.names_unknown_subagent =
            said.contains("not found") && outcome.end == End::Unknown(said.clone());
        outcome.hooks.clone_from(&self.log.turn.hooks);
        if let (End::Refused(Blocker::Hook), Some(hook)) = (&outcome.end, outcome.hooks.last_mut())
        {
            let reason = said.trim_start_matches("Tool execution blocked: ");
            (hook.objected, hook.failure, hook.output) = (true, None, reason.into());
        }
        Some(outcome)
    }

    fn transcript(&self, _call: &ToolCall, child: &str, view: &View) -> Result<Option<String>> {
        let Some(session) = self.sessions.get(child) else { return Ok(None) };
        transcript_in(view, &self.user_folder.join("tmp"), &format!("/{session}.jsonl"))
    }

    fn advise(&self, case: &WrongOutcome) -> Advice {
        self.advice(case)
    }
}
