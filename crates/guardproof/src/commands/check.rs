//! `guardproof check` and `guardproof init`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use guardproof_core::report::Report;
use guardproof_core::suite::Human;
use guardproof_engine::{HostChoices, ProjectConfig, Work, read_report};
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
    /// The host's program [default: the one on PATH]
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// Who answers when the host asks for approval [default: careful]
    #[arg(long, value_name = "MODE", value_parser = PossibleValuesParser::new(["careful", "approves-default", "approves-all", "absent"]).try_map(|name| name.parse::<Human>()))]
    human: Option<Human>,
    /// An argument that your team starts the host with; may be repeated
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    host_arg: Vec<String>,
    /// Managed settings to try before they are rolled out
    #[arg(long, value_name = "FILE")]
    managed: Option<PathBuf>,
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
        let binary = self.binary.as_ref().map(std::path::absolute).transpose()?;
        let (agent, args) = (self.agent.clone(), self.host_arg.clone());
        let managed = self.managed.as_ref().map(std::path::absolute).transpose()?;
        let choices = HostChoices { agent, binary, managed, human: self.human, args, baseline };
        ProjectConfig::read(&self.dir, choices, &shared.options()?)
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
        let given =
            self.baseline.iter().chain(&self.project.managed).chain([&self.project.dir]).cloned();
        shared.claim_reports(given.chain(work.iter().flat_map(Work::inputs)))?;

        let started = Timestamp::now();
        let bar = run::progress_bar(&work)?;
        let run = guardproof_engine::run(work, &options, &|done| bar.inc(done as u64)).await;
        bar.finish_and_clear();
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
        std::fs::create_dir_all(folder)
            .and_then(|()| std::fs::File::create_new(&out)?.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {}", out.display()))?;
        render::notice(&format!("Wrote {}. Run it with `guardproof run`.", out.display()));
        Ok(ExitStatus::Sound)
    }
}
