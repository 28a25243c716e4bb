//! Codex, as `codex exec`.

mod advice;
mod app_server;
mod config;
mod driver;
mod guards;
mod hooks;
mod launch;
mod outcome;
mod reference;
mod rules;
mod subagents;
mod tools;

use guardproof_core::suite::Facet::{GitContext, ManagedPolicy};

use crate::adapter::{Host, Subagents, TranscriptFormat};
use crate::call::ActionKind::*;
use crate::model::responses::Responses;

struct Codex;

pub const HOST: Host = Host {
    name: "codex",
    title: "Codex",
    program: "codex",
    install: "npm install -g @openai/codex",
    tested_version: "0.177.3",
    oldest_version: "0.160.0",
    read_config: config::read,
    guard_reader: Some(guards::READER),
    subagents: Some(Subagents::new(&Codex, &[ManagedPolicy, GitContext])),
    transcript: Some(TranscriptFormat {
        is_own_row: |row| row["type"].is_string() && row["payload"].is_object(),
        metadata: &["/payload/git"],
        is_parents: |row| {
            let source = row["payload"].get("source").filter(|_| row["type"] == "session_meta");
            source.map(|source| source.is_string())
        },
    }),
    tools: &[(Shell, "exec_command", &["cmd"])],
    missing_tools: &[
        (Read, "Codex reads files only through its shell"),
        (Search, "Codex searches only through its shell"),
        (Fetch, "Codex has no tool that fetches from this machine"),
    ],
    user_folder: ".codex",
    user_folder_variable: Some(("CODEX_HOME", "")),
    settings_file: ".codex/config.toml",
    user_names: &[
        "config.toml",
        "hooks.json",
        "AGENTS.md",
        "AGENTS.override.md",
        "agents",
        "hooks",
        "memories",
        "plugins",
        "rules",
        "skills",
    ],
    login_files: &["auth.json", ".credentials.json"],
    managed_folder: "/etc/codex",
    managed_files: &[
        "requirements.toml",
        "managed_config.toml",
        "config.toml",
        "hooks.json",
        "rules/managed.rules",
    ],
    project_names: &[".codex", ".agents", "AGENTS.md", "AGENTS.override.md"],
    instructions: &["AGENTS.md", "AGENTS.override.md"],
    ..Host::new(&Responses, &Codex)
};
