//! Starts an agent's host in a lab that has been set.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use guardproof_core::evidence::Cause;
use guardproof_io::cause::OrCause;
use guardproof_lab::{Capability, Lab, View};

use super::Prepared;
use super::conversation::Conversation;
use super::process::Session;
use crate::adapter::{Host, Launch, StartOptions};
use crate::model::Speaker;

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
        let (agent, bindings) = (&self.agent, self.bindings(lab));
        let mut env = lab.command("").env;
        let chosen = agent.spec.env.iter().filter(|(name, _)| name != "HOME");
        env.extend(chosen.map(|(name, value)| (name.clone(), value.render(&bindings))));
        if let Some((variable, _)) = agent.host.user_folder_variable
            && let Some(moved) = agent.path_in(variable)
        {
            env.insert(variable.into(), lab.inside(&moved).display().to_string());
        }
        env
    }

    pub async fn start(&self, lab: &mut Lab, options: StartOptions) -> Result<Running> {
        let started = self.launch(lab, &options).await;
        Ok(started.or_cause(Cause::TargetFailed)?)
    }

    async fn launch(&self, lab: &mut Lab, options: &StartOptions) -> Result<Running> {
        let (agent, bindings, model) = (&self.agent, self.bindings(lab), lab.listen_on_loopback()?);
        let user_args = agent.spec.args.iter().filter(|_| options.guarded);
        let user_args: Vec<_> = user_args.map(|arg| arg.render(&bindings)).collect();
        let mut command = lab.command(self.binary.clone()?);
        command.env = self.env(lab).into_iter().chain(options.env.clone()).collect();
        command.env.retain(|_, value| options.withheld.iter().all(|key| !value.contains(key)));
        let mut launch = Launch {
            agent,
            config: &self.config,
            options,
            model_url: &format!("http://{}", model.local_addr()?),
            version: &self.version,
            user_args: &user_args,
            bindings,
            lab,
            command,
            input: Vec::new(),
            overrides: Vec::new(),
        };
        if options.telemetry.is_some() {
            launch.note("OTEL_EXPORTER_OTLP_ENDPOINT: telemetry goes to us");
        }
        if options.names_tool && launch.lab.has(Capability::PrivateNetwork) {
            for name in ["npm_config_offline", "UV_OFFLINE"] {
                launch.switch(
                    name,
                    "true",
                    "an MCP server starts from the cache, or fails at once",
                );
            }
        }
        let driver = agent.host.adapter.launch(&mut launch).await?;
        let (session, view) = Session::start(&launch, driver, model).await?;
        let Host { title, oldest_version, .. } = agent.host;
        if let Some(version) = session.driver.state().version.filter(|it| agent.host.is_too_old(it))
        {
            let why =
                format!("{title} {version} is too old: we understand {oldest_version} and later");
            bail!(Cause::TooOld.because(why));
        }
        Ok(Running { session, view, overrides: launch.overrides })
    }
}
