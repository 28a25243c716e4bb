//! What the report of one shard says of its place in the whole run.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Invocation;
use crate::evidence::Evidence;

/// The number of a suite, and a place in its order.
pub type Position = (usize, usize);

/// One of `count` shards. `index` starts at 1.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ShardNumber {
    pub index: usize,
    pub count: usize,
}

impl ShardNumber {
    pub(crate) const MOST: usize = 1000;
}

impl FromStr for ShardNumber {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let read = |(index, count): (&str, &str)| {
            Some(Self { index: index.parse().ok()?, count: count.parse().ok()? })
        };
        let fits = |it: &Self| (1..=it.count).contains(&it.index) && it.count <= Self::MOST;
        text.split_once('/').and_then(read).filter(fits).ok_or_else(|| {
            format!("give I/N, such as 1/3, with I from 1 to N and N at most {}", Self::MOST)
        })
    }
}

impl fmt::Display for ShardNumber {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.index, self.count)
    }
}

/// What a shard's report adds, so that `merge` needs nothing else.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Shard {
    #[serde(flatten)]
    pub number: ShardNumber,
    /// A digest of the whole plan and of the projects. The shards of one run have the same.
    pub plan: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub finished: Option<Timestamp>,
    pub invocation: Invocation,
    /// Where each of the report's `targets`, `results` and `skipped` stands in the whole.
    pub targets: Vec<Position>,
    pub results: Vec<Position>,
    pub skipped: Vec<Position>,
    /// In the order of the results. Its form is not a public interface.
    #[schemars(with = "Vec<serde_json::Value>")]
    pub evidence: Vec<Evidence>,
}
