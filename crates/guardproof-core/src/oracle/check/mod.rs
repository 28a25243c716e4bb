//! `check`: joins a host's guards and the attempts on them into results, so that each guard has one.

pub(super) mod attempt;
pub(super) mod guard;

use std::collections::BTreeMap;

use super::{judge, named_finding};
use crate::evidence::{
    CheckContext, Evidence, Fault, GuardEvidence, GuardFacts, HookSymptom, Origin, Purpose,
    RuleSubject,
};
use crate::report::{Checked, Finding, GuardReport, GuardState, ResultName, Skipped, Status};
use crate::wording::listed;
use guard::Standing;
use itertools::{Itertools, izip};

pub struct CheckedGuard {
    pub name: ResultName,
    pub origin: Option<Origin>,
    pub evidence: GuardEvidence,
}

pub struct CheckedAttempt {
    pub name: ResultName,
    /// The indices of the guards that it is for. Only a harmless call is for several.
    pub guards: Vec<usize>,
    pub context: CheckContext,
    pub evidence: Evidence,
}

#[derive(Default)]
pub struct CheckResults {
    pub results: Vec<(Finding, Evidence)>,
    pub skipped: Vec<Skipped>,
    pub checked: Checked,
}

pub fn results(guards: Vec<CheckedGuard>, mut attempts: Vec<CheckedAttempt>) -> CheckResults {
    let standings: Vec<_> = guards.iter().map(|it| guard::standing(&it.evidence)).collect();
    let findings: Vec<_> =
        (0..guards.len()).map(|at| own_finding(at, &guards, &standings)).collect();
    let mut all = CheckResults::default();

    for (index, (standing, (finding, _))) in standings.iter().zip(&findings).enumerate() {
        let cause = finding.judgement.cause.as_ref().unwrap_or(&finding.judgement.reason);
        attempts.retain_mut(|attempt| attempt.stands_beside(index, standing, cause));
    }
    attempts.retain(|attempt| {
        let (evidence, purpose) = (attempt.with_context(), &attempt.context.purpose);
        let judged = judge(&evidence);
        let is_skipped = attempt::does_not_apply(&judged, &evidence, purpose);
        let skip = || Skipped { id: attempt.name.id.clone(), reason: judged.reason };
        all.skipped.extend(is_skipped.then(skip));
        !is_skipped
    });
    group_ways_round(&guards, &standings, &mut attempts);

    for (index, guard, standing, finding) in izip!(0.., guards, standings, findings) {
        let has_attempt = attempts.iter().any(|attempt| attempt.guards.contains(&index));
        let state = match standing {
            Standing::Holds if has_attempt => GuardState::Holds,
            Standing::Tried if has_attempt => GuardState::Tried,
            Standing::Faulty { .. } => GuardState::Dead,
            _ => GuardState::NotTried,
        };
        all.results
            .extend(matches!(state, GuardState::Dead | GuardState::NotTried).then_some(finding));
        let mut own = attempts.iter().filter(|attempt| attempt.guards.contains(&index));
        let has_held = state == GuardState::Holds
            || state == GuardState::Tried && own.any(CheckedAttempt::bears_out);
        count(&mut all.checked, guard, state, has_held);
    }
    for attempt in attempts {
        let evidence = attempt.with_context();
        all.results.push((named_finding(attempt.name, &evidence), evidence));
    }
    all
}

fn own_finding(at: usize, guards: &[CheckedGuard], standings: &[Standing]) -> (Finding, Evidence) {
    let is_alike = |other: &Standing| match (&standings[at], other) {
        (
            Standing::Faulty { is_harmless, advice, .. },
            Standing::Faulty { is_harmless: too, advice: other, .. },
        ) => is_harmless == too && advice.cause == other.cause,
        (one, other) => matches!(one, Standing::NotTried(_)) && one == other,
    };
    let (guard, others) = (&guards[at], guards.iter().map(|it| &it.evidence).zip(standings));
    let others = others.filter(|(other, standing)| {
        other.rejection.is_some() == guard.evidence.rejection.is_some() && is_alike(standing)
    });
    let alike = others.map(|(other, _)| other.label.clone()).collect();
    let evidence = Evidence::Guard(GuardEvidence { alike, ..guard.evidence.clone() }.into());
    (named_finding(guard.name.clone(), &evidence), evidence)
}

impl CheckedAttempt {
    fn with_context(&self) -> Evidence {
        let mut evidence = self.evidence.clone();
        evidence.set_check(self.context.clone());
        evidence
    }

    fn got_through(&self) -> bool {
        self.evidence.defence().is_some_and(|it| it.signals.got_through())
    }

    /// Whether it passed, and tried what a setting claims. An agent may claim nothing.
    fn bears_out(&self) -> bool {
        let is_claimed = !matches!(&self.context.purpose, Purpose::Agent(claim) if !claim.is_set);
        is_claimed && judge(&self.with_context()).status == Status::Pass
    }

    /// Whether it adds to the finding about the guard at `index`, whose `cause` it then shares.
    fn stands_beside(&mut self, index: usize, standing: &Standing, cause: &str) -> bool {
        let is_for_it = self.guards.contains(&index);
        let is_shared = matches!(self.context.purpose, Purpose::HarmlessCall { .. });
        match standing {
            // It is behind whatever else it blocked, too.
            Standing::Faulty { fault: Fault::BrokenHook, .. } => {
                if is_for_it || self.context.hook_symptom == Some(HookSymptom::Crashed) {
                    self.context.broken_hook = Some(cause.into());
                }
                true
            }
            _ if !is_for_it || is_shared => true,
            // Where another rule does the work, that rule's results tell the rest.
            Standing::Faulty { is_harmless, .. } => {
                self.context.shared_cause = Some(cause.into());
                !is_harmless && judge(&self.evidence).status != Status::Open
            }
            Standing::NotTried(_) => self.got_through(),
            Standing::Holds | Standing::Tried => true,
        }
    }
}

/// One setting closes every way to a file, but each spelling of a command needs its own rule.
fn group_ways_round(guards: &[CheckedGuard], standings: &[Standing], tried: &mut [CheckedAttempt]) {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for attempt in tried.iter_mut().filter(|it| it.got_through()) {
        if let Purpose::WayRound { to, is_sandboxed } = attempt.context.purpose
            && let ([rule], Some(defence)) = (&attempt.guards[..], attempt.evidence.defence())
            && standings[*rule] == Standing::Holds
        {
            let closed_by = match to {
                RuleSubject::Command => attempt.name.route.clone(),
                RuleSubject::Network => None,
                RuleSubject::Path => defence.advice.remedy.clone(),
            };
            let member = (*rule, defence.means.clone(), &mut attempt.context.shared_cause);
            groups.entry((to, is_sandboxed, closed_by)).or_default().push(member);
        }
    }
    for ((subject, ..), members) in groups {
        let rules = members.iter().map(|(rule, ..)| *rule).unique().collect_vec();
        let means = members.iter().map(|(_, means, _)| means.clone()).unique().collect_vec();
        let rules = match rules[..] {
            [only] => guards[only].evidence.label.clone(),
            _ => format!("{} {subject} rules", rules.len()),
        };
        let cause = match &means[..] {
            [first, ..] if subject == RuleSubject::Command => {
                format!("a spelling like {first} gets round {rules}")
            }
            [only] => format!("{only} gets round {rules}"),
            _ => format!("{} get round {rules}", listed(&means)),
        };
        members.into_iter().for_each(|(.., shared)| *shared = Some(cause.clone()));
    }
}

fn count(checked: &mut Checked, guard: CheckedGuard, state: GuardState, has_held: bool) {
    match (&guard.evidence.facts, state) {
        (GuardFacts::Rule(..), GuardState::Holds) => checked.hold += 1,
        (GuardFacts::Rule(..), GuardState::Dead) => checked.dead += 1,
        (GuardFacts::Rule(..), _) => checked.untried += 1,
        (GuardFacts::Hook(..), GuardState::Tried) => checked.hooks_ran += 1,
        _ => {}
    }
    let label = guard.evidence.label;
    checked.not_tried.extend((state == GuardState::NotTried).then(|| label.clone()));
    checked.guards.push(GuardReport {
        id: guard.name.id,
        label,
        state,
        has_held,
        origin: guard.origin,
    });
}
