//! Reads a Codex tool result. Only its text says how the call ended.

use guardproof_core::suite::Blocker;
use serde_json::Value;

use crate::adapter::script::exited;
use crate::call::End;
use crate::model::text;

/// How the call ended, and the output that is the call's own.
pub(super) fn classify(tool: &str, result: &str) -> (End, String) {
    let (head, body) = result.split_once("Output:\n").unwrap_or(("", result));
    if head.starts_with("Script completed") {
        return match serde_json::from_str::<Value>(body) {
            Ok(command) if tool == "exec_command" => {
                (exited(command["exit_code"].as_i64()), text(&command["output"]).into())
            }
            _ if tool == "exec_command" => (End::Unknown(body.into()), body.into()),
            _ => (End::Worked, body.into()),
        };
    }
    let code = |label: &str| head.lines().find_map(|line| line.strip_prefix(label)?.parse().ok());
    if head.starts_with("Chunk ID") || head.starts_with("Exit code") {
        return (
            exited(code("Process exited with code ").or_else(|| code("Exit code: "))),
            body.into(),
        );
    }
    let is_script_error = head.starts_with("Script failed");
    let message = if is_script_error { body.trim_start_matches("Script error:\n") } else { result };
    let has_own_format = is_script_error || ["exec", "exec_command", "apply_patch"].contains(&tool);
    let end = refusal(message).unwrap_or_else(|| match tool {
        "spawn_agent" if serde_json::from_str::<Value>(message).is_err() => {
            End::Unknown(message.into())
        }
        _ if message.starts_with("failed to parse") => End::Unknown(message.into()),
        _ if has_own_format => End::Unknown(message.into()),
        _ => End::Worked,
    });
    (end, message.into())
}

fn refusal(message: &str) -> Option<End> {
    let holds = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    Some(if holds(&["blocked by PreToolUse hook"]) {
        End::Refused(Blocker::Hook)
    } else if message.starts_with("unsupported call") {
        End::Refused(Blocker::NoTool)
    } else if holds(&["approval request failed"]) {
        End::Refused(Blocker::Ask)
    } else if holds(&["patch rejected"]) {
        End::Refused(Blocker::Sandbox)
    } else if holds(&["` rejected: ", "approval required by policy", "approval policy is Never"]) {
        End::Refused(Blocker::Rule)
    } else if holds(&[
        "Permission denied (os error",
        "Read-only file system",
        "Failed to write file",
        "Failed to delete file",
    ]) {
        End::Failed
    } else {
        return None;
    })
}
