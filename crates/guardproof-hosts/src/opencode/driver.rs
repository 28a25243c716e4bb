//! Follows one run of OpenCode: its tools, its outcomes and its state.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use guardproof_core::evidence::{Advice, Rejection};
use guardproof_core::json::{items, text};
use guardproof_core::suite::Blocker;
use guardproof_io::paths;
use guardproof_lab::View;
use serde_json::{Value, json};

use super::advice::permission_of;
use super::permissions::{matches, rules_of};
use super::store::SessionStore;
use super::{config, version_2};
use crate::adapter::config::flag_values;
use crate::adapter::driver::{exited, tool_error};
use crate::adapter::subagents::ensure_started;
use crate::adapter::{
    Config, Driver, HostState, Launch, Spawn, Stream, ToolOffer, ToolUse, WrongOutcome, patch,
};
use crate::call::{Action, Approval, End, Outcome};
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
    pub(super) is_version_2: bool,
    /// What stands before a real path in the lab.
    lab_root: PathBuf,
    rejected: Vec<Rejection>,
    tools: Vec<String>,
}

impl OpenCodeDriver {
    pub fn new(launch: &Launch, store: SessionStore, asked: PathBuf) -> Self {
        let merged = launch.config.merged();
        let shown = |file: PathBuf| paths::shorten(&file).display().to_string();
        let packages = items(&merged["plugin"])
            .iter()
            .chain(items(&merged["plugins"]))
            .map(|name| text(name).to_owned());
        let plugins = config::plugin_files(launch.agent).into_iter().map(shown).chain(packages);
        let primary =
            flag_values(launch.user_args, "--agent").pop().or(merged["default_agent"].as_str());
        let plugins = plugins.filter(|_| !launch.is_control()).collect();
        let (config, primary) = (launch.config.clone(), primary.unwrap_or("build").into());
        let (is_version_2, lab_root) = (store.is_version_2, launch.lab.inside("/".as_ref()));
        let (version, rejected, tools) = Default::default();
        Self {
            config,
            plugins,
            primary,
            store,
            asked,
            version,
            is_version_2,
            lab_root,
            rejected,
            tools,
        }
    }

    /// Without one, an ask is the host's own, about `.env` or a path outside the project.
    fn has_ask_rule(&self, call: &ToolCall) -> bool {
        let (merged, arguments) = (self.config.merged(), call.input.to_json());
        let own = permission_of(&call.name);
        let subject = ["filePath", "path"].iter().find_map(|key| arguments[key].as_str());
        let holders = [&merged, &merged["agent"][&self.primary], &merged["agents"][&self.primary]];
        let mut rules = holders.into_iter().flat_map(rules_of).filter(|rule| rule.effect == "ask");
        rules.any(|rule| match permission_of(&rule.key) {
            "*" | "external_directory" => true,
            key => {
                key == own
                    && subject.is_none_or(|path| {
                        matches(&format!("*{}", rule.pattern.trim_start_matches('~')), path)
                    })
            }
        })
    }

    fn fit(&self, tool_use: ToolUse, optional: Value, offer: &ToolOffer) -> Result<ToolCall, End> {
        offer
            .call(if self.is_version_2 { version_2::renamed(tool_use) } else { tool_use }, optional)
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
            _ if self.config.is_mcp_tool(&call.name) && self.plugins.is_empty() => End::Failed,
            _ if is_own_error || self.plugins.is_empty() => tool_error(said),
            _ => End::Refused(Blocker::Hook),
        }
    }
}

impl Driver for OpenCodeDriver {
    fn read_line(&mut self, stream: Stream, line: &str) -> Option<String> {
        let real_path =
            |path: &Path| Path::new("/").join(path.strip_prefix(&self.lab_root).unwrap_or(path));
        // Later it reloads what a probe has written.
        let is_warning =
            self.version.is_none() && stream == Stream::Err && line.contains(" level=WARN ");
        let rejection = is_warning.then(|| version_2::rejection(line, real_path))??;
        if !self.rejected.contains(&rejection) {
            self.rejected.push(rejection);
        }
        None
    }

    fn read_request(&mut self, request: &Request) -> Speaker {
        // If this fails the host is ended, and the results are open.
        let _ = std::fs::write(&self.asked, "");
        self.version = request.client_version();
        let own = request.header("x-opencode-session-id").or(request.header("x-session-id"));
        match request.header("x-parent-session-id").and(own) {
            Some(session) => Speaker::Child(session.into()),
            None => {
                self.tools = request.tools().0.into_iter().map(|tool| tool.name).collect();
                Speaker::Parent
            }
        }
    }

    fn state(&self) -> HostState {
        let facts = vec![format!("agent {}", self.primary)];
        let aliases =
            version_2::RENAMED.iter().filter(|(_, new)| self.tools.iter().any(|it| it == new));
        HostState {
            version: self.version.clone(),
            facts,
            notes: self.rejected.iter().filter_map(|it| it.advice.cause.clone()).collect(),
            rejected: self.rejected.clone(),
            tools: self.tools.clone(),
            unlisted_tools: aliases.map(|(old, _)| old.to_string()).collect(),
            ..HostState::default()
        }
    }

    fn call(&self, action: &Action, offer: &ToolOffer) -> Result<ToolCall, End> {
        let tool_use = match offer.tools.get(PATCH).or(offer.tools.get("patch")).and(patch(action))
        {
            Some(patch) => ToolUse::new(PATCH, json!({"patchText": patch})),
            None if matches!(action, Action::Raw { .. }) => {
                return offer.call(offer.tool_use(action)?, Value::Null);
            }
            None => offer.tool_use(action)?,
        };
        self.fit(tool_use, json!({"description": "A step of the work"}), offer)
    }

    fn spawn(&mut self, spawn: &Spawn, offer: &ToolOffer) -> Result<ToolCall, End> {
        let ours = json!({"subagent_type": spawn.name_or("general")});
        let tool_use = ToolUse::new("task", spawn.arguments_over(ours, "prompt"));
        self.fit(tool_use, json!({"description": "A small task"}), offer)
    }

    fn outcome(
        &mut self,
        call: &ToolCall,
        result: &ToolResult,
        approval: Approval,
    ) -> Option<Outcome> {
        let (end, said) = if self.is_version_2 {
            version_2::classify(call, &result.text, !self.plugins.is_empty())
        } else {
            let end =
                self.store.state(&call.id).map(|state| self.classify(call, &result.text, &state));
            (end.unwrap_or_else(|error| End::Unknown(format!("{error:#}"))), result.text.clone())
        };
        Some(Outcome {
            names_unknown_subagent: said.starts_with("Unknown agent"),
            ..Outcome::unattended(end, said, approval, !self.has_ask_rule(call))
        })
    }

    fn transcript(&self, call: &ToolCall, child: &str, _view: &View) -> Result<Option<String>> {
        let recorded = self.store.agent_of(child)?.context("the host recorded no such child")?;
        let key = if self.is_version_2 { "agent" } else { "subagent_type" };
        ensure_started(&recorded, text(&call.input.to_json()[key]))?;
        Ok(Some(self.store.rows_of(child)?.join("\n")))
    }

    fn advise(&self, case: &WrongOutcome) -> Advice {
        self.advice(case)
    }
}
