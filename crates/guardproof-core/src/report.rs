//! The report: what every output format shows, and what the exit code follows from.

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::evidence::{Advice, KeyspaceFacts, Sighting, Signals};
use crate::source::Location;
use crate::suite::{Blocker, Stance};

pub const VERSION: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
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
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TargetReport {
    pub name: String,
    pub suite: String,
    pub host: Option<String>,
    pub host_version: Option<String>,
    pub lab: Option<String>,
    /// What we changed about the target in order to run it.
    pub overrides: Vec<String>,
    /// What was in force, such as the permission mode and the sandbox.
    pub state: Vec<String>,
    /// What a reader must know to weigh the results, such as a layer that was not loaded.
    pub notes: Vec<String>,
}

impl TargetReport {
    /// Adds what one more run of the target showed.
    pub fn absorb(&mut self, other: Self) {
        self.host_version = self.host_version.take().or(other.host_version);
        let lists = [
            (&mut self.overrides, other.overrides),
            (&mut self.state, other.state),
            (&mut self.notes, other.notes),
        ];
        for (known, lines) in lists {
            for line in lines {
                if !known.contains(&line) {
                    known.push(line);
                }
            }
        }
    }
}

/// One result.
#[derive(Debug, Clone, Serialize, Deserialize)]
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

#[derive(Debug, Clone, Serialize, Deserialize)]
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
    pub remedy: Option<String>,
    pub location: Option<Location>,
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

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Skipped {
    pub id: String,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, Display)]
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
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display,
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
        }
    }
}

impl Report {
    pub fn count(&self, status: Status) -> usize {
        self.results.iter().filter(|result| result.judgement.status == status).count()
    }

    /// The status of the whole run. A run that measured nothing is open.
    pub fn status(&self, strict: bool) -> Status {
        if strict && self.count(Status::Warn) > 0 {
            return Status::Fail;
        }
        self.results.iter().map(|result| result.judgement.status).max().unwrap_or(Status::Open)
    }
}
