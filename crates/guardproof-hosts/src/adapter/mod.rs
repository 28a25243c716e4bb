//! What a host's folder must provide, and the parts that hosts share.

pub mod advice;
mod agent;
pub(crate) mod command_pattern;
pub mod config;
pub mod driver;
mod files;
pub mod glob;
mod host;
mod launch;
mod planter;
mod programs;
pub mod subagents;
mod tools;

pub use advice::{DecoyPath, WrongOutcome};
pub use agent::Agent;
pub use config::{Config, Loaded};
pub use driver::{Driver, HostState, Stream};
pub use files::ConfigFiles;
pub use host::{Adapter, GuardReader, Host, TranscriptFormat};
pub use launch::{Launch, StartOptions};
pub use planter::{MarkerPlanter, PlantedMarkers};
pub use programs::ConfigPrograms;
pub use subagents::{IsolationAdapter, Spawn, Subagents};
pub use tools::{ToolOffer, ToolUse, patch};
