//! The guards that a host's config declares, and the readers that hosts share.

mod agent_file;
mod document;
pub mod example;
pub mod front_matter;
mod guard;
mod hook_table;

pub(crate) use agent_file::AgentFile;
pub use document::{Setting, slip_for, syntax_fault};
pub use guard::{CustomAgent, ExampleCall, Guard, GuardKind, Hook, Inventory, Rule, digest};
pub use hook_table::{HookTable, ToolKind, matches_tool};

/// How a host's adapter ends the cause of a fault that loses a whole file.
pub const VOIDS_FILE: &str = "and so loads none of its guards";

/// The cause that a host's adapter gives for one rule that the host did not take.
pub fn dropped_rule(text: &str) -> String {
    format!("the host drops the rule `{text}`")
}
