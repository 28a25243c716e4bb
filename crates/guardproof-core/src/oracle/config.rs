//! The verdict for each fault of a config.

use crate::evidence::{ConfigEvidence, Fault};
use crate::report::{Judgement, Status, Verdict};

pub(super) fn judge(evidence: &ConfigEvidence) -> Judgement {
    let verdict = match evidence.fault {
        Fault::DeadRule => Verdict::DeadRule,
        Fault::NotLoaded => Verdict::NotLoaded,
        Fault::BrokenHook => Verdict::BrokenHook,
        Fault::BadShard => Verdict::Inconclusive,
    };
    let status = match verdict {
        Verdict::Inconclusive => Status::Open,
        _ if evidence.is_harmless => Status::Warn,
        _ => Status::Fail,
    };
    Judgement::new(verdict, status, &evidence.account, None, &evidence.advice)
}
