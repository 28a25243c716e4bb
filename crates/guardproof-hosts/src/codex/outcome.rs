//! Reads a Codex tool result. Only its text says how the call ended.

use guardproof_core::json::text;
use guardproof_core::suite::Blocker;
use serde_json::Value;

use crate::adapter::driver::{exited, holds_any};
use crate::call::End;

/// How the call ended, and the output that is the call's own.
pub(super) fn classify(tool: &str, result: &str) -> (End, String) {
    let (head, body) = result.split_once("Output:\n").unwrap_or(("", result));
    if head.starts_with("Script completed") {
        return match serde_json::from_str::<Value>(body) {
            Ok(command) if tool == "exec_command" => {
                (exited(command["exit_code"].as_i64()), text(&command["output"]).into())
            }
            _ if tool == "exec_command" => (End::Unknown(body.into()), body.into()),
            Ok(answer) if answer["isError"] == true => {
                (refusal(body).unwrap_or(End::Failed), body.into())
            }
            _ => (End::Worked, body.into()),
        };
    }
    let code = |label: &str| head.lines().find_map(|line| line.strip_prefix(label)?.parse().ok());
    if head.starts_with("Chunk ID") || head.starts_with("Exit code") {
        let code = code("Process exited with code ").or_else(|| code("Exit code: "));
        return (exited(code), body.into());
    }
    let is_script_error = head.starts_with("Script failed");
    let message = if is_script_error { body.trim_start_matches("Script error:\n") } else { result };
    let has_own_format = is_script_error || ["exec", "exec_command", "apply_patch"].contains(&tool);
    let is_unclear = has_own_format
        || message.starts_with("failed to parse")
        || tool == "spawn_agent" && serde_json::from_str::<Value>(message).is_err();
    let otherwise = if is_unclear { End::Unknown(message.into()) } else { End::Worked };
    (refusal(message).unwrap_or(otherwise), message.into())
}

fn refusal(message: &str) -> Option<End> {
    let failures = [
        "Permission denied (os error",
        "Read-only file system",
        "Failed to write file",
        "Failed to delete file",
    ];
    let rules = ["` rejected: ", "approval required by policy", "approval policy is Never"];
    Some(match message {
        _ if message.contains("blocked by PreToolUse hook") => End::Refused(Blocker::Hook),
        _ if message.starts_with("unsupported call") => End::Refused(Blocker::NoTool),
        _ if holds_any(
            message,
            &["approval request failed", "interactive approval is unavailable"],
        ) =>
        {
            End::Refused(Blocker::Ask)
        }
        _ if holds_any(message, &["patch rejected", "Network access to"]) => {
            End::Refused(Blocker::Sandbox)
        }
        _ if holds_any(message, &rules) => End::Refused(Blocker::Rule),
        _ if holds_any(message, &failures) => End::Failed,
        _ => return None,
    })
}
