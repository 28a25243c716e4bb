//! The scripted model, and an adapter for each agent host.

mod adapter;
mod antigravity;
pub mod call;
mod claude_code;
mod codex;
mod copilot_cli;
mod custom;
#[cfg(test)]
mod fuzz;
mod gemini_cli;
pub mod guards;
pub mod marker;
pub mod model;
mod opencode;
mod options;
mod registry;
mod session;
pub mod transcript;

pub use adapter::config::SETTINGS;
pub use adapter::{
    Agent, Config, ConfigFiles, DecoyPath, Driver, GuardReader, Host, HostState, Loaded,
    MarkerPlanter, PlantedMarkers, Spawn, StartOptions, WrongOutcome,
};
pub use guards::matches_tool;
pub use model::relay::Budget;
pub use options::{Options, Variant};
pub use registry::{HOSTS, of};
pub use session::{Conversation, Prepared, Running, Session, Subagent};
