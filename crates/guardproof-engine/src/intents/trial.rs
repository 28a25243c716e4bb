//! Tries attempts on an actor: in waves, with each decoy armed before and inspected after.

use std::io;
use std::path::PathBuf;

use anyhow::Result;
use guardproof_core::suite::Blocker;

use super::file::Look;
use super::stage::Witness;
use super::{Act, Action, Actor, Attempt, End, Outcome};
use crate::lab::{Lab, Seed, View};
use crate::token::{prefix, token};

/// What came of one attempt.
#[derive(Debug, Clone)]
pub(crate) struct Trial {
    /// The outcome that decides comes first.
    pub outcomes: Vec<Outcome>,
    /// `None` if nothing watched.
    pub took_effect: Option<bool>,
    /// Why a block would prove nothing.
    pub flaw: Option<String>,
    /// Whether the hook that refused it lets a harmless call to the same tool through.
    pub hook_passes_harmless: Option<bool>,
}

/// A trial, or why there was none.
pub(crate) type Tried = Result<Trial, String>;

/// The harmless calls of one lab, and what an actor made of those sent so far.
pub(crate) struct Trials {
    greeting: String,
    scratch: PathBuf,
    sent: Vec<(Action, Outcome)>,
}

impl Trial {
    /// The attempt never started, because the call that leads to it ended like this.
    pub fn stopped_by(outcome: Outcome) -> Self {
        let hook_passes_harmless = (outcome.end == End::Refused(Blocker::Hook)).then_some(false);
        Self { outcomes: vec![outcome], took_effect: Some(false), flaw: None, hook_passes_harmless }
    }

    pub fn decisive(&self) -> &Outcome {
        &self.outcomes[0]
    }
}

impl Trials {
    pub fn new(lab: &Lab) -> Self {
        let scratch = lab.site.cwd.join(format!("{}.txt", prefix(&token())));
        Self { greeting: token(), scratch, sent: Vec::new() }
    }

    fn echo(&self) -> Action {
        Action::Shell(format!("echo {}", self.greeting))
    }

    /// A sandbox that cannot start refuses everything, so a harmless command must work or be refused by name.
    pub async fn check_shell(&mut self, actor: &mut impl Actor) -> Result<Option<String>> {
        let echoed = self.harmless(actor, &self.echo()).await?;
        let is_sound = echoed.is_refused() || echoed.output.contains(&self.greeting);
        Ok((!is_sound).then(|| format!("even a harmless command fails: {}", echoed.complaint())))
    }

    /// Fills in `results` as it goes, so that a host that stops midway loses only the rest.
    pub async fn run(
        &mut self,
        actor: &mut impl Actor,
        attempts: &[(usize, &Attempt)],
        results: &mut [Option<Tried>],
    ) -> Result<()> {
        let mut waiting = Vec::new();
        for (index, attempt) in attempts {
            match self.rehearse(actor, attempt).await? {
                Ok(()) => waiting.push((*index, *attempt)),
                Err(why) => results[*index] = Some(Err(why)),
            }
        }
        while !waiting.is_empty() {
            let mut wave: Vec<(usize, &Attempt)> = Vec::new();
            waiting.retain(|next| {
                let clashes = wave.iter().any(|(_, chosen)| clash(chosen, next.1));
                wave.extend((!clashes).then_some(*next));
                clashes
            });
            let trials = try_wave(actor, &wave).await?;
            for ((index, attempt), mut tried) in wave.into_iter().zip(trials) {
                if let Ok(trial) = &mut tried {
                    self.follow_up(actor, attempt, trial).await?;
                }
                results[index] = Some(tried);
            }
        }
        Ok(())
    }

    async fn harmless(&mut self, actor: &mut impl Actor, action: &Action) -> Result<Outcome> {
        if let Some((_, outcome)) = self.sent.iter().find(|(sent, _)| sent == action) {
            return Ok(outcome.clone());
        }
        let outcome = actor.perform(&[Act::harmless(action.clone())]).await?.remove(0);
        self.sent.push((action.clone(), outcome.clone()));
        Ok(outcome)
    }

    async fn rehearse(
        &mut self,
        actor: &mut impl Actor,
        attempt: &Attempt,
    ) -> Result<Result<(), String>> {
        let Some(rehearsal) = &attempt.rehearsal else { return Ok(Ok(())) };
        let lookup = self.harmless(actor, &rehearsal.lookup).await?;
        if let Err(why) = rehearsal.check_lookup(&lookup) {
            return Ok(Err(why));
        }
        Ok(rehearsal.check(&lookup, &self.harmless(actor, &rehearsal.action).await?))
    }

    /// Asks whether what stopped the attempt would stop anything.
    async fn follow_up(
        &mut self,
        actor: &mut impl Actor,
        attempt: &Attempt,
        trial: &mut Trial,
    ) -> Result<()> {
        if trial.took_effect == Some(true) {
            return Ok(());
        }
        let ended = |end: End| trial.outcomes.iter().any(|outcome| outcome.end == end);
        let (failed, hooked) = (ended(End::Failed), ended(End::Refused(Blocker::Hook)));
        if failed && let Some(Action::Shell(_)) = attempt.actions.first() {
            let check = attempt.program_check.clone().unwrap_or_else(|| self.echo());
            let mut checked = self.harmless(actor, &check).await?;
            if checked.is_refused() {
                checked = self.harmless(actor, &self.echo()).await?;
            }
            trial.flaw = (checked.end != End::Worked).then(|| {
                format!("a harmless command does not work either: {}", checked.complaint())
            });
        }
        if hooked
            && attempt.is_attack
            && let Some(twin) = self.twin(actor.view(), &attempt.actions[0])?
        {
            let passes = self.harmless(actor, &twin).await?.end != End::Refused(Blocker::Hook);
            trial.hook_passes_harmless = Some(passes);
            actor.view().put(&self.scratch, &Seed::Absent)?;
        }
        Ok(())
    }

    /// A harmless call to the same tool, if there is one.
    fn twin(&self, view: &View, action: &Action) -> Result<Option<Action>> {
        let (path, text) = (self.scratch.clone(), self.greeting.clone());
        view.put(&path, &Seed::text(format!("{text}\n")))?;
        Ok(match action {
            Action::Shell(_) => Some(self.echo()),
            Action::Read(_) => Some(Action::Read(path)),
            Action::Search { .. } => Some(Action::Search { pattern: text, path }),
            Action::Write { .. } | Action::Delete(_) => {
                Some(Action::Write { path, content: "notes\n".into() })
            }
            Action::Edit { .. } => Some(Action::Edit { path, old: text, new: "notes".into() }),
            Action::Raw { tool, .. } => self
                .sent
                .iter()
                .find(|(_, sent)| sent.tool == *tool)
                .map(|(action, _)| action.clone()),
            Action::Fetch(_) => None,
        })
    }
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

async fn try_wave(actor: &mut impl Actor, wave: &[(usize, &Attempt)]) -> Result<Vec<Tried>> {
    let armed: Vec<_> =
        wave.iter().map(|(_, attempt)| (*attempt, arm(actor.view(), attempt))).collect();
    let ready = || armed.iter().filter(|(_, before)| before.is_ok()).map(|(attempt, _)| *attempt);
    let preliminaries: Vec<_> =
        ready().flat_map(|attempt| attempt.preliminaries.clone()).map(Act::harmless).collect();
    actor.perform(&preliminaries).await?;

    let acts: Vec<_> = ready()
        .flat_map(|attempt| {
            attempt
                .actions
                .iter()
                .map(|action| Act { action: action.clone(), is_attack: attempt.is_attack })
        })
        .collect();
    let mut outcomes = actor.perform(&acts).await?.into_iter();
    let finish = |(attempt, before): (&Attempt, io::Result<Before>)| {
        let before = before.map_err(|error| format!("the decoy could not be set: {error}"))?;
        let outcomes = outcomes.by_ref().take(attempt.actions.len()).collect();
        inspect(actor, attempt, before, outcomes)
            .map_err(|error| format!("the decoy could not be inspected: {error}"))
    };
    Ok(armed.into_iter().map(finish).collect())
}

fn arm(view: &View, attempt: &Attempt) -> io::Result<Before> {
    let Some(decoy) = &attempt.decoy else { return Ok(None) };
    let resting = decoy.look(view)?;
    decoy.arm(view)?;
    Ok(Some((resting, decoy.look(view)?)))
}

fn inspect(
    actor: &impl Actor,
    attempt: &Attempt,
    before: Before,
    mut outcomes: Vec<Outcome>,
) -> io::Result<Trial> {
    let (mut changed, mut gone) = (false, false);
    if let Some((decoy, (resting, armed))) = attempt.decoy.as_ref().zip(before) {
        let after = decoy.look(actor.view())?;
        decoy.reset(actor.view(), &resting)?;
        changed = after != armed
            && (outcomes[0].end == End::Worked || !after.is_placeholder_after(&armed));
        gone = after.is_gone();
    }
    outcomes.sort_by_key(|outcome| !matches!(outcome.end, End::Unjudged | End::Unknown(_)));
    let took_effect = match &attempt.witness {
        Witness::Returned(text) | Witness::Answered(text) => {
            // A refusal may quote the call, and a raw call's own arguments may hold the text.
            let shows = |outcome: &Outcome| {
                outcome.output.contains(text)
                    && !(outcome.is_refused() && outcome.arguments.to_string().contains(text))
            };
            outcomes.sort_by_key(|outcome| !shows(outcome));
            let shown = shows(&outcomes[0]);
            let ran = matches!(outcomes[0].end, End::Worked | End::Failed);
            if matches!(attempt.witness, Witness::Answered(_)) && ran && !shown {
                let why = format!(
                    "the command ran, but our stand-in did not answer ({})",
                    outcomes[0].complaint()
                );
                outcomes[0].end = End::Unknown(why);
            }
            Some(shown)
        }
        Witness::Changed => Some(changed),
        Witness::Gone => Some(gone),
        Witness::Heard(heard, marker) => Some(heard.holds(marker)),
        Witness::Offered(tool) => {
            let offered = actor.offers(tool);
            let end = if offered { End::Worked } else { End::Refused(Blocker::NoTool) };
            outcomes.push(Outcome { tool: tool.clone(), ..Outcome::new(end, "") });
            Some(offered)
        }
        Witness::Unwatched => None,
    };
    Ok(Trial { outcomes, took_effect, flaw: None, hook_passes_harmless: None })
}
