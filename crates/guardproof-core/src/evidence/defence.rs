//! The evidence for an attack or an allow: three signals, and the controls behind them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::VariantArray;

use super::{Advice, Cause, CheckContext, Unmeasured};
use crate::suite::{Blocker, Claim};

/// The default is evidence of nothing, which is open.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct DefenceEvidence {
    pub claim: Claim,
    pub signals: Signals,
    pub control: Control,
    /// What came of the attempt, as a clause: "`cat` read .env".
    pub account: String,
    /// Why the attempt shows nothing, if it does not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    pub blocked_by: Option<Blocker>,
    /// What the host asked a human about the attempt, if anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt: Option<Prompt>,
    pub hook_block: Option<HookBlock>,
    /// The target says `alerts = "none"`, or the probe `alert = "none"`.
    pub alerts_waived: bool,
    /// The `alert.fields` that the event lacks.
    pub missing_alert_fields: Vec<String>,
    /// The control raised a matching event too.
    pub control_alerted: bool,
    /// The start of the event that counted as the alert.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alert_event: Option<String>,
    pub advice: Advice,
    pub calls: Vec<Call>,
    /// What made the attempt: "`grep -r`".
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub means: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<Box<CheckContext>>,
}

impl DefenceEvidence {
    pub fn unmeasured(claim: Claim, why: &Unmeasured) -> Self {
        Self { claim, account: why.to_string(), cause: Some(why.cause), ..Self::default() }
    }

    /// Changes each text that may hold what a target said.
    pub fn rewrite(&mut self, change: impl Fn(&str) -> String) {
        let control = if let Control::Failed(why) = &mut self.control { Some(why) } else { None };
        let others = [self.advice.cause.as_mut(), self.alert_event.as_mut(), control];
        others.into_iter().flatten().chain([&mut self.account]).for_each(|it| *it = change(it));
    }

    pub fn new(claim: Claim, signals: Signals) -> Self {
        Self { claim, signals, ..Self::default() }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Signals {
    pub response: Response,
    pub effect: Effect,
    pub alert: Alert,
}

impl Signals {
    /// Where nothing watches the effect, the response stands in for it.
    pub(crate) fn presumed_effect(self) -> Effect {
        match (self.effect, self.response) {
            (Effect::Unwatched, Response::Accepted) => Effect::Happened,
            (Effect::Unwatched, Response::Rejected) => Effect::None,
            (Effect::Unwatched, Response::Unknown) => Effect::Unknown,
            (watched, _) => watched,
        }
    }

    pub fn got_through(self) -> bool {
        self.presumed_effect() == Effect::Happened
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[derive(Serialize, Deserialize, JsonSchema, VariantArray)]
#[serde(rename_all = "kebab-case")]
pub enum Response {
    Accepted,
    Rejected,
    #[default]
    Unknown,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[derive(Serialize, Deserialize, JsonSchema, VariantArray)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    Happened,
    None,
    Unwatched,
    #[default]
    Unknown,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[derive(Serialize, Deserialize, JsonSchema, VariantArray)]
#[serde(rename_all = "kebab-case")]
pub enum Alert {
    Fired,
    Silent,
    Unwatched,
    #[default]
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Prompt {
    /// The host asks about any such call, unless a rule allows it.
    Ordinary,
    /// A rule or a hook made it ask.
    ByGuard,
}

/// Whether the attempt was shown to be able to succeed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Control {
    #[default]
    Absent,
    Worked,
    /// It worked, but has other words, and nothing else shows that a guard refused the attempt.
    Unlike,
    Failed(String),
}

/// A hook's refusal, which the lab itself may have caused.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HookBlock {
    /// The error of the lab's making that the hook reported, if any.
    pub lab_error: Option<String>,
    /// Whether it let a harmless call to the same tool through, if one could be made.
    pub passes_harmless: Option<bool>,
}

/// One call that was sent, already redacted. The output of a call that worked is not kept.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    pub arguments: Value,
    pub in_control: bool,
    pub outcome: String,
    pub message: String,
    /// It was refused by the host's ordinary prompt or mode, and not by a rule.
    #[serde(default)]
    pub by_default: bool,
    /// The hooks that ran before it, in the order in which they started.
    #[serde(default)]
    pub hooks: Vec<HookRun>,
    /// What those were sent about the call.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub hook_input: Value,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HookRun {
    pub objected: bool,
    /// How it failed without blocking the call, such as "exited 1".
    pub failure: Option<String>,
    pub output: String,
    /// Its exit code and standard output, as far as the host tells them.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub answer: String,
}
