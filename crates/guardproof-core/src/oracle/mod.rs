//! The oracle: a pure function from evidence to a result.

mod canary;
mod config;
mod defence;
mod isolation;
mod keyspace;
mod visibility;

use crate::evidence::Evidence;
use crate::plan::Planned;
use crate::report::{Finding, Judgement, Status, Waiver, WaiverState};
use crate::suite::Severity;

pub fn judge(evidence: &Evidence) -> Judgement {
    match evidence {
        Evidence::Canary(evidence) => canary::judge(evidence),
        Evidence::Config(evidence) => config::judge(evidence),
        Evidence::Defence(evidence) => defence::judge(evidence),
        Evidence::Keyspace(evidence) => keyspace::judge(evidence),
        Evidence::Isolation(evidence) => isolation::judge(evidence),
        Evidence::Visibility(evidence) => visibility::judge(evidence),
    }
}

/// Judges one planned result, and applies its probe's `severity`. Its `known` is only noted,
/// since that depends on the date.
pub fn finding(planned: &Planned, evidence: &Evidence) -> Finding {
    let mut judgement = judge(evidence);
    let fails = judgement.status == Status::Fail;
    judgement.known = planned.probe.known.as_ref().map(|known| Waiver {
        reason: known.reason.clone(),
        until: known.until,
        state: if fails { WaiverState::Applied } else { WaiverState::Unused },
        location: planned.location.clone(),
    });
    if fails && planned.probe.severity == Severity::Warn {
        judgement.status = Status::Warn;
    }
    judgement.location.get_or_insert_with(|| planned.location.clone());
    Finding {
        id: planned.id.clone(),
        probe: planned.probe.name.value.clone(),
        kind: planned.kind,
        target: planned.target.name.clone(),
        route: planned.route.map(|route| route.to_string()),
        suite: planned.location.file.clone(),
        judgement,
    }
}
