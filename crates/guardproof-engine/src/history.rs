//! Stored runs: one JSON file each, under the state folder.

mod changes;

use std::collections::BTreeSet;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use guardproof_core::evidence::Evidence;
use guardproof_core::report::{self, Invocation, Report};
use guardproof_io::paths::if_present;
use guardproof_io::text::read_loosely;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::digest::digest;
use crate::runner::Run;
use crate::state;

pub use changes::{PastResult, Timeline, VerdictChange};

const VERSION: u32 = 1;
const FOLDER: &str = "runs";

#[derive(Debug, Serialize, Deserialize)]
pub struct StoredRun {
    pub version: u32,
    /// That of its file, once it has been read from one.
    #[serde(skip)]
    pub name: String,
    pub started: Timestamp,
    /// Where guardproof was started. The report's paths are relative to it.
    #[serde(default)]
    pub folder: String,
    #[serde(default)]
    pub invocation: Invocation,
    pub report: Report,
    /// In the order of the report's results.
    pub evidence: Vec<Evidence>,
}

/// `$XDG_STATE_HOME/guardproof`, or the same under `~/.local/state`.
pub fn default_state_dir() -> Option<PathBuf> {
    let chosen =
        std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(chosen.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("guardproof"))
}

/// The files of the stored runs, the newest first.
pub fn stored_runs(state_dir: &Path) -> Vec<PathBuf> {
    state::newest_first(&state_dir.join(FOLDER))
}

/// Reads what `--report json=PATH` or `--format json` wrote.
pub fn read_report(path: &Path) -> Result<Report> {
    let read = state::parse::<Report>(read_loosely(path)?.as_bytes(), report::VERSION);
    let mut report =
        read.context(format!("{} is not a JSON report of guardproof", path.display()))?;
    report.migrate();
    Ok(report)
}

impl StoredRun {
    pub fn new(run: Run, started: Timestamp, invocation: Invocation) -> Self {
        let Run { report, evidence } = run;
        let folder = std::env::current_dir().unwrap_or_default().display().to_string();
        let (version, name) = (VERSION, String::new());
        Self { version, name, started, folder, invocation, report, evidence }
    }

    /// `None` if it is gone: another run may have pruned it.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let unreadable = || format!("cannot read the run {}", path.display());
        let Some(bytes) = if_present(fs::read(path)).with_context(unreadable)? else {
            return Ok(None);
        };
        let run = state::parse(&bytes, VERSION).with_context(unreadable)?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into();
        Ok(Some(Self { name, ..run }))
    }

    /// Stores the run. Only once it is safe are the runs of the same suites beyond `keep` deleted.
    pub fn save(&self, state_dir: &Path, keep: NonZeroUsize) -> Result<()> {
        let (folder, subject) = (state_dir.join(FOLDER), self.subject());
        let saved = state::store(&folder, self.started, &subject, self)
            .with_context(|| format!("cannot store the run in {}", folder.display()))?;
        state::prune(&folder, &saved, keep);
        Ok(())
    }

    /// Keeps the results and skips whose id is wanted. What is left is no shard and no whole run.
    pub fn retain(&mut self, is_wanted: impl Fn(&str) -> bool) {
        let report = &mut self.report;
        let mut wanted = report.results.iter().map(|result| is_wanted(&result.id));
        self.evidence.retain(|_| wanted.next() == Some(true));
        // What `merge` found wrong bears on every result.
        report.results.retain(|result| is_wanted(&result.id) || !result.is_measurable());
        report.skipped.retain(|skipped| is_wanted(&skipped.id));
        report.unused_waivers.clear();
        report.shard = None;
    }

    /// A suite of the report, as it is known wherever guardproof was started.
    pub fn path_of(&self, suite: &str) -> PathBuf {
        guardproof_io::paths::clean(&Path::new(&self.folder).join(suite))
    }

    /// The same for all runs of the same suites.
    fn subject(&self) -> String {
        let suites = self.report.results.iter().map(|result| result.suite.as_str());
        // A run with no result belongs to the folder that it was started in.
        let suites =
            BTreeSet::from_iter(suites.chain(self.report.results.is_empty().then_some("")));
        digest(suites.iter().map(|suite| self.path_of(suite).into_os_string().into_encoded_bytes()))
    }
}
