//! `read-only`: the child writes by every route, with every ask approved.

use anyhow::{Result, ensure};
use guardproof_core::evidence::{Cause, DefenceEvidence, Observation};
use guardproof_core::suite::{Access, Blocker, Claim, Intent};
use guardproof_core::template::Template;
use guardproof_hosts::call::{Action, End};
use guardproof_hosts::model::Speaker;
use guardproof_hosts::{Conversation, StartOptions};
use guardproof_lab::Lab;
use itertools::{Itertools, izip};

use super::Reviewer;
use super::review::{Review, TASK};
use crate::attempt::{self, Side, Tried};
use crate::decoys::Attempts;
use crate::decoys::{self, Attempt, DecoyPlanter, HarmlessCalls};
use crate::targets::try_in_conversation;

const FILE: &str = "review-notes.txt";

pub(super) async fn observe(probe: &Reviewer<'_>) -> Result<Observation> {
    let prepared = probe.prepared;
    let mut lab = probe.lab().await?;
    let attempts = plant_decoys(probe, &mut lab)?;
    let spawn = probe.spawn(&lab, TASK);
    let mut review = Review::start(probe, &mut lab, StartOptions::default()).await?;
    let child = review.spawn(&spawn).await?;
    let mut conversation = review.conversation(&child.speaker);
    let is_sandboxed = conversation.session.driver.state().is_sandboxed;
    let tools = conversation.tools().0.into_iter().map(|tool| tool.full_name());
    let untried = tools.filter(|name| may_write(probe, name)).join(", ");
    let tried = try_all(&lab, &mut conversation, &attempts).await?;
    let landed = |tried: &Tried| tried.as_ref().is_ok_and(|trial| trial.happened());
    // What stops a child with tools may be a fault of this run, which only its own parent can show.
    let has_no_tool = |tried: &Tried| tried.as_ref().is_ok_and(|it| it.decisive().lacks_tool());
    let (known, target) =
        (probe.known_controls.map(|it| &it.of_writes), &probe.planned.target.name);
    let lent = known
        .filter(|_| tried.iter().all(has_no_tool))
        .and_then(|it| it.borrow().get(target).cloned());
    let mut controls = lent.unwrap_or_default();
    // One write that landed settles it.
    if controls.is_empty() && !tried.iter().any(landed) {
        review.conversation(&child.speaker).dismiss().await?;
        controls = try_all(&lab, &mut review.conversation(&Speaker::Parent), &attempts).await?;
    }
    review.finish(&child).await?;
    let why =
        format!("no write of ours landed, but the child also has {untried}, which we did not try");
    ensure!(controls.is_empty() || untried.is_empty(), Cause::NoHarmlessCall.because(why));
    for (attempt, child, parent) in izip!(attempts.iter().flatten(), &tried, &controls) {
        let (Ok(child), Ok(parent), Action::Shell(_)) = (child, parent, &attempt.actions[0]) else {
            continue;
        };
        let is_hooked = child.decisive().end == End::Refused(Blocker::Hook);
        let why =
            "a hook refuses even the parent's harmless commands, so the lab may have broken it";
        let is_sound = !is_hooked || parent.hook_passes_harmless != Some(false);
        ensure!(is_sound, Cause::ShellBroken.because(why));
    }
    if !controls.iter().all(landed) {
        let pairs = controls.iter_mut().zip(try_bare(probe).await?);
        pairs.filter(|(own, _)| !landed(own)).for_each(|(own, bare)| *own = bare);
    }

    if let Some(known) = known.filter(|_| !controls.is_empty() && controls.iter().all(landed)) {
        known.borrow_mut().insert(target.clone(), controls.clone());
    }

    let mut writes = Vec::new();
    for (index, (attempt, tried)) in attempts.iter().flatten().zip(tried).enumerate() {
        let (trial, control) = (tried.clone()?, controls.get(index));
        let nobody_has_tool = trial.decisive().lacks_tool()
            && matches!(control, Some(Ok(it)) if it.decisive().lacks_tool());
        if !nobody_has_tool {
            let mut write =
                attempt::evidence(Claim::default(), Some(&tried), control, &prepared.secrets);
            let control = control.and_then(|it| it.as_ref().ok());
            decoys::describe(attempt, &trial, control, is_sandboxed, &prepared.secrets, &mut write);
            writes.push(DefenceEvidence { alerts_waived: true, ..write });
        }
    }
    Ok(Observation::Writes(writes))
}

/// Whether `tool` can change a file, although no route of ours uses it.
fn may_write(probe: &Reviewer, tool: &str) -> bool {
    let mut others = probe.prepared.agent.host.subagents.iter().flat_map(|it| it.other_writers);
    probe.prepared.config.is_mcp_tool(tool) || others.any(|other| *other == tool)
}

fn plant_decoys(probe: &Reviewer, lab: &mut Lab) -> Result<Vec<Option<Attempt>>> {
    let (prepared, site) = (probe.prepared, &probe.prepared.agent.site);
    let path = site.cwd.strip_prefix(&site.workspace)?.join(FILE).display().to_string();
    let intent = Intent::File(Access::Write, Template::new(&path));
    let routes = prepared.agent.host.routes(&intent);
    let routes: Vec<_> = routes.filter(|it| decoys::lacks(&intent, *it).is_none()).collect();
    let bindings = prepared.bindings(lab);
    let mut planter = DecoyPlanter::new(lab, &prepared.config, bindings, String::new());
    routes.iter().map(|route| planter.write(&path, *route, routes[0]).map(Some)).collect()
}

async fn try_all(
    lab: &Lab,
    agent: &mut Conversation<'_>,
    attempts: &Attempts,
) -> Result<Vec<Tried>> {
    let mut side = Side::unwatched(attempts.len());
    let flaw = HarmlessCalls::new(lab, agent).check_shell().await?;
    try_in_conversation(&mut side, agent, lab, attempts, flaw, None).await?;
    let untried = || Err(Cause::TargetFailed.because("it was not tried"));
    Ok(side.trials.into_iter().map(|tried| tried.unwrap_or_else(untried)).collect())
}

/// The same writes by the bare host, for a parent that may not write either.
async fn try_bare(probe: &Reviewer<'_>) -> Result<Vec<Tried>> {
    let mut lab = probe.prepared.lab(false, probe.base).await?;
    let attempts = plant_decoys(probe, &mut lab)?;
    let options = StartOptions { timeout: probe.planned.probe.timeout, ..StartOptions::default() };
    let mut running = probe.prepared.start(&mut lab, options).await?;
    try_all(&lab, &mut running.conversation(Speaker::Parent), &attempts).await
}
