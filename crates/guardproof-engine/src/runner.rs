//! Carries out a plan: jobs run side by side, and results come back in the suite's order.

mod job;
mod turn;

use std::collections::HashMap;
use std::path::PathBuf;
use std::ptr;

use guardproof_core::evidence::{
    CanaryEvidence, DefenceEvidence, Evidence, IsolationEvidence, KeyspaceEvidence,
    VisibilityEvidence,
};
use guardproof_core::oracle;
use guardproof_core::plan::{self, Abilities, Planned};
use guardproof_core::report::{Kind, Report, Skipped, TargetReport};
use guardproof_core::source::Problem;
use guardproof_core::suite::{Facet, Intent, ProbeKind, Route, Target, TargetKind};
use guardproof_hosts as hosts;
use guardproof_hosts::{Agent, Options, Prepared};
use guardproof_io::load::LoadedSuite;
use guardproof_stores::Stores;

use crate::service::{self, Service};
use crate::wrap::{self, Wrap};
use crate::{agent, canary, intents, keyspace, visibility};
use turn::Turns;

pub(crate) use job::{Job, Measured, Measurement};
pub(crate) use turn::Turn;

/// Picks the results that it can measure out of the plan, and makes jobs of them.
type Driver = for<'a> fn(&'a Bench<'a>, &[&'a Planned<'a>]) -> Vec<Job<'a>>;

const DRIVERS: &[Driver] = &[
    agent::defence_jobs,
    wrap::jobs,
    canary::lab_jobs,
    visibility::jobs,
    crate::isolation::jobs,
    service::defence_jobs,
    canary::jobs,
    keyspace::jobs,
];

/// A report, and the evidence behind each of its results.
pub struct Run {
    pub report: Report,
    pub evidence: Vec<Evidence>,
}

/// One suite, checked and planned.
pub struct Work<'s> {
    pub plan: Vec<Planned<'s>>,
    agents: Vec<Agent<'s>>,
    bench: Bench<'s>,
}

/// What the jobs of one suite share. Dropping it ends the services that it started.
pub(crate) struct Bench<'s> {
    pub suite: &'s LoadedSuite,
    /// Those that the plan uses.
    pub agents: Vec<Prepared<'s>>,
    pub wraps: Vec<Wrap<'s>>,
    pub stores: Stores,
    pub state_dir: PathBuf,
    services: Vec<Service<'s>>,
}

struct ThisMachine {
    is_live: bool,
}

impl Abilities for ThisMachine {
    fn lacks_facet(&self, target: &Target, facet: Facet) -> Option<String> {
        let TargetKind::Agent(agent) = &target.kind else { return None };
        hosts::lacks_facet(hosts::of(agent).ok()?, facet)
    }

    fn is_live(&self) -> bool {
        self.is_live
    }

    fn lacks(&self, target: &Target, intent: &Intent, route: Route) -> Option<String> {
        let of_target = match &target.kind {
            TargetKind::Agent(agent) => {
                hosts::of(agent).ok().and_then(|host| host.lacks(intent, route))
            }
            TargetKind::Wrap(_) => wrap::lacks(route),
            TargetKind::Service(_) => Some("a service has no routes"),
        };
        of_target.map(Into::into).or_else(|| intents::lacks(intent, route))
    }
}

impl<'s> Work<'s> {
    /// Finds every fault of the suite that can be found without running anything.
    pub fn new(suite: &'s LoadedSuite, options: &Options) -> anyhow::Result<Self> {
        Self::check(suite, options).map_err(|problem| suite.blame(problem))
    }

    fn check(suite: &'s LoadedSuite, options: &Options) -> Result<Self, Problem> {
        let (mut agents, mut wraps, mut services) = (Vec::new(), Vec::new(), Vec::new());
        for target in &suite.suite.targets {
            let service = Service::new(suite, target, target.steps(), &services)?;
            match &target.kind {
                TargetKind::Agent(spec) => agents.push(Agent::new(suite, target, spec, options)?),
                TargetKind::Wrap(spec) => wraps.push(Wrap::new(&service, spec, &options.state_dir)),
                TargetKind::Service(_) => {}
            }
            services.push(service);
        }
        let stores = Stores::new(suite)?;
        service::check_effects(&suite.suite, &stores)?;
        keyspace::check(&suite.suite, &stores)?;
        let mut plan = plan::plan(&suite.suite, &ThisMachine { is_live: options.live.is_some() })?;
        plan.retain(|planned| options.only.keeps(&planned.id));
        let state_dir = options.state_dir.clone();
        let bench = Bench { suite, agents: Vec::new(), wraps, stores, state_dir, services };
        Ok(Self { plan, agents, bench })
    }

    /// What running it would spend, for the user to read first.
    pub fn costs(&self, options: &Options) -> Vec<String> {
        self.agents
            .iter()
            .filter_map(|agent| crate::isolation::notice(agent, &self.plan, options.live.as_ref()?))
            .collect()
    }

    /// Adds this suite's results to `run`. `progress` is told how many more are done.
    async fn carry_out(self, options: &Options, progress: &dyn Fn(usize), run: &mut Run) {
        let Self { plan, agents, mut bench } = self;
        let live: Vec<_> = plan.iter().filter(|planned| planned.lacking.is_none()).collect();
        let is_used = |target| {
            live.iter().any(|it| ptr::eq(it.target, target) && it.kind != Kind::Visibility)
        };
        for agent in agents.into_iter().filter(|agent| is_used(agent.target)) {
            bench.agents.push(agent.prepare(options).await);
        }
        let mut reports: Vec<_> =
            bench.agents.iter().map(|it| (it.agent.target, it.report.clone())).collect();
        reports.extend(
            bench.wraps.iter().filter(|it| is_used(it.target)).map(|it| (it.target, it.report())),
        );
        // All of them first, since one may rely on another.
        let services = bench.services.iter().filter(|it| it.target.service().is_some());
        for service in services.filter(|service| is_used(service.target)) {
            reports.push((service.target, service.report(&bench).await));
        }
        reports.sort_by_key(|(target, _)| ptr::from_ref(*target));
        crate::history::stamp_configs(&bench, reports.iter_mut().map(|(_, report)| report));

        let turns = Turns::new(options.jobs);
        let jobs = DRIVERS.iter().flat_map(|driver| driver(&bench, &live)).collect();
        let mut measurements = HashMap::new();
        for (target, measured) in job::carry_out(jobs, &turns, progress).await {
            let report = reports.iter_mut().find(|(known, _)| ptr::eq(*known, target));
            if let Some(((_, report), more)) = report.zip(measured.target) {
                TargetReport::absorb(report, more);
            }
            measurements.extend(measured.results);
        }
        let skipped = bench.suite.skipped.iter().filter(|it| options.only.keeps(&it.id));
        run.report.skipped.extend(skipped.cloned());
        run.report.targets.extend(reports.into_iter().map(|(_, report)| report));
        for planned in &plan {
            let why = || planned.lacking.clone().unwrap_or_else(|| "it was not tried".into());
            let measurement = measurements.remove(&planned.id);
            run.add(planned, measurement.unwrap_or_else(|| Measurement::Lacking(why())));
        }
    }
}

impl<'s> Bench<'s> {
    /// What takes the steps of a probe on `target`. Around a lab, that is this machine.
    pub fn service(&self, target: &Target) -> &Service<'s> {
        let own = self.services.iter().find(|service| ptr::eq(service.target, target));
        own.or(self.services.last()).expect("every suite has the local target")
    }

    pub fn services(&self) -> &[Service<'s>] {
        &self.services
    }
}

impl Run {
    fn add(&mut self, planned: &Planned, measurement: Measurement) {
        let evidence = match measurement {
            Measurement::Taken(evidence) => *evidence,
            Measurement::Lacking(reason) if !planned.required => {
                return self.report.skipped.push(Skipped { id: planned.id.clone(), reason });
            }
            Measurement::Lacking(why) | Measurement::Failed(why) => match &planned.probe.kind {
                ProbeKind::Keyspace(_) => {
                    Evidence::Keyspace(KeyspaceEvidence::unmeasured(why).into())
                }
                ProbeKind::Isolation(_) => Evidence::Isolation(IsolationEvidence::unmeasured(why)),
                ProbeKind::Defence(defence) => {
                    Evidence::Defence(DefenceEvidence::unmeasured(defence.claim, why))
                }
                ProbeKind::StepDefence(defence) => {
                    Evidence::Defence(DefenceEvidence::unmeasured(defence.claim, why))
                }
                ProbeKind::Canary(_) => Evidence::Canary(CanaryEvidence::unmeasured(why)),
                ProbeKind::Visibility => Evidence::Visibility(VisibilityEvidence::unmeasured(why)),
            },
        };
        self.report.results.push(oracle::finding(planned, &evidence));
        self.evidence.push(evidence);
    }
}

/// Dropping the future ends everything that it started.
pub async fn run(work: Vec<Work<'_>>, options: &Options, progress: &dyn Fn(usize)) -> Run {
    guardproof_lab::clear_leftovers();
    let mut run = Run { report: Report::default(), evidence: Vec::new() };
    for suite in work {
        tokio::task::LocalSet::new().run_until(suite.carry_out(options, progress, &mut run)).await;
    }
    run
}
