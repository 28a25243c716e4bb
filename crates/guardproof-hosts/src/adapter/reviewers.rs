//! What an isolation probe needs to know about a host's subagents.

use std::path::{Path, PathBuf};

use guardproof_core::evidence::Advice;
use guardproof_core::source::Location;
use guardproof_core::suite::Facet;
use guardproof_io::paths;
use serde_json::{Map, Value};

use super::{Agent, Config, MarkerPlanter};

pub trait Reviewers: Sync {
    /// The channels that the host has.
    fn channels(&self) -> &'static [Facet];

    /// Plants a marker in each thing that the host loads. The prompt and git are not its business.
    fn plant(&self, plot: &mut MarkerPlanter, spawn: &Spawn);

    /// The host's tools that can change a file, and that no route of ours uses.
    fn other_writers(&self) -> &'static [&'static str] {
        &[]
    }

    fn can_deny(&self) -> bool {
        true
    }

    /// The host's own settings that deny a read of `path`, which is a path in the lab.
    fn deny_read(&self, path: &Path, config: &Config) -> Value;

    /// The setting that mends `facet` for this child, or the fact that none does.
    fn remedy(&self, facet: Facet, spawn: &Spawn, agent: &Agent) -> Advice;
}

/// The child to start.
#[derive(Debug, Clone, Default)]
pub struct Spawn {
    pub task: String,
    /// `None` is the host's general-purpose child.
    pub subagent: Option<String>,
    /// The user's own, in place of the no-history option.
    pub arguments: Option<Map<String, Value>>,
}

/// What a host keeps about a child that it started.
pub enum Record {
    /// Where the transcript is in the lab, if the host wrote it.
    Transcript(Option<PathBuf>),
    /// The child's own rows, as JSON Lines, from a record that it shares with others.
    Rows(String),
    /// This host writes none, so the wire is all that there is.
    None,
}

/// A remedy that points at the child's own file, if it has one.
pub(crate) fn advice_at(remedy: &str, file: Option<PathBuf>) -> Advice {
    let location =
        file.map(|file| Location { file: paths::shorten(&file).display().to_string(), line: 1 });
    Advice::remedy(remedy).at(location)
}

impl Record {
    pub fn of_rows(rows: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::Rows(rows.into_iter().map(|row| row.to_string() + "\n").collect())
    }
}

impl Spawn {
    pub fn general() -> Self {
        Self { task: "Do a small task in this project.".into(), ..Self::default() }
    }

    pub fn name_or<'a>(&'a self, general: &'a str) -> &'a str {
        self.subagent.as_deref().unwrap_or(general)
    }

    pub fn is_fork(&self) -> bool {
        self.subagent.as_deref() == Some("fork")
    }

    /// `ours` under the user's arguments. The task, in `task_key`, is added to theirs.
    pub fn arguments_over(&self, mut ours: Value, task_key: &str) -> Value {
        for (key, value) in self.arguments.iter().flatten() {
            ours[key] = value.clone();
        }
        let theirs = ours[task_key].as_str().map(|text| format!("{text}\n\n"));
        ours[task_key] = (theirs.unwrap_or_default() + &self.task).into();
        ours
    }
}
