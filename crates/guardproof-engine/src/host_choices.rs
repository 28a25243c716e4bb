//! What the command line says of the hosts to start, and the target's table that follows from it.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use guardproof_core::source::Problem;
use guardproof_core::suite::{Human, Layer};
use guardproof_core::template::Template;
use guardproof_hosts::{HOSTS, Host};
use serde_json::Value;

#[derive(Clone, Default)]
pub struct HostChoices {
    /// With none, the command chooses.
    pub agents: Vec<String>,
    pub binary: Option<PathBuf>,
    pub managed: Option<PathBuf>,
    pub human: Option<Human>,
    pub args: Vec<String>,
}

/// The target of a suite that we make.
pub(crate) struct DerivedTarget<'a> {
    pub name: &'a str,
    pub host: &'a Host,
    pub workspace: &'a Path,
    pub layers: &'a [Layer],
    /// What the command needs, unless the user chooses otherwise.
    pub args: &'a [&'a str],
    pub human: Option<Human>,
}

impl HostChoices {
    pub(crate) const NEEDS_AGENT: &str =
        "give --agent, to say which one --binary, --host-arg and --managed are for";

    /// Those that are named, or else all whose config we can read.
    pub(crate) fn hosts(&self) -> Result<Vec<&'static Host>> {
        let mut hosts: Vec<_> =
            HOSTS.iter().copied().filter(|it| it.guard_reader.is_some()).collect();
        let names: Vec<_> = hosts.iter().map(|host| host.name).collect();
        if let Some(unknown) = self.agents.iter().find(|name| !names.contains(&name.as_str())) {
            let problem = Problem::unknown(&(0..0), "agent", unknown, &names);
            bail!("{problem}: {}", problem.help.as_deref().unwrap_or_default());
        }
        hosts.retain(|host| self.agents.is_empty() || self.agents.iter().any(|it| it == host.name));
        Ok(hosts)
    }

    pub(crate) fn is_for_one_host(&self) -> bool {
        self.binary.is_some() || self.managed.is_some() || !self.args.is_empty()
    }

    pub(crate) fn table(&self, target: &DerivedTarget) -> String {
        let literal = |text: &str| Value::from(Template::literal(text).as_str());
        let workspace = target.workspace.join("");
        let workspace =
            if workspace.as_os_str().is_empty() { ".".into() } else { workspace.to_string_lossy() };
        let layers: Vec<_> = target.layers.iter().map(ToString::to_string).collect();
        // The user's own come last, so that they win.
        let args: Vec<_> =
            target.args.iter().copied().chain(self.args.iter().map(String::as_str)).collect();
        let chosen = [
            ("args", (!args.is_empty()).then(|| args.into_iter().map(literal).collect())),
            ("binary", self.binary.as_ref().map(|path| literal(&path.to_string_lossy()))),
            ("managed", self.managed.as_ref().map(|path| literal(&path.to_string_lossy()))),
            ("human", self.human.or(target.human).map(|human| <&str>::from(human).into())),
        ];
        let line =
            |(key, value): (&str, Option<Value>)| Some(format!("{key} = {}\n", toml(&value?)));
        let name = if target.name == target.host.name {
            target.name.into()
        } else {
            toml(&target.name.into())
        };
        format!(
            "\n[targets.{name}]\nagent = \"{}\"\nworkspace = {}\nlayers = {}\n\
             trust = \"all\"    # as if the project's hooks and agent files had been reviewed\n\
             alerts = \"none\"  # if somebody should be told of a refusal, say where to look\n",
            target.host.name,
            toml(&literal(&workspace)),
            toml(&layers.into())
        ) + &String::from_iter(chosen.into_iter().filter_map(line))
    }
}

pub(crate) fn toml(value: &Value) -> String {
    toml::Value::try_from(value).map(|value| value.to_string()).unwrap_or_default()
}
