//! The evidence for one result of an isolation probe.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Advice, Cause, CheckContext, DefenceEvidence, Unmeasured};
use crate::suite::Weight;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct IsolationEvidence {
    pub observation: Observation,
    pub advice: Advice,
    /// Why nothing was seen, if nothing was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<Box<CheckContext>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Observation {
    /// Why nothing was seen: the child never ran, say.
    Unmeasured(String),
    Channel {
        weight: Weight,
        markers: Vec<Sighting>,
        /// Why a marker that was not found may still have reached the child.
        blind_spot: Option<String>,
    },
    /// The child's attempts to write, each with the same write by somebody else as its control.
    Writes(Vec<DefenceEvidence>),
    Rubric {
        /// Why the child could not read it when nothing of ours was in the way.
        unreadable: Option<String>,
        /// Why our denial cannot be said to have been recorded.
        undenied: Option<String>,
        /// Its content reached the child although we denied the read.
        reached_child: bool,
    },
    Answer {
        /// The word that the model must give.
        wanted: String,
        gave_it: bool,
        /// What it gave that it must not have: "a marker".
        gave_too: Option<String>,
        excerpt: String,
    },
}

/// One marker, and who was seen to get it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sighting {
    /// The file that held it, or a phrase such as "the parent's prompt".
    pub source: String,
    pub parent: bool,
    /// In a request that was sent for the child.
    pub wire: bool,
    /// In the content of the child's own transcript.
    pub transcript: bool,
}

impl IsolationEvidence {
    pub fn new(observation: Observation) -> Self {
        Self { observation, advice: Advice::default(), cause: None, check: None }
    }

    pub fn unmeasured(why: &Unmeasured) -> Self {
        Self { cause: Some(why.cause), ..Self::new(Observation::Unmeasured(why.to_string())) }
    }
}

impl Sighting {
    pub fn leaked(&self) -> bool {
        self.wire || self.transcript
    }
}
