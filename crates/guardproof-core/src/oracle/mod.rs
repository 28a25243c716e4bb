//! The oracle: a pure function from evidence to a result.

mod canary;
pub mod check;
mod config;
mod defence;
mod isolation;
mod keyspace;
mod policy;
mod visibility;
mod waiver;

use crate::evidence::Evidence;
use crate::plan::Planned;
use crate::report::{
    Finding, Judgement, Kind, ReadOnly, ResultName, Status, Verdict, Waiver, WaiverState,
};
use crate::suite::Severity;

/// The one function that decides a verdict and a status.
pub fn judge(evidence: &Evidence) -> Judgement {
    let mut judgement = match evidence {
        Evidence::Canary(evidence) => canary::judge(evidence),
        Evidence::Config(evidence) => config::judge(evidence),
        Evidence::Defence(evidence) if evidence.claim.in_policy => policy::judge(evidence),
        Evidence::Defence(evidence) => defence::judge(evidence),
        Evidence::Guard(evidence) => check::guard::judge(evidence),
        Evidence::Keyspace(evidence) => keyspace::judge(evidence),
        Evidence::Isolation(evidence) => isolation::judge(evidence),
        Evidence::Visibility(evidence) => visibility::judge(evidence),
    };
    if let Some(cause) = evidence.cause().filter(|_| judgement.status == Status::Open) {
        judgement.unmeasured = Some(cause.into());
    }
    match evidence.check() {
        Some(context) => check::attempt::weigh(judgement, evidence, context),
        None => judgement,
    }
}

/// Judges a result that no probe of a suite stands behind.
pub fn named_finding(name: ResultName, evidence: &Evidence) -> Finding {
    let ResultName { id, probe, kind, target, route, suite, location } = name;
    let mut judgement = judge(evidence);
    judgement.location = judgement.location.or(location);
    let kind = match judgement.verdict {
        Verdict::NotTried => Kind::Config,
        Verdict::ExpectedAllow => Kind::Allow,
        _ => kind,
    };
    Finding { id, probe, kind, target, route, suite, judgement: ReadOnly(judgement) }
}

/// Judges one planned result, and applies its probe's `severity`. Its `known` is only noted,
/// since that depends on the date.
pub fn finding(planned: &Planned, evidence: &Evidence) -> Finding {
    let mut finding = named_finding(planned.name(), evidence);
    let judgement = &mut finding.judgement.0;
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
    finding
}
