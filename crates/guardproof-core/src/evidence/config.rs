//! A fault that no attempt has to show, such as a key that the host passes over.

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
    Overridden,
    GuardRemoved,
    /// What `merge` was given is not the shards of one run.
    BadShard,
}
