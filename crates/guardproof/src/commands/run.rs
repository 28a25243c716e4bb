//! `guardproof run`, and how every command that gives results ends.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use guardproof_core::report::{Report, SampleSize};
use guardproof_engine::{LoadedSuite, Run, StoredRun, Work};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::Timestamp;
use jiff::tz::Offset;

use super::shard::{Sharding, narrow};
use super::{ExitStatus, load, plan_chosen};
use crate::cli::{Shared, Suites};
use crate::render;

pub async fn run(suites: &Suites, sampling: &Sampling, shared: &Shared) -> Result<ExitStatus> {
    let options = shared.options()?;
    let suites = load(suites)?;
    suites.iter().try_for_each(LoadedSuite::require_variables)?;
    let mut work = plan_chosen(&suites, shared)?;
    shared.claim_reports(work.iter().flat_map(Work::inputs))?;
    let mut sharding = Sharding::new(&suites, &work, shared);
    narrow(&mut work, shared);
    let can_sample = sharding.is_none() || !sampling.is_wanted();
    ensure!(can_sample, "give --sample to `merge`, not to a shard");

    work.iter().flat_map(|work| work.costs(&options)).for_each(|cost| render::notice(&cost));

    let started = Timestamp::now();
    let bar = progress_bar(&work)?;
    let mut run = Run::default();
    for (number, suite) in work.into_iter().enumerate() {
        let part =
            guardproof_engine::run(vec![suite], &options, &|done| bar.inc(done as u64)).await;
        sharding.iter_mut().for_each(|sharding| sharding.note(number, &part));
        run.report.append(part.report);
        run.evidence.extend(part.evidence);
    }
    bar.finish_and_clear();
    run.report.shard = sharding.map(|sharding| sharding.finish().into());
    sampling.draw(&mut run.report);
    conclude(run, started, shared)
}

/// Applies the waivers, then stores the run and shows it.
pub fn conclude(mut run: Run, started: Timestamp, shared: &Shared) -> Result<ExitStatus> {
    run.report.apply_waivers(Offset::UTC.to_datetime(started).date());
    if run.report.shard.is_none() && !shared.invocation.is_filtered {
        run.report.find_unused_waivers();
    }
    keep(StoredRun::new(run, started, shared.invocation.clone()), shared)
}

/// The results are shown even if they cannot be stored.
pub(super) fn keep(mut run: StoredRun, shared: &Shared) -> Result<ExitStatus> {
    run.report.strict |= shared.strict;
    let stored = shared.options().and_then(|it| run.save(&it.state_dir, shared.keep_runs));
    let shown = show(&run, shared);
    stored.inspect_err(render::error::print).map_or(Ok(ExitStatus::BadInput), |()| shown)
}

/// Writes the reports and prints the results. No failure keeps another from being tried.
pub(super) fn show(run: &StoredRun, shared: &Shared) -> Result<ExitStatus> {
    let mut outcomes: Vec<_> = shared.reports.iter().map(|file| file.write(run)).collect();
    outcomes.push(shared.format.print(&run.report, render::text::report));
    let errors: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    errors.iter().for_each(render::error::print);
    Ok(if errors.is_empty() { run.report.status().into() } else { ExitStatus::BadInput })
}

/// It draws on standard error, and only if that is a terminal.
pub(super) fn progress_bar(work: &[Work]) -> Result<ProgressBar> {
    let results = work.iter().flat_map(|work| &work.plan).filter(|it| it.lacking.is_none()).count();
    let style =
        ProgressStyle::with_template("{spinner} {wide_bar} {pos}/{len} results, {elapsed}")?;
    let bar =
        ProgressBar::new(results as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    Ok(bar)
}

#[derive(Args)]
pub struct Sampling {
    /// Draw passed results for a person to read: a share such as 10%, or a number
    #[arg(long, value_name = "SHARE")]
    sample: Option<SampleSize>,
    /// Makes the draw repeatable [default: a new one, which the report gives]
    #[arg(long, value_name = "N", requires = "sample")]
    seed: Option<u64>,
}

impl Sampling {
    pub fn is_wanted(&self) -> bool {
        self.sample.is_some()
    }

    pub fn draw(&self, report: &mut Report) {
        let fresh = || Timestamp::now().subsec_microsecond().unsigned_abs().into();
        if let Some(size) = self.sample {
            report.draw_sample(size, self.seed.unwrap_or_else(fresh));
        }
    }
}
