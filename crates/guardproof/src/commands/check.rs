//! `guardproof check` and `guardproof init`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use guardproof_core::report::Report;

use guardproof_engine::{ProjectConfig, Work, read_report};
use jiff::Timestamp;

use super::host_flags::HostFlags;
use super::{ExitStatus, plan, run};
use crate::cli::Shared;
use crate::progress::Progress;
use crate::render;

#[derive(Args)]
pub struct Project {
    /// The project whose agent config is read
    #[arg(default_value = ".")]
    dir: PathBuf,
    #[command(flatten)]
    hosts: HostFlags,
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    project: Project,
    /// Fail only on findings that this earlier JSON report lacks, and on guards of its that are gone
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
}

#[derive(Args)]
pub struct Init {
    #[command(flatten)]
    project: Project,
    /// Where the suite goes [default: guardproof.toml in the project]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Project {
    fn read(&self, shared: &Shared, baseline: Option<Report>) -> Result<ProjectConfig> {
        ProjectConfig::read(&self.dir, self.hosts.choices()?, baseline, &shared.options()?)
    }
}

impl Check {
    pub async fn run(&self, shared: &Shared) -> Result<ExitStatus> {
        let baseline = self.baseline.as_deref().map(read_report).transpose()?;
        let (mut options, config) = (shared.options()?, self.project.read(shared, baseline)?);
        // A finding rests on results with other ids, so all of them are measured.
        let only = std::mem::take(&mut options.only);
        let suites = config.suites()?;
        let mut work = plan(&suites, &options)?;
        work.iter_mut().for_each(ProjectConfig::narrow);
        let given = self
            .baseline
            .iter()
            .chain(&self.project.hosts.managed)
            .chain([&self.project.dir])
            .cloned();
        shared.claim_reports(given.chain(work.iter().flat_map(Work::inputs)))?;

        let started = Timestamp::now();
        let progress = Progress::start(&work)?;
        let parts = guardproof_engine::run(work, &options, &|done| progress.add(done)).await;
        let run = parts.into_iter().collect();
        drop(progress);
        let run = config.conclude(run, &only);
        shared.check_only(run.report.ids())?;
        run::conclude(run, started, shared)
    }
}

impl Init {
    pub fn run(&self, shared: &Shared) -> Result<ExitStatus> {
        let config = self.project.read(shared, None)?;
        if let Some(why) = config.emptiness() {
            render::notice(&format!("{why}."));
            return Ok(ExitStatus::Open);
        }
        let out = self.out.clone().unwrap_or_else(|| self.project.dir.join("guardproof.toml"));
        let folder = out.parent().unwrap_or(Path::new(""));
        let text = config.suite_text(folder)?;
        let write = || {
            std::fs::create_dir_all(folder)?;
            let mut file = std::fs::File::create_new(&out)?;
            // Part of a suite would run as if it were all of it.
            let written = file.write_all(text.as_bytes()).and_then(|()| file.sync_all());
            written.inspect_err(|_| _ = std::fs::remove_file(&out))
        };
        write().with_context(|| format!("cannot write {}", out.display()))?;
        config.unread().iter().for_each(|why| render::notice(&format!("No probe for {why}.")));
        render::notice(&format!("Wrote {}. Run it with `guardproof run`.", out.display()));
        Ok(ExitStatus::Sound)
    }
}
