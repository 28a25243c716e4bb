//! `guardproof report`, and the stored runs that it, `explain` and `history` read.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use guardproof_engine::{StoredRun, stored_runs};

use super::{ExitStatus, run};
use crate::cli::Shared;
use crate::render;

/// The files of the runs whose name starts with `name`, the newest first. There is at least one.
pub(super) fn named(name: Option<&str>, shared: &Shared) -> Result<Vec<PathBuf>> {
    let (state_dir, name) = (shared.options()?.state_dir, name.unwrap_or_default());
    let (mut files, folder) = (stored_runs(&state_dir), state_dir.display());
    ensure!(!files.is_empty(), "no run is stored in {folder}: run `guardproof run` first");
    files.retain(|file| file.file_name().is_some_and(|it| it.to_string_lossy().starts_with(name)));
    ensure!(!files.is_empty(), "no stored run is named {name}: `guardproof history` lists them");
    Ok(files)
}

/// A run that cannot be read is named, and passed over.
pub(super) fn readable(files: &[PathBuf]) -> impl DoubleEndedIterator<Item = StoredRun> {
    let warn = |error: &anyhow::Error| render::notice(&format!("warning: {error:#}"));
    files.iter().filter_map(move |file| StoredRun::read(file).inspect_err(warn).ok()?)
}

pub fn report(run: Option<&str>, shared: &Shared) -> Result<ExitStatus> {
    shared.claim_reports([])?;
    let files = named(run, shared)?;
    let mut run = readable(&files).next().context("no stored run can be read")?;
    render::notice(&format!("Run {}, in {}", run.name, run.folder));
    run.report.strict |= shared.strict;
    shared.apply_only(&mut run)?;
    Ok(match run::show(&run, shared)? {
        // An older run must not pass for the latest.
        ExitStatus::Sound if files[0].file_stem() != Some(run.name.as_ref()) => ExitStatus::Open,
        exit => exit,
    })
}
