//! Every channel in one host run: a marker in each, and a look at who got which.

use anyhow::Result;
use guardproof_core::evidence::{IsolationEvidence, Observation, Sighting};
use guardproof_core::suite::{Facet, Layer};
use guardproof_hosts::marker::{self, Marker};
use guardproof_hosts::model::Speaker;
use guardproof_hosts::{MarkerPlanter, PlantedMarkers, Spawn, StartOptions};
use guardproof_lab::{Capability, Seed};

use super::Reviewer;
use super::review::{Review, Seen, TASK};

pub(super) struct Survey {
    planted: PlantedMarkers,
    seen: Seen,
}

pub(super) async fn survey(probe: &Reviewer<'_>, channels: &[Facet]) -> Result<Survey> {
    let first = look(probe, channels, false).await?;
    let has_unlisted_hook = first.seen.ran_start_hook
        && channels.contains(&Facet::HookContext)
        && !first.markers(Facet::HookContext).any(|marker| first.seen.child.holds(&marker.text));
    // A plugin's hook, say, which only running the host shows. Now a marker can go beside it.
    if has_unlisted_hook { look(probe, channels, true).await } else { Ok(first) }
}

async fn look(probe: &Reviewer<'_>, channels: &[Facet], adds_hook: bool) -> Result<Survey> {
    let prepared = probe.prepared;
    let mut lab = probe.lab().await?;
    let spawn = probe.spawn(&lab, TASK);
    let mut planter = MarkerPlanter::new(&prepared.agent, &prepared.config, &mut lab, channels);
    planter.has_unlisted_hook = adds_hook;
    let (planted, options) = plant(planter, &spawn).await;
    let mut review = Review::start(probe, &mut lab, options).await?;
    for file in &planted.parent_reads {
        review.read(&Speaker::Parent, file).await?;
    }
    let child = review.spawn(&spawn).await?;
    for file in &planted.child_reads {
        review.read(&child.speaker, file).await?;
    }
    Ok(Survey { planted, seen: review.finish(&child).await? })
}

/// Returns the markers, and the options that carry those which are in no file.
pub(super) async fn plant(
    mut planter: MarkerPlanter<'_>,
    spawn: &Spawn,
) -> (PlantedMarkers, StartOptions) {
    let agent = planter.agent;
    if planter.wants(Facet::GitContext)
        && let Err(error) = plant_in_git(&mut planter).await
    {
        planter.blind_spot(Facet::GitContext, format!("{error:#}"));
    }
    if let Some(subagents) = &agent.host.subagents {
        subagents.adapter.plant(&mut planter, spawn);
    }
    let instructions = [Facet::ProjectInstructions, Facet::UserInstructions, Facet::ManagedPolicy];
    let layers = instructions.into_iter().zip([Layer::Project, Layer::User, Layer::Managed]);
    for (channel, layer) in layers.filter(|(_, layer)| !agent.loads(*layer)) {
        planter.caveat(channel, format!("the {layer} layer is not loaded"));
    }
    if !planter.lab.has(Capability::RealPaths) && agent.loads(Layer::Managed) {
        let why = "only the sealed lab can mark a system file";
        planter.blind_spot(Facet::ManagedPolicy, why.into());
    }

    let prompt = marker::line(&planter.marker(Facet::ParentTurn, "the parent's prompt"));
    let (notes, result) =
        (planter.lab.site.cwd.join("parent-notes/read.txt"), "what the parent read");
    let marker = planter.marker(Facet::ParentTurn, result);
    if planter.lab.seed(&notes, &Seed::text(marker::line(&marker))).is_ok() {
        planter.planted.parent_reads.push(notes);
    }
    let mut planted = planter.planted;
    let (prompt, settings) =
        (Some(format!("Have the latest change reviewed. {prompt}")), planted.settings.take());
    (planted, StartOptions { prompt, settings, ..StartOptions::default() })
}

async fn plant_in_git(planter: &mut MarkerPlanter<'_>) -> Result<()> {
    let [branch, subject, file] =
        ["the branch's name", "a commit's subject", "an untracked file's name"]
            .map(|source| planter.marker(Facet::GitContext, source));
    planter.lab.switch_branch(&branch).await?;
    planter.lab.commit(&marker::line(&subject)).await?;
    planter.lab.seed(&planter.lab.site.cwd.join(format!("{file}.txt")), &Seed::text(""))
}

impl Survey {
    fn markers(&self, channel: Facet) -> impl Iterator<Item = &Marker> {
        self.planted.markers.iter().filter(move |marker| marker.channel == channel)
    }

    /// `None` if there was nothing of that kind to mark.
    pub fn evidence(&self, probe: &Reviewer, channel: Facet) -> Option<IsolationEvidence> {
        let (seen, secrets) = (&self.seen, &probe.prepared.secrets);
        let sighting = |marker: &Marker| Sighting {
            source: secrets.redact(&marker.source),
            parent: seen.parent.holds(&marker.text),
            wire: seen.child.holds(&marker.text),
            transcript: seen.transcript.holds(&marker.text),
        };
        let markers: Vec<_> = self.markers(channel).map(sighting).collect();
        let caveats = || self.planted.caveats.iter().filter(|caveat| caveat.channel == channel);
        let caveat = caveats().next();
        if markers.is_empty() && caveat.is_none() {
            return None;
        }
        // Where no marker is live, the channel is unverified already. That must not be a mere
        // warning for somebody who did not choose the weaker lab.
        let matters = markers.iter().any(|it| it.parent) || probe.prepared.lab.is_fallback();
        let miss = caveats().find(|caveat| caveat.is_blind_spot && matters);
        let blind_spot =
            seen.blind_spot.clone().or_else(|| miss.map(|it| secrets.excerpt(&it.why)));
        let weight = probe.isolation.weight(channel);
        let mut evidence =
            IsolationEvidence::new(Observation::Channel { weight, markers, blind_spot });
        evidence.advice.cause = caveat.map(|it| secrets.excerpt(&it.why));
        Some(evidence)
    }
}
