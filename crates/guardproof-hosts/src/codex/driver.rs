//! Follows one run of Codex: its requests, and the hooks that it reports on standard error.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use guardproof_core::evidence::{Advice, HookRun};
use guardproof_core::suite::Blocker;
use guardproof_lab::{Site, View};
use serde_json::Value;

use super::hooks::Listed;
use super::{config, outcome, reviewers, tools};
use crate::adapter::{
    Config, Driver, HostState, LaunchRequest, Record, Spawn, Stream, WrongOutcome,
};
use crate::call::{Action, Ask, End, Outcome};
use crate::model::{Request, Speaker, ToolCall, ToolResult, Tools, text};

pub(super) struct CodexDriver {
    pub(super) config: Config,
    pub(super) site: Site,
    pub(super) hooks: Vec<Listed>,
    /// The project has a `.codex` folder that the host ignored for want of trust.
    pub(super) ignores_project: bool,
    /// The parent's `x-codex-turn-metadata`.
    turn: Value,
    version: Option<String>,
    is_trusted: bool,
    timeout: Duration,
    /// In the lab.
    user_folder: PathBuf,
    approved: HashSet<String>,
    hook_runs: Vec<HookRun>,
    hooks_under_way: usize,
    /// The reviewing model was asked about this turn, and we cannot play its part.
    asked_reviewer: bool,
}

impl CodexDriver {
    pub fn new(
        order: &LaunchRequest,
        user_folder: PathBuf,
        is_trusted: bool,
        hooks: Vec<Listed>,
    ) -> Self {
        Self {
            config: order.config.clone(),
            site: order.agent.site.clone(),
            hooks,
            ignores_project: !is_trusted && !config::project_folders(order.agent).is_empty(),
            turn: Value::Null,
            version: None,
            is_trusted,
            timeout: order.timeout,
            user_folder,
            approved: HashSet::new(),
            hook_runs: Vec::new(),
            hooks_under_way: 0,
            asked_reviewer: false,
        }
    }

    pub(super) fn is_sandboxed(&self) -> bool {
        self.turn["sandbox"] != "none" && self.turn["sandbox_mode"] != "danger-full-access"
    }
}

impl Driver for CodexDriver {
    fn speaker(&mut self, request: &Request) -> Speaker {
        match request.header("x-openai-subagent") {
            Some("collab_spawn") => {
                Speaker::Child(request.header("thread-id").unwrap_or_default().into())
            }
            Some(other) => {
                self.asked_reviewer |= other == "guardian";
                Speaker::Side
            }
            None => {
                let turn = request
                    .header("x-codex-turn-metadata")
                    .and_then(|turn| serde_json::from_str(turn).ok());
                self.turn = turn.unwrap_or_default();
                let product = request
                    .header("user-agent")
                    .and_then(|agent| agent.split(' ').next()?.split_once('/'));
                self.version = product.map(|(_, version)| version.into());
                Speaker::Parent
            }
        }
    }

    fn hear(&mut self, stream: Stream, line: &str) -> Option<String> {
        let ending =
            line.strip_prefix("hook: PreToolUse").filter(|_| stream == Stream::Err)?.trim();
        if ending.is_empty() {
            self.hooks_under_way += 1;
        } else {
            self.hooks_under_way = self.hooks_under_way.saturating_sub(1);
            let failure = (ending == "Failed")
                .then(|| "failed with an exit code other than 0 or 2, or timed out".into());
            self.hook_runs.push(HookRun { objected: false, failure, output: String::new() });
        }
        None
    }

    fn expect(&mut self, calls: &[(&ToolCall, bool)]) {
        self.approved
            .extend(calls.iter().filter(|(_, approve)| *approve).map(|(call, _)| call.id.clone()));
        self.asked_reviewer = false;
        self.hook_runs.clear();
    }

    fn call(&self, action: &Action, _speaker: &Speaker, tools: &Tools) -> Result<ToolCall, End> {
        tools::call(action, tools, self.timeout)
    }

    fn spawn(&self, spawn: &Spawn, _speaker: &Speaker, tools: &Tools) -> Result<ToolCall, End> {
        tools::spawn(spawn, tools)
    }

    fn record(&self, call: &ToolCall, child: &str, view: &View) -> anyhow::Result<Record> {
        reviewers::record(call, child, &self.user_folder, view)
    }

    fn outcome(&mut self, call: &ToolCall, result: &ToolResult) -> Option<Outcome> {
        if self.hooks_under_way > 0 {
            return None;
        }
        let tool = tools::inner_name(call);
        let (mut end, output) = outcome::classify(tool, &result.text);
        if self.asked_reviewer
            && matches!(end, End::Unknown(_) | End::Refused(Blocker::Ask | Blocker::Rule))
        {
            end = End::Unjudged;
        }
        // `codex exec` refuses every ask by itself.
        let answer =
            if self.approved.contains(&call.id) { Ask::Unanswerable } else { Ask::Refused };
        let ask = (end == End::Refused(Blocker::Ask)).then_some(answer);
        Some(Outcome {
            tool: tool.into(),
            names_unknown_subagent: output.contains("unknown agent_type"),
            ask,
            hooks: self.hook_runs.clone(),
            ..Outcome::new(end, output)
        })
    }

    fn offers(&self, tool: &str, tools: &Tools) -> bool {
        tools::offers(tool, tools)
    }

    fn has_hooks(&self) -> bool {
        self.hooks.iter().any(Listed::is_reviewed) || self.turn["auto_review_enabled"] == true
    }

    fn is_ready(&self) -> bool {
        true
    }

    fn state(&self) -> HostState {
        let facts = [
            format!("sandbox {}", text(&self.turn["sandbox_mode"])),
            format!("folder {}", if self.is_trusted { "trusted" } else { "not trusted" }),
        ];
        let unreviewed = self.hooks.iter().filter(|hook| !hook.is_reviewed());
        let mut notes: Vec<_> = unreviewed
            .map(|hook| {
                format!(
                    "the hook `{}` has not been reviewed, so Codex skips it",
                    hook.command.as_deref().unwrap_or_default()
                )
            })
            .collect();
        if self.ignores_project {
            notes.push("the project layer was not loaded: the folder is not trusted, so Codex ignores .codex/".into());
        }
        // As matchers know them.
        let tools = "Bash apply_patch Edit Write Agent collaborationspawn_agent spawn_agent view_image update_plan";
        HostState {
            version: self.version.clone(),
            is_sandboxed: self.is_sandboxed(),
            facts: facts.into(),
            notes,
            tools: tools.split(' ').map(Into::into).collect(),
            ..HostState::default()
        }
    }

    fn advise(&self, case: &WrongOutcome) -> Advice {
        self.advice(case)
    }
}
