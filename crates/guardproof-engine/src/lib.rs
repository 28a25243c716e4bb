//! The half of guardproof that acts and watches: labs, the stand-in model, hosts and decoys.
//!
//! This crate serves the `guardproof` binary, whose commands and formats are the supported
//! interface. A program that uses it must call [`serve_keeper`] when its only argument is
//! [`KEEPER_ARGUMENT`].

mod agent;
mod alerts;
mod canary;
mod coding;
mod contracts;
mod derive;
mod doctor;
#[cfg(test)]
mod fuzz;
mod history;
mod hosts;
mod intents;
mod keeper;
mod keyspace;
mod lab;
mod load;
mod logins;
mod manual;
mod marker;
mod requirements;
mod runner;
mod runtime;
mod service;
mod standin;
mod state;
mod stores;
mod text;
mod tls;
mod token;
mod transcript;
mod visibility;
mod wrap;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use guardproof_core::plan::Filter;
use guardproof_core::suite::Layer;

pub use canary::{Accepted, Change, accept};
pub use derive::Derivation;
pub use doctor::{Check, Diagnosis, diagnose};
pub use history::{
    Side, StoredRun, Timeline, VerdictChange, default_state_dir, digest, read_report, stored_runs,
};
pub use keeper::{ARGUMENT as KEEPER_ARGUMENT, serve as serve_keeper};
pub use lab::LabKind;
pub use load::{BadInput, LoadedSuite};
pub use manual::{Planting, judge, plant};
pub use requirements::read_requirements;
pub use runner::{Run, Work, run};
pub use runtime::block_on;
pub use standin::relay::Budget;

/// What the command line chooses for a run.
#[derive(Debug)]
pub struct Options {
    pub only: Filter,
    /// `None` takes the sealed lab where it starts, and the copy lab elsewhere.
    pub lab: Option<LabKind>,
    /// In place of each target's own `layers`.
    pub layers: Option<Vec<Layer>>,
    /// With a budget, a real model plays the reviewers.
    pub live: Option<Arc<Budget>>,
    pub jobs: NonZeroUsize,
    /// An absolute path.
    pub state_dir: PathBuf,
}
