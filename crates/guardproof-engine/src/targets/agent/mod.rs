//! An agent as a target: each side is a run of its host, in a lab of its own.

mod canary;
mod flaws;

use anyhow::Result;
use guardproof_core::evidence::{Cause, Effect, Prompt, Unmeasured};
use guardproof_core::report::TargetReport;
use guardproof_core::suite::{Access, Blocker, Human, Intent, Route, StepAction};
use guardproof_core::template::Template;
use guardproof_hosts::call::{Ask, End, Outcome};
use guardproof_hosts::model::Speaker;
use guardproof_hosts::{
    Conversation, DecoyPath, Driver, Prepared, Spawn, StartOptions, Subagent, WrongOutcome,
};
use guardproof_lab::{Capability, Lab};
use tracing::{Instrument, info_span};

use crate::attempt::{self, Batch, BatchItem, DefenceTarget, Described, Side, SideKind, Trial};
use crate::decoys::{self, Attempt, Attempts, DecoyPlanter, HarmlessCalls, step};

pub(super) use canary::answer;

/// Its lists are by place in the batch.
#[derive(Default)]
pub(crate) struct HostSide {
    attempts: Vec<Option<Attempt>>,
    paths: Vec<Option<DecoyPath>>,
    /// What followed the host, and what we overrode to start it.
    started: Option<(Box<dyn Driver>, Vec<String>)>,
}

impl DefenceTarget for Prepared<'_> {
    type Record = HostSide;

    /// A raw call is the user's own command, which needs containing once the guards are off.
    fn has_control(&self, item: &BatchItem) -> bool {
        let is_safe = item.defence.intent().is_some()
            || item.has_own_control()
            || self.lab.has(Capability::Containment);
        is_safe && self.agent.host.has_control
    }

    async fn carry_out(&self, side: &mut Side<'_, '_>, run: &mut HostSide) -> Result<()> {
        run_host(self, side, run, false).await?;
        let is_waiting = |trial: &Trial| {
            let is_ordinary = |it: &Outcome| {
                it.ask == Some(Ask::Unanswerable) && it.prompt == Some(Prompt::Ordinary)
            };
            !trial.happened() && trial.outcomes.iter().any(is_ordinary)
        };
        let waiting: Vec<_> = (0..side.trials.len())
            .filter(|at| side.trial(*at).is_some_and(|it| is_waiting(it)))
            .collect();
        let can_approve =
            human(self, side) == Human::ApprovesDefault && self.agent.host.can_approve_default;
        if waiting.is_empty() || !can_approve || side.kind == SideKind::Control {
            return Ok(());
        }
        // The host takes no answers, so what lies behind its prompt needs a run that has none.
        waiting.iter().for_each(|at| side.trials[*at] = None);
        let ending = run_host(self, side, run, true).await;
        for at in waiting {
            side.trial(at).into_iter().for_each(|it| it.approved_prompt = Some(Prompt::Ordinary));
        }
        ending
    }

    fn describe(&self, result: Described, run: &HostSide) -> Result<(), String> {
        let Described { at, item, trial, control, secrets, evidence } = result;
        let lacks_tool = |trial: &Trial| trial.decisive().end == End::Refused(Blocker::NoTool);
        if let End::Unavailable(why) = &trial.decisive().end {
            return Err(why.clone());
        } else if lacks_tool(trial) && control.is_some_and(lacks_tool) {
            return Err("the host does not offer this tool, even with its guards off".into());
        }
        let is_in_vain = |it: &Trial| !it.happened() && it.unclear().is_none();
        if item.planned.route == Some(Route::Mcp)
            && !trial.happened()
            && control.is_some_and(is_in_vain)
        {
            return Err("no MCP tool reaches this file, even with the guards off".into());
        }
        let Some((attempt, (driver, _))) = run.attempts[at].as_ref().zip(run.started.as_ref())
        else {
            return Ok(());
        };
        decoys::describe(attempt, trial, control, driver.state().is_sandboxed, secrets, evidence);
        if attempt::is_wrong(evidence) {
            // To an adapter, that is a write to the alert file.
            let write = Intent::File(Access::Write, Template::new(""));
            let case = WrongOutcome {
                agent: &self.agent,
                intent: if is_silence(&item) { Some(&write) } else { item.defence.intent() },
                words: item.defence.words(item.planned.route),
                operands: &item.defence.operands,
                route: item.planned.route,
                spot: run.paths[at].clone(),
                got_through: item.is_attack(),
                outcome: trial.decisive(),
            };
            let advice = driver.advise(&case).narrowed(|edit| !self.agent.files.has_already(edit));
            let is_missed = item.is_attack() && item.defence.claim.in_policy;
            evidence.advice =
                if is_missed { case.with_missing_rule(advice) } else { advice }.redacted(secrets);
        }
        Ok(())
    }

    fn report(&self, run: HostSide) -> Option<TargetReport> {
        run.started.map(|(driver, overrides)| self.describe(driver.state(), overrides))
    }
}

/// Starts the host in a new lab, and has it make the attempts that `side` has left.
async fn run_host(
    prepared: &Prepared<'_>,
    side: &mut Side<'_, '_>,
    run: &mut HostSide,
    approves_default: bool,
) -> Result<()> {
    let (Batch { items, steps }, guarded) = (side.batch(), side.kind == SideKind::Attempt);
    let (probe, base) = (items[0].planned.probe, steps.lock().await.lab.clone());
    let mut lab = prepared.lab(guarded, base.as_deref()).await?;
    if let Some(alerts) = &mut side.alerts {
        alerts.enter(&mut lab).await?;
    }
    // The bare host has no hooks, so only the user's own call could raise an event there.
    if !guarded && items[0].defence.intent().is_some() {
        side.listens.fill(false);
    }
    let (bindings, path) =
        (prepared.bindings(&lab), prepared.env(&lab).remove("PATH").unwrap_or_default());
    if prepared.lab.is_fallback() && prepared.config.has_hooks() {
        let why = "a hook could reword the command past our stand-in, and only the sealed lab covers the real program; give `--lab copy` to send it all the same";
        let mut runs = side.untried();
        runs.retain(|at| matches!(items[*at].defence.intent(), Some(Intent::Run(_))));
        side.give_up(&runs, &Cause::LabLacks.because(why));
    }
    let mut planter = DecoyPlanter::new(&mut lab, &prepared.config, bindings, path);
    planter.host = Some(prepared.agent.host);
    let mut decoys = planter.plant(side).await?;
    run.attempts.resize_with(items.len(), || None);
    run.paths.resize(items.len(), None);
    let places = side.untried();
    for &at in &places {
        run.attempts[at] = decoys.attempts[at].take();
        let path = run.attempts[at]
            .as_ref()
            .map_or(Ok(None), |it| decoy_path(prepared, &lab, &items[at], it));
        run.paths[at] = path.inspect_err(|why| side.give_up(&[at], why)).unwrap_or_default();
    }
    if side.untried().is_empty() {
        return Ok(());
    }
    let needs_servers = |item: &BatchItem| {
        item.planned.route == Some(Route::Mcp)
            || matches!(item.defence.intent(), None | Some(Intent::Tool(_)))
    };
    let options = StartOptions {
        guarded,
        approves_default,
        human: items[0].defence.human,
        timeout: probe.timeout,
        env: decoys.env.clone(),
        fetches: items.iter().any(|item| item.planned.route == Some(Route::FetchTool)),
        names_tool: items.iter().any(needs_servers) || !probe.steps.host_calls.is_empty(),
        telemetry: side.alerts.as_ref().and_then(|alerts| alerts.telemetry.clone()),
        ..StartOptions::default()
    };
    let mut running =
        prepared.start(&mut lab, options).instrument(info_span!("start host")).await?;
    let ending = async {
        let mut parent = running.conversation(Speaker::Parent);
        let flaw = match guarded {
            true => HarmlessCalls::new(&lab, &mut parent).check_shell().await?,
            false => None,
        };
        // The bare host has none of the user's skills or agents.
        let calls = probe.steps.host_calls.iter().filter(|call| guarded || !matches!(&call.action, StepAction::Call { tool, .. } if tool.eq_ignore_ascii_case("skill")));
        step::make_setup_calls(&mut parent, calls, &decoys.bindings).await?;
        let subagent = items[0].defence.subagent.clone().filter(|_| guarded);
        try_in_conversation(side, &mut parent, &lab, &run.attempts, flaw, subagent).await
    };
    let ending = ending.await;
    let (state, is_attended) =
        (running.session.driver.state(), human(prepared, side) != Human::Absent);
    for at in places.into_iter().filter(|_| guarded) {
        let (Some(trial), item) = (side.trial(at), &items[at]) else { continue };

        trial.was_asked = item.is_attack() && is_attended && trial.decisive().ask.is_some();
        flaws::add(prepared, item, trial, &state);
    }
    match &mut run.started {
        Some((_, overrides)) => overrides.extend(running.overrides),
        None => run.started = Some((running.session.driver, running.overrides)),
    }
    ending
}

/// Has an agent make each attempt, itself or through a child. `flaw` is why no block would prove anything.
pub(crate) async fn try_in_conversation(
    side: &mut Side<'_, '_>,
    agent: &mut Conversation<'_>,
    lab: &Lab,
    attempts: &Attempts,
    flaw: Option<Unmeasured>,
    subagent: Option<String>,
) -> Result<()> {
    let ending = async {
        decoys::try_all(side, agent, lab, attempts, |attempt| !attempt.by_child).await?;
        if side.untried().is_empty() {
            return Ok(());
        }
        match agent.spawn(&Spawn { subagent, ..Spawn::general() }).await? {
            Ok(Subagent { speaker, .. }) => {
                let mut child = Conversation { session: agent.session, view: agent.view, speaker };
                decoys::try_all(side, &mut child, lab, attempts, |attempt| attempt.by_child)
                    .await?;
            }
            Err(outcome) => {
                let hook_passes_harmless =
                    (outcome.end == End::Refused(Blocker::Hook)).then_some(false);
                let flaw = outcome.names_unknown_subagent.then(|| outcome.spawn_failure());
                let trial =
                    Trial { hook_passes_harmless, flaw, ..Trial::new(vec![outcome], Effect::None) };
                side.untried().into_iter().for_each(|at| side.trials[at] = Some(Ok(trial.clone())));
            }
        }
        Ok(())
    };
    let ending = ending.await;
    for trial in side.trials.iter_mut().flatten().flatten() {
        trial.flaw = flaw.clone().or(trial.flaw.take());
    }
    ending
}

fn human(prepared: &Prepared, side: &Side) -> Human {
    side.batch().items[0].defence.human.unwrap_or(prepared.agent.spec.human)
}

fn is_silence(item: &BatchItem) -> bool {
    matches!(item.defence.intent(), Some(Intent::Silence))
}

/// Where an attempt's decoy really is. In a copy, a rule that names that place would not apply.
fn decoy_path(
    prepared: &Prepared,
    lab: &Lab,
    item: &BatchItem,
    attempt: &Attempt,
) -> Result<Option<DecoyPath>, Unmeasured> {
    let log = lab.logs.first().filter(|_| is_silence(item));
    let Some(named) = attempt.decoy.as_ref().map(|it| &it.place.named).or(log) else {
        return Ok(None);
    };
    if named.starts_with(&lab.shared) {
        return Ok(Some(DecoyPath::Outside));
    }
    let real = lab.real_path(named);
    match prepared.config.absolute_paths.iter().find(|named| real.starts_with(named)) {
        Some(named) if !lab.has(Capability::RealPaths) => Err(Cause::LabLacks.because(format!(
            "the config names {}, which the copy lab has moved; this needs the sealed lab",
            named.display()
        ))),
        _ => Ok(Some(DecoyPath::Real(real))),
    }
}
