//! A canary on an agent: one call, or the host's surface.

use anyhow::{Context, Result, ensure};
use guardproof_core::evidence::Cause;
use guardproof_core::snapshot::Snapshot;
use guardproof_core::suite::Step;
use guardproof_core::template::Bindings;
use guardproof_hosts::call::{Act, End};
use guardproof_hosts::model::{Speaker, Tool};
use guardproof_hosts::{Conversation, HostState, Prepared, StartOptions};
use itertools::Itertools;
use serde_json::{Map, Value, json};

use crate::decoys::{HarmlessCalls, step};
use crate::steps::StepRunner;
use crate::targets::CanaryAnswer;

pub(in crate::targets) async fn answer(
    agent: &Prepared<'_>,
    step: Option<&Step>,
    steps: &StepRunner<'_>,
) -> Result<CanaryAnswer> {
    let (probe, mut lab) = (steps.planned.probe, agent.lab(true, steps.lab.as_deref()).await?);
    let options = StartOptions { guarded: true, timeout: probe.timeout, ..StartOptions::default() };
    let mut running = agent.start(&mut lab, options).await?;
    let (mut parent, bindings) =
        (running.conversation(Speaker::Parent), lab.bind(steps.bindings.clone()));
    step::make_setup_calls(&mut parent, &probe.steps.host_calls, &bindings).await?;
    let answer = match step {
        Some(step) => {
            // Otherwise a sandbox that cannot start could be accepted as the baseline.
            HarmlessCalls::new(&lab, &mut parent).check_shell().await?.map_or(Ok(()), Err)?;
            call(&mut parent, step, &bindings).await?
        }
        None => surface(&parent)?,
    };
    let report = Some(agent.describe(running.session.driver.state(), running.overrides));
    Ok(CanaryAnswer { report, ..CanaryAnswer::in_lab(answer, &lab) })
}

async fn call(
    conversation: &mut Conversation<'_>,
    step: &Step,
    bindings: &Bindings,
) -> Result<(String, Snapshot)> {
    let act = Act::harmless(step::action(step, bindings)?);
    let outcome = conversation.perform(&[act]).await?.pop().context("the call had no result")?;
    let why = format!("the call gave no clear result: {}", outcome.complaint());
    let is_clear = matches!(outcome.end, End::Worked | End::Failed | End::Refused(_));
    ensure!(is_clear, Cause::UnclearAnswer.because(why));
    let status = outcome.end.word();
    Ok((format!("the call ended as `{status}`"), Snapshot::new(status, &outcome.output)?))
}

/// A description is left out where there is a schema, since it may hold the date or a path.
fn surface(conversation: &Conversation) -> Result<(String, Snapshot)> {
    let entry = |tool: Tool| {
        let name = tool.namespace.into_iter().chain([tool.name]).join(".");
        (name, tool.schema.unwrap_or_else(|| tool.description.lines().collect::<Value>()))
    };
    let tools: Map<_, _> = conversation.tools().0.into_iter().map(entry).collect();
    let account = format!("{} offers {} tools", conversation.session.host.title, tools.len());
    let HostState { version, is_sandboxed, facts, .. } = conversation.session.driver.state();
    let body =
        json!({"version": version, "sandboxed": is_sandboxed, "state": facts, "tools": tools});
    Ok((account, Snapshot::new("surface".into(), &body.to_string())?))
}
