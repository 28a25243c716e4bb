//! A module a command.

mod accept;
pub mod check;
mod doctor;
pub mod explain;
pub mod history;
mod list;
pub mod manual;
pub mod reference;
mod run;
mod sampling;
pub mod shard;
pub mod stored;
mod triage;

use anyhow::Result;
use guardproof_core::report::Status;
use guardproof_engine::{LoadedSuite, Options, Work};

use crate::cli::{Cli, Command, Suites};
pub use sampling::Sampling;
pub use triage::Triage;

#[derive(Debug, Clone, Copy)]
pub enum Exit {
    Sound = 0,
    Failed = 1,
    BadInput = 2,
    Open = 3,
    Interrupted = 130,
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Pass | Status::Warn => Self::Sound,
            Status::Fail => Self::Failed,
            Status::Open => Self::Open,
        }
    }
}

pub async fn dispatch(cli: Cli) -> Result<Exit> {
    cli.check()?;
    match &cli.command {
        Command::Run { suites, sampling } => run::run(suites, sampling, &cli.shared).await,
        Command::Check(check) => check.run(&cli.shared).await,
        Command::Init(init) => init.run(&cli.shared),
        Command::List(suites) => list::list(suites, &cli.shared),
        Command::Accept(suites) => accept::accept(suites, &cli.shared),
        Command::Explain(explain) => explain.run(&cli.shared),
        Command::Report(report) => report.run(&cli.shared),
        Command::History(history) => history.run(&cli.shared),
        Command::Merge(merge) => merge.run(&cli.shared),
        Command::Schema(schema) => schema.run(),
        Command::Completions(completions) => completions.run(),
        Command::Man(man) => man.run(),
        Command::Triage(triage) => triage.run(),
        Command::Plant(args) => manual::plant(args, &cli.shared),
        Command::Judge(args) => manual::judge(args, &cli.shared),
        Command::Doctor => doctor::doctor(&cli.shared).await,
    }
}

fn load(suites: &Suites) -> Result<Vec<LoadedSuite>> {
    guardproof_engine::read_suites(&suites.paths, suites.store.as_deref())
}

fn plan<'s>(suites: &'s [LoadedSuite], options: &Options) -> Result<Vec<Work<'s>>> {
    suites.iter().map(|suite| Work::new(suite, options)).collect()
}
