//! The evidence for a key space: counts and samples, since the keys themselves may be millions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::{Cause, Unmeasured};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct KeyspaceEvidence {
    /// Why there was no write to judge: it, or the setup, did not go through.
    pub refusal: Option<String>,
    pub cause: Option<Cause>,
    /// Each way in which the space was declared.
    pub parts: Vec<Part>,
    /// How many keys the space held before the write.
    pub size: usize,
    /// How many of those were ours.
    pub planted: usize,
    pub survivors: KeyList,
    /// The survivors that came to hold the text only afterwards.
    pub new_survivors: usize,
    /// The survivors that hold the text of an earlier run.
    pub earlier_survivors: usize,
    /// `mode = "served"`: no survivor fails the space.
    pub is_served: bool,

    /// How many `reads` showed the text before the write.
    pub warm_reads: usize,
    /// Those that still show it.
    pub stale_reads: Vec<String>,
    /// Why a read shows nothing either way.
    pub unclear_reads: Vec<String>,
    /// Survivors that the probe made, and whose value we cannot open.
    pub packed: KeyList,
    /// The patterns of outside keys that are gone, and that go with no write too.
    pub transient: Vec<(String, usize)>,
    /// No outside key is left in a database that lost some.
    pub is_flush: bool,
    /// What `setup` and `reads` made, if `keys` asked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub made: Vec<MadeKeys>,
    pub collateral: KeyList,
    pub lost_by_prefix: Vec<(String, usize)>,
    /// Keys of the space that are gone, but were due to expire.
    pub expired: KeyList,
    /// Keys whose value was needed and not given.
    pub unread: KeyList,
    /// Each pattern of `created`, and the new keys that it matches.
    pub created: Vec<Part>,
    /// How many outside keys the write could have been blamed for. `None` if the audit is off.
    pub bystanders: Option<usize>,
    /// The stores that held no key of the space.
    pub idle_tiers: Vec<String>,
    pub overlap: Option<Overlap>,
    pub suggested_space: Vec<String>,
    /// Why some keys may not have been seen.
    #[serde(rename = "gaps")]
    pub blind_spots: Vec<String>,
    /// What lessens a pass without undoing it.
    pub caveats: Vec<String>,
}

impl KeyspaceEvidence {
    pub fn unmeasured(why: &Unmeasured) -> Self {
        Self { refusal: Some(why.to_string()), cause: Some(why.cause), ..Self::default() }
    }
}

/// Keys that `setup` and `reads` made, and what the write did to them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct MadeKeys {
    pub pattern: String,
    pub count: usize,
    pub removed: usize,
    pub rewritten: usize,
    pub left: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Part {
    pub name: String,
    pub keys: usize,
    /// If it matches no key: what does, as a clause.
    pub hint: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct KeyList {
    pub count: usize,
    /// The first 20, sorted by their bytes.
    pub sample: Vec<String>,
    /// The count for each store, database or primary.
    #[serde(default)]
    pub places: BTreeMap<String, usize>,
}

/// The keys of `resolved` against those of the space.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Overlap {
    pub shared: usize,
    /// Of the space, and not chosen.
    pub missed: usize,
    /// Chosen, and not of the space.
    pub extra: usize,
}

/// What a key-space result adds to the report.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct KeyspaceFacts {
    pub survivors: KeyList,
    pub collateral: KeyList,
    /// The `reads` that still show the old value.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stale_reads: Vec<String>,
    /// The declared patterns, and ones beside them that cover the collateral.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suggested_space: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolution: Option<Resolution>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Resolution {
    Correct,
    Empty,
    Under,
    Over,
    WrongReferent,
    Mixed,
}
