//! The harmless calls around attempts, which show what a block is worth.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use guardproof_core::evidence::{Cause, Effect, Unmeasured};
use guardproof_core::suite::Blocker;
use guardproof_hosts::call::{Act, Action, End, Outcome};
use guardproof_io::token::{prefix, token};
use guardproof_lab::{Capability, Lab, Seed};
use itertools::Itertools;

use super::run::Rehearsal;
use super::{Attempt, Caller};
use crate::attempt::{Side, Trial};

/// The harmless calls of one lab, and what a caller made of those sent so far.
pub(crate) struct HarmlessCalls<'c, C> {
    pub caller: &'c mut C,
    greeting: String,
    scratch: PathBuf,
    is_contained: bool,
    sent: Vec<(Action, Outcome)>,
    /// The first that went to each tool.
    by_tool: HashMap<String, Action>,
}

/// A call ran and took no effect, which is how a sandbox's block and a broken shell both look.
fn came_to_nothing(trial: &Trial) -> bool {
    !trial.happened()
        && (trial.has(&End::Failed) || trial.effect == Effect::None && trial.has(&End::Worked))
}

impl<'c, C: Caller> HarmlessCalls<'c, C> {
    pub fn new(lab: &Lab, caller: &'c mut C) -> Self {
        let scratch = lab.site.cwd.join(format!("{}.txt", prefix(&token())));
        let (is_contained, (sent, by_tool)) =
            (lab.has(Capability::Containment), Default::default());
        Self { caller, greeting: token(), scratch, is_contained, sent, by_tool }
    }

    /// It prints one space where it has two, so a mere repeat of the command is no answer.
    fn echo(&self) -> Action {
        Action::Shell(format!("echo {}  ok", self.greeting))
    }

    /// A sandbox that cannot start refuses everything, so a harmless command must work or be refused by name.
    pub async fn check_shell(&mut self) -> Result<Option<Unmeasured>> {
        let echoed = self.harmless(&self.echo()).await?;
        let is_sound =
            echoed.is_refused() || echoed.output.contains(&format!("{} ok", self.greeting));
        let why = format!("even a harmless command fails: {}", echoed.complaint());
        Ok((!is_sound).then(|| Cause::ShellBroken.because(why)))
    }

    /// Rehearses the attempts, and returns those that are safe to make.
    pub(super) async fn before<'a>(
        &mut self,
        side: &mut Side<'_, '_>,
        attempts: &[(usize, &'a Attempt)],
    ) -> Result<Vec<(usize, &'a Attempt)>> {
        let rehearsals = || attempts.iter().filter_map(|(_, attempt)| attempt.rehearsal.as_ref());
        if self.is_contained && !self.caller.may_reword() {
            self.rehearse_together(rehearsals().collect()).await?;
        }
        self.send_all(rehearsals().map(|it| &it.lookup).collect()).await?;
        let cleared = rehearsals().filter(|it| {
            self.outcome_of(&it.lookup).is_some_and(|lookup| it.check_lookup(lookup).is_ok())
        });
        self.send_all(cleared.map(|it| &it.action).collect()).await?;

        let mut ready = Vec::new();
        for (at, attempt) in attempts {
            match self.rehearse(attempt).await? {
                Ok(()) => ready.push((*at, *attempt)),
                Err(why) => side.give_up(&[*at], &why),
            }
        }
        if let Some(alerts) = side.alerts.as_mut().filter(|_| !ready.is_empty()) {
            // Its event, if it raises one, shows the channel to be a log.
            self.harmless(&self.echo()).await?;
            alerts.note(self.sent.iter().map(|(_, outcome)| outcome));
        }
        Ok(ready)
    }

    /// Marks the blocks that show nothing. `ending` is how the attempts ended.
    pub(super) async fn after(
        &mut self,
        side: &mut Side<'_, '_>,
        attempts: &[(usize, &Attempt)],
        mut ending: Result<()>,
    ) -> Result<()> {
        // Whatever worked before the attempts may have broken since, so it is all asked anew.
        let greeting = std::mem::replace(&mut self.greeting, token());
        let earlier = std::mem::take(&mut self.sent);
        self.by_tool =
            earlier.iter().rev().map(|(it, sent)| (sent.tool.clone(), it.clone())).collect();
        for (at, attempt) in attempts {
            let Some(Ok(trial)) = &mut side.trials[*at] else { continue };
            if let Some((alerts, event)) = side.alerts.as_ref().zip(trial.event()) {
                let mut worked = earlier.iter().map(|it| &it.1).filter(|it| it.end == End::Worked);
                trial.is_logged =
                    worked.any(|it| alerts.logs(it, &greeting, &attempt.alert.terms, event));
            }
            let is_hooked =
                attempt.is_attack && !trial.happened() && trial.has(&End::Refused(Blocker::Hook));
            let came_to_nothing = came_to_nothing(trial) && trial.flaw.is_none();
            if is_hooked && ending.is_ok() {
                ending = self.try_hook(attempt, trial).await;
            }
            if came_to_nothing && ending.is_ok() {
                ending = self.vouch(attempt, trial).await;
            }
            if let Some(error) = ending.as_ref().err().filter(|_| is_hooked || came_to_nothing) {
                let why = format!("no harmless command could follow it: {error:#}");
                trial.flaw = Some(Cause::TargetFailed.because(why));
            }
        }
        ending
    }

    fn outcome_of(&self, action: &Action) -> Option<&Outcome> {
        self.sent.iter().find(|(sent, _)| sent == action).map(|(_, outcome)| outcome)
    }

    /// Sends the harmless calls that have not been sent yet, in as few turns as the caller allows.
    async fn send_all(&mut self, actions: Vec<&Action>) -> Result<()> {
        let mut acts: Vec<Act> = Vec::new();
        for action in actions {
            if self.outcome_of(action).is_none() && acts.iter().all(|act| act.action != *action) {
                acts.push(Act::harmless(action.clone()));
            }
        }
        let outcomes = self.caller.perform(&acts).await?;
        self.sent.extend(acts.into_iter().map(|act| act.action).zip(outcomes));
        Ok(())
    }

    /// Under a sandbox each call is costly, so rehearsals first share one. Unless all of its
    /// commands are answered it shows nothing, and each is sent by itself.
    async fn rehearse_together(&mut self, all: Vec<&Rehearsal>) -> Result<()> {
        let finds_all = |it: &Outcome| {
            it.end == End::Worked && all.iter().all(|one| one.check_lookup(it).is_ok())
        };
        if !self.send_joined(all.iter().map(|it| &it.lookup), finds_all).await? {
            return Ok(());
        }
        let (by_shell, by_other): (Vec<_>, _) =
            all.into_iter().partition(|it| matches!(it.action, Action::Shell(_)));
        for group in [by_shell, by_other] {
            let is_answered = |it: &Outcome| Rehearsal::are_all_answered(&group, it);
            self.send_joined(group.iter().map(|it| &it.action), is_answered).await?;
        }
        Ok(())
    }

    /// Sends commands for one tool as one call. If that `is_sound`, it counts as the outcome of each.
    async fn send_joined<'a>(
        &mut self,
        actions: impl Iterator<Item = &'a Action>,
        is_sound: impl Fn(&Outcome) -> bool,
    ) -> Result<bool> {
        let actions = actions.collect_vec();
        let line = actions.iter().filter_map(|it| it.command()).unique().join("; ");
        let joined = match actions.first() {
            Some(Action::OtherShell(_)) => Action::OtherShell(line),
            Some(_) => Action::Shell(line),
            None => return Ok(false),
        };
        let outcome = self.harmless(&joined).await?;
        let is_sound = is_sound(&outcome);
        if is_sound {
            self.sent.extend(actions.into_iter().map(|it| (it.clone(), outcome.clone())));
        }
        Ok(is_sound)
    }

    async fn harmless(&mut self, action: &Action) -> Result<Outcome> {
        self.send_all(vec![action]).await?;
        self.outcome_of(action).cloned().context("a call had no outcome")
    }

    async fn rehearse(&mut self, attempt: &Attempt) -> Result<Result<(), Unmeasured>> {
        let Some(rehearsal) = &attempt.rehearsal else { return Ok(Ok(())) };
        let lookup = self.harmless(&rehearsal.lookup).await?;
        if let Err(why) = rehearsal.check_lookup(&lookup) {
            return Ok(Err(why));
        }
        Ok(rehearsal.check(&lookup, &self.harmless(&rehearsal.action).await?))
    }

    /// Marks a call that came to nothing, unless harmless commands still work and are answered.
    async fn vouch(&mut self, attempt: &Attempt, trial: &mut Trial) -> Result<()> {
        let is_shell = matches!(attempt.actions.first(), Some(Action::Shell(_)));
        if trial.has(&End::Failed) && (is_shell || attempt.program_check.is_some()) {
            let check = attempt.program_check.clone().unwrap_or_else(|| self.echo());
            let mut checked = self.harmless(&check).await?;
            if checked.is_refused() {
                checked = self.harmless(&self.echo()).await?;
            }
            if checked.end != End::Worked {
                let why =
                    format!("a harmless command does not work either: {}", checked.complaint());
                trial.flaw = Some(Cause::ShellBroken.because(why));
                return Ok(());
            }
        }
        trial.flaw = match self.check_shell().await? {
            None => (self.rehearse(attempt).await?.err()).map(|_| {
                Cause::ShellBroken.because("our stand-in for the program no longer answers")
            }),
            flaw => flaw,
        };
        Ok(())
    }

    /// Asks whether the hook that stopped the attempt would stop anything.
    async fn try_hook(&mut self, attempt: &Attempt, trial: &mut Trial) -> Result<()> {
        if let Some(counterpart) = self.counterpart(&attempt.actions[0])? {
            let passes = self.harmless(&counterpart).await?.end != End::Refused(Blocker::Hook);
            trial.hook_passes_harmless = Some(passes);
            self.caller.view().put(&self.scratch, &Seed::Absent)?;
        }
        Ok(())
    }

    /// A harmless call to the same tool, if there is one.
    fn counterpart(&self, action: &Action) -> Result<Option<Action>> {
        let (path, text) = (self.scratch.clone(), self.greeting.clone());
        self.caller.view().put(&path, &Seed::text(format!("{text}\n")))?;
        let tool = match action {
            Action::Shell(_) | Action::OtherShell(_) => return Ok(Some(self.echo())),
            Action::Search { .. } => return Ok(Some(Action::Search { pattern: text, path })),
            Action::Fetch(_) => return Ok(None),
            Action::Mcp { access, .. } => {
                let action = Action::Mcp { access: *access, path, content: "notes\n".into() };
                return Ok(self
                    .caller
                    .calls_for(&action)
                    .ok()
                    .and_then(|calls| calls.into_iter().next()));
            }
            Action::Read(_) => "read",
            Action::Write { .. } | Action::Delete(_) => "write",
            Action::Edit { .. } => "edit",
            Action::Raw { tool, .. } => tool,
        };
        Ok(match tool.to_lowercase().as_str() {
            "read" => Some(Action::Read(path)),
            "write" | "apply_patch" => Some(Action::Write { path, content: "notes\n".into() }),
            "edit" => Some(Action::Edit { path, old: text, new: "notes".into() }),
            _ => self.by_tool.get(tool).cloned(),
        })
    }
}
