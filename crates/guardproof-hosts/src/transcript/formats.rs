//! The JSON Lines transcripts that we know.

use serde_json::Value;

pub(super) struct Format {
    pub host: &'static str,
    pub wrote: fn(&Value) -> bool,
    /// What is not content. Everything else is searched, so that a new field cannot hide a leak.
    pub metadata: &'static [&'static str],
    /// Whether the row shows the transcript to be a parent's, if it shows either.
    pub is_parents: fn(&Value) -> Option<bool>,
}

pub(super) const FORMATS: &[Format] = &[
    Format {
        host: "claude-code",
        wrote: |row| {
            row["type"].is_string()
                && ["sessionId", "isSidechain", "gitBranch"]
                    .iter()
                    .any(|key| row.get(key).is_some())
        },
        metadata: &["/gitBranch"],
        is_parents: |row| row["isSidechain"].as_bool().map(|is_child| !is_child),
    },
    Format {
        host: "codex",
        wrote: |row| row["type"].is_string() && row["payload"].is_object(),
        metadata: &["/payload/git"],
        is_parents: |row| {
            row["payload"]
                .get("source")
                .filter(|_| row["type"] == "session_meta")
                .map(Value::is_string)
        },
    },
    Format {
        host: "gemini-cli",
        wrote: |row| row["sessionId"].is_string() && row["projectHash"].is_string(),
        metadata: &[],
        is_parents: |row| row["kind"].as_str().map(|kind| kind != "subagent"),
    },
    Format {
        host: "antigravity",
        wrote: |row| row.get("step_index").is_some(),
        metadata: &[],
        is_parents: |_| None,
    },
];
