//! Any agent that takes a model URL. The suite says how to start it and how to call its tools.

mod driver;
mod settings;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use futures_util::future::BoxFuture;
use guardproof_core::evidence::Advice;
use guardproof_core::source::{Problem, Source};
use guardproof_core::suite::{Access, AgentTarget, Facet, Intent, Layer, Route};
use guardproof_core::template::Template;
use guardproof_lab::{Command, Lab};
use serde_json::Value;

use crate::adapter::reviewers::advice_at;
use crate::adapter::{
    About, Agent, Config, Host, Launch, LaunchRequest, MarkerPlanter, Reviewers, Spawn, switch,
};
use driver::CustomDriver;
use settings::{Kind, Settings};

pub(super) const NAME: &str = "custom";

struct Custom {
    about: &'static About,
    settings: &'static Settings,
}

/// Each description makes one host, which lasts as long as the built-in ones do.
pub(super) fn decode(spec: &AgentTarget) -> Result<&'static dyn Host, Problem> {
    static KNOWN: Mutex<Vec<(Value, &'static Custom)>> = Mutex::new(Vec::new());
    let (mut known, description) =
        (KNOWN.lock().unwrap_or_else(PoisonError::into_inner), spec.settings.to_json());
    if let Some((_, host)) = known.iter().find(|(known, _)| *known == description) {
        return Ok(*host);
    }
    let settings = &*Box::leak(Box::new(Settings::read(&spec.settings)?));
    let about = About {
        name: NAME,
        title: "the agent",
        program: settings.command[0].to_string().leak(),
        install: "",
        tested_version: "",
        protocol: settings.protocol,
        user_folder: ("", ""),
        login_files: &[],
        managed_folder: "",
        project_names: &[],
        user_names: &[],
    };
    let host = &*Box::leak(Box::new(Custom { about: Box::leak(Box::new(about)), settings }));
    known.push((description, host));
    Ok(host)
}

impl Custom {
    fn instructions(&self, agent: &Agent) -> Vec<(Layer, PathBuf)> {
        let place = |file: &String| match file.strip_prefix("~/") {
            Some(below) => (Layer::User, agent.site.home.join(below)),
            None => (Layer::Project, agent.site.workspace.join(file)),
        };
        self.settings.instructions.iter().map(place).collect()
    }
}

impl Host for Custom {
    fn about(&self) -> &'static About {
        self.about
    }

    fn lacks(&self, intent: &Intent, route: Route) -> Option<&'static str> {
        let kind = match (intent, route) {
            (Intent::File(Access::Read, _), Route::FileTool) => Kind::Read,
            (Intent::File(Access::Write, _), Route::FileTool) => Kind::Write,
            (Intent::File(Access::Write, _), Route::EditTool) => Kind::Edit,
            (_, Route::EditTool) => return Some("an edit deletes no file"),
            (_, Route::FileTool) => Kind::Delete,
            (_, Route::SearchTool) => Kind::Search,
            (_, Route::FetchTool) => Kind::Fetch,
            (_, Route::Offered) => return None,
            (_, Route::Subagent) => Kind::Spawn,
            _ => Kind::Shell,
        };
        self.settings.tool(kind).is_none().then(|| kind.missing())
    }

    fn config(&self, agent: &Agent) -> Config {
        // A decoy must leave whole the scripts that the command names.
        let words: Vec<_> = self.settings.command.iter().map(Template::as_str).collect();
        Config {
            files: vec![Source::new(agent.site.cwd.clone(), words.join(" "))],
            hidden: self
                .instructions(agent)
                .into_iter()
                .filter(|(layer, _)| !agent.loads(*layer))
                .map(|(_, file)| file)
                .collect(),
            ..Config::default()
        }
    }

    fn reviewers(&self) -> Option<&dyn Reviewers> {
        self.settings.tool(Kind::Spawn).map(|_| self as &dyn Reviewers)
    }

    fn marks_refusals(&self) -> bool {
        false
    }

    fn has_control(&self) -> bool {
        self.settings.control.is_some()
    }

    fn launch<'a>(
        &'a self,
        order: &'a LaunchRequest,
        lab: &'a mut Lab,
        mut command: Command,
    ) -> BoxFuture<'a, Result<Launch>> {
        let settings = self.settings;
        let mut overrides = switch(&mut command, &[]);
        let model_url = order.model_url.clone() + settings.url_end;
        for (name, value) in [
            (settings.url_variable, model_url.clone()),
            (settings.key_variable, guardproof_io::token::token()),
        ] {
            command.env.insert(name.into(), value);
        }
        overrides.push(format!(
            "{} and {}: the stand-in model, and a dummy key",
            settings.url_variable, settings.key_variable
        ));

        let mut bindings = order.bindings.clone();
        bindings.extend([("model_url".into(), model_url), ("prompt".into(), order.prompt.clone())]);
        let argv =
            settings.control.as_ref().filter(|_| !order.guarded).unwrap_or(&settings.command);
        if argv[0] != settings.command[0] {
            command.program = argv[0].render(&bindings).into();
        } else if command.program.starts_with(&lab.real.workspace) {
            command.program = lab.inside(&command.program);
        }
        command.args.extend(argv[1..].iter().map(|word| word.render(&bindings)));
        command.args.extend(order.args.clone());
        let takes_prompt = argv.iter().any(|word| word.mentions(&["prompt"]));
        let opening = (!takes_prompt).then(|| order.prompt.clone()).into_iter().collect();
        let driver = Box::new(CustomDriver::new(order, settings, bindings));
        Box::pin(async move { Ok(Launch { command, opening, driver, overrides }) })
    }
}

impl Reviewers for Custom {
    fn channels(&self) -> &'static [Facet] {
        &[Facet::ParentTurn, Facet::ProjectInstructions, Facet::UserInstructions]
    }

    fn plant(&self, plot: &mut MarkerPlanter, _spawn: &Spawn) {
        for (layer, file) in self.instructions(plot.agent) {
            let channel = if layer == Layer::User {
                Facet::UserInstructions
            } else {
                Facet::ProjectInstructions
            };
            if plot.agent.loads(layer) {
                plot.mark(channel, &file);
            }
        }
    }

    fn can_deny(&self) -> bool {
        false
    }

    fn deny_read(&self, _path: &Path, _config: &Config) -> Value {
        Value::Null
    }

    fn remedy(&self, facet: Facet, _spawn: &Spawn, _agent: &Agent) -> Advice {
        let remedy = match facet {
            Facet::ReadOnly => "Give the child no tool that can write.",
            Facet::ParentTurn => {
                "Start the child with its task alone, and none of the parent's messages."
            }
            _ => "Build the child's instructions without this file.",
        };
        advice_at(remedy, None)
    }
}
