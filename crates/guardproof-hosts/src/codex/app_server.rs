//! Codex's app server, which tells what `codex exec` does not.

use anyhow::{Context, Result, bail};
use guardproof_core::json::{entries, items, text};
use guardproof_lab::{Command, program};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::adapter::Launch;
use crate::model::Tool;

/// The result of one request. `args` are the settings that the host will get.
pub(super) async fn ask(
    launch: &Launch<'_>,
    args: &[String],
    method: &str,
    params: Value,
) -> Result<Value> {
    let command =
        Command { args: [&["app-server".into()], args].concat(), ..launch.command.clone() };
    let asking = async {
        let mut server = launch.lab.spawn(command)?;
        for request in [
            json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "cli", "version": "1"}}}),
            json!({"method": "initialized"}),
            json!({"id": 2, "method": method, "params": params}),
        ] {
            server.stdin.write_all(format!("{request}\n").as_bytes()).await?;
        }
        let mut lines = BufReader::new(&mut server.stdout).lines();
        while let Some(line) = lines.next_line().await? {
            let mut answer: Value = serde_json::from_str(&line).unwrap_or_default();
            if answer["id"] == 2 {
                // Its layers must be free again before the host mounts them.
                program::finish(server, launch.timeout()).await?;
                return Ok(answer["result"].take());
            }
        }
        bail!("it gave no answer: {}", program::finish(server, launch.timeout()).await?.2.trim())
    };
    tokio::time::timeout(launch.timeout(), asking).await?
}

/// No request lists them: the model is left to search for them.
pub(super) async fn mcp_tools(launch: &Launch<'_>, args: &[String]) -> Result<Vec<Tool>> {
    let listed = ask(launch, args, "mcpServerStatus/list", json!({})).await;
    let listed = listed.context("Codex could not list its MCP tools")?;
    let plain = |name: &Value| regex::regex!(r"\W").replace_all(text(name), "_").into_owned();
    let of_server = |server: &Value| {
        let namespace = format!("mcp__{}", plain(&server["name"]));
        let tool = |(_, it): (_, &Value)| Tool {
            schema: Some(it["inputSchema"].clone()),
            ..Tool::unlisted(&plain(&it["name"]), Some(&namespace))
        };
        entries(&server["tools"]).map(tool).collect::<Vec<_>>()
    };
    Ok(items(&listed["data"]).iter().flat_map(of_server).collect())
}
