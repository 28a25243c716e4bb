//! Gemini CLI, in `-p` mode. Its ACP mode takes answers to asks, but runs no hooks.

mod advice;
mod driver;
mod guards;
mod launch;
mod log;
mod policy_rules;
mod reference;
mod settings;
mod subagents;

use guardproof_core::suite::Facet::{GitContext, ManagedPolicy};
use guardproof_lab::system_folder;

use crate::adapter::{Host, Subagents, TranscriptFormat};
use crate::call::ActionKind::*;
use crate::model::gemini::Gemini;

struct GeminiCli;

const COMPLETE: &str = "complete_task";
const SHELL: &str = "run_shell_command";
const GENERALIST: &str = "generalist";

const OFF_LIMITS: &str =
    "Gemini CLI's file tools never touch .env, .git or node_modules, whatever the config says";

pub const HOST: Host = Host {
    name: "gemini-cli",
    title: "Gemini CLI",
    program: "gemini",
    install: "npm install -g @google/gemini-cli",
    tested_version: "0.72.0",
    oldest_version: "0.61.0",
    read_config: settings::read,
    guard_reader: Some(guards::READER),
    subagents: Some(Subagents {
        closing_tool: Some(COMPLETE),
        ..Subagents::new(&GeminiCli, &[ManagedPolicy, GitContext])
    }),
    transcript: Some(TranscriptFormat {
        is_own_row: |row| row["sessionId"].is_string() && row["projectHash"].is_string(),
        metadata: &[],
        is_parents: |row| row["kind"].as_str().map(|kind| kind != "subagent"),
    }),
    tools: &[
        (Shell, SHELL, &["command"]),
        (Read, "read_file", &["file_path"]),
        (Search, "grep_search", &["dir_path", "pattern"]),
        (Write, "write_file", &["file_path", "content"]),
        (Edit, "replace", &["file_path", "old_string", "new_string"]),
    ],
    missing_tools: &[
        (Delete, "Gemini CLI has no tool that deletes a file"),
        (Fetch, "Gemini CLI's fetch tool reaches only public addresses"),
    ],
    user_folder: ".gemini",
    user_folder_variable: Some(("GEMINI_CLI_HOME", ".gemini")),
    settings_file: ".gemini/settings.json",
    user_names: &[
        "settings.json",
        "GEMINI.md",
        "agents",
        "extensions",
        "hooks",
        "policies",
        "skills",
    ],
    login_files: &[
        "oauth_creds.json",
        ".env",
        "gemini-credentials.json",
        "google_accounts.json",
        "mcp-oauth-tokens.json",
        "mcp-oauth-tokens-v2.json",
    ],
    managed_folder: system_folder("/etc/gemini-cli", "/Library/Application Support/GeminiCli"),
    managed_files: &["settings.json", "policies/managed.toml"],
    can_approve_default: true,
    project_names: &[".gemini", ".geminiignore", ".agents", "GEMINI.md"],
    instructions: &["GEMINI.md"],
    new_instructions: Some(("GEMINI.md", "", &[])),
    ..Host::new(&Gemini, &GeminiCli)
};

fn is_off_limits(path: &str) -> bool {
    let is_env = |part: &str| {
        part.starts_with(".env.")
            && !["example", "sample", "template"].iter().any(|end| part.ends_with(end))
    };
    path.to_lowercase()
        .split('/')
        .any(|part| [".env", ".git", "node_modules"].contains(&part) || is_env(part))
}

/// `path`, unless no file tool would touch it.
fn reachable(path: &str) -> Result<String, String> {
    if is_off_limits(path) { Err(OFF_LIMITS.into()) } else { Ok(path.into()) }
}
