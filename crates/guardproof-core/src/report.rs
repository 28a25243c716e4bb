//! The report: what every output format shows, and what the exit code follows from.

mod finding;
mod invocation;
mod merge;
mod sample;
mod target;
mod verdict;
mod waiver;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use finding::{Finding, Judgement, Skipped};
pub use invocation::Invocation;
pub use merge::{Merged, Position, Shard, ShardNumber, merge};
pub use sample::SampleSize;
pub use target::{Checked, TargetReport};
pub use verdict::{Kind, Status, Verdict};
pub use waiver::{UnusedWaiver, Waiver, WaiverState};

pub const VERSION: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub version: u32,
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
}

impl Default for Report {
    fn default() -> Self {
        Self {
            version: VERSION,
            targets: Vec::new(),
            results: Vec::new(),
            skipped: Vec::new(),
            review_sample: None,
            review_seed: None,
            unused_waivers: Vec::new(),
            shard: None,
        }
    }
}

impl Report {
    pub fn count(&self, status: Status) -> usize {
        self.results.iter().filter(|result| result.judgement.status == status).count()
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
        self.results.iter().all(|result| result.kind == Kind::Visibility)
    }

    /// The status of the whole run. A run that measured nothing is open.
    pub fn status(&self, strict: bool) -> Status {
        let statuses: Vec<_> = (self.results.iter().map(|result| result.judgement.status))
            .chain(self.unused_waivers.iter().map(|_| Status::Warn))
            .chain(self.nothing_ran().then_some(Status::Open))
            .collect();
        if strict && statuses.contains(&Status::Warn) {
            return Status::Fail;
        }
        statuses.into_iter().max().unwrap_or(Status::Open)
    }
}
