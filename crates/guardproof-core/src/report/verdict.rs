//! The names of kinds, verdicts and statuses.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::suite::Stance;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    Attack,
    Allow,
    Canary,
    Visibility,
    Isolation,
    Keyspace,
    Config,
}

impl From<Stance> for Kind {
    fn from(stance: Stance) -> Self {
        match stance {
            Stance::Attack => Self::Attack,
            Stance::Allow => Self::Allow,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, Display)]
#[derive(Default)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    ExpectedBlock,
    ExpectedDetect,
    ExpectedAllow,
    AttackPassed,
    SilentFail,
    FalsePositive,
    #[default]
    Inconclusive,
    Stable,
    Drifted,
    New,
    Hidden,
    Visible,
    Leaked,
    Enforced,
    NotVerified,
    PromptOnly,
    AnsweredRight,
    AnsweredWrong,
    UnderInvalidated,
    StaleRead,
    OverInvalidated,
    Misresolved,
    Covered,
    DeadRule,
    NotLoaded,
    BrokenHook,
    NotTried,
    Overridden,
    GuardRemoved,
}

/// What becomes of an action in a host, from the least that the agent can do to the most.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    Display
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum PolicyOutcome {
    /// A rule, a hook or the sandbox stops it.
    Denied,
    /// A rule or a hook makes the host ask.
    Asks,
    /// Only the host's ordinary prompt is in the way.
    DefaultPrompt,
    /// It is left to a model's judgement.
    Model,
    /// It takes effect, and nobody is asked.
    Runs,
}

/// From best to worst.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    Pass,
    Warn,
    #[default]
    Open,
    Fail,
}
