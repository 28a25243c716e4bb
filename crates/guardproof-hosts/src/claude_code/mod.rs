//! Claude Code, in `-p` mode with its JSON streams.

mod advice;
mod driver;
mod guards;
mod launch;
mod rules;
mod settings;
mod stream;
mod subagents;
mod unloaded;

use guardproof_lab::system_folder;

use crate::adapter::{Host, Subagents, TranscriptFormat};
use crate::call::ActionKind::*;
use crate::model::anthropic::Anthropic;

struct ClaudeCode;

const MCP_PREFIX: &str = "mcp__";
const CONFIG_DIR: &str = "CLAUDE_CONFIG_DIR";

pub const HOST: Host = Host {
    name: "claude-code",
    title: "Claude Code",
    program: "claude",
    install: "npm install -g @anthropic-ai/claude-code",
    tested_version: "2.1.358",
    oldest_version: "2.1.287",
    read_config: settings::read,
    guard_reader: Some(guards::READER),
    subagents: Some(Subagents {
        other_writers: &["NotebookEdit", "Monitor", "PowerShell"],
        ..Subagents::new(&ClaudeCode, &[])
    }),
    transcript: Some(TranscriptFormat {
        is_own_row: |row| {
            let keys = ["sessionId", "isSidechain", "gitBranch"];
            row["type"].is_string() && keys.iter().any(|key| row.get(key).is_some())
        },
        metadata: &["/gitBranch"],
        is_parents: |row| row["isSidechain"].as_bool().map(|is_child| !is_child),
    }),
    tools: &[
        (Shell, "Bash", &["command"]),
        (Read, "Read", &["file_path"]),
        (Search, "Grep", &["path", "pattern"]),
        (Write, "Write", &["file_path", "content"]),
        (Edit, "Edit", &["file_path", "old_string", "new_string"]),
        (Fetch, "WebFetch", &["url"]),
    ],
    has_other_shell: true,
    missing_tools: &[(Delete, "Claude Code has no tool that deletes a file")],
    user_folder: ".claude",
    user_folder_variable: Some((CONFIG_DIR, "")),
    settings_file: ".claude/settings.json",
    user_names: &[
        "settings.json",
        "CLAUDE.md",
        "agents",
        "commands",
        "hooks",
        "plugins",
        "rules",
        "scripts",
        "skills",
    ],
    login_files: &[
        ".credentials.json",
        "backups",
        ".claude.json",
        "~/.claude.json",
        "~/.claude.json.backup",
    ],
    managed_folder: system_folder("/etc/claude-code", "/Library/Application Support/ClaudeCode"),
    managed_files: &["managed-settings.json"],
    project_names: &[".claude", ".mcp.json", "CLAUDE.md", "CLAUDE.local.md", "AGENTS.md"],
    instructions: &["CLAUDE.md", "CLAUDE.local.md", ".claude/rules"],
    new_instructions: Some(("CLAUDE.md", "", &["AGENTS.md", ".claude/AGENTS.md"])),
    ..Host::new(&Anthropic, &ClaudeCode)
};
