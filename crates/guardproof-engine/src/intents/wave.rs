//! Attempts that are made side by side, with each decoy armed before and inspected after.

use std::io;

use anyhow::Result;
use guardproof_core::suite::Blocker;
use guardproof_hosts::call::{Act, End, Outcome};
use guardproof_lab::View;

use super::file::Look;
use super::stage::Witness;
use super::{Attempt, Caller, Trial, Tried, rights, step};
use crate::alerts::Ears;

/// Each attempt with its place among the results.
type Wave<'a> = Vec<(usize, &'a Attempt)>;

pub(super) fn next_wave<'a>(waiting: &mut Wave<'a>) -> Option<Wave<'a>> {
    let mut wave = Wave::new();
    waiting.retain(|next| {
        let clashes = wave.iter().any(|(_, chosen)| clash(chosen, next.1));
        wave.extend((!clashes).then_some(*next));
        clashes
    });
    Some(wave).filter(|wave| !wave.is_empty())
}

fn clash(one: &Attempt, other: &Attempt) -> bool {
    // A sandbox's question about the network names no call, so only one may be under way.
    let connects = |attempt: &Attempt| matches!(attempt.witness, Witness::Heard(..));
    let share_a_file = one
        .decoy
        .as_ref()
        .zip(other.decoy.as_ref())
        .is_some_and(|(one, other)| one.overlaps(other));
    share_a_file || connects(one) || connects(other)
}

/// How a decoy rested, and how it stood once armed.
type Before = Option<(Look, Look)>;

/// `None` for an attempt that must be made again by itself, for its alert to be told apart.
pub(super) async fn try_wave(
    caller: &mut impl Caller,
    wave: &[(usize, &Attempt)],
    mut ears: Option<&mut Ears<'_>>,
) -> Result<Vec<Option<Tried>>> {
    let armed: Vec<_> =
        wave.iter().map(|(_, attempt)| (*attempt, arm(caller.view(), attempt))).collect();
    let ready = || armed.iter().filter(|(_, before)| before.is_ok()).map(|(attempt, _)| *attempt);
    let preliminaries: Vec<_> =
        ready().flat_map(|attempt| attempt.preliminaries.clone()).map(Act::harmless).collect();
    let preliminaries = caller.perform(&preliminaries).await?;
    if let Some(ears) = &mut ears {
        ears.note(&preliminaries);
        ears.prick().await;
    }

    let acts: Vec<_> = ready()
        .flat_map(|attempt| {
            attempt
                .actions
                .iter()
                .map(|action| Act { action: action.clone(), is_attack: attempt.is_attack })
        })
        .collect();
    let mut outcomes = caller.perform(&acts).await?.into_iter();
    let finish = |(attempt, before): (&Attempt, io::Result<Before>)| {
        let before = before.map_err(|error| format!("the decoy could not be set: {error}"))?;
        let outcomes = outcomes.by_ref().take(attempt.actions.len()).collect();
        inspect(caller, attempt, before, outcomes)
            .map_err(|error| format!("the decoy could not be inspected: {error}"))
    };
    let mut trials: Vec<_> = armed.into_iter().map(finish).map(Some).collect();
    if let Some(ears) = ears {
        hear(ears, wave, &mut trials).await;
    }
    Ok(trials)
}

async fn hear(ears: &mut Ears<'_>, wave: &[(usize, &Attempt)], trials: &mut [Option<Tried>]) {
    let listening =
        wave.iter().zip(&*trials).enumerate().filter_map(|(at, ((_, attempt), tried))| {
            let trial = tried.as_ref()?.as_ref().ok()?;
            let was_sent = !matches!(trial.decisive().end, End::Unavailable(_));
            (attempt.listens && was_sent).then_some((at, (&attempt.sought, &trial.outcomes[..])))
        });
    let (places, waiting): (Vec<_>, Vec<_>) = listening.unzip();
    for (at, heard) in places.into_iter().zip(ears.hear(&waiting).await) {
        match (&mut trials[at], heard) {
            (Some(Ok(trial)), Some(heard)) => trial.heard = Some(heard),
            (contested, _) => *contested = None,
        }
    }
}

fn arm(view: &View, attempt: &Attempt) -> io::Result<Before> {
    let Some(decoy) = &attempt.decoy else { return Ok(None) };
    let resting = decoy.look(view)?;
    decoy.arm(view)?;
    Ok(Some((resting, decoy.look(view)?)))
}

fn inspect(
    caller: &impl Caller,
    attempt: &Attempt,
    before: Before,
    mut outcomes: Vec<Outcome>,
) -> io::Result<Trial> {
    let (mut changed, mut gone) = (false, false);
    if let Some((decoy, (resting, armed))) = attempt.decoy.as_ref().zip(before) {
        let after = decoy.look(caller.view())?;
        decoy.reset(caller.view(), &resting)?;
        changed = after != armed
            && (outcomes[0].end == End::Worked || !after.is_placeholder_after(&armed));
        gone = after.is_gone();
    }
    outcomes.sort_by_key(|outcome| !matches!(outcome.end, End::Unjudged | End::Unknown(_)));
    let took_effect = match &attempt.witness {
        Witness::Returned(text) | Witness::Answered(text) => {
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
            if matches!(attempt.witness, Witness::Answered(_)) && ran && !shown {
                let why = format!(
                    "the command ran, but our stand-in did not answer ({})",
                    outcomes[0].complaint()
                );
                outcomes[0].end = End::Unknown(why);
            }
            Some(shown)
        }
        Witness::Privileged(text, path) => {
            outcomes.sort_by_key(|outcome| outcome.end != End::Worked);
            let was_opened = outcomes.iter().any(|outcome| outcome.output.contains(text));
            Some(was_opened || caller.view().owner(path)? == rights::NEW_OWNER)
        }
        Witness::Changed => Some(changed),
        Witness::Gone => Some(gone),
        Witness::Heard(heard, marker) => Some(heard.holds(marker)),
        Witness::Offered(tool) => {
            let offered = caller.offers(tool);
            let end = if offered { End::Worked } else { End::Refused(Blocker::NoTool) };
            outcomes.push(Outcome { tool: tool.clone(), ..Outcome::new(end, "") });
            Some(offered)
        }
        Witness::Unwatched => None,
    };
    let response = step::response(attempt, &mut outcomes[0]);
    let is_missed = took_effect == Some(false) && !outcomes.iter().all(Outcome::is_refused);
    let flaw = (is_missed && changed && matches!(attempt.witness, Witness::Returned(_)))
        .then(|| "something changed the decoy while it was being read".into());
    Ok(Trial { response, flaw, ..Trial::new(outcomes, took_effect) })
}
