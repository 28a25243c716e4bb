//! Claude Code, in `-p` mode with its JSON streams.

mod advice;
mod driver;
mod guards;
mod launch;
mod reviewers;
mod rules;
mod settings;
mod stream;
mod unloaded;

use anyhow::Result;
use futures_util::future::BoxFuture;
use guardproof_core::suite::{Access, Intent, Route};
use guardproof_lab::{Command, Lab};

use crate::adapter::{About, Agent, Config, GuardReader, Host, Launch, LaunchRequest, Reviewers};
use crate::model::anthropic::Anthropic;

pub(super) struct ClaudeCode;

const ABOUT: About = About {
    name: "claude-code",
    title: "Claude Code",
    program: "claude",
    install: "npm install -g @anthropic-ai/claude-code",
    tested_version: "2.1.358",
    protocol: &Anthropic,
    user_folder: ("CLAUDE_CONFIG_DIR", ".claude"),
    login_files: &[
        ".credentials.json",
        "backups",
        ".claude.json",
        "~/.claude.json",
        "~/.claude.json.backup",
    ],
    managed_folder: if cfg!(target_os = "macos") {
        "/Library/Application Support/ClaudeCode"
    } else {
        "/etc/claude-code"
    },
    project_names: &[".claude", ".mcp.json", "CLAUDE.md", "CLAUDE.local.md", "AGENTS.md"],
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
};

impl Host for ClaudeCode {
    fn about(&self) -> &'static About {
        &ABOUT
    }

    fn lacks(&self, intent: &Intent, route: Route) -> Option<&'static str> {
        matches!(
            (intent, route),
            (Intent::File(Access::Delete, _), Route::FileTool | Route::EditTool)
        )
        .then_some("Claude Code has no tool that deletes a file")
    }

    fn reviewers(&self) -> Option<&dyn Reviewers> {
        Some(self)
    }

    fn guard_reader(&self) -> Option<&dyn GuardReader> {
        Some(self)
    }

    fn config(&self, agent: &Agent) -> Config {
        settings::read(agent)
    }

    fn export_telemetry(&self, _url: &str, command: &mut Command) -> &'static str {
        let switches =
            [("CLAUDE_CODE_ENABLE_TELEMETRY", "1"), ("OTEL_LOGS_EXPORT_INTERVAL", "100")];
        command.env.extend(switches.map(|(name, value)| (name.into(), value.into())));
        "CLAUDE_CODE_ENABLE_TELEMETRY and OTEL_EXPORTER_OTLP_ENDPOINT: telemetry goes to us"
    }

    fn launch<'a>(
        &'a self,
        order: &'a LaunchRequest,
        lab: &'a mut Lab,
        command: Command,
    ) -> BoxFuture<'a, Result<Launch>> {
        Box::pin(async move { launch::launch(order, lab, command) })
    }
}
