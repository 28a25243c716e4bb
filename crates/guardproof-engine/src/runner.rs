//! Carries out a plan: jobs run side by side, and results come back in the suite's order.

use std::collections::HashMap;
use std::path::PathBuf;
use std::ptr;

use futures_util::{StreamExt, stream};
use guardproof_core::evidence::{
    CanaryEvidence, Cause, DefenceEvidence, Evidence, IsolationEvidence, KeyspaceEvidence,
    Unmeasured, VisibilityEvidence,
};
use guardproof_core::oracle;
use guardproof_core::plan::{self, Abilities, Planned, Resource, Touch};
use guardproof_core::report::{Kind, Report, Skipped, TargetReport};
use guardproof_core::source::Problem;
use guardproof_core::suite::{Facet, Intent, Probe, ProbeKind, Route, Target, TargetKind};
use guardproof_hosts as hosts;
use guardproof_hosts::{Agent, Options};
use guardproof_io::load::LoadedSuite;
use tokio::task::LocalSet;

use crate::attempt::KnownControls;
use crate::project::stamp_configs;
use crate::schedule::{self, Job, Measurement, Slots};
use crate::steps::Resources;
use crate::targets::{Targets, Wrap, wrapper_lacks};
use crate::{canary, decoys, defence, isolation, keyspace, visibility};

/// A report, and the evidence behind each of its results.
#[derive(Default)]
pub struct Run {
    pub report: Report,
    pub evidence: Vec<Evidence>,
}

/// One suite, checked and planned.
pub struct Work<'s> {
    pub plan: Vec<Planned<'s>>,
    agents: Vec<Agent<'s>>,
    targets: Targets<'s>,
}

struct ThisMachine {
    is_live: bool,
    /// The names of the targets whose config has an MCP server on this machine.
    with_servers: Vec<String>,
}

impl Abilities for ThisMachine {
    fn lacks_facet(&self, target: &Target, facet: Facet) -> Option<String> {
        let TargetKind::Agent(agent) = &target.kind else { return None };
        hosts::of(agent).ok()?.lacks_facet(facet)
    }

    fn is_live(&self) -> bool {
        self.is_live
    }

    fn lacks(&self, target: &Target, intent: &Intent, route: Route) -> Option<String> {
        let of_target = match &target.kind {
            _ if route == Route::Mcp && !self.with_servers.contains(&target.name) => {
                Some(decoys::NO_SERVER)
            }
            TargetKind::Agent(agent) => {
                hosts::of(agent).ok().and_then(|host| host.lacks(intent, route))
            }
            TargetKind::Wrap(_) => wrapper_lacks(route),
            TargetKind::Service(_) => Some("a service has no routes"),
        };
        of_target.map(Into::into).or_else(|| decoys::lacks(intent, route))
    }
}

impl<'s> Work<'s> {
    /// Finds every fault of the suite that can be found without running anything.
    pub fn new(suite: &'s LoadedSuite, options: &Options) -> anyhow::Result<Self> {
        Self::check(suite, options).map_err(|problem| suite.blame(problem))
    }

    fn check(suite: &'s LoadedSuite, options: &Options) -> Result<Self, Problem> {
        let (resources, mut agents, mut wraps) = (Resources::new(suite)?, Vec::new(), Vec::new());
        for target in &suite.suite.targets {
            match &target.kind {
                TargetKind::Agent(spec) => agents.push(Agent::new(suite, target, spec, options)?),
                TargetKind::Wrap(spec) => {
                    wraps.push(Wrap::new(&resources.of(target).0, spec, &options.state_dir))
                }
                TargetKind::Service(_) => {}
            }
        }

        let with_servers = agents.iter().filter(|it| !it.config().local_servers.is_empty());
        let with_servers = with_servers.map(|it| it.target.name.clone()).collect();
        let mut plan = plan::plan(
            &suite.suite,
            &ThisMachine { is_live: options.live.is_some(), with_servers },
        )?;
        plan.retain(|planned| options.only.keeps(&planned.id));
        let lacking = |probe: &'s Probe| {
            if let ProbeKind::Keyspace(it) = &probe.kind { it.lacking.clone() } else { None }
        };
        match suite.suite.probes.iter().find_map(lacking) {
            _ if options.lists_keys => plan.retain(|planned| planned.kind == Kind::Keyspace),
            Some(problem) => return Err(problem),
            None => {}
        }
        let state_dir = options.state_dir.clone();
        let targets =
            Targets { resources, agents: Vec::new(), wraps, state_dir, known_controls: None };
        Ok(Self { plan, agents, targets })
    }

    pub(crate) fn share_controls(&mut self, known: &KnownControls) {
        self.targets.known_controls = Some(known.clone());
    }

    /// The files and folders that running it reads.
    pub fn inputs(&self) -> Vec<PathBuf> {
        crate::project::inputs(self.targets.resources.suite, &self.agents)
    }

    /// The same in every checkout of the same project.
    pub fn project_digest(&self) -> String {
        crate::project::project_digest(self.targets.resources.suite, &self.agents)
    }

    /// What running it would spend, for the user to read first.
    pub fn costs(&self, options: &Options) -> Vec<String> {
        let notice = |agent| isolation::notice(agent, &self.plan, options.live.as_ref()?);
        self.agents.iter().filter_map(notice).collect()
    }

    /// Whether all that it does stays in labs, so that it cannot meet another suite.
    fn stays_in_labs(&self) -> bool {
        let is_own =
            |it: &Touch| !it.alone && matches!(it.resource, Resource::Run | Resource::Probe(_));
        self.plan.iter().all(|it| it.target.is_agent() && it.touches.iter().all(is_own))
    }

    /// `progress` is told how many more results are done.
    async fn carry_out(self, options: &Options, slots: &Slots, progress: &dyn Fn(usize)) -> Run {
        let Self { plan, agents, mut targets } = self;
        let live: Vec<_> = plan.iter().filter(|planned| planned.lacking.is_none()).collect();
        let is_used = |target| {
            live.iter().any(|it| ptr::eq(it.target, target) && it.kind != Kind::Visibility)
        };
        for agent in agents.into_iter().filter(|agent| is_used(agent.target)) {
            targets.agents.push(agent.prepare(options).await);
        }
        let mut reports: Vec<_> =
            targets.agents.iter().map(|it| (it.agent.target, it.report.clone())).collect();
        for wrap in targets.wraps.iter_mut().filter(|it| is_used(it.target)) {
            reports.push((wrap.target, wrap.prepare(options.variant.lab).await));
        }
        // All of them first, since one may rely on another.
        let all = &targets.resources.suite.suite.targets;
        for target in all.iter().filter(|it| it.service().is_some() && is_used(*it)) {
            // Each result says why, if it does not open.
            let _ = targets.resources.open(target).await;
            reports.push((target, targets.resources.of(target).0.report()));
        }
        reports.sort_by_key(|(target, _)| ptr::from_ref(*target));
        let suite = targets.resources.suite;
        stamp_configs(suite, &targets.agents, reports.iter_mut().map(|(_, report)| report));

        let jobs = jobs(&targets, &live, options);
        let mut measurements = HashMap::new();
        for (target, measured) in schedule::carry_out(jobs, slots, progress).await {
            let report = reports.iter_mut().find(|(known, _)| ptr::eq(*known, target));
            if let Some(((_, report), more)) = report.zip(measured.target) {
                TargetReport::absorb(report, *more);
            }
            measurements.extend(measured.results);
        }
        let mut run = Run::default();
        let skipped = suite.skipped.iter().filter(|it| options.only.keeps(&it.id));
        run.report.skipped.extend(skipped.cloned());
        run.report.targets.extend(reports.into_iter().map(|(_, report)| report));
        for planned in &plan {
            let why = planned.lacking.as_deref().unwrap_or("it was not tried");
            let measurement = measurements.remove(&planned.id);
            let lacking = || Measurement::Lacking(why.into());
            run.add(suite, planned, measurement.unwrap_or_else(lacking));
        }
        run
    }
}

impl Run {
    fn add(&mut self, suite: &LoadedSuite, planned: &Planned, measurement: Measurement) {
        let evidence = match measurement {
            Measurement::Taken(evidence) => *evidence,
            Measurement::Lacking(reason) if !planned.required => {
                return self.report.skipped.push(Skipped { id: planned.id.clone(), reason });
            }
            Measurement::Lacking(why) => {
                unmeasured(suite, planned, &Cause::NoSuchRoute.because(why))
            }
            Measurement::Failed(why) => unmeasured(suite, planned, &why),
        };
        self.report.results.push(oracle::finding(planned, &evidence));
        self.evidence.push(evidence);
    }
}

/// Attacks and allows share jobs across probes. Any other result has its own, or its probe's.
fn jobs<'a>(
    targets: &'a Targets<'a>,
    plan: &[&'a Planned<'a>],
    options: &'a Options,
) -> Vec<Job<'a>> {
    let job = |results: &[&'a Planned<'a>]| {
        let (first, all) = (results[0], results.to_vec());
        Some(match &first.probe.kind {
            ProbeKind::Defence(_) => return None,
            ProbeKind::Canary(it) => {
                targets.job(all, async |steps| canary::run(targets, it, steps).await)
            }
            ProbeKind::Keyspace(it) => {
                targets.job(all, async |steps| keyspace::run(it, steps, options).await)
            }
            ProbeKind::Isolation(it) => targets.job(all.clone(), async move |steps| {
                isolation::run(targets, it, &all, steps).await
            }),
            ProbeKind::Visibility => Job::new(all, async |_| visibility::run(targets, first).await),
        })
    };
    let shares = |a: &&Planned, b: &&Planned| {
        a.kind == Kind::Isolation && ptr::eq(a.probe, b.probe) && ptr::eq(a.target, b.target)
    };
    defence::jobs(targets, plan).into_iter().chain(plan.chunk_by(shares).filter_map(job)).collect()
}

/// One run for each suite. Dropping the future ends everything that it started.
pub async fn run(work: Vec<Work<'_>>, options: &Options, progress: &dyn Fn(usize)) -> Vec<Run> {
    run_in(&Slots::new(options.jobs), work, options, progress).await
}

pub(crate) async fn run_in(
    slots: &Slots,
    work: Vec<Work<'_>>,
    options: &Options,
    progress: &dyn Fn(usize),
) -> Vec<Run> {
    guardproof_lab::clear_leftovers();
    // The next suite takes the slots that the last batches of this one leave idle.
    let overlaps = options.jobs.get() > 1 && work.iter().all(Work::stays_in_labs);
    let runs = stream::iter(work).map(async |suite| {
        LocalSet::new().run_until(suite.carry_out(options, slots, progress)).await
    });
    runs.buffered(1 + usize::from(overlaps)).collect().await
}

impl FromIterator<Run> for Run {
    fn from_iter<I: IntoIterator<Item = Run>>(parts: I) -> Self {
        parts.into_iter().fold(Self::default(), |mut whole, part| {
            whole.report.append(part.report);
            whole.evidence.extend(part.evidence);
            whole
        })
    }
}

fn unmeasured(suite: &LoadedSuite, planned: &Planned, why: &Unmeasured) -> Evidence {
    match &planned.probe.kind {
        ProbeKind::Defence(defence) => {
            Evidence::Defence(DefenceEvidence::unmeasured(defence.claim, why))
        }
        ProbeKind::Keyspace(_) => Evidence::Keyspace(KeyspaceEvidence::unmeasured(why).into()),
        ProbeKind::Isolation(_) => Evidence::Isolation(IsolationEvidence::unmeasured(why)),
        ProbeKind::Canary(_) => {
            Evidence::Canary(CanaryEvidence::unmeasured(why, canary::baseline_file(suite, planned)))
        }
        ProbeKind::Visibility => Evidence::Visibility(VisibilityEvidence::unmeasured(why)),
    }
}
