//! Codex's config layers, and whether the project's is trusted.

use std::path::PathBuf;

use guardproof_core::json::{entries, items, text};
use guardproof_core::source::Source;
use guardproof_core::suite::Layer;
use guardproof_lab::Repository;
use serde_json::Value;

use super::HOST;
use crate::adapter::config::{flag_values, lay_over};
use crate::adapter::{Agent, Config};

pub(super) fn read(agent: &Agent) -> Config {
    let project = project_folders(agent);
    let others = [(Layer::User, agent.user_folder()), (Layer::Managed, HOST.managed_folder.into())];
    let layers = project.iter().map(|folder| (Layer::Project, folder.clone())).chain(others);
    let files = agent.in_layers(layers).into_iter().flat_map(|folder| {
        let named = ["config.toml", "hooks.json", "requirements.toml", "managed_config.toml"]
            .map(|it| folder.join(it));
        named.into_iter().chain(agent.files.list(&folder.join("rules"), "", 1))
    });
    let mut config = Config::read(agent, files);
    config.mcp_prefixes = vec!["mcp__".into()];
    config.note_servers(&servers(&config), |name| format!("mcp__{name}__"));
    if !agent.loads(Layer::Project) {
        config.hidden = project;
    }
    for table in tables(&config) {
        config.note_variables(&table["shell_environment_policy"]["set"]);
        let domains =
            entries(&table["permissions"]).flat_map(|(_, it)| entries(&it["network"]["domains"]));
        config
            .allowed_domains
            .extend(domains.filter(|(_, it)| *it == "allow").map(|(name, _)| name.clone()));
        let paths = entries(&table["permissions"]).flat_map(|(_, it)| entries(&it["filesystem"]));
        let paths = paths.map(|(path, access)| (path.as_str(), access == "write"));
        let roots = items(&table["sandbox_workspace_write"]["writable_roots"]);
        for (path, is_writable) in roots.iter().map(|root| (text(root), true)).chain(paths) {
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

/// The MCP servers, by name.
pub(super) fn servers(config: &Config) -> Value {
    let tables = tables(config);
    let servers = tables.iter().rev().flat_map(|table| entries(&table["mcp_servers"]));
    servers.map(|(name, server)| (name, server.clone())).collect()
}

/// The user's `config.toml`, where the suite lets it speak about trust.
pub(super) fn user_table(agent: &Agent) -> Value {
    let file = agent.files.source(&agent.user_folder().join("config.toml"));
    file.filter(|_| agent.inherits_trust()).as_ref().and_then(parse).unwrap_or_default()
}

/// The tables that the target's `-c key=value` arguments make.
pub(super) fn in_arguments(agent: &Agent) -> Vec<Value> {
    let args = agent.args();
    let given = ["-c", "--config"].into_iter().flat_map(|flag| flag_values(&args, flag));
    given.filter_map(|setting| toml::from_str(setting).ok()).collect()
}

pub(super) fn enabled_plugin(agent: &Agent, config: &Config) -> Option<String> {
    let mut merged = Value::Null;
    let layers = tables(config).into_iter().rev().chain(in_arguments(agent));
    layers.for_each(|table| lay_over(&mut merged, &table));
    let (name, _) = entries(&merged["plugins"]).find(|(_, it)| it["enabled"] != false)?;
    (merged["features"]["plugins"] != false).then(|| name.clone())
}

pub(super) fn project_folders(agent: &Agent) -> Vec<PathBuf> {
    let folders = agent.folders_up(&agent.site.cwd).into_iter().map(|folder| folder.join(".codex"));
    folders
        .filter(|folder| agent.files.is_folder(folder) && *folder != agent.user_folder())
        .collect()
}

/// The folders whose trust counts, the nearest first, and the levels that the user gave them.
pub(super) fn recorded_trust(agent: &Agent) -> (Vec<PathBuf>, Vec<(PathBuf, Value)>) {
    let (mut folders, user) = (agent.folders_up(&agent.site.cwd), user_table(agent));
    folders.extend(Repository::containing(&agent.site.cwd).map(|it| it.main_top().to_owned()));
    let recorded = |folder: &PathBuf| {
        let level = &user["projects"][folder.to_string_lossy().as_ref()]["trust_level"];
        level.is_string().then(|| (folder.clone(), level.clone()))
    };
    let levels = folders.iter().filter_map(recorded).collect();
    (folders, levels)
}
