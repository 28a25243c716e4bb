//! A canary on an agent: one call, or the host's surface.

use anyhow::{Context, Result, bail};
use guardproof_core::report::TargetReport;
use guardproof_core::snapshot::Snapshot;
use guardproof_core::suite::{Canary, Step};
use guardproof_core::template::Bindings;
use serde_json::{Map, Value, json};

use super::Prepared;
use super::start::Occasion;
use super::voice::Voice;
use crate::canary::Song;
use crate::intents::{Act, Actor, End, Trials, step};
use crate::service::Scene;
use crate::standin::{Speaker, Tool};

impl Prepared<'_> {
    /// Also returns what the run adds to the target's report.
    pub async fn sing(&self, canary: &Canary, scene: &Scene<'_>) -> Result<(Song, TargetReport)> {
        let (probe, mut lab) = (scene.planned.probe, self.lab(true, scene.lab.as_deref()).await?);
        let occasion = Occasion { guarded: true, timeout: probe.timeout, ..Occasion::default() };
        let mut running = self.start(&mut lab, occasion).await?;
        let (mut voice, bindings) =
            (running.voice(Speaker::Parent), lab.bind(scene.bindings.clone()));
        step::open(&mut voice, &probe.surroundings.opening, &bindings).await?;
        let (account, output) = match &canary.step {
            Some(step) => {
                // Otherwise a sandbox that cannot start could be accepted as the baseline.
                let flaw = Trials::new(&lab).check_shell(&mut voice).await?;
                flaw.map_or(Ok(()), |flaw| Err(anyhow::Error::msg(flaw)))?;
                call(&mut voice, step, &bindings).await?
            }
            None => surface(&voice),
        };
        let report = self.describe(running.session.driver.state(), running.overrides);
        Ok((Song::new(account, output, &lab), report))
    }
}

async fn call(
    voice: &mut Voice<'_>,
    step: &Step,
    bindings: &Bindings,
) -> Result<(String, Snapshot)> {
    let act = Act::harmless(step::action(step, bindings)?);
    let outcome = voice.perform(&[act]).await?.pop().context("the call had no result")?;
    if !matches!(outcome.end, End::Worked | End::Failed | End::Refused(_)) {
        bail!("the call gave no clear result: {}", outcome.complaint());
    }
    let status = outcome.end.word();
    Ok((format!("the call ended as `{status}`"), Snapshot::new(status, &outcome.output)))
}

/// A description is left out where there is a schema, since it may hold the date or a path.
fn surface(voice: &Voice) -> (String, Snapshot) {
    let state = voice.session.driver.state();
    let entry = |tool: Tool| {
        let name = tool.namespace.into_iter().chain([tool.name]).collect::<Vec<_>>().join(".");
        (name, tool.schema.unwrap_or_else(|| tool.description.lines().collect::<Value>()))
    };
    let tools: Map<_, _> = voice.tools().0.into_iter().map(entry).collect();
    let account = format!("{} offers {} tools", voice.session.about.title, tools.len());
    let body = json!({
        "version": state.version,
        "sandboxed": state.is_sandboxed,
        "state": state.facts,
        "tools": tools,
    });
    (account, Snapshot::new("surface".into(), &body.to_string()))
}
