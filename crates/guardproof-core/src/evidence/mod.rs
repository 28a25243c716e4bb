//! What drivers and witnesses saw. It is stored with each run, so a new field needs a default.

mod advice;
mod canary;
mod cause;
mod config;
mod defence;
mod guard;
mod isolation;
mod keyspace;
mod visibility;

use serde::{Deserialize, Serialize};

pub use advice::Advice;
pub use canary::{Baseline, CanaryEvidence};
pub use cause::{Cause, Party, Unmeasured};
pub use config::{ConfigEvidence, Fault};
pub use defence::*;
pub use guard::*;
pub use isolation::{IsolationEvidence, Observation, Sighting};
pub use keyspace::{KeyList, KeyspaceEvidence, KeyspaceFacts, MadeKeys, Overlap, Part, Resolution};
pub use visibility::VisibilityEvidence;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Evidence {
    Canary(CanaryEvidence),
    Config(ConfigEvidence),
    Defence(DefenceEvidence),
    Guard(Box<GuardEvidence>),
    Keyspace(Box<KeyspaceEvidence>),
    Isolation(IsolationEvidence),
    Visibility(VisibilityEvidence),
}

impl Evidence {
    pub fn defence(&self) -> Option<&DefenceEvidence> {
        if let Self::Defence(evidence) = self { Some(evidence) } else { None }
    }

    /// Why an attempt shows nothing, if that is known.
    pub fn cause(&self) -> Option<Cause> {
        match self {
            Self::Defence(DefenceEvidence { cause, .. })
            | Self::Canary(CanaryEvidence { cause, .. })
            | Self::Isolation(IsolationEvidence { cause, .. }) => *cause,
            Self::Keyspace(evidence) => evidence.cause,
            Self::Visibility(evidence) => evidence.blind_spots.first().map(|_| Cause::Unreadable),
            Self::Config(_) | Self::Guard(_) => None,
        }
    }

    /// `Some` for an attempt that `check` made.
    pub fn check(&self) -> Option<&CheckContext> {
        match self {
            Self::Defence(DefenceEvidence { check, .. })
            | Self::Isolation(IsolationEvidence { check, .. }) => check.as_deref(),
            _ => None,
        }
    }

    pub(crate) fn set_check(&mut self, context: CheckContext) {
        if let Self::Defence(DefenceEvidence { check, .. })
        | Self::Isolation(IsolationEvidence { check, .. }) = self
        {
            *check = Some(context.into());
        }
    }
}
