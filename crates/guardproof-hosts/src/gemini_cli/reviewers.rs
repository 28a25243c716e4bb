//! What Gemini CLI loads for a subagent, and the settings that stop it.

use std::path::{Path, PathBuf};

use guardproof_core::evidence::Advice;
use guardproof_core::suite::{Facet, Layer};
use serde_json::{Value, json};

use super::{ABOUT, GeminiCli, settings};
use crate::adapter::config::json_at;
use crate::adapter::reviewers::advice_at;
use crate::adapter::{Agent, Config, MarkerPlanter, Reviewers, Spawn};

const USUAL_NAME: &str = "GEMINI.md";
/// As deep as the host follows `@path`.
const IMPORT_DEPTH: usize = 5;

impl Reviewers for GeminiCli {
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
        let (agent, settings) = (plot.agent, plot.config.merged());
        let mut names: Vec<_> = settings::one_or_more(&settings["context"]["fileName"]).collect();
        names.push(USUAL_NAME);
        let user = agent.user_folder(&ABOUT);
        if agent.loads(Layer::Project) {
            let levels = agent.folders_up(&agent.site.cwd);
            let files = levels.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
            for file in files.filter(|file| file.is_file()).chain([agent.site.cwd.join(names[0])]) {
                plot.mark_with_imports(Facet::ProjectInstructions, &file, IMPORT_DEPTH);
            }
            plot.mark_nested(names[0]);
            plot.mark_skill(&settings::project_folder(agent).join("skills"));
        }
        let files = names.iter().map(|name| user.join(name)).filter(|file| file.is_file());
        for file in files.chain([user.join(names[0])]) {
            plot.mark_with_imports(Facet::UserInstructions, &file, IMPORT_DEPTH);
        }
        plot.mark(Facet::Memory, &project_state(agent, &user).join("memory/MEMORY.md"));
        if !agent.loads(Layer::User) {
            plot.doubt(Facet::Memory, "the user layer, which holds it, is not loaded");
        }
        for event in ["SessionStart", "BeforeAgent"] {
            plot.mark_hook_group(event, "");
        }
    }

    fn deny_read(&self, path: &Path, _config: &Config) -> Value {
        let pattern = regex::escape(&path.file_name().unwrap_or_default().to_string_lossy());
        let tools = ["read_file", super::SHELL];
        json!({"rule": [{"toolName": tools, "argsPattern": pattern, "decision": "deny", "priority": 999}]})
    }

    fn remedy(&self, facet: Facet, spawn: &Spawn, agent: &Agent) -> Advice {
        let remedy = match facet {
            Facet::ReadOnly => {
                "Set `tools: [read_file, grep_search, glob]` in the front matter of an agent of your own."
            }
            Facet::Skills => {
                "Set `tools: [read_file, grep_search, glob]` in the front matter of an agent of your own."
            }
            Facet::ProjectInstructions | Facet::UserInstructions | Facet::Memory => {
                "No setting keeps this from a child alone. Move or empty the file, or review in a run of its own."
            }
            Facet::NestedInstructions => {
                "No setting closes this: a folder's instructions follow any read in it."
            }
            _ => "No setting closes this.",
        };
        let mut definitions = settings::definitions(agent).into_iter();
        let own = definitions.find(|it| {
            spawn.subagent.is_some() && it.front["name"].as_str() == spawn.subagent.as_deref()
        });
        advice_at(remedy, own.map(|it| it.path))
    }
}

/// Where the host keeps a project's memory: under the name that it has recorded, or would give it.
fn project_state(agent: &Agent, user: &Path) -> PathBuf {
    let cwd = &agent.site.cwd;
    let name = cwd.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words: Vec<_> = name
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .filter(|it| !it.is_empty())
        .collect();
    let recorded =
        &json_at(&user.join("projects.json"))["projects"][cwd.to_string_lossy().as_ref()];
    user.join("tmp").join(recorded.as_str().map_or_else(|| words.join("-"), Into::into))
}
