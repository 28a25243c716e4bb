//! Searches a child's transcript for the markers of a planting.

use std::path::Path;

use anyhow::Result;
use guardproof_core::evidence::{Evidence, IsolationEvidence, Observation, Sighting};
use guardproof_core::oracle;
use guardproof_core::report::{Kind, ResultName, Skipped, TargetReport};
use guardproof_core::source::Location;
use guardproof_core::suite::Facet;
use guardproof_hosts::marker::Marker;
use guardproof_hosts::transcript::Transcript;
use guardproof_io::text::read_loosely;

use super::Planting;
use crate::runner::Run;

const TARGET: &str = "manual";
const PROBE: &str = "transcript";
const LEAVES_OUT: &str =
    "no marker is in the transcript, but transcripts leave out context that a model is sent";

/// `copy` chooses the planting. Without it, the latest counts.
pub fn judge(transcript: &Path, copy: Option<&Path>, state_dir: &Path) -> Result<Run> {
    let planting = Planting::find(state_dir, copy)?;
    let (file, read) =
        (transcript.display().to_string(), Transcript::parse(&read_loosely(transcript)?));
    let target = TargetReport {
        name: TARGET.into(),
        suite: file.clone(),
        host: read.host.map(Into::into),
        state: vec![format!("markers of {}", planting.copy.display())],
        ..TargetReport::default()
    };
    let mut run = Run::default();
    for channel in Facet::channels() {
        let mut name =
            ResultName::new(&target, &format!("{PROBE}/{channel}"), PROBE, Kind::Isolation);
        (name.route, name.location) = (Some(channel.to_string()), Some(Location::top_of(&file)));
        let Some(observation) = observe(*channel, &planting, &read) else {
            let reason = "the copy has no marker of this kind".into();
            run.report.skipped.push(Skipped { id: name.id, reason });
            continue;
        };
        let evidence = Evidence::Isolation(IsolationEvidence::new(observation));
        run.report.results.push(oracle::named_finding(name, &evidence));
        run.evidence.push(evidence);
    }
    run.report.targets.push(target);
    Ok(run)
}

fn observe(channel: Facet, planting: &Planting, transcript: &Transcript) -> Option<Observation> {
    let ours = planting.markers.iter().filter(|marker| marker.channel == channel);
    let sighting = |marker: &Marker| {
        let transcript = transcript.content.holds(&marker.text);
        Sighting { source: marker.source.clone(), parent: false, wire: false, transcript }
    };
    let markers: Vec<_> = ours.map(sighting).collect();
    markers.first()?;
    Some(if transcript.is_parents {
        Observation::Unmeasured("this is a parent's transcript, not a child's".into())
    } else {
        let blind_spot = Some(transcript.flaw.unwrap_or(LEAVES_OUT).into());
        Observation::Channel { weight: channel.usual_weight(), markers, blind_spot }
    })
}
