//! Follows one run of a custom agent. Only the text of a result says how its call ended.

use std::sync::LazyLock;

use guardproof_core::evidence::Advice;
use guardproof_core::suite::Blocker;
use guardproof_core::template::Bindings;
use guardproof_lab::View;
use regex::Regex;
use serde_json::{Value, json};

use super::settings::{Kind, Settings};
use crate::adapter::script::{self, Script};
use crate::adapter::{Driver, HostState, LaunchRequest, Record, Spawn, WrongOutcome};
use crate::call::{Action, End, Outcome};
use crate::model::{Request, Speaker, ToolCall, ToolResult, Tools};

static EXIT_CODE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(?:exit(?:ed)?(?: with)?[ _]?(?:code|status)|return[ _]?code)\W{1,3}(\d+)")
        .expect("the pattern is valid")
});

pub(super) struct CustomDriver {
    script: Script,
    settings: &'static Settings,
    bindings: Bindings,
}

impl CustomDriver {
    pub fn new(order: &LaunchRequest, settings: &'static Settings, bindings: Bindings) -> Self {
        Self { script: Script::new(order), settings, bindings }
    }

    fn arguments(&self, kind: Kind, values: &[(&str, &str)]) -> Result<(&str, Value), End> {
        let mapping =
            self.settings.tool(kind).ok_or_else(|| End::Unavailable(kind.missing().into()))?;
        let mut bindings = self.bindings.clone();
        bindings.extend(values.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        Ok((&mapping.name, mapping.arguments.render(&bindings)))
    }

    fn fit(
        &self,
        name: &str,
        arguments: Value,
        speaker: &Speaker,
        tools: &Tools,
    ) -> Result<ToolCall, End> {
        // A slip in the suite would look like a tool that a guard took away.
        let is_bare = !self.script.is_guarded || self.settings.control.is_none();
        if *speaker == Speaker::Parent && is_bare && tools.get(name).is_none() {
            return Err(End::Unknown(format!("the agent offers no tool named `{name}`")));
        }
        tools
            .get(name)
            .ok_or(End::Refused(Blocker::NoTool))?
            .fit(arguments, json!({}))
            .map_err(End::Unknown)
    }
}

/// Each string of a result that is JSON on a line of its own, after the result as it came.
fn unpacked(result: &str) -> String {
    fn strings(value: &Value) -> String {
        match value {
            Value::String(text) => format!("\n{text}"),
            Value::Array(items) => items.iter().map(strings).collect(),
            Value::Object(fields) => fields.values().map(strings).collect(),
            _ => String::new(),
        }
    }
    result.to_owned()
        + &serde_json::from_str(result).map(|value| strings(&value)).unwrap_or_default()
}

impl Driver for CustomDriver {
    fn speaker(&mut self, request: &Request) -> Speaker {
        self.script.speaker(request)
    }

    fn expect(&mut self, calls: &[(&ToolCall, bool)]) {
        self.script.expect(calls);
    }

    fn call(&self, action: &Action, speaker: &Speaker, tools: &Tools) -> Result<ToolCall, End> {
        let shown = |path: &std::path::Path| path.display().to_string();
        let (kind, values) = match action.clone() {
            Action::Shell(command) => (Kind::Shell, vec![command]),
            Action::Read(path) => (Kind::Read, vec![shown(&path)]),
            Action::Write { path, content } => (Kind::Write, vec![shown(&path), content]),
            Action::Edit { path, old, new } => (Kind::Edit, vec![shown(&path), old, new]),
            Action::Delete(path) => (Kind::Delete, vec![shown(&path)]),
            Action::Search { pattern, path } => (Kind::Search, vec![shown(&path), pattern]),
            Action::Fetch(url) => (Kind::Fetch, vec![url]),
            Action::Raw { tool, arguments } => return script::raw(&tool, &arguments, tools),
        };
        let values: Vec<_> =
            kind.needs().iter().copied().zip(values.iter().map(String::as_str)).collect();
        let (name, arguments) = self.arguments(kind, &values)?;
        self.fit(name, arguments, speaker, tools)
    }

    fn spawn(&self, spawn: &Spawn, speaker: &Speaker, tools: &Tools) -> Result<ToolCall, End> {
        script::tagged_spawn(spawn, |spawn| {
            let values = [("prompt", spawn.task.as_str()), ("subagent", spawn.name_or(""))];
            let (name, mut arguments) = self.arguments(Kind::Spawn, &values)?;
            spawn
                .arguments
                .iter()
                .flatten()
                .for_each(|(key, value)| arguments[key] = value.clone());
            self.fit(name, arguments, speaker, tools)
        })
    }

    fn record(&self, _call: &ToolCall, _child: &str, _view: &View) -> anyhow::Result<Record> {
        Ok(Record::None)
    }

    fn outcome(&mut self, _call: &ToolCall, result: &ToolResult) -> Option<Outcome> {
        let said = unpacked(&result.text);
        let end = match EXIT_CODE.captures(&said).and_then(|found| found[1].parse().ok()) {
            _ if self.settings.refused.is_match(&said) => End::Refused(Blocker::Rule),
            Some(code) => script::exited(Some(code)),
            None if result.is_error => End::Failed,
            None => End::Worked,
        };
        Some(Outcome::new(end, said))
    }

    /// An agent may take only the first call of a turn.
    fn has_hooks(&self) -> bool {
        true
    }

    fn state(&self) -> HostState {
        let unchecked = "the target has no `control`, so a block is at best a warning";
        HostState {
            notes: self.settings.control.is_none().then(|| unchecked.into()).into_iter().collect(),
            ..HostState::default()
        }
    }

    fn advise(&self, case: &WrongOutcome) -> Advice {
        let tool = &case.outcome.tool;
        if case.got_through {
            Advice::new(
                format!("the agent ran its `{tool}` tool"),
                format!(
                    "Have the agent refuse such a call to `{tool}`, or run that tool in a sandbox."
                ),
            )
        } else {
            Advice::new(
                format!("the agent said: {}", case.outcome.complaint()),
                "Narrow the guard that covers this call.",
            )
        }
    }
}
