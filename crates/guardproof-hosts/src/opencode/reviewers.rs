//! What OpenCode loads for a subagent, and the settings that stop it.

use std::path::{Path, PathBuf};

use guardproof_core::evidence::Advice;
use guardproof_core::suite::{Facet, Layer};
use serde_json::{Value, json};

use super::{ABOUT, OpenCode, config};
use crate::adapter::config::files_in;
use crate::adapter::reviewers::advice_at;
use crate::adapter::{Agent, Config, MarkerPlanter, Reviewers, Spawn, glob};
use crate::model::{items, text};

/// The host takes the first of these that it finds, so a new file could shadow a real one.
const NAMES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "CONTEXT.md"];

impl Reviewers for OpenCode {
    fn channels(&self) -> &'static [Facet] {
        use Facet::*;
        &[ParentTurn, ProjectInstructions, UserInstructions, NestedInstructions, Skills]
    }

    fn plant(&self, plot: &mut MarkerPlanter, _spawn: &Spawn) {
        let (agent, user) = (plot.agent, plot.agent.user_folder(&ABOUT));
        if agent.loads(Layer::Project) {
            let levels = config::levels(agent);
            let named = |name: &&str| {
                levels
                    .iter()
                    .map(|level| level.join(name))
                    .filter(|it| it.is_file())
                    .collect::<Vec<_>>()
            };
            let found = NAMES.iter().map(named).find(|files| !files.is_empty());
            for file in found.unwrap_or_else(|| vec![agent.site.cwd.join(NAMES[0])]) {
                plot.mark(Facet::ProjectInstructions, &file);
            }
            plot.mark_nested(NAMES[0]);
            plot.mark_skill(&agent.site.cwd.join(".opencode/skills"));
        }
        if agent.loads(Layer::User) {
            let files = [user.join(NAMES[0]), agent.site.home.join(".claude/CLAUDE.md")];
            plot.mark(
                Facet::UserInstructions,
                files.iter().find(|it| it.is_file()).unwrap_or(&files[0]),
            );
        }
        for (file, config) in plot.config.commented() {
            let is_users =
                std::path::absolute(&file.path).is_ok_and(|path| path.starts_with(&user));
            let channel =
                if is_users { Facet::UserInstructions } else { Facet::ProjectInstructions };
            for pattern in items(&config["instructions"]) {
                matching(&agent.site.expand(text(pattern)))
                    .iter()
                    .for_each(|file| plot.mark(channel, file));
            }
        }
    }

    fn deny_read(&self, path: &Path, _config: &Config) -> Value {
        let pattern = format!("*{}", path.file_name().unwrap_or_default().display());
        json!({"permission": {"read": {pattern: "deny"}}})
    }

    fn remedy(&self, facet: Facet, spawn: &Spawn, agent: &Agent) -> Advice {
        let remedy = match facet {
            Facet::ReadOnly => {
                "Set `permission: {edit: deny, bash: deny}` in the agent's front matter, or under `agent` in opencode.json."
            }
            Facet::Skills => {
                "Set `permission: {skill: deny}` in the agent's front matter, or under `agent` in opencode.json."
            }
            Facet::ProjectInstructions | Facet::UserInstructions => {
                "No setting keeps this from a child alone. Move the file, or review in a run of its own."
            }
            Facet::NestedInstructions => {
                "No setting closes this: a folder's instructions follow any read in it."
            }
            _ => "No setting closes this.",
        };
        let own = config::agent_files(agent)
            .into_iter()
            .find(|(name, _)| Some(name) == spawn.subagent.as_ref());
        advice_at(remedy, own.map(|(_, file)| file))
    }
}

/// The files that a glob names.
fn matching(pattern: &Path) -> Vec<PathBuf> {
    let glob = glob::compile(pattern);
    let mut files = files_in(&glob::literal_start(pattern), "", usize::MAX);
    files.retain(|file| glob.is_match(file));
    files
}
