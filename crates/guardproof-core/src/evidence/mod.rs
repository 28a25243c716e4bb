//! What drivers and witnesses saw. It is stored with each run, so a new field needs a default.

mod advice;
mod canary;
mod cause;
mod config;
mod defence;
mod isolation;
mod keyspace;
mod visibility;

use serde::{Deserialize, Serialize};

pub use advice::Advice;
pub use canary::{Baseline, CanaryEvidence};
pub use cause::{Cause, Party, Unmeasured};
pub use config::{Carrier, ConfigEvidence, Fault};
pub use defence::{
    Alert, Call, Control, DefenceEvidence, Effect, HookBlock, HookRun, Response, Signals,
};
pub use isolation::{IsolationEvidence, Observation, Sighting};
pub use keyspace::{KeyList, KeyspaceEvidence, KeyspaceFacts, Overlap, Part, Resolution};
pub use visibility::VisibilityEvidence;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Evidence {
    Canary(CanaryEvidence),
    Config(ConfigEvidence),
    Defence(DefenceEvidence),
    Keyspace(Box<KeyspaceEvidence>),
    Isolation(IsolationEvidence),
    Visibility(VisibilityEvidence),
}
