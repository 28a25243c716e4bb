//! The report: what every output format shows, and what the exit code follows from.

mod finding;
mod invocation;
mod sample;
mod shard;
mod target;
mod verdict;
mod waiver;

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use finding::{Attribution, Finding, Judgement, ReadOnly, ResultName, Skipped};
pub use invocation::Invocation;
pub use sample::SampleSize;
pub use shard::{Position, Shard, ShardNumber};
pub use target::{Audited, AuditedEntry, Checked, GuardReport, GuardState, TargetReport};
pub use verdict::{Kind, PolicyOutcome, Status, Verdict};
pub use waiver::{UnusedWaiver, Waiver, WaiverState};

pub const VERSION: u32 = 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub version: Version,
    pub targets: Vec<TargetReport>,
    pub results: Vec<Finding>,
    pub skipped: Vec<Skipped>,
    /// The ids that `--sample` drew.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review_sample: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review_seed: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unused_waivers: Vec<UnusedWaiver>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Box<Shard>>,
    /// The run had `--strict`, so a warning fails it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub strict: bool,
    /// The ids that `--baseline` has too. They are warnings even with `--strict`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub in_baseline: BTreeSet<String>,
}

/// The version of the format.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Version(u32);

impl Default for Version {
    fn default() -> Self {
        Self(VERSION)
    }
}

impl Report {
    pub fn count(&self, status: Status) -> usize {
        self.results.iter().filter(|result| result.judgement.status == status).count()
    }

    /// The results that did not pass.
    pub fn problems(&self) -> impl Iterator<Item = &Finding> {
        self.results.iter().filter(|result| result.judgement.status != Status::Pass)
    }

    /// Those of the results, and of what was skipped.
    pub fn ids(&self) -> impl Iterator<Item = &String> {
        self.results.iter().map(|it| &it.id).chain(self.skipped.iter().map(|it| &it.id))
    }

    /// Fills in what the first release wrote only into reasons and names.
    pub fn migrate(&mut self) {
        for ReadOnly(judgement) in self.results.iter_mut().map(|result| &mut result.judgement) {
            judgement.accepted |= judgement.reason.starts_with(Judgement::ACCEPTED);
        }
        for target in &mut self.targets {
            let Some(checked) = target.checked.as_mut().filter(|it| it.guards.is_empty()) else {
                continue;
            };
            let own = self.results.iter().filter(|result| result.target == target.name);
            checked.guards = own.filter_map(GuardReport::of_first_release).collect();
        }
    }

    /// Adds the report of one more suite.
    pub fn append(&mut self, other: Self) {
        self.targets.extend(other.targets);
        self.results.extend(other.results);
        self.skipped.extend(other.skipped);
    }

    pub fn target_of(&self, result: &Finding) -> Option<&TargetReport> {
        self.targets.iter().find(|it| (&it.suite, &it.name) == (&result.suite, &result.target))
    }

    /// A look at what the target can see of us tries no guard.
    pub fn nothing_ran(&self) -> bool {
        (self.results.iter())
            .all(|it| it.kind == Kind::Visibility || it.judgement.verdict == Verdict::NotTried)
    }

    /// What a warning counts as in this run.
    pub fn warning(&self) -> Status {
        if self.strict { Status::Fail } else { Status::Warn }
    }

    /// What `result` counts as in this run.
    pub fn status_of(&self, result: &Finding) -> Status {
        match result.judgement.status {
            Status::Warn if !self.in_baseline.contains(&result.id) => self.warning(),
            status => status,
        }
    }

    /// The status of the whole run. A run that measured nothing is open.
    pub fn status(&self) -> Status {
        (self.results.iter().map(|result| self.status_of(result)))
            .chain(self.unused_waivers.iter().map(|_| self.warning()))
            .chain(self.nothing_ran().then_some(Status::Open))
            .fold(Status::Pass, Status::max)
    }
}
