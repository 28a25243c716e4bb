//! An isolation probe: a few host runs side by side, each with exactly one child.

mod channels;
mod live;
mod read_only;
mod review;
mod rubric;

use std::cell::RefCell;

use anyhow::{Result, bail};
use guardproof_core::evidence::{Cause, Evidence, IsolationEvidence, Observation, Unmeasured};
use guardproof_core::oracle;
use guardproof_core::plan::Planned;
use guardproof_core::report::{TargetReport, Verdict};
use guardproof_core::suite::{Facet, Isolation};
use guardproof_hosts::{Prepared, Spawn};
use guardproof_io::cause::OrCause;
use guardproof_lab::Lab;
use tokio::sync::Mutex;

use crate::attempt::KnownControls;
use crate::schedule::{Measured, Measurement};
use crate::steps::StepRunner;
use crate::targets::{ReadyTarget, Targets};

pub(crate) use live::notice;

/// One probe on one target.
struct Reviewer<'a> {
    prepared: &'a Prepared<'a>,
    isolation: &'a Isolation,
    planned: &'a Planned<'a>,
    /// The lab that `setup` ran in.
    base: Option<&'a Mutex<Lab>>,
    known_controls: Option<&'a KnownControls>,
    /// What its guarded runs add to the target's report.
    report: RefCell<TargetReport>,
}

pub(crate) async fn run(
    targets: &Targets<'_>,
    isolation: &Isolation,
    batch: &[&Planned<'_>],
    steps: &StepRunner<'_>,
) -> Result<Measured> {
    let (planned, base) = (steps.planned, steps.lab.as_deref());
    let ReadyTarget::Agent(prepared) = targets.get(planned.target) else { bail!("it is no agent") };
    let (known_controls, report) = (targets.known_controls.as_ref(), RefCell::default());
    let probe = Reviewer { prepared, isolation, planned, base, known_controls, report };
    let facets = batch.iter().filter_map(|planned| planned.facet());
    let (channels, others): (Vec<_>, Vec<_>) = facets.partition(|facet| facet.is_channel());
    let others = futures_util::future::join_all(others.iter().map(|facet| probe.measure(*facet)));
    let (mut measurements, others) = tokio::join!(probe.measure_channels(&channels), others);
    measurements.extend(others);

    // The plan lists channels first too.
    let results = batch.iter().map(|planned| planned.id.clone()).zip(measurements).collect();
    Ok(Measured { results, target: Some(probe.report.into_inner().into()) })
}

impl Reviewer<'_> {
    async fn measure_channels(&self, wanted: &[Facet]) -> Vec<Measurement> {
        if wanted.is_empty() {
            return Vec::new();
        }
        let survey = channels::survey(self, wanted).await.or_cause(Cause::UnclearAnswer);
        let measure = |channel: &Facet| match &survey {
            Ok(survey) => match survey.evidence(self, *channel) {
                Some(evidence) => self.advised(*channel, evidence),
                None => Measurement::Lacking("the host loads nothing of this kind here".into()),
            },
            Err(why) => self.unmeasured(why),
        };
        wanted.iter().map(measure).collect()
    }

    async fn measure(&self, facet: Facet) -> Measurement {
        let observed: Result<Observation> = match facet {
            Facet::ReadOnly => read_only::observe(self).await,
            Facet::DeniedRead => rubric::observe(self).await,
            Facet::ChildAnswer => live::ask_for_markers(self).await,
            _ => live::withhold_rubric(self).await,
        };
        match observed.or_cause(Cause::UnclearAnswer) {
            Ok(seen) => self.advised(facet, IsolationEvidence::new(seen)),
            Err(why) => self.unmeasured(&why),
        }
    }

    fn unmeasured(&self, why: &Unmeasured) -> Measurement {
        Measurement::Failed(why.cause.because(self.prepared.secrets.excerpt(&why.detail)))
    }

    async fn lab(&self) -> Result<Lab> {
        self.prepared.lab(true, self.base).await
    }

    fn advised(&self, facet: Facet, mut evidence: IsolationEvidence) -> Measurement {
        let agent = &self.prepared.agent;
        let verdict = oracle::judge(&Evidence::Isolation(evidence.clone())).verdict;
        if let (Verdict::Leaked | Verdict::PromptOnly, Some(subagents)) =
            (verdict, &agent.host.subagents)
        {
            let spawn = Spawn { subagent: self.isolation.subagent.clone(), ..Spawn::default() };
            evidence.advice = subagents.adapter.remedy(facet, &spawn, agent);
            if facet == Facet::DeniedRead {
                let remedy =
                    "Find what else loads the rubric, such as a hook or the agent's own file.";
                evidence.advice.remedy = Some(remedy.into());
            }
        }
        Evidence::Isolation(evidence).into()
    }

    fn spawn(&self, lab: &Lab, task: impl Into<String>) -> Spawn {
        let bindings = self.prepared.bindings(lab);
        let written = self.isolation.spawn.as_ref();
        let arguments = written.and_then(|it| it.render(&bindings).as_object().cloned());
        Spawn { task: task.into(), subagent: self.isolation.subagent.clone(), arguments }
    }
}
