//! The command line, and a module a command.

mod accept;
mod audit;
mod check;
mod doctor;
mod explain;
mod fix;
mod history;
mod host_flags;
mod keys;
mod list;
mod manual;
mod reference;
mod run;
mod shard;
mod stored;
mod triage;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;
use guardproof_core::report::Status;
use guardproof_engine::{LoadedSuite, Options, Work};

use crate::cli::{Shared, Suites};
use crate::{help, invocation, report_file};
use run::Sampling;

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
    /// Show what the agent can do in a project, by trying a policy's harms and daily work
    Audit(audit::AuditArgs),
    /// Print a patch for what `check` or `audit` finds, once a run on the patched config has borne it out
    Fix(fix::FixArgs),
    /// Try one action in a project, as `audit` would
    Try(audit::TryArgs),
    /// Print a policy
    Policy {
        /// baseline, strict, or a file of your own
        #[arg(default_value = "baseline")]
        name: String,
    },
    /// Run suites
    Run {
        #[command(flatten)]
        suites: Suites,
        #[command(flatten)]
        sampling: Sampling,
        /// As a coding agent's Stop hook: exit 2 with the failures on standard error if anything fails or is open
        #[arg(long)]
        as_hook: bool,
    },
    /// Show which keys each key space's `setup` and `reads` make, and what its write does to them
    Keys(Suites),
    /// Try the guards in a project's agent config, with no suite
    Check(check::Check),
    /// Write the probes of `check` as a commented suite
    Init(check::Init),
    /// Show what would run
    List(Suites),
    /// Take the last run's canary outputs as the baselines
    Accept(Suites),
    /// Show one result's evidence, its remedy, and the command that runs it again
    Explain {
        /// A result's id, or its first parts, such as TARGET/PROBE
        id: String,
        /// A run's name from `history`, or its start [default: the latest run that has the result]
        #[arg(long, value_name = "RUN")]
        run: Option<String>,
    },
    /// Show a stored run again, or write it in another format
    Report {
        /// A run's name from `history`, or its start [default: the latest run]
        run: Option<String>,
    },
    /// Show when each verdict changed, with the host version and config on each side
    History {
        /// Only results whose id matches, as with --only
        #[arg(value_name = "GLOB")]
        ids: Vec<String>,
    },
    /// Join the JSON reports of shards into the report of the whole run
    Merge(shard::MergeArgs),
    /// Sort requirements by whether a key space can be declared for them, as JSON
    Triage {
        /// A requirement a line, or a contract (.json)
        file: PathBuf,
    },
    /// Make a marked copy of a project, to test a reviewer on a host that guardproof cannot drive
    Plant(manual::PlantArgs),
    /// Search that reviewer's transcript for the markers
    Judge(manual::JudgeArgs),
    /// Show which labs, hosts and programs work on this machine
    Doctor,
    /// Print the JSON Schema of the suite or of the report
    Schema {
        #[arg(default_value = "suite")]
        of: reference::SchemaSubject,
    },
    /// Print a shell's completion script
    Completions { shell: Shell },
    /// Print the manual page
    Man {
        /// Write a page for each command there, in place of printing the main one
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
}

impl Cli {
    pub fn definition() -> clap::Command {
        help::fit(Self::command())
    }

    /// Bad usage ends the process.
    pub fn read() -> Self {
        let (mut definition, words) = (Self::definition(), Vec::from_iter(std::env::args_os()));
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
        ensure!(
            shard.is_none() || is(&["run", "audit", "list"]),
            "--shard only goes with `run`, `audit` and `list`"
        );
        let takes_reports = is(&["run", "audit", "try", "check", "judge", "merge", "report"]);
        let misplaced =
            "--report only goes with `run`, `audit`, `try`, `check`, `judge`, `merge` and `report`";
        ensure!(reports.is_empty() || takes_reports, misplaced);
        let filters_merge = invocation.is_filtered && is(&["merge"]);
        ensure!(!(filters_merge), "give --only to the shards, not to `merge`");

        Ok(())
    }
}

pub async fn dispatch(cli: Cli) -> Result<ExitStatus> {
    use CliCommand::*;
    cli.check()?;
    let shared = &cli.shared;
    match &cli.command {
        Run { suites, sampling, as_hook: false } => run::run(suites, sampling, shared).await,
        Run { suites, sampling, as_hook: true } => Ok(run::as_hook(suites, sampling, shared).await),
        Keys(suites) => keys::keys(suites, shared).await,
        Audit(audit) => audit.run(shared).await,
        Fix(fix) => fix.run(shared).await,
        Try(action) => action.run(shared).await,
        Policy { name } => audit::print_policy(name),
        Check(check) => check.run(shared).await,
        Init(init) => init.run(shared),
        List(suites) => list::list(suites, shared),
        Accept(suites) => accept::accept(suites, shared),
        Explain { id, run } => explain::explain(id, run.as_deref(), shared),
        Report { run } => stored::report(run.as_deref(), shared),
        History { ids } => history::history(ids, shared),
        Merge(merge) => merge.run(shared),
        Schema { of } => reference::schema(*of),
        Completions { shell } => reference::completions(*shell),
        Man { out } => reference::man(out.as_deref()),
        Triage { file } => triage::triage(file),
        Plant(args) => manual::plant(args, shared),
        Judge(args) => manual::judge(args, shared),
        Doctor => doctor::doctor(shared).await,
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
