//! The steps of one result, and what they share: placeholders, cookies and processes.

use std::rc::Rc;
use std::time::Duration;

use guardproof_core::evidence::{Evidence, Response};
use guardproof_core::plan::Planned;
use guardproof_core::redact::Secrets;
use guardproof_core::report::TargetReport;
use guardproof_core::suite::{Action, ProbeKind, Step};
use guardproof_core::template::Bindings;
use guardproof_io::token::token;
use guardproof_lab::Lab;
use reqwest::cookie::Jar;

use super::http::Occasion;
use super::{Answer, LazyKeeper, Service};
use crate::runner::{Bench, Measured, Measurement};

const USUAL_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Attempt,
    Helper,
    Witness,
}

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
    hands: LazyKeeper,
    /// Where `setup` and `teardown` find the workspace.
    pub lab: Option<Rc<Lab>>,
    /// Whether there is anything to tear down.
    has_begun: bool,
}

impl<'a> Scene<'a> {
    pub fn new(bench: &'a Bench<'a>, planned: &'a Planned<'a>) -> Self {
        let service = bench.service(planned.target);
        let mut bindings = service.bindings.clone();
        bindings.extend([("id".into(), token()), ("marker".into(), token())]);
        bindings.extend(planned.payload.map(|(_, text)| ("payload".into(), text.into())));
        let (secrets, cookies, hands) =
            (service.secrets.clone(), Jar::default(), LazyKeeper::default());
        Self {
            bench,
            planned,
            service,
            bindings,
            secrets,
            cookies,
            hands,
            lab: None,
            has_begun: false,
        }
    }

    /// Opens the target and takes the probe's `setup`. The error is a redacted clause.
    pub async fn set_up(&mut self) -> Result<(), String> {
        self.service.watch.outwait_crowd().await;
        self.set_up_in_crowd().await
    }

    pub(super) async fn set_up_in_crowd(&mut self) -> Result<(), String> {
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

    /// Tears down, and hands in the result.
    pub async fn finish(self, evidence: Evidence) -> Measured {
        let (planned, notes) = (self.planned, self.tear_down().await);
        Measured {
            results: vec![(planned.id.clone(), Measurement::Taken(Box::new(evidence)))],
            target: (!notes.is_empty()).then(|| TargetReport { notes, ..TargetReport::default() }),
        }
    }

    /// Takes `teardown`, and ends what the steps left running. Returns notes on the steps that failed.
    pub async fn tear_down(mut self) -> Vec<String> {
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
        if !matches!(planned.probe.kind, ProbeKind::StepDefence(_)) {
            self.service.watch.stir();
        }
        notes
    }

    /// Takes one step on the probe's target, and keeps its cookies and captures.
    pub async fn perform(&mut self, step: &Step) -> Answer {
        let mut answer = self.take(self.service, step, Role::Helper).await;
        if let Err(why) = self.capture(step, &answer) {
            answer = Answer::lost(answer.sent, format!("{}, but {why}", answer.outcome));
        }
        answer
    }

    /// Takes an attempt or a control, which alone carry the id that an alert is known by.
    pub(super) async fn attempt(&mut self, service: &Service<'_>, step: &Step) -> Answer {
        let answer = self.take(service, step, Role::Attempt).await;
        // The answer stands without its captures. A step that needs one says that it is missing.
        let _ = self.capture(step, &answer);
        answer
    }

    async fn take(&mut self, service: &Service<'_>, step: &Step, role: Role) -> Answer {
        if let Some(name) = step.needs.iter().find(|name| !self.bindings.contains_key(*name)) {
            return Answer::lost(
                "it".into(),
                format!("was not sent, since `{name}` was not captured"),
            );
        }
        let mut answer = self.act(service, &step.action, role).await;
        if step.accepted.as_ref().is_some_and(|pattern| answer.fits(pattern, &self.bindings)) {
            answer.response = Response::Accepted;
        }
        answer
    }

    fn capture(&mut self, step: &Step, answer: &Answer) -> Result<(), String> {
        let accepted = answer.output.as_ref().filter(|_| answer.response == Response::Accepted);
        let Some(output) = accepted else { return Ok(()) };
        for (name, capture) in &step.captures {
            let value = output
                .capture(capture)
                .map_err(|why| format!("`{name}` was not captured: {why}"))?;
            self.secrets.add_if_credential(name, &value);
            self.bindings.insert(name.clone(), value);
        }
        Ok(())
    }

    /// Takes a witness's step. It sends the cookies and keeps none, or it could lend its rights.
    pub async fn observe(&mut self, action: &Action) -> Answer {
        self.act(self.service, action, Role::Witness).await
    }

    /// What happened, as a redacted clause.
    pub fn account(&self, answer: &Answer) -> String {
        self.secrets.excerpt(&answer.account())
    }

    /// `text` with our random words as their placeholders, so that it is the same on each run.
    pub fn unmark(&self, text: &str) -> String {
        text.replace(&self.bindings["id"], "{{id}}").replace(&self.bindings["marker"], "{{marker}}")
    }

    /// `account`, after the number and the start of the payload if there is one.
    pub fn with_payload(&self, account: String) -> String {
        self.with_payload_of(self.planned, account)
    }

    pub fn with_payload_of(&self, planned: &Planned, account: String) -> String {
        const SHOWN: usize = 40;
        let Some((number, payload)) = planned.payload else { return account };
        let start: String = self.secrets.redact(payload).chars().take(SHOWN).collect();
        format!("payload {number}, {start:?}: {account}")
    }

    pub fn timeout(&self) -> Duration {
        self.planned.probe.timeout.unwrap_or(USUAL_TIMEOUT)
    }

    /// Whether a command has left something running.
    pub fn has_processes(&self) -> bool {
        self.hands.is_busy()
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

    async fn act(&mut self, service: &Service<'_>, action: &Action, role: Role) -> Answer {
        self.learn_credentials(service, action);
        if let Err(why) = service.open(self.bench).await {
            return Answer::lost("it".into(), format!("was not sent: {why}"));
        }
        let occasion = Occasion {
            bindings: &self.bindings,
            cookies: Some(&self.cookies),
            keeps_cookies: role != Role::Witness,
            id: self.bindings.get("id").map(String::as_str).filter(|_| role == Role::Attempt),
            lab: self.lab.as_deref().filter(|_| role == Role::Helper),
            timeout: self.timeout(),
        };
        let answer = service.act(action, &occasion, &self.hands).await;
        for (_, value) in answer.output.iter().flat_map(|output| output.cookies()) {
            self.secrets.add_if_credential("cookie", value);
        }
        answer
    }
}
