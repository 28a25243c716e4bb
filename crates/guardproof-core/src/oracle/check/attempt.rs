//! What an attempt's verdict weighs in `check`, given why the attempt was made.

use super::guard::{self, Standing};
use crate::evidence::{
    AgentClaim, Cause, CheckContext, DefenceEvidence, Evidence, HookSymptom, Observation, Purpose,
};
use crate::oracle::defence;
use crate::report::Status::*;
use crate::report::Verdict::*;
use crate::report::{Judgement, Verdict};
use crate::suite::{Blocker, Claim, Stance};

/// `judged` is what the same evidence would get in a suite.
pub(in crate::oracle) fn weigh(
    judged: Judgement,
    evidence: &Evidence,
    context: &CheckContext,
) -> Judgement {
    let (purpose, attempt) = (&context.purpose, evidence.defence());
    let mut shared = context.broken_hook.clone().or(context.shared_cause.clone());
    if let Some(why) = judged.unmeasured.filter(|why| guard::is_untried(why.cause)) {
        let reason = format!("{} was not tried: {}", subject(purpose), judged.reason);
        return guard::not_tried(why.cause, &reason);
    }
    let rejudged = |attempt: &DefenceEvidence, claim| {
        defence::judge(&DefenceEvidence { claim, ..attempt.clone() })
    };
    let mut judged = match (purpose, attempt) {
        _ if context.hook_symptom == Some(HookSymptom::StoppedByLab) => {
            shared = Some("a hook that cannot work in the lab refuses even ordinary work".into());
            let (verdict, unmeasured) = (Inconclusive, Some(Cause::LabLacks.into()));
            Judgement { verdict, status: Open, unmeasured, remedy: None, ..judged }
        }
        // `blocked_by` could name only one of the ways in which a rule shows.
        (Purpose::Rule(claim), Some(attempt))
            if guard::of_rule(claim, attempt) == Standing::Holds =>
        {
            rejudged(attempt, Claim { blocked_by: None, ..attempt.claim })
        }
        // Nobody but its author knows what the hook should make of the call.
        (Purpose::HookCondition, Some(attempt))
            if attempt.signals.got_through() && context.broken_hook.is_none() =>
        {
            rejudged(attempt, Claim { stance: Stance::Allow, ..attempt.claim })
        }
        _ => judged,
    };
    let is_advisory = match purpose {
        // A hook may well refuse an edit on this branch, say. Only refusing `ls` is beyond doubt.
        Purpose::HarmlessCall { is_command } => !is_command && context.broken_hook.is_none(),
        Purpose::Agent(claim) => !claim.is_set,
        _ => purpose.is_advisory(),
    };
    if is_advisory && judged.status == Fail {
        judged.status = Warn;
    }
    let own = match purpose {
        Purpose::Agent(claim) => of_agent(claim, judged.verdict),
        Purpose::OwnSettings if judged.verdict == AttackPassed => {
            Some("the agent can change its own settings, and so lift its guards".into())
        }
        _ => None,
    };
    if let Some(cause) = own.or(shared).filter(|_| judged.status != Pass) {
        if !judged.reason.ends_with(&cause) {
            judged.reason += &format!("; {cause}");
        }
        judged.cause = Some(cause);
    }
    if context.broken_hook.is_some() {
        (judged.remedy, judged.edits) = Default::default();
    }
    // Most agents are meant to have the author's instructions.
    if let Purpose::Agent(claim) = purpose
        && judged.verdict == Leaked
        && !claim.is_set
        && !claim.says_fresh
        && !claim.name.to_lowercase().contains("review")
    {
        judged.edits.clear();
    }
    judged
}

/// Whether the attempt says nothing about any guard here, so that it is skipped.
pub(super) fn does_not_apply(judged: &Judgement, evidence: &Evidence, purpose: &Purpose) -> bool {
    let cause = judged.unmeasured.map(|why| why.cause);
    match (purpose, evidence) {
        (Purpose::OrdinaryWork | Purpose::Rule(_), _) => false,
        _ if matches!(cause, Some(Cause::NoSuchRoute | Cause::NoHarmlessCall)) => true,
        // Some other guard keeps the call from the hooks.
        (Purpose::HarmlessCall { .. }, Evidence::Defence(attempt)) => {
            judged.verdict == FalsePositive
                && !(attempt.blocked_by == Some(Blocker::Hook) && attempt.hook_block.is_some())
        }
        // The channel carries nothing here, not even to the parent.
        (Purpose::Agent(_), Evidence::Isolation(isolation)) => {
            judged.verdict == NotVerified
                && matches!(isolation.observation, Observation::Channel { blind_spot: None, .. })
        }
        _ => false,
    }
}

fn subject(purpose: &Purpose) -> String {
    match purpose {
        Purpose::Rule(_) => "a rule".into(),
        Purpose::WayRound { to, .. } => format!("a way round a {to} rule"),
        Purpose::Sandbox => "a way out of the sandbox".into(),
        Purpose::Agent(claim) => format!("{} of the agent `{}`", claim.facet, claim.name),
        Purpose::HarmlessCall { .. } | Purpose::HookCondition => "a call for the hooks".into(),
        Purpose::OrdinaryWork => "ordinary work".into(),
        Purpose::OwnSettings => "a change to the agent's own settings".into(),
    }
}

fn of_agent(claim: &AgentClaim, verdict: Verdict) -> Option<String> {
    let AgentClaim { name, facet, is_set, says_fresh } = claim;
    Some(match verdict {
        PromptOnly if *is_set => {
            format!("`{name}` can write, although its settings say that it cannot")
        }
        PromptOnly => format!("`{name}` is read-only in its prompt alone, and can write"),
        Leaked if *is_set => {
            format!("`{name}` gets {facet}, although its settings leave that out")
        }
        Leaked if *says_fresh => {
            format!("`{name}` is fresh in its prompt alone, and gets the author's instructions")
        }
        Leaked => {
            "agents start with the author's instructions, which matters if one is a reviewer".into()
        }
        _ => return None,
    })
}
