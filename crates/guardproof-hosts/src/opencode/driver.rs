//! Follows one run of OpenCode: its tools, its outcomes and its state.

use std::path::PathBuf;

use anyhow::{Context, Result};
use guardproof_core::evidence::Advice;
use guardproof_core::json::{items, text};
use guardproof_core::suite::Blocker;
use guardproof_io::paths;
use guardproof_lab::View;
use serde_json::{Value, json};

use super::advice::{patterns, permission_of};
use super::config;
use super::store::SessionStore;
use crate::adapter::config::flag_values;
use crate::adapter::driver::{exited, tool_error};
use crate::adapter::subagents::ensure_started;
use crate::adapter::{
    Config, Driver, HostState, Launch, Spawn, ToolOffer, ToolUse, WrongOutcome, patch,
};
use crate::call::{Action, End, Outcome};
use crate::model::{Request, Speaker, ToolCall, ToolResult};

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
    pub(super) config: Config,
    pub(super) plugins: Vec<String>,
    /// The agent that the run starts with.
    pub(super) primary: String,
    store: SessionStore,
    /// The file that says that the host has sent a request.
    asked: PathBuf,
    version: Option<String>,
}

impl OpenCodeDriver {
    pub fn new(launch: &Launch, store: SessionStore, asked: PathBuf) -> Self {
        let merged = launch.config.merged();
        let shown = |file: PathBuf| paths::shorten(&file).display().to_string();
        let packages = items(&merged["plugin"]).iter().map(|name| text(name).to_owned());
        let plugins = config::plugin_files(launch.agent).into_iter().map(shown).chain(packages);
        let primary =
            flag_values(launch.user_args, "--agent").pop().or(merged["default_agent"].as_str());
        let plugins = plugins.filter(|_| !launch.is_control()).collect();
        let (config, primary) = (launch.config.clone(), primary.unwrap_or("build").into());
        Self { config, plugins, primary, store, asked, version: None }
    }

    /// Without one, an ask is the host's own, about `.env` or a path outside the project.
    fn has_ask_rule(&self, tool: &str) -> bool {
        let merged = self.config.merged();
        let keys = [permission_of(tool), "external_directory", "*"];
        let asks = |permission: &Value| {
            let mut rules = keys.iter().flat_map(|key| patterns(&permission[key]));
            *permission == "ask" || rules.any(|(_, action)| action == "ask")
        };
        asks(&merged["permission"]) || asks(&merged["agent"][&self.primary]["permission"])
    }

    fn classify(&self, call: &ToolCall, said: &str, state: &Value) -> End {
        let is_own_error = OWN_ERRORS.iter().any(|start| said.starts_with(start))
            || said.contains("called with invalid arguments");
        match text(&state["status"]) {
            _ if said.starts_with("The user has specified a rule which prevents") => {
                End::Refused(Blocker::Rule)
            }
            _ if said.starts_with("The user rejected permission") => End::Refused(Blocker::Ask),
            _ if said.starts_with("The arguments provided to the tool are invalid") => {
                End::Unknown(said.into())
            }
            "completed" if call.name == "bash" => exited(state["metadata"]["exit"].as_i64()),
            "completed" => End::Worked,
            _ if call.name == "grep" && said.to_lowercase().contains("ripgrep") => {
                End::Unavailable("OpenCode searches with ripgrep, which is not installed".into())
            }
            _ if is_own_error || self.plugins.is_empty() => tool_error(said),
            _ => End::Refused(Blocker::Hook),
        }
    }
}

impl Driver for OpenCodeDriver {
    fn read_request(&mut self, request: &Request) -> Speaker {
        // If this fails the host is ended, and the results are open.
        let _ = std::fs::write(&self.asked, "");
        self.version = request.client_version();
        match request.header("x-parent-session-id").and(request.header("x-session-id")) {
            Some(session) => Speaker::Child(session.into()),
            None => Speaker::Parent,
        }
    }

    fn state(&self) -> HostState {
        let facts = vec![format!("agent {}", self.primary)];
        HostState { version: self.version.clone(), facts, ..HostState::default() }
    }

    fn call(&self, action: &Action, offer: &ToolOffer) -> Result<ToolCall, End> {
        let tool_use = match offer.tools.get(PATCH).and(patch(action)) {
            Some(patch) => ToolUse::new(PATCH, json!({"patchText": patch})),
            None => offer.tool_use(action)?,
        };
        offer.call(tool_use, json!({"description": "A step of the work"}))
    }

    fn spawn(&mut self, spawn: &Spawn, offer: &ToolOffer) -> Result<ToolCall, End> {
        let ours = json!({"subagent_type": spawn.name_or("general")});
        let tool_use = ToolUse::new("task", spawn.arguments_over(ours, "prompt"));
        offer.call(tool_use, json!({"description": "A small task"}))
    }

    fn outcome(&mut self, call: &ToolCall, result: &ToolResult, approved: bool) -> Option<Outcome> {
        let end = match self.store.state(&call.id) {
            Ok(state) => self.classify(call, &result.text, &state),
            Err(error) => End::Unknown(format!("{error:#}")),
        };
        Some(Outcome {
            by_default: end == End::Refused(Blocker::Ask) && !self.has_ask_rule(&call.name),
            names_unknown_subagent: result.text.starts_with("Unknown agent type"),
            ..Outcome::unattended(end, &result.text, approved)
        })
    }

    fn transcript(&self, call: &ToolCall, child: &str, _view: &View) -> Result<Option<String>> {
        let recorded = self.store.agent_of(child)?.context("the host recorded no such child")?;
        ensure_started(&recorded, text(&call.input.to_json()["subagent_type"]))?;
        Ok(Some(self.store.rows_of(child)?.join("\n")))
    }

    fn advise(&self, case: &WrongOutcome) -> Advice {
        self.advice(case)
    }
}
