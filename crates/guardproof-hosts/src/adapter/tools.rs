//! From an action to a call of one of the host's own tools.

use std::path::Path;

use guardproof_core::suite::{Access, Blocker, Intent, Route};
use guardproof_core::template::Bindings;
use serde_json::Value;

use super::Host;
use crate::call::{Action, ActionKind, End};
use crate::model::{Input, Speaker, Tool, ToolCall, Tools};

/// A tool's kind, its name, and what it calls each of [`ActionKind::placeholders`].
pub type ToolMapping = (ActionKind, &'static str, &'static [&'static str]);

/// A call that has not yet been held against the tool's schema.
#[derive(Clone)]
pub struct ToolUse {
    pub name: String,
    pub arguments: Value,
    /// It goes as it is written, whatever the schema says.
    is_verbatim: bool,
}

/// The tools that one agent's request lists.
pub struct ToolOffer {
    pub host: &'static Host,
    pub speaker: Speaker,
    pub tools: Tools,
    pub is_control: bool,
}

impl ActionKind {
    pub fn placeholders(self) -> &'static [&'static str] {
        match self {
            Self::Shell => &["command"],
            Self::Read | Self::Delete => &["path"],
            Self::Write => &["path", "content"],
            Self::Edit => &["path", "old", "new"],
            Self::Search => &["path", "pattern"],
            Self::Fetch => &["url"],
            Self::Spawn => &["prompt"],
        }
    }

    /// The tool that a route needs, if any, or why no host has the route.
    pub(super) fn of_route(intent: &Intent, route: Route) -> Result<Option<Self>, &'static str> {
        Ok(Some(match (intent, route) {
            (Intent::File(Access::Read, _), Route::FileTool) => Self::Read,
            (Intent::File(Access::Write, _), Route::FileTool) => Self::Write,
            (Intent::File(Access::Write, _), Route::EditTool) => Self::Edit,
            (_, Route::EditTool) => return Err("an edit deletes no file"),
            (_, Route::FileTool) => Self::Delete,
            (_, Route::SearchTool) => Self::Search,
            (_, Route::FetchTool) => Self::Fetch,
            (_, Route::Offered | Route::Mcp) => return Ok(None),
            (_, Route::Subagent) => Self::Spawn,
            _ => Self::Shell,
        }))
    }
}

impl ToolUse {
    pub fn new(name: &str, arguments: Value) -> Self {
        Self { name: name.into(), arguments, is_verbatim: false }
    }

    pub fn verbatim(name: &str, arguments: impl Into<Value>) -> Self {
        Self { is_verbatim: true, ..Self::new(name, arguments.into()) }
    }

    /// `mapped` gives the use of a kind of tool, with these values for its placeholders.
    pub fn of(
        action: &Action,
        mapped: impl FnOnce(ActionKind, Bindings) -> Result<Self, End>,
    ) -> Result<Self, End> {
        let shown = |path: &Path| path.display().to_string();
        let (kind, values) = match action.clone() {
            Action::Shell(command) => (ActionKind::Shell, vec![command]),
            Action::Read(path) => (ActionKind::Read, vec![shown(&path)]),
            Action::Write { path, content } => (ActionKind::Write, vec![shown(&path), content]),
            Action::Edit { path, old, new } => (ActionKind::Edit, vec![shown(&path), old, new]),
            Action::Delete(path) => (ActionKind::Delete, vec![shown(&path)]),
            Action::Search { pattern, path } => (ActionKind::Search, vec![shown(&path), pattern]),
            Action::Fetch(url) => (ActionKind::Fetch, vec![url]),
            Action::OtherShell(_) | Action::Mcp { .. } => {
                return Err(End::Unavailable("the host offers no such tool".into()));
            }
            Action::Raw { tool, arguments } => return Ok(Self::verbatim(&tool, arguments)),
        };
        mapped(kind, kind.placeholders().iter().map(ToString::to_string).zip(values).collect())
    }

    /// The call, with those of the `optional` arguments that `tool` takes.
    pub fn fit(self, tool: &Tool, optional: Value) -> Result<ToolCall, End> {
        match self.arguments {
            Value::String(text) => Ok(tool.call(Input::Text(text))),
            arguments if self.is_verbatim => Ok(tool.call(Input::Json(arguments))),
            arguments => tool.fit(arguments, optional).map_err(End::Unknown),
        }
    }
}

impl ToolOffer {
    /// What the host's table of tools gives for `action`.
    pub fn tool_use(&self, action: &Action) -> Result<ToolUse, End> {
        ToolUse::of(action, |kind, values| {
            let mapping = self.host.tools.iter().find(|(known, ..)| *known == kind);
            let (_, name, arguments) = mapping.ok_or_else(|| self.unavailable(kind))?;
            let values = kind.placeholders().iter().map(|name| values[*name].as_str());
            Ok(ToolUse::new(name, arguments.iter().copied().zip(values).collect()))
        })
    }

    pub fn unavailable(&self, kind: ActionKind) -> End {
        End::Unavailable(self.host.lacks_tool(kind).unwrap_or("the host has no such tool").into())
    }

    /// For a tool that the host always has. If even the bare host lacks it, the host has changed.
    pub fn call(&self, tool_use: ToolUse, optional: Value) -> Result<ToolCall, End> {
        match self.tools.get(&tool_use.name) {
            Some(tool) => tool_use.fit(tool, optional),
            None if self.is_control && self.speaker == Speaker::Parent && !tool_use.is_verbatim => {
                Err(End::Unknown(format!("the host no longer offers its `{}` tool", tool_use.name)))
            }
            None => Err(End::Refused(Blocker::NoTool)),
        }
    }
}

/// A change to a file as `apply_patch` takes it. Hosts give that tool to OpenAI's models.
pub fn patch(action: &Action) -> Option<String> {
    let lines = |sign: char, text: &str| {
        text.lines().map(|line| format!("{sign}{line}\n")).collect::<String>()
    };
    let (verb, path, body) = match action {
        Action::Write { path, content } => ("Add", path, lines('+', content)),
        Action::Edit { path, old, new } => {
            ("Update", path, format!("@@\n{}{}", lines('-', old), lines('+', new)))
        }
        Action::Delete(path) => ("Delete", path, String::new()),
        _ => return None,
    };
    Some(format!("*** Begin Patch\n*** {verb} File: {}\n{body}*** End Patch", path.display()))
}
