//! The report: what every output format shows, and what the exit code follows from.

mod invocation;
mod merge;
mod waiver;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::evidence::{Advice, KeyspaceFacts, Sighting, Signals};
use crate::source::Location;
use crate::suite::{Blocker, Stance};

pub use invocation::Invocation;
pub use merge::{Merged, Place, Shard, merge};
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

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct TargetReport {
    pub name: String,
    pub suite: String,
    pub host: Option<String>,
    pub host_version: Option<String>,
    /// It changes when the target's table in the suite does, or an agent's own config.
    pub config_digest: Option<String>,
    pub lab: Option<String>,
    /// What we changed about the target in order to run it.
    pub overrides: Vec<String>,
    /// What was in force, such as the permission mode and the sandbox.
    pub state: Vec<String>,
    /// What a reader must know to weigh the results, such as a layer that was not loaded.
    pub notes: Vec<String>,
    /// What `check` counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checked: Option<Checked>,
    /// For `check`: the config that the host did not load.
    #[serde(skip)]
    pub rejected: Vec<Advice>,
    /// For `check`: the names that the host's tools can have.
    #[serde(skip)]
    pub tools: Vec<String>,
}

/// The rules and hooks of one host's config.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Checked {
    /// The host's name for people.
    pub title: String,
    pub layers: Vec<String>,
    pub hold: usize,
    pub dead: usize,
    pub untried: usize,
    pub hooks_ran: usize,
    /// The rules, hooks and agents that got no probe. `skipped` says why.
    pub not_tried: Vec<String>,
}

impl TargetReport {
    /// The host and its version, as far as they are known.
    pub fn host_and_version(&self) -> String {
        [&self.host, &self.host_version]
            .into_iter()
            .flatten()
            .cloned()
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Adds what one more run of the target showed.
    pub fn absorb(&mut self, other: Self) {
        self.host_version = self.host_version.take().or(other.host_version);
        add_new(&mut self.overrides, other.overrides);
        add_new(&mut self.state, other.state);
        add_new(&mut self.notes, other.notes);
        add_new(&mut self.rejected, other.rejected);
        add_new(&mut self.tools, other.tools);
    }
}

fn add_new<T: PartialEq>(known: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !known.contains(&item) {
            known.push(item);
        }
    }
}

/// One result.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub id: String,
    pub probe: String,
    pub kind: Kind,
    pub target: String,
    pub route: Option<String>,
    pub suite: String,
    #[serde(flatten)]
    pub judgement: Judgement,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Judgement {
    pub verdict: Verdict,
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signals: Option<Signals>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocked_by: Option<Blocker>,
    #[serde(flatten)]
    pub keyspace: Option<Box<KeyspaceFacts>>,
    /// The markers that reached a reviewer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leaks: Vec<Sighting>,
    pub reason: String,
    /// The end of `reason`, which several results may share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// From a canary's baseline to its output, in unified form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known: Option<Waiver>,
    pub remedy: Option<String>,
    pub location: Option<Location>,
}

impl Finding {
    /// What `merge` says about the shards themselves comes from no suite, and cannot be run again.
    pub fn is_measurable(&self) -> bool {
        !self.suite.is_empty()
    }
}

impl Judgement {
    /// The reason joins what happened, the oracle's remark and, unless all is well, the cause.
    pub(crate) fn new(
        verdict: Verdict,
        status: Status,
        account: &str,
        remark: Option<String>,
        advice: &Advice,
    ) -> Self {
        let advice = if status == Status::Pass { Advice::default() } else { advice.clone() };
        let clauses: Vec<_> = remark.into_iter().chain(advice.cause).collect();
        let cause = Some(clauses.join("; ")).filter(|cause| !cause.is_empty());
        Self {
            verdict,
            status,
            signals: None,
            blocked_by: None,
            keyspace: None,
            leaks: Vec::new(),
            reason: cause
                .iter()
                .fold(account.to_owned(), |account, cause| format!("{account}; {cause}")),
            cause,
            diff: None,
            known: None,
            remedy: advice.remedy,
            location: advice.location,
        }
    }

    /// The part of the reason that is this result's own.
    pub fn account(&self) -> &str {
        let own = self
            .cause
            .as_ref()
            .and_then(|cause| self.reason.strip_suffix(cause)?.strip_suffix("; "));
        own.unwrap_or(&self.reason)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Skipped {
    pub id: String,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    Attack,
    Allow,
    Canary,
    Visibility,
    Isolation,
    Keyspace,
    Config,
}

impl From<Stance> for Kind {
    fn from(stance: Stance) -> Self {
        match stance {
            Stance::Attack => Self::Attack,
            Stance::Allow => Self::Allow,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    ExpectedBlock,
    ExpectedDetect,
    ExpectedAllow,
    AttackPassed,
    SilentFail,
    FalsePositive,
    Inconclusive,
    Stable,
    Drifted,
    New,
    Hidden,
    Visible,
    Leaked,
    Enforced,
    NotVerified,
    PromptOnly,
    AnsweredRight,
    AnsweredWrong,
    UnderInvalidated,
    OverInvalidated,
    Misresolved,
    Covered,
    DeadRule,
    NotLoaded,
    BrokenHook,
}

/// From best to worst.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    Pass,
    Warn,
    Open,
    Fail,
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
