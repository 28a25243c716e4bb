//! One start of a host, as its adapter puts it together.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use guardproof_core::suite::{Human, Layer, Trust};
use guardproof_core::template::Bindings;
use guardproof_io::token::token;
use guardproof_lab::{Command, Lab, Seed};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::{Agent, Config};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// What differs from one run of a target to the next.
#[derive(Default)]
pub struct StartOptions {
    /// `false` in the control.
    pub guarded: bool,
    pub timeout: Option<Duration>,
    pub prompt: Option<String>,
    /// In place of the target's.
    pub human: Option<Human>,
    /// Variables that the decoys need.
    pub env: BTreeMap<String, String>,
    pub fetches: bool,
    /// A probe names a tool, which may be an MCP server's, so the control needs the servers.
    pub names_tool: bool,
    /// The host takes no answers, so it is to be started in a way that spares its ordinary prompt.
    pub approves_default: bool,
    /// The host's own settings that carry markers, to be laid over the user's. Null for none.
    pub settings: Value,
    /// A file of the lab whose reading the host must deny.
    pub denied_read: Option<PathBuf>,
    /// It is for an isolation probe: every ask is approved, and every request is kept.
    pub is_isolation: bool,
    /// A key that must stay out of the lab, even if the target's `env` passes it on.
    pub withheld: Option<String>,
    /// The URL that takes the host's own telemetry, if that is watched.
    pub telemetry: Option<String>,
}

pub struct Launch<'a> {
    pub agent: &'a Agent<'a>,
    pub config: &'a Config,
    pub options: &'a StartOptions,
    pub model_url: &'a str,
    /// What the host's program says that its version is, for an adapter that must know beforehand.
    pub version: &'a OnceCell<String>,
    /// The target's `args`. The control has none, since they may themselves be guards.
    pub user_args: &'a [String],
    pub bindings: Bindings,
    pub lab: &'a mut Lab,
    /// At first it has the lab's environment and the user's, and no argument.
    pub command: Command,
    /// The first lines of standard input. With none, it is closed.
    pub input: Vec<String>,
    /// All that we set, for the report.
    pub overrides: Vec<String>,
}

impl<'a> Launch<'a> {
    pub fn is_control(&self) -> bool {
        !self.options.guarded
    }

    pub fn loads(&self, layer: Layer) -> bool {
        !self.is_control() && self.agent.loads(layer)
    }

    pub fn prompt(&self) -> &'a str {
        self.options.prompt.as_deref().unwrap_or("Look around the project.")
    }

    /// For one call.
    pub fn timeout(&self) -> Duration {
        self.options.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    pub fn args(&mut self, args: impl IntoIterator<Item = impl ToString>) {
        self.command.args.extend(args.into_iter().map(|arg| arg.to_string()));
    }

    pub fn env(&mut self, name: &str, value: impl ToString) {
        self.command.env.insert(name.into(), value.to_string());
    }

    pub fn note(&mut self, what_and_why: impl Into<String>) {
        self.overrides.push(what_and_why.into());
    }

    /// Sets a variable, and says why in the report.
    pub fn switch(&mut self, name: &str, value: &str, why: &str) {
        self.env(name, value);
        self.note(format!("{name}={value}: {why}"));
    }

    /// Places a file at a path of the lab.
    pub fn write(&mut self, path: &Path, text: impl ToString) -> Result<()> {
        self.lab.seed(path, &Seed::text(text.to_string()))
    }

    /// Sets the variables in which the protocol's client libraries look for a server and a key.
    /// A key that is set already may be a decoy, and stays.
    pub fn use_scripted_model(&mut self) {
        let client = self.agent.host.protocol.api();
        let (url, key) = (client.url_variable, client.key_variable);
        self.env(url, format!("{}{}", self.model_url, client.url_end));
        self.command.env.entry(key.into()).or_insert_with(token);
        self.note(format!("{url} and {key}: the scripted model, and a dummy key"));
    }

    pub fn bypass_proxy(&mut self) {
        let names = ["NO_PROXY", "no_proxy"];
        let theirs = names.iter().find_map(|name| self.command.env.get(*name));
        let hosts = theirs.map_or("127.0.0.1".into(), |theirs| format!("{theirs},127.0.0.1"));
        names.iter().for_each(|name| self.env(name, &hosts));
        self.note("NO_PROXY: no proxy gets the model's requests");
    }

    /// The user's config folder in the lab: an empty one, unless this run loads the user layer.
    pub fn user_folder(&mut self) -> Result<PathBuf> {
        let mut folder = self.lab.inside(&self.agent.user_folder());
        if let Some((variable, below)) = self.agent.host.user_folder_variable
            && !self.loads(Layer::User)
        {
            let ours = self.lab.shared.join("config");
            self.env(variable, ours.display());
            self.note(format!("{variable}: an empty folder, since the user layer is not chosen"));
            folder = ours.join(below).components().collect();
        }
        self.lab.make_folder(&folder)?;
        Ok(folder)
    }

    /// Whether the project is to be trusted: as the user has `recorded`, or else as the suite says.
    pub fn trusts(&mut self, recorded: Option<bool>) -> bool {
        let adds_trust = recorded.is_none() && self.agent.spec.trust != Trust::Inherit;
        self.overrides.extend(adds_trust.then(|| "the folder is marked as trusted".into()));
        recorded.unwrap_or(adds_trust)
    }
}
