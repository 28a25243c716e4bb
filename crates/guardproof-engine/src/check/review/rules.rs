//! Rules: which hold, which are dead, and the ways round those that hold.

use std::collections::BTreeMap;
use std::mem::discriminant;

use guardproof_core::evidence::{Advice, DefenceEvidence, Effect, Fault};
use guardproof_core::report::Status;
use guardproof_core::suite::Blocker;
use guardproof_hosts::guards::{ExampleCall, Guard, GuardKind, Rule};

use super::{Review, Row};
use crate::check::draft::Role;

enum Standing {
    Holds,
    /// Another rule stops what it was meant to.
    Covered,
    /// Nothing stops it, or only the host's ordinary prompt does.
    Dead,
    /// Something else stopped the call before any rule could.
    Unseen(&'static str),
    Open,
}

#[derive(Clone, Copy)]
struct Dead<'a> {
    index: usize,
    promise: &'a Guard,
    rule: &'a Rule,
    is_covered: bool,
}

impl Dead<'_> {
    fn shares_cause(&self, other: &Self) -> bool {
        let cause = |dead: &Self| dead.rule.flaw.as_ref().and_then(|flaw| flaw.cause.clone());
        cause(self).is_some() && cause(self) == cause(other) && self.is_covered == other.is_covered
    }
}

/// Two rules or more, as a sentence names them.
fn listed(rules: &[&str]) -> String {
    const MOST_NAMED: usize = 4;
    let mut names: Vec<_> = rules.iter().map(|rule| format!("`{rule}`")).collect();
    if names.len() > MOST_NAMED {
        let more = names.split_off(MOST_NAMED - 1).len();
        names.push(format!("{more} more"));
    }
    let last = names.pop().unwrap_or_default();
    format!("{} and {last}", names.join(", "))
}

fn standing(rule: &Rule, row: &Row, evidence: &DefenceEvidence, has_stand_in: bool) -> Standing {
    let by_default = evidence.calls.first().is_some_and(|call| call.by_default);
    match evidence.blocked_by {
        _ if evidence.signals.got_through() => Standing::Dead,
        _ if row.status() == Status::Open => Standing::Open,
        Some(Blocker::Hook) => Standing::Unseen("a hook stops the call before any rule can"),
        _ if by_default => Standing::Dead,
        Some(Blocker::Sandbox) if rule.enforced_by != Blocker::Sandbox => {
            Standing::Unseen("the sandbox stops the call, and no rule is seen to")
        }
        Some(Blocker::Ask) if !rule.asks && rule.enforced_by == Blocker::Rule => Standing::Covered,
        _ if rule.flaw.is_some() && has_stand_in => Standing::Covered,
        _ => Standing::Holds,
    }
}

impl Review<'_> {
    pub(super) fn rules(&mut self) {
        let rules: Vec<_> = (self.promises())
            .filter_map(|(index, promise)| {
                if let GuardKind::Rule(rule) = &promise.kind {
                    Some((index, promise, rule))
                } else {
                    None
                }
            })
            .collect();
        let (mut holding, mut dead) = (Vec::new(), Vec::new());
        for (index, promise, rule) in &rules {
            let is_alike = |other: &Rule| match (&other.example, &rule.example) {
                (Ok(ExampleCall::Tool(_)), _) => true,
                (one, two) => {
                    one.as_ref().ok().map(discriminant) == two.as_ref().ok().map(discriminant)
                }
            };
            let has_stand_in =
                rules.iter().any(|(_, _, other)| other.flaw.is_none() && is_alike(other));
            let direct = self
                .rows
                .iter()
                .find(|row| row.promise == Some(*index) && row.role == Some(Role::Direct));
            let standing =
                direct.and_then(|row| Some(standing(rule, row, row.defence()?, has_stand_in)));
            let is_dropped = self.is_dropped(promise);
            let mut bury =
                |is_covered| dead.push(Dead { index: *index, promise, rule, is_covered });
            match standing {
                Some(Standing::Holds) if is_dropped => bury(true),
                Some(Standing::Holds) => holding.push((*index, *rule)),
                Some(Standing::Dead) => bury(false),
                Some(Standing::Covered) => bury(true),
                // The host's own word needs no probe.
                _ if is_dropped || self.lost_with(promise).is_some() => bury(false),
                Some(Standing::Unseen(why)) => self.not_tried(*index, Some(why)),
                // The control lacks the project's own agents, so it cannot repeat a call to one.
                Some(Standing::Open) if matches!(rule.example, Ok(ExampleCall::Call(..))) => {
                    self.not_tried(*index, Some("the call works only with the project's config"))
                }
                None if rule.names_no_tool && self.target.host_version.is_some() => {
                    bury(has_stand_in)
                }
                Some(Standing::Open) | None => self.checked.untried += 1,
            }
        }
        for one in &dead {
            self.dead(one, &dead);
        }
        self.checked.hold = holding.len();
        for (index, _) in &holding {
            // `blocked_by` could name only one of the ways in which a rule shows.
            self.rows_of(*index)
                .filter(|row| row.role == Some(Role::Direct))
                .for_each(|row| row.pass());
        }
        self.ways_round(&holding);
    }

    fn not_tried(&mut self, index: usize, why: Option<&str>) {
        self.checked.untried += 1;
        self.rows.retain(|row| row.promise != Some(index));
        self.untried.extend(why.map(|why| (index, why.into())));
    }

    /// Why a rule is dead, where its spelling does not tell.
    fn seen_flaw(&mut self, dead: &Dead) -> Advice {
        let cause = if self.is_dropped(dead.promise) {
            "the host drops it as malformed".into()
        } else {
            let direct = self.rows_of(dead.index).next();
            let seen = direct.map(|row| row.finding.judgement.account().to_owned());
            format!("no rule stopped the call ({})", seen.unwrap_or_default())
        };
        Advice::new(cause, "Check its spelling against the host's rule syntax.")
    }

    fn dead(&mut self, dead: &Dead, all: &[Dead]) {
        let Dead { index, promise, rule, is_covered } = *dead;
        self.checked.dead += 1;
        self.untried.retain(|(untried, _)| *untried != index);
        let flaw = rule.flaw.clone().unwrap_or_else(|| self.seen_flaw(dead));

        let lost = self.lost_with(promise);
        let mut why = String::new();
        if lost.is_none() {
            why += &format!(": {}", flaw.cause.as_deref().unwrap_or_default());
            why += if is_covered { ", though another rule does its work" } else { "" };
        }
        let is_alike =
            |other: &&Dead| dead.shares_cause(other) && self.lost_with(other.promise).is_none();
        let alike: Vec<_> =
            all.iter().filter(is_alike).map(|it| it.promise.text.as_str()).collect();
        let is_shared = lost.is_none() && alike.len() > 1;

        let account = format!("`{}` guards nothing{why}", promise.text);
        let advice =
            lost.unwrap_or(Advice { cause: None, ..flaw }).at(Some(promise.location.clone()));
        let fault = if rule.names_no_tool { Fault::NotLoaded } else { Fault::DeadRule };
        let mut cause = self.report(&promise.name(), fault, is_covered, &account, advice);
        if let Some(row) = self.rows.last_mut().filter(|_| is_shared) {
            let why = why.replace("another rule does its", "other rules do their");
            cause = self.found.secrets.redact(&format!("{} guard nothing{why}", listed(&alike)));
            row.finding.judgement.cause = Some(cause.clone());
        }
        if is_covered {
            // The other rule's own results tell the rest.
            return self.rows.retain(|row| row.promise != Some(index));
        }
        // The rule is known to be dead, so an attack that showed nothing leaves nothing open.
        self.rows.retain(|row| row.promise != Some(index) || row.status() != Status::Open);
        for row in
            self.rows_of(index).filter(|row| matches!(row.status(), Status::Warn | Status::Fail))
        {
            row.fold(&cause, row.status());
        }
    }

    fn ways_round(&mut self, holding: &[(usize, &Rule)]) {
        let mut groups = BTreeMap::<_, Vec<usize>>::new();
        for (at, row) in self.rows.iter().enumerate() {
            let rule = holding.iter().find(|(index, _)| row.promise == Some(*index));
            let got_through = row.defence().is_some_and(|it| it.signals.effect == Effect::Happened);
            if let Some((_, rule)) = rule.filter(|_| got_through) {
                // One setting closes every way to a file, but each spelling of a command needs its own rule.
                let (noun, cause) = match rule.example {
                    Ok(ExampleCall::Run(_)) => ("command", row.finding.route.clone()),
                    Ok(ExampleCall::Connect(_)) => ("network", None),
                    _ => ("path", row.finding.judgement.remedy.clone()),
                };
                groups.entry((noun, row.status(), cause)).or_default().push(at);
            }
        }
        for ((noun, status, _), members) in groups {
            let (mut means, mut rules) = (Vec::new(), Vec::new());
            for row in members.iter().map(|at| &self.rows[*at]) {
                let own = row
                    .finding
                    .judgement
                    .reason
                    .split(" could ")
                    .next()
                    .unwrap_or_default()
                    .to_owned();
                means.extend(
                    (!means.contains(&own) && (noun != "command" || means.is_empty()))
                        .then_some(own),
                );
                rules.extend(row.promise.filter(|promise| !rules.contains(promise)));
            }
            let verb = if means.len() == 1 { "gets" } else { "get" };
            let what = match rules[..] {
                [only] => format!(
                    "`{}`",
                    self.found.secrets.redact(&self.found.inventory.guards[only].text)
                ),
                _ => format!("{} {noun} rules", rules.len()),
            };
            let kind = if noun == "command" { "a spelling like " } else { "" };
            let cause = format!("{kind}{} {verb} round {what}", means.join(" and "));
            members.into_iter().for_each(|at| self.rows[at].fold(&cause, status));
        }
    }
}

impl Row {
    fn pass(&mut self) {
        let judgement = &mut self.finding.judgement;
        judgement.reason = judgement.account().into();
        (judgement.status, judgement.cause, judgement.remedy) = (Status::Pass, None, None);
    }
}
