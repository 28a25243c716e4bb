//! The flags that several commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use guardproof_core::plan::Filter;
use guardproof_core::report::{Invocation, ShardNumber};
use guardproof_core::suite::Layer;
use guardproof_engine::{
    Budget, LabKind, LabOptions, Options, StoredRun, Variant, default_state_dir,
};

use crate::render::OutputFormat;
use crate::report_file::{self, ReportFile};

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
    pub format: OutputFormat,
    #[arg(long = "report", global = true, value_name = "KIND=PATH")]
    #[arg(help = format!("Also write a report; may be repeated. KIND is one of {}", report_file::kinds()))]
    pub reports: Vec<ReportFile>,
    /// Keep only results whose id matches; may be repeated
    #[arg(long, global = true, value_name = "GLOB")]
    only: Vec<String>,
    /// Log each step with its time, on standard error
    #[arg(short, long, global = true)]
    pub verbose: bool,

    /// Exit 1 on a warning
    #[arg(long, global = true)]
    pub strict: bool,
    /// How many batches run at once [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Take only part I of N, for `merge` to join; I starts at 1
    #[arg(long, global = true, value_name = "I/N")]
    pub shard: Option<ShardNumber>,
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
    #[arg(long, global = true, value_name = "N", default_value = "100")]
    #[arg(env = "GUARDPROOF_KEEP_RUNS")]
    pub keep_runs: NonZeroUsize,
    #[arg(skip)]
    pub invocation: Invocation,
}

impl Shared {
    /// What the shards of one run must agree on, besides their suites.
    pub fn shard_choices(&self) -> String {
        format!("{:?}", (&self.run_id, self.lab, &self.layers, self.live))
    }

    /// Call it before anything runs, with the files and folders that the command reads.
    pub fn claim_reports(&self, inputs: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        let state_dir = self.options().ok().map(|options| options.state_dir);
        report_file::claim(&self.reports, inputs.into_iter().chain(state_dir))
    }

    /// Refuses an `--only` that matches none of `ids`, since the others would hide the slip.
    /// One that stands alone leaves nothing to run, which is never green.
    pub fn check_only<'a>(&self, ids: impl IntoIterator<Item = &'a String>) -> Result<()> {
        let unmatched = self.options()?.only.unmatched(ids).map(|at| &*self.only[at]);
        let Some(glob) = unmatched.filter(|_| self.only.len() > 1) else { return Ok(()) };
        bail!("--only '{glob}' matches no result: `guardproof list` shows the ids")
    }

    /// For results that are there already.
    pub fn apply_only(&self, run: &mut StoredRun) -> Result<()> {
        let only = self.options()?.only;
        if !self.only.is_empty() {
            run.retain(|id| only.keeps(id));
        }
        self.check_only(run.report.ids())
    }

    pub fn options(&self) -> Result<Options> {
        let state_dir = self.state_dir.clone().or_else(default_state_dir);
        let state_dir = state_dir.context("HOME is not set: give --state-dir")?;
        let cores = || std::thread::available_parallelism().ok();
        Ok(Options {
            only: Filter::new(&self.only).context("--only takes a glob")?,
            variant: Variant {
                lab: LabOptions { kind: self.lab, keep: self.keep_lab },
                ..Variant::default()
            },
            live: self.live.then(|| Budget::new(self.live_budget).into()),
            layers: self.layers.clone(),
            lists_keys: false,
            jobs: self.jobs.or_else(cores).unwrap_or(NonZeroUsize::MIN),
            state_dir: std::path::absolute(state_dir)?,
        })
    }
}
