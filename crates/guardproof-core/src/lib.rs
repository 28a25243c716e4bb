//! The pure half of guardproof: a suite becomes a plan, and evidence becomes a report.
//!
//! Nothing here reads a file, starts a process or looks at a clock. This crate serves the
//! `guardproof` binary, whose commands and formats are the supported interface.

pub mod contract;
pub mod edit;
pub mod evidence;
pub mod glob;
pub mod json;
pub mod keys;
pub mod merge;
pub mod oracle;
pub mod plan;
pub mod redact;
pub mod report;
pub mod snapshot;
pub mod source;
pub mod suite;
pub mod template;
pub mod triage;
pub mod unescape;
pub mod wording;
