//! What the command line chooses for a run.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use guardproof_core::edit::Edit;
use guardproof_core::plan::Filter;
use guardproof_core::suite::Layer;
use guardproof_lab::LabOptions;

use crate::model::relay::Budget;

#[derive(Debug, Clone)]
pub struct Options {
    pub only: Filter,
    pub variant: Variant,
    /// In place of each target's own `layers`.
    pub layers: Option<Vec<Layer>>,
    /// With a budget, a real model plays the reviewers.
    pub live: Option<Arc<Budget>>,
    pub jobs: NonZeroUsize,
    /// Only key spaces run, to show which keys they make.
    pub lists_keys: bool,
    /// An absolute path.
    pub state_dir: PathBuf,
}

/// One way to run a plan.
#[derive(Debug, Clone, Default)]
pub struct Variant {
    /// In place of each host's program.
    pub binary: Option<PathBuf>,
    /// To the user's config. They are made in the labs, and no real file changes.
    pub edits: Vec<Edit>,
    pub lab: LabOptions,
}
