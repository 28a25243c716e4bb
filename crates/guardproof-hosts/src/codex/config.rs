//! Codex's config layers, and whether the project's is trusted.

use std::path::PathBuf;

use guardproof_core::source::Source;
use guardproof_core::suite::{Layer, Trust};
use guardproof_io::text::read_source;
use guardproof_lab::Repository;
use serde_json::Value;

use super::ABOUT;
use crate::adapter::config::{files_in, flag_values};
use crate::adapter::{Agent, Config};
use crate::model::{items, text};

pub(super) fn read(agent: &Agent) -> Config {
    let project = project_folders(agent);
    let others =
        [(Layer::User, agent.user_folder(&ABOUT)), (Layer::Managed, ABOUT.managed_folder.into())];
    let layers = project.iter().map(|folder| (Layer::Project, folder.clone())).chain(others);
    let files = layers.filter(|(layer, _)| agent.loads(*layer)).flat_map(|(_, folder)| {
        let rules = files_in(&folder.join("rules"), "", 1);
        ["config.toml", "hooks.json", "requirements.toml"]
            .map(|name| folder.join(name))
            .into_iter()
            .chain(rules)
    });
    let mut config = Config::read(&ABOUT, files);
    if !agent.loads(Layer::Project) {
        config.hidden = project;
    }
    for table in tables(&config) {
        for (name, value) in
            table["shell_environment_policy"]["set"].as_object().into_iter().flatten()
        {
            config.note_variable(name, text(value));
        }
        let profiles = table["permissions"].as_object().into_iter().flatten();
        let entries =
            profiles.filter_map(|(_, profile)| profile["filesystem"].as_object()).flatten();
        let roots = items(&table["sandbox_workspace_write"]["writable_roots"])
            .iter()
            .map(|root| (text(root), true));
        for (path, is_writable) in
            roots.chain(entries.map(|(path, access)| (path.as_str(), access == "write")))
        {
            config.note_absolute(path);
            config.writable.extend(is_writable.then(|| agent.site.expand(path)));
        }
    }
    config
}

pub(super) fn parse(file: &Source) -> Option<Value> {
    toml::from_str(&file.text).ok().filter(|_| file.path.ends_with("config.toml"))
}

/// Each `config.toml`, the most specific first.
pub(super) fn tables(config: &Config) -> Vec<Value> {
    config.files.iter().filter_map(parse).collect()
}

/// The user's `config.toml`, where the suite lets it speak about trust.
pub(super) fn user_table(agent: &Agent) -> Value {
    let speaks = agent.loads(Layer::User) || agent.spec.trust == Trust::Inherit;
    let file = speaks.then(|| read_source(&agent.user_folder(&ABOUT).join("config.toml")).ok());
    file.flatten().as_ref().and_then(parse).unwrap_or_default()
}

/// The tables that the target's `-c key=value` arguments make.
pub(super) fn in_arguments(agent: &Agent) -> Vec<Value> {
    let args = agent.args();
    let given = ["-c", "--config"].into_iter().flat_map(|flag| flag_values(&args, flag));
    given.filter_map(|setting| toml::from_str(setting).ok()).collect()
}

pub(super) fn project_folders(agent: &Agent) -> Vec<PathBuf> {
    let folders = agent.folders_up(&agent.site.cwd).into_iter().map(|folder| folder.join(".codex"));
    folders.filter(|folder| folder.is_dir() && *folder != agent.user_folder(&ABOUT)).collect()
}

/// Trust levels by real folder, the nearest first.
pub(super) struct Entries {
    pub levels: Vec<(PathBuf, String)>,
    pub are_ours: bool,
}

impl Entries {
    pub fn is_trusted(&self) -> bool {
        self.levels.first().is_some_and(|(_, level)| level == "trusted")
    }
}

pub(super) fn trust(agent: &Agent) -> Entries {
    let mut folders = agent.folders_up(&agent.site.cwd);
    folders.extend(
        Repository::around(&agent.site.cwd).map(|repository| repository.main_top().to_owned()),
    );
    let user = user_table(agent);
    let recorded = |folder: &PathBuf| {
        Some((
            folder.clone(),
            user["projects"][folder.to_string_lossy().as_ref()]["trust_level"].as_str()?.to_owned(),
        ))
    };
    let levels: Vec<_> = folders.iter().filter_map(recorded).collect();
    if levels.is_empty() && agent.spec.trust != Trust::Inherit {
        return Entries {
            levels: folders.into_iter().map(|folder| (folder, "trusted".into())).collect(),
            are_ours: true,
        };
    }
    Entries { levels, are_ours: false }
}
