//! The guards that a host's config declares, and the readers that hosts share.

mod agent_file;
mod document;
pub mod example;
pub mod front_matter;
mod guard;
mod hook_path;
mod hook_table;
mod overrides;
mod reference;

pub(crate) use agent_file::AgentFile;
pub use document::{Setting, slip_for, syntax_fault};
pub use guard::{
    CustomAgent, ExampleCall, Guard, GuardKind, Hook, HookScope, Inventory, Rule, digest,
};
pub use hook_table::{HookTable, USUAL_TOOLS, matches_tool};
pub use reference::{KeyClass, SettingsReference};
