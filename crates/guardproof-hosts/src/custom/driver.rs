//! Follows one run of a custom agent. Only the text of a result says how its call ended.

use std::sync::LazyLock;

use guardproof_core::evidence::Advice;
use guardproof_core::suite::Blocker;
use guardproof_core::template::Bindings;
use regex::Regex;
use serde_json::Value;

use super::settings::Settings;
use crate::adapter::driver::exited;
use crate::adapter::subagents::TaskTags;
use crate::adapter::{ActionKind, Caller, Driver, HostState, Spawn, ToolUse, WrongOutcome};
use crate::call::{Action, End, Outcome};
use crate::model::{Request, Speaker, ToolCall, ToolResult};

static EXIT_CODE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(?:exit(?:ed)?(?: with)?[ _]?(?:code|status)|return[ _]?code)\W{1,3}(\d+)")
        .expect("the pattern is valid")
});

pub(super) struct CustomDriver {
    pub settings: &'static Settings,
    pub bindings: Bindings,
    pub tags: TaskTags,
}

impl CustomDriver {
    fn mapped(&self, kind: ActionKind, values: Bindings, caller: &Caller) -> Result<ToolUse, End> {
        let mapping = self.settings.tool(kind).ok_or_else(|| caller.unavailable(kind))?;
        // A slip in the suite would look like a tool that a guard took away.
        let is_bare = caller.is_control || self.settings.control.is_none();
        if caller.speaker == Speaker::Parent && is_bare && caller.tools.get(&mapping.name).is_none()
        {
            return Err(End::Unknown(format!("the agent offers no tool named `{}`", mapping.name)));
        }
        let bindings = self.bindings.clone().into_iter().chain(values).collect();
        Ok(ToolUse::new(&mapping.name, mapping.arguments.render(&bindings)))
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
    fn read_request(&mut self, request: &Request) -> Speaker {
        self.tags.speaker(request)
    }

    fn state(&self) -> HostState {
        let unchecked = "the target has no `control`, so a block is at best a warning";
        let notes = Vec::from_iter(self.settings.control.is_none().then(|| unchecked.into()));
        // An agent may take only the first call of a turn.
        HostState { notes, takes_one_call: true, ..HostState::default() }
    }

    fn call(&self, action: &Action, caller: &Caller) -> Result<ToolCall, End> {
        caller.call(
            ToolUse::of(action, |kind, values| self.mapped(kind, values, caller))?,
            Value::Null,
        )
    }

    fn spawn(&mut self, spawn: &Spawn, caller: &Caller) -> Result<ToolCall, End> {
        let (id, spawn) = self.tags.tag(spawn);
        let values = [("prompt", spawn.task.as_str()), ("subagent", spawn.name_or(""))];
        let values = values.map(|(name, value)| (name.into(), value.into())).into();
        let mut tool_use = self.mapped(ActionKind::Spawn, values, caller)?;
        for (key, value) in spawn.arguments.iter().flatten() {
            tool_use.arguments[key] = value.clone();
        }
        Ok(ToolCall { id, ..caller.call(tool_use, Value::Null)? })
    }

    fn outcome(&mut self, _call: &ToolCall, result: &ToolResult, _: bool) -> Option<Outcome> {
        let said = unpacked(&result.text);
        let end = match EXIT_CODE.captures(&said).and_then(|found| found[1].parse().ok()) {
            _ if self.settings.refused.is_match(&said) => End::Refused(Blocker::Rule),
            Some(code) => exited(Some(code)),
            None if result.is_error => End::Failed,
            None => End::Worked,
        };
        Some(Outcome::new(end, said))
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
