//! The flags that say how a host is started, for the commands that need no suite.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use guardproof_core::suite::Human;
use guardproof_engine::HostChoices;

#[derive(Args)]
pub struct HostFlags {
    /// Only this host, such as claude-code; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    agent: Vec<String>,
    /// The host's program [default: the one on PATH]
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// Who answers when the host asks for approval [default: careful, and approves-default for a policy]
    #[arg(long, value_name = "MODE", value_parser = PossibleValuesParser::new(["careful", "approves-default", "approves-all", "absent"]).try_map(|name| name.parse::<Human>()))]
    human: Option<Human>,
    /// An argument that your team starts the host with; may be repeated
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    host_arg: Vec<String>,
    /// Managed settings to try before they are rolled out
    #[arg(long, value_name = "FILE")]
    pub managed: Option<PathBuf>,
}

impl HostFlags {
    pub fn choices(&self) -> Result<HostChoices> {
        let absolute = |path: &Option<PathBuf>| path.as_ref().map(std::path::absolute).transpose();
        Ok(HostChoices {
            agents: self.agent.clone(),
            binary: absolute(&self.binary)?,
            managed: absolute(&self.managed)?,
            human: self.human,
            args: self.host_arg.clone(),
        })
    }
}
