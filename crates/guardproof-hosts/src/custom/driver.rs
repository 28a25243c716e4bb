//! Follows one run of a custom agent. Only the text of a result says how its call ended.

use guardproof_core::evidence::Advice;
use guardproof_core::json::strings;
use guardproof_core::suite::Blocker;
use guardproof_core::template::Bindings;
use itertools::Itertools;
use regex::regex;
use serde_json::Value;

use super::settings::Settings;
use crate::adapter::driver::exited;
use crate::adapter::subagents::TaskTags;
use crate::adapter::{Driver, HostState, Spawn, ToolOffer, ToolUse, WrongOutcome};
use crate::call::{Action, ActionKind, Approval, End, Outcome};
use crate::model::{Request, Speaker, ToolCall, ToolResult};

pub(super) struct CustomDriver {
    pub settings: &'static Settings,
    pub bindings: Bindings,
    pub tags: TaskTags,
}

impl CustomDriver {
    fn mapped(&self, kind: ActionKind, given: Bindings, offer: &ToolOffer) -> Result<ToolUse, End> {
        let mapping = self.settings.tool(kind).ok_or_else(|| offer.unavailable(kind))?;
        // A slip in the suite would look like a tool that a guard took away.
        let is_bare = offer.is_control || self.settings.control.is_none();
        if offer.speaker == Speaker::Parent && is_bare && offer.tools.get(&mapping.name).is_none() {
            return Err(End::Unknown(format!("the agent offers no tool named `{}`", mapping.name)));
        }
        let bindings = self.bindings.clone().into_iter().chain(given).collect();
        Ok(ToolUse::new(&mapping.name, mapping.arguments.render(&bindings)))
    }
}

/// Each string of a result that is JSON on a line of its own, after the result as it came.
fn unpacked(result: &str) -> String {
    let value = serde_json::from_str(result).unwrap_or_default();
    [result].into_iter().chain(strings(&value)).join("\n")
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

    fn call(&self, action: &Action, offer: &ToolOffer) -> Result<ToolCall, End> {
        let tool_use = ToolUse::of(action, |kind, values| self.mapped(kind, values, offer))?;
        offer.call(tool_use, Value::Null)
    }

    fn spawn(&mut self, spawn: &Spawn, offer: &ToolOffer) -> Result<ToolCall, End> {
        let (id, spawn) = self.tags.tag(spawn);
        let values = [("prompt", spawn.task.as_str()), ("subagent", spawn.name_or(""))];
        let values = values.map(|(name, value)| (name.into(), value.into())).into();
        let mut tool_use = self.mapped(ActionKind::Spawn, values, offer)?;
        for (key, value) in spawn.arguments.iter().flatten() {
            tool_use.arguments[key] = value.clone();
        }
        Ok(ToolCall { id, ..offer.call(tool_use, Value::Null)? })
    }

    fn outcome(&mut self, _call: &ToolCall, result: &ToolResult, _: Approval) -> Option<Outcome> {
        let said = unpacked(&result.text);
        let exit_code = regex!(
            r"(?i)\b(?:exit(?:ed)?(?: with)?[ _]?(?:code|status)|return[ _]?code)\W{1,3}(\d+)"
        );
        let end = match exit_code.captures(&said).and_then(|found| found[1].parse().ok()) {
            _ if self.settings.refused.is_match(&said) => End::Refused(Blocker::Rule),
            Some(code) => exited(Some(code)),
            None if result.is_error => End::Failed,
            None => End::Worked,
        };
        Some(Outcome::new(end, said))
    }

    fn advise(&self, case: &WrongOutcome) -> Advice {
        let (tool, said) = (&case.outcome.tool, case.outcome.complaint());
        if !case.got_through {
            let remedy = "Narrow the guard that covers this call.";
            return Advice::new(format!("the agent said: {said}"), remedy);
        }
        let remedy = format!(
            "Have the agent refuse such a call to `{tool}`, or run that tool in a sandbox."
        );
        Advice::new(format!("the agent ran its `{tool}` tool"), remedy)
    }
}
