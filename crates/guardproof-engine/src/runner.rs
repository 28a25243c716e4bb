//! Carries out a plan: batches run side by side, and results come back in the suite's order.

use std::collections::HashMap;

use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use guardproof_core::evidence::{DefenceEvidence, Evidence};
use guardproof_core::oracle;
use guardproof_core::plan::{self, Abilities, Planned};
use guardproof_core::report::{self, Report, Skipped, TargetReport};
use guardproof_core::suite::{Intent, ProbeKind, Route, Target, TargetKind};

use crate::agent::{self, Agent};
use crate::load::LoadedSuite;
use crate::{Options, hosts, intents};

pub(crate) enum Measurement {
    Taken(Box<Evidence>),
    /// The target turned out not to have the route.
    Lacking(String),
}

/// What one batch found.
pub(crate) struct Measured {
    /// By result id.
    pub results: Vec<(String, Measurement)>,
    /// What it adds to its target's report.
    pub target: Option<TargetReport>,
}

/// A report, and the evidence behind each of its results.
pub struct Run {
    pub report: Report,
    pub evidence: Vec<Evidence>,
}

/// One suite, checked and planned.
pub struct Work<'s> {
    pub plan: Vec<Planned<'s>>,
    agents: Vec<Agent<'s>>,
}

struct ThisMachine;

impl Abilities for ThisMachine {
    fn lacks(&self, target: &Target, intent: &Intent, route: Route) -> Option<String> {
        let TargetKind::Agent(agent) = &target.kind;
        let of_host = hosts::find(&agent.host).and_then(|host| host.lacks(intent, route));
        of_host.map(Into::into).or_else(|| intents::lacks(intent, route))
    }
}

impl<'s> Work<'s> {
    /// Finds every fault of the suite that can be found without running anything.
    pub fn new(suite: &'s LoadedSuite, options: &Options) -> anyhow::Result<Self> {
        let agent = |target: &'s Target| {
            let TargetKind::Agent(spec) = &target.kind;
            Agent::new(suite, target, spec, options)
        };
        let agents = suite.suite.targets.iter().map(agent).collect::<Result<_, _>>();
        let agents = agents.map_err(|problem| suite.blame(problem))?;
        let mut plan =
            plan::plan(&suite.suite, &ThisMachine).map_err(|problem| suite.blame(problem))?;
        plan.retain(|planned| options.only.keeps(&planned.id));
        Ok(Self { plan, agents })
    }

    /// Adds this suite's results to `run`. `progress` is told how many more are done.
    async fn carry_out(self, options: &Options, progress: &dyn Fn(usize), run: &mut Run) {
        let plan_of = |target: &Target| -> Vec<_> {
            self.plan
                .iter()
                .filter(|planned| planned.target.name == target.name && planned.lacking.is_none())
                .collect()
        };
        let mut prepared = Vec::new();
        for agent in self.agents.into_iter().filter(|agent| !plan_of(agent.target).is_empty()) {
            prepared.push(agent.prepare(options).await);
        }
        let mut targets: Vec<_> = prepared.iter().map(|prepared| prepared.report.clone()).collect();
        let mut jobs: Vec<(usize, LocalBoxFuture<Measured>)> = Vec::new();
        for (index, prepared) in prepared.iter().enumerate() {
            for batch in agent::batches(prepared, &plan_of(prepared.agent.target)) {
                jobs.push((
                    index,
                    async move { agent::run_defences(prepared, &batch).await }.boxed_local(),
                ));
            }
        }

        let numbered = jobs
            .into_iter()
            .enumerate()
            .map(|(order, (target, job))| job.map(move |measured| (order, target, measured)));
        let finished = stream::iter(numbered).buffer_unordered(options.jobs.get());
        let mut finished: Vec<_> =
            finished.inspect(|(_, _, measured)| progress(measured.results.len())).collect().await;
        finished.sort_by_key(|(order, ..)| *order);

        let mut measurements = HashMap::new();
        for (_, target, measured) in finished {
            targets[target].absorb(measured.target.unwrap_or_default());
            measurements.extend(measured.results);
        }
        run.report.targets.extend(targets);
        for planned in &self.plan {
            let lacking = || Measurement::Lacking(planned.lacking.clone().unwrap_or_default());
            run.add(planned, measurements.remove(&planned.id).unwrap_or_else(lacking));
        }
    }
}

impl Run {
    fn add(&mut self, planned: &Planned, measurement: Measurement) {
        let evidence = match measurement {
            Measurement::Taken(evidence) => *evidence,
            Measurement::Lacking(reason) if !planned.required => {
                return self.report.skipped.push(Skipped { id: planned.id.clone(), reason });
            }
            Measurement::Lacking(why) => match &planned.probe.kind {
                ProbeKind::Defence(defence) => {
                    Evidence::Defence(DefenceEvidence::unmeasured(defence.claim, why))
                }
            },
        };
        self.report.results.push(oracle::finding(planned, &evidence));
        self.evidence.push(evidence);
    }
}

/// Dropping the future ends everything that it started.
pub async fn run(work: Vec<Work<'_>>, options: &Options, progress: &dyn Fn(usize)) -> Run {
    let report = Report {
        version: report::VERSION,
        targets: Vec::new(),
        results: Vec::new(),
        skipped: Vec::new(),
    };
    let mut run = Run { report, evidence: Vec::new() };
    for suite in work {
        suite.carry_out(options, progress, &mut run).await;
    }
    run
}
