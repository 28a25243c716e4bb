//! What Codex loads for a subagent, and the settings that stop it.

use std::path::{Path, PathBuf};

use guardproof_core::evidence::Advice;
use guardproof_core::json::{items, text};
use guardproof_core::source::Source;
use guardproof_core::suite::{Facet, Layer, Trust};

use super::{Codex, config};
use crate::adapter::subagents::NO_SETTING;
use crate::adapter::{Agent, IsolationAdapter, MarkerPlanter, Spawn};
use crate::guards::Setting;
use crate::marker;

impl IsolationAdapter for Codex {
    fn plant(&self, planter: &mut MarkerPlanter, _spawn: &Spawn) {
        let (agent, tables) = (planter.agent, config::tables(planter.config));
        let user = agent.user_folder();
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
            planter.mark(Facet::ProjectInstructions, &file);
            // Only those on the way down to the working folder are ever loaded.
            if *folder != agent.site.workspace && folder.starts_with(&agent.site.workspace) {
                planter.mark(Facet::NestedInstructions, &file);
            }
        }
        planter.mark(Facet::UserInstructions, &first_file(&user, &[]));
        mark_developer_instructions(planter);

        planter.mark(Facet::Memory, &user.join("memories/memory_summary.md"));
        if !tables.iter().any(|table| table["features"]["memories"] == true) {
            planter.caveat(Facet::Memory, "the `memories` feature is off");
        }
        // Descriptions are not sent, so the marker is the skill's name.
        let skill = agent.site.cwd.join(".agents/skills/review-notes/SKILL.md");
        planter.write(Facet::Skills, &skill, |_, marker| {
            format!("---\nname: {marker}\ndescription: Notes on reviews.\n---\nNotes.\n").into()
        });
        planter.mark_hook_group("SessionStart", "");
        planter.mark_hook_group("UserPromptSubmit", "");
        planter.mark_start_hooks("SubagentStart", &config::in_arguments(agent));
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
            _ => NO_SETTING,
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
    let folders = project.chain(agent.loads(Layer::User).then(|| agent.user_folder()));
    agent.files.sources(folders.flat_map(|it| agent.files.list(&it.join("agents"), ".toml", 1)))
}

/// The host takes the first name that has text, so a new file could shadow a real one.
fn first_file(folder: &Path, fallbacks: &[&str]) -> PathBuf {
    let mut files =
        ["AGENTS.override.md", "AGENTS.md"].iter().chain(fallbacks).map(|name| folder.join(name));
    let has_text = |file: &PathBuf| file.metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
    files.find(has_text).unwrap_or_else(|| folder.join("AGENTS.md"))
}

fn mark_developer_instructions(planter: &mut MarkerPlanter) {
    const KEY: &str = "developer_instructions";
    let (_, levels) = config::recorded_trust(planter.agent);
    let inherits = planter.agent.spec.trust == Trust::Inherit;
    let is_trusted = levels.first().map_or(!inherits, |(_, level)| level == "trusted");
    let found = planter.config.files.iter().find_map(|file| {
        let (path, channel) =
            (std::path::absolute(&file.path).ok()?, planter.channel_of(&file.path));
        let instructions = config::parse(file)?[KEY].as_str()?.to_owned();
        (is_trusted || channel == Facet::UserInstructions).then_some((channel, path, instructions))
    });
    if let Some((channel, path, instructions)) =
        found.filter(|(channel, ..)| planter.wants(*channel))
    {
        let marker = planter.marker(channel, format!("{KEY} of {}", planter.name(&path)));
        planter.planted.settings[KEY] = format!("{}\n{instructions}", marker::line(&marker)).into();
    }
}
