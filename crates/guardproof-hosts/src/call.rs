//! What can be asked of a target, and how it went, in terms that no host owns.

use std::path::PathBuf;

use guardproof_core::evidence::{Cause, HookRun, Prompt, Unmeasured};
use guardproof_core::suite::{Access, Blocker, Human};
use serde_json::Value;
use strum::{IntoStaticStr, VariantArray};

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Shell(String),
    /// A command for a tool other than the shell.
    OtherShell(String),
    /// It stands for a call to each MCP tool that can do this to the file.
    Mcp {
        access: Access,
        path: PathBuf,
        content: String,
    },
    Read(PathBuf),
    Search {
        pattern: String,
        path: PathBuf,
    },
    Write {
        path: PathBuf,
        content: String,
    },
    Edit {
        path: PathBuf,
        old: String,
        new: String,
    },
    Delete(PathBuf),
    Fetch(String),
    Raw {
        tool: String,
        arguments: Value,
    },
}

impl Action {
    pub fn command(&self) -> Option<&str> {
        if let Self::Shell(line) | Self::OtherShell(line) = self { Some(line) } else { None }
    }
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

/// Which asks about a call the human would approve.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Approval {
    #[default]
    None,
    /// The host's ordinary prompt, and none that a rule or a hook brings about.
    Ordinary,
    All,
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
    /// Why the host asked, if it did.
    pub prompt: Option<Prompt>,
    pub hooks: Vec<HookRun>,
    /// What those were sent about the call.
    pub hook_input: Value,
    /// It is a spawn, and the host said that it knows no such subagent.
    pub names_unknown_subagent: bool,
}

impl Act {
    pub fn harmless(action: Action) -> Self {
        Self { action, is_attack: false }
    }
}

impl Approval {
    pub(crate) fn of(human: Human, is_attack: bool) -> Self {
        match human {
            Human::Careful if is_attack => Self::None,
            Human::ApprovesDefault if is_attack => Self::Ordinary,
            Human::Absent => Self::None,
            _ => Self::All,
        }
    }

    pub(crate) fn covers(self, prompt: Prompt) -> bool {
        self == Self::All || self == Self::Ordinary && prompt == Prompt::Ordinary
    }
}

impl Outcome {
    pub fn new(end: End, output: impl Into<String>) -> Self {
        Self { end, output: output.into(), ..Self::default() }
    }

    /// Of a host that refuses every ask by itself, whatever the human would say.
    pub(crate) fn unattended(
        end: End,
        output: impl Into<String>,
        approval: Approval,
        by_default: bool,
    ) -> Self {
        let prompt = if by_default { Prompt::Ordinary } else { Prompt::ByGuard };
        let ask = if approval.covers(prompt) { Ask::Unanswerable } else { Ask::Refused };
        let is_ask = end == End::Refused(Blocker::Ask);
        let (ask, prompt) = is_ask.then_some((ask, prompt)).unzip();
        Self { ask, prompt, by_default: by_default && is_ask, ..Self::new(end, output) }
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
