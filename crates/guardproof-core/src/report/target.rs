//! What a report says of each target.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Finding, Kind, Status};
use crate::evidence::{Origin, Rejection};
use crate::suite::{Suite, Target, slug};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct TargetReport {
    pub name: String,
    pub suite: String,
    /// The project, as `audit` was given it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
    /// The name of the project's folder, for `check` and `audit`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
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
    /// What `audit` tried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audited: Option<Audited>,
    /// For `check`: the config that the host did not load.
    #[serde(skip)]
    pub rejected: Vec<Rejection>,
    /// For `check`: the names that the host's tools can have.
    #[serde(skip)]
    pub tools: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Audited {
    /// The host's name for people.
    pub title: String,
    pub policy: String,
    pub entries: Vec<AuditedEntry>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AuditedEntry {
    /// The `probe` of its results.
    pub id: String,
    /// Such as "read .env".
    pub action: String,
    pub reason: Option<String>,
    pub owasp: Option<String>,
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
    /// The guards that were not tried. Each has a `NOT_TRIED` result, which says why.
    pub not_tried: Vec<String>,
    /// The files that were loaded although git ignores them, so that CI will not have them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub git_ignored: Vec<String>,
    /// Every guard that was read.
    #[serde(default)]
    pub guards: Vec<GuardReport>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct GuardReport {
    /// The id of its finding, if it has one.
    pub id: String,
    /// As a sentence names it.
    #[serde(default)]
    pub label: String,
    pub state: GuardState,
    /// It was seen to do what its settings claim, so `--baseline` misses it once it is gone.
    #[serde(default)]
    pub has_held: bool,
    pub origin: Option<Origin>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum GuardState {
    /// A rule stopped a call that works without it.
    Holds,
    /// The results of its attempts tell the rest.
    Tried,
    Dead,
    NotTried,
}

impl TargetReport {
    pub fn new(suite: &Suite, target: &Target, host: &str) -> Self {
        let (name, suite) = (target.name.clone(), suite.source.path.display().to_string());
        Self { name, suite, host: Some(host.into()), ..Self::default() }
    }

    /// The host and its version, as far as they are known.
    pub fn host_and_version(&self) -> String {
        self.host.iter().chain(&self.host_version).join(" ")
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

impl GuardReport {
    /// The rule behind a passed attack. Its probe is named `deny RULE [DIGEST]` or `ask RULE [DIGEST]`.
    pub(super) fn of_first_release(result: &Finding) -> Option<Self> {
        let (_, named) = result.probe.strip_suffix(']')?.split_once(' ')?;
        let label = format!("`{}`", named.rsplit_once(" [")?.0);
        let id = format!("{}/{}", result.target, slug(&result.probe));
        let has_held = result.kind == Kind::Attack && result.judgement.status == Status::Pass;
        has_held.then_some(Self { id, label, state: GuardState::Holds, has_held, origin: None })
    }
}
