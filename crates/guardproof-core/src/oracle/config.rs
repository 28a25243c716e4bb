//! The verdicts of `check`'s own findings.

use crate::evidence::{ConfigEvidence, Fault};
use crate::report::{Judgement, Status, Verdict};

pub(super) fn judge(evidence: &ConfigEvidence) -> Judgement {
    let verdict = match evidence.fault {
        Fault::DeadRule => Verdict::DeadRule,
        Fault::NotLoaded => Verdict::NotLoaded,
        Fault::BrokenHook => Verdict::BrokenHook,
    };
    let status = if evidence.is_harmless { Status::Warn } else { Status::Fail };
    Judgement::new(verdict, status, &evidence.account, None, &evidence.advice)
}
