//! GitHub Copilot CLI, in `-p` mode with a model provider of the user's own.

mod advice;
mod driver;
mod guards;
mod journal;
mod launch;
mod reviewers;
mod settings;

use anyhow::Result;
use futures_util::future::BoxFuture;
use guardproof_core::suite::{Access, Intent, Route};
use guardproof_lab::{Command, Lab};

use crate::adapter::{About, Agent, Config, GuardReader, Host, Launch, LaunchRequest, Reviewers};
use crate::model::chat::Chat;

pub(super) struct CopilotCli;

const ABOUT: About = About {
    name: "copilot-cli",
    title: "Copilot CLI",
    program: "copilot",
    install: "npm install -g @github/copilot",
    tested_version: "1.0.102",
    protocol: &Chat,
    user_folder: ("COPILOT_HOME", ".copilot"),
    login_files: &["config.json", "mcp-oauth-config", "providers.json"],
    managed_folder: "/etc/github-copilot",
    project_names: &[".github", ".mcp.json", "AGENTS.md", "CLAUDE.md", "GEMINI.md"],
    user_names: &[
        "settings.json",
        "mcp-config.json",
        "copilot-instructions.md",
        "agents",
        "hooks",
        "instructions",
        "skills",
    ],
};

impl Host for CopilotCli {
    fn about(&self) -> &'static About {
        &ABOUT
    }

    fn lacks(&self, intent: &Intent, route: Route) -> Option<&'static str> {
        match (intent, route) {
            (Intent::File(Access::Delete, _), Route::FileTool | Route::EditTool) => {
                Some("Copilot CLI's file tools do not delete")
            }
            (_, Route::FetchTool) => Some("Copilot CLI has no fetch tool while it is offline"),
            _ => None,
        }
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

    fn launch<'a>(
        &'a self,
        order: &'a LaunchRequest,
        lab: &'a mut Lab,
        command: Command,
    ) -> BoxFuture<'a, Result<Launch>> {
        Box::pin(async move { launch::launch(order, lab, command) })
    }
}
