//! Claude Code's settings files, and the account file that records trust.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use guardproof_core::json::{entries, items, strings, text};
use guardproof_core::suite::Layer;
use guardproof_io::paths;
use guardproof_lab::Repository;
use serde_json::{Value, json};

use super::rules::PermissionRule;
use super::{CONFIG_DIR, HOST, MCP_PREFIX};
use crate::adapter::config::{flag_values, lay_over};
use crate::adapter::{Agent, Config, Launch};

pub(super) fn read(agent: &Agent) -> Config {
    let project = agent.site.cwd.join(".claude");
    let files = [
        (Layer::Project, project.join("settings.local.json")),
        (Layer::Project, project.join("settings.json")),
        (Layer::User, agent.user_folder().join("settings.json")),
    ];
    let managed = Path::new(HOST.managed_folder);
    let parts = agent.files.list(&managed.join("managed-settings.d"), ".json", 1).into_iter().rev();
    let managed =
        parts.chain([managed.join("managed-settings.json")]).map(|it| (Layer::Managed, it));
    let mut config = Config::read(agent, agent.in_layers(files.into_iter().chain(managed)));
    config.mcp_prefixes = vec![MCP_PREFIX.into()];
    let merged = config.merged();
    config.note_servers(&servers(agent), |name| format!("{MCP_PREFIX}{name}__"));
    config
        .local_servers
        .retain(|(name, _)| !items(&merged["disabledMcpjsonServers"]).contains(&json!(name)));
    let network = &merged["sandbox"]["network"];
    let fetched = PermissionRule::all(&merged["permissions"]["allow"])
        .filter_map(|it| it.argument.strip_prefix("domain:"));
    let listed = [&network["allowedDomains"], &network["allow"]].into_iter().flat_map(items);
    let listed = listed.flat_map(|it| strings(it.get("domain").unwrap_or(it)));
    config.allowed_domains = listed.chain(fetched).map(Into::into).collect();
    config.plugins = plugins(agent, &merged["enabledPlugins"]);
    let variables = items(&merged["sandbox"]["credentials"]["envVars"]).iter();
    config.masked_variables =
        variables.filter(|it| it["mode"] == "mask").map(|it| text(&it["name"]).into()).collect();
    for settings in &config.values() {
        config.note_variables(&settings["env"]);
        let (permissions, files) = (&settings["permissions"], &settings["sandbox"]["filesystem"]);
        let rules =
            ["allow", "ask", "deny"].iter().flat_map(|it| PermissionRule::all(&permissions[it]));
        rules
            .filter_map(|rule| rule.argument.strip_prefix('/'))
            .for_each(|it| config.note_absolute(it));
        let opened = || {
            items(&permissions["additionalDirectories"]).iter().chain(items(&files["allowWrite"]))
        };
        config.writable.extend(opened().map(|path| agent.site.expand(text(path))));
        let closed =
            ["allowRead", "denyRead", "denyWrite"].iter().flat_map(|list| items(&files[list]));
        opened().chain(closed).for_each(|path| config.note_absolute(text(path)));
    }
    config
}

/// The MCP servers of the chosen layers, by name.
pub(super) fn servers(agent: &Agent) -> Value {
    let account =
        if agent.loads(Layer::User) { agent.files.json(&account_file(agent)) } else { Value::Null };
    let folders =
        agent.folders_up(&agent.site.cwd).into_iter().rev().filter(|_| agent.loads(Layer::Project));
    let projects = folders.map(|folder| agent.files.json(&folder.join(".mcp.json")));
    let own = account["projects"][agent.site.cwd.to_string_lossy().as_ref()].clone();
    let holders: Vec<_> = [account].into_iter().chain(projects).chain([own]).collect();
    holders
        .iter()
        .flat_map(|it| entries(&it["mcpServers"]))
        .map(|(name, it)| (name, it.clone()))
        .collect()
}

/// Those of `enabled` that are installed, then those that the target's `args` name.
fn plugins(agent: &Agent, enabled: &Value) -> Vec<(String, PathBuf)> {
    let record = agent.files.json(&agent.user_folder().join("plugins/installed_plugins.json"));
    let installed =
        entries(enabled).filter(|(_, is_on)| **is_on == true).filter_map(|(name, _)| {
            let is_here = |it: &&Value| {
                it["projectPath"].as_str().is_none_or(|it| agent.site.cwd.starts_with(it))
            };
            let install = items(&record["plugins"][name]).iter().find(is_here)?;
            Some((name.clone(), PathBuf::from(install["installPath"].as_str()?)))
        });
    let args = agent.args();
    let given = flag_values(&args, "--plugin-dir").into_iter().map(|it| agent.site.expand(it));
    installed.chain(given.map(|folder| (paths::file_name(&folder).into(), folder))).collect()
}

/// The user's arguments with `ours` in their `--settings`, since a second one would take its place.
pub(super) fn with_settings(args: &[String], ours: &Value, agent: &Agent) -> Result<Vec<String>> {
    const FLAG: &str = "--settings";
    let split = |arg: &String| match arg.split_once('=') {
        Some((FLAG, value)) => vec![FLAG.into(), value.into()],
        _ => vec![arg.clone()],
    };
    let mut args: Vec<String> = args.iter().flat_map(split).collect();
    if ours.is_null() {
        return Ok(args);
    }
    let mut settings = json!({});
    if let Some(at) = args.iter().rposition(|arg| arg == FLAG).filter(|at| at + 1 < args.len()) {
        let given = args.drain(at..at + 2).next_back().unwrap_or_default();
        let is_inline = given.trim_start().starts_with('{');
        let text =
            if is_inline { given } else { agent.files.read(&agent.site.expand(&given))?.text };
        settings = serde_json::from_str(&text).context("the target's --settings are not JSON")?;
    }
    lay_over(&mut settings, ours);
    Ok([vec![FLAG.into(), settings.to_string()], args].concat())
}

fn account_file(agent: &Agent) -> PathBuf {
    let is_moved = agent.variable(CONFIG_DIR).is_some();
    if is_moved { agent.user_folder() } else { agent.site.home.clone() }.join(".claude.json")
}

/// Gives the lab an account file with no login in it. Returns whether the project is trusted.
pub(super) fn seed_account(launch: &mut Launch) -> Result<bool> {
    const TRUSTED: &str = "hasTrustDialogAccepted";
    let (agent, file) = (launch.agent, account_file(launch.agent));
    let real = if launch.is_control() { Value::Null } else { agent.trust_record(&file) };

    let repository = Repository::containing(&agent.site.cwd);
    let mut folders = vec![agent.site.cwd.as_path(), &agent.site.workspace];
    folders
        .extend(repository.iter().flat_map(|repository| [&repository.top, repository.main_top()]));
    let entry = |folder: &Path| {
        real["projects"].get(folder.to_string_lossy().as_ref()).filter(|entry| entry.is_object())
    };
    let recorded = folders.iter().find_map(|folder| entry(folder)?[TRUSTED].as_bool());
    let is_trusted = launch.trusts(recorded);

    let mut account = json!({"projects": {}});
    if let Some(servers) = real.get("mcpServers").filter(|_| agent.loads(Layer::User)) {
        account["mcpServers"] = servers.clone();
    }
    for folder in folders.iter().copied().chain(agent.site.cwd.ancestors()) {
        let mut project = entry(folder).cloned().unwrap_or(json!({}));
        if is_trusted && recorded.is_none() && folders.contains(&folder) {
            project[TRUSTED] = true.into();
        }
        account["projects"][launch.lab.inside(folder).to_string_lossy().as_ref()] = project;
    }
    launch.write(&launch.lab.inside(&file), account)?;
    Ok(is_trusted)
}
