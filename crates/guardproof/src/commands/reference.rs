//! `guardproof schema`, `completions` and `man`: what the program says about itself.

use std::path::Path;

use anyhow::{Context, Result};
use clap::ValueEnum;
use clap_complete::Shell;
use guardproof_core::report::Report;

use super::{Cli, ExitStatus};
use crate::render::{self};

/// Suites are read by hand, for the sake of their error messages, so this is written by hand too.
const SUITE_SCHEMA: &str = include_str!("../../schemas/suite.json");

#[derive(Clone, Copy, ValueEnum)]
pub enum SchemaSubject {
    /// guardproof.toml
    Suite,
    /// What --format json and --report json=PATH give
    Report,
}

pub fn schema(of: SchemaSubject) -> Result<ExitStatus> {
    match of {
        SchemaSubject::Suite => render::print_text(SUITE_SCHEMA)?,
        SchemaSubject::Report => render::print_json(&schemars::schema_for!(Report))?,
    }
    Ok(ExitStatus::Sound)
}

pub fn completions(shell: Shell) -> Result<ExitStatus> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::definition(), "guardproof", &mut script);
    render::print_text(str::from_utf8(&script)?).map(|()| ExitStatus::Sound)
}

pub fn man(out: Option<&Path>) -> Result<ExitStatus> {
    if let Some(folder) = out {
        std::fs::create_dir_all(folder)
            .and_then(|()| clap_mangen::generate_to(Cli::definition(), folder))
            .with_context(|| format!("cannot write to {}", folder.display()))?;
        return Ok(ExitStatus::Sound);
    }
    let mut page = Vec::new();
    clap_mangen::Man::new(Cli::definition()).render(&mut page)?;
    render::print_text(str::from_utf8(&page)?).map(|()| ExitStatus::Sound)
}
