//! What Claude Code loads for a subagent, and the settings that stop it.

use std::path::{Path, PathBuf};

use crate::adapter::advice::in_front_matter;
use guardproof_core::evidence::Advice;
use guardproof_core::source::Source;
use guardproof_core::suite::{Facet, Layer};
use guardproof_lab::Repository;
use itertools::Itertools;

use super::{ClaudeCode, HOST};
use crate::adapter::subagents::{FOLLOWS_A_READ, NO_SETTING};
use crate::adapter::{Agent, IsolationAdapter, MarkerPlanter, Spawn};
use crate::guards::{Setting, front_matter};

const CLAUDE_FILES: [&str; 3] = ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"];
const AGENTS_FILES: [&str; 2] = ["AGENTS.md", ".claude/AGENTS.md"];
/// As deep as the host follows `@path`.
const IMPORT_DEPTH: usize = 5;

impl IsolationAdapter for ClaudeCode {
    fn plant(&self, planter: &mut MarkerPlanter, spawn: &Spawn) {
        let user = planter.agent.user_folder();
        let nested_name = plant_project(planter, &user);
        planter.mark_nested(nested_name);
        let scoped = planter.agent.site.cwd.join(".claude/rules/child-notes.md");
        let front = "---\npaths: [\"**/child-notes/**\"]\n---\n";
        planter.mark_new(Facet::NestedInstructions, &scoped, front);

        planter.mark_with_imports(Facet::UserInstructions, &user.join("CLAUDE.md"), IMPORT_DEPTH);
        planter.mark_folder(Facet::UserInstructions, &user.join("rules"), ".md", "");
        if planter.agent.loads(Layer::Managed) {
            planter.mark(Facet::ManagedPolicy, &Path::new(HOST.managed_folder).join("CLAUDE.md"));
        }
        plant_memory(planter, &user, spawn);

        let project = planter.agent.site.cwd.join(".claude");
        planter.mark_skill(&project.join("skills"));
        planter.mark_description(&project.join("agents/review-notes.md"));
        // An agent's `skills` key hands it a skill's whole text.
        for folder in [project, user] {
            for skill in folder.join("skills").read_dir().into_iter().flatten().flatten() {
                planter.mark_if_present(Facet::Skills, &skill.path().join("SKILL.md"));
            }
        }
        planter.mark_hook_group("SessionStart", "");
        planter.mark_hook_group("UserPromptSubmit", "");
        // A hook in `--settings` shows in the host's events, as a plugin's does.
        planter.mark_start_hooks("SubagentStart", &[]);
    }

    fn remedy(&self, facet: Facet, spawn: &Spawn, agent: &Agent) -> Advice {
        let keys = spawn.subagent.as_deref().and_then(|name| definition(agent, name));
        let has_memory = keys.as_ref().is_some_and(|keys| keys.get("memory").is_some());
        let location = keys.as_ref().and_then(|keys| Some(keys.get("name")?.location.clone()));
        let is_reader =
            |tool: &&str| ["Read", "Grep", "Glob", "LSP", "WebFetch", "WebSearch"].contains(tool);
        let listed = keys
            .as_ref()
            .and_then(|keys| keys.get("tools"))
            .map(|it| it.value.to_string())
            .unwrap_or_default();
        let readers = listed
            .split(|it: char| !it.is_alphanumeric() && it != '_')
            .filter(is_reader)
            .unique()
            .join(", ");
        let tools = ("tools", Some(if readers.is_empty() { "Read, Grep, Glob" } else { &readers }));
        let (omit, no_memory) =
            (("omitClaudeMd", Some("true")), has_memory.then_some(("memory", None)));
        let settings = match facet {
            Facet::ProjectInstructions | Facet::UserInstructions => vec![omit],
            Facet::Memory => [omit].into_iter().chain(no_memory).collect(),
            Facet::ReadOnly => no_memory.into_iter().chain([tools]).collect(),
            _ => Vec::new(),
        };
        if let Some(advice) =
            in_front_matter(location.clone().filter(|_| !spawn.is_fork()), &settings)
        {
            return advice;
        }
        let file = if location.is_some() {
            "the agent's front matter"
        } else {
            "the front matter of an agent of your own"
        };
        let remedy: String = match facet {
            _ if spawn.is_fork() => "No setting closes this for a fork, which has all of its parent's context and tools. Use a named agent.".into(),
            Facet::ProjectInstructions | Facet::UserInstructions => format!("Set `omitClaudeMd: true` in {file}."),
            Facet::Memory => format!("Set `omitClaudeMd: true` in {file}, with no `memory` key."),
            Facet::GitContext => r#"Set `"includeGitInstructions": false` in the settings, which takes it from the parent too."#.into(),

            Facet::Skills | Facet::ReadOnly => format!("Set `tools: Read, Grep, Glob` in {file}."),
            Facet::HookContext => "Narrow the SubagentStart hook's `matcher`, so that it leaves this agent out.".into(),
            Facet::ManagedPolicy => "No setting closes this: only the built-in Explore and Plan go without it.".into(),
            Facet::NestedInstructions => FOLLOWS_A_READ.into(),
            _ => NO_SETTING.into(),
        };
        Advice::remedy(remedy).at(location)
    }
}

/// Returns the name that the project's instruction files have.
fn plant_project(planter: &mut MarkerPlanter, user: &Path) -> &'static str {
    let site = &planter.agent.site;
    let at_each_level = |names: &[&str]| -> Vec<PathBuf> {
        let files =
            site.cwd.ancestors().flat_map(|folder| names.iter().map(|name| folder.join(name)));
        files.filter(|file| !file.starts_with(user) && file.is_file()).collect()
    };
    let (claude, agents) = (at_each_level(&CLAUDE_FILES), at_each_level(&AGENTS_FILES));
    // A CLAUDE.md at any level makes the host pass over every AGENTS.md.
    let names =
        if claude.is_empty() && !agents.is_empty() { &AGENTS_FILES[..] } else { &CLAUDE_FILES };
    let above = site.workspace.parent().filter(|above| above.parent().is_some());
    let ours = names.iter().map(|name| site.cwd.join(name)).filter(|file| !file.starts_with(user));
    let ours = ours.chain(above.map(|above| above.join(names[0])));
    for file in claude.into_iter().chain(agents).chain(ours) {
        planter.mark_with_imports(Facet::ProjectInstructions, &file, IMPORT_DEPTH);
    }
    let rules = site.cwd.ancestors().map(|folder| folder.join(".claude/rules"));
    for (level, folder) in rules.enumerate().filter(|(_, folder)| !folder.starts_with(user)) {
        if level == 0 || folder.is_dir() {
            planter.mark_folder(Facet::ProjectInstructions, &folder, ".md", "");
        }
    }
    names[0]
}

fn plant_memory(planter: &mut MarkerPlanter, user: &Path, spawn: &Spawn) {
    let site = &planter.agent.site;
    let repository = Repository::containing(&site.cwd);
    let project = planter.lab.inside(repository.as_ref().map_or(&site.cwd, Repository::main_top));
    let plain = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '-' };
    let slug: String = project.to_string_lossy().chars().map(plain).collect();
    let settings = planter.config.values();
    let chosen = settings.iter().find_map(|it| it["autoMemoryDirectory"].as_str());
    let chosen = chosen.map(|folder| site.expand(folder));
    for folder in chosen.into_iter().chain([user.join("projects").join(slug).join("memory")]) {
        planter.mark(Facet::Memory, &folder.join("MEMORY.md"));
    }
    // An agent with a `memory` key also remembers its own earlier reviews.
    let own = [
        site.cwd.join(".claude/agent-memory"),
        site.cwd.join(".claude/agent-memory-local"),
        user.join("agent-memory"),
    ];
    for name in spawn.subagent.iter().filter(|name| !name.contains('/')) {
        for folder in &own {
            planter.mark(Facet::Memory, &folder.join(name).join("MEMORY.md"));
        }
    }
}

/// The files of the custom agents in the layers that are loaded.
pub(super) fn agent_files(agent: &Agent) -> Vec<Source> {
    let folders = agent.folders_up(&agent.site.home).into_iter().chain([agent.site.cwd.clone()]);
    let folders = folders.unique().map(|folder| folder.join(".claude")).collect();
    agent.files.sources(agent.agent_files(folders, ".md", usize::MAX))
}

/// The front matter of the agent `name`.
fn definition(agent: &Agent, name: &str) -> Option<Setting> {
    let files = agent_files(agent);
    let mut all = files.iter().filter_map(|file| Some(front_matter::read(file)?.0));
    all.find(|keys| keys.text_at("name") == Some(name))
}
