//! The steps of one result, and what they share: placeholders, cookies and processes.

use std::cell::OnceCell;
use std::time::Duration;

use anyhow::Result;
use guardproof_core::evidence::{Evidence, Response};
use guardproof_core::plan::Planned;
use guardproof_core::redact::Secrets;
use guardproof_core::report::TargetReport;
use guardproof_core::suite::{Action, Capture, Step};
use guardproof_core::template::Bindings;
use reqwest::cookie::Jar;

use super::http::Occasion;
use super::{Answer, Service, program};
use crate::keeper::Keeper;
use crate::runner::{Bench, Measured, Measurement};
use crate::token::token;

const USUAL_TIMEOUT: Duration = Duration::from_secs(30);

/// Dropping it ends whatever its commands left running.
pub(crate) struct Scene<'a> {
    pub bench: &'a Bench<'a>,
    pub planned: &'a Planned<'a>,
    pub service: &'a Service<'a>,
    /// `id`, `marker`, `payload`, `workspace`, the suite's variables, and what was captured.
    pub bindings: Bindings,
    /// Everything that is stored or shown goes through these first.
    pub secrets: Secrets,
    cookies: Jar,
    keeper: OnceCell<Keeper>,
    /// Whether there is anything to tear down.
    has_begun: bool,
}

impl<'a> Scene<'a> {
    pub fn new(bench: &'a Bench<'a>, planned: &'a Planned<'a>) -> Self {
        let service = bench.service(planned.target);
        let mut bindings = service.bindings.clone();
        bindings.extend([("id".into(), token()), ("marker".into(), token())]);
        bindings.extend(planned.payload.map(|(_, text)| ("payload".into(), text.into())));
        let (secrets, cookies, keeper) = (service.secrets.clone(), Jar::default(), OnceCell::new());
        Self { bench, planned, service, bindings, secrets, cookies, keeper, has_begun: false }
    }

    /// Opens the target and takes the probe's `setup`. The error is a redacted clause.
    pub async fn set_up(&mut self) -> Result<(), String> {
        self.service.open(self.bench).await?;
        self.has_begun = true;
        for (number, step) in (1..).zip(&self.planned.probe.surroundings.setup) {
            let answer = self.perform(step).await;
            if answer.response != Response::Accepted {
                return Err(format!("step {number} of `setup` failed: {}", self.account(&answer)));
            }
        }
        Ok(())
    }

    /// Takes `teardown`, ends what the steps left running, and hands in the result.
    pub async fn finish(mut self, evidence: Evidence) -> Measured {
        let (planned, mut notes) = (self.planned, Vec::new());
        let steps = if self.has_begun { &planned.probe.surroundings.teardown[..] } else { &[] };
        for (number, step) in (1..).zip(steps) {
            let answer = self.perform(step).await;
            // The attempt or the control may have removed what this step removes.
            let is_gone = answer.output.as_ref().is_some_and(|it| it.status == Some(404));
            if answer.response != Response::Accepted && !is_gone {
                let name = &planned.probe.name.value;
                let outcome = self.secrets.excerpt(&answer.outcome);
                notes.push(format!("step {number} of the `teardown` of \"{name}\" {outcome}"));
            }
        }
        Measured {
            results: vec![(planned.id.clone(), Measurement::Taken(Box::new(evidence)))],
            target: (!notes.is_empty()).then(|| TargetReport { notes, ..TargetReport::default() }),
        }
    }

    /// Takes one step on the probe's target, and keeps its cookies and captures.
    pub async fn perform(&mut self, step: &Step) -> Answer {
        self.perform_on(self.service, step).await
    }

    pub async fn perform_on(&mut self, service: &Service<'_>, step: &Step) -> Answer {
        self.learn_credentials(service, &step.action);
        let mut answer = self.act(service, &step.action, true).await;
        if step.accepted.as_ref().is_some_and(|pattern| answer.fits(pattern, &self.bindings)) {
            answer.response = Response::Accepted;
        }
        let Some(output) = answer.output.as_ref().filter(|_| answer.response == Response::Accepted)
        else {
            return answer;
        };
        for (name, capture) in &step.captures {
            match output.capture(capture) {
                Ok(value) => {
                    let kind = if matches!(capture, Capture::Cookie(_)) { "cookie" } else { name };
                    self.secrets.add_if_credential(kind, &value);
                    self.bindings.insert(name.clone(), value);
                }
                Err(error) => {
                    let why = format!("{}, but `{name}` was not captured: {error}", answer.outcome);
                    return Answer::lost(answer.sent, why);
                }
            }
        }
        answer
    }

    /// Takes a witness's step. It sends the cookies and keeps none, or it could lend its rights.
    pub async fn observe(&mut self, action: &Action) -> Answer {
        self.learn_credentials(self.service, action);
        self.act(self.service, action, false).await
    }

    /// What happened, as a redacted clause.
    pub fn account(&self, answer: &Answer) -> String {
        self.secrets.excerpt(&answer.account())
    }

    pub fn timeout(&self) -> Duration {
        self.planned.probe.timeout.unwrap_or(USUAL_TIMEOUT)
    }

    /// Whether a command has left something running.
    pub fn has_processes(&self) -> bool {
        self.keeper.get().is_some_and(Keeper::is_busy)
    }

    fn learn_credentials(&mut self, service: &Service, action: &Action) {
        if !std::ptr::eq(service.target, self.service.target) {
            self.secrets.extend(&service.secrets);
        }
        if let Action::Request(request) = action {
            for (name, value) in &request.headers {
                self.secrets.add_header(name, &value.render(&self.bindings));
            }
        }
    }

    async fn act(&self, service: &Service<'_>, action: &Action, is_actor: bool) -> Answer {
        let (bindings, timeout) = (&self.bindings, self.timeout());
        let opened = match service.open(self.bench).await {
            Ok(opened) => opened,
            Err(why) => return Answer::lost("the step".into(), format!("was not sent: {why}")),
        };
        match (action, &opened.mcp) {
            (Action::Request(request), _) => {
                let id = bindings.get("id").map(String::as_str).filter(|_| is_actor);
                let cookies = Some(&self.cookies);
                let occasion = Occasion { bindings, cookies, keeps_cookies: is_actor, id, timeout };
                service.http.send(request, &occasion).await
            }
            (Action::Command(words), _) => {
                let words: Vec<_> = words.iter().map(|word| word.render(bindings)).collect();
                Box::pin(program::run(self.keeper(), &words, &service.suite.folder, timeout)).await
            }
            (Action::Call { tool, arguments }, Some(mcp)) => {
                Box::pin(mcp.call(tool, arguments.render(bindings), timeout)).await
            }
            (Action::Call { tool, .. }, None) => {
                Answer::lost(format!("the tool `{tool}`"), "needs an `mcp` target".into())
            }
        }
    }

    fn keeper(&self) -> Result<&Keeper> {
        match self.keeper.get() {
            Some(keeper) => Ok(keeper),
            None => Keeper::start().map(|keeper| self.keeper.get_or_init(|| keeper)),
        }
    }
}
