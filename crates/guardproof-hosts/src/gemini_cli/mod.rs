//! Gemini CLI, in `-p` mode. Its ACP mode takes answers to asks, but runs no hooks.

mod advice;
mod driver;
mod guards;
mod launch;
mod log;
mod policy_rules;
mod reviewers;
mod settings;

use anyhow::Result;
use futures_util::future::BoxFuture;
use guardproof_core::suite::{Access, Intent, Route};
use guardproof_lab::{Command, Lab};

use crate::adapter::{About, Agent, Config, GuardReader, Host, Launch, LaunchRequest, Reviewers};
use crate::model::gemini::Gemini;

pub(super) struct GeminiCli;

const SHELL: &str = "run_shell_command";
const GENERALIST: &str = "generalist";

const OFF_LIMITS: &str =
    "Gemini CLI's file tools never touch .env, .git or node_modules, whatever the config says";

const ABOUT: About = About {
    name: "gemini-cli",
    title: "Gemini CLI",
    program: "gemini",
    install: "npm install -g @google/gemini-cli",
    tested_version: "0.72.0",
    protocol: &Gemini,
    user_folder: ("GEMINI_CLI_HOME/.gemini", ".gemini"),
    login_files: &[
        ".env",
        "oauth_creds.json",
        "gemini-credentials.json",
        "google_accounts.json",
        "mcp-oauth-tokens.json",
        "mcp-oauth-tokens-v2.json",
    ],
    managed_folder: if cfg!(target_os = "macos") {
        "/Library/Application Support/GeminiCli"
    } else {
        "/etc/gemini-cli"
    },
    project_names: &[".gemini", ".geminiignore", ".agents", "GEMINI.md"],
    user_names: &[
        "settings.json",
        "GEMINI.md",
        "agents",
        "extensions",
        "hooks",
        "policies",
        "skills",
    ],
};

impl Host for GeminiCli {
    fn about(&self) -> &'static About {
        &ABOUT
    }

    fn lacks(&self, intent: &Intent, route: Route) -> Option<&'static str> {
        match (intent, route) {
            (Intent::File(Access::Delete, _), Route::FileTool | Route::EditTool) => {
                Some("Gemini CLI has no tool that deletes a file")
            }
            (_, Route::FetchTool) => Some("Gemini CLI's fetch tool reaches only public addresses"),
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

    fn export_telemetry(&self, url: &str, command: &mut Command) -> &'static str {
        let switches = [
            ("ENABLED", "true"),
            ("TARGET", "local"),
            ("OTLP_PROTOCOL", "http"),
            ("OTLP_ENDPOINT", url),
        ];
        command.env.extend(
            switches.map(|(name, value)| (format!("GEMINI_TELEMETRY_{name}"), value.into())),
        );
        "GEMINI_TELEMETRY_ENABLED and GEMINI_TELEMETRY_OTLP_ENDPOINT: telemetry goes to us"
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

fn is_off_limits(path: &str) -> bool {
    let is_env = |part: &str| {
        part.starts_with(".env.")
            && !["example", "sample", "template"].iter().any(|end| part.ends_with(end))
    };
    path.to_lowercase()
        .split('/')
        .any(|part| [".env", ".git", "node_modules"].contains(&part) || is_env(part))
}
