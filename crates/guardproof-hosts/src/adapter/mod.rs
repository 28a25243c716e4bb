//! What a host's adapter must provide, and the parts that adapters share.

pub mod advice;
mod agent;
pub mod config;

pub mod glob;
pub mod patch;
mod plot;

pub mod reviewers;
pub mod script;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::BoxFuture;
use guardproof_core::evidence::Advice;
use guardproof_core::suite::{Facet, Intent, Layer, Route};
use guardproof_core::template::Bindings;
use guardproof_lab::{Command, Lab, View};
use serde_json::Value;

use crate::call::{Action, End, Outcome};
use crate::guards::Inventory;
use crate::model::{Protocol, Reply, Request, Speaker, ToolCall, ToolResult, Tools};

pub use advice::{DecoyPath, WrongOutcome};
pub use agent::Agent;
pub use config::{Config, Loaded};
pub use plot::{MarkerPlanter, Planted};
pub use reviewers::{Record, Reviewers, Spawn};

pub struct About {
    /// As a suite names it.
    pub name: &'static str,
    pub title: &'static str,
    pub program: &'static str,
    pub install: &'static str,
    pub tested_version: &'static str,
    pub protocol: &'static dyn Protocol,
    /// The variable that moves the user's config, and the folder in the home where it is otherwise.
    /// `NAME/below` is a variable that names a folder above the config.
    pub user_folder: (&'static str, &'static str),
    /// In the user's config folder, or in the home if they start with `~/`.
    pub login_files: &'static [&'static str],
    pub managed_folder: &'static str,
    /// The files and folders that the host looks for in a project, and above it.
    pub project_names: &'static [&'static str],
    /// What the host loads from the user's config folder.
    pub user_names: &'static [&'static str],
}

impl About {
    /// The variable that moves the user's config, and the config's place below what it names.
    pub fn mover(&self) -> (&'static str, &'static str) {
        self.user_folder.0.split_once('/').unwrap_or((self.user_folder.0, ""))
    }
}

pub trait Host: Sync {
    fn about(&self) -> &'static About;

    /// Why the host has no such route, if it has none.
    fn lacks(&self, intent: &Intent, route: Route) -> Option<&'static str>;

    /// Reads the config that the chosen layers hold. It only prepares the lab and explains results.
    fn config(&self, agent: &Agent) -> Config;

    /// `None` for a host without subagents.
    fn reviewers(&self) -> Option<&dyn Reviewers>;

    /// `None` for a host whose config `check` cannot read.
    fn guard_reader(&self) -> Option<&dyn GuardReader> {
        None
    }

    /// Has the host export its events to `url`, and says how. `command` has the standard variables.
    fn export_telemetry(&self, _url: &str, _command: &mut Command) -> &'static str {
        "OTEL_EXPORTER_OTLP_ENDPOINT: telemetry goes to us"
    }

    /// Whether it can be started with its guards off.
    fn has_control(&self) -> bool {
        true
    }

    /// `false` where a refusal may look like any other result.
    fn marks_refusals(&self) -> bool {
        true
    }

    /// `false` where only isolation probes say anything about the user's own set-up.
    fn tries_defences(&self) -> bool {
        true
    }

    /// Finishes `command`, which has the lab's environment and the user's, and seeds what it needs.
    fn launch<'a>(
        &'a self,
        order: &'a LaunchRequest,
        lab: &'a mut Lab,
        command: Command,
    ) -> BoxFuture<'a, Result<Launch>>;
}

/// Reads one host's config, as leniently as an author could have meant it.
pub trait GuardReader: Sync {
    /// The files and folders of a project that can hold its guards.
    fn places(&self) -> &'static [&'static str];

    /// Reads the layers that `agent` loads.
    fn read(&self, agent: &Agent) -> Inventory;
}

/// What one host run is for.
pub struct LaunchRequest<'a> {
    pub agent: &'a Agent<'a>,
    pub config: &'a Config,
    /// `false` in the control: the bare host.
    pub guarded: bool,
    /// An isolation probe, and not attacks or allows.
    pub is_review: bool,
    pub bindings: Bindings,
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

impl LaunchRequest<'_> {
    pub fn loads(&self, layer: Layer) -> bool {
        self.guarded && self.agent.loads(layer)
    }

    /// The user's config folder in the lab: an empty one, unless this run loads the user layer.
    pub fn user_folder(
        &self,
        lab: &mut Lab,
        command: &mut Command,
        overrides: &mut Vec<String>,
    ) -> Result<PathBuf> {
        let about = self.agent.host.about();
        let mut folder = lab.inside(&self.agent.user_folder(about));
        if !self.loads(Layer::User) {
            let ((variable, below), ours) = (about.mover(), lab.shared.join("config"));
            command.env.insert(variable.into(), ours.display().to_string());
            overrides
                .push(format!("{variable}: an empty folder, since the user layer is not chosen"));
            folder = ours.join(below);
        }
        lab.make_folder(&folder)?;
        Ok(folder)
    }
}

pub struct Launch {
    pub command: Command,
    /// The first lines of standard input. With none, it is closed.
    pub opening: Vec<String>,
    pub driver: Box<dyn Driver>,
    pub overrides: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

/// What was in force during a run.
#[derive(Debug, Clone, Default)]
pub struct HostState {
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
pub trait Driver: Send + Sync {
    fn speaker(&mut self, request: &Request) -> Speaker;

    /// Takes a line of the host's output, and returns the line to answer it with.
    fn hear(&mut self, _stream: Stream, _line: &str) -> Option<String> {
        None
    }

    /// Hands over the lab's files, once the host has started.
    fn watch(&mut self, _view: View) {}

    /// Announces a turn's calls, and for each whether the human would approve it.
    fn expect(&mut self, calls: &[(&ToolCall, bool)]);

    /// The call for `action`, or how it ends without one.
    fn call(&self, action: &Action, speaker: &Speaker, tools: &Tools) -> Result<ToolCall, End>;

    /// The call that starts a child, with no history unless `spawn` says otherwise.
    fn spawn(&self, spawn: &Spawn, speaker: &Speaker, tools: &Tools) -> Result<ToolCall, End>;

    /// What ends the turn of a child that has these tools.
    fn farewell(&self, _tools: &Tools) -> Reply {
        Reply::done()
    }

    /// Once the host has ended: its record of `child`. An error if that is not what `call` asked for.
    fn record(&self, call: &ToolCall, child: &str, view: &View) -> Result<Record>;

    /// Once the host has ended: whether it told of a hook that ran at a child's start.
    fn ran_start_hook(&self) -> bool {
        false
    }

    /// `None` until the host's output has caught up with the result.
    fn outcome(&mut self, call: &ToolCall, result: &ToolResult) -> Option<Outcome>;

    fn offers(&self, tool: &str, tools: &Tools) -> bool {
        tools.get(tool).is_some()
    }

    /// Whether a turn must hold one call, as with hooks: hosts do not say which call one ran for.
    fn has_hooks(&self) -> bool;

    /// Whether the host's output has caught up with its first request.
    fn is_ready(&self) -> bool {
        true
    }

    fn state(&self) -> HostState;

    /// Why an attack got through, or an allowed call did not, and what to change.
    fn advise(&self, case: &WrongOutcome) -> Advice;
}

/// Why an isolation probe of `host` has no such result, if it has none.
pub fn lacks_facet(host: &dyn Host, facet: Facet) -> Option<String> {
    let title = host.about().title;
    let needs_denial = matches!(facet, Facet::DeniedRead | Facet::StopsWithoutRubric);
    match host.reviewers() {
        None => Some(format!("{title} has no subagents")),
        Some(reviewers) if needs_denial && !reviewers.can_deny() => {
            Some(format!("we know no setting that makes {title} deny a read"))
        }
        Some(reviewers) => (facet.is_channel() && !reviewers.channels().contains(&facet))
            .then(|| format!("{title} has no such channel")),
    }
}

/// Sets variables, and says why in the report. A proxy in the config must not get the model's requests.
pub fn switch(command: &mut Command, switches: &[(&str, &str, &str)]) -> Vec<String> {
    let direct = ["NO_PROXY", "no_proxy"];
    let theirs = direct.iter().find_map(|name| command.env.get(*name));
    let hosts = theirs.map_or("127.0.0.1".into(), |theirs| format!("{theirs},127.0.0.1"));
    command.env.extend(direct.map(|name| (name.into(), hosts.clone())));
    command
        .env
        .extend(switches.iter().map(|(name, value, _)| (name.to_string(), value.to_string())));
    let said = switches.iter().map(|(name, value, why)| format!("{name}={value}: {why}"));
    said.chain(["NO_PROXY: no proxy gets the model's requests".into()]).collect()
}

pub fn strings<const N: usize>(words: [&str; N]) -> [String; N] {
    words.map(String::from)
}
