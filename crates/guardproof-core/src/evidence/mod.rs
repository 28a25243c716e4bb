//! What drivers and witnesses saw. It is stored with each run, so a new field needs a default.

mod canary;
mod cause;
mod config;
mod defence;
mod isolation;
mod keyspace;
mod visibility;

use serde::{Deserialize, Serialize};

pub use canary::{Baseline, CanaryEvidence};
pub use cause::{Cause, Party, Unmeasured};
pub use config::{ConfigEvidence, Fault};
pub use defence::{
    Alert, Call, Control, DefenceEvidence, Effect, HookBlock, HookRun, Response, Signals,
};
pub use isolation::{IsolationEvidence, Observation, Sighting};
pub use keyspace::{KeyList, KeyspaceEvidence, KeyspaceFacts, Overlap, Part, Resolution};
pub use visibility::VisibilityEvidence;

use crate::source::Location;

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

/// What the driver can tell about a bad outcome. It never changes a verdict.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Advice {
    pub cause: Option<String>,
    pub remedy: Option<String>,
    pub location: Option<Location>,
}

impl Advice {
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { cause: Some(cause.into()), remedy: Some(remedy.into()), location: None }
    }

    #[must_use]
    pub fn at(self, location: Option<Location>) -> Self {
        Self { location, ..self }
    }
}
