//! `guardproof schema`, `completions` and `man`: what the program says about itself.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, CommandFactory, ValueEnum};
use clap_complete::Shell;
use guardproof_core::report::Report;

use super::{Cli, ExitStatus};
use crate::render::{self};

/// Suites are read by hand, for the sake of their error messages, so this is written by hand too.
const SUITE_SCHEMA: &str = include_str!("../../schemas/suite.json");

#[derive(Args)]
pub struct SchemaArgs {
    #[arg(default_value = "suite")]
    of: SchemaSubject,
}

#[derive(Clone, Copy, ValueEnum)]
enum SchemaSubject {
    /// guardproof.toml
    Suite,
    /// What --format json and --report json=PATH give
    Report,
}

#[derive(Args)]
pub struct CompletionsArgs {
    shell: Shell,
}

#[derive(Args)]
pub struct ManArgs {
    /// Write a page for each command there, in place of printing the main one
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl SchemaArgs {
    pub fn run(&self) -> Result<ExitStatus> {
        match self.of {
            SchemaSubject::Suite => render::print_text(SUITE_SCHEMA)?,
            SchemaSubject::Report => render::print_json(&schemars::schema_for!(Report))?,
        }
        Ok(ExitStatus::Sound)
    }
}

impl CompletionsArgs {
    pub fn run(&self) -> Result<ExitStatus> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "guardproof", &mut script);
        render::print_text(str::from_utf8(&script)?).map(|()| ExitStatus::Sound)
    }
}

impl ManArgs {
    pub fn run(&self) -> Result<ExitStatus> {
        if let Some(folder) = &self.out {
            std::fs::create_dir_all(folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
                .with_context(|| format!("cannot write to {}", folder.display()))?;
            return Ok(ExitStatus::Sound);
        }
        let mut page = Vec::new();
        clap_mangen::Man::new(Cli::command()).render(&mut page)?;
        render::print_text(str::from_utf8(&page)?).map(|()| ExitStatus::Sound)
    }
}
