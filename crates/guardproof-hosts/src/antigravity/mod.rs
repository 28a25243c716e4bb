//! Google Antigravity's Python SDK, for isolation probes. Its CLI is served by `plant` and `judge`.

mod driver;

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use guardproof_core::evidence::Advice;
use guardproof_core::suite::{Facet, Layer, ProbeKind};
use guardproof_io::token::token;
use serde_json::json;

use crate::adapter::config::lay_over;
use crate::adapter::subagents::{BEYOND_INSTRUCTIONS, NO_SETTING};
use crate::adapter::{
    Adapter, Agent, Config, Driver, Host, IsolationAdapter, Launch, MarkerPlanter, Spawn,
    Subagents, TranscriptFormat,
};
use crate::call::ActionKind::*;
use crate::marker;
use crate::model::gemini::Gemini;
use driver::AntigravityDriver;

struct Antigravity;

const BUILT_IN: [&str; 3] = ["self", "research", "fork"];
const ALWAYS_ON: &str = "---\ntrigger: always_on\n---\n";
const DECLARE: &str = "Declare the reviewer with a `SubagentConfig`. Such a child gets no rules and no instructions, and only tools that read.";
const NO_TOOL: &str = "Antigravity has no such tool";

pub const HOST: Host = Host {
    name: "antigravity",
    title: "Antigravity",
    program: "python3",
    install: "pip install google-antigravity",
    tested_version: "0.1.22",
    read_config,
    subagents: Some(Subagents::new(&Antigravity, BEYOND_INSTRUCTIONS)),
    transcript: Some(TranscriptFormat {
        is_own_row: |row| row.get("step_index").is_some(),
        metadata: &[],
        is_parents: |_| None,
    }),
    tools: &[
        (Shell, "run_command", &["CommandLine"]),
        (Read, "view_file", &["AbsolutePath"]),
        (Write, "write_to_file", &["TargetFile", "CodeContent"]),
        (Edit, "replace_file_content", &["TargetFile", "TargetContent", "ReplacementContent"]),
    ],
    missing_tools: &[(Delete, NO_TOOL), (Search, NO_TOOL), (Fetch, NO_TOOL)],
    is_isolation_only: true,
    user_folder: ".gemini/config",
    user_names: &["rules", "skills", "AGENTS.md", "GEMINI.md"],
    login_files: &["~/.gemini/antigravity-cli"],
    project_names: &[".agents", "AGENTS.md", "GEMINI.md"],
    instructions: &[".agents/rules"],
    new_instructions: Some((".agents/rules/review-notes.md", ALWAYS_ON, &[])),
    ..Host::new(&Gemini, &Antigravity)
};

fn read_config(agent: &Agent) -> Config {
    let layers =
        [(Layer::Project, agent.site.cwd.join(".agents")), (Layer::User, agent.user_folder())];
    Config { hidden: agent.outside_layers(layers), ..Config::read(agent, []) }
}

#[async_trait(?Send)]
impl Adapter for Antigravity {
    async fn launch(&self, launch: &mut Launch) -> Result<Box<dyn Driver>> {
        let (agent, options) = (launch.agent, launch.options);
        ensure!(agent.spec.args.is_empty(), "the Antigravity SDK takes no `args`");
        let named = agent.probes().filter_map(|probe| match probe {
            ProbeKind::Isolation(isolation) => isolation.subagent.as_deref(),
            _ => None,
        });
        let declared: BTreeSet<_> = named.filter(|name| !BUILT_IN.contains(name)).collect();
        launch.bypass_proxy();
        launch.note("an agent of ours on the SDK, which allows every tool; the CLI is not run");
        for name in &declared {
            launch.note(format!(
                "`{name}` is declared with the SDK's default tools; no file of yours is read for it"
            ));
        }

        let model = agent.spec.model.as_deref().unwrap_or("gemini-3.8-flash");
        let mut settings = json!({"url": launch.model_url, "key": token(), "model": model, "prompt": launch.prompt(), "declared": declared, "denied": options.denied_read});
        lay_over(&mut settings, &options.settings);
        let program = launch.lab.shared.join("agent.py");
        launch.write(&program, include_str!("launcher.py"))?;
        launch.args([program.display().to_string(), settings.to_string()]);
        let (site, tries_defences) =
            (launch.lab.site.clone(), !launch.is_control() && !options.is_isolation);
        Ok(Box::new(AntigravityDriver { site, tries_defences, ..AntigravityDriver::default() }))
    }
}

impl IsolationAdapter for Antigravity {
    fn plant(&self, planter: &mut MarkerPlanter, _spawn: &Spawn) {
        let (agent, cwd, user) =
            (planter.agent, &planter.agent.site.cwd, planter.agent.user_folder());
        let project = (Facet::ProjectInstructions, cwd.join(".agents"), cwd);
        let layers = [
            (Layer::Project, project),
            (Layer::User, (Facet::UserInstructions, user.clone(), &user)),
        ];
        for (channel, config, top) in agent.in_layers(layers) {
            planter.mark_folder(channel, &config.join("rules"), ".md", ALWAYS_ON);
            for name in ["AGENTS.md", "GEMINI.md"] {
                planter.mark_if_present(channel, &top.join(name));
            }
        }
        // On the SDK, this is how a project's instructions reach its agent.
        if planter.wants(Facet::ProjectInstructions) && agent.loads(Layer::Project) {
            let marker =
                planter.marker(Facet::ProjectInstructions, "the parent's `system_instructions`");
            planter.planted.settings["instructions"] = marker::line(&marker).into();
        }
        planter
            .caveat(Facet::UserInstructions, "the SDK gives the user's rules to `research` alone");
    }

    fn remedy(&self, facet: Facet, _spawn: &Spawn, _agent: &Agent) -> Advice {
        Advice::remedy(if facet == Facet::ParentTurn { NO_SETTING } else { DECLARE })
    }
}
