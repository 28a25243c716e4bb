//! The steps of one result, and what they share: placeholders, cookies and processes.

use std::future::pending;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, ensure};

use guardproof_core::evidence::{Cause, DefenceEvidence, Response, Unmeasured};
use guardproof_core::plan::Planned;
use guardproof_core::redact::Secrets;
use guardproof_core::suite::{ProbeKind, Stance};
use guardproof_core::template::Bindings;
use guardproof_io::cause::OrCause;
use guardproof_io::token::token;
use guardproof_lab::Lab;
use guardproof_lab::program::LazyKeeper;

use tokio::sync::Mutex;
use tracing::{Instrument, info_span};

use super::Resources;
use super::planted::PlantedKeys;
use super::send::StepSenders;
use crate::alerts::Channels;
use crate::interrupt::{Cleanup, unless_interrupted};
use crate::schedule::{Measured, Measurement, Permit};
use crate::service::Service;

const USUAL_TIMEOUT: Duration = Duration::from_secs(30);

/// Dropping it ends whatever its commands left running.
pub(crate) struct StepRunner<'a> {
    pub resources: &'a Resources<'a>,
    pub planned: &'a Planned<'a>,
    pub service: &'a Service<'a>,
    pub channels: &'a Channels,
    pub permit: Permit,
    /// `id`, `marker`, `payload`, `workspace`, the suite's variables, and what was captured.
    pub bindings: Bindings,
    /// Everything that is stored or shown goes through these first.
    pub secrets: Secrets,
    /// Where `setup` and `teardown` find the workspace.
    pub lab: Option<Rc<Mutex<Lab>>>,
    /// It waits for its alert beside others, although it looks for no id.
    pub shares_wait: bool,
    pub(super) planted: Vec<PlantedKeys<'a>>,
    pub(super) senders: StepSenders,
    pub(super) keeper: LazyKeeper,
}

impl<'a> StepRunner<'a> {
    pub fn new(resources: &'a Resources<'a>, planned: &'a Planned<'a>, permit: Permit) -> Self {
        let (service, channels) = resources.of(planned.target);
        let mut bindings = service.bindings.clone();
        bindings.extend([("id".into(), token()), ("marker".into(), token())]);
        bindings.extend(planned.payload.map(|(_, text)| ("payload".into(), text.into())));
        Self {
            resources,
            planned,
            service,
            channels,
            permit,
            bindings,
            secrets: service.secrets.clone(),
            lab: None,
            shares_wait: channels.has_only_been_silent() && may_share_wait(planned),
            planted: Vec::new(),
            senders: StepSenders::default(),
            keeper: LazyKeeper::default(),
        }
    }

    /// Takes `setup`, does `work` and takes `teardown`, which an interruption does not skip.
    pub async fn run_probe(
        mut self,
        results: &[&Planned<'_>],
        work: impl AsyncFnOnce(&mut Self) -> Result<Measured>,
    ) -> Measured {
        if !self.shares_wait {
            self.channels.outlast_shared_wait().await;
        }
        if let Err(why) = self.resources.open(self.planned.target).await {
            return self.unmeasured(results, Cause::TargetFailed.because(why));
        }
        let (probe, mut cleanup) = (self.planned.probe, None);
        let working = async {
            self.log_in().await?;
            if !probe.steps.teardown.is_empty() {
                let name = self.secrets.redact(&probe.name);
                cleanup =
                    Some(Cleanup::owe(format!("the `teardown` of \"{name}\" did not end in time")));
            }
            // A key space looks at its stores first.
            if !matches!(probe.kind, ProbeKind::Keyspace(_)) {
                self.set_up().await?;
            }
            let measured = work(&mut self).await;
            if cleanup.is_some() {
                self.permit.resume().await;
            }
            measured
        };
        let worked = unless_interrupted(Box::pin(working)).await;
        let mut notes = Box::pin(self.remove_planted()).await;
        if let Some(cleanup) = cleanup {
            let failed = Box::pin(self.tear_down()).instrument(info_span!("teardown")).await;
            cleanup.end(&failed);
            notes.extend(failed);
        }
        // Half a run is no report, so the command must never get to its end.
        let Some(worked) = worked else { return pending().await };
        if !matches!(probe.kind, ProbeKind::Defence(_)) || self.planned.target.service().is_none() {
            self.channels.expect_stray_events();
        }
        let worked = worked.or_cause(Cause::TargetFailed);
        let mut measured = worked.unwrap_or_else(|why| self.unmeasured(results, why));
        if !notes.is_empty() {
            measured.target.get_or_insert_default().notes.extend(notes);
        }
        measured
    }

    pub fn unmeasured(&self, results: &[&Planned], mut why: Unmeasured) -> Measured {
        why.detail = self.unmark(&self.secrets.excerpt(&why.detail));
        let open = |planned: &&Planned| {
            let detail = self.with_payload(planned, why.detail.clone());
            (planned.id.clone(), Measurement::Failed(why.cause.because(detail)))
        };
        Measured { results: results.iter().map(open).collect(), target: None }
    }

    pub async fn set_up(&mut self) -> Result<()> {
        for (number, step) in (1..).zip(&self.planned.probe.steps.setup) {
            let answer = self.perform(step).instrument(info_span!("setup", step = number)).await;
            let why = || format!("step {number} of `setup` failed: {}", answer.account());
            ensure!(answer.response == Response::Accepted, Cause::SetupFailed.because(why()));
        }
        Ok(())
    }

    /// Returns notes on the steps that failed.
    async fn tear_down(&mut self) -> Vec<String> {
        let (probe, mut notes) = (self.planned.probe, Vec::new());
        for (number, step) in (1..).zip(&probe.steps.teardown) {
            let answer = self.perform(step).await;
            // The attempt or the control may have removed what this step removes.
            let is_gone = answer.output.as_ref().is_some_and(|it| it.status == Some(404));
            if answer.response != Response::Accepted && !is_gone {
                let (name, outcome) = (&probe.name.value, answer.outcome);
                let note = format!("step {number} of the `teardown` of \"{name}\" {outcome}");
                notes.push(self.secrets.excerpt(&note));
            }
        }
        notes
    }

    /// `text` with our random words as their placeholders, so that it is the same on each run.
    pub fn unmark(&self, text: &str) -> String {
        text.replace(&self.bindings["id"], "{{id}}").replace(&self.bindings["marker"], "{{marker}}")
    }

    /// Makes the sentences of a result the same on each run, and says which payload they are for.
    pub fn steady(&self, planned: &Planned, evidence: &mut DefenceEvidence) {
        evidence.rewrite(|text| self.unmark(text));
        evidence.account = self.with_payload(planned, std::mem::take(&mut evidence.account));
    }

    /// `account`, after the number and the start of the payload if there is one.
    pub fn with_payload(&self, planned: &Planned, account: String) -> String {
        const SHOWN: usize = 40;
        let Some((number, payload)) = planned.payload else { return account };
        let start: String = self.secrets.redact(payload).chars().take(SHOWN).collect();
        format!("payload {number}, {start:?}: {account}")
    }

    pub fn timeout(&self) -> Duration {
        self.planned.probe.timeout.unwrap_or(USUAL_TIMEOUT)
    }

    /// Whether the next result would meet what this one has set up and not yet taken down.
    pub fn would_disturb_others(&self) -> bool {
        self.planned.probe.steps.shares_teardown || self.keeper.is_busy()
    }
}

/// One that shares a wait lets others act between its attempt and its control.
fn may_share_wait(planned: &Planned) -> bool {
    let ProbeKind::Defence(defence) = &planned.probe.kind else { return false };
    let (probe_steps, has_control) =
        (&planned.probe.steps, defence.step().is_some_and(|it| it.control.is_some()));
    planned.target.service().is_some()
        && !defence.alert.is_by_id()
        && defence.claim.stance == Stance::Attack
        && !defence.claim.expect_detect
        && !(probe_steps.shares_teardown || probe_steps.shares_setup && has_control)
}
