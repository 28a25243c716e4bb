//! Why something was not measured.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whose fault it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Party {
    Machine,
    Lab,
    /// The agent's program, or any other target.
    Host,
    Suite,
    /// It cannot be tried harmlessly anywhere.
    Nobody,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    NotInstalled,
    TooOld,
    Unreadable,
    LabFailed,
    Interrupted,

    LabLacks,
    DecoyNotPlaced,
    /// The shell might run the real program.
    StandInNotFound,
    /// Even a harmless command fails, so a refusal shows nothing.
    ShellBroken,

    /// It did not start, or it stopped.
    TargetFailed,
    CallTimedOut,
    /// Neither a success nor a refusal, or a refusal that no guard explains.
    UnclearAnswer,
    ChildRefused,
    UnknownSubagent,
    SetupFailed,
    /// An actor could not log in, or its `verify` was not accepted.
    ActorUnverified,
    WitnessFailed,
    ControlFailed,
    AlertsFailed,

    ApprovalUnanswerable,
    NeedsModel,
    NoSuchRoute,
    /// No call that the guard covers is harmless, or the host fails it with no guard too.
    NoHarmlessCall,
    /// Another guard stops the call first.
    StoppedEarlier,
}

impl Cause {
    pub fn party(self) -> Party {
        use Cause::*;
        match self {
            NotInstalled | TooOld | Unreadable | LabFailed | Interrupted => Party::Machine,
            LabLacks | DecoyNotPlaced | StandInNotFound | ShellBroken => Party::Lab,
            TargetFailed | CallTimedOut | UnclearAnswer => Party::Host,
            ChildRefused | UnknownSubagent => Party::Host,
            SetupFailed | ActorUnverified | WitnessFailed | ControlFailed | AlertsFailed => {
                Party::Suite
            }
            ApprovalUnanswerable | NeedsModel | NoSuchRoute => Party::Nobody,
            NoHarmlessCall | StoppedEarlier => Party::Nobody,
        }
    }

    pub fn because(self, detail: impl fmt::Display) -> Unmeasured {
        Unmeasured { cause: self, detail: format!("{detail:#}") }
    }

    /// What the sentence starts with, where the detail does not stand by itself.
    fn lead(self) -> &'static str {
        match self {
            Self::LabFailed => "the lab could not be made: ",
            Self::StandInNotFound => "the words were not sent, since ",
            Self::ChildRefused | Self::UnknownSubagent => "the child never started: ",
            Self::WitnessFailed => "the `effect` witness failed: ",
            _ => "",
        }
    }
}

/// A cause and its particulars. Only the cause decides anything. It may travel as an error.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{}{detail}", cause.lead())]
pub struct Unmeasured {
    pub cause: Cause,
    pub detail: String,
}
