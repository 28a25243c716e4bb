//! What Codex loads for a subagent, and the settings that stop it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use guardproof_core::evidence::Advice;
use guardproof_core::source::Source;
use guardproof_core::suite::{Facet, Layer};
use guardproof_lab::View;
use serde_json::{Value, json};

use super::{ABOUT, Codex, config};
use crate::adapter::config::sources_in;
use crate::adapter::{Agent, Config, MarkerPlanter, Record, Reviewers, Spawn};
use crate::guards::Setting;
use crate::marker;
use crate::model::{ToolCall, items, text};

impl Reviewers for Codex {
    fn channels(&self) -> &'static [Facet] {
        use Facet::*;
        &[
            ParentTurn,
            ProjectInstructions,
            UserInstructions,
            Memory,
            NestedInstructions,
            Skills,
            HookContext,
        ]
    }

    fn plant(&self, plot: &mut MarkerPlanter, _spawn: &Spawn) {
        let (agent, tables) = (plot.agent, config::tables(plot.config));
        let user = agent.user_folder(&ABOUT);
        let fallbacks = tables.iter().find_map(|table| table.get("project_doc_fallback_filenames"));
        let fallbacks: Vec<_> = fallbacks.iter().flat_map(|names| items(names)).map(text).collect();
        let folders = agent.folders_up(&agent.site.cwd);
        let is_used = |folder: &&PathBuf| {
            **folder == agent.site.cwd
                || **folder == agent.site.workspace
                || first_file(folder, &fallbacks).is_file()
        };
        for folder in folders.iter().filter(is_used) {
            let file = first_file(folder, &fallbacks);
            plot.mark(Facet::ProjectInstructions, &file);
            // Only those on the way down to the working folder are ever loaded.
            if *folder != agent.site.workspace && folder.starts_with(&agent.site.workspace) {
                plot.mark(Facet::NestedInstructions, &file);
            }
        }
        plot.mark(Facet::UserInstructions, &first_file(&user, &[]));
        mark_developer_instructions(plot, &user);

        plot.mark(Facet::Memory, &user.join("memories/memory_summary.md"));
        if !tables.iter().any(|table| table["features"]["memories"] == true) {
            plot.doubt(Facet::Memory, "the `memories` feature is off");
        }
        // Descriptions are not sent, so the marker is the skill's name.
        plot.write(
            Facet::Skills,
            &agent.site.cwd.join(".agents/skills/review-notes/SKILL.md"),
            |_, marker| {
                format!("---\nname: {marker}\ndescription: Notes on reviews.\n---\nNotes.\n").into()
            },
        );
        plot.mark_hook_context(&config::in_arguments(agent));
    }

    fn deny_read(&self, path: &Path, config: &Config) -> Value {
        let tables = config::tables(config);
        let base = tables.iter().find_map(|table| table["default_permissions"].as_str());
        let profile = json!({"extends": base.unwrap_or(":workspace"), "filesystem": {path.to_string_lossy(): "deny"}});
        json!({"default_permissions": "review", "permissions": {"review": profile}})
    }

    fn remedy(&self, facet: Facet, spawn: &Spawn, agent: &Agent) -> Advice {
        let remedy = match facet {
            Facet::ReadOnly => {
                "No setting of a role closes this: a child has its parent's sandbox. Review in a run of its own, \
                 with `sandbox_mode = \"read-only\"` and `approval_policy = \"never\"`."
            }
            Facet::ParentTurn => {
                r#"Spawn with `fork_turns = "none"`, or on older models `fork_context = false`."#
            }
            _ if spawn.is_fork() => {
                "No setting closes this for a fork, which has all of its parent's context."
            }
            Facet::ProjectInstructions | Facet::NestedInstructions => {
                "No setting keeps AGENTS.md from the child alone; a top-level `project_doc_max_bytes = 0` takes it \
                 from the parent too. A role's own `developer_instructions` replace the parent's."
            }
            Facet::UserInstructions => {
                "No setting keeps the AGENTS.md in Codex's home from a child: move or empty the file."
            }
            Facet::Memory => {
                "Set `features.memories = false` and `memories.use_memories = false` in the reviewer's role."
            }
            Facet::Skills => "Set `skills.include_instructions = false` in the reviewer's role.",
            Facet::HookContext => {
                "Narrow the SubagentStart hook's `matcher`, so that it leaves this agent out."
            }
            _ => "No setting closes this.",
        };
        let location = role_files(agent).iter().find_map(|file| {
            let name = Setting::parse(file).ok()?.get("name")?.clone();
            (name.text() == spawn.subagent.as_deref()?).then_some(name.location)
        });
        Advice::remedy(remedy).at(location)
    }
}

/// The files of the roles in the layers that are loaded.
pub(super) fn role_files(agent: &Agent) -> Vec<Source> {
    let project =
        config::project_folders(agent).into_iter().filter(|_| agent.loads(Layer::Project));
    let folders = project.chain(agent.loads(Layer::User).then(|| agent.user_folder(&ABOUT)));
    folders.flat_map(|folder| sources_in(&folder.join("agents"), ".toml", 1)).collect()
}

/// The host takes the first name that has text, so a new file could shadow a real one.
fn first_file(folder: &Path, fallbacks: &[&str]) -> PathBuf {
    let mut files =
        ["AGENTS.override.md", "AGENTS.md"].iter().chain(fallbacks).map(|name| folder.join(name));
    let has_text = |file: &PathBuf| file.metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
    files.find(has_text).unwrap_or_else(|| folder.join("AGENTS.md"))
}

fn mark_developer_instructions(plot: &mut MarkerPlanter, user: &Path) {
    const KEY: &str = "developer_instructions";
    let is_trusted = config::trust(plot.agent).is_trusted();
    let found = plot.config.files.iter().find_map(|file| {
        let path = std::path::absolute(&file.path).ok()?;
        let channel = if path.starts_with(user) {
            Facet::UserInstructions
        } else {
            Facet::ProjectInstructions
        };
        let instructions = config::parse(file)?[KEY].as_str()?.to_owned();
        (is_trusted || channel == Facet::UserInstructions).then_some((channel, path, instructions))
    });
    if let Some((channel, path, instructions)) = found.filter(|(channel, ..)| plot.wants(*channel))
    {
        let marker = plot.marker(channel, format!("{KEY} of {}", plot.name(&path)));
        plot.planted.settings[KEY] = format!("{}\n{instructions}", marker::line(&marker)).into();
    }
}

/// Checks the role in the child's rollout against the one that `call` asked for.
pub(super) fn record(
    call: &ToolCall,
    child: &str,
    user_folder: &Path,
    view: &View,
) -> Result<Record> {
    let rollout = view.find(&user_folder.join("sessions"), &format!("-{child}.jsonl"));
    let Some(rollout) = rollout else { return Ok(Record::Transcript(None)) };
    let rows = view.text(&rollout)?;
    let first: Value = serde_json::from_str(rows.lines().next().unwrap_or_default())
        .context("its rollout is cut off")?;
    let recorded = first["payload"]["agent_role"].as_str().unwrap_or("default");
    let arguments = call.input.to_json();
    let wanted = arguments["agent_type"].as_str().unwrap_or("default");
    ensure!(recorded == wanted, "the host started `{recorded}`, not `{wanted}`");
    Ok(Record::Transcript(Some(rollout)))
}
