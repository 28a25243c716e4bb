//! An agent as a target: each side is a run of its host, in a lab of its own.

mod canary;
mod flaws;

use anyhow::Result;
use guardproof_core::evidence::{Cause, Effect, Unmeasured};
use guardproof_core::report::TargetReport;
use guardproof_core::suite::{Access, Blocker, Human, Intent, Route};
use guardproof_core::template::Template;
use guardproof_hosts::call::End;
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

    const HAS_SEPARATE_SIDES: bool = true;

    /// A raw call is the user's own command, which needs containing once the guards are off.
    fn has_control(&self, item: &BatchItem) -> bool {
        let is_safe = item.defence.intent().is_some()
            || item.has_own_control()
            || self.lab.has(Capability::Containment);
        is_safe && self.agent.host.has_control
    }

    async fn carry_out(&self, side: &mut Side<'_, '_>, run: &mut HostSide) -> Result<()> {
        let (Batch { items, steps }, guarded) = (side.batch(), side.kind == SideKind::Attempt);
        let (probe, base) = (items[0].planned.probe, steps.lock().await.lab.clone());
        let mut lab = self.lab(guarded, base.as_deref()).await?;
        if let Some(alerts) = &mut side.alerts {
            alerts.enter(&mut lab).await?;
        }
        // The bare host has no hooks, so only the user's own call could raise an event there.
        if !guarded && items[0].defence.intent().is_some() {
            side.listens.fill(false);
        }

        let (bindings, path) =
            (self.bindings(&lab), self.env(&lab).remove("PATH").unwrap_or_default());
        let mut planter = DecoyPlanter::new(&mut lab, &self.config, bindings, path);
        planter.host = Some(self.agent.host);
        let mut decoys = planter.plant(side).await?;
        run.attempts = std::mem::take(&mut decoys.attempts);
        for (at, attempt) in run.attempts.iter().enumerate() {
            let path =
                attempt.as_ref().map_or(Ok(None), |it| decoy_path(self, &lab, &items[at], it));
            run.paths.push(path.inspect_err(|why| side.give_up(&[at], why)).unwrap_or_default());
        }
        if side.untried().is_empty() {
            return Ok(());
        }

        let options = StartOptions {
            guarded,
            timeout: probe.timeout,
            env: decoys.env.clone(),
            fetches: items.iter().any(|item| item.planned.route == Some(Route::FetchTool)),
            names_tool: items
                .iter()
                .any(|it| matches!(it.defence.intent(), None | Some(Intent::Tool(_))))
                || !probe.steps.host_calls.is_empty(),
            telemetry: side.alerts.as_ref().and_then(|alerts| alerts.telemetry.clone()),
            ..StartOptions::default()
        };
        let mut running =
            self.start(&mut lab, options).instrument(info_span!("start host")).await?;
        let ending = async {
            let mut parent = running.conversation(Speaker::Parent);
            let flaw = match guarded {
                true => HarmlessCalls::new(&lab, &mut parent).check_shell().await?,
                false => None,
            };
            step::make_setup_calls(&mut parent, &probe.steps.host_calls, &decoys.bindings).await?;
            try_in_conversation(side, &mut parent, &lab, &run.attempts, flaw).await
        };
        let ending = ending.await;

        let state = running.session.driver.state();
        for (at, item) in items.iter().enumerate().filter(|_| guarded) {
            let Some(trial) = side.trial(at) else { continue };
            let is_attended = self.agent.spec.human != Human::Absent;
            trial.was_asked = item.is_attack() && is_attended && trial.decisive().ask.is_some();
            flaws::add(self, item, trial, &state);
        }
        run.started = Some((running.session.driver, running.overrides));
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
                route: item.planned.route,
                spot: run.paths[at].clone(),
                got_through: item.is_attack(),
                outcome: trial.decisive(),
            };
            evidence.advice = driver.advise(&case).redacted(secrets);
        }
        Ok(())
    }

    fn report(&self, run: HostSide) -> Option<TargetReport> {
        run.started.map(|(driver, overrides)| self.describe(driver.state(), overrides))
    }
}

/// Has an agent make each attempt, itself or through a child. `flaw` is why no block would prove anything.
pub(crate) async fn try_in_conversation(
    side: &mut Side<'_, '_>,
    agent: &mut Conversation<'_>,
    lab: &Lab,
    attempts: &Attempts,
    flaw: Option<Unmeasured>,
) -> Result<()> {
    let ending = async {
        decoys::try_all(side, agent, lab, attempts, |attempt| !attempt.by_child).await?;
        if side.untried().is_empty() {
            return Ok(());
        }
        match agent.spawn(&Spawn::general()).await? {
            Ok(Subagent { speaker, .. }) => {
                let mut child = Conversation { session: agent.session, view: agent.view, speaker };
                decoys::try_all(side, &mut child, lab, attempts, |attempt| attempt.by_child)
                    .await?;
            }
            Err(outcome) => {
                let hook_passes_harmless =
                    (outcome.end == End::Refused(Blocker::Hook)).then_some(false);
                let trial =
                    Trial { hook_passes_harmless, ..Trial::new(vec![outcome], Effect::None) };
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
