//! The half of guardproof that acts and watches: targets, witnesses and the kinds of probe.
//!
//! This crate serves the `guardproof` binary, whose commands and formats are the supported
//! interface. A program that uses it must call [`serve_keeper`] when its only argument is
//! [`KEEPER_ARGUMENT`].

mod accept;
mod alerts;
mod attempt;
mod audit;
mod canary;
mod check;
mod contracts;
mod decoys;
mod defence;
mod digest;
mod doctor;
mod fix;
mod history;
mod host_choices;
mod interrupt;
mod isolation;
mod keyspace;
mod manual;
mod project;
mod runner;
mod runtime;
mod schedule;
mod service;
mod state;
mod steps;
mod targets;
mod visibility;

pub use accept::{Accepted, Change, accept};
pub use audit::{PolicyAudit, one_action, read_policy};
pub use check::ProjectConfig;
pub use contracts::read_requirements;
pub use contracts::read_suites;
pub use digest::digest;
pub use doctor::{Checkup, Diagnosis, diagnose};
pub use fix::{FixRequest, Repair, Unfixed, Watch};
pub use guardproof_hosts::{Budget, Options, Variant};
pub use guardproof_io::load::{BadInput, LoadedSuite};
pub use guardproof_lab::{KEEPER_ARGUMENT, LabKind, LabOptions, serve_keeper};
pub use history::{
    PastResult, StoredRun, Timeline, VerdictChange, default_state_dir, read_report, stored_runs,
};
pub use host_choices::HostChoices;
pub use interrupt::interrupt;
pub use manual::{Planting, judge, plant};
pub use runner::{Run, Work, run};
pub use runtime::block_on;
