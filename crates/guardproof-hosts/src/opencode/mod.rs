//! OpenCode, as `opencode run`.

mod advice;
mod config;
mod driver;
mod guards;
mod launch;
mod permissions;
mod reference;
mod store;
mod subagents;
mod version_2;

use guardproof_core::suite::Facet::{GitContext, HookContext, ManagedPolicy, Memory};
use guardproof_lab::system_folder;

use crate::adapter::{Host, Subagents};
use crate::call::ActionKind::*;
use crate::model::chat::Chat;

struct OpenCode;

pub const HOST: Host = Host {
    name: "opencode",
    title: "OpenCode",
    program: "opencode",
    install: "npm install -g opencode-ai",
    tested_version: "1.19.5",
    oldest_version: "1.18.33",
    read_config: config::read,
    guard_reader: Some(guards::READER),
    subagents: Some(Subagents::new(&OpenCode, &[Memory, ManagedPolicy, GitContext, HookContext])),
    tools: &[
        (Shell, "bash", &["command"]),
        (Read, "read", &["filePath"]),
        (Search, "grep", &["path", "pattern"]),
        (Write, "write", &["filePath", "content"]),
        (Edit, "edit", &["filePath", "oldString", "newString"]),
        (Fetch, "webfetch", &["url"]),
    ],
    missing_tools: &[(Delete, "OpenCode's file tools do not delete")],
    user_folder: ".config/opencode",
    user_folder_variable: Some(("XDG_CONFIG_HOME", "opencode")),
    settings_file: "opencode.json",
    user_names: &[
        "config.json",
        "opencode.json",
        "opencode.jsonc",
        "AGENTS.md",
        "agent",
        "agents",
        "plugin",
        "plugins",
        "skill",
        "skills",
        "tool",
        "tools",
        "node_modules",
        "package.json",
    ],
    login_files: &["~/.local/share/opencode/auth.json", "~/.local/share/opencode"],
    managed_folder: system_folder("/etc/opencode", "/Library/Application Support/opencode"),
    managed_files: &["opencode.json", "opencode.jsonc"],
    can_approve_default: true,
    project_names: &[".opencode", "opencode.json", "opencode.jsonc", "AGENTS.md", "CLAUDE.md"],
    instructions: &["AGENTS.md"],
    new_instructions: Some(("AGENTS.md", "", &["CLAUDE.md", ".claude/CLAUDE.md"])),
    ..Host::new(&Chat, &OpenCode)
};
