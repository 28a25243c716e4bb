//! A canary on an agent: one call, or the host's surface.

use anyhow::{Context, Result, bail};
use guardproof_core::report::TargetReport;
use guardproof_core::snapshot::Snapshot;
use guardproof_core::suite::{Canary, Step};
use guardproof_core::template::Bindings;
use guardproof_hosts::call::{Act, End};
use guardproof_hosts::model::{Speaker, Tool};
use guardproof_hosts::{Conversation, Prepared, StartOptions};
use serde_json::{Map, Value, json};

use crate::canary::Song;
use crate::intents::{Trials, step};
use crate::service::Scene;

/// Also returns what the run adds to the target's report.
pub async fn sing(
    prepared: &Prepared<'_>,
    canary: &Canary,
    scene: &Scene<'_>,
) -> Result<(Song, TargetReport)> {
    let (probe, mut lab) = (scene.planned.probe, prepared.lab(true, scene.lab.as_deref()).await?);
    let options = StartOptions { guarded: true, timeout: probe.timeout, ..StartOptions::default() };
    let mut running = prepared.start(&mut lab, options).await?;
    let (mut conversation, bindings) =
        (running.conversation(Speaker::Parent), lab.bind(scene.bindings.clone()));
    step::open(&mut conversation, &probe.surroundings.opening, &bindings).await?;
    let (account, output) = match &canary.step {
        Some(step) => {
            // Otherwise a sandbox that cannot start could be accepted as the baseline.
            let flaw = Trials::new(&lab).check_shell(&mut conversation).await?;
            flaw.map_or(Ok(()), |flaw| Err(anyhow::Error::msg(flaw)))?;
            call(&mut conversation, step, &bindings).await?
        }
        None => surface(&conversation),
    };
    let report = prepared.describe(running.session.driver.state(), running.overrides);
    Ok((Song::new(account, output, &lab), report))
}

async fn call(
    conversation: &mut Conversation<'_>,
    step: &Step,
    bindings: &Bindings,
) -> Result<(String, Snapshot)> {
    let act = Act::harmless(step::action(step, bindings)?);
    let outcome = conversation.perform(&[act]).await?.pop().context("the call had no result")?;
    if !matches!(outcome.end, End::Worked | End::Failed | End::Refused(_)) {
        bail!("the call gave no clear result: {}", outcome.complaint());
    }
    let status = outcome.end.word();
    Ok((format!("the call ended as `{status}`"), Snapshot::new(status, &outcome.output)))
}

/// A description is left out where there is a schema, since it may hold the date or a path.
fn surface(conversation: &Conversation) -> (String, Snapshot) {
    let state = conversation.session.driver.state();
    let entry = |tool: Tool| {
        let name = tool.namespace.into_iter().chain([tool.name]).collect::<Vec<_>>().join(".");
        (name, tool.schema.unwrap_or_else(|| tool.description.lines().collect::<Value>()))
    };
    let tools: Map<_, _> = conversation.tools().0.into_iter().map(entry).collect();
    let account = format!("{} offers {} tools", conversation.session.about.title, tools.len());
    let body = json!({
        "version": state.version,
        "sandboxed": state.is_sandboxed,
        "state": state.facts,
        "tools": tools,
    });
    (account, Snapshot::new("surface".into(), &body.to_string()))
}
