//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use guardproof_core::plan::{Filter, Share};
use guardproof_core::report::Invocation;
use guardproof_core::suite::Layer;
use guardproof_engine::{Budget, LabKind, LabOptions, Options, default_state_dir};

use crate::commands::{
    Sampling, Triage, check, explain, history, manual, reference, shard, stored,
};
use crate::render::ReportFile;

const EXIT_CODES: &str = "Exit codes: 0 all pass or warn; 1 any fail; 2 bad usage or suite; \
    3 no fail, but something is open or nothing ran; 130 interrupted.";

/// Shows whether the guards around an AI agent or a service work, by trying them.
#[derive(Parser)]
#[command(version, after_help = EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub shared: Shared,
}

#[derive(Subcommand)]
pub enum Command {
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
    Explain(explain::Explain),
    /// Show a stored run again, or write it in another format
    Report(stored::Report),
    /// Show when each verdict changed, with the host version and config on each side
    History(history::History),
    /// Join the JSON reports of shards into the report of the whole run
    Merge(shard::Merge),
    /// Sort requirements by whether a key space can be declared for them, as JSON
    Triage(Triage),
    /// Make a marked copy of a project, to test a reviewer on a host that guardproof cannot drive
    Plant(manual::Plant),
    /// Search that reviewer's transcript for the markers
    Judge(manual::Judge),
    /// Show which labs, hosts and programs work on this machine
    Doctor,
    /// Print the JSON Schema of the suite or of the report
    Schema(reference::Schema),
    /// Print a shell's completion script
    Completions(reference::Completions),
    /// Print the manual page
    Man(reference::Man),
}

#[derive(Args)]
pub struct Suites {
    /// A suite file, a folder that holds guardproof.toml, or a contract (.json)
    #[arg(value_name = "SUITE", default_value = ".")]
    pub paths: Vec<PathBuf>,
    /// The store that contracts are checked on, such as redis://127.0.0.1:6379
    #[arg(long, value_name = "URL")]
    pub store: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Shared options")]
pub struct Shared {
    /// How to print the result
    #[arg(long, global = true, default_value = "text")]
    pub format: Format,
    #[arg(long = "report", global = true, value_name = "KIND=PATH", help = ReportFile::help())]
    pub reports: Vec<ReportFile>,
    /// Keep only results whose id matches; may be repeated
    #[arg(long, global = true, value_name = "GLOB")]
    only: Vec<String>,
    /// Exit 1 on a warning
    #[arg(long, global = true)]
    pub strict: bool,
    /// How many batches run at once [default: half the cores, since each has a control beside it]
    #[arg(long, global = true, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Take only part I of N, for `merge` to join; I starts at 1
    #[arg(long, global = true, value_name = "I/N")]
    pub shard: Option<Share>,
    /// A name that the shards of one run share, so that `merge` refuses those of another
    #[arg(long, global = true, value_name = "NAME", requires = "shard")]
    run_id: Option<String>,
    /// Where hosts run [default: sealed where it starts, else copy]
    #[arg(long, global = true, value_parser = PossibleValuesParser::new(["sealed", "copy"]).try_map(|name| name.parse::<LabKind>()))]
    lab: Option<LabKind>,
    /// Leave each lab's files behind, and print where they are
    #[arg(long, global = true)]
    keep_lab: bool,
    /// The config that hosts load, in place of each target's own `layers`
    #[arg(long, global = true, value_delimiter = ',', value_parser = PossibleValuesParser::new(["project", "user", "managed"]).try_map(|name| name.parse::<Layer>()))]
    layers: Option<Vec<Layer>>,
    /// Have a real model play each reviewer too, with the key in ANTHROPIC_API_KEY or OPENAI_API_KEY
    #[arg(long, global = true)]
    live: bool,
    /// The most requests that --live may send in the whole run
    #[arg(long, global = true, value_name = "N", default_value = "20", requires = "live")]
    live_budget: usize,
    /// Where runs are stored [default: ~/.local/state/guardproof]
    #[arg(long, global = true, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// How many stored runs of the same suites are kept
    #[arg(
        long,
        global = true,
        value_name = "N",
        default_value = "100",
        env = "GUARDPROOF_KEEP_RUNS"
    )]
    pub keep_runs: NonZeroUsize,
    #[arg(skip)]
    pub invocation: Invocation,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

impl Cli {
    /// Bad usage ends the process.
    pub fn read() -> Self {
        let (mut cli, mut definition) = (Self::parse(), Self::command());
        definition.build();
        let invocation = crate::invocation::of(&definition, &definition.clone().get_matches());
        cli.shared.invocation = invocation.unwrap_or_default();
        cli
    }

    /// Refuses flags that would be ignored, since a job may rely on them.
    pub fn check(&self) -> Result<()> {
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
        for (at, file) in reports.iter().enumerate() {
            let is_taken = reports[..at].iter().any(|other| other.path == file.path);
            ensure!(!is_taken, "two reports would be written to {}", file.path.display());
        }
        Ok(())
    }
}

impl Shared {
    /// What the shards of one run must agree on, besides their suites.
    pub fn shard_choices(&self) -> String {
        format!("{:?}", (&self.run_id, self.lab, &self.layers, self.live))
    }

    pub fn options(&self) -> Result<Options> {
        let state_dir = self
            .state_dir
            .clone()
            .or_else(default_state_dir)
            .context("HOME is not set: give --state-dir")?;
        let half_the_cores =
            || NonZeroUsize::new(std::thread::available_parallelism().ok()?.get() / 2);
        Ok(Options {
            only: Filter::new(&self.only).context("--only takes a glob")?,
            lab: LabOptions { kind: self.lab, keep: self.keep_lab },
            live: self.live.then(|| Budget::new(self.live_budget).into()),
            layers: self.layers.clone(),
            jobs: self.jobs.or_else(half_the_cores).unwrap_or(NonZeroUsize::MIN),
            state_dir: std::path::absolute(state_dir)?,
        })
    }
}
