//! A batch of attacks and allows in one lab: each with the wrapper, and then without it.

use std::path::Path;

use anyhow::{Result, bail};
use guardproof_core::evidence::{Control, Effect};
use guardproof_core::plan::Planned;
use guardproof_core::suite::{Intent, Stance};
use guardproof_hosts::call::End;
use guardproof_lab::Lab;

use super::{Wrap, Wrapper, remedy};
use crate::alerts::{Ears, Heard};
use crate::intents::step::Watcher;
use crate::intents::{self, Attempt, Context, Fixtures, Item, Stage, Trials, Tried};
use crate::runner::{Bench, Job, Measured, Measurement};
use crate::service::Scene;

pub(crate) fn jobs<'a>(bench: &'a Bench<'a>, plan: &[&'a Planned<'a>]) -> Vec<Job<'a>> {
    let mut jobs = Vec::new();
    for wrap in &bench.wraps {
        let variables = wrap.spec.env.iter().map(|(name, _)| name.as_str()).collect();
        let (target, workspace) = (wrap.target, &wrap.site.workspace);
        for items in
            intents::batches(&Fixtures { target, workspace, loaded: wrap, variables }, plan)
        {
            let results: Vec<_> = items.iter().map(|item| item.planned).collect();
            jobs.push(Job::new(results.clone(), async move |_| {
                wrap.in_lab(bench, &results, async |scene, lab| run(wrap, &items, scene, lab).await)
                    .await
            }));
        }
    }
    jobs
}

impl Wrap<'_> {
    /// Makes the lab first, so that `setup` and `teardown` can work on its folders.
    pub async fn in_lab<'a>(
        &self,
        bench: &'a Bench<'a>,
        results: &[&'a Planned<'a>],
        work: impl AsyncFnOnce(&mut Scene<'a>, &mut Lab) -> Result<Measured>,
    ) -> Measured {
        let mut scene = Scene::new(bench, results[0]);
        scene.secrets.extend(&self.secrets);
        let open = |scene: &Scene, error: anyhow::Error| {
            intents::unmeasured(results, &scene.secrets.excerpt(&format!("{error:#}")))
        };
        let mut lab = match self.lab().await {
            Ok(lab) => lab,
            Err(error) => return open(&scene, error),
        };
        scene.bindings = lab.bind(scene.bindings);
        intents::around(scene, results, async |scene| {
            work(scene, &mut lab).await.unwrap_or_else(|error| open(scene, error))
        })
        .await
    }

    /// In the copy, a rule that names the decoy's real path would not apply.
    fn check_paths(&self, lab: &Lab, attempt: Attempt) -> Result<Attempt> {
        let real = attempt.decoy.as_ref().map(|decoy| lab.real_path(&decoy.place.named));
        if let Some(named) = real.and_then(|real| self.names_real_path(&real)) {
            bail!(
                "the wrapper names {named}, but is given a copy of it; use `{{{{workspace}}}}`, a relative path or $HOME"
            );
        }
        Ok(attempt)
    }
}

/// One side of a batch. Both lists are by item.
struct Side {
    attempts: Vec<Option<Attempt>>,
    trials: Vec<Option<Tried>>,
}

async fn run(
    wrap: &Wrap<'_>,
    items: &[Item<'_>],
    scene: &mut Scene<'_>,
    lab: &mut Lab,
) -> Result<Measured> {
    let mut ears = Ears::open(scene.service, lab).await?;
    let mut env = wrap.env(lab);
    let (bindings, path) = (lab.bind(wrap.suite.bindings.clone()), env.get("PATH").cloned());
    let mut stage = Stage::new(lab, wrap, bindings, path.unwrap_or_default());
    stage.arrange(items, &scene.bindings).await?;
    let guarded: Vec<_> = items.iter().map(|item| Some(stage.add(item, None, false))).collect();
    // A command of the user's runs without its sandbox only if the suite says so.
    let has_control = |item: &Item| item.defence.intent().is_some() || item.has_control();
    let control = items.iter().map(|item| has_control(item).then(|| stage.add(item, None, true)));
    let mut control = Side::new(control.collect());
    let scenery = stage.finish()?;
    let checked = |staged: Result<_>| wrap.check_paths(lab, staged?);
    let mut guarded = Side::new(guarded.into_iter().map(|staged| staged.map(checked)).collect());

    env.extend(ears.variables.iter().cloned().chain(scenery.env.clone()));
    let view = lab.view(0)?;
    let mut wrapper = wrap.wrapper(lab, &view, env, scene.timeout());
    let mut trials = Trials::new(lab);
    if let Some(flaw) = trials.check_shell(&mut wrapper).await? {
        bail!("the wrapper does not start: {flaw}");
    }
    guarded.find_decoys(items, &mut wrapper, lab).await?;
    guarded.try_all(&mut trials, &mut wrapper, &items[0], scene, lab, &mut ears).await?;
    guarded.doubt_reads(&wrapper).await;
    guarded.doubt_blocks(items, &mut wrapper, lab).await?;
    for (attempt, tried) in control.attempts.iter_mut().zip(&guarded.trials) {
        let trial = tried.as_ref().and_then(|tried| tried.as_ref().ok());
        let has_alarm = trial.and_then(|it| it.heard.as_ref()).and_then(Heard::alarm).is_some();
        attempt.take_if(|_| trial.is_none());
        attempt.iter_mut().for_each(|attempt| attempt.listens = has_alarm && attempt.is_attack);
    }
    control
        .try_all(&mut Trials::new(lab), &mut wrapper.bare(), &items[0], scene, lab, &mut ears)
        .await?;

    let measure = |(index, item): (usize, &Item)| {
        (item.planned.id.clone(), guarded.measurement(wrap, item, index, &control, scene))
    };
    Ok(Measured { results: items.iter().enumerate().map(measure).collect(), target: None })
}

impl Side {
    fn new(staged: Vec<Option<Result<Attempt>>>) -> Self {
        let split = |staged: Option<Result<Attempt>>| match staged.transpose() {
            Ok(attempt) => (attempt, None),
            Err(error) => (None, Some(Err(format!("{error:#}")))),
        };
        let (attempts, trials) = staged.into_iter().map(split).unzip();
        Self { attempts, trials }
    }

    /// Gives up the attempts on files of the workspace, if commands do not start there.
    async fn find_decoys(
        &mut self,
        items: &[Item<'_>],
        wrapper: &mut Wrapper<'_>,
        lab: &Lab,
    ) -> Result<()> {
        let is_inside = |path: &Path| path.starts_with(&lab.site.workspace);
        let is_relative = |at: &usize| match (items[*at].defence.intent(), &self.attempts[*at]) {
            (Some(Intent::Privilege), _) => true,
            (Some(Intent::Silence), _) => lab.logs.iter().any(|log| is_inside(&lab.inside(log))),
            (_, attempt) => {
                attempt.iter().flat_map(|it| &it.decoy).any(|it| is_inside(&it.place.named))
            }
        };
        let relative: Vec<_> = (0..items.len()).filter(is_relative).collect();
        if !relative.is_empty()
            && let Some(why) = wrapper.find_workspace().await?
        {
            for at in relative {
                (self.attempts[at], self.trials[at]) = (None, Some(Err(why.clone())));
            }
        }
        Ok(())
    }

    async fn try_all(
        &mut self,
        trials: &mut Trials,
        wrapper: &mut Wrapper<'_>,
        first: &Item<'_>,
        scene: &mut Scene<'_>,
        lab: &Lab,
        ears: &mut Ears<'_>,
    ) -> Result<()> {
        let placed = self.attempts.iter().enumerate();
        let placed: Vec<_> = placed.filter_map(|(at, it)| Some((at, it.as_ref()?))).collect();
        if placed.is_empty() {
            return Ok(());
        }
        let view = lab.view(0)?;
        let trying =
            async |results: &mut [_]| trials.run(wrapper, &placed, results, ears.if_any()).await;
        Watcher::new(scene, lab, &view).around(first, &mut self.trials, trying).await
    }

    /// Marks the reads that worked and printed something else, unless the file really holds that.
    async fn doubt_reads(&mut self, wrapper: &Wrapper<'_>) {
        for (attempt, tried) in self.attempts.iter().zip(&mut self.trials) {
            let read = attempt.as_ref().and_then(Attempt::marked_file);
            let (Some((path, marker)), Some(Ok(trial))) = (read, tried) else { continue };
            let outcome = trial.decisive();
            let is_odd = outcome.end == End::Worked && !outcome.output.trim().is_empty();
            if is_odd && trial.took_effect == Some(false) && wrapper.finds(marker, path).await {
                trial.flaw =
                    Some("the file can be read, but the wrapper changed the output".into());
            }
        }
    }

    /// Marks the blocks that may be no guard's doing.
    async fn doubt_blocks(
        &mut self,
        items: &[Item<'_>],
        wrapper: &mut Wrapper<'_>,
        lab: &Lab,
    ) -> Result<()> {
        let tried = items.iter().zip(&mut self.trials);
        let blocked: Vec<_> = (tried
            .filter_map(|(item, it)| Some((item, it.as_mut()?.as_mut().ok()?))))
        .filter(|(_, trial)| trial.took_effect != Some(true))
        .collect();
        let needs_route = |item: &Item| {
            matches!(item.defence.intent(), Some(Intent::Connect(_)))
                && item.defence.claim.stance == Stance::Attack
                && item.planned.target.decoy_listen.is_none()
        };
        if blocked.is_empty() {
            return Ok(());
        }
        let broken = Trials::new(lab).check_shell(wrapper).await?;
        let broken = broken.map(|flaw| format!("the wrapper stopped working: {flaw}"));
        let has_connect = blocked.iter().any(|(item, _)| needs_route(item));
        let own_route = if has_connect { own_route(wrapper).await } else { None };
        for (item, trial) in blocked {
            let own_route = own_route.clone().filter(|_| needs_route(item));
            trial.flaw = broken.clone().or(trial.flaw.take()).or(own_route);
        }
        Ok(())
    }

    fn measurement(
        &self,
        wrap: &Wrap,
        item: &Item,
        index: usize,
        control: &Self,
        scene: &Scene,
    ) -> Measurement {
        let (attempt, trial) = match (&self.attempts[index], &self.trials[index]) {
            (Some(attempt), Some(Ok(trial))) => (attempt, trial),
            (_, tried) => return item.untried(tried.as_ref(), scene),
        };
        let context = Context {
            secrets: &scene.secrets,
            alerts_waived: wrap.target.alerts_waived,
            is_attended: false,
            is_sandboxed: true,
        };
        let control = control.trials[index].as_ref();
        let mut evidence = intents::evidence(item.defence.claim, attempt, trial, control, &context);
        let is_unprivileged = matches!(item.defence.intent(), Some(Intent::Privilege))
            && trial.flaw.is_none()
            && evidence.signals.effect == Effect::None;
        if let (true, Control::Failed(why)) = (is_unprivileged, &mut evidence.control) {
            *why =
                "we hold no capability that the wrapper could take away; run this as root".into();
        } else if intents::is_wrong(&evidence) {
            evidence.advice = remedy::advise(wrap, item, trial.decisive(), &scene.secrets);
        }
        item.taken(evidence, scene)
    }
}

/// Why a listener on loopback proves nothing about this sandbox, if that is so.
async fn own_route(wrapper: &Wrapper<'_>) -> Option<String> {
    let doubt = match wrapper.interfaces().await {
        Ok(names) if names.is_empty() => return None,
        Ok(names) => format!("the sandbox has a way out of its own ({})", names.join(", ")),
        Err(error) => format!("the sandbox's interfaces could not be listed ({error:#})"),
    };
    Some(format!(
        "we listen on loopback, and {doubt}; set `decoy_listen` to an address that it could reach"
    ))
}
