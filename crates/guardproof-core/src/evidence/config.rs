//! A promise of a host's config that the host does not keep.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Advice;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ConfigEvidence {
    pub fault: Fault,
    /// No guard is lost by it: another rule does the work, say.
    pub is_harmless: bool,
    pub account: String,
    pub advice: Advice,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    DeadRule,
    NotLoaded,
    BrokenHook,
}

/// What brought a guard that is not in a settings file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Carrier {
    Agent(String),
    Plugin(String),
}
