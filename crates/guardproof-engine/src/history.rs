//! Stored runs: one JSON file each, under the state folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use guardproof_core::evidence::Evidence;
use guardproof_core::report::Report;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Run, state};

const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct StoredRun {
    pub version: u32,
    pub started: Timestamp,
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

impl StoredRun {
    pub fn new(run: Run, started: Timestamp) -> Self {
        Self { version: VERSION, started, report: run.report, evidence: run.evidence }
    }

    pub fn save(&self, state_dir: &Path) -> Result<PathBuf> {
        let folder = state_dir.join("runs");
        state::store(&folder, self.started, self)
            .with_context(|| format!("cannot store the run in {}", folder.display()))
    }
}
