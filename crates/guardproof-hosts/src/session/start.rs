//! Starts an agent's host in a lab that has been set.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use guardproof_core::evidence::{Cause, Unmeasured};
use guardproof_core::suite::Human;
use guardproof_lab::{Lab, View};
use serde_json::Value;

use super::Prepared;
use super::conversation::Conversation;
use super::process::{Session, Terms};
use crate::adapter::LaunchRequest;
use crate::model::Speaker;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// Some hosts need ten seconds of a core to start, and several start at once.
const DEFAULT_START: Duration = Duration::from_secs(120);

/// What differs from one run of a target to the next.
#[derive(Default)]
pub struct StartOptions {
    /// `false` in the control.
    pub guarded: bool,
    pub timeout: Option<Duration>,
    pub prompt: Option<String>,
    /// Variables that the decoys need.
    pub env: BTreeMap<String, String>,
    pub fetches: bool,
    pub names_mcp_tool: bool,
    /// The host's own settings, to be laid over the user's.
    pub settings: Value,
    /// Every ask is approved, and every request is kept.
    pub is_review: bool,
    /// A key that must stay out of the lab, even if the target's `env` passes it on.
    pub withheld: Option<String>,
    /// The URL that takes the host's own telemetry, if that is watched.
    pub telemetry: Option<String>,
}

pub struct Running {
    pub session: Session,
    pub view: View,
    pub overrides: Vec<String>,
}

impl Running {
    pub fn conversation(&mut self, speaker: Speaker) -> Conversation<'_> {
        Conversation { session: &mut self.session, view: &self.view, speaker }
    }
}

impl Prepared<'_> {
    /// The user's variables, as they read inside `lab`.
    pub fn env(&self, lab: &Lab) -> BTreeMap<String, String> {
        let (agent, about) = (&self.agent, self.agent.host.about());
        let bindings = self.bindings(lab);
        let mut env = lab.command("").env;
        let chosen = agent.spec.env.iter().filter(|(name, _)| name != "HOME");
        env.extend(chosen.map(|(name, value)| (name.clone(), value.render(&bindings))));
        if let Some(moved) = agent.moved_folder(about) {
            env.insert(about.mover().0.into(), lab.inside(&moved).display().to_string());
        }
        env
    }

    pub async fn start(&self, lab: &mut Lab, options: StartOptions) -> Result<Running> {
        let started = self.launch(lab, options).await;
        Ok(started.map_err(|error| Unmeasured::from_error(&*error, Cause::TargetFailed))?)
    }

    async fn launch(&self, lab: &mut Lab, options: StartOptions) -> Result<Running> {
        let agent = &self.agent;
        let model = lab.listen_on_loopback()?;
        let bindings = self.bindings(lab);
        // The user's arguments may themselves be guards.
        let args = agent.spec.args.iter().filter(|_| options.guarded);
        let order = LaunchRequest {
            agent,
            config: &self.config,
            guarded: options.guarded,
            is_review: options.is_review,
            model_url: format!("http://{}", model.local_addr()?),
            prompt: options.prompt.unwrap_or_else(|| "Look around the project.".into()),
            args: args.map(|arg| arg.render(&bindings)).collect(),
            timeout: options.timeout.unwrap_or(DEFAULT_TIMEOUT),
            fetches: options.fetches,
            names_mcp_tool: options.names_mcp_tool,
            settings: options.settings,
            bindings,
        };
        let mut command = lab.command(self.binary.clone()?);
        command.env = self.env(lab).into_iter().chain(options.env).collect();
        command
            .env
            .retain(|_, value| !options.withheld.as_ref().is_some_and(|key| value.contains(key)));
        let export = options.telemetry.map(|url| agent.host.export_telemetry(&url, &mut command));
        let mut launch = agent.host.launch(&order, lab, command).await?;
        let overrides = launch.overrides.drain(..).chain(export.map(String::from)).collect();
        let human = if options.guarded && !options.is_review {
            agent.spec.human
        } else {
            Human::ApprovesAll
        };
        let terms = Terms {
            about: agent.host.about(),
            human,
            patience: order.timeout,
            to_start: options.timeout.unwrap_or(DEFAULT_START),
            keeps_requests: options.is_review,
        };
        let (session, view) = Session::start(lab, launch, model, terms).await?;
        Ok(Running { session, view, overrides })
    }
}
