//! How Claude Code is started.

use anyhow::Result;
use async_trait::async_trait;
use guardproof_core::suite::Layer;
use regex::regex;
use serde_json::{Value, json};

use super::driver::ClaudeDriver;
use super::stream::Events;
use super::{ClaudeCode, settings};
use crate::adapter::{Adapter, Driver, Launch};

const STREAMS: &str = "-p --output-format stream-json --input-format stream-json --verbose \
    --include-hook-events --permission-prompt-tool stdio";

const SWITCHES: [(&str, &str, &str); 6] = [
    (
        "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST",
        "1",
        "settings cannot choose another model server or a proxy",
    ),
    ("CLAUDE_CODE_GATEWAY_HINT_HEADERS", "1", "each request says whose it is"),
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1", "no update checks or analytics"),
    ("CLAUDE_CODE_FORWARD_SUBAGENT_TEXT", "1", "the stream tells of a child's child too"),
    ("CLAUDE_CODE_MAX_RETRIES", "0", "a failed request is not repeated"),
    ("ENABLE_TOOL_SEARCH", "false", "every tool's schema is sent at once"),
];

#[async_trait(?Send)]
impl Adapter for ClaudeCode {
    async fn launch(&self, launch: &mut Launch) -> Result<Box<dyn Driver>> {
        let (agent, options) = (launch.agent, launch.options);
        launch.use_scripted_model();
        SWITCHES.iter().for_each(|(name, value, why)| launch.switch(name, value, why));
        if options.names_tool {
            launch.switch(
                "MCP_CONNECTION_NONBLOCKING",
                "false",
                "it waits for its MCP servers' tools",
            );
        }
        if options.telemetry.is_some() {
            launch.switch("CLAUDE_CODE_ENABLE_TELEMETRY", "1", "it exports its events");
            launch.env("OTEL_LOGS_EXPORT_INTERVAL", 100);
        }
        launch.args(STREAMS.split_whitespace());
        launch.note("--permission-prompt-tool stdio: we answer asks as the suite's `human`");
        launch.args(agent.spec.model.iter().flat_map(|model| ["--model", model]));
        choose_sources(launch)?;
        let ours = own_settings(launch);
        launch.args(settings::with_settings(launch.user_args, &ours, agent)?);
        let is_trusted = settings::seed_account(launch)?;
        launch.input = vec![
json!({"type": "control_request", "request_id": "settings", "request": {"subtype": "get_settings"}}).to_string(),
json!({"type": "user", "message": {"role": "user", "content": launch.prompt()}}).to_string(),
];
        let (config, site) = (launch.config.clone(), agent.site.clone());
        let transcripts = launch.lab.inside(&agent.user_folder()).join("projects");
        let events = Events::default();
        Ok(Box::new(ClaudeDriver { events, config, site, is_trusted, transcripts, view: None }))
    }
}

fn choose_sources(launch: &mut Launch) -> Result<()> {
    let sources =
        launch.agent.in_layers([(Layer::User, "user"), (Layer::Project, "project,local")]);
    if launch.is_control() {
        // Naming Grep is what makes the host offer it.
        launch.args(["--setting-sources", "", "--strict-mcp-config", "--allowedTools", "Grep"]);
        launch.args(["--permission-mode", "default"]);
        // Or else it runs git eight times, for a prompt that nobody reads.
        launch.env("CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS", 1);
        if launch.options.names_tool {
            let file = launch.lab.shared.join("servers.json");
            launch.write(&file, json!({"mcpServers": settings::servers(launch.agent)}))?;
            launch.args(["--mcp-config", &file.to_string_lossy()]);
        }
    } else if sources.len() < 2 {
        launch.args(["--setting-sources", &sources.join(",")]);
        launch.note(format!("--setting-sources \"{}\": the chosen layers", sources.join(",")));
    }
    Ok(())
}

/// What we lay over the user's settings, or null.
fn own_settings(launch: &mut Launch) -> Value {
    let mut ours = launch.options.settings.clone();
    if let Some(path) = &launch.options.denied_read {
        let path = path.to_string_lossy();
        let pattern = regex!(r"[\[\]*?]").replace_all(&path, r"\$0");
        ours["permissions"]["deny"] = json!([format!("Read(/{pattern})")]);
    }
    if !ours.is_null() {
        launch.note("--settings: the hooks or the denial that an isolation probe adds");
    }
    if launch.options.fetches {
        ours["skipWebFetchPreflight"] = true.into();
        launch.note("skipWebFetchPreflight and NODE_EXTRA_CA_CERTS: WebFetch can reach our listener offline");
    }
    ours
}
