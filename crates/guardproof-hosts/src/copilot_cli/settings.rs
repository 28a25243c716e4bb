//! Copilot CLI's settings, hook files and agents, and its record of trust.

use std::path::{Path, PathBuf};

use guardproof_core::json::{entries, items, text};
use guardproof_core::source::Source;
use guardproof_core::suite::Layer;
use serde_json::Value;

use super::HOST;
use crate::adapter::{Agent, Config};

/// Those whose hooks can stop a call.
pub(super) const EVENTS: [&str; 2] = ["preToolUse", "permissionRequest"];

/// The top of the repository, which is where the host looks for a project's config.
pub(super) fn top(agent: &Agent) -> PathBuf {
    agent.folders_up(&agent.site.cwd).pop().unwrap_or_else(|| agent.site.cwd.clone())
}

pub(super) fn project_settings(agent: &Agent) -> [PathBuf; 2] {
    ["settings.local.json", "settings.json"]
        .map(|name| top(agent).join(".github/copilot").join(name))
}

/// The host runs the hooks in these too, and takes nothing else from them.
pub(super) fn claude_settings(agent: &Agent) -> Vec<PathBuf> {
    let files =
        ["settings.local.json", "settings.json"].map(|name| top(agent).join(".claude").join(name));
    files.into_iter().filter(|file| agent.files.json(file).get("hooks").is_some()).collect()
}

pub(super) fn is_claudes(file: &Source) -> bool {
    file.path.parent().is_some_and(|folder| folder.ends_with(".claude"))
}

/// The files that name the MCP servers of the chosen layers.
pub(super) fn server_files(agent: &Agent) -> Vec<PathBuf> {
    let project = [".mcp.json", ".github/mcp.json"].map(|it| (Layer::Project, top(agent).join(it)));
    let user = (Layer::User, agent.user_folder().join("mcp-config.json"));
    agent
        .in_layers(project.into_iter().chain([user]))
        .into_iter()
        .filter(|it| it.is_file())
        .collect()
}

pub(super) fn read(agent: &Agent) -> Config {
    let (top, user) = (top(agent), agent.user_folder());
    let hooks = |folder: &Path| agent.files.list(&folder.join("hooks"), ".json", 1);
    let layers = [
        (Layer::Managed, vec![Path::new(HOST.managed_folder).join("managed-settings.json")]),
        (
            Layer::Project,
            [project_settings(agent).into(), hooks(&top.join(".github")), claude_settings(agent)]
                .concat(),
        ),
        (Layer::User, [vec![user.join("settings.json")], hooks(&user)].concat()),
    ];
    let mut config = Config::read(agent, agent.in_layers(layers).concat());
    for file in server_files(agent) {
        let servers = &agent.files.json(&file)["mcpServers"];
        config.mcp_prefixes.extend(entries(servers).map(|(server, _)| format!("{server}-")));
        config.note_servers(servers, |server| format!("{server}-"));
    }
    if !agent.loads(Layer::Project) {
        let names =
            ["agents", "copilot", "copilot-instructions.md", "hooks", "instructions", "skills"];
        config.hidden = names.map(|name| top.join(".github").join(name)).into();
    }
    for arg in agent.args() {
        arg.split(['(', ')', '=']).for_each(|part| config.note_absolute(part));
    }
    config
}

/// The hooks of `event` in each file, under either spelling of its name.
pub(super) fn hooks(config: &Config, event: &str) -> Vec<Value> {
    let files = config.values();
    let events = files.iter().flat_map(|settings| entries(&settings["hooks"]));
    let listed =
        events.filter(|(name, _)| name.eq_ignore_ascii_case(event)).flat_map(|it| items(it.1));
    listed
        .flat_map(|entry| entry.get("hooks").map_or(vec![entry.clone()], |it| items(it).to_vec()))
        .collect()
}

pub(super) fn command_of(hook: &Value) -> &str {
    ["bash", "command", "url"].iter().find_map(|key| hook[key].as_str()).unwrap_or_default()
}

/// Each agent's file, with the name that the file's own name gives it.
pub(super) fn agent_files(agent: &Agent) -> Vec<(String, PathBuf)> {
    let named = |file: PathBuf| {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        (stem.trim_end_matches(".agent").to_owned(), file.clone())
    };
    agent.agent_files(vec![top(agent).join(".github")], ".md", 1).into_iter().map(named).collect()
}

/// The file that holds the user's login. Older versions keep their settings in it too.
pub(super) fn account(agent: &Agent) -> Value {
    agent.files.json(&agent.user_folder().join("config.json"))
}

pub(super) fn is_recorded_as_trusted(agent: &Agent) -> bool {
    let account = agent.trust_record(&agent.user_folder().join("config.json"));
    let mut folders =
        ["trustedFolders", "trusted_folders"].iter().flat_map(|key| items(&account[key]));
    folders.any(|folder| {
        Path::new(text(folder)).canonicalize().is_ok_and(|it| agent.site.cwd.starts_with(it))
    })
}
