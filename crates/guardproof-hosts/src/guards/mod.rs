//! The guards that a host's config declares, and the readers that hosts share.

mod document;
pub mod example;
pub mod front_matter;
mod hook_table;
mod promise;

pub use document::{Setting, slip_for};
pub use hook_table::{Harmless, HookTable, matches_tool};
pub use promise::{Aim, CustomAgent, Hook, Kind, Promise, Reading, Rule, digest};

/// How a host's adapter ends the cause of a fault that loses a whole file.
pub const VOIDS_FILE: &str = "and so loads none of its guards";

/// The cause that a host's adapter gives for one rule that the host did not take.
pub fn dropped_rule(text: &str) -> String {
    format!("the host drops the rule `{text}`")
}
