//! OpenCode's config layers, and the agents and plugins beside them.

use std::path::{Path, PathBuf};

use guardproof_core::json::entries;
use guardproof_core::suite::Layer;

use super::HOST;
use crate::adapter::{Agent, Config};

/// The later one wins.
pub(super) const NAMES: [&str; 2] = ["opencode.jsonc", "opencode.json"];
/// Variables that name more of the user's config: a file, and a folder.
pub(super) const EXTRAS: [&str; 2] = ["OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR"];

/// The folders from the working one up to the top of its repository, or else to the root.
pub(super) fn levels(agent: &Agent) -> Vec<PathBuf> {
    if agent.loads(Layer::Project) { agent.folders_up(Path::new("/")) } else { Vec::new() }
}

pub(super) fn extra(agent: &Agent, variable: &str) -> Option<PathBuf> {
    let path = agent.variable(variable).filter(|_| agent.loads(Layer::User))?;
    Some(agent.site.expand(&path))
}

/// The folders that can hold agents and plugins, the one that wins first.
fn folders(agent: &Agent) -> Vec<PathBuf> {
    let in_home = agent.site.home.join(".opencode");
    let projects = levels(agent).into_iter().rev().map(|level| level.join(".opencode"));
    let of_user = |folder: PathBuf| agent.loads(Layer::User).then_some(folder);
    (extra(agent, EXTRAS[1]).into_iter().chain(of_user(in_home.clone())))
        .chain(projects.filter(|folder| *folder != in_home))
        .chain(of_user(agent.user_folder()))
        .collect()
}

fn subfolders<const N: usize>(agent: &Agent, names: [&str; N]) -> impl Iterator<Item = PathBuf> {
    folders(agent).into_iter().flat_map(move |folder| names.map(|name| folder.join(name)))
}

pub(super) fn read(agent: &Agent) -> Config {
    let user = agent.user_folder();
    let mut folders = folders(agent);
    folders.retain(|folder| *folder != user);
    let managed = agent.loads(Layer::Managed).then(|| HOST.managed_folder.into());
    let above_user = managed.into_iter().chain(folders).chain(levels(agent));
    let mut files: Vec<_> =
        above_user.flat_map(|folder| NAMES.map(|name| folder.join(name))).collect();
    files.extend(extra(agent, EXTRAS[0]));
    if agent.loads(Layer::User) {
        files.extend(NAMES.iter().chain(&["config.json"]).map(|name| user.join(name)));
    }
    let mut config = Config::read(agent, files);
    let merged = config.merged();
    let outside = entries(&merged["permission"]["external_directory"]);
    outside.for_each(|(pattern, _)| config.note_absolute(pattern));
    let servers = merged["mcp"].get("servers").unwrap_or(&merged["mcp"]);
    config.mcp_prefixes = entries(servers).map(|(server, _)| format!("{server}_")).collect();
    config.note_servers(servers, |server| format!("{server}_"));
    if !agent.loads(Layer::User) {
        // Its program may live in this folder too.
        let folder = agent.site.home.join(".opencode");
        config.hidden = HOST.user_names.iter().map(|name| folder.join(name)).collect();
    }
    config
}

/// Each agent that a Markdown file defines, by the name that its path gives it.
pub(super) fn agent_files(agent: &Agent) -> Vec<(String, PathBuf)> {
    let places = subfolders(agent, ["agent", "agents", "mode", "modes"]);
    let named = |place: PathBuf| {
        agent.files.list(&place, ".md", usize::MAX).into_iter().filter_map(move |file| {
            Some((file.strip_prefix(&place).ok()?.with_extension("").display().to_string(), file))
        })
    };
    places.flat_map(named).collect()
}

pub(super) fn plugin_files(agent: &Agent) -> Vec<PathBuf> {
    let places = subfolders(agent, ["plugin", "plugins"]);
    places
        .flat_map(|place| [".js", ".ts"].map(|end| agent.files.list(&place, end, 1)).concat())
        .collect()
}
