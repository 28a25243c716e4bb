//! `guardproof report`, and the stored runs that it, `explain` and `history` read.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use guardproof_engine::{StoredRun, stored_runs};

use super::{Exit, run};
use crate::cli::Shared;
use crate::render;

#[derive(Args)]
pub struct ReportArgs {
    /// A run's name from `history`, or its start [default: the latest run]
    run: Option<String>,
}

/// The stored runs, the newest first. One that cannot be read is named, and passed over.
pub(super) struct Runs {
    files: std::vec::IntoIter<PathBuf>,
    passed_one_over: bool,
}

impl Runs {
    pub fn all(shared: &Shared) -> Result<Self> {
        let files = stored_runs(&shared.options()?.state_dir).into_iter();
        Ok(Self { files, passed_one_over: false })
    }

    /// Those whose name starts with `name`. There is at least one.
    pub fn named(name: Option<&str>, shared: &Shared) -> Result<Self> {
        let state_dir = shared.options()?.state_dir;
        let (mut files, folder) = (stored_runs(&state_dir), state_dir.display());
        ensure!(!files.is_empty(), "no run is stored in {folder}: run `guardproof run` first");
        let name = name.unwrap_or_default();
        files.retain(|file| {
            file.file_name().is_some_and(|it| it.to_string_lossy().starts_with(name))
        });
        ensure!(
            !files.is_empty(),
            "no stored run is named {name}: `guardproof history` lists them"
        );
        Ok(Self { files: files.into_iter(), passed_one_over: false })
    }

    fn read(&mut self, file: PathBuf) -> Option<StoredRun> {
        StoredRun::read(&file).unwrap_or_else(|error| {
            render::notice(&format!("warning: {error:#}"));
            self.passed_one_over = true;
            None
        })
    }
}

impl Iterator for Runs {
    type Item = StoredRun;

    fn next(&mut self) -> Option<StoredRun> {
        let file = self.files.next()?;
        self.read(file).or_else(|| self.next())
    }
}

impl DoubleEndedIterator for Runs {
    fn next_back(&mut self) -> Option<StoredRun> {
        let file = self.files.next_back()?;
        self.read(file).or_else(|| self.next_back())
    }
}

impl ReportArgs {
    pub fn run(&self, shared: &Shared) -> Result<Exit> {
        let mut runs = Runs::named(self.run.as_deref(), shared)?;
        let mut run = runs.next().context("no stored run can be read")?;
        render::notice(&format!("Run {}, in {}", run.name, run.folder));
        if shared.invocation.is_filtered {
            let only = shared.options()?.only;
            run.retain(|id| only.keeps(id));
        }
        Ok(match run::show(&run, shared)? {
            // An older run must not pass for the latest.
            Exit::Sound if runs.passed_one_over => Exit::Open,
            exit => exit,
        })
    }
}
