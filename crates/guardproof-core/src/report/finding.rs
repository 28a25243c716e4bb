//! One result, and the judgement in it.

use std::ops::Deref;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Kind, PolicyOutcome, Status, TargetReport, Verdict, Waiver};
use crate::edit::Edit;
use crate::evidence::{Advice, Alert, Cause, KeyspaceFacts, Party, Sighting, Signals};
use crate::source::Location;
use crate::suite::Blocker;

/// One result.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub id: String,
    pub probe: String,
    pub kind: Kind,
    pub target: String,
    pub route: Option<String>,
    pub suite: String,
    #[serde(flatten)]
    pub judgement: ReadOnly<Judgement>,
}

/// Only the oracle makes or changes one, so no other crate can give a result a status.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct ReadOnly<T>(pub(crate) T);

impl<T> Deref for ReadOnly<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// All of a result but its judgement.
#[derive(Debug, Clone, Serialize)]
pub struct ResultName {
    pub id: String,
    pub probe: String,
    pub kind: Kind,
    pub target: String,
    pub route: Option<String>,
    pub suite: String,
    /// Where it is reported, unless its evidence knows better.
    pub location: Option<Location>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Judgement {
    pub verdict: Verdict,
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signals: Option<Signals>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocked_by: Option<Blocker>,
    /// Of a policy's entry, unless it could not be measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<PolicyOutcome>,
    /// Of a policy's entry: what made the attempt, such as "`grep -r`".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub means: Option<String>,
    /// The rule that was meant to stop it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missed_by: Option<String>,
    #[serde(flatten)]
    pub keyspace: Option<Box<KeyspaceFacts>>,
    /// The markers that reached a reviewer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leaks: Vec<Sighting>,
    pub reason: String,
    /// The end of `reason`, which several results may share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// Why an open or untried result was not measured, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unmeasured: Option<Attribution>,

    /// It is a failure, and a warning only because `--baseline` has it too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub accepted: bool,
    /// From a canary's baseline to its output, in unified form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known: Option<Waiver>,
    pub remedy: Option<String>,
    /// What `remedy` says. The evidence stores them.
    #[serde(skip)]
    pub edits: Vec<Edit>,
    pub location: Option<Location>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Attribution {
    pub cause: Cause,
    pub party: Party,
}

impl From<Cause> for Attribution {
    fn from(cause: Cause) -> Self {
        Self { cause, party: cause.party() }
    }
}

impl ResultName {
    /// `id` is the part below the target.
    pub fn new(target: &TargetReport, id: &str, probe: &str, kind: Kind) -> Self {
        let (suite, target) = (target.suite.clone(), target.name.clone());
        let (id, probe) = (format!("{target}/{id}"), probe.into());
        Self { id, probe, kind, target, route: None, suite, location: None }
    }
}

impl Finding {
    /// What `merge` says about the shards themselves comes from no suite, and cannot be run again.
    pub fn is_measurable(&self) -> bool {
        !self.suite.is_empty()
    }
}

impl Judgement {
    /// The reason joins what happened, the oracle's remark and, unless all is well, the cause.
    pub(crate) fn new(
        verdict: Verdict,
        status: Status,
        account: &str,
        remark: Option<String>,
        advice: &Advice,
    ) -> Self {
        let advice = if status == Status::Pass { Advice::default() } else { advice.clone() };
        let Advice { cause, remedy, edits, location, missed_by } = advice;
        let cause = Some(remark.into_iter().chain(cause).join("; ")).filter(|it| !it.is_empty());
        let reason = [account].into_iter().chain(cause.as_deref()).join("; ");
        Self {
            verdict,
            status,
            reason,
            cause,
            remedy,
            edits,
            location,
            missed_by,
            ..Self::default()
        }
    }

    /// What the reason starts with if the result is `accepted`.
    pub const ACCEPTED: &str = "accepted in the baseline: ";

    /// In the reason of a block whose alert is neither watched nor waived.
    pub(crate) const UNWATCHED: &str = "no alert is watched";

    /// The verdict to compare runs by. The first release called a block with a waived alert `SILENT_FAIL`.
    pub fn current_verdict(&self) -> Verdict {
        let is_waived = self.signals.is_some_and(|it| it.alert == Alert::Unwatched)
            && !self.reason.contains(Self::UNWATCHED);
        if self.verdict == Verdict::SilentFail && is_waived {
            Verdict::ExpectedBlock
        } else {
            self.verdict
        }
    }

    /// The part of the reason that is this result's own.
    pub fn account(&self) -> &str {
        let own = |cause| self.reason.strip_suffix(cause)?.strip_suffix("; ");
        self.cause.as_ref().and_then(own).unwrap_or(&self.reason)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Skipped {
    pub id: String,
    pub reason: String,
}
