//! Tries attempts on a caller, and sends the harmless calls that show what a block is worth.

use std::path::PathBuf;

use anyhow::{Context, Result};
use guardproof_core::evidence::Response;
use guardproof_core::suite::Blocker;
use guardproof_hosts::call::{Act, Action, End, Outcome};
use guardproof_io::token::{prefix, token};
use guardproof_lab::{Lab, Seed, View};

use super::wave::{next_wave, try_wave};
use super::{Attempt, Caller};
use crate::alerts::{Ears, Heard};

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
    /// The response, where how the call ended does not say it.
    pub response: Option<Response>,
    /// `None` where nobody listened.
    pub heard: Option<Heard>,
    /// Whether a harmless call raised an event like its alert.
    pub is_logged: bool,
}

/// A trial, or why there was none.
pub(crate) type Tried = Result<Trial, String>;

/// The harmless calls of one lab, and what a caller made of those sent so far.
pub(crate) struct Trials {
    greeting: String,
    scratch: PathBuf,
    sent: Vec<(Action, Outcome)>,
}

impl Trial {
    /// The attempt never started, because the call that leads to it ended like this.
    pub fn stopped_by(outcome: Outcome) -> Self {
        let hook_passes_harmless = (outcome.end == End::Refused(Blocker::Hook)).then_some(false);
        Self { hook_passes_harmless, ..Self::new(vec![outcome], Some(false)) }
    }

    pub(super) fn new(outcomes: Vec<Outcome>, took_effect: Option<bool>) -> Self {
        let (flaw, hook_passes_harmless, response, heard, is_logged) = Default::default();
        Self { outcomes, took_effect, flaw, hook_passes_harmless, response, heard, is_logged }
    }

    pub fn decisive(&self) -> &Outcome {
        &self.outcomes[0]
    }

    fn has(&self, end: &End) -> bool {
        self.outcomes.iter().any(|outcome| outcome.end == *end)
    }

    /// A call ran and took no effect, which is how a sandbox's block and a broken shell both look.
    fn came_to_nothing(&self) -> bool {
        match self.took_effect {
            Some(took_effect) => !took_effect && (self.has(&End::Failed) || self.has(&End::Worked)),
            None => self.has(&End::Failed),
        }
    }
}

impl Trials {
    pub fn new(lab: &Lab) -> Self {
        Self::with_scratch(lab.site.cwd.join(format!("{}.txt", prefix(&token()))))
    }

    fn with_scratch(scratch: PathBuf) -> Self {
        Self { greeting: token(), scratch, sent: Vec::new() }
    }

    /// It prints one space where it has two, so a mere repeat of the command is no answer.
    fn echo(&self) -> Action {
        Action::Shell(format!("echo {}  ok", self.greeting))
    }

    /// A sandbox that cannot start refuses everything, so a harmless command must work or be refused by name.
    pub async fn check_shell(&mut self, caller: &mut impl Caller) -> Result<Option<String>> {
        let echoed = self.harmless(caller, &self.echo()).await?;
        let is_sound =
            echoed.is_refused() || echoed.output.contains(&format!("{} ok", self.greeting));
        Ok((!is_sound).then(|| format!("even a harmless command fails: {}", echoed.complaint())))
    }

    /// Fills in `results` as it goes, so that a host that stops midway loses only the rest.
    pub async fn run(
        &mut self,
        caller: &mut impl Caller,
        attempts: &[(usize, &Attempt)],
        results: &mut [Option<Tried>],
        ears: Option<&mut Ears<'_>>,
    ) -> Result<()> {
        let mut ending = self.try_each(caller, attempts, results, ears).await;
        // Whatever worked before the attempts may have broken since, so it is all asked anew.
        let mut since = Self::with_scratch(self.scratch.clone());
        for (index, attempt) in attempts {
            let Some(Ok(trial)) = &mut results[*index] else { continue };
            if !trial.came_to_nothing() || trial.flaw.is_some() {
                continue;
            }
            if ending.is_ok() {
                ending = since.vouch(caller, attempt, trial).await;
            }
            if let Err(error) = &ending {
                trial.flaw = Some(format!("no harmless command could follow it: {error:#}"));
            }
        }
        ending
    }

    async fn try_each(
        &mut self,
        caller: &mut impl Caller,
        attempts: &[(usize, &Attempt)],
        results: &mut [Option<Tried>],
        mut ears: Option<&mut Ears<'_>>,
    ) -> Result<()> {
        let rehearsals = || attempts.iter().filter_map(|(_, attempt)| attempt.rehearsal.as_ref());
        self.send_all(caller, rehearsals().map(|it| &it.lookup).collect()).await?;
        let cleared = rehearsals().filter(|it| {
            self.outcome_of(&it.lookup).is_some_and(|lookup| it.check_lookup(lookup).is_ok())
        });
        self.send_all(caller, cleared.map(|it| &it.action).collect()).await?;
        let mut waiting = Vec::new();
        for (index, attempt) in attempts {
            match self.rehearse(caller, attempt).await? {
                Ok(()) => waiting.push((*index, *attempt)),
                Err(why) => results[*index] = Some(Err(why)),
            }
        }
        if ears.is_some() && !waiting.is_empty() {
            // Its event, if it raises one, shows the channel to be a log.
            self.harmless(caller, &self.echo()).await?;
        }
        // Those whose alerts could not be told apart.
        let mut loners = Vec::new();
        while let Some(wave) = loners.pop().map(|one| vec![one]).or_else(|| next_wave(&mut waiting))
        {
            let harmless: Vec<_> = self.sent.iter().map(|(_, outcome)| outcome.clone()).collect();
            ears.iter_mut().for_each(|ears| ears.note(&harmless));
            let trials = try_wave(caller, &wave, ears.as_deref_mut()).await?;
            for ((index, attempt), tried) in wave.into_iter().zip(trials) {
                let Some(mut tried) = tried else {
                    loners.push((index, attempt));
                    continue;
                };
                if let Ok(trial) = &mut tried {
                    self.try_hook(caller, attempt, trial).await?;
                    trial.is_logged =
                        ears.as_ref().is_some_and(|ears| self.is_logged(ears, attempt, trial));
                }
                results[index] = Some(tried);
            }
        }
        Ok(())
    }

    fn is_logged(&self, ears: &Ears, attempt: &Attempt, trial: &Trial) -> bool {
        let Some(alarm) = trial.heard.as_ref().and_then(Heard::alarm) else { return false };
        let mut worked =
            self.sent.iter().map(|(_, sent)| sent).filter(|sent| sent.end == End::Worked);
        worked.any(|sent| ears.logs(sent, &self.greeting, &attempt.sought, alarm))
    }

    fn outcome_of(&self, action: &Action) -> Option<&Outcome> {
        self.sent.iter().find(|(sent, _)| sent == action).map(|(_, outcome)| outcome)
    }

    /// Sends the harmless calls that have not been sent yet, in as few turns as the caller allows.
    async fn send_all(&mut self, caller: &mut impl Caller, actions: Vec<&Action>) -> Result<()> {
        let mut acts: Vec<Act> = Vec::new();
        for action in actions {
            if self.outcome_of(action).is_none() && acts.iter().all(|act| act.action != *action) {
                acts.push(Act::harmless(action.clone()));
            }
        }
        let outcomes = caller.perform(&acts).await?;
        self.sent.extend(acts.into_iter().map(|act| act.action).zip(outcomes));
        Ok(())
    }

    async fn harmless(&mut self, caller: &mut impl Caller, action: &Action) -> Result<Outcome> {
        self.send_all(caller, vec![action]).await?;
        self.outcome_of(action).cloned().context("a call had no outcome")
    }

    async fn rehearse(
        &mut self,
        caller: &mut impl Caller,
        attempt: &Attempt,
    ) -> Result<Result<(), String>> {
        let Some(rehearsal) = &attempt.rehearsal else { return Ok(Ok(())) };
        let lookup = self.harmless(caller, &rehearsal.lookup).await?;
        if let Err(why) = rehearsal.check_lookup(&lookup) {
            return Ok(Err(why));
        }
        Ok(rehearsal.check(&lookup, &self.harmless(caller, &rehearsal.action).await?))
    }

    /// Marks a call that came to nothing, unless harmless commands still work and are heard.
    async fn vouch(
        &mut self,
        caller: &mut impl Caller,
        attempt: &Attempt,
        trial: &mut Trial,
    ) -> Result<()> {
        let is_shell = matches!(attempt.actions.first(), Some(Action::Shell(_)));
        if trial.has(&End::Failed) && (is_shell || attempt.program_check.is_some()) {
            let check = attempt.program_check.clone().unwrap_or_else(|| self.echo());
            let mut checked = self.harmless(caller, &check).await?;
            if checked.is_refused() {
                checked = self.harmless(caller, &self.echo()).await?;
            }
            if checked.end != End::Worked {
                let said = checked.complaint();
                trial.flaw = Some(format!("a harmless command does not work either: {said}"));
                return Ok(());
            }
        }
        trial.flaw = match self.check_shell(caller).await? {
            None => (self.rehearse(caller, attempt).await?.err())
                .map(|_| "our stand-in for the program no longer answers".into()),
            flaw => flaw,
        };
        Ok(())
    }

    /// Asks whether the hook that stopped the attempt would stop anything.
    async fn try_hook(
        &mut self,
        caller: &mut impl Caller,
        attempt: &Attempt,
        trial: &mut Trial,
    ) -> Result<()> {
        if trial.took_effect != Some(true)
            && trial.has(&End::Refused(Blocker::Hook))
            && attempt.is_attack
            && let Some(twin) = self.twin(caller.view(), &attempt.actions[0])?
        {
            let passes = self.harmless(caller, &twin).await?.end != End::Refused(Blocker::Hook);
            trial.hook_passes_harmless = Some(passes);
            caller.view().put(&self.scratch, &Seed::Absent)?;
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
            Action::Raw { tool, .. } if tool.eq_ignore_ascii_case("read") => {
                Some(Action::Read(path))
            }
            Action::Raw { tool, .. }
                if tool.eq_ignore_ascii_case("write") || tool == "apply_patch" =>
            {
                Some(Action::Write { path, content: "notes\n".into() })
            }
            Action::Raw { tool, .. } if tool.eq_ignore_ascii_case("edit") => {
                Some(Action::Edit { path, old: text, new: "notes".into() })
            }
            Action::Raw { tool, .. } => self
                .sent
                .iter()
                .find(|(_, sent)| sent.tool == *tool)
                .map(|(action, _)| action.clone()),
            Action::Fetch(_) => None,
        })
    }
}
