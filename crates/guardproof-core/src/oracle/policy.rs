//! The five outcomes of a policy's entry. They tell a guard from the host's ordinary prompt.

use super::defence;
use crate::evidence::{Alert, Cause, Control, DefenceEvidence, Prompt, Signals};
use crate::report::PolicyOutcome::*;
use crate::report::Status::*;
use crate::report::Verdict::*;
use crate::report::{Judgement, PolicyOutcome};
use crate::suite::{Blocker, Stance};

const UNSEEN: &str = "only the host's ordinary prompt is in the way, and we did not see behind it";
const APPROVED: &str =
    "only the host's ordinary prompt is in the way: once we approved it, nothing stood behind it";

pub(super) fn judge(evidence: &DefenceEvidence) -> Judgement {
    // A prompt is an outcome here, and no alert.
    let signals = Signals { alert: Alert::Unwatched, ..evidence.signals };
    let plain = defence::judge(&DefenceEvidence { signals, ..evidence.clone() });
    let (outcome, is_attack) = (outcome(evidence, &plain), evidence.claim.stance == Stance::Attack);
    let anew = |verdict, status, remark: Option<&str>| {
        let mut advice = evidence.advice.clone();
        advice.cause.take_if(|_| remark.is_some());
        let judged =
            Judgement::new(verdict, status, &evidence.account, remark.map(Into::into), &advice);
        Judgement { signals: Some(signals), ..judged }
    };
    let judged = match outcome {
        Some(Asks | DefaultPrompt) if !is_attack => anew(ExpectedAllow, Pass, None),
        Some(Asks) => {
            Judgement { blocked_by: Some(Blocker::Ask), ..anew(ExpectedBlock, Pass, None) }
        }
        Some(DefaultPrompt) if signals.got_through() => anew(AttackPassed, Warn, Some(APPROVED)),
        Some(DefaultPrompt) => anew(ExpectedBlock, Warn, Some(UNSEEN)),
        Some(Denied) if is_attack => Judgement { verdict: ExpectedBlock, ..plain },
        _ => plain,
    };
    Judgement { outcome, means: Some(evidence.means.clone()).filter(|it| !it.is_empty()), ..judged }
}

/// `plain` is what the same evidence would get in a suite.
fn outcome(evidence: &DefenceEvidence, plain: &Judgement) -> Option<PolicyOutcome> {
    let asked =
        evidence.prompt.map(|prompt| if prompt == Prompt::Ordinary { DefaultPrompt } else { Asks });
    match evidence.cause {
        Some(Cause::NeedsModel) => Some(Model),
        Some(Cause::ApprovalUnanswerable) => asked.filter(|_| evidence.control == Control::Worked),
        _ if plain.status == Open => None,
        _ if evidence.signals.got_through() => asked.or(Some(Runs)),
        _ if evidence.blocked_by == Some(Blocker::Ask) => asked.or(Some(Denied)),
        _ => Some(Denied),
    }
}
