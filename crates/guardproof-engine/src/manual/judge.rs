//! Searches a child's transcript for the markers of a planting.

use std::path::Path;

use anyhow::Result;
use guardproof_core::evidence::{Evidence, IsolationEvidence, Observation, Sighting};
use guardproof_core::oracle;
use guardproof_core::report::{Kind, Report, ResultName, Skipped, TargetReport};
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
    let mut run =
        Run { report: Report { targets: vec![target], ..Report::default() }, evidence: Vec::new() };
    for channel in Facet::channels() {
        let id = format!("{TARGET}/{PROBE}/{channel}");
        let Some(observation) = observe(*channel, &planting, &read) else {
            run.report
                .skipped
                .push(Skipped { id, reason: "the copy has no marker of this kind".into() });
            continue;
        };
        let evidence = Evidence::Isolation(IsolationEvidence::new(observation));
        let name = ResultName {
            id,
            probe: PROBE.into(),
            kind: Kind::Isolation,
            target: TARGET.into(),
            route: Some(channel.to_string()),
            suite: file.clone(),
            location: Some(Location::top_of(file.clone())),
        };
        run.report.results.push(oracle::named_finding(name, &evidence));
        run.evidence.push(evidence);
    }
    Ok(run)
}

fn observe(channel: Facet, planting: &Planting, transcript: &Transcript) -> Option<Observation> {
    let ours = planting.markers.iter().filter(|marker| marker.channel == channel);
    let sighting = |marker: &Marker| Sighting {
        source: marker.source.clone(),
        parent: false,
        wire: false,
        transcript: transcript.content.holds(&marker.text),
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
