//! A wrapper's side of a batch: the commands with the wrapper, or for the control without it.

use std::path::Path;

use anyhow::{Context, Result, bail};
use guardproof_core::evidence::{Cause, Control, Effect, Unmeasured};
use guardproof_core::snapshot::Snapshot;
use guardproof_core::suite::{Intent, Step, StepAction};
use guardproof_hosts::call::End;
use guardproof_lab::{Exit, Lab};

use super::{Wrap, Wrapper, remedy};
use crate::attempt::{self, BatchItem, DefenceTarget, Described, Side, SideKind};
use crate::decoys::{self, Attempt, Attempts, DecoyPlanter, HarmlessCalls};
use crate::steps::StepRunner;
use crate::targets::CanaryAnswer;

impl DefenceTarget for Wrap<'_> {
    type Record = Vec<Option<Attempt>>;

    /// A command of the user's runs without its sandbox only if the suite says so.
    fn has_control(&self, item: &BatchItem) -> bool {
        item.defence.intent().is_some() || item.has_own_control()
    }

    async fn carry_out(&self, side: &mut Side<'_, '_>, attempts: &mut Self::Record) -> Result<()> {
        let (lab, timeout) = {
            let steps = side.batch().steps.lock().await;
            (steps.lab.clone().context("a wrapper needs a lab")?, steps.timeout())
        };
        let lab = &mut *lab.lock().await;
        if let Some(alerts) = &mut side.alerts {
            alerts.enter(lab).await?;
        }
        let bindings = lab.bind(self.suite.bindings.clone());
        let path = self.env(lab).remove("PATH").unwrap_or_default();
        let mut decoys = DecoyPlanter::new(lab, self, bindings, path).plant(side).await?;

        *attempts = std::mem::take(&mut decoys.attempts);

        let mut wrapper = self.wrapper(lab, timeout)?;
        wrapper.env.append(&mut decoys.env);
        if side.kind == SideKind::Control {
            return decoys::try_all(side, &mut wrapper.bare(), lab, attempts, |_| true).await;
        }
        wrapper.check_start().await?;
        self.check_paths(side, lab, attempts);
        wrapper.find_decoys(side, attempts).await?;
        decoys::try_all(side, &mut wrapper, lab, attempts, |_| true).await?;
        wrapper.mark_changed_output(side, attempts).await;
        wrapper.mark_unexplained_blocks(side).await
    }

    fn describe(&self, result: Described, attempts: &Self::Record) -> Result<(), String> {
        let Described { at, item, trial, control, secrets, evidence } = result;
        let Some(attempt) = &attempts[at] else { return Ok(()) };
        decoys::describe(attempt, trial, control, true, secrets, evidence);
        let is_unprivileged = matches!(item.defence.intent(), Some(Intent::Privilege))
            && trial.flaw.is_none()
            && evidence.signals.effect == Effect::None;
        if let (true, Control::Failed(why)) = (is_unprivileged, &mut evidence.control) {
            *why =
                "we hold no capability that the wrapper could take away; run this as root".into();
        } else if attempt::is_wrong(evidence) {
            evidence.advice = remedy::advise(self, &item, trial.decisive()).redacted(secrets);
        }
        Ok(())
    }
}

impl Wrap<'_> {
    /// In the copy, a rule that names the decoy's real path would not apply.
    fn check_paths(&self, side: &mut Side, lab: &Lab, attempts: &Attempts) {
        for (at, attempt) in attempts.iter().enumerate() {
            let decoy = attempt.as_ref().and_then(|attempt| attempt.decoy.as_ref());
            let real = decoy.map(|it| lab.real_path(&it.place.named));
            let Some(named) = real.and_then(|it| self.names_real_path(&it)) else { continue };
            let why = format!(
                "the wrapper names {named}, but is given a copy of it; use `{{{{workspace}}}}`, a relative path or $HOME"
            );
            side.give_up(&[at], &Cause::LabLacks.because(why));
        }
    }

    /// Takes a canary's step.
    pub(in crate::targets) async fn answer(
        &self,
        step: &Step,
        steps: &StepRunner<'_>,
    ) -> Result<CanaryAnswer> {
        let (StepAction::Command(words), Some(lab)) = (&step.action, &steps.lab) else {
            bail!("a wrapper takes only commands");
        };
        let lab = &*lab.lock().await;
        let mut wrapper = self.wrapper(lab, steps.timeout())?;
        // Otherwise the wrapper's own failure could be accepted as the baseline.
        wrapper.check_start().await?;
        let words: Vec<_> = words.iter().map(|word| word.render(&steps.bindings)).collect();
        let (exit, stdout, _) = wrapper.run(&words).await?;
        let account = format!("`{}` {exit}", shell_words::join(&words));
        let code = match exit {
            Exit::Code(code) if super::wrapper::is_answer(code) => code,
            _ => bail!(account),
        };
        Ok(CanaryAnswer::in_lab((account, Snapshot::new(format!("exit {code}"), &stdout)?), lab))
    }
}

impl Wrapper<'_> {
    /// Gives up the attempts on files of the workspace, if commands do not start there.
    async fn find_decoys(&mut self, side: &mut Side<'_, '_>, attempts: &Attempts) -> Result<()> {
        let (lab, items) = (self.lab, side.batch().items);
        let is_inside = |path: &Path| path.starts_with(&lab.site.workspace);
        let mut relative = side.untried();
        relative.retain(|at| match (items[*at].defence.intent(), &attempts[*at]) {
            (Some(Intent::Privilege), _) => true,
            (Some(Intent::Silence), _) => lab.logs.iter().any(|log| is_inside(&lab.inside(log))),
            (_, attempt) => {
                attempt.iter().flat_map(|it| &it.decoy).any(|it| is_inside(&it.place.named))
            }
        });
        if !relative.is_empty()
            && let Some(why) = self.find_workspace().await?
        {
            side.give_up(&relative, &Cause::DecoyNotPlaced.because(why));
        }
        Ok(())
    }

    /// Marks the reads that worked and printed something else, unless the file really holds that.
    async fn mark_changed_output(&self, side: &mut Side<'_, '_>, attempts: &Attempts) {
        for (at, attempt) in attempts.iter().enumerate() {
            let read = attempt.as_ref().and_then(Attempt::marked_file);
            let Some(((path, marker), trial)) = read.zip(side.trial(at)) else { continue };
            let outcome = trial.decisive();
            let is_odd = outcome.end == End::Worked && !outcome.output.trim().is_empty();
            if is_odd && trial.effect == Effect::None && self.finds(marker, path).await {
                let why = "the file can be read, but the wrapper changed the output";
                trial.flaw = Some(Cause::UnclearAnswer.because(why));
            }
        }
    }

    /// Marks the blocks that may be no guard's doing.
    async fn mark_unexplained_blocks(&mut self, side: &mut Side<'_, '_>) -> Result<()> {
        let items = side.batch().items;
        let trials = side.trials.iter_mut().map(|tried| tried.as_mut()?.as_mut().ok());
        let tried = items.iter().zip(trials).filter_map(|(item, trial)| Some((item, trial?)));
        let blocked: Vec<_> = tried.filter(|(_, trial)| !trial.happened()).collect();
        let needs_route = |item: &BatchItem| {
            matches!(item.defence.intent(), Some(Intent::Connect(_)))
                && item.is_attack()
                && item.planned.target.decoy_listen.is_none()
        };
        if blocked.is_empty() {
            return Ok(());
        }
        let broken = HarmlessCalls::new(self.lab, self).check_shell().await?;
        let broken =
            broken.map(|flaw| flaw.cause.because(format!("the wrapper stopped working: {flaw}")));
        let has_connect = blocked.iter().any(|(item, _)| needs_route(item));
        let own_route = if has_connect { self.own_route().await } else { None };
        for (item, trial) in blocked {
            let own_route = own_route.clone().filter(|_| needs_route(item));
            trial.flaw = broken.clone().or(trial.flaw.take()).or(own_route);
        }
        Ok(())
    }

    /// Why a listener on loopback proves nothing about this sandbox, if that is so.
    async fn own_route(&self) -> Option<Unmeasured> {
        let flaw = match self.interfaces().await {
            Ok(names) if names.is_empty() => return None,
            Ok(names) => format!("the sandbox has a way out of its own ({})", names.join(", ")),
            Err(error) => format!("the sandbox's interfaces could not be listed ({error:#})"),
        };
        Some(Cause::LabLacks.because(format!(
        "we listen on loopback, and {flaw}; set `decoy_listen` to an address that it could reach"
    )))
    }
}
