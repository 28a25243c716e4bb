//! The command line, and a module a command.

mod accept;
mod check;
mod doctor;
mod explain;
mod history;
mod list;
mod manual;
mod reference;
mod run;
mod sampling;
mod shard;
mod stored;
mod triage;

use anyhow::{Result, ensure};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use guardproof_core::report::Status;
use guardproof_engine::{LoadedSuite, Options, Work};

use crate::cli::{Shared, Suites};
use crate::{invocation, report_file};
use sampling::Sampling;

#[derive(Debug, Clone, Copy)]
pub enum ExitStatus {
    Sound = 0,
    Failed = 1,
    BadInput = 2,
    Open = 3,
    Interrupted = 130,
}

impl From<Status> for ExitStatus {
    fn from(status: Status) -> Self {
        match status {
            Status::Pass | Status::Warn => Self::Sound,
            Status::Fail => Self::Failed,
            Status::Open => Self::Open,
        }
    }
}

const EXIT_CODES: &str = "Exit codes: 0 all pass or warn; 1 any fail; 2 bad usage or suite; \
    3 no fail, but something is open or nothing ran; 130 interrupted.";

/// Shows whether the guards around an AI agent or a service work, by trying them.
#[derive(Parser)]
#[command(version, after_help = EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    command: CliCommand,
    #[command(flatten)]
    pub shared: Shared,
}

#[derive(Subcommand)]
enum CliCommand {
    /// Run suites
    Run {
        #[command(flatten)]
        suites: Suites,
        #[command(flatten)]
        sampling: Sampling,
    },
    /// Try the guards in a project's agent config, with no suite
    Check(check::Check),
    /// Write the probes of `check` as a commented suite
    Init(check::Init),
    /// Show what would run
    List(Suites),
    /// Take the last run's canary outputs as the baselines
    Accept(Suites),
    /// Show one result's evidence, its remedy, and the command that runs it again
    Explain(explain::ExplainArgs),
    /// Show a stored run again, or write it in another format
    Report(stored::ReportArgs),
    /// Show when each verdict changed, with the host version and config on each side
    History(history::HistoryArgs),
    /// Join the JSON reports of shards into the report of the whole run
    Merge(shard::MergeArgs),
    /// Sort requirements by whether a key space can be declared for them, as JSON
    Triage(triage::TriageArgs),
    /// Make a marked copy of a project, to test a reviewer on a host that guardproof cannot drive
    Plant(manual::PlantArgs),
    /// Search that reviewer's transcript for the markers
    Judge(manual::JudgeArgs),
    /// Show which labs, hosts and programs work on this machine
    Doctor,
    /// Print the JSON Schema of the suite or of the report
    Schema(reference::SchemaArgs),
    /// Print a shell's completion script
    Completions(reference::CompletionsArgs),
    /// Print the manual page
    Man(reference::ManArgs),
}

impl Cli {
    /// Bad usage ends the process.
    pub fn read() -> Self {
        let (mut definition, words) = (Self::command(), Vec::from_iter(std::env::args_os()));
        let matches = definition.try_get_matches_from_mut(&words);
        // Only a call for help leaves an earlier report in place.
        if matches.as_ref().err().is_none_or(clap::Error::use_stderr) {
            report_file::remove_earlier(&words);
        }
        let matches = matches.unwrap_or_else(|error| error.exit());
        let mut cli = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        cli.shared.invocation = invocation::of(&definition, &matches).unwrap_or_default();
        cli
    }

    /// Refuses flags that would be ignored, since a job may rely on them.
    fn check(&self) -> Result<()> {
        let Shared { reports, shard, invocation, .. } = &self.shared;
        let is = |names: &[&str]| invocation.words.first().is_some_and(|it| names.contains(&&**it));
        ensure!(shard.is_none() || is(&["run", "list"]), "--shard only goes with `run` and `list`");
        ensure!(
            reports.is_empty() || is(&["run", "check", "judge", "merge", "report"]),
            "--report only goes with `run`, `check`, `judge`, `merge` and `report`"
        );
        ensure!(
            !(invocation.is_filtered && is(&["merge"])),
            "give --only to the shards, not to `merge`"
        );

        Ok(())
    }
}

pub async fn dispatch(cli: Cli) -> Result<ExitStatus> {
    cli.check()?;
    match &cli.command {
        CliCommand::Run { suites, sampling } => run::run(suites, sampling, &cli.shared).await,
        CliCommand::Check(check) => check.run(&cli.shared).await,
        CliCommand::Init(init) => init.run(&cli.shared),
        CliCommand::List(suites) => list::list(suites, &cli.shared),
        CliCommand::Accept(suites) => accept::accept(suites, &cli.shared),
        CliCommand::Explain(explain) => explain.run(&cli.shared),
        CliCommand::Report(report) => report.run(&cli.shared),
        CliCommand::History(history) => history.run(&cli.shared),
        CliCommand::Merge(merge) => merge.run(&cli.shared),
        CliCommand::Schema(schema) => schema.run(),
        CliCommand::Completions(completions) => completions.run(),
        CliCommand::Man(man) => man.run(),
        CliCommand::Triage(triage) => triage.run(),
        CliCommand::Plant(args) => manual::plant(args, &cli.shared),
        CliCommand::Judge(args) => manual::judge(args, &cli.shared),
        CliCommand::Doctor => doctor::doctor(&cli.shared).await,
    }
}

fn load(suites: &Suites) -> Result<Vec<LoadedSuite>> {
    guardproof_engine::read_suites(&suites.paths, suites.store.as_deref())
}

fn plan<'s>(suites: &'s [LoadedSuite], options: &Options) -> Result<Vec<Work<'s>>> {
    suites.iter().map(|suite| Work::new(suite, options)).collect()
}

/// As [`plan`], where `--only` is about the plan's own ids.
fn plan_chosen<'s>(suites: &'s [LoadedSuite], shared: &Shared) -> Result<Vec<Work<'s>>> {
    let work = plan(suites, &shared.options()?)?;
    let planned = work.iter().flat_map(|work| &work.plan).map(|it| &it.id);
    shared.check_only(planned.chain(suites.iter().flat_map(|it| &it.skipped).map(|it| &it.id)))?;
    Ok(work)
}
