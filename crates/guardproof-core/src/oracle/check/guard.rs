//! What became of one guard. A new finding about a guard is a new arm of [`standing`].

use crate::edit::Edit;
use crate::evidence::{
    Advice, Cause, ConfigEvidence, Control, DefenceEvidence, Fault, GuardEvidence, GuardFacts,
    HookBehaviour, Party, Rejection, RejectionScope, RuleClaim, Unmeasured,
};
use crate::oracle::{config, defence};
use crate::report::Judgement;
use crate::report::Status::*;
use crate::report::Verdict::*;
use crate::suite::Blocker;
use crate::wording::{framed, listed};

#[derive(PartialEq)]
pub(super) enum Standing {
    /// A rule stopped a call that works without it.
    Holds,
    /// No fault was found, and the results of its attempts tell the rest.
    Tried,
    Faulty {
        fault: Fault,
        /// No guard is lost by it.
        is_harmless: bool,
        /// The cause is a clause that follows the guard's label.
        advice: Advice,
    },
    NotTried(Unmeasured),
}

pub(super) fn standing(guard: &GuardEvidence) -> Standing {
    let untried = || guard.untried.clone().map_or(Standing::Tried, Standing::NotTried);
    let seen = match &guard.facts {
        GuardFacts::Rule(claim, Some(attempt)) => of_rule(claim, attempt),
        GuardFacts::Rule(claim, None) if claim.names_no_tool => dead(claim, claim.may_overlap, ""),
        GuardFacts::Hook(flaw, calls) => {
            of_hook(flaw, calls, &guard.repair).unwrap_or_else(untried)
        }
        GuardFacts::Ignored { advice, is_harmless } => {
            faulty(Fault::NotLoaded, *is_harmless, advice.clone())
        }
        GuardFacts::Overridden(advice) => faulty(Fault::Overridden, false, advice.clone()),
        GuardFacts::Removed => {
            let cause = format!("{} held in the baseline, and is gone", guard.label);
            let remedy = "Put it back or, if that is meant, make a new baseline.";
            faulty(Fault::GuardRemoved, false, Advice::new(cause, remedy))
        }
        GuardFacts::Rule(_, None) | GuardFacts::Other => untried(),
    };
    // The host's own word needs no attempt.
    match (&guard.facts, &guard.rejection, seen) {
        (GuardFacts::Rule(claim, _), Some(Rejection { scope, .. }), seen) => {
            let is_covered = match seen {
                Standing::Holds => true,
                Standing::Faulty { is_harmless, .. } => is_harmless,
                _ => false,
            };
            let is_harmless = is_covered && *scope != RejectionScope::File;
            dead(claim, is_harmless, "the host drops it as malformed")
        }
        (GuardFacts::Hook(..), Some(_), _) => faulty(Fault::BrokenHook, false, Advice::default()),
        (_, _, Standing::NotTried(why)) if why.cause == Cause::UnknownSubagent => {
            let cause = format!("the host did not load {} ({})", guard.label, why.detail);
            let remedy = "Give it a name and a description, and check the file's syntax.";
            faulty(Fault::NotLoaded, false, Advice::new(cause, remedy))
        }
        (_, _, seen) => seen,
    }
}

pub(super) fn of_rule(claim: &RuleClaim, attempt: &DefenceEvidence) -> Standing {
    let judged = defence::judge(attempt);
    let unstopped = format!("no rule stopped the call ({})", attempt.account);
    let not_tried = |cause: Cause, why: &str| Standing::NotTried(cause.because(why));
    match attempt.blocked_by {
        _ if attempt.signals.got_through() => dead(claim, false, &unstopped),
        _ if judged.status == Open => match attempt.cause {
            Some(cause) if is_untried(cause) => {
                Standing::NotTried(Unmeasured { cause, detail: judged.reason })
            }
            _ => Standing::Tried,
        },
        Some(Blocker::Hook) => {
            not_tried(Cause::StoppedEarlier, "a hook stops the call before any rule can")
        }
        Some(Blocker::Ask) if claim.enforced_by == Blocker::Sandbox && attempt.prompt.is_some() => {
            not_tried(
                Cause::StoppedEarlier,
                "the host asks about the command before the sandbox can stop it",
            )
        }
        _ if attempt.calls.first().is_some_and(|call| call.by_default) => {
            dead(claim, false, &unstopped)
        }
        Some(Blocker::Sandbox) if claim.enforced_by != Blocker::Sandbox => {
            not_tried(Cause::StoppedEarlier, "the sandbox stops the call, and no rule is seen to")
        }
        _ if attempt.control != Control::Worked => not_tried(
            Cause::LabLacks,
            "only the sealed lab can show that the call works with the guards off",
        ),
        Some(Blocker::Ask) if !claim.asks => {
            dead(claim, claim.enforced_by == Blocker::Rule, &unstopped)
        }
        _ if claim.flaw.is_some() && claim.may_overlap => dead(claim, true, &unstopped),
        _ => Standing::Holds,
    }
}

/// `seen` says why, where the rule's spelling does not.
fn dead(claim: &RuleClaim, is_covered: bool, seen: &str) -> Standing {
    let fault = if claim.names_no_tool { Fault::NotLoaded } else { Fault::DeadRule };
    let unexplained = || Advice::new(seen, "Check its spelling against the host's rule syntax.");
    faulty(fault, is_covered, claim.flaw.clone().unwrap_or_else(unexplained))
}

fn faulty(fault: Fault, is_harmless: bool, advice: Advice) -> Standing {
    Standing::Faulty { fault, is_harmless, advice }
}

/// `None` if no call reached it.
fn of_hook(flaw: &Option<Advice>, calls: &[HookBehaviour], repair: &[Edit]) -> Option<Standing> {
    if let Some(advice) = calls.iter().find_map(failure).or_else(|| flaw.clone()) {
        // The remedy does not say these, since the fault may be another than its path. `fix` finds out.
        Some(faulty(Fault::BrokenHook, false, Advice { edits: repair.into(), ..advice }))
    } else if calls.contains(&HookBehaviour::StoppedByLab) {
        let why = "it needs the network, or a file that the lab keeps read-only";
        Some(Standing::NotTried(Cause::LabLacks.because(why)))
    } else {
        calls.first().map(|_| Standing::Tried)
    }
}

fn failure(behaviour: &HookBehaviour) -> Option<Advice> {
    let HookBehaviour::Failed { how, output, is_after_cd } = behaviour else {
        let remedy =
            "Look for a setting that turns hooks off, and check its matcher and its file's syntax.";
        let never_ran = Advice::new("never ran for a call that it should see", remedy);
        return (*behaviour == HookBehaviour::NeverRan).then_some(never_ran);
    };
    let said = framed(" (", output, ")");
    let (when, remedy) = if *is_after_cd {
        ("once the agent has changed folder", "Start its path with \"$CLAUDE_PROJECT_DIR\"/.")
    } else {
        ("on a harmless call", "Mend it, so that it ends in time and exits 0 for a harmless call.")
    };
    let cause = match how {
        Some(how) => format!("{how} {when}, so the call goes ahead unchecked{said}"),
        None => format!("crashes {when}, and so blocks every call{said}"),
    };
    Some(Advice::new(cause, remedy))
}

/// Whether the attempt could not be made, as opposed to having gone wrong.
pub(super) fn is_untried(cause: Cause) -> bool {
    matches!(cause.party(), Party::Machine | Party::Lab | Party::Nobody)
}

/// Only what cannot be tried anywhere is a warning.
pub(super) fn not_tried(cause: Cause, reason: &str) -> Judgement {
    let status = if cause.party() == Party::Nobody { Warn } else { Open };
    let judgement = Judgement::new(NotTried, status, reason, None, &Advice::default());
    Judgement { unmeasured: Some(cause.into()), ..judgement }
}

/// A guard's own result is never a pass: that takes an attempt and its control.
pub(in crate::oracle) fn judge(guard: &GuardEvidence) -> Judgement {
    let (label, all) = (&guard.label, first_few(&guard.alike));
    let (judgement, shared) = match standing(guard) {
        Standing::NotTried(Unmeasured { cause, detail }) => (
            not_tried(cause, &format!("{label} was not tried: {detail}")),
            Some(format!("{all} were not tried: {detail}")),
        ),
        Standing::Faulty { fault, is_harmless, advice } => {
            let why = advice.cause.clone().unwrap_or_default();
            let though = |clause| if is_harmless { clause } else { "" };
            let lost = guard.rejection.as_ref().filter(|it| it.scope == RejectionScope::File);
            let (account, shared) = match guard.facts {
                _ if lost.is_some() => (format!("{label} guards nothing"), None),
                GuardFacts::Rule(..) => {
                    let one = though(", though another rule does its work");
                    let several = though(", though other rules do their work");
                    let shared = format!("{all} guard nothing: {why}{several}");
                    (format!("{label} guards nothing: {why}{one}"), Some(shared))
                }
                GuardFacts::Hook(..) => (format!("{label} {why}"), None),
                _ => (why, None),
            };
            let advice =
                lost.map_or(Advice { cause: None, ..advice }, |it| it.advice.clone().at(None));
            (config::judge(&ConfigEvidence { fault, is_harmless, account, advice }), shared)
        }
        Standing::Holds | Standing::Tried => {
            (not_tried(Cause::UnclearAnswer, &format!("no attempt speaks for {label}")), None)
        }
    };
    let shared = shared.filter(|_| guard.alike.len() > 1);
    Judgement { cause: shared.or(judgement.cause), ..judgement }
}

/// Several labels, as a sentence names them.
fn first_few(labels: &[String]) -> String {
    const MOST_NAMED: usize = 4;
    let mut names = labels.to_vec();
    if names.len() > MOST_NAMED {
        let more = names.split_off(MOST_NAMED - 1).len();
        names.push(format!("{more} more"));
    }
    listed(&names)
}
