//! `--shard` and `guardproof merge`.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use guardproof_core::merge::merge;
use guardproof_core::plan::shard_picks;
use guardproof_core::report::Shard;
use guardproof_engine::{LoadedSuite, Run, StoredRun, Work, digest, read_report};
use jiff::Timestamp;

use super::{ExitStatus, Sampling, run};
use crate::cli::Shared;
use crate::render;

#[derive(Args)]
pub struct MergeArgs {
    /// The JSON report of each shard
    #[arg(value_name = "REPORT", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    sampling: Sampling,
}

/// One shard's run, and the order of the whole.
pub(super) struct Sharding {
    shard: Shard,
    orders: Vec<SuiteOrder>,
}

/// The places of a suite's targets and results. They start at 1.
struct SuiteOrder {
    targets: HashMap<String, usize>,
    results: HashMap<String, usize>,
}

impl Sharding {
    /// `work` is that of the whole run.
    pub fn new(suites: &[LoadedSuite], work: &[Work], shared: &Shared) -> Option<Self> {
        let number = shared.shard?;
        let order = |(suite, work): (&LoadedSuite, &Work)| SuiteOrder {
            targets: suite.suite.targets.iter().map(|it| it.name.clone()).zip(1..).collect(),
            results: work.plan.iter().map(|planned| planned.id.clone()).zip(1..).collect(),
        };
        let orders = suites.iter().zip(work).map(order).collect();
        let (plan, invocation) = (plan_digest(suites, work, shared), shared.invocation.clone());
        let shard = Shard { number, plan, invocation, ..Shard::default() };

        Some(Self { shard, orders })
    }

    pub fn finish(self) -> Shard {
        Shard { finished: Some(Timestamp::now()), ..self.shard }
    }

    /// Records where the results of one suite stand in the whole.
    pub fn note(&mut self, suite: usize, Run { report, evidence }: &Run) {
        let (SuiteOrder { targets, results }, shard) = (&self.orders[suite], &mut self.shard);
        let place = |order: &HashMap<String, usize>, name| (suite, *order.get(name).unwrap_or(&0));
        shard.targets.extend(report.targets.iter().map(|it| place(targets, &it.name)));
        shard.results.extend(report.results.iter().map(|it| place(results, &it.id)));
        shard.skipped.extend(report.skipped.iter().map(|it| place(results, &it.id)));
        shard.evidence.extend(evidence.iter().cloned());
    }
}

/// With `--shard`, leaves in each plan only what is this shard's.
pub(super) fn narrow(work: &mut [Work], shared: &Shared) {
    let Some(number) = shared.shard else { return };
    let plans: Vec<_> = work.iter().map(|work| work.plan.as_slice()).collect();
    let mut picks = shard_picks(number, &plans).into_iter();
    work.iter_mut().for_each(|work| work.plan.retain(|_| picks.next() == Some(true)));
}

/// No path is part of it, since each shard may have a checkout of its own.
fn plan_digest(suites: &[LoadedSuite], work: &[Work], shared: &Shared) -> String {
    let (version, choices) = (env!("CARGO_PKG_VERSION"), shared.shard_choices());
    let projects = digest(work.iter().map(Work::project_digest));
    let texts = suites.iter().map(|suite| suite.suite.source.text.as_str());
    let planned = work.iter().flat_map(|work| &work.plan);
    let results = planned.flat_map(|it| [it.id.as_str(), it.payload.map_or("", |(_, text)| text)]);

    digest([version, &choices, &projects].into_iter().chain(texts).chain(results))
}

impl MergeArgs {
    pub fn run(&self, shared: &Shared) -> Result<ExitStatus> {
        shared.claim_reports(self.files.clone())?;
        // A shard that died wrote no file. That makes the merge open, like any missing shard.
        let (files, absent): (Vec<_>, Vec<_>) = self.files.iter().partition(|file| file.exists());
        absent.iter().for_each(|it| render::notice(&format!("there is no {}", it.display())));
        ensure!(!files.is_empty(), "there is no shard to merge");
        let read = |file: &&PathBuf| Ok((file.display().to_string(), read_report(file)?));
        let mut merged = merge(files.iter().map(read).collect::<Result<_>>()?, Timestamp::now());
        self.sampling.draw(&mut merged.report);
        let run = Run { report: merged.report, evidence: merged.evidence };
        run::keep(StoredRun::new(run, Timestamp::now(), merged.invocation), shared)
    }
}
