//! `guardproof run`.

use std::time::Duration;

use anyhow::Result;
use guardproof_engine::{LoadedSuite, Run, StoredRun};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::Timestamp;

use super::{Exit, Sampling, load, plan};
use crate::cli::{Shared, Suites};
use crate::render;

pub async fn run(suites: &Suites, sampling: &Sampling, shared: &Shared) -> Result<Exit> {
    let options = shared.options()?;
    let suites = load(suites)?;
    suites.iter().try_for_each(LoadedSuite::require_variables)?;
    let work = plan(&suites, &options)?;

    work.iter().flat_map(|work| work.costs(&options)).for_each(|cost| render::notice(&cost));

    let started = Timestamp::now();
    let bar = progress_bar(
        work.iter().flat_map(|work| &work.plan).filter(|planned| planned.lacking.is_none()).count(),
    )?;
    let mut run = guardproof_engine::run(work, &options, &|done| bar.inc(done as u64)).await;
    bar.finish_and_clear();
    sampling.draw(&mut run.report);
    conclude(run, started, shared)
}

/// Stores a run, and shows it.
pub fn conclude(run: Run, started: Timestamp, shared: &Shared) -> Result<Exit> {
    let run = StoredRun::new(run, started);
    // The results are shown even if they cannot be stored.
    let stored = run.save(&shared.options()?.state_dir);
    render::print(shared.format, &run.report, render::text::report)?;
    stored?;
    Ok(run.report.status(shared.strict).into())
}

/// It draws on standard error, and only if that is a terminal.
fn progress_bar(results: usize) -> Result<ProgressBar> {
    let style =
        ProgressStyle::with_template("{spinner} {wide_bar} {pos}/{len} results, {elapsed}")?;
    let bar =
        ProgressBar::new(results as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    Ok(bar)
}
