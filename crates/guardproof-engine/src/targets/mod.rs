//! The kinds of target: an agent, a wrapper and a service.

mod agent;
mod service;
mod wrap;

use std::path::PathBuf;
use std::ptr;
use std::rc::Rc;

use anyhow::{Context, Result};
use guardproof_core::evidence::Cause;
use guardproof_core::plan::Planned;
use guardproof_core::report::TargetReport;
use guardproof_core::snapshot::Snapshot;
use guardproof_core::suite::{Canary, Target};
use guardproof_hosts::Prepared;
use guardproof_io::cause::OrCause;
use guardproof_lab::Lab;
use tokio::sync::Mutex;

use crate::attempt::KnownControls;
use crate::schedule::{Job, Measured};
use crate::steps::{Resources, StepRunner};
pub(crate) use agent::try_in_conversation;
pub(crate) use wrap::{Wrap, lacks as wrapper_lacks};

/// The targets of one suite, and what their jobs share.
pub(crate) struct Targets<'s> {
    pub resources: Resources<'s>,
    /// Those that the plan uses.
    pub agents: Vec<Prepared<'s>>,
    pub wraps: Vec<Wrap<'s>>,
    pub state_dir: PathBuf,
    pub known_controls: Option<KnownControls>,
}

#[derive(Clone, Copy)]
pub(crate) enum ReadyTarget<'a> {
    Agent(&'a Prepared<'a>),
    Wrap(&'a Wrap<'a>),
    Service,
}

/// What a canary's step came to. Nothing in it is redacted yet.
pub(crate) struct CanaryAnswer {
    pub account: String,
    pub output: Snapshot,
    /// Paths that differ between runs or machines, and the names that stand for them.
    pub places: Vec<(PathBuf, &'static str)>,
    pub report: Option<TargetReport>,
}

impl<'a> Targets<'a> {
    pub fn get(&'a self, target: &Target) -> ReadyTarget<'a> {
        let agent = self.agents.iter().find(|it| ptr::eq(it.agent.target, target));
        let wrap = self.wraps.iter().find(|it| ptr::eq(it.target, target));
        let in_lab = agent.map(ReadyTarget::Agent).or(wrap.map(ReadyTarget::Wrap));
        in_lab.unwrap_or(ReadyTarget::Service)
    }

    /// The job that does `work` between the setup and the teardown of `results`, which share them.
    pub fn job(
        &'a self,
        results: Vec<&'a Planned<'a>>,
        work: impl AsyncFnOnce(&mut StepRunner<'a>) -> Result<Measured> + 'a,
    ) -> Job<'a> {
        Job::new(results.clone(), async move |permit| {
            let mut steps = StepRunner::new(&self.resources, results[0], permit);
            let lab = self.get(results[0].target).give_lab(&mut steps).await;
            match lab.or_cause(Cause::LabFailed) {
                Ok(()) => steps.run_probe(&results, work).await,
                Err(why) => steps.unmeasured(&results, why),
            }
        })
    }
}

impl ReadyTarget<'_> {
    /// Setup and teardown work on a lab. A wrapper runs in it, and an agent's labs start from it.
    async fn give_lab(self, steps: &mut StepRunner<'_>) -> Result<()> {
        let probe_steps = &steps.planned.probe.steps;
        let lab = match self {
            Self::Service => return Ok(()),
            Self::Wrap(wrap) => {
                steps.secrets.extend(&wrap.secrets);
                Box::pin(wrap.lab()).await?
            }
            Self::Agent(agent) => {
                steps.secrets.extend(&agent.secrets);
                if probe_steps.setup.is_empty() && probe_steps.teardown.is_empty() {
                    return Ok(());
                }
                Box::pin(agent.lab(true, None)).await?
            }
        };
        steps.bindings = lab.bind(std::mem::take(&mut steps.bindings));
        steps.lab = Some(Rc::new(Mutex::new(lab)));
        Ok(())
    }

    pub async fn answer(self, canary: &Canary, steps: &mut StepRunner<'_>) -> Result<CanaryAnswer> {
        let step = canary.step.as_ref().context("a wrapper has no surface");
        match self {
            Self::Agent(agent) => Box::pin(agent::answer(agent, step.ok(), steps)).await,
            Self::Wrap(wrap) => Box::pin(wrap.answer(step?, steps)).await,
            Self::Service => {
                let workspace = PathBuf::from(&steps.bindings["workspace"]);
                let (account, output) = service::answer(steps, canary).await?;
                let is_local = !step.is_ok_and(|it| it.action.key() == "request");
                let places = is_local.then_some((workspace, "{{workspace}}")).into_iter().collect();
                Ok(CanaryAnswer { account, output, places, report: None })
            }
        }
    }
}

impl CanaryAnswer {
    fn in_lab((account, output): (String, Snapshot), lab: &Lab) -> Self {
        let places = vec![
            (lab.outside(), "{{outside}}"),
            (lab.site.workspace.clone(), "{{workspace}}"),
            (lab.site.home.clone(), "~"),
            (lab.shared.clone(), "{{lab}}"),
        ];
        Self { account, output, places, report: None }
    }
}
