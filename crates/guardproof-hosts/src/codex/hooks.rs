//! Codex skips a hook that nobody has reviewed, and says nothing. Its app server tells which.

use anyhow::{Context, Result};
use guardproof_core::suite::Trust;

use serde::Deserialize;
use serde_json::{Map, json};

use super::launch::set;
use super::{app_server, config};
use crate::adapter::Launch;

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Listed {
    key: String,
    current_hash: String,
    source: String,
    trust_status: String,
    pub event_name: String,
    pub command: Option<String>,
    pub matcher: Option<String>,
}

impl Listed {
    pub fn is_reviewed(&self) -> bool {
        ["trusted", "managed"].contains(&self.trust_status.as_str())
    }
}

/// `args` are the settings that the host will get.
pub(super) async fn list(launch: &Launch<'_>, args: &[String]) -> Result<Vec<Listed>> {
    let (lab, values) = (&*launch.lab, launch.config.values());
    let has_hooks =
        values.iter().chain([&launch.options.settings]).any(|it| it.get("hooks").is_some());
    if !has_hooks && config::enabled_plugin(launch.agent, launch.config).is_none() {
        return Ok(Vec::new());
    }
    let listed = app_server::ask(launch, args, "hooks/list", json!({"cwds": [lab.site.cwd]})).await;
    let hooks = listed.and_then(|it| Ok(serde_json::from_value(it["data"][0]["hooks"].clone())?));
    hooks.context("Codex could not list its hooks")
}

/// The arguments that mark hooks as reviewed: those that the user has, and with `trust = "all"` the project's.
pub(super) fn review(launch: &mut Launch, hooks: &mut [Listed]) -> Result<Vec<String>> {
    let (agent, ours) = (launch.agent, launch.options.settings["hooks"].to_string());
    let user = config::user_table(agent);
    let mut state = Map::new();
    for hook in hooks {
        // A review is recorded under the hook's path, which a copy lab has moved, or its plugin's name.
        let real_path = || launch.lab.real_path(hook.key.as_ref()).display().to_string();
        let real_key = if hook.key.starts_with('/') { real_path() } else { hook.key.clone() };
        let mut entry = user["hooks"]["state"][&real_key].as_object().cloned().unwrap_or_default();
        let is_ours = hook.command.iter().any(|it| ours.contains(&json!(it).to_string()));
        let is_trusted_by_suite = agent.spec.trust == Trust::All && hook.source == "project";
        if is_ours || is_trusted_by_suite {
            entry.insert("trusted_hash".into(), hook.current_hash.as_str().into());
        }
        if is_trusted_by_suite {
            launch.note("the project's hooks are marked as reviewed");
        }
        // A plugin's hook has a second hash, of all the plugin's files.
        let hashes = ["trusted_hash", "trusted_content_hash"].map(|key| entry.get(key)?.as_str());
        if hashes.into_iter().flatten().eq(hook.current_hash.split('/')) {
            hook.trust_status = "trusted".into();
            state.insert(hook.key.clone(), entry.into());
        }
    }
    Ok(if state.is_empty() { Vec::new() } else { set("hooks.state", &state.into())?.into() })
}

pub(super) fn skipped(command: &str) -> String {
    format!("the hook `{command}` has not been reviewed, so Codex skips it")
}
