//! A host's subagents: how one is started and known again, and what an isolation probe needs.

use std::path::Path;

use anyhow::{Result, ensure};
use guardproof_core::evidence::Advice;
use guardproof_core::source::Location;
use guardproof_core::suite::Facet;
use guardproof_io::paths;
use guardproof_lab::View;
use serde_json::{Map, Value};

use super::{Agent, MarkerPlanter};
use crate::model::{Request, Speaker, call_id};

pub const NO_SETTING: &str = "No setting closes this.";
pub const FOLLOWS_A_READ: &str =
    "No setting closes this: a folder's instructions follow any read in it.";

/// The channels after the prompt and the instructions.
pub const BEYOND_INSTRUCTIONS: &[Facet] = Facet::channels().split_at(3).1;

pub struct Subagents {
    pub adapter: &'static dyn IsolationAdapter,
    pub missing_channels: &'static [Facet],
    /// The tools that can change a file, and that no route of ours uses.
    pub other_writers: &'static [&'static str],
    /// Whether its launch honours `denied_read`.
    pub can_deny_read: bool,
    /// If not, the wire is all that there is.
    pub has_transcripts: bool,
    /// The tool that a child must call to end its turn, if text does not end it.
    pub closing_tool: Option<&'static str>,
}

pub trait IsolationAdapter: Sync {
    /// Plants a marker in each thing that the host loads. The prompt and git are not its business.
    fn plant(&self, planter: &mut MarkerPlanter, spawn: &Spawn);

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

/// For a host that does not say whose a request is: each spawn's id is added to the child's task.
#[derive(Default)]
pub struct TaskTags(pub Vec<String>);

impl Subagents {
    /// The usual facts, for a description to complete.
    pub(crate) const fn new(
        adapter: &'static dyn IsolationAdapter,
        missing_channels: &'static [Facet],
    ) -> Self {
        Self {
            adapter,
            missing_channels,
            other_writers: &[],
            can_deny_read: true,
            has_transcripts: true,
            closing_tool: None,
        }
    }
}

impl Spawn {
    pub fn general() -> Self {
        Self { task: "Do a small task in this project.".into(), ..Self::default() }
    }

    pub(crate) fn name_or<'a>(&'a self, general: &'a str) -> &'a str {
        self.subagent.as_deref().unwrap_or(general)
    }

    pub(crate) fn names(&self, name: &str) -> bool {
        self.subagent.as_deref() == Some(name)
    }

    pub(crate) fn is_fork(&self) -> bool {
        self.names("fork")
    }

    /// `ours` under the user's arguments. The task, in `task_key`, is added to theirs.
    pub(crate) fn arguments_over(&self, mut ours: Value, task_key: &str) -> Value {
        for (key, value) in self.arguments.iter().flatten() {
            ours[key] = value.clone();
        }
        let theirs = ours[task_key].as_str().map(|text| format!("{text}\n\n"));
        ours[task_key] = (theirs.unwrap_or_default() + &self.task).into();
        ours
    }
}

impl TaskTags {
    /// A new id for the call, and `spawn` with that in its task.
    pub fn tag(&mut self, spawn: &Spawn) -> (String, Spawn) {
        let id = call_id();
        self.0.push(id.clone());
        let task = format!("{} (Task {id}.)", spawn.task);
        (id, Spawn { task, ..spawn.clone() })
    }

    /// The child whose task the request holds. Its parent has that text only inside a call.
    fn find(&self, request: &Request) -> Option<Speaker> {
        let prose = request.prose();
        self.0.iter().rfind(|tag| prose.contains(*tag)).cloned().map(Speaker::Child)
    }

    /// Whose request it is, where it is known to be a child's.
    pub fn child(&self, request: &Request) -> Speaker {
        self.find(request).unwrap_or(Speaker::Child("unasked".into()))
    }

    /// Whose request it is, where nothing but its text and its tools can tell.
    pub fn speaker(&self, request: &Request) -> Speaker {
        let has_tools = !request.tools().0.is_empty();
        self.find(request).unwrap_or(if has_tools { Speaker::Parent } else { Speaker::Side })
    }
}

/// The text of the lab's file below `folder` whose name has this end.
pub fn transcript_in(view: &View, folder: &Path, end: &str) -> Result<Option<String>> {
    Ok(view.find(folder, end).map(|file| view.text(&file)).transpose()?)
}

/// Checks the kind of child that the host recorded against the one that was asked for.
pub fn ensure_started(recorded: &str, wanted: &str) -> Result<()> {
    ensure!(recorded == wanted, "the host started `{recorded}`, not `{wanted}`");
    Ok(())
}

pub fn top_of(file: &Path) -> Location {
    Location::top_of(paths::shorten(file).display().to_string())
}
