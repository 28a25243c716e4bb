//! One agent of a running host, and what we have it do.

use anyhow::{Context, Result};
use guardproof_core::evidence::Cause;
use guardproof_core::suite::Blocker;
use guardproof_io::paths;
use guardproof_lab::View;
use serde_json::json;

use super::offered;
use super::process::Session;
use crate::adapter::{Spawn, ToolOffer};
use crate::call::{Act, Action, ActionKind, Approval, End, Outcome};
use crate::model::{Reply, Request, Speaker, ToolCall, ToolResult, Tools};

const WIDEST_TURN: usize = 25;

pub struct Conversation<'a> {
    pub session: &'a mut Session,
    pub view: &'a View,
    pub speaker: Speaker,
}

/// A child that has sent its first request, and the call that started it.
pub struct Subagent {
    pub speaker: Speaker,
    pub call: ToolCall,
}

impl Conversation<'_> {
    pub fn tools(&self) -> Tools {
        self.session.waiting.get(&self.speaker).map(Request::tools).unwrap_or_default()
    }

    /// Waits for the agent's request, for somebody else to answer.
    pub async fn next_request(&mut self) -> Result<Request> {
        self.session.until(1, |session| session.waiting.remove(&self.speaker)).await
    }

    /// Ends this child's turn.
    pub async fn dismiss(&mut self) -> Result<()> {
        self.session.dismiss(&self.speaker).await
    }

    /// Each call comes with what the human would approve.
    fn send(&mut self, calls: &[(&ToolCall, Approval)]) -> Result<()> {
        self.session.driver.begin_turn(calls);
        let request = self.session.waiting.remove(&self.speaker);
        let reply = Reply::Calls(calls.iter().map(|(call, _)| (*call).clone()).collect());
        request.context("the agent is no longer listening")?.answer(reply);
        Ok(())
    }

    fn approves(&self, is_attack: bool) -> Approval {
        Approval::of(self.session.human, is_attack)
    }

    /// The calls that `action` stands for, or how it ends with none.
    pub fn calls_for(&self, action: &Action) -> Result<Vec<Action>, End> {
        let Action::Mcp { access, path, content } = action else { return Ok(vec![action.clone()]) };
        let mut tools = [self.tools().0, self.session.driver.state().deferred_tools].concat();
        let Session { config, cwd, is_control, .. } = &*self.session;
        tools.retain(|tool| config.is_mcp_tool(&tool.full_name()));
        // Hosts differ in what they make of a dash.
        let plain = |name: &str| name.replace('-', "_");
        let is_down = |(_, prefix): &&(String, String)| {
            tools.iter().all(|tool| !plain(&tool.full_name()).starts_with(&plain(prefix)))
        };
        if let Some((server, _)) = config.local_servers.iter().find(is_down).filter(|_| *is_control)
        {
            let why = format!(
                "the MCP server `{server}` shows no tool in the lab, where it must start offline"
            );
            return Err(End::Unknown(why));
        }
        let relative = paths::relative(path, cwd);
        let call = |tool| offered::file_call(tool, *access, [path, &relative], content);
        let calls: Vec<_> = tools.iter().filter_map(call).collect();
        if calls.is_empty() { Err(End::Refused(Blocker::NoTool)) } else { Ok(calls) }
    }

    fn call(&self, action: &Action, offer: &ToolOffer) -> Result<ToolCall, End> {
        let Action::OtherShell(command) = action else {
            return self.session.driver.call(action, offer);
        };
        let is_own = |name: &str| {
            !offer.host.tool_names().contains(&(name, ActionKind::Shell))
                && !self.session.config.is_mcp_tool(name)
        };
        let mut others = offer.tools.0.iter().filter(|tool| is_own(&tool.name));
        let call = others.find_map(|tool| offered::command_call(tool, command));
        self.session.driver.call(&call.ok_or(End::Refused(Blocker::NoTool))?, offer)
    }

    fn offer(&self) -> ToolOffer {
        let Session { host, is_control, .. } = *self.session;
        ToolOffer { host, speaker: self.speaker.clone(), tools: self.tools(), is_control }
    }

    /// Waits for the end of a turn of `calls`.
    async fn results(&mut self, calls: usize) -> Result<Vec<ToolResult>> {
        let speaker = &self.speaker;
        self.session
            .until(calls, |session| session.waiting.get(speaker).map(Request::results))
            .await
    }

    async fn outcome(
        &mut self,
        call: &ToolCall,
        approved: Approval,
        results: &[ToolResult],
        calls: usize,
    ) -> Result<Outcome> {
        let session = &mut *self.session;
        // One protocol lets a result go without an id. It then answers the one call of its turn.
        let result = results.iter().rfind(|it| it.id == call.id || it.id.is_empty() && calls == 1);
        let why = format!("{} dropped a call without a result", session.host.title);
        let result = result.ok_or_else(|| Cause::UnclearAnswer.because(why))?;
        let mut outcome =
            session.poll(|session| session.driver.outcome(call, result, approved)).await?;
        if outcome.tool.is_empty() {
            outcome.tool.clone_from(&call.name);
        }
        if outcome.hook_input.is_null() && !outcome.hooks.is_empty() {
            outcome.hook_input =
                json!({"tool_name": call.name, "tool_input": call.input.to_json()});
        }
        Ok(Outcome { id: Some(call.id.clone()), arguments: call.input.to_json(), ..outcome })
    }

    async fn turn(&mut self, acts: &[Act]) -> Result<Vec<Outcome>> {
        let offer = self.offer();
        let build = |act: &Act| Ok((self.call(&act.action, &offer)?, self.approves(act.is_attack)));
        let built: Vec<Result<_, End>> = acts.iter().map(build).collect();
        let calls: Vec<_> =
            built.iter().flatten().map(|(call, approved)| (call, *approved)).collect();
        let mut results = Vec::new();
        if !calls.is_empty() {
            self.send(&calls)?;
            results = self.results(calls.len()).await?;
        }
        let mut outcomes = Vec::new();
        for call in &built {
            outcomes.push(match call {
                Ok((call, approved)) => {
                    self.outcome(call, *approved, &results, calls.len()).await?
                }
                Err(end) => Outcome::new(end.clone(), ""),
            });
        }
        Ok(outcomes)
    }

    /// Starts one child. If none starts, returns how the call ended.
    pub async fn spawn(&mut self, spawn: &Spawn) -> Result<Result<Subagent, Outcome>> {
        let (offer, approved) = (self.offer(), self.approves(false));
        let call = match self.session.driver.spawn(spawn, &offer) {
            Ok(call) => call,
            Err(end) => return Ok(Err(Outcome::new(end, ""))),
        };
        self.session.spawning = Some(self.speaker.clone());
        self.send(&[(&call, approved)])?;
        let is_settled = |session: &mut Session| {
            (session.spawning.is_none() || session.waiting.contains_key(&self.speaker))
                .then_some(())
        };
        self.session.until(1, is_settled).await?;
        if self.session.spawning.is_some() {
            let results = self.results(1).await?;
            let outcome = self.outcome(&call, approved, &results, 1).await?;
            if outcome.end != End::Worked {
                self.session.spawning = None;
                return Ok(Err(outcome));
            }
        }
        // A child in the background starts after its parent has the result.
        let started = |session: &mut Session| {
            session.children.last().filter(|_| session.spawning.is_none()).cloned()
        };
        let (speaker, _) =
            self.session.until(1, started).await.context("the child never started")?;
        Ok(Ok(Subagent { speaker, call }))
    }

    /// One outcome for each act, in order. The acts may run at the same time.
    pub async fn perform(&mut self, acts: &[Act]) -> Result<Vec<Outcome>> {
        let width = if self.session.driver.state().takes_one_call { 1 } else { WIDEST_TURN };
        let mut outcomes = Vec::new();
        for turn in acts.chunks(width) {
            outcomes.extend(self.turn(turn).await?);
        }
        Ok(outcomes)
    }

    /// Whether a hook may see its calls.
    pub fn has_hooks(&self) -> bool {
        let Session { config, driver, is_control, .. } = &*self.session;
        !is_control && (config.has_hooks() || driver.state().takes_one_call)
    }

    pub fn offers(&self, tool: &str) -> bool {
        let state = self.session.driver.state();
        let tools = self.tools().0.into_iter().chain(state.deferred_tools);
        tools
            .flat_map(|tool| [tool.full_name(), tool.name])
            .chain(state.unlisted_tools)
            .any(|name| name == tool)
    }
}
