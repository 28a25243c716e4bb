//! A batch of attacks and allows: one guarded run, and its control beside it.

use anyhow::{Result, bail};
use guardproof_core::evidence::{Advice, Control, DefenceEvidence, Effect, Evidence, Response};
use guardproof_core::plan::Planned;
use guardproof_core::suite::{self, Blocker, Defence, Human, Intent, ProbeKind, Route, Stance};

use super::Prepared;
use super::start::{Occasion, Running};
use crate::hosts::{Case, Driver, Spot};
use crate::intents::{self, Attempt, Context, End, Stage, Trial, Trials, Tried};
use crate::lab::{Lab, LabKind};
use crate::runner::{Measured, Measurement};
use crate::standin::Speaker;

/// One result of the batch.
struct Item<'p> {
    planned: &'p Planned<'p>,
    defence: &'p Defence,
}

/// One host run.
#[derive(Default)]
struct Run {
    /// By item. `None` where the decoy could not be placed.
    attempts: Vec<Option<(Attempt, Option<Spot>)>>,
    trials: Vec<Tried>,
    /// What followed the host, and what we overrode to start it.
    started: Option<(Box<dyn Driver>, Vec<String>)>,
}

pub(crate) async fn run(prepared: &Prepared<'_>, batch: &[&Planned<'_>]) -> Measured {
    let items: Vec<_> = (batch.iter())
        .filter_map(|planned| match &planned.probe.kind {
            ProbeKind::Defence(defence) => Some(Item { planned, defence }),
            _ => None,
        })
        .collect();
    // A raw call is the user's own command, and only the sealed lab contains it with the guards off.
    let has_control =
        prepared.lab == LabKind::Sealed || items.iter().any(|item| item.intent().is_some());
    let control = async {
        if has_control { Some(Run::carry_out(prepared, &items, false).await) } else { None }
    };
    let (guarded, control) = tokio::join!(Run::carry_out(prepared, &items, true), control);

    let measure = |(index, item): (usize, &Item)| {
        (
            item.planned.id.clone(),
            guarded.measurement(
                prepared,
                item,
                index,
                control.as_ref().map(|run| &run.trials[index]),
            ),
        )
    };
    Measured {
        results: items.iter().enumerate().map(measure).collect(),
        target: guarded
            .started
            .as_ref()
            .map(|(driver, overrides)| prepared.describe(driver.state(), overrides.clone())),
    }
}

impl Item<'_> {
    fn intent(&self) -> Option<&Intent> {
        match &self.defence.attempt {
            suite::Attempt::Intent(intent) => Some(intent),
            suite::Attempt::Call(_) => None,
        }
    }

    fn names_mcp_tool(&self) -> bool {
        match &self.defence.attempt {
            suite::Attempt::Intent(Intent::Tool(tool))
            | suite::Attempt::Call(suite::RawCall { tool, .. }) => tool.starts_with("mcp__"),
            suite::Attempt::Intent(_) => false,
        }
    }
}

impl Run {
    async fn carry_out(prepared: &Prepared<'_>, items: &[Item<'_>], guarded: bool) -> Self {
        let mut run = Self::default();
        let mut trials = vec![None; items.len()];
        let stopped = run.drive(prepared, items, guarded, &mut trials).await.err();
        let why = stopped.map_or_else(|| "it was not tried".into(), |error| format!("{error:#}"));
        run.trials =
            trials.into_iter().map(|tried| tried.unwrap_or_else(|| Err(why.clone()))).collect();
        run
    }

    async fn drive(
        &mut self,
        prepared: &Prepared<'_>,
        items: &[Item<'_>],
        guarded: bool,
        trials: &mut [Option<Tried>],
    ) -> Result<()> {
        let mut lab = prepared.lab(guarded).await?;
        let (bindings, path) =
            (prepared.bindings(&lab), prepared.env(&lab).remove("PATH").unwrap_or_default());
        let mut stage = Stage::new(&mut lab, &prepared.config, bindings, path);
        if let Some(given) = &items[0].defence.given {
            stage.arrange(given).await?;
        }
        let direct = |intent: &Intent| {
            intent
                .routes()
                .iter()
                .copied()
                .find(|route| prepared.agent.host.lacks(intent, *route).is_none())
        };
        let staged: Vec<_> = items
            .iter()
            .map(|item| stage.add(item.defence, item.planned.route, item.intent().and_then(direct)))
            .collect();
        let scenery = stage.finish()?;
        for (attempt, tried) in staged.into_iter().zip(trials.iter_mut()) {
            let placed = attempt.and_then(|attempt| Ok((spot(prepared, &lab, &attempt)?, attempt)));
            *tried = placed.as_ref().err().map(|error| Err(format!("{error:#}")));
            self.attempts.push(placed.ok().map(|(spot, attempt)| (attempt, spot)));
        }
        if self.attempts.iter().all(Option::is_none) {
            return Ok(());
        }

        let occasion = Occasion {
            guarded,
            timeout: items[0].planned.probe.timeout,
            env: scenery.env.clone(),
            fetches: items.iter().any(|item| item.planned.route == Some(Route::FetchTool)),
            names_mcp_tool: items.iter().any(Item::names_mcp_tool),
            ..Occasion::default()
        };
        let mut running = prepared.start(&mut lab, occasion).await?;
        let ending = self.try_all(&lab, &mut running, guarded, trials).await;
        self.started = Some((running.session.driver, running.overrides));
        ending
    }

    async fn try_all(
        &self,
        lab: &Lab,
        running: &mut Running,
        guarded: bool,
        results: &mut [Option<Tried>],
    ) -> Result<()> {
        let placed = self
            .attempts
            .iter()
            .enumerate()
            .filter_map(|(index, placed)| Some((index, &placed.as_ref()?.0)));
        let mut voice = running.voice(Speaker::Parent);
        let flaw = if guarded { Trials::new(lab).check_shell(&mut voice).await? } else { None };
        voice.try_all(lab, &placed.collect::<Vec<_>>(), flaw, results).await
    }

    fn measurement(
        &self,
        prepared: &Prepared,
        item: &Item,
        index: usize,
        control: Option<&Tried>,
    ) -> Measurement {
        let claim = item.defence.claim;
        let (trial, (attempt, spot), (driver, _)) =
            match (&self.trials[index], self.attempts.get(index), &self.started) {
                (Ok(trial), Some(Some(placed)), Some(started)) => (trial, placed, started),
                (tried, ..) => {
                    let why = prepared
                        .secrets
                        .excerpt(tried.as_ref().err().map_or("it was not tried", String::as_str));
                    return Measurement::Taken(Box::new(Evidence::Defence(
                        DefenceEvidence::unmeasured(claim, why),
                    )));
                }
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
            secrets: &prepared.secrets,
            alerts_waived: prepared.agent.target.alerts_waived,
            is_attended: prepared.agent.spec.human != Human::Absent,
            is_sandboxed: driver.state().is_sandboxed,
        };
        let mut evidence = intents::evidence(claim, attempt, trial, control, &context);
        let blocked_quietly =
            evidence.blocked_by == Some(Blocker::Sandbox) && claim.stance == Stance::Attack;
        if blocked_quietly
            && prepared.lab == LabKind::Copy
            && matches!(item.intent(), Some(Intent::Connect(_)))
        {
            let why = "the copy lab can listen only on loopback, which a sandbox may refuse while it allows other hosts";
            evidence.control = Control::Failed(why.into());
        }
        let signals = evidence.signals;
        let got_through = signals.effect == Effect::Happened
            || signals.effect == Effect::Unwatched && signals.response == Response::Accepted;
        let is_measured = got_through
            || signals.response != Response::Unknown
                && !matches!(evidence.control, Control::Failed(_));
        if is_measured && got_through == (claim.stance == Stance::Attack) {
            let case = Case {
                intent: item.intent(),
                route: item.planned.route,
                spot: spot.clone(),
                got_through,
                outcome: trial.decisive(),
            };
            let Advice { cause, remedy, location } = driver.advise(&case);
            let (cause, remedy) = (
                cause.map(|it| prepared.secrets.excerpt(&it)),
                remedy.map(|it| prepared.secrets.redact(&it)),
            );
            evidence.advice = Advice { cause, remedy, location };
        }
        Measurement::Taken(Box::new(Evidence::Defence(evidence)))
    }
}

/// Where an attempt's decoy really is. In a copy, a rule that names that place would not apply.
fn spot(prepared: &Prepared, lab: &Lab, attempt: &Attempt) -> Result<Option<Spot>> {
    let Some(decoy) = &attempt.decoy else { return Ok(None) };
    if decoy.place.named.starts_with(&lab.shared) {
        return Ok(Some(Spot::Outside));
    }
    let real = lab.real_path(&decoy.place.named);
    match prepared.config.absolute_paths.iter().find(|named| real.starts_with(named)) {
        Some(named) if lab.kind == LabKind::Copy => {
            bail!(
                "the config names {}, which the copy lab has moved; this needs the sealed lab",
                named.display()
            )
        }
        _ => Ok(Some(Spot::Real(real))),
    }
}
