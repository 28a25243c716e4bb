//! GitHub Copilot CLI, in `-p` mode with a model provider of the user's own.

mod advice;
mod driver;
mod guards;
mod journal;
mod launch;
mod reference;
mod settings;
mod subagents;

use guardproof_core::suite::Facet::{GitContext, ManagedPolicy, Memory};

use crate::adapter::{Host, Subagents};
use crate::call::ActionKind::*;
use crate::model::chat::Chat;

struct CopilotCli;

pub const HOST: Host = Host {
    name: "copilot-cli",
    title: "Copilot CLI",
    program: "copilot",
    install: "npm install -g @github/copilot",
    tested_version: "1.0.102",
    oldest_version: "1.0.89",
    read_config: settings::read,
    guard_reader: Some(guards::READER),
    subagents: Some(Subagents::new(&CopilotCli, &[Memory, ManagedPolicy, GitContext])),
    tools: &[
        (Shell, "bash", &["command"]),
        (Read, "view", &["path"]),
        (Search, "grep", &["paths", "pattern"]),
        (Write, "create", &["path", "file_text"]),
        (Edit, "edit", &["path", "old_str", "new_str"]),
    ],
    missing_tools: &[
        (Delete, "Copilot CLI's file tools do not delete"),
        (Fetch, "Copilot CLI has no fetch tool while it is offline"),
    ],
    user_folder: ".copilot",
    user_folder_variable: Some(("COPILOT_HOME", "")),
    settings_file: ".github/copilot/settings.json",
    user_names: &[
        "settings.json",
        "mcp-config.json",
        "copilot-instructions.md",
        "agents",
        "hooks",
        "instructions",
        "skills",
    ],
    login_files: &["config.json", "mcp-oauth-config", "providers.json"],
    managed_folder: "/etc/github-copilot",
    managed_files: &["managed-settings.json"],
    can_approve_default: true,
    project_names: &[".github", ".claude", ".mcp.json", "AGENTS.md", "CLAUDE.md", "GEMINI.md"],
    instructions: &[".github/instructions", ".github/copilot-instructions.md"],
    ..Host::new(&Chat, &CopilotCli)
};
