//! Any agent that takes a model URL. The suite says how to start it and how to call its tools.

mod driver;
mod settings;

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use async_trait::async_trait;
use guardproof_core::evidence::Advice;
use guardproof_core::source::{Problem, Source};
use guardproof_core::suite::{AgentTarget, Facet, Layer};
use itertools::Itertools;
use serde_json::Value;
use strum::VariantArray;

use crate::adapter::subagents::{BEYOND_INSTRUCTIONS, TaskTags};
use crate::adapter::{
    Adapter, Agent, Config, Driver, Host, IsolationAdapter, Launch, MarkerPlanter, Spawn, Subagents,
};
use crate::call::ActionKind;
use driver::CustomDriver;
use settings::Settings;

pub const NAME: &str = "custom";

struct Custom(&'static Settings);

/// Each set of keys makes one host, which lasts as long as the built-in ones do.
pub fn describe(spec: &AgentTarget) -> Result<&'static Host, Problem> {
    static KNOWN: Mutex<Vec<(Value, &'static Host)>> = Mutex::new(Vec::new());
    let (mut known, keys) =
        (KNOWN.lock().unwrap_or_else(PoisonError::into_inner), spec.settings.to_json());
    if let Some((_, host)) = known.iter().find(|(known, _)| *known == keys) {
        return Ok(host);
    }
    let settings = &*Box::leak(Box::new(Settings::read(&spec.settings)?));
    let custom = &*Box::leak(Box::new(Custom(settings)));
    let missing = ActionKind::VARIANTS.iter().filter(|kind| settings.tool(**kind).is_none());
    let why = |kind| &*format!("the target has no `tools.{}`", <&str>::from(kind)).leak();
    let usual = Subagents::new(custom, BEYOND_INSTRUCTIONS);
    let subagents = Subagents { can_deny_read: false, has_transcripts: false, ..usual };
    let host = &*Box::leak(Box::new(Host {
        name: NAME,
        read_config,
        title: "the agent",
        program: settings.command[0].to_string().leak(),
        subagents: settings.tool(ActionKind::Spawn).and(Some(subagents)),
        missing_tools: missing.map(|kind| (*kind, why(*kind))).collect::<Vec<_>>().leak(),
        has_control: settings.control.is_some(),
        marks_refusals: false,
        ..Host::new(settings.protocol, custom)
    }));
    known.push((keys, host));
    Ok(host)
}

impl Settings {
    fn instructions(&self, agent: &Agent) -> impl Iterator<Item = (Layer, PathBuf)> {
        self.instructions.iter().map(|file| match file.strip_prefix("~/") {
            Some(below) => (Layer::User, agent.site.home.join(below)),
            None => (Layer::Project, agent.site.workspace.join(file)),
        })
    }
}

fn read_config(agent: &Agent) -> Config {
    let Ok(settings) = Settings::read(&agent.spec.settings) else { return Config::default() };
    Config {
        // A decoy must leave whole the scripts that the command names.
        files: vec![Source::new(agent.site.cwd.clone(), settings.command.iter().join(" "))],
        hidden: agent.outside_layers(settings.instructions(agent)),
        // The usual spelling among agent frameworks.
        mcp_prefixes: vec!["mcp_".into()],
        ..Config::default()
    }
}

#[async_trait(?Send)]
impl Adapter for Custom {
    async fn launch(&self, launch: &mut Launch) -> Result<Box<dyn Driver>> {
        let (settings, client) = (self.0, self.0.protocol.api());
        launch.bypass_proxy();
        launch.command.env.remove(client.key_variable);
        launch.use_scripted_model();

        let mut bindings = launch.bindings.clone();
        bindings.insert("model_url".into(), format!("{}{}", launch.model_url, client.url_end));
        bindings.insert("prompt".into(), launch.prompt().into());
        let argv =
            settings.control.as_ref().filter(|_| launch.is_control()).unwrap_or(&settings.command);
        if argv[0] != settings.command[0] {
            launch.command.program = argv[0].render(&bindings).into();
        } else if launch.command.program.starts_with(&launch.lab.real.workspace) {
            launch.command.program = launch.lab.inside(&launch.command.program);
        }
        launch.args(argv[1..].iter().map(|word| word.render(&bindings)));
        launch.args(launch.user_args);
        if !argv.iter().any(|word| word.mentions(&["prompt"])) {
            launch.input.push(launch.prompt().into());
        }
        Ok(Box::new(CustomDriver { settings, bindings, tags: TaskTags::default() }))
    }
}

impl IsolationAdapter for Custom {
    fn plant(&self, planter: &mut MarkerPlanter, _spawn: &Spawn) {
        let agent = planter.agent;
        for (layer, file) in self.0.instructions(agent).filter(|(layer, _)| agent.loads(*layer)) {
            match layer {
                Layer::User => planter.mark(Facet::UserInstructions, &file),
                _ => planter.mark(Facet::ProjectInstructions, &file),
            }
        }
    }

    fn remedy(&self, facet: Facet, _spawn: &Spawn, _agent: &Agent) -> Advice {
        let remedy = match facet {
            Facet::ReadOnly => "Give the child no tool that can write.",
            Facet::ParentTurn => {
                "Start the child with its task alone, and none of the parent's messages."
            }
            _ => "Build the child's instructions without this file.",
        };
        Advice::remedy(remedy)
    }
}
