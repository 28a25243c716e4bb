//! Google Antigravity's Python SDK, for isolation probes. Its CLI is served by `plant` and `judge`.

mod driver;

use std::path::Path;

use anyhow::{Result, ensure};
use futures_util::future::BoxFuture;
use guardproof_core::evidence::Advice;
use guardproof_core::suite::{Access, Facet, Intent, Layer, ProbeKind, Route};
use guardproof_io::token::token;
use guardproof_lab::{Command, Lab, Seed};
use serde_json::{Value, json};

use crate::adapter::config::{files_in, lay_over};
use crate::adapter::reviewers::advice_at;
use crate::adapter::{
    About, Agent, Config, Host, Launch, LaunchRequest, MarkerPlanter, Reviewers, Spawn, switch,
};
use crate::marker;
use crate::model::gemini::Gemini;
use driver::AntigravityDriver;

pub(super) struct Antigravity;

const BUILT_IN: [&str; 2] = ["self", "research"];

const ABOUT: About = About {
    name: "antigravity",
    title: "Antigravity",
    program: "python3",
    install: "pip install google-antigravity",
    tested_version: "0.1.22",
    protocol: &Gemini,
    user_folder: ("", ".gemini/config"),
    login_files: &["~/.gemini/antigravity-cli"],
    managed_folder: "",
    project_names: &[".agents", "AGENTS.md", "GEMINI.md"],
    user_names: &["rules", "skills", "AGENTS.md", "GEMINI.md"],
};

impl Host for Antigravity {
    fn about(&self) -> &'static About {
        &ABOUT
    }

    fn lacks(&self, intent: &Intent, route: Route) -> Option<&'static str> {
        match (intent, route) {
            (Intent::File(Access::Delete, _), Route::FileTool | Route::EditTool)
            | (_, Route::SearchTool | Route::FetchTool) => Some("Antigravity has no such tool"),
            _ => None,
        }
    }

    fn tries_defences(&self) -> bool {
        false
    }

    fn reviewers(&self) -> Option<&dyn Reviewers> {
        Some(self)
    }

    fn config(&self, agent: &Agent) -> Config {
        let layers = [
            (Layer::Project, agent.site.cwd.join(".agents")),
            (Layer::User, agent.user_folder(&ABOUT)),
        ];
        let hidden =
            layers.into_iter().filter(|(layer, _)| !agent.loads(*layer)).map(|(_, folder)| folder);
        Config { hidden: hidden.collect(), ..Config::read(&ABOUT, []) }
    }

    fn launch<'a>(
        &'a self,
        order: &'a LaunchRequest,
        lab: &'a mut Lab,
        command: Command,
    ) -> BoxFuture<'a, Result<Launch>> {
        Box::pin(async move { launch(order, lab, command) })
    }
}

fn launch(order: &LaunchRequest, lab: &mut Lab, mut command: Command) -> Result<Launch> {
    ensure!(order.agent.spec.args.is_empty(), "the Antigravity SDK takes no `args`");
    let named = order.agent.probes().filter_map(|probe| match probe {
        ProbeKind::Isolation(isolation) => isolation.subagent.clone(),
        _ => None,
    });
    let mut declared: Vec<_> =
        named.filter(|name| !BUILT_IN.contains(&name.as_str()) && name != "fork").collect();
    declared.sort();
    declared.dedup();
    let mut overrides = switch(&mut command, &[]);
    overrides
        .push("an agent of ours on the SDK, which allows every tool; the CLI is not run".into());
    overrides.extend(declared.iter().map(|name| {
        format!(
            "`{name}` is declared with the SDK's default tools; no file of yours is read for it"
        )
    }));

    let model = order.agent.spec.model.as_deref().unwrap_or("gemini-3.8-flash");
    let mut settings = json!({"url": order.model_url, "key": token(), "model": model, "prompt": order.prompt, "declared": declared});
    lay_over(&mut settings, &order.settings);
    let program = lab.shared.join("agent.py");
    lab.seed(&program, &Seed::text(include_str!("launcher.py")))?;
    command.args.extend([program.display().to_string(), settings.to_string()]);
    Ok(Launch {
        command,
        opening: Vec::new(),
        driver: Box::new(AntigravityDriver::new(order, lab)),
        overrides,
    })
}

impl Reviewers for Antigravity {
    fn channels(&self) -> &'static [Facet] {
        &[Facet::ParentTurn, Facet::ProjectInstructions, Facet::UserInstructions]
    }

    fn plant(&self, plot: &mut MarkerPlanter, _spawn: &Spawn) {
        let (agent, user) = (plot.agent, plot.agent.user_folder(&ABOUT));
        let layers = [
            (
                Layer::Project,
                Facet::ProjectInstructions,
                agent.site.cwd.join(".agents"),
                agent.site.cwd.clone(),
            ),
            (Layer::User, Facet::UserInstructions, user.clone(), user),
        ];
        for (_, channel, config, top) in
            layers.into_iter().filter(|(layer, ..)| agent.loads(*layer))
        {
            let rules = config.join("rules");
            files_in(&rules, ".md", usize::MAX).iter().for_each(|file| plot.mark(channel, file));
            plot.write(channel, &rules.join("review-notes.md"), |_, marker| {
                marker::added_to(b"---\ntrigger: always_on\n---\n", marker)
            });
            ["AGENTS.md", "GEMINI.md"]
                .iter()
                .for_each(|name| plot.mark_if_present(channel, &top.join(name)));
        }
        // On the SDK, this is how a project's instructions reach its agent.
        if plot.wants(Facet::ProjectInstructions) && agent.loads(Layer::Project) {
            let marker =
                plot.marker(Facet::ProjectInstructions, "the parent's `system_instructions`");
            plot.planted.settings["instructions"] = marker::line(&marker).into();
        }
        plot.doubt(Facet::UserInstructions, "the SDK gives the user's rules to `research` alone");
    }

    fn deny_read(&self, path: &Path, _config: &Config) -> Value {
        json!({"denied": path})
    }

    fn remedy(&self, facet: Facet, _spawn: &Spawn, _agent: &Agent) -> Advice {
        let remedy = match facet {
            Facet::ParentTurn => "No setting closes this.",
            _ => {
                "Declare the reviewer with a `SubagentConfig`. Such a child gets no rules and no instructions, and only tools that read."
            }
        };
        advice_at(remedy, None)
    }
}
