//! What `known` does to results, and the waivers that no result needs any more.

use std::collections::HashSet;

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Finding, Report, Status};
use crate::source::Location;

/// A probe's `known`, as it bears on one of its results.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Waiver {
    pub reason: String,
    /// The last day on which it counts, in UTC.
    #[schemars(with = "String")]
    pub until: Date,
    pub state: WaiverState,
    pub location: Location,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WaiverState {
    /// The result would fail without it.
    Applied,
    Expired,
    /// The result does not fail anyway.
    Unused,
}

/// A `known` whose probe was measured in full, and did not fail.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct UnusedWaiver {
    pub probe: String,
    pub reason: String,
    pub location: Location,
}

impl UnusedWaiver {
    pub fn message(&self) -> String {
        let Self { probe, reason, .. } = self;
        format!("{probe}: the waiver \"{reason}\" no longer matches any failure, so remove `known`")
    }
}

impl Report {
    /// Only for a whole run: a result that was left out might be the one that fails.
    pub fn find_unused_waivers(&mut self) {
        // One policy's waiver serves many projects.
        fn probe(result: &Finding) -> (Option<&str>, &str) {
            (result.judgement.known.as_ref().map(|it| &*it.location.file), &result.probe)
        }
        let waived =
            || self.results.iter().filter_map(|it| Some((it, it.judgement.known.as_ref()?)));
        let is_needed = |(result, waiver): &(&Finding, &Waiver)| {
            waiver.state != WaiverState::Unused || result.judgement.status == Status::Open
        };
        let mut settled: HashSet<_> = waived().filter(is_needed).map(|it| probe(it.0)).collect();
        let unused = waived().filter(|(result, _)| settled.insert(probe(result)));
        self.unused_waivers = unused
            .map(|(result, waiver)| UnusedWaiver {
                probe: result.probe.clone(),
                reason: waiver.reason.clone(),
                location: waiver.location.clone(),
            })
            .collect();
    }
}
