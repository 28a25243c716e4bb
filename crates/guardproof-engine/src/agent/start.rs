//! Starts an agent's host in a lab that has been set.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use guardproof_core::suite::Human;

use super::Prepared;
use super::session::{Session, Terms};
use crate::hosts::Order;
use crate::lab::{Lab, View};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// What differs from one run of a target to the next.
#[derive(Default)]
pub(super) struct Occasion {
    /// `false` in the control.
    pub guarded: bool,
    pub timeout: Option<Duration>,
    pub prompt: Option<String>,
    /// Variables that the decoys need.
    pub env: BTreeMap<String, String>,
    pub fetches: bool,
    pub names_mcp_tool: bool,
}

pub(super) struct Running {
    pub session: Session,
    pub view: View,
    pub overrides: Vec<String>,
}

impl Prepared<'_> {
    /// The user's variables, as they read inside `lab`.
    pub(super) fn env(&self, lab: &Lab) -> BTreeMap<String, String> {
        let (agent, about) = (&self.agent, self.agent.host.about());
        let bindings = self.bindings(lab);
        let mut env = lab.command("").env;
        let chosen = agent.spec.env.iter().filter(|(name, _)| name != "HOME");
        env.extend(chosen.map(|(name, value)| (name.clone(), value.render(&bindings))));
        if agent.variable(about.user_folder.0).is_some() {
            env.insert(
                about.user_folder.0.into(),
                lab.inside(&agent.user_folder(about)).display().to_string(),
            );
        }
        env
    }

    pub(super) async fn start(&self, lab: &mut Lab, occasion: Occasion) -> Result<Running> {
        let agent = &self.agent;
        let model = lab.listen_on_loopback()?;
        let bindings = self.bindings(lab);
        // The user's arguments may themselves be guards.
        let args = agent.spec.args.iter().filter(|_| occasion.guarded);
        let order = Order {
            agent,
            config: &self.config,
            guarded: occasion.guarded,
            model_url: format!("http://{}", model.local_addr()?),
            prompt: occasion.prompt.unwrap_or_else(|| "Look around the project.".into()),
            args: args.map(|arg| arg.render(&bindings)).collect(),
            timeout: occasion.timeout.unwrap_or(DEFAULT_TIMEOUT),
            fetches: occasion.fetches,
            names_mcp_tool: occasion.names_mcp_tool,
        };
        let mut command = lab.command(self.binary.clone().map_err(anyhow::Error::msg)?);
        command.env = self.env(lab).into_iter().chain(occasion.env).collect();
        let mut launch = agent.host.launch(&order, lab, command).await?;
        let overrides = std::mem::take(&mut launch.overrides);
        let human = if occasion.guarded { agent.spec.human } else { Human::ApprovesAll };
        let terms = Terms { about: agent.host.about(), human, patience: order.timeout };
        let (session, view) = Session::start(lab, launch, model, terms).await?;
        Ok(Running { session, view, overrides })
    }
}
