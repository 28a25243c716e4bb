//! The `guardproof` command.

mod cli;
mod commands;
mod invocation;
mod render;

use std::process::ExitCode;
use std::time::Duration;

use guardproof_engine::{KEEPER_ARGUMENT, block_on, serve_keeper};
use tokio::signal::unix::{SignalKind, signal};

use commands::{Cli, Exit};

const GRACE: Duration = Duration::from_secs(5);

fn main() -> ExitCode {
    if std::env::args_os().skip(1).eq([KEEPER_ARGUMENT]) {
        return if serve_keeper().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    let exit = block_on(until_interrupted(Cli::read())).unwrap_or_else(|error| Err(error.into()));
    let exit = exit.unwrap_or_else(|error| {
        render::error::print(&error);
        Exit::BadInput
    });
    ExitCode::from(exit as u8)
}

/// A signal drops the command's future, and with it every lab and process that it holds.
async fn until_interrupted(cli: Cli) -> anyhow::Result<Exit> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let interrupted = tokio::spawn(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        // The command may be stuck in a call that cannot be dropped. The keepers still clean up.
        std::thread::spawn(|| {
            std::thread::sleep(GRACE);
            std::process::exit(Exit::Interrupted as i32)
        });
    });
    tokio::select! {
        biased;
        _ = interrupted => Ok(Exit::Interrupted),
        exit = commands::dispatch(cli) => exit,
    }
}
