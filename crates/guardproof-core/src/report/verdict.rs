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
