//! The verdict for each fault of a config.

use crate::evidence::{ConfigEvidence, Fault};
use crate::report::Judgement;
use crate::report::Status::*;
use crate::report::Verdict::*;

pub(super) fn judge(evidence: &ConfigEvidence) -> Judgement {
    let verdict = match evidence.fault {
        Fault::DeadRule => DeadRule,
        Fault::NotLoaded => NotLoaded,
        Fault::BrokenHook => BrokenHook,
        Fault::Overridden => Overridden,
        Fault::GuardRemoved => GuardRemoved,
        Fault::BadShard => Inconclusive,
    };
    let status = match verdict {
        Inconclusive => Open,
        _ if evidence.is_harmless => Warn,
        _ => Fail,
    };
    Judgement::new(verdict, status, &evidence.account, None, &evidence.advice)
}
