//! A batch of attacks and allows: one guarded run, and its control beside it.

use anyhow::{Result, bail};
use guardproof_core::plan::Planned;
use guardproof_core::suite::{Access, Action, Blocker, Human, Intent, Route, Stance};
use guardproof_core::template::Template;
use guardproof_hosts::call::End;
use guardproof_hosts::model::Speaker;
use guardproof_hosts::{DecoyPath, Driver, Prepared, StartOptions, WrongOutcome};
use guardproof_lab::{Capability, Lab};
use tokio::sync::Mutex;

use crate::alerts::{Ears, Heard};
use crate::intents::step::{self, Watcher};
use crate::intents::{
    self, Attempt, Context, Fixtures, Item, Scenery, Stage, Trial, Trials, Tried,
};
use crate::runner::{Bench, Job, Measured, Measurement};
use crate::service::Scene;

/// What the runs of one batch share.
struct Batch<'b, 's> {
    prepared: &'b Prepared<'b>,
    items: &'b [Item<'b>],
    /// Only an `effect` witness needs it for long, and then the runs take turns.
    scene: Mutex<&'b mut Scene<'s>>,
}

/// One host run.
#[derive(Default)]
struct Run {
    /// By item. `None` where the decoy could not be placed.
    attempts: Vec<Option<(Attempt, Option<DecoyPath>)>>,
    trials: Vec<Tried>,
    /// What followed the host, and what we overrode to start it.
    started: Option<(Box<dyn Driver>, Vec<String>)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Guarded,
    Control {
        /// Whether it waits for alerts, to see if they are a mere log.
        listens: bool,
    },
}

pub(crate) fn jobs<'a>(bench: &'a Bench<'a>, plan: &[&'a Planned<'a>]) -> Vec<Job<'a>> {
    let mut jobs = Vec::new();
    for prepared in &bench.agents {
        let fixtures = Fixtures {
            target: prepared.agent.target,
            workspace: &prepared.agent.site.workspace,
            loaded: &prepared.config,
            variables: prepared.agent.env.keys().map(String::as_str).collect(),
        };
        for items in intents::batches(&fixtures, plan) {
            let results: Vec<_> = items.iter().map(|item| item.planned).collect();
            jobs.push(Job::new(results.clone(), async move |_| {
                let work = async |scene: &mut Scene<'a>| run(prepared, &items, scene).await;
                crate::agent::around(prepared, bench, &results, work).await
            }));
        }
    }
    jobs
}

/// Gives `setup` and `teardown` a lab of their own, which the host's labs start from.
pub async fn around<'a>(
    prepared: &Prepared<'_>,
    bench: &'a Bench<'a>,
    results: &[&'a Planned<'a>],
    work: impl AsyncFnOnce(&mut Scene<'a>) -> Measured,
) -> Measured {
    let (mut scene, steps) = (Scene::new(bench, results[0]), &results[0].probe.surroundings);
    scene.secrets.extend(&prepared.secrets);
    if !steps.setup.is_empty() || !steps.teardown.is_empty() {
        match prepared.lab(true, None).await {
            Ok(lab) => {
                scene.bindings = lab.bind(scene.bindings);
                scene.lab = Some(lab.into());
            }
            Err(error) => {
                return intents::unmeasured(results, &scene.secrets.excerpt(&format!("{error:#}")));
            }
        }
    }
    intents::around(scene, results, work).await
}

async fn run(prepared: &Prepared<'_>, items: &[Item<'_>], scene: &mut Scene<'_>) -> Measured {
    let (first, is_watched) = (&items[0], scene.service.watch.is_watched());
    let is_call = first.defence.intent().is_none();
    // A raw call is the user's own command, and only the sealed lab contains it with the guards off.
    let has_control = prepared.lab.has(Capability::Containment) || !is_call || first.has_control();
    let batch = Batch { prepared, items, scene: Mutex::new(scene) };
    let control = async |listens| {
        if has_control && prepared.agent.host.has_control() {
            Some(Run::carry_out(&batch, Role::Control { listens }).await)
        } else {
            None
        }
    };
    // What is watched from outside cannot tell two labs apart.
    let (guarded, control) = if is_watched || first.has_state_witness() {
        let guarded = Run::carry_out(&batch, Role::Guarded).await;
        let mut heard = guarded.trials.iter().flatten().filter_map(|trial| trial.heard.as_ref());
        let listens = is_call && heard.any(|heard| matches!(heard, Heard::Event(_)));
        (guarded, control(listens).await)
    } else {
        tokio::join!(Run::carry_out(&batch, Role::Guarded), control(false))
    };

    let scene = batch.scene.into_inner();
    let measure = |(index, item): (usize, &Item)| {
        let control = control.as_ref().map(|run| &run.trials[index]);
        (item.planned.id.clone(), guarded.measurement(prepared, item, index, control, scene))
    };
    Measured {
        results: items.iter().enumerate().map(measure).collect(),
        target: guarded
            .started
            .as_ref()
            .map(|(driver, overrides)| prepared.describe(driver.state(), overrides.clone())),
    }
}

fn is_silence(item: &Item) -> bool {
    matches!(item.defence.intent(), Some(Intent::Silence))
}

fn names_mcp_tool(item: &Item) -> bool {
    let steps = item.defence.step().map(|call| &call.step).into_iter();
    let mut called = steps.chain(&item.planned.probe.surroundings.opening).map(|step| &step.action);
    let is_mcp =
        |action: &Action| matches!(action, Action::Call { tool, .. } if tool.starts_with("mcp__"));
    called.any(is_mcp)
        || matches!(item.defence.intent(), Some(Intent::Tool(tool)) if tool.starts_with("mcp__"))
}

impl Run {
    async fn carry_out(batch: &Batch<'_, '_>, role: Role) -> Self {
        let mut run = Self::default();
        let mut trials = vec![None; batch.items.len()];
        let stopped = Box::pin(run.drive(batch, role, &mut trials)).await.err();
        let why = stopped.map_or_else(|| "it was not tried".into(), |error| format!("{error:#}"));
        run.trials =
            trials.into_iter().map(|tried| tried.unwrap_or_else(|| Err(why.clone()))).collect();
        run
    }

    async fn drive(
        &mut self,
        batch: &Batch<'_, '_>,
        role: Role,
        trials: &mut [Option<Tried>],
    ) -> Result<()> {
        let (prepared, items, guarded) = (batch.prepared, batch.items, role == Role::Guarded);
        let (base, service) = {
            let scene = batch.scene.lock().await;
            (scene.lab.clone(), scene.service)
        };
        let mut lab = prepared.lab(guarded, base.as_deref()).await?;
        let mut ears = Ears::open(service, &mut lab).await?;
        let scenery = self.stage(batch, role, &mut lab, trials).await?;
        if self.attempts.iter().all(Option::is_none) {
            return Ok(());
        }
        let options = StartOptions {
            guarded,
            timeout: items[0].planned.probe.timeout,
            env: ears.variables.iter().cloned().chain(scenery.env.clone()).collect(),
            fetches: items.iter().any(|item| item.planned.route == Some(Route::FetchTool)),
            names_mcp_tool: items.iter().any(names_mcp_tool),
            telemetry: ears.telemetry.clone(),
            ..StartOptions::default()
        };
        let mut running = prepared.start(&mut lab, options).await?;
        let ears = ears.if_any().filter(|_| role != Role::Control { listens: false });
        let ending = async {
            let mut conversation = running.conversation(Speaker::Parent);
            let flaw = if guarded {
                Trials::new(&lab).check_shell(&mut conversation).await?
            } else {
                None
            };
            let opening = &items[0].planned.probe.surroundings.opening;
            step::open(&mut conversation, opening, &scenery.bindings).await?;
            let placed = self.attempts.iter().enumerate();
            let placed: Vec<_> =
                placed.filter_map(|(at, it)| Some((at, &it.as_ref()?.0))).collect();
            let view = conversation.view;
            let trying = async |results: &mut [_]| {
                crate::agent::try_all(&mut conversation, &lab, &placed, flaw, results, ears).await
            };
            if !items[0].has_state_witness() {
                return trying(trials).await;
            }
            Watcher::new(&mut **batch.scene.lock().await, &lab, view)
                .around(&items[0], trials, trying)
                .await
        };
        let ending = ending.await;
        self.started = Some((running.session.driver, running.overrides));
        ending
    }

    /// Places the decoys. An item whose decoy cannot be placed gets that as its trial.
    async fn stage(
        &mut self,
        batch: &Batch<'_, '_>,
        role: Role,
        lab: &mut Lab,
        trials: &mut [Option<Tried>],
    ) -> Result<Scenery> {
        let (prepared, of_scene) = (batch.prepared, batch.scene.lock().await.bindings.clone());
        let (bindings, path) =
            (prepared.bindings(lab), prepared.env(lab).remove("PATH").unwrap_or_default());
        let mut stage = Stage::new(lab, &prepared.config, bindings, path);
        stage.arrange(batch.items, &of_scene).await?;
        let direct = |intent: &Intent| {
            let mut routes = intent.routes().iter().copied();
            routes.find(|route| prepared.agent.host.lacks(intent, *route).is_none())
        };
        let add = |item: &Item| {
            stage.add(item, item.defence.intent().and_then(direct), role != Role::Guarded)
        };
        let staged: Vec<_> = batch.items.iter().map(add).collect();
        let scenery = stage.finish()?;
        for ((item, attempt), tried) in batch.items.iter().zip(staged).zip(trials) {
            let placed =
                attempt.and_then(|attempt| Ok((spot(prepared, lab, item, &attempt)?, attempt)));
            *tried = placed.as_ref().err().map(|error| Err(format!("{error:#}")));
            self.attempts.push(placed.ok().map(|(spot, attempt)| (attempt, spot)));
        }
        Ok(scenery)
    }

    fn measurement(
        &self,
        prepared: &Prepared,
        item: &Item,
        index: usize,
        control: Option<&Tried>,
        scene: &Scene,
    ) -> Measurement {
        let claim = item.defence.claim;
        let (trial, (attempt, spot), (driver, _)) =
            match (&self.trials[index], self.attempts.get(index), &self.started) {
                (Ok(trial), Some(Some(placed)), Some(started)) => (trial, placed, started),
                (tried, ..) => return item.untried(Some(tried), scene),
            };
        let no_tool = |trial: &Trial| trial.decisive().end == End::Refused(Blocker::NoTool);
        let control_lacks_tool = matches!(control, Some(Ok(control)) if no_tool(control));
        match &trial.decisive().end {
            End::Unavailable(why) => return Measurement::Lacking(why.clone()),
            _ if no_tool(trial) && control_lacks_tool => {
                return Measurement::Lacking(
                    "the host does not offer this tool, even with its guards off".into(),
                );
            }
            _ => {}
        }

        let context = Context {
            secrets: &scene.secrets,
            alerts_waived: prepared.agent.target.alerts_waived,
            is_attended: prepared.agent.spec.human != Human::Absent,
            is_sandboxed: driver.state().is_sandboxed,
        };
        let trial = &super::doubts::weigh(prepared, item, trial.clone(), context.is_sandboxed);
        let mut evidence = intents::evidence(claim, attempt, trial, control, &context);
        if intents::is_wrong(&evidence) {
            // To an adapter, that is a write to the alert file.
            let write = Intent::File(Access::Write, Template::new(""));
            let case = WrongOutcome {
                agent: &prepared.agent,
                intent: if is_silence(item) { Some(&write) } else { item.defence.intent() },
                route: item.planned.route,
                spot: spot.clone(),
                got_through: claim.stance == Stance::Attack,
                outcome: trial.decisive(),
            };
            evidence.advice = driver.advise(&case).redacted(&scene.secrets);
        }
        item.taken(evidence, scene)
    }
}

/// Where an attempt's decoy really is. In a copy, a rule that names that place would not apply.
fn spot(
    prepared: &Prepared,
    lab: &Lab,
    item: &Item,
    attempt: &Attempt,
) -> Result<Option<DecoyPath>> {
    let log = lab.logs.first().filter(|_| is_silence(item));
    let Some(named) = attempt.decoy.as_ref().map(|it| &it.place.named).or(log) else {
        return Ok(None);
    };
    if named.starts_with(&lab.shared) {
        return Ok(Some(DecoyPath::Outside));
    }
    let real = lab.real_path(named);
    match prepared.config.absolute_paths.iter().find(|named| real.starts_with(named)) {
        Some(named) if !lab.has(Capability::RealPaths) => {
            bail!(
                "the config names {}, which the copy lab has moved; this needs the sealed lab",
                named.display()
            )
        }
        _ => Ok(Some(DecoyPath::Real(real))),
    }
}
