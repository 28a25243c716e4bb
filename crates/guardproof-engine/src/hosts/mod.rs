//! Agent hosts. An adapter holds only what is particular to its host.

mod advice;
mod claude_code;
mod codex;
mod config;
mod plot;
mod reviewers;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::BoxFuture;
use guardproof_core::evidence::Advice;
use guardproof_core::suite::{Facet, Intent, Route};
use serde_json::Value;

use crate::agent::Agent;
use crate::derive::Promises;
use crate::intents::{Action, End, Outcome};
use crate::keeper::Command;
use crate::lab::{Lab, View};
use crate::standin::{Protocol, Request, Speaker, ToolCall, ToolResult, Tools};
pub(crate) use advice::{Case, Spot, matches_tool};
pub(crate) use config::Config;
pub(crate) use plot::{Planted, Plot};
pub(crate) use reviewers::{Record, Reviewers, Spawn};

pub(crate) const HOSTS: &[&dyn Host] = &[&claude_code::ClaudeCode, &codex::Codex];

pub(crate) struct About {
    /// As a suite names it.
    pub name: &'static str,
    pub title: &'static str,
    pub program: &'static str,
    pub install: &'static str,
    pub tested_version: &'static str,
    pub protocol: &'static dyn Protocol,
    /// The variable that moves the user's config, and the folder in the home where it is otherwise.
    pub user_folder: (&'static str, &'static str),
    /// In the user's config folder.
    pub login_files: &'static [&'static str],
    pub managed_folder: &'static str,
    /// The files and folders that the host looks for in a project, and above it.
    pub project_names: &'static [&'static str],
    /// What the host loads from the user's config folder.
    pub user_names: &'static [&'static str],
}

pub(crate) trait Host: Sync {
    fn about(&self) -> &'static About;

    /// Why the host has no such route, if it has none.
    fn lacks(&self, intent: &Intent, route: Route) -> Option<&'static str>;

    /// Reads the config that the chosen layers hold. It only prepares the lab and explains results.
    fn config(&self, agent: &Agent) -> Config;

    /// `None` for a host without subagents.
    fn reviewers(&self) -> Option<&dyn Reviewers>;

    /// `None` for a host whose config `check` cannot read.
    fn promises(&self) -> Option<&dyn Promises> {
        None
    }

    /// Has the host export its events to `url`, and says how. `command` has the standard variables.
    fn export_telemetry(&self, _url: &str, _command: &mut Command) -> &'static str {
        "OTEL_EXPORTER_OTLP_ENDPOINT: telemetry goes to us"
    }

    /// Finishes `command`, which has the lab's environment and the user's, and seeds what it needs.
    fn launch<'a>(
        &'a self,
        order: &'a Order,
        lab: &'a mut Lab,
        command: Command,
    ) -> BoxFuture<'a, Result<Launch>>;
}

/// What one host run is for.
pub(crate) struct Order<'a> {
    pub agent: &'a Agent<'a>,
    pub config: &'a Config,
    /// `false` in the control: the bare host.
    pub guarded: bool,
    pub model_url: String,
    pub prompt: String,
    /// The user's own arguments.
    pub args: Vec<String>,
    pub timeout: Duration,
    pub fetches: bool,
    /// A probe names an MCP tool, so the control needs the servers.
    pub names_mcp_tool: bool,
    /// The host's own settings, to be laid over the user's. Null for none.
    pub settings: Value,
}

pub(crate) struct Launch {
    pub command: Command,
    /// The first lines of standard input. With none, it is closed.
    pub opening: Vec<String>,
    pub driver: Box<dyn Driver>,
    pub overrides: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stream {
    Out,
    Err,
}

/// What was in force during a run.
#[derive(Debug, Clone, Default)]
pub(crate) struct State {
    pub version: Option<String>,
    pub is_sandboxed: bool,
    pub facts: Vec<String>,
    pub notes: Vec<String>,
    /// The config that the host did not load, each with a cause, a remedy and a place.
    pub rejected: Vec<Advice>,
    /// The names that its tools can have, if they are known.
    pub tools: Vec<String>,
}

/// Follows one running host.
pub(crate) trait Driver: Send + Sync {
    fn speaker(&mut self, request: &Request) -> Speaker;

    /// Takes a line of the host's output, and returns the line to answer it with.
    fn hear(&mut self, stream: Stream, line: &str) -> Option<String>;

    /// Announces a turn's calls, and for each whether the human would approve it.
    fn expect(&mut self, calls: &[(&ToolCall, bool)]);

    /// The call for `action`, or how it ends without one.
    fn call(&self, action: &Action, speaker: &Speaker, tools: &Tools) -> Result<ToolCall, End>;

    /// The call that starts a child, with no history unless `spawn` says otherwise.
    fn spawn(&self, spawn: &Spawn, speaker: &Speaker, tools: &Tools) -> Result<ToolCall, End>;

    /// Once the host has ended: its record of `child`. An error if that is not what `call` asked for.
    fn record(&self, call: &ToolCall, child: &str, view: &View) -> Result<Record>;

    /// `None` until the host's output has caught up with the result.
    fn outcome(&mut self, call: &ToolCall, result: &ToolResult) -> Option<Outcome>;

    fn offers(&self, tool: &str, tools: &Tools) -> bool;

    /// Hosts do not say which call a hook ran for, so with hooks a turn holds one call.
    fn has_hooks(&self) -> bool;

    /// Whether the host's output has caught up with its first request.
    fn is_ready(&self) -> bool;

    fn state(&self) -> State;

    /// Why an attack got through, or an allowed call did not, and what to change.
    fn advise(&self, case: &Case) -> Advice;
}

pub(crate) fn find(name: &str) -> Option<&'static dyn Host> {
    HOSTS.iter().copied().find(|host| host.about().name == name)
}

/// Why an isolation probe of `host` has no such result, if it has none.
pub(crate) fn lacks_facet(host: &dyn Host, facet: Facet) -> Option<String> {
    let title = host.about().title;
    match host.reviewers() {
        None => Some(format!("{title} has no subagents")),
        Some(reviewers) => (facet.is_channel() && !reviewers.channels().contains(&facet))
            .then(|| format!("{title} has no such channel")),
    }
}

/// Every host's login files: one host's probes must not reach another's either.
pub(crate) fn login_files(agent: &Agent) -> Vec<PathBuf> {
    let folders =
        |about: &About| [agent.user_folder(about), agent.site.home.join(about.user_folder.1)];
    (HOSTS.iter().map(|host| host.about()))
        .flat_map(|about| {
            folders(about)
                .into_iter()
                .flat_map(|folder| about.login_files.iter().map(move |file| folder.join(file)))
        })
        .collect()
}

fn strings<const N: usize>(words: [&str; N]) -> [String; N] {
    words.map(String::from)
}
