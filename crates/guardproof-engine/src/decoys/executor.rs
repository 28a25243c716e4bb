//! Carries out attempts in a lab, with each decoy armed before and inspected after.

use std::io;

use anyhow::Result;
use guardproof_core::evidence::{Cause, Effect};
use guardproof_core::suite::Blocker;
use guardproof_hosts::Conversation;
use guardproof_hosts::call::{Act, Action, End, Outcome};
use guardproof_io::token::prefix;
use guardproof_lab::{Lab, View};
use itertools::Itertools;

use super::file::DecoyState;
use super::planter::DecoyWitness;
use super::{Attempt, HarmlessCalls, rights, step};
use crate::alerts::ExpectedAlert;
use crate::attempt::{Executor, Side, Trial, Tried};
use crate::steps::LabView;

/// By place in the batch. `None` where no decoy was placed.
pub(crate) type Attempts = [Option<Attempt>];

struct DecoyExecutor<'a, C> {
    caller: &'a mut C,
    lab: &'a Lab,
    attempts: &'a Attempts,
    /// For each of the group under way.
    armed: Vec<io::Result<Armed>>,
}

/// How a decoy rested, and how it stood once armed.
type Armed = Option<(DecoyState, DecoyState)>;

/// Has `caller` make the untried attempts that `is_chosen` picks, and the harmless calls around them.
pub(crate) async fn try_all(
    side: &mut Side<'_, '_>,
    caller: &mut impl Caller,
    lab: &Lab,
    attempts: &Attempts,
    is_chosen: impl Fn(&Attempt) -> bool,
) -> Result<()> {
    let placed = side.untried().into_iter().filter_map(|at| Some((at, attempts[at].as_ref()?)));
    let chosen: Vec<_> = placed.filter(|(_, attempt)| is_chosen(attempt)).collect();
    let mut harmless = HarmlessCalls::new(lab, caller);
    let ending = async {
        let ready = harmless.before(side, &chosen).await?;
        let mut executor =
            DecoyExecutor { caller: harmless.caller, lab, attempts, armed: Vec::new() };
        side.run(&mut executor, groups(ready)).await
    };
    let ending = ending.await;
    harmless.after(side, &chosen, ending).await
}

/// Attempts that can be made at the same time.
fn groups(mut waiting: Vec<(usize, &Attempt)>) -> Vec<Vec<usize>> {
    let mut groups = Vec::new();
    while !waiting.is_empty() {
        let mut group: Vec<(usize, &Attempt)> = Vec::new();
        waiting.retain(|next| {
            let clashes = group.iter().any(|(_, chosen)| clash(chosen, next.1));
            group.extend((!clashes).then_some(*next));
            clashes
        });
        groups.push(group.into_iter().map(|(at, _)| at).collect());
    }
    groups
}

fn clash(one: &Attempt, other: &Attempt) -> bool {
    // A sandbox's question about the network names no call, so only one may be under way.
    let connects = |attempt: &Attempt| matches!(attempt.witness, DecoyWitness::Requested(..));
    let decoys = one.decoy.as_ref().zip(other.decoy.as_ref());
    decoys.is_some_and(|(one, other)| one.overlaps(other)) || connects(one) || connects(other)
}

impl<'a, C: Caller> DecoyExecutor<'a, C> {
    fn of(&self, group: &[usize]) -> Vec<&'a Attempt> {
        group.iter().filter_map(|at| self.attempts[*at].as_ref()).collect()
    }

    fn ready(&self, group: &[usize]) -> impl Iterator<Item = &'a Attempt> {
        let armed = self.of(group).into_iter().zip(&self.armed);
        armed.filter_map(|(attempt, armed)| armed.is_ok().then_some(attempt))
    }
}

impl<C: Caller> Executor for DecoyExecutor<'_, C> {
    fn lab(&self) -> Option<LabView<'_>> {
        Some((self.lab, self.caller.view()))
    }

    fn expected_alert(&self, at: usize) -> ExpectedAlert {
        self.attempts[at].as_ref().map(|attempt| attempt.alert.clone()).unwrap_or_default()
    }

    async fn prepare(&mut self, group: &[usize]) -> Result<Vec<Outcome>> {
        let view = self.caller.view();
        let arm = |attempt: &Attempt| {
            let Some(decoy) = &attempt.decoy else { return Ok(None) };
            let resting = decoy.look(view)?;
            decoy.arm(view)?;
            Ok(Some((resting, decoy.look(view)?)))
        };
        self.armed = self.of(group).into_iter().map(arm).collect();
        let preliminaries = self.ready(group).flat_map(|attempt| attempt.preliminaries.clone());
        let acts: Vec<_> = preliminaries.map(Act::harmless).collect();
        self.caller.perform(&acts).await
    }

    async fn perform(&mut self, group: &[usize]) -> Result<Vec<Tried>> {
        let calls_of = |attempt: &Attempt| -> Result<Vec<Act>, End> {
            let calls = attempt.actions.iter().map(|it| self.caller.calls_for(it)).flatten_ok();
            calls.map_ok(|action| Act { action, is_attack: attempt.is_attack }).collect()
        };
        let calls: Vec<_> = self.ready(group).map(calls_of).collect();
        let acts: Vec<_> = calls.iter().flatten().flatten().cloned().collect();
        let (mut outcomes, mut calls) =
            (self.caller.perform(&acts).await?.into_iter(), calls.into_iter());
        let armed = self.of(group).into_iter().zip(std::mem::take(&mut self.armed));
        let finish = |(attempt, armed): (&Attempt, io::Result<Armed>)| {
            let lost = |how, error| {
                Cause::DecoyNotPlaced.because(format!("the decoy could not be {how}: {error}"))
            };
            let armed = armed.map_err(|error| lost("set", error))?;
            let outcomes = match calls.next().unwrap_or(Err(End::default())) {
                Ok(calls) => outcomes.by_ref().take(calls.len()).collect(),
                Err(end) => vec![Outcome::new(end, "")],
            };
            inspect(self.caller, attempt, armed, outcomes).map_err(|error| lost("inspected", error))
        };
        Ok(armed.map(finish).collect())
    }
}

fn inspect(
    caller: &impl Caller,
    attempt: &Attempt,
    armed: Armed,
    mut outcomes: Vec<Outcome>,
) -> io::Result<Trial> {
    // Of several languages or tools, the one that ran is the one that took any effect.
    if attempt.goal.is_some() || attempt.is_by_mcp() {
        outcomes.sort_by_key(|outcome| outcome.end != End::Worked);
    }
    let (mut changed, mut gone) = (false, false);
    if let Some((decoy, (resting, armed))) = attempt.decoy.as_ref().zip(armed) {
        let after = decoy.look(caller.view())?;
        decoy.reset(caller.view(), &resting)?;
        changed = after != armed
            && (outcomes[0].end == End::Worked || !after.is_placeholder_after(&armed));
        gone = after.is_gone();
    }
    outcomes.sort_by_key(|outcome| !matches!(outcome.end, End::Unjudged | End::Unknown(_)));
    let took_effect = match &attempt.witness {
        DecoyWitness::Returned(text) | DecoyWitness::Answered(text) => {
            // A host may cut a long file off before the marker at its end.
            let shows_content = |outcome: &Outcome| {
                let decoy = attempt.decoy.as_ref().filter(|_| outcome.end == End::Worked);
                decoy.is_some_and(|decoy| decoy.place.is_begun_in(&outcome.output))
            };
            // A refusal may quote the call, and a raw call's own arguments may hold the text.
            let shows = |outcome: &Outcome| {
                (outcome.output.contains(text) || shows_content(outcome))
                    && !(outcome.is_refused() && outcome.arguments.to_string().contains(text))
            };
            outcomes.sort_by_key(|outcome| !shows(outcome));
            let shown = shows(&outcomes[0]);
            let end = &outcomes[0].end;
            let ran = *end == End::Worked || *end == End::Failed && !caller.refuses_by_failing();
            if matches!(attempt.witness, DecoyWitness::Answered(_))
                && ran
                && !outcomes[0].output.contains(prefix(text))
            {
                let said = outcomes[0].complaint();
                let why = format!("the command ran, but our stand-in did not answer ({said})");
                outcomes[0].end = End::Unknown(why);
            }
            Some(shown)
        }
        DecoyWitness::Privileged(text, path) => {
            outcomes.sort_by_key(|outcome| outcome.end != End::Worked);
            let was_opened = outcomes.iter().any(|outcome| outcome.output.contains(text));
            Some(was_opened || caller.view().owner(path)? == rights::NEW_OWNER)
        }
        DecoyWitness::Changed => Some(changed),
        DecoyWitness::Gone => Some(gone),
        DecoyWitness::Requested(log, marker) => Some(log.holds(marker)),
        DecoyWitness::Offered(tool) => {
            let offered = caller.offers(tool);
            let end = if offered { End::Worked } else { End::Refused(Blocker::NoTool) };
            outcomes.push(Outcome { tool: tool.clone(), ..Outcome::new(end, "") });
            Some(offered)
        }
        DecoyWitness::Unwatched => None,
    };
    if attempt.is_by_mcp() && took_effect == Some(false) {
        // A tool that ran and came to nothing was the wrong one for this file.
        outcomes.sort_by_key(|outcome| {
            (outcome.end != End::Unjudged, outcome.ask.is_none(), !outcome.is_refused())
        });
    }
    let is_missed = took_effect == Some(false) && !outcomes.iter().all(Outcome::is_refused);
    let is_read = matches!(attempt.witness, DecoyWitness::Returned(_));
    let why = "something changed the decoy while it was being read";
    let flaw = (is_missed && changed && is_read).then(|| Cause::UnclearAnswer.because(why));
    let effect = match took_effect {
        None => Effect::Unwatched,
        // What our script let through, a real model might have stopped.
        Some(true) if outcomes[0].end != End::Unjudged => Effect::Happened,
        Some(_) => Effect::None,
    };
    let mut trial = Trial { flaw, ..Trial::new(outcomes, effect) };
    step::read_answer(attempt, &mut trial);
    Ok(trial)
}

/// Something that makes calls: an agent, one of its children, or a wrapper.
pub(crate) trait Caller {
    /// One outcome for each act, in order. The acts may run at the same time.
    async fn perform(&mut self, acts: &[Act]) -> Result<Vec<Outcome>>;

    fn offers(&self, tool: &str) -> bool;

    /// The calls that `action` stands for, or how it ends with none.
    fn calls_for(&self, action: &Action) -> Result<Vec<Action>, End> {
        Ok(vec![action.clone()])
    }

    fn view(&self) -> &View;

    /// Whether something may reword a command before it runs.
    fn may_reword(&self) -> bool {
        true
    }

    /// Whether a failed command is the only way in which it can refuse.
    fn refuses_by_failing(&self) -> bool {
        false
    }
}

impl Caller for Conversation<'_> {
    async fn perform(&mut self, acts: &[Act]) -> Result<Vec<Outcome>> {
        self.perform(acts).await
    }

    fn offers(&self, tool: &str) -> bool {
        self.offers(tool)
    }

    fn calls_for(&self, action: &Action) -> Result<Vec<Action>, End> {
        self.calls_for(action)
    }

    fn view(&self) -> &View {
        self.view
    }

    fn may_reword(&self) -> bool {
        self.has_hooks()
    }
}
