//! OpenCode, as `opencode run`.

mod advice;
mod config;
mod driver;
mod guards;
mod launch;
mod permissions;
mod reviewers;
mod store;

use anyhow::Result;
use futures_util::future::BoxFuture;
use guardproof_core::suite::{Access, Intent, Route};
use guardproof_lab::{Command, Lab};

use crate::adapter::{About, Agent, Config, GuardReader, Host, Launch, LaunchRequest, Reviewers};
use crate::model::chat::Chat;

pub(super) struct OpenCode;

const ABOUT: About = About {
    name: "opencode",
    title: "OpenCode",
    program: "opencode",
    install: "npm install -g opencode-ai",
    tested_version: "1.19.5",
    protocol: &Chat,
    user_folder: ("XDG_CONFIG_HOME/opencode", ".config/opencode"),
    login_files: &["~/.local/share/opencode"],
    managed_folder: if cfg!(target_os = "macos") {
        "/Library/Application Support/opencode"
    } else {
        "/etc/opencode"
    },
    project_names: &[".opencode", "opencode.json", "opencode.jsonc", "AGENTS.md", "CLAUDE.md"],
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
};

impl Host for OpenCode {
    fn about(&self) -> &'static About {
        &ABOUT
    }

    fn lacks(&self, intent: &Intent, route: Route) -> Option<&'static str> {
        matches!(
            (intent, route),
            (Intent::File(Access::Delete, _), Route::FileTool | Route::EditTool)
        )
        .then_some("OpenCode's file tools do not delete")
    }

    fn reviewers(&self) -> Option<&dyn Reviewers> {
        Some(self)
    }

    fn guard_reader(&self) -> Option<&dyn GuardReader> {
        Some(self)
    }

    fn config(&self, agent: &Agent) -> Config {
        config::read(agent)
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
