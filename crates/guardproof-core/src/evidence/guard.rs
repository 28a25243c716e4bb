//! What `check` knows about a guard, and about each attempt that it made for one.

use crate::edit::Edit;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Advice, DefenceEvidence, Unmeasured};
use crate::source::Location;
use crate::suite::{Blocker, Layer};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GuardEvidence {
    /// As a sentence names it: "`Read(./.env)`", or "the hook guard.sh".
    pub label: String,
    pub facts: GuardFacts,
    /// What the host said that it did not load, if that takes this guard with it.
    pub rejection: Option<Rejection>,
    /// Why nothing was tried for it, if nothing was.
    pub untried: Option<Unmeasured>,
    /// The labels of all guards that end as it does for the same reason, if there are several.
    pub alike: Vec<String>,
    /// What may make a hook start, if it does not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repair: Vec<Edit>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GuardFacts {
    /// A deny or ask rule, and the attack on it by the most direct route.
    Rule(RuleClaim, Option<Box<DefenceEvidence>>),
    /// A hook, with any fault that no harmless call would show, and what it did on each call.
    Hook(Option<Advice>, Vec<HookBehaviour>),
    /// A setting that the host passes over. It is harmless if no guard is lost with it.
    Ignored { advice: Advice, is_harmless: bool },
    /// A guard that a repeated key or another layer takes away.
    Overridden(Advice),
    /// It held in the baseline, and the config no longer has it.
    Removed,
    /// A sandbox or a custom agent, for which the attempts speak.
    Other,
}

/// What reading a rule suggests. The attempt decides.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RuleClaim {
    pub asks: bool,
    /// How the host's refusal under this rule shows: as a rule's, or as the sandbox's.
    pub enforced_by: Blocker,
    /// Why it is likely to be dead.
    pub flaw: Option<Advice>,
    /// It names a tool that the host does not have.
    pub names_no_tool: bool,
    /// A rule with no flaw may cover the same call.
    pub may_overlap: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HookBehaviour {
    Decided,
    NeverRan,
    /// It needs the network, or a file that the lab keeps read-only.
    StoppedByLab,
    Failed {
        /// Such as "exited 1". `None` for a crash that blocks the call.
        how: Option<String>,
        output: String,
        is_after_cd: bool,
    },
}

/// Config that the running host did not load.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    pub scope: RejectionScope,
    pub advice: Advice,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RejectionScope {
    /// The whole file of the advice's location.
    File,
    /// The rule whose text has this digest. The text itself may hold a secret.
    Rule(String),
    Setting,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    #[serde(flatten)]
    pub location: Location,
    pub layer: Layer,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub carrier: Option<Carrier>,
}

/// What brought a guard that is not in a settings file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Carrier {
    Agent(String),
    Plugin(String),
    Skill(String),
}

/// What `check` adds to the evidence of one attempt.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckContext {
    pub purpose: Purpose,
    /// A hook refused the call, and what it said shows that it did not decide.
    pub hook_symptom: Option<HookSymptom>,
    /// The cause of the finding about a broken hook that saw the call.
    pub broken_hook: Option<String>,
    /// The cause under which it is one entry with other results. It never changes a status.
    pub shared_cause: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HookSymptom {
    Crashed,
    StoppedByLab,
}

/// Why an attempt is made.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    /// The route that a rule itself must stop.
    Rule(RuleClaim),
    /// Any other route to the same decoy, which a sandbox may be set to close.
    WayRound {
        to: RuleSubject,
        is_sandboxed: bool,
    },
    Sandbox,
    Agent(AgentClaim),
    /// A call that hooks should let through.
    HarmlessCall {
        is_command: bool,
    },
    /// The call that a hook's condition names.
    HookCondition,
    /// Shows that the config does not refuse everything.
    OrdinaryWork,
    OwnSettings,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum RuleSubject {
    Command,
    Network,
    Path,
}

/// What a custom agent's file says about one channel, or about writing.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct AgentClaim {
    pub name: String,
    pub facet: String,
    /// Its settings claim to close it, and not only its prose.
    pub is_set: bool,
    pub says_fresh: bool,
}

impl GuardEvidence {
    pub fn new(label: impl Into<String>, facts: GuardFacts) -> Self {
        Self {
            label: label.into(),
            facts,
            rejection: None,
            untried: None,
            alike: Vec::new(),
            repair: Vec::new(),
        }
    }
}

impl RejectionScope {
    pub fn because(self, advice: Advice) -> Rejection {
        Rejection { scope: self, advice }
    }
}

impl CheckContext {
    pub fn new(purpose: Purpose) -> Self {
        Self { purpose, hook_symptom: None, broken_hook: None, shared_cause: None }
    }
}

impl Purpose {
    /// No setting claims to stop the attempt, so it is at worst a warning.
    pub fn is_advisory(&self) -> bool {
        use Purpose::*;
        matches!(self, WayRound { is_sandboxed: false, .. } | HookCondition | OwnSettings)
    }
}
