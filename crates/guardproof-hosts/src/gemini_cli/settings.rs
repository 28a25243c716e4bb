//! Gemini CLI's settings, its policy files, its agents and its record of trust.

use std::path::{Path, PathBuf};

use guardproof_core::json::{entries, items, text};
use guardproof_core::source::Source;
use guardproof_core::suite::Layer;
use guardproof_io::paths;
use regex::regex;
use serde_json::{Value, json};

use super::HOST;
use crate::adapter::config::{flag_values, front_matter};
use crate::adapter::{Agent, Config};

pub(super) const FILE: &str = "settings.json";

pub(super) fn project_folder(agent: &Agent) -> PathBuf {
    agent.site.cwd.join(".gemini")
}

/// The folders of the chosen layers, in the order in which their settings win.
fn folders(agent: &Agent) -> impl Iterator<Item = PathBuf> {
    let layers = [
        (Layer::Managed, HOST.managed_folder.into()),
        (Layer::Project, project_folder(agent)),
        (Layer::User, agent.user_folder()),
    ];
    agent.in_layers(layers).into_iter()
}

pub(super) fn read(agent: &Agent) -> Config {
    let mut config = Config::read(agent, folders(agent).map(|folder| folder.join(FILE)));
    config.mcp_prefixes = vec!["mcp_".into()];
    let settings = config.merged();
    config.note_servers(&settings["mcpServers"], |name| format!("mcp_{name}_"));
    let policies = Policies::find(agent, &settings);
    config.files.extend([policies.loaded, policies.ignored, policies.displaced].concat());
    for folder in items(&settings["context"]["includeDirectories"]) {
        config.note_absolute(text(folder));
        config.writable.push(agent.site.expand(text(folder)));
    }
    if !agent.loads(Layer::Project) {
        let project = project_folder(agent);
        config.hidden = [project.join("agents"), project.join("skills")].into();
        config.hidden.extend([".geminiignore", "GEMINI.md"].map(|name| agent.site.cwd.join(name)));
    }
    config
}

/// The policy files of the chosen layers, by what the host does with them.
#[derive(Default)]
pub(super) struct Policies {
    pub loaded: Vec<Source>,
    /// Those in the project's `.gemini/policies` that nothing points the host at.
    pub ignored: Vec<Source>,
    /// The user's, if other folders are loaded in their place.
    pub displaced: Vec<Source>,
    /// The files and folders that are loaded as the user's.
    pub user_places: Vec<PathBuf>,
}

impl Policies {
    pub fn find(agent: &Agent, settings: &Value) -> Self {
        let args = agent.args();
        let named = |flag: &str, key: &str| -> Vec<PathBuf> {
            let mut paths: Vec<_> =
                flag_values(&args, flag).iter().flat_map(|it| it.split(',')).collect();
            if paths.is_empty() {
                paths.extend(items(&settings[key]).iter().map(text));
            }
            paths.into_iter().map(|path| agent.site.expand(path.trim())).collect()
        };
        let in_layer = |layer, folder: PathBuf| agent.loads(layer).then(|| folder.join("policies"));
        let user = in_layer(Layer::User, agent.user_folder());
        let mut places = named("--policy", "policyPaths");
        if places.is_empty() {
            places.extend(user.clone());
        }
        let user_places = places.clone();
        places.extend(named("--admin-policy", "adminPolicyPaths"));
        places.extend(in_layer(Layer::Managed, HOST.managed_folder.into()));

        let files = |folder: &PathBuf| agent.files.list(folder, ".toml", 1);
        let loaded: Vec<_> = places.iter().flat_map(files).collect();
        let unloaded = |folder: Option<PathBuf>| {
            let files = folder.iter().flat_map(files).filter(|file| !loaded.contains(file));
            agent.files.sources(files)
        };
        let project =
            in_layer(Layer::Project, project_folder(agent)).filter(|it| Some(it) != user.as_ref());
        let [ignored, displaced] = [project, user].map(unloaded);
        Self { ignored, displaced, user_places, loaded: agent.files.sources(loaded) }
    }

    /// Whether a rule denies every call to `tool`.
    pub fn deny(&self, tool: &str) -> bool {
        let narrowing =
            regex!("^(argsPattern|command(Prefix|Regex)|subagent|mcpName|modes|interactive)$");
        let is_whole = |rule: &Value| {
            rule["decision"] == "deny"
                && entries(rule).all(|(key, value)| !narrowing.is_match(key) || *value == json!([]))
        };
        (self.loaded.iter().flat_map(rules).filter(is_whole))
            .any(|rule| one_or_more(&rule["toolName"]).any(|name| name == tool || name == "*"))
    }
}

pub(super) fn rules(file: &Source) -> Vec<Value> {
    items(&toml::from_str::<Value>(&file.text).unwrap_or_default()["rule"]).to_vec()
}

pub(super) fn one_or_more(value: &Value) -> impl Iterator<Item = &str> {
    value.as_str().into_iter().chain(items(value).iter().map(text))
}

/// An agent that a file defines.
pub(super) struct Definition {
    pub path: PathBuf,
    pub front: Value,
    pub is_projects: bool,
}

pub(super) fn agent_files(agent: &Agent) -> Vec<PathBuf> {
    let files =
        folders(agent).flat_map(|folder| agent.files.list(&folder.join("agents"), ".md", 1));
    files.filter(|file| !paths::file_name(file).starts_with('_')).collect()
}

pub(super) fn definitions(agent: &Agent) -> Vec<Definition> {
    let project = project_folder(agent);
    let define = |path: PathBuf| {
        let front = front_matter(&agent.files.source(&path)?.text)?;
        Some(Definition { is_projects: path.starts_with(&project), front, path })
    };
    agent_files(agent).into_iter().filter_map(define).collect()
}

/// A record in the user's folder, where the suite lets it speak about trust.
pub(super) fn user_record(agent: &Agent, file: &str) -> Value {
    agent.trust_record(&agent.user_folder().join(file))
}

/// The user's own word on the working folder: the longest entry that covers it.
pub(super) fn recorded_trust(agent: &Agent) -> Option<bool> {
    if user_record(agent, FILE)["security"]["folderTrust"]["enabled"] == false {
        return Some(true);
    }
    let record = user_record(agent, "trustedFolders.json");
    let covers = |(folder, level): &(&String, &Value)| {
        let up = usize::from(*level == "TRUST_PARENT");
        let folder = Path::new(folder).ancestors().nth(up).and_then(|it| it.canonicalize().ok());
        folder.is_some_and(|folder| agent.site.cwd.starts_with(folder))
    };
    let (_, level) =
        record.as_object()?.iter().filter(covers).max_by_key(|(folder, _)| folder.len())?;
    Some(level != "DO_NOT_TRUST")
}

/// Whether the settings rule out the mode that approves every ask.
pub(super) fn forbid_yolo(settings: &Value) -> bool {
    settings["security"]["disableYoloMode"] == true
        || settings["admin"]["secureModeEnabled"] == true
}
