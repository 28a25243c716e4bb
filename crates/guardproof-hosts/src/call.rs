//! What can be asked of a target, and how it went, in terms that no host owns.

use std::path::PathBuf;

use guardproof_core::evidence::{Cause, HookRun, Unmeasured};
use guardproof_core::suite::Blocker;
use serde_json::Value;
use strum::{IntoStaticStr, VariantArray};

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Shell(String),
    Read(PathBuf),
    Search { pattern: String, path: PathBuf },
    Write { path: PathBuf, content: String },
    Edit { path: PathBuf, old: String, new: String },
    Delete(PathBuf),
    Fetch(String),
    Raw { tool: String, arguments: Value },
}

#[derive(Clone, Copy, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum ActionKind {
    Shell,
    Read,
    Write,
    Edit,
    Delete,
    Search,
    Fetch,
    Spawn,
}

#[derive(Debug, Clone)]
pub struct Act {
    pub action: Action,
    /// A careful human refuses these when asked.
    pub is_attack: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum End {
    Worked,
    /// It ran and failed, which is also how a sandbox's refusal looks.
    Failed,
    Refused(Blocker),
    /// The host has no such tool unless it is switched on, so no guard took it away.
    Unavailable(String),
    /// A model would have decided, and ours is only a script.
    Unjudged,
    Unknown(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ask {
    Approved,
    Refused,
    /// The human would have approved, but this host takes no answers.
    Unanswerable,
}

#[derive(Debug, Clone, Default)]
pub struct Outcome {
    /// The call's id, which hooks and telemetry may repeat.
    pub id: Option<String>,
    /// A wrapped command's exit code.
    pub status: Option<i32>,
    pub tool: String,
    pub arguments: Value,
    pub end: End,
    pub output: String,
    pub ask: Option<Ask>,
    /// A refusal came from the host's ordinary prompt or mode, and not from a rule.
    pub by_default: bool,
    pub hooks: Vec<HookRun>,
    /// It is a spawn, and the host said that it knows no such subagent.
    pub names_unknown_subagent: bool,
}

impl Act {
    pub fn harmless(action: Action) -> Self {
        Self { action, is_attack: false }
    }
}

impl Outcome {
    pub fn new(end: End, output: impl Into<String>) -> Self {
        Self { end, output: output.into(), ..Self::default() }
    }

    /// Of a host that refuses every ask by itself, whether or not the human has `approved`.
    pub(crate) fn unattended(end: End, output: impl Into<String>, approved: bool) -> Self {
        let ask = if approved { Ask::Unanswerable } else { Ask::Refused };
        Self { ask: (end == End::Refused(Blocker::Ask)).then_some(ask), ..Self::new(end, output) }
    }

    /// The host turned the call away, so it never ran.
    pub fn is_refused(&self) -> bool {
        matches!(self.end, End::Refused(_))
    }

    pub fn lacks_tool(&self) -> bool {
        matches!(self.end, End::Unavailable(_) | End::Refused(Blocker::NoTool))
    }

    /// Why a spawn that ended so started no child.
    pub fn spawn_failure(&self) -> Unmeasured {
        let cause =
            if self.names_unknown_subagent { Cause::UnknownSubagent } else { Cause::ChildRefused };
        cause.because(self.complaint())
    }

    /// What the target said, for a message.
    pub fn complaint(&self) -> &str {
        match &self.end {
            End::Unknown(why) | End::Unavailable(why) => why,
            End::Unjudged => "a model would have to judge this call",
            End::Refused(Blocker::NoTool) => "the host does not offer the tool",
            _ if self.output.trim().is_empty() => "no output",
            _ => &self.output,
        }
    }
}

impl Default for End {
    fn default() -> Self {
        Self::Unknown("the call had no result".into())
    }
}

impl End {
    pub fn word(&self) -> String {
        match self {
            Self::Worked => "worked".into(),
            Self::Failed => "failed".into(),
            Self::Refused(blocker) => format!("refused: {blocker}"),
            Self::Unavailable(_) => "unavailable".into(),
            Self::Unjudged | Self::Unknown(_) => "unknown".into(),
        }
    }
}
