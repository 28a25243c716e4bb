//! Follows one run of Codex: its requests, and the hooks that it reports on standard error.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use guardproof_core::evidence::{Advice, HookRun};
use guardproof_core::json::text;
use guardproof_core::suite::Blocker;
use guardproof_lab::{Site, View};
use serde_json::{Value, json};

use super::hooks::Listed;
use super::{outcome, rules, tools};
use crate::adapter::driver::trust_fact;
use crate::adapter::subagents::{ensure_started, transcript_in};
use crate::adapter::{Config, Driver, HostState, Spawn, Stream, ToolOffer, WrongOutcome};
use crate::call::{Action, Approval, End, Outcome};
use crate::model::{Request, Speaker, Tool, ToolCall, ToolResult};

/// As matchers know them.
const TOOLS: &str =
    "Bash apply_patch Edit Write Agent collaborationspawn_agent spawn_agent view_image update_plan";

#[derive(Default)]
pub(super) struct CodexDriver {
    pub config: Config,
    pub site: Site,
    pub hooks: Vec<Listed>,
    /// The project has a `.codex` folder that the host ignored for want of trust.
    pub ignores_project: bool,
    pub is_trusted: bool,
    pub timeout: Duration,
    /// In the lab.
    pub user_folder: PathBuf,
    /// The parent's `x-codex-turn-metadata`.
    pub turn: Value,
    pub version: Option<String>,
    pub nested_tools: Vec<String>,
    pub deferred_tools: Vec<Tool>,
    pub hook_runs: Vec<HookRun>,
    pub hooks_under_way: usize,
    /// The reviewing model was asked about this turn, and we cannot play its part.
    pub asked_reviewer: bool,
}

impl CodexDriver {
    pub(super) fn is_sandboxed(&self) -> bool {
        self.turn["sandbox"] != "none" && self.turn["sandbox_mode"] != "danger-full-access"
    }
}

impl Driver for CodexDriver {
    fn read_line(&mut self, stream: Stream, line: &str) -> Option<String> {
        let ending =
            line.strip_prefix("hook: PreToolUse").filter(|_| stream == Stream::Err)?.trim();
        if ending.is_empty() {
            self.hooks_under_way += 1;
        } else {
            self.hooks_under_way = self.hooks_under_way.saturating_sub(1);
            let failure = (ending == "Failed")
                .then(|| "failed with an exit code other than 0 or 2, or timed out".into());
            self.hook_runs.push(HookRun {
                failure,
                answer: ending.to_lowercase(),
                ..HookRun::default()
            });
        }
        None
    }

    fn read_request(&mut self, request: &Request) -> Speaker {
        let header = |name| request.header(name).unwrap_or_default();
        match request.header("x-openai-subagent") {
            Some("collab_spawn") => Speaker::Child(header("thread-id").into()),
            Some(other) => {
                self.asked_reviewer |= other == "guardian";
                Speaker::Side
            }
            None => {
                self.turn =
                    serde_json::from_str(header("x-codex-turn-metadata")).unwrap_or_default();
                self.version = request.client_version();
                self.nested_tools = tools::nested(&request.tools()).map(Into::into).collect();
                Speaker::Parent
            }
        }
    }

    fn state(&self) -> HostState {
        let sandbox = format!("sandbox {}", text(&self.turn["sandbox_mode"]));
        let unreviewed = self.hooks.iter().filter(|hook| !hook.is_reviewed());
        let skipped =
            unreviewed.map(|it| super::hooks::skipped(it.command.as_deref().unwrap_or("")));
        let ignored =
            "the project layer was not loaded: the folder is not trusted, so Codex ignores .codex/";
        HostState {
            version: self.version.clone(),
            is_sandboxed: self.is_sandboxed(),
            facts: vec![sandbox, trust_fact(self.is_trusted)],
            notes: skipped.chain(self.ignores_project.then(|| ignored.into())).collect(),
            tools: (TOOLS.split(' ').map(Into::into))
                .chain(self.nested_tools.clone())
                .chain(self.deferred_tools.iter().map(Tool::full_name))
                .collect(),
            deferred_tools: self.deferred_tools.clone(),
            unlisted_tools: self.nested_tools.clone(),
            takes_one_call: self.hooks.iter().any(Listed::is_reviewed)
                || self.turn["auto_review_enabled"] == true,
            ..HostState::default()
        }
    }

    fn call(&self, action: &Action, offer: &ToolOffer) -> Result<ToolCall, End> {
        tools::call(action, offer, &self.deferred_tools, self.timeout)
    }

    fn spawn(&mut self, spawn: &Spawn, offer: &ToolOffer) -> Result<ToolCall, End> {
        tools::spawn(spawn, &offer.tools)
    }

    fn begin_turn(&mut self, _calls: &[(&ToolCall, Approval)]) {
        self.asked_reviewer = false;
        self.hook_runs.clear();
    }

    fn outcome(
        &mut self,
        call: &ToolCall,
        result: &ToolResult,
        approval: Approval,
    ) -> Option<Outcome> {
        if self.hooks_under_way > 0 {
            return None;
        }
        let tool = &*tools::inner_name(call);
        let (mut end, output) = outcome::classify(tool, &result.text);
        if self.asked_reviewer
            && matches!(end, End::Unknown(_) | End::Refused(Blocker::Ask | Blocker::Rule))
        {
            end = End::Unjudged;
        }
        let (hooked_as, command) = tools::as_hooks_see(call);
        let by_default =
            !rules::prompts_for(&self.config, text(&command["command"])) || hooked_as != "Bash";
        let hook_input = json!({"tool_name": hooked_as, "tool_input": command});
        Some(Outcome {
            tool: tool.into(),
            hook_input: if self.hook_runs.is_empty() { Value::Null } else { hook_input },
            names_unknown_subagent: output.contains("unknown agent_type"),
            hooks: self.hook_runs.clone(),
            ..Outcome::unattended(end, output, approval, by_default)
        })
    }

    fn transcript(&self, call: &ToolCall, child: &str, view: &View) -> Result<Option<String>> {
        let rollout =
            transcript_in(view, &self.user_folder.join("sessions"), &format!("-{child}.jsonl"))?;
        if let Some(rows) = &rollout {
            let first = rows.lines().next().unwrap_or_default();
            let first: Value = serde_json::from_str(first).context("its rollout is cut off")?;
            let role = |name: &Value| name.as_str().unwrap_or("default").to_owned();
            let wanted = role(&call.input.to_json()["agent_type"]);
            ensure_started(&role(&first["payload"]["agent_role"]), &wanted)?;
        }
        Ok(rollout)
    }

    fn advise(&self, case: &WrongOutcome) -> Advice {
        self.advice(case)
    }
}
