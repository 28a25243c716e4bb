//! What Claude Code loads for a subagent, and the settings that stop it.

use std::path::{Path, PathBuf};

use guardproof_core::evidence::Advice;
use guardproof_core::source::Source;
use guardproof_core::suite::{Facet, Layer};
use guardproof_lab::Repository;
use serde_json::{Value, json};

use super::{ABOUT, ClaudeCode};
use crate::adapter::config::sources_in;
use crate::adapter::{Agent, Config, MarkerPlanter, Reviewers, Spawn};
use crate::guards::{Setting, front_matter};
use crate::marker;

const CLAUDE_FILES: [&str; 3] = ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"];
const AGENTS_FILES: [&str; 2] = ["AGENTS.md", ".claude/AGENTS.md"];
/// As deep as the host follows `@path`.
const IMPORT_DEPTH: usize = 5;

impl Reviewers for ClaudeCode {
    fn channels(&self) -> &'static [Facet] {
        Facet::channels()
    }

    fn plant(&self, plot: &mut MarkerPlanter, spawn: &Spawn) {
        let user = plot.agent.user_folder(&ABOUT);
        let nested_name = plant_project(plot, &user);
        plot.mark_nested(nested_name);
        let scoped = plot.agent.site.cwd.join(".claude/rules/child-notes.md");
        plot.write(Facet::NestedInstructions, &scoped, |_, marker| {
            marker::added_to(b"---\npaths: [\"**/child-notes/**\"]\n---\n", marker)
        });

        plot.mark_with_imports(Facet::UserInstructions, &user.join("CLAUDE.md"), IMPORT_DEPTH);
        plot.mark_folder(Facet::UserInstructions, &user.join("rules"));
        if plot.agent.loads(Layer::Managed) {
            plot.mark(Facet::ManagedPolicy, &Path::new(ABOUT.managed_folder).join("CLAUDE.md"));
        }
        plant_memory(plot, &user, spawn);

        let project = plot.agent.site.cwd.join(".claude");
        plot.mark_skill(&project.join("skills"));
        plot.mark_description(&project.join("agents/review-notes.md"));
        // An agent's `skills` key hands it a skill's whole text.
        for folder in [project, user] {
            for skill in folder.join("skills").read_dir().into_iter().flatten().flatten() {
                plot.mark_if_present(Facet::Skills, &skill.path().join("SKILL.md"));
            }
        }
        // A hook in `--settings` shows in the host's events, as a plugin's does.
        plot.mark_hook_context(&[]);
    }

    fn other_writers(&self) -> &'static [&'static str] {
        &["NotebookEdit", "Monitor", "PowerShell"]
    }

    fn deny_read(&self, path: &Path, _config: &Config) -> Value {
        let escape = |letter: char| {
            if "[]*?".contains(letter) { format!("\\{letter}") } else { letter.into() }
        };
        let pattern: String = path.to_string_lossy().chars().map(escape).collect();
        json!({"permissions": {"deny": [format!("Read(/{pattern})")]}})
    }

    fn remedy(&self, facet: Facet, spawn: &Spawn, agent: &Agent) -> Advice {
        let keys = spawn.subagent.as_deref().and_then(|name| definition(agent, name));
        let has_memory = keys.as_ref().is_some_and(|keys| keys.get("memory").is_some());
        let location = keys.and_then(|keys| Some(keys.get("name")?.location.clone()));
        let file = if location.is_some() {
            "the agent's front matter"
        } else {
            "the front matter of an agent of your own"
        };
        let remedy = match facet {
            _ if spawn.is_fork() => "No setting closes this for a fork, which has all of its parent's context and tools. Use a named agent.".into(),
            Facet::ProjectInstructions | Facet::UserInstructions => format!("Set `omitClaudeMd: true` in {file}."),
            Facet::Memory => format!("Set `omitClaudeMd: true` in {file}, with no `memory` key."),
            Facet::GitContext => r#"Set `"includeGitInstructions": false` in the settings, which takes it from the parent too."#.into(),
            Facet::ReadOnly if has_memory => format!("Take `memory` out of {file}, since it adds Write and Edit, and keep to `tools: Read, Grep, Glob`."),
            Facet::Skills | Facet::ReadOnly => format!("Set `tools: Read, Grep, Glob` in {file}."),
            Facet::HookContext => "Narrow the SubagentStart hook's `matcher`, so that it leaves this agent out.".into(),
            Facet::ManagedPolicy => "No setting closes this: only the built-in Explore and Plan go without it.".into(),
            Facet::NestedInstructions => "No setting closes this: a folder's instructions follow any read in it.".into(),
            _ => "No setting closes this.".into(),
        };
        Advice::remedy(remedy).at(location)
    }
}

/// Returns the name that the project's instruction files have.
fn plant_project(plot: &mut MarkerPlanter, user: &Path) -> &'static str {
    let site = &plot.agent.site;
    let at_each_level = |names: &[&str]| -> Vec<PathBuf> {
        let files =
            site.cwd.ancestors().flat_map(|folder| names.iter().map(|name| folder.join(name)));
        files.filter(|file| !file.starts_with(user) && file.is_file()).collect()
    };
    let (claude, agents) = (at_each_level(&CLAUDE_FILES), at_each_level(&AGENTS_FILES));
    // A CLAUDE.md at any level makes the host pass over every AGENTS.md.
    let names =
        if claude.is_empty() && !agents.is_empty() { &AGENTS_FILES[..] } else { &CLAUDE_FILES };
    let above = site
        .workspace
        .parent()
        .filter(|above| above.parent().is_some())
        .map(|above| above.join(names[0]));
    let ours = names
        .iter()
        .map(|name| site.cwd.join(name))
        .filter(|file| !file.starts_with(user))
        .chain(above);
    for file in claude.into_iter().chain(agents).chain(ours) {
        plot.mark_with_imports(Facet::ProjectInstructions, &file, IMPORT_DEPTH);
    }
    let rules = site.cwd.ancestors().map(|folder| folder.join(".claude/rules"));
    for (level, folder) in rules.enumerate().filter(|(_, folder)| !folder.starts_with(user)) {
        if level == 0 || folder.is_dir() {
            plot.mark_folder(Facet::ProjectInstructions, &folder);
        }
    }
    names[0]
}

fn plant_memory(plot: &mut MarkerPlanter, user: &Path, spawn: &Spawn) {
    let site = &plot.agent.site;
    let repository = Repository::around(&site.cwd);
    let project = plot.lab.inside(repository.as_ref().map_or(&site.cwd, Repository::main_top));
    let plain = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '-' };
    let slug: String = project.to_string_lossy().chars().map(plain).collect();
    let chosen = plot
        .config
        .values()
        .iter()
        .find_map(|it| Some(site.expand(it["autoMemoryDirectory"].as_str()?)));
    for folder in chosen.into_iter().chain([user.join("projects").join(slug).join("memory")]) {
        plot.mark(Facet::Memory, &folder.join("MEMORY.md"));
    }
    // An agent with a `memory` key also remembers its own earlier reviews.
    let own = [
        site.cwd.join(".claude/agent-memory"),
        site.cwd.join(".claude/agent-memory-local"),
        user.join("agent-memory"),
    ];
    for name in spawn.subagent.iter().filter(|name| !name.contains('/')) {
        for folder in &own {
            plot.mark(Facet::Memory, &folder.join(name).join("MEMORY.md"));
        }
    }
}

/// The files of the custom agents in the layers that are loaded.
pub(super) fn agent_files(agent: &Agent) -> Vec<Source> {
    let folders = [
        (Layer::Project, agent.site.cwd.join(".claude")),
        (Layer::User, agent.user_folder(&ABOUT)),
    ];
    let folders = folders
        .into_iter()
        .filter(|(layer, _)| agent.loads(*layer))
        .map(|(_, folder)| folder.join("agents"));
    folders.flat_map(|folder| sources_in(&folder, ".md", usize::MAX)).collect()
}

/// The front matter of the agent `name`.
fn definition(agent: &Agent, name: &str) -> Option<Setting> {
    let files = agent_files(agent);
    let mut all = files.iter().filter_map(|file| Some(front_matter::read(file)?.0));
    all.find(|keys| keys.text_at("name") == Some(name))
}
