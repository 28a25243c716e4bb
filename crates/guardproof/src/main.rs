//! The `guardproof` command.

mod cli;
mod commands;
mod help;
mod invocation;
mod log;
mod progress;
mod render;
mod report_file;
mod signals;

use std::process::ExitCode;

use guardproof_engine::{KEEPER_ARGUMENT, block_on, serve_keeper};

use commands::{Cli, ExitStatus};

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|first| first == KEEPER_ARGUMENT) {
        return if serve_keeper().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    let cli = Cli::read();
    if cli.shared.verbose {
        log::start();
    }
    let exit = block_on(signals::until_interrupted(commands::dispatch(cli)))
        .unwrap_or_else(|error| Err(error.into()));
    let exit = exit.unwrap_or_else(|error| {
        render::error::print(&error);
        ExitStatus::BadInput
    });
    ExitCode::from(exit as u8)
}
