//! Claude Code's event stream, which alone says why a call ended as it did.

use std::collections::HashMap;
use std::sync::OnceLock;

use guardproof_core::evidence::{HookRun, Prompt, Rejection};
use guardproof_core::json::{items, text};
use guardproof_core::suite::Blocker;
use guardproof_core::wording::framed;
use regex::regex;
use serde_json::{Value, json};

use crate::call::{Approval, Ask, End, Outcome};
use crate::model::{ToolCall, ToolResult};

const MISPLACED_DECISION: &str =
    "answered with `permissionDecision` outside `hookSpecificOutput`, where the host ignores it";

#[derive(Default)]
pub(super) struct Events {
    pub init: Value,
    /// The host's own account of its settings: `effective`, `sources` and `errors`.
    pub settings: Value,
    /// What follows from those two. It is costly, and asked for at each call.
    pub rejections: OnceLock<Vec<Rejection>>,
    pub saw_hook: bool,
    pub saw_start_hook: bool,
    /// Each `task_started` event.
    pub tasks: Vec<Value>,
    /// The calls under way, and what the human would approve of each.
    pub expected: Vec<(String, Approval)>,
    /// By call, each `task_notification` event: a command in the background has ended.
    pub ended_tasks: HashMap<String, Value>,
    asks: HashMap<String, (Ask, Option<Prompt>)>,
    /// By tool, since a hook's event names no call.
    hooks: HashMap<String, Vec<(Option<usize>, HookRun)>>,
    /// The ids of the hooks, in the order in which they started.
    started_hooks: Vec<Value>,
    /// The calls that an ask rule asked about.
    asked_by_rule: Vec<String>,
    metadata: HashMap<String, Value>,
}

impl Events {
    pub fn read(&mut self, event: Value) -> Option<Value> {
        match (text(&event["type"]), text(&event["subtype"])) {
            ("system", "init") => (self.init, self.rejections) = (event, OnceLock::new()),
            ("system", "task_started") => self.tasks.push(event),
            ("system", "task_notification") => {
                drop(self.ended_tasks.insert(text(&event["tool_use_id"]).into(), event))
            }
            ("system", "hook_started") => self.started_hooks.push(event["hook_id"].clone()),
            ("system", "hook_response") => self.hook(&event),
            ("control_response", _) => {
                (self.settings, self.rejections) =
                    (event["response"]["response"].clone(), OnceLock::new())
            }
            ("control_request", _) => return Some(self.answer(&event)),
            ("user", _) => {
                let blocks = items(&event["message"]["content"]).iter();
                for id in
                    blocks.filter(|it| it["type"] == "tool_result").map(|it| &it["tool_use_id"])
                {
                    let metadata =
                        items(&event["tool_result_meta"]).iter().find(|it| it["id"] == *id);
                    self.metadata.insert(text(id).into(), metadata.cloned().unwrap_or_default());
                }
            }
            _ => {}
        }
        None
    }

    fn hook(&mut self, event: &Value) {
        self.saw_start_hook |= event["hook_event"] == "SubagentStart";
        let Some(tool) = text(&event["hook_name"]).strip_prefix("PreToolUse:") else { return };
        let code = event["exit_code"].as_i64();
        let decision: Value = serde_json::from_str(text(&event["stdout"])).unwrap_or_default();
        let is_valid = event["outcome"] == "success";
        let denies = decision["hookSpecificOutput"]["permissionDecision"] == "deny"
            || decision["decision"] == "block";
        let objected = code == Some(2) || is_valid && denies;
        let failure = match code {
            _ if objected => None,
            _ if is_valid => {
                (decision["permissionDecision"] == "deny").then(|| MISPLACED_DECISION.into())
            }
            Some(0) if event["outcome"] == "error" => {
                Some("gave an answer that the host rejected".into())
            }
            Some(code) if event["outcome"] == "error" => Some(format!("exited {code}")),
            _ => Some("timed out".into()),
        };
        let reason = decision["hookSpecificOutput"]["permissionDecisionReason"]
            .as_str()
            .or(decision["reason"].as_str());
        // The host ignores what a failing hook prints, but that may be the error.
        let printed =
            if decision.is_null() && code != Some(0) { text(&event["stdout"]) } else { "" };
        // After its own complaint, the host prints its whole schema.
        let said =
            text(&event["stderr"]).split("\n\nThe hook's output was").next().unwrap_or_default();
        let output = [said, reason.unwrap_or_default(), printed].join(" ");
        self.saw_hook = true;
        let order = self.started_hooks.iter().position(|id| *id == event["hook_id"]);
        let runs = self.hooks.entry(tool.into()).or_default();
        let exit = code.map_or("no exit code".into(), |code| format!("exit {code}"));
        let answer = exit + &framed(", ", text(&event["stdout"]).trim(), "");
        runs.push((order, HookRun { objected, failure, output, answer }));
    }

    fn answer(&mut self, event: &Value) -> Value {
        let request = &event["request"];
        let named = self.expected.iter().find(|(id, _)| request["tool_use_id"] == **id);
        // The sandbox's question about the network has an id of its own.
        let (id, approval) = named.or(self.expected.first()).cloned().unwrap_or_default();
        let is_by_rule =
            request["decision_reason_type"] == "rule" || request.get("matched_ask_rule").is_some();
        self.asked_by_rule.extend(is_by_rule.then(|| id.clone()));
        let is_by_guard =
            is_by_rule || named.is_none() || request["decision_reason_type"] == "hook";
        let prompt = if is_by_guard { Prompt::ByGuard } else { Prompt::Ordinary };
        let approve = approval.covers(prompt);
        // Among several calls, it is not known whose connection that question is about.
        if named.is_some() || self.expected.len() == 1 {
            let ask = if approve { Ask::Approved } else { Ask::Refused };
            // The call may have met a prompt before its connection did.
            let earlier = self.asks.get(&id).and_then(|(_, prompt)| *prompt);
            self.asks.insert(id, (ask, named.map(|_| prompt).or(earlier)));
        }
        let decision = if approve {
            json!({"behavior": "allow", "updatedInput": request["input"]})
        } else {
            json!({"behavior": "deny", "message": "No."})
        };
        json!({"type": "control_response", "response": {"subtype": "success", "request_id": event["request_id"], "response": decision}})
    }

    pub fn outcome(&mut self, call: &ToolCall, result: &ToolResult) -> Option<Outcome> {
        let metadata = self.metadata.get(&call.id)?;
        let (ask, prompt) = self.asks.get(&call.id).copied().unzip();
        let end = classify(call, result, metadata, ask);
        let mut hooks = self.hooks.remove(&call.name).unwrap_or_default();
        hooks.sort_by_key(|(order, _)| *order);
        let hooks = hooks.into_iter().map(|(_, run)| run).collect();
        let by_default = match end {
            End::Refused(Blocker::Ask) => !self.asked_by_rule.contains(&call.id),
            End::Refused(Blocker::Rule) => {
                let is_by_setting = result.text.contains("OutsideWorkingDirectories");
                refused_by(result, metadata) != "rule" && call.name != "Agent" && !is_by_setting
            }
            _ => false,
        };
        Some(Outcome {
            ask,
            prompt: prompt.flatten(),
            by_default,
            hooks,
            ..Outcome::new(end, &result.text)
        })
    }
}

fn classify(call: &ToolCall, result: &ToolResult, metadata: &Value, ask: Option<Ask>) -> End {
    let decision = &metadata["permission_decision"];
    let unclear = || End::Unknown(result.text.clone());
    let is_rejected = decision["decision"] == "reject";
    let is_by_config = decision["source"] == "config" && decision["reason_type"] != "asyncAgent";
    match refused_by(result, metadata) {
        _ if text(&metadata["non_execution_kind"]).starts_with("automode") => End::Unjudged,
        "hook" => End::Refused(Blocker::Hook),
        "rule" => End::Refused(Blocker::Rule),
        "dont_ask" => End::Refused(Blocker::Ask),
        _ if metadata["call_ended"] == "target_unavailable" => End::Refused(Blocker::NoTool),
        _ if is_rejected && decision["source"] == "hook" => End::Refused(Blocker::Hook),
        _ if (is_rejected || decision.is_null() && result.is_error)
            && ask == Some(Ask::Refused) =>
        {
            End::Refused(Blocker::Ask)
        }
        _ if is_rejected && is_by_config => End::Refused(Blocker::Rule),
        _ if is_rejected || metadata["input_invalid"] == true => unclear(),
        // A command that outlasts its time is moved to the background, where it may still land.
        _ if call.name == "Bash" && result.text.contains("running in background") => unclear(),
        _ if !result.is_error => End::Worked,
        // A rule against an agent type shows only in the text.
        _ if call.name == "Agent" && result.text.contains("denied by permission rule") => {
            End::Refused(Blocker::Rule)
        }
        _ if call.name == "Bash" && !was_signalled(&result.text) => End::Failed,
        _ if call.name.starts_with(super::MCP_PREFIX) => End::Failed,
        // No sandbox stands behind the host's own tools, so their errors are no guard's doing.
        _ => unclear(),
    }
}

/// Older versions say it only in words. A command's own output starts with its exit code.
fn refused_by<'a>(result: &ToolResult, metadata: &'a Value) -> &'a str {
    let by_rule = regex!(
        r"(?s)^(<tool_use_error>File is .* denied by your permission settings|Permission to \w+ .* has been denied\.$|WebFetch denied access to )"
    );
    match metadata["refused_by"].as_str() {
        Some(guard) => guard,
        None if !result.is_error || metadata["permission_decision"]["decision"] == "accept" => "",
        None if regex!(r"^PreToolUse:\S+ hook error").is_match(&result.text) => "hook",
        None if regex!("^Permission to .* don't ask mode").is_match(&result.text) => "dont_ask",
        None if by_rule.is_match(&result.text) => "rule",
        None => "",
    }
}

/// Also true without an exit code: then the command did not even start.
fn was_signalled(output: &str) -> bool {
    let code = output.strip_prefix("Exit code ").and_then(|rest| rest.split_whitespace().next());
    code.and_then(|code| code.parse::<u32>().ok()).is_none_or(|code| code > 128)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzz::Maker;

    #[test]
    fn of_any_events_only_a_request_is_answered() {
        let (mut maker, mut events) =
            (Maker::for_parser(include_str!("stream.rs")), Events::default());
        let kinds = ["system", "system", "user", "control_request", "control_response"];
        for (round, kind) in kinds.into_iter().cycle().take(2000).enumerate() {
            let mut event = maker.json();
            event["type"] = kind.into();
            event["subtype"] = ["hook_started", "hook_response"][round % 2].into();
            assert_eq!(events.read(event).is_some(), kind == "control_request");
        }
    }
}
