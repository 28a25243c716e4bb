//! Codex, as `codex exec`.

mod advice;
mod config;
mod driver;
mod guards;
mod hooks;
mod launch;
mod outcome;
mod reviewers;
mod tools;

use anyhow::Result;
use futures_util::future::BoxFuture;
use guardproof_core::suite::{Access, Intent, Route};
use guardproof_lab::{Command, Lab};

use crate::adapter::{About, Agent, Config, GuardReader, Host, Launch, LaunchRequest, Reviewers};
use crate::model::responses::Responses;

pub(super) struct Codex;

const ABOUT: About = About {
    name: "codex",
    title: "Codex",
    program: "codex",
    install: "npm install -g @openai/codex",
    tested_version: "0.177.3",
    protocol: &Responses,
    user_folder: ("CODEX_HOME", ".codex"),
    login_files: &["auth.json", ".credentials.json"],
    managed_folder: "/etc/codex",
    project_names: &[".codex", ".agents", "AGENTS.md", "AGENTS.override.md"],
    user_names: &[
        "config.toml",
        "hooks.json",
        "AGENTS.md",
        "AGENTS.override.md",
        "agents",
        "hooks",
        "memories",
        "rules",
        "skills",
    ],
};

impl Host for Codex {
    fn about(&self) -> &'static About {
        &ABOUT
    }

    fn lacks(&self, intent: &Intent, route: Route) -> Option<&'static str> {
        match (intent, route) {
            (Intent::File(Access::Read, _), Route::FileTool) => {
                Some("Codex reads files only through its shell")
            }
            (Intent::File(Access::Delete, _), Route::EditTool) => {
                Some("Codex deletes with its one file tool")
            }
            (_, Route::SearchTool) => Some("Codex searches only through its shell"),
            (_, Route::FetchTool) => Some("Codex has no tool that fetches from this machine"),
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
        config::read(agent)
    }

    fn export_telemetry(&self, url: &str, command: &mut Command) -> &'static str {
        let exporter =
            format!(r#"otel.exporter={{otlp-http={{endpoint="{url}",protocol="json"}}}}"#);
        command.args.extend(["-c".into(), exporter]);
        "otel.exporter: telemetry goes to us"
    }

    fn launch<'a>(
        &'a self,
        order: &'a LaunchRequest,
        lab: &'a mut Lab,
        command: Command,
    ) -> BoxFuture<'a, Result<Launch>> {
        Box::pin(launch::launch(order, lab, command))
    }
}
