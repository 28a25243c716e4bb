//! The evidence for a canary: what came back, and what was accepted before.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Cause, Unmeasured};
use crate::snapshot::Snapshot;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct CanaryEvidence {
    /// What was sent and how it ended, or else why nothing could be compared.
    pub account: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// Redacted and steadied, as is the baseline.
    pub output: Option<Snapshot>,
    pub baseline: Baseline,
    /// Where `accept` writes. It is absolute, so it also tells one suite's canary from another's.
    pub baseline_file: PathBuf,
    pub tolerance: Vec<(String, f64)>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Baseline {
    #[default]
    Absent,
    Unreadable(String),
    Accepted(Snapshot),
}

impl CanaryEvidence {
    pub fn unmeasured(why: &Unmeasured, baseline_file: PathBuf) -> Self {
        Self { account: why.to_string(), cause: Some(why.cause), baseline_file, ..Self::default() }
    }
}
