//! `guardproof check` and `guardproof init`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use guardproof_engine::{ProjectConfig, Work, read_report};
use jiff::Timestamp;

use super::{ExitStatus, plan, run};
use crate::cli::Shared;
use crate::render;

#[derive(Args)]
pub struct Project {
    /// The project whose agent config is read
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Only this host, such as claude-code [default: each one that has config there]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    project: Project,
    /// Fail only on findings that this earlier JSON report lacks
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
    fn read(&self, shared: &Shared) -> Result<ProjectConfig> {
        ProjectConfig::read(&self.dir, self.agent.as_deref(), &shared.options()?)
    }
}

impl Check {
    pub async fn run(&self, shared: &Shared) -> Result<ExitStatus> {
        let baseline = self.baseline.as_deref().map(read_report).transpose()?;
        let (mut options, config) = (shared.options()?, self.project.read(shared)?);
        // A finding rests on results with other ids, so all of them are measured.
        let only = std::mem::take(&mut options.only);
        let suites = config.suites()?;
        let mut work = plan(&suites, &options)?;
        work.iter_mut().for_each(ProjectConfig::narrow);
        let given = self.baseline.iter().chain([&self.project.dir]).cloned();
        shared.claim_reports(given.chain(work.iter().flat_map(Work::inputs)))?;

        let started = Timestamp::now();
        let bar = run::progress_bar(&work)?;
        let run = guardproof_engine::run(work, &options, &|done| bar.inc(done as u64)).await;
        bar.finish_and_clear();
        let mut run = config.conclude(run, &only);
        if let Some(baseline) = &baseline {
            run.report.accept(baseline);
        }
        shared.check_only(run.report.ids())?;
        run::conclude(run, started, shared)
    }
}

impl Init {
    pub fn run(&self, shared: &Shared) -> Result<ExitStatus> {
        let config = self.project.read(shared)?;
        if let Some(why) = config.emptiness() {
            render::notice(&format!("{why}."));
            return Ok(ExitStatus::Open);
        }
        let out = self.out.clone().unwrap_or_else(|| self.project.dir.join("guardproof.toml"));
        let folder = out.parent().unwrap_or(Path::new(""));
        let text = config.suite_text(folder)?;
        std::fs::create_dir_all(folder)
            .and_then(|()| std::fs::File::create_new(&out)?.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {}", out.display()))?;
        render::notice(&format!("Wrote {}. Run it with `guardproof run`.", out.display()));
        Ok(ExitStatus::Sound)
    }
}
