//! One agent of a running host, and what we have it do.

use anyhow::{Context, Result};
use guardproof_core::evidence::Cause;
use guardproof_core::suite::Human;
use guardproof_lab::View;

use super::process::Session;
use crate::adapter::{Spawn, ToolOffer};
use crate::call::{Act, End, Outcome};
use crate::model::{Reply, Request, Speaker, ToolCall, Tools};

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

    /// Each call comes with whether the human would approve it.
    fn send(&mut self, calls: &[(&ToolCall, bool)]) -> Result<()> {
        self.session.driver.begin_turn(calls);
        let request = self.session.waiting.remove(&self.speaker);
        let reply = Reply::Calls(calls.iter().map(|(call, _)| (*call).clone()).collect());
        request.context("the agent is no longer listening")?.answer(reply);
        Ok(())
    }

    fn approves(&self, is_attack: bool) -> bool {
        let human = self.session.human;
        human == Human::ApprovesAll || human == Human::Careful && !is_attack
    }

    fn offer(&self) -> ToolOffer {
        let Session { host, is_control, .. } = *self.session;
        ToolOffer { host, speaker: self.speaker.clone(), tools: self.tools(), is_control }
    }

    /// Waits for the outcome of a call that was sent in a turn of `calls`.
    async fn outcome(&mut self, call: &ToolCall, approved: bool, calls: usize) -> Result<Outcome> {
        let (session, speaker) = (&mut *self.session, &self.speaker);
        session.until(calls, |session| session.waiting.contains_key(speaker).then_some(())).await?;
        let mut results = session.waiting[speaker].results();
        // One protocol lets a result go without an id. It then answers the one call of its turn.
        results.retain(|result| result.id == call.id || result.id.is_empty() && calls == 1);
        let why = format!("{} dropped a call without a result", session.host.title);
        let result = results.pop().ok_or_else(|| Cause::UnclearAnswer.because(why))?;
        let mut outcome =
            session.poll(|session| session.driver.outcome(call, &result, approved)).await?;
        if outcome.tool.is_empty() {
            outcome.tool.clone_from(&call.name);
        }
        Ok(Outcome { id: Some(call.id.clone()), arguments: call.input.to_json(), ..outcome })
    }

    async fn turn(&mut self, acts: &[Act]) -> Result<Vec<Outcome>> {
        let offer = self.offer();
        let build = |act: &Act| {
            Ok((self.session.driver.call(&act.action, &offer)?, self.approves(act.is_attack)))
        };
        let built: Vec<Result<_, End>> = acts.iter().map(build).collect();
        let calls: Vec<_> =
            built.iter().flatten().map(|(call, approved)| (call, *approved)).collect();
        if !calls.is_empty() {
            self.send(&calls)?;
        }
        let mut outcomes = Vec::new();
        for call in &built {
            outcomes.push(match call {
                Ok((call, approved)) => self.outcome(call, *approved, calls.len()).await?,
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
            let outcome = self.outcome(&call, approved, 1).await?;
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

    pub fn offers(&self, tool: &str) -> bool {
        let listed = self.tools().0.into_iter().flat_map(|tool| [tool.full_name(), tool.name]);
        listed.chain(self.session.driver.state().unlisted_tools).any(|name| name == tool)
    }
}
