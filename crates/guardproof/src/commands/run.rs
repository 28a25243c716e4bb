//! `guardproof run`, and how every command that gives results ends.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use guardproof_core::report::{Report, SampleSize, Status};
use guardproof_engine::{LoadedSuite, Run, StoredRun, Work};

use jiff::Timestamp;
use jiff::tz::Offset;

use super::shard::{Sharding, narrow};
use super::{ExitStatus, load, plan_chosen};
use crate::cli::{Shared, Suites};
use crate::progress::Progress;
use crate::render;

pub async fn run(suites: &Suites, sampling: &Sampling, shared: &Shared) -> Result<ExitStatus> {
    keep(run_suites(suites, sampling, shared).await?, shared)
}

/// Hosts take exit 2 as "go on", and any other as leave to stop. Standard output stays empty,
/// since they read that as JSON.
pub async fn as_hook(suites: &Suites, sampling: &Sampling, shared: &Shared) -> ExitStatus {
    let judged = async {
        let mut run = run_suites(suites, sampling, shared).await?;
        run.report.strict |= shared.strict;
        // A hook may run where it can write nothing, and its answer stands all the same.
        let _ = run.save(&shared.options()?.state_dir, shared.keep_runs);
        shared.reports.iter().try_for_each(|file| file.write(&run)).map(|()| run.report)
    };
    let lines = match judged.await {
        Ok(report) if report.status() < Status::Open => return ExitStatus::Sound,
        Ok(report) => render::hook::lines(&report),
        Err(error) => {
            vec![format!("The test could not be run: {error:#}"), render::hook::NOT_YOURS.into()]
        }
    };
    lines.iter().for_each(|line| render::notice(line));
    ExitStatus::BadInput
}

async fn run_suites(suites: &Suites, sampling: &Sampling, shared: &Shared) -> Result<StoredRun> {
    let suites = load(suites)?;
    let work = plan_chosen(&suites, shared)?;
    ensure!(
        shared.shard.is_none() || !sampling.is_wanted(),
        "give --sample to `merge`, not to a shard"
    );
    let started = Timestamp::now();
    let mut run = measure(&suites, work, [], shared, |_, _| {}).await?;
    sampling.draw(&mut run.report);
    Ok(with_waivers(run, started, shared))
}

/// Carries out this shard's part of `work`. `inputs` are read besides the suites' own files, and
/// `label` is given each suite's number and run.
pub(super) async fn measure(
    suites: &[LoadedSuite],
    mut work: Vec<Work<'_>>,
    inputs: impl IntoIterator<Item = PathBuf>,
    shared: &Shared,
    label: impl Fn(usize, &mut Run),
) -> Result<Run> {
    let options = shared.options()?;
    suites.iter().try_for_each(LoadedSuite::require_variables)?;
    shared.claim_reports(work.iter().flat_map(Work::inputs).chain(inputs))?;
    let mut sharding = Sharding::new(suites, &work, shared);
    narrow(&mut work, shared);
    work.iter().flat_map(|work| work.costs(&options)).for_each(|cost| render::notice(&cost));
    let progress = Progress::start(&work)?;
    let mut parts = guardproof_engine::run(work, &options, &|done| progress.add(done)).await;
    for (number, part) in parts.iter_mut().enumerate() {
        label(number, part);
        sharding.iter_mut().for_each(|sharding| sharding.note(number, part));
    }
    let mut run = Run::from_iter(parts);
    run.report.shard = sharding.map(|sharding| sharding.finish().into());
    Ok(run)
}

/// Applies the waivers, then stores the run and shows it.
pub fn conclude(run: Run, started: Timestamp, shared: &Shared) -> Result<ExitStatus> {
    keep(with_waivers(run, started, shared), shared)
}

fn with_waivers(mut run: Run, started: Timestamp, shared: &Shared) -> StoredRun {
    run.report.apply_waivers(Offset::UTC.to_datetime(started).date());
    if run.report.shard.is_none() && !shared.invocation.is_filtered {
        run.report.find_unused_waivers();
    }
    StoredRun::new(run, started, shared.invocation.clone())
}

/// The results are shown even if they cannot be stored.
pub(super) fn keep(mut run: StoredRun, shared: &Shared) -> Result<ExitStatus> {
    run.report.strict |= shared.strict;
    let state_dir = shared.options().map(|it| it.state_dir);
    let (stored, shown) = std::thread::scope(|threads| {
        // Storing mostly waits for the disk.
        let storing = threads.spawn(|| run.save(&state_dir?, shared.keep_runs));
        let shown = show(&run, shared);
        (storing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), shown)
    });
    // The program ends here, which frees it at once.
    std::mem::forget(run);
    stored.inspect_err(render::error::print).map_or(Ok(ExitStatus::BadInput), |()| shown)
}

/// Writes the reports and prints the results. No failure keeps another from being tried.
pub(super) fn show(run: &StoredRun, shared: &Shared) -> Result<ExitStatus> {
    let mut outcomes: Vec<_> = shared.reports.iter().map(|file| file.write(run)).collect();
    outcomes.push(shared.format.print(&run.report, |_| render::text::run(run)));
    let errors: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    errors.iter().for_each(render::error::print);
    Ok(if errors.is_empty() { run.report.status().into() } else { ExitStatus::BadInput })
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
