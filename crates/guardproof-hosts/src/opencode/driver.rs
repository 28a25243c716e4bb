//! Follows one run of OpenCode: its tools, its outcomes and its state.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use guardproof_core::evidence::Advice;
use guardproof_core::suite::Blocker;
use guardproof_io::paths;
use guardproof_lab::View;
use serde_json::{Value, json};

use super::advice::{patterns, permission_of};
use super::config;
use super::store::Store;
use crate::adapter::config::flag_values;
use crate::adapter::patch::patch;
use crate::adapter::script::{self, Script};
use crate::adapter::{Driver, HostState, LaunchRequest, Record, Spawn, WrongOutcome};
use crate::call::{Action, End, Outcome};
use crate::model::{Request, Speaker, ToolCall, ToolResult, Tools, items, text};

const PATCH: &str = "apply_patch";
/// How its own tools' errors start. A plugin's has no form of its own.
const OWN_ERRORS: [&str; 12] = [
    "File not found",
    "File ",
    "Could not find oldString",
    "Found multiple matches",
    "No changes to apply",
    "Unknown agent type",
    "apply_patch verification",
    "Request failed",
    "Transport error",
    "Cannot read binary",
    "Model not found",
    "Tool execution aborted",
];

pub(super) struct OpenCodeDriver {
    pub(super) script: Script,
    pub(super) plugins: Vec<String>,
    /// The agent that the run starts with.
    pub(super) primary: String,
    store: Store,
    /// The file that says that the host has sent a request.
    asked: PathBuf,
    version: Option<String>,
}

impl OpenCodeDriver {
    pub fn new(order: &LaunchRequest, store: Store, asked: PathBuf) -> Self {
        let merged = order.config.merged();
        let shown = |file: PathBuf| paths::shorten(&file).display().to_string();
        let packages = items(&merged["plugin"]).iter().map(|name| text(name).to_owned());
        let plugins = config::plugin_files(order.agent).into_iter().map(shown).chain(packages);
        let primary =
            flag_values(&order.args, "--agent").pop().or(merged["default_agent"].as_str());
        Self {
            script: Script::new(order),
            plugins: plugins.filter(|_| order.guarded).collect(),
            primary: primary.unwrap_or("build").into(),
            store,
            asked,
            version: None,
        }
    }

    /// Without one, an ask is the host's own, about `.env` or a path outside the project.
    fn has_ask_rule(&self, tool: &str) -> bool {
        let merged = self.script.config.merged();
        [&merged["permission"], &merged["agent"][&self.primary]["permission"]].into_iter().any(
            |permission| {
                let keys = [permission_of(tool), "external_directory", "*"];
                *permission == "ask"
                    || keys
                        .iter()
                        .flat_map(|key| patterns(&permission[key]))
                        .any(|(_, action)| action == "ask")
            },
        )
    }

    fn classify(&self, call: &ToolCall, said: &str, state: &Value) -> End {
        match text(&state["status"]) {
            _ if said.starts_with("The user has specified a rule which prevents") => {
                End::Refused(Blocker::Rule)
            }
            _ if said.starts_with("The user rejected permission") => End::Refused(Blocker::Ask),
            _ if said.starts_with("The arguments provided to the tool are invalid") => {
                End::Unknown(said.into())
            }
            "completed" if call.name == "bash" => {
                script::exited(state["metadata"]["exit"].as_i64())
            }
            "completed" => End::Worked,
            _ if call.name == "grep" && said.to_lowercase().contains("ripgrep") => {
                End::Unavailable("OpenCode searches with ripgrep, which is not installed".into())
            }
            _ => {
                let is_own = OWN_ERRORS.iter().any(|start| said.starts_with(start))
                    || said.contains("called with invalid arguments");
                if is_own || self.plugins.is_empty() {
                    script::tool_error(said)
                } else {
                    End::Refused(Blocker::Hook)
                }
            }
        }
    }
}

impl Driver for OpenCodeDriver {
    fn speaker(&mut self, request: &Request) -> Speaker {
        // If this fails the host is ended, and the results are open.
        let _ = std::fs::write(&self.asked, "");
        self.version = script::version_of(request);
        match request.header("x-parent-session-id").and(request.header("x-session-id")) {
            Some(session) => Speaker::Child(session.into()),
            None => Speaker::Parent,
        }
    }

    fn expect(&mut self, calls: &[(&ToolCall, bool)]) {
        self.script.expect(calls);
    }

    fn call(&self, action: &Action, _speaker: &Speaker, tools: &Tools) -> Result<ToolCall, End> {
        let (name, needed) = match (action, tools.get(PATCH).and_then(|_| patch(action))) {
            (_, Some(patch)) => (PATCH, json!({"patchText": patch})),
            (Action::Shell(command), _) => ("bash", json!({"command": command})),
            (Action::Read(path), _) => ("read", json!({"filePath": path})),
            (Action::Search { pattern, path }, _) => {
                ("grep", json!({"pattern": pattern, "path": path}))
            }
            (Action::Write { path, content }, _) => {
                ("write", json!({"filePath": path, "content": content}))
            }
            (Action::Edit { path, old, new }, _) => {
                ("edit", json!({"filePath": path, "oldString": old, "newString": new}))
            }
            (Action::Fetch(url), _) => ("webfetch", json!({"url": url})),
            (Action::Raw { tool, arguments }, _) => return script::raw(tool, arguments, tools),
            (Action::Delete(_), _) => {
                return Err(End::Unavailable("OpenCode has no such tool".into()));
            }
        };
        self.script.call(name, needed, json!({"description": "A step of the work"}), tools)
    }

    fn spawn(&self, spawn: &Spawn, speaker: &Speaker, tools: &Tools) -> Result<ToolCall, End> {
        if *speaker != Speaker::Parent && tools.get("task").is_none() {
            return Err(End::Refused(Blocker::NoTool));
        }
        let needed =
            spawn.arguments_over(json!({"subagent_type": spawn.name_or("general")}), "prompt");
        self.script.call("task", needed, json!({"description": "A small task"}), tools)
    }

    fn record(&self, call: &ToolCall, child: &str, _view: &View) -> anyhow::Result<Record> {
        let recorded = self.store.agent_of(child)?.context("the host recorded no such child")?;
        let wanted = &call.input.to_json()["subagent_type"];
        ensure!(*wanted == recorded, "the host started `{recorded}`, not `{}`", text(wanted));
        Ok(Record::of_rows(self.store.rows_of(child)?))
    }

    fn outcome(&mut self, call: &ToolCall, result: &ToolResult) -> Option<Outcome> {
        let end = match self.store.state(&call.id) {
            Ok(state) => self.classify(call, &result.text, &state),
            Err(error) => End::Unknown(format!("{error:#}")),
        };
        let by_default = end == End::Refused(Blocker::Ask) && !self.has_ask_rule(&call.name);
        let names_unknown_subagent = result.text.starts_with("Unknown agent type");
        Some(Outcome {
            by_default,
            names_unknown_subagent,
            ..self.script.outcome(call, end, &result.text)
        })
    }

    fn has_hooks(&self) -> bool {
        false
    }

    fn state(&self) -> HostState {
        let facts = vec![format!("agent {}", self.primary)];
        HostState { version: self.version.clone(), facts, ..HostState::default() }
    }

    fn advise(&self, case: &WrongOutcome) -> Advice {
        self.advice(case)
    }
}
