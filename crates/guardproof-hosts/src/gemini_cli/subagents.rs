//! What Gemini CLI loads for a subagent, and the settings that stop it.

use std::path::{Path, PathBuf};

use crate::adapter::advice::in_front_matter;
use guardproof_core::evidence::Advice;
use guardproof_core::json::text;
use guardproof_core::suite::{Facet, Layer};
use guardproof_io::paths;

use super::{GeminiCli, settings};
use crate::adapter::subagents::{FOLLOWS_A_READ, NO_SETTING, top_of};
use crate::adapter::{Agent, IsolationAdapter, MarkerPlanter, Spawn};

const USUAL_NAME: &str = "GEMINI.md";
/// As deep as the host follows `@path`.
const IMPORT_DEPTH: usize = 5;

impl IsolationAdapter for GeminiCli {
    fn plant(&self, planter: &mut MarkerPlanter, _spawn: &Spawn) {
        let (agent, settings) = (planter.agent, planter.config.merged());
        let mut names: Vec<_> = settings::one_or_more(&settings["context"]["fileName"]).collect();
        names.push(USUAL_NAME);
        let user = agent.user_folder();
        if agent.loads(Layer::Project) {
            let levels = agent.folders_up(&agent.site.cwd);
            let files = levels.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
            for file in files.filter(|file| file.is_file()).chain([agent.site.cwd.join(names[0])]) {
                planter.mark_with_imports(Facet::ProjectInstructions, &file, IMPORT_DEPTH);
            }
            planter.mark_nested(names[0]);
            planter.mark_skill(&settings::project_folder(agent).join("skills"));
        }
        let files = names.iter().map(|name| user.join(name)).filter(|file| file.is_file());
        for file in files.chain([user.join(names[0])]) {
            planter.mark_with_imports(Facet::UserInstructions, &file, IMPORT_DEPTH);
        }
        planter.mark(Facet::Memory, &project_state(agent, &user).join("memory/MEMORY.md"));
        if !agent.loads(Layer::User) {
            planter.caveat(Facet::Memory, "the user layer, which holds it, is not loaded");
        }
        for event in ["SessionStart", "BeforeAgent"] {
            planter.mark_hook_group(event, "");
        }
    }

    fn remedy(&self, facet: Facet, spawn: &Spawn, agent: &Agent) -> Advice {
        let remedy = match facet {
            Facet::ReadOnly | Facet::Skills => {
                "Set `tools: [read_file, grep_search, glob]` in the front matter of an agent of your own."
            }
            Facet::ProjectInstructions | Facet::UserInstructions | Facet::Memory => {
                "No setting keeps this from a child alone. Move or empty the file, or review in a run of its own."
            }
            Facet::NestedInstructions => FOLLOWS_A_READ,
            _ => NO_SETTING,
        };
        let own = settings::definitions(agent)
            .into_iter()
            .find(|it| spawn.names(text(&it.front["name"])));
        let location = own.map(|it| top_of(&it.path));
        let tools = Vec::from_iter(
            (facet == Facet::ReadOnly).then_some(("tools", Some("[read_file, grep_search, glob]"))),
        );
        in_front_matter(location.clone(), &tools).unwrap_or(Advice::remedy(remedy).at(location))
    }
}

/// Where the host keeps a project's memory: under the name that it has recorded, or would give it.
fn project_state(agent: &Agent, user: &Path) -> PathBuf {
    let cwd = &agent.site.cwd;
    let name = paths::file_name(cwd).to_lowercase();
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let recorded =
        &agent.files.json(&user.join("projects.json"))["projects"][cwd.to_string_lossy().as_ref()];
    user.join("tmp").join(recorded.as_str().map_or_else(|| words.join("-"), Into::into))
}
