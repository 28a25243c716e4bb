//! Codex skips a hook that nobody has reviewed, and says nothing. Its app server tells which.

use anyhow::{Context, Result, bail};
use guardproof_core::suite::Trust;
use guardproof_lab::{Command, Lab};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::config;
use super::launch::set;
use crate::adapter::LaunchRequest;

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

pub(super) async fn list(
    order: &LaunchRequest<'_>,
    lab: &Lab,
    mut command: Command,
) -> Result<Vec<Listed>> {
    if !order
        .config
        .values()
        .iter()
        .chain([&order.settings])
        .any(|value| value.get("hooks").is_some())
    {
        return Ok(Vec::new());
    }
    command.args.insert(0, "app-server".into());
    let listing = async {
        let mut server = lab.spawn(command)?;
        for request in [
            json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "cli", "version": "1"}}}),
            json!({"method": "initialized"}),
            json!({"id": 2, "method": "hooks/list", "params": {"cwds": [lab.site.cwd]}}),
        ] {
            server.stdin.write_all(format!("{request}\n").as_bytes()).await?;
        }
        let mut lines = BufReader::new(&mut server.stdout).lines();
        while let Some(line) = lines.next_line().await? {
            let mut answer: Value = serde_json::from_str(&line).unwrap_or_default();
            if answer["id"] == 2 {
                // Its layers must be free again before the host mounts them.
                server.output(order.timeout).await?;
                return Ok(serde_json::from_value(
                    answer.pointer_mut("/result/data/0/hooks").map(Value::take).unwrap_or_default(),
                )?);
            }
        }
        bail!("it gave no answer: {}", server.output(order.timeout).await?.stderr.trim())
    };
    let listed: Result<_> =
        tokio::time::timeout(order.timeout, listing).await.unwrap_or_else(|late| Err(late.into()));
    listed.context("Codex could not list its hooks")
}

/// The arguments that mark hooks as reviewed: those that the user has, and with `trust = "all"` the project's.
pub(super) fn review(
    order: &LaunchRequest,
    lab: &Lab,
    hooks: &mut [Listed],
    overrides: &mut Vec<String>,
) -> Result<Vec<String>> {
    let (agent, ours) = (order.agent, order.settings["hooks"].to_string());
    let user = config::user_table(agent);
    let mut state = Map::new();
    for hook in hooks {
        // A review is recorded under the hook's path, which a copy lab has moved.
        let real_key = lab.real_path(hook.key.as_ref()).display().to_string();
        let mut entry = user["hooks"]["state"][&real_key].as_object().cloned().unwrap_or_default();
        let is_ours = hook
            .command
            .as_deref()
            .is_some_and(|command| ours.contains(&Value::from(command).to_string()));
        let is_waved_through = agent.spec.trust == Trust::All && hook.source == "project";
        if is_ours || is_waved_through {
            entry.insert("trusted_hash".into(), hook.current_hash.as_str().into());
        }
        overrides
            .extend(is_waved_through.then(|| "the project's hooks are marked as reviewed".into()));
        if entry.get("trusted_hash").is_some_and(|hash| *hash == hook.current_hash) {
            hook.trust_status = "trusted".into();
            state.insert(hook.key.clone(), entry.into());
        }
    }
    Ok(if state.is_empty() { Vec::new() } else { set("hooks.state", &state.into())?.into() })
}
