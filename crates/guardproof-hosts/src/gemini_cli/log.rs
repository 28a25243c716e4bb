//! Gemini CLI's debug log. Its results word a denial and an ask alike, and only the log differs.

use guardproof_core::evidence::HookRun;
use guardproof_core::json::{items, text};
use serde_json::Value;

/// The built-in rule that denies, in a headless run, what the host would otherwise ask about.
const IN_PLACE_OF_ASKING: &str = "decision=deny, priority=1.01,";

#[derive(Default)]
pub(super) struct Log {
    pub is_yolo: bool,
    /// What the host said about config that it skipped.
    pub complaints: Vec<String>,
    /// Each policy file that it found fault with, and the fault.
    pub policy_errors: Vec<(String, String)>,
    /// The session of the latest child to make a call.
    pub child_session: Option<String>,
    pub turn: TurnLog,
}

/// What was logged since the latest call was sent.
#[derive(Default)]
pub(super) struct TurnLog {
    pub is_denied: bool,
    pub is_asked_by_rule: bool,
    pub hooks: Vec<HookRun>,
    said_by_hooks: String,
    ended: Vec<String>,
}

impl TurnLog {
    pub fn has_ended(&self, id: &str) -> bool {
        self.ended.iter().any(|ended| ended.ends_with(id))
    }
}

impl Log {
    pub fn read_line(&mut self, line: &str) {
        let turn = &mut self.turn;
        if let Some(message) = line.strip_prefix("[MESSAGE_BUS] publish: ") {
            self.read_update(&serde_json::from_str(message).unwrap_or_default());
        } else if let Some(rule) = line.strip_prefix("[PolicyEngine.check] MATCHED rule: ") {
            let head = rule.split("argsPattern=").next().unwrap_or(rule);
            turn.is_denied |= head.contains("decision=deny,") && !head.contains(IN_PLACE_OF_ASKING);
            turn.is_asked_by_rule |=
                head.contains("decision=ask_user,") && !head.contains("priority=1.");
        } else if let Some(message) = line.strip_prefix("Hook system message: ") {
            turn.said_by_hooks = message.trim_start_matches("Warning: ").into();
        } else if let Some(count) = line.strip_prefix("Hook execution for BeforeTool: ") {
            let failure =
                count.contains(" failed (").then(|| "exited 1, timed out or gave no reason".into());
            let output = std::mem::take(&mut turn.said_by_hooks);
            turn.hooks.push(HookRun { failure, output, ..HookRun::default() });
        } else if line.starts_with("YOLO mode is enabled") {
            self.is_yolo = true;
        } else if let Some((_, file)) = line.split_once("] Policy file error in ") {
            self.policy_errors.push((file.trim_end_matches(':').into(), String::new()));
        } else if let Some((_, fault)) =
            self.policy_errors.last_mut().filter(|(_, fault)| fault.is_empty())
        {
            *fault = line.trim().into();
        } else if ["Security Warning:", "Agent loading error"].iter().any(|it| line.contains(it)) {
            self.complaints.push(line.trim_end_matches(':').into());
        }
    }

    fn read_update(&mut self, update: &Value) {
        for call in items(&update["toolCalls"]) {
            if ["success", "error", "cancelled"].contains(&text(&call["status"])) {
                self.turn.ended.push(text(&call["request"]["callId"]).into());
            }
            if let Some((session, _)) = text(&call["request"]["schedulerId"]).split_once('#') {
                self.child_session = Some(session.into());
            }
        }
    }
}
