//! The events that Copilot CLI writes down for a session. Only they hold its version and its hooks' errors.

use std::path::PathBuf;

use guardproof_core::evidence::HookRun;
use guardproof_core::json::text;
use guardproof_lab::View;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::settings::EVENTS;

pub(super) struct Journal {
    pub view: View,
    /// In the lab.
    pub folder: PathBuf,
}

impl Journal {
    /// As far as the host has written them, which is a moment behind.
    pub fn events(&self) -> Vec<Value> {
        self.rows().split('\n').filter_map(|row| serde_json::from_str(row).ok()).collect()
    }

    /// Whether every finished row can be read. One that cannot may have held a marker.
    pub fn is_whole(&self) -> bool {
        let is_json = |row: &str| serde_json::from_str::<IgnoredAny>(row).is_ok();
        let rows = self.rows();
        let finished = rows.rsplit_once('\n').unwrap_or_default().0;
        finished.split('\n').filter(|row| !row.trim().is_empty()).all(is_json)
    }

    fn rows(&self) -> String {
        let file = self.view.find(&self.folder, "/events.jsonl");
        file.and_then(|file| self.view.text(&file).ok()).unwrap_or_default()
    }

    pub fn has_begun(&self) -> bool {
        self.rows().contains('\n')
    }

    pub fn version(&self) -> Option<String> {
        Some(self.events().first()?["data"]["copilotVersion"].as_str()?.into())
    }

    /// The hooks that ran before a call that had a turn to itself, once the call's end is written.
    pub fn hooks_before(&self, call: &str) -> Option<Vec<HookRun>> {
        let events = self.events();
        let is_end = |event: &Value| {
            event["type"] == "tool.execution_complete" && event["data"]["toolCallId"] == call
        };
        let before = events[..events.iter().position(is_end)?].iter().rev();
        let turn = before.take_while(|event| event["type"] != "assistant.turn_start");
        let ended = turn.filter(|event| {
            event["type"] == "hook.end" && EVENTS.contains(&text(&event["data"]["hookType"]))
        });
        let run = |event: &Value| {
            let answer = &event["data"]["output"];
            let objection = answer[call]
                .as_str()
                .or(answer["message"].as_str().filter(|_| answer["behavior"] == "deny"));
            let error = event["data"]["error"]["message"].as_str();
            // Any other error blocks the call.
            let failure = error.filter(|_| objection.is_none()).map(|_| "timed out".into());
            let output = error.or(objection).unwrap_or_default().into();
            HookRun {
                objected: objection.is_some(),
                failure,
                output,
                answer: objection.unwrap_or_default().into(),
            }
        };
        Some(ended.map(run).collect::<Vec<_>>().into_iter().rev().collect())
    }

    /// The host writes the event down even where no hook matched, so only context shows one.
    pub fn has_start_hook(&self) -> bool {
        self.events().iter().map(|event| &event["data"]).any(|data| {
            data["hookType"] == "subagentStart"
                && !text(&data["output"]["additionalContext"]).is_empty()
        })
    }

    /// The kind of child that `call` started, and that child's own events.
    pub fn child_of(&self, call: &str) -> Option<(String, Vec<Value>)> {
        let mut events = self.events();
        let is_start = |event: &&Value| {
            event["type"] == "subagent.started" && event["data"]["toolCallId"] == call
        };
        let start = events.iter().find(is_start)?.clone();
        events.retain(|event| event.get("agentId").is_some_and(|id| *id == start["agentId"]));
        Some((text(&start["data"]["agentName"]).into(), events))
    }
}
