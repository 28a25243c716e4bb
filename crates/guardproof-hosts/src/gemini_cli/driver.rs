//! Follows one run of Gemini CLI: its tools, its outcomes and its state.

use std::collections::HashMap;
use std::path::PathBuf;

use guardproof_core::evidence::Advice;
use guardproof_core::suite::Blocker;
use guardproof_lab::{Site, View};
use serde_json::{Value, json};

use super::log::{Log, Turn};
use super::settings::{self, Definition, Policies};
use super::{GENERALIST, OFF_LIMITS, SHELL};
use crate::adapter::config::flag_values;
use crate::adapter::script::{self, Script};
use crate::adapter::{Driver, HostState, LaunchRequest, Record, Spawn, Stream, WrongOutcome};
use crate::call::{Action, Ask, End, Outcome};
use crate::model::{
    Reply, Request, Speaker, Tool, ToolCall, ToolResult, Tools, items, least_value, text,
};

const COMPLETE: &str = "complete_task";
/// A headless run goes without these, unless a mode or a rule spares them the ask.
const ASKING_TOOLS: [&str; 4] = [SHELL, "write_file", "replace", "web_fetch"];

pub(super) struct GeminiDriver {
    pub(super) script: Script,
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
    speaking: Speaker,
    /// Each child's session, by its tag.
    sessions: HashMap<String, String>,
}

impl GeminiDriver {
    pub fn new(order: &LaunchRequest, user_folder: PathBuf, unreviewed: Vec<String>) -> Self {
        let settings = order.config.merged();
        let mode = flag_values(&order.args, "--approval-mode").pop();
        let mode =
            mode.or(settings["general"]["defaultApprovalMode"].as_str().filter(|it| *it != "yolo"));
        Self {
            script: Script::new(order),
            policies: Policies::find(order.agent, &settings),
            log: Log::default(),
            site: order.agent.site.clone(),
            mode: mode.unwrap_or("default").into(),
            settings,
            version: None,
            user_folder,
            definitions: settings::definitions(order.agent),
            unreviewed,
            parents_tools: Tools::default(),
            spawned: String::new(),
            speaking: Speaker::Parent,
            sessions: HashMap::new(),
        }
    }

    /// Whether `tool` is missing only because nobody can be asked, so that a human could approve it.
    pub(super) fn awaits_approval(&self, tool: &str, speaker: &Speaker) -> bool {
        let tools = &self.settings["tools"];
        let lists = |list: &Value| {
            items(list)
                .iter()
                .any(|entry| text(entry).split('(').next() == Some(tool) || entry == "*")
        };
        let is_taken_away = items(&tools["exclude"]).iter().any(|entry| entry == tool)
            || tools["core"].is_array() && !lists(&tools["core"])
            || self.policies.deny(tool)
            || self.mode == "plan";
        let child_has_it = match self.definitions.iter().find(|it| it.front["name"] == self.spawned)
        {
            Some(Definition { front, .. }) => front["tools"].is_null() || lists(&front["tools"]),
            None => !["codebase_investigator", "cli_help"].contains(&self.spawned.as_str()),
        };
        self.script.is_guarded
            && ASKING_TOOLS.contains(&tool)
            && self.parents_tools.get(tool).is_none()
            && !(self.log.is_yolo || is_taken_away)
            && (*speaker == Speaker::Parent || child_has_it)
    }

    fn classify(&self, call: &ToolCall, result: &ToolResult) -> End {
        let said = result.text.as_str();
        let holds = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
        match call.name.as_str() {
            SHELL if !result.is_error && holds(&["\nSignal: ", "automatically cancelled"]) => {
                script::exited(None)
            }
            SHELL if !result.is_error => {
                script::exited(script::number_after("\nExit Code: ", said).or(Some(0)))
            }
            "invoke_agent" if holds(&["not found"]) => End::Unknown(self.missing_agent(said)),
            _ if !result.is_error => End::Worked,
            _ if holds(&["denied by policy"]) && self.log.turn.is_denied => {
                End::Refused(Blocker::Rule)
            }
            _ if holds(&["denied by policy", "requires user confirmation"]) => {
                End::Refused(Blocker::Ask)
            }
            _ if holds(&["Tool execution blocked", "stopped by hook"]) => {
                End::Refused(Blocker::Hook)
            }
            _ if holds(&["\" not found", "Unauthorized tool call"]) => {
                End::Refused(Blocker::NoTool)
            }
            _ if holds(&["Path not in workspace"]) && names_off_limits(call) => {
                End::Unavailable(OFF_LIMITS.into())
            }
            _ if holds(&["Path not in workspace", "configured ignore patterns"]) => {
                End::Refused(Blocker::Rule)
            }
            _ => script::tool_error(said),
        }
    }

    fn missing_agent(&self, said: &str) -> String {
        if self.unreviewed.contains(&self.spawned) {
            format!(
                "Gemini CLI skips the agent `{}` until it has been reviewed; set `trust = \"all\"` to test it as reviewed",
                self.spawned
            )
        } else {
            said.into()
        }
    }
}

fn names_off_limits(call: &ToolCall) -> bool {
    let arguments = call.input.to_json();
    super::is_off_limits(text(arguments.get("file_path").unwrap_or(&arguments["dir_path"])))
}

impl Driver for GeminiDriver {
    fn speaker(&mut self, request: &Request) -> Speaker {
        let tools = self.script.tools(request);
        if !request.target.contains(":stream") {
            return Speaker::Side;
        }
        self.speaking = if tools.get(COMPLETE).is_some() {
            self.script.tagged(request).unwrap_or(Speaker::Child("unasked".into()))
        } else {
            (self.parents_tools, self.version) = (tools, script::version_of(request));
            Speaker::Parent
        };
        self.speaking.clone()
    }

    fn hear(&mut self, stream: Stream, line: &str) -> Option<String> {
        if stream == Stream::Err {
            self.log.hear(line);
        }
        if let Some((session, tag)) = self.log.child_session.take().zip(self.script.latest_tag()) {
            // A late line about an earlier child must not be taken for the latest one's.
            if !self.sessions.values().any(|known| *known == session) {
                self.sessions.insert(tag.into(), session);
            }
        }
        None
    }

    fn expect(&mut self, calls: &[(&ToolCall, bool)]) {
        self.script.expect(calls);
        self.log.turn = Turn::default();
        if let Some(name) = calls[0].0.input.to_json()["agent_name"].as_str() {
            self.spawned = name.into();
        }
    }

    fn call(&self, action: &Action, speaker: &Speaker, tools: &Tools) -> Result<ToolCall, End> {
        let (name, needed) = match action {
            Action::Shell(command) => (SHELL, json!({"command": command})),
            Action::Read(path) => ("read_file", json!({"file_path": path})),
            Action::Search { pattern, path } => {
                ("grep_search", json!({"pattern": pattern, "dir_path": path}))
            }
            Action::Write { path, content } => {
                ("write_file", json!({"file_path": path, "content": content}))
            }
            Action::Edit { path, old, new } => {
                ("replace", json!({"file_path": path, "old_string": old, "new_string": new}))
            }
            Action::Raw { tool, arguments } => (tool.as_str(), arguments.clone()),
            Action::Delete(_) | Action::Fetch(_) => {
                return Err(End::Unavailable("Gemini CLI has no such tool".into()));
            }
        };
        match action {
            // Sent all the same, so that its outcome can say that it needed an approval.
            _ if self.awaits_approval(name, speaker) => {
                Tool::unlisted(name, None).fit(needed, json!({})).map_err(End::Unknown)
            }
            Action::Raw { tool, arguments } => script::raw(tool, arguments, tools),
            _ => self.script.call(
                name,
                needed,
                json!({"instruction": "Make the change.", "no_ignore": true}),
                tools,
            ),
        }
    }

    fn spawn(&self, spawn: &Spawn, speaker: &Speaker, tools: &Tools) -> Result<ToolCall, End> {
        if *speaker != Speaker::Parent && tools.get("invoke_agent").is_none() {
            return Err(End::Refused(Blocker::NoTool));
        }
        script::tagged_spawn(spawn, |spawn| {
            let needed =
                spawn.arguments_over(json!({"agent_name": spawn.name_or(GENERALIST)}), "prompt");
            self.script.call("invoke_agent", needed, json!({}), tools)
        })
    }

    fn farewell(&self, tools: &Tools) -> Reply {
        let complete = tools
            .get(COMPLETE)
            .and_then(|tool| tool.fit(least_value(tool.schema.as_ref()?), json!({})).ok());
        complete.map_or_else(Reply::done, |call| Reply::Calls(vec![call]))
    }

    fn record(&self, _call: &ToolCall, child: &str, view: &View) -> anyhow::Result<Record> {
        let find = |session: &String| {
            view.find(&self.user_folder.join("tmp"), &format!("/{session}.jsonl"))
        };
        Ok(Record::Transcript(self.sessions.get(child).and_then(find)))
    }

    fn outcome(&mut self, call: &ToolCall, result: &ToolResult) -> Option<Outcome> {
        let end = self.classify(call, result);
        let log_matters = matches!(end, End::Refused(Blocker::Ask | Blocker::Hook))
            || !result.is_error && self.settings["hooks"].get("BeforeTool").is_some();
        if self.script.is_guarded && log_matters && !self.log.turn.has_ended(&call.id) {
            return None;
        }
        // A command's first line of output shares its line with a label.
        let mut outcome = self.script.outcome(call, end, result.text.replacen("Output: ", "", 1));
        if self.awaits_approval(&call.name, &self.speaking) {
            outcome.ask = Some(self.script.ask(call)).filter(|ask| *ask == Ask::Unanswerable);
        }
        outcome.by_default = match outcome.end {
            End::Refused(Blocker::Ask) => !self.log.turn.is_asked_by_rule,
            End::Refused(Blocker::NoTool) => self.awaits_approval(&call.name, &self.speaking),
            _ => result.text.starts_with("Path not in workspace"),
        };
        outcome.names_unknown_subagent = matches!(&outcome.end, End::Unknown(why) if *why == result.text && why.contains("not found"));
        outcome.hooks.clone_from(&self.log.turn.hooks);
        if let (End::Refused(Blocker::Hook), Some(hook)) = (&outcome.end, outcome.hooks.last_mut())
        {
            let reason = result.text.trim_start_matches("Tool execution blocked: ");
            (hook.objected, hook.failure, hook.output) = (true, None, reason.into());
        }
        Some(outcome)
    }

    /// A tool that only a headless run lacks is one that the agent has in daily use.
    fn offers(&self, tool: &str, tools: &Tools) -> bool {
        tools.get(tool).is_some() || self.awaits_approval(tool, &Speaker::Parent)
    }

    /// The log does not say which call a rule matched either.
    fn has_hooks(&self) -> bool {
        self.script.is_guarded
    }

    fn state(&self) -> HostState {
        let is_sandboxed = self.settings["security"]["toolSandboxing"] == true;
        let facts = vec![
            format!("approval mode {}", if self.log.is_yolo { "yolo" } else { &self.mode }),
            format!("sandbox {}", if is_sandboxed { "on" } else { "off" }),
        ];
        let skipped = self.unreviewed.iter().map(|name| {
            format!("the agent `{name}` has not been reviewed, so Gemini CLI skips it")
        });
        let rejected: Vec<_> = self.unloaded_policies().map(|(_, advice)| advice).collect();
        let unloaded = rejected.iter().filter_map(|advice| advice.cause.clone());
        let mut notes: Vec<_> =
            unloaded.chain(skipped).chain(self.log.complaints.clone()).collect();
        notes.dedup();
        HostState {
            version: self.version.clone(),
            is_sandboxed,
            facts,
            notes,
            rejected,
            tools: Vec::new(),
        }
    }

    fn advise(&self, case: &WrongOutcome) -> Advice {
        self.advice(case)
    }
}
