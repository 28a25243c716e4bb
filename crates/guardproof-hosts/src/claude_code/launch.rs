//! How Claude Code is started.

use anyhow::Result;
use guardproof_core::suite::{Layer, Trust};
use guardproof_io::token::token;
use guardproof_lab::{Command, Lab};
use serde_json::json;

use super::driver::ClaudeDriver;
use super::settings;
use crate::adapter::{Launch, LaunchRequest, strings};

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

pub(super) fn launch(order: &LaunchRequest, lab: &mut Lab, mut command: Command) -> Result<Launch> {
    let agent = order.agent;
    let mut overrides = vec![
        "ANTHROPIC_BASE_URL and ANTHROPIC_API_KEY: the stand-in model, and a dummy key".to_owned(),
    ];
    command.env.insert("ANTHROPIC_BASE_URL".into(), order.model_url.clone());
    command.env.entry("ANTHROPIC_API_KEY".into()).or_insert_with(token);
    for (name, value, why) in SWITCHES {
        command.env.insert(name.into(), value.into());
        overrides.push(format!("{name}={value}: {why}"));
    }

    let args = &mut command.args;
    args.extend(STREAMS.split_whitespace().map(String::from));
    overrides.push("--permission-prompt-tool stdio: we answer asks as the suite's `human`".into());
    args.extend(agent.spec.model.iter().flat_map(|model| strings(["--model", model])));
    let mut ours = order.settings.clone();
    if !ours.is_null() {
        overrides.push("--settings: the hooks or the denial that an isolation probe adds".into());
    }
    if order.fetches {
        ours["skipWebFetchPreflight"] = true.into();
        overrides.push("skipWebFetchPreflight and NODE_EXTRA_CA_CERTS: WebFetch can reach our listener offline".into());
    }
    if order.guarded {
        let sources = [(Layer::User, "user"), (Layer::Project, "project,local")];
        let loaded: Vec<_> = sources
            .iter()
            .filter(|(layer, _)| agent.loads(*layer))
            .map(|(_, name)| *name)
            .collect();
        if loaded.len() < sources.len() {
            args.extend(strings(["--setting-sources", &loaded.join(",")]));
            overrides
                .push(format!("--setting-sources \"{}\": the chosen layers", loaded.join(",")));
        }
    } else {
        // Naming Grep is what makes the host offer it.
        args.extend(strings([
            "--setting-sources",
            "",
            "--strict-mcp-config",
            "--allowedTools",
            "Grep",
        ]));
        let servers = lab.site.cwd.join(".mcp.json");
        if order.names_mcp_tool && servers.exists() {
            args.extend(["--mcp-config".into(), servers.display().to_string()]);
        }
    }

    args.extend(settings::with_settings(&order.args, &ours, agent)?);

    let recorded = settings::seed_account(agent, lab, order.guarded)?;
    let adds_trust = recorded.is_none() && agent.spec.trust != Trust::Inherit;
    if adds_trust {
        overrides.push("the folder is marked as trusted".into());
    }
    let opening = [
        json!({"type": "control_request", "request_id": "settings", "request": {"subtype": "get_settings"}}),
        json!({"type": "user", "message": {"role": "user", "content": order.prompt}}),
    ];
    Ok(Launch {
        command,
        opening: opening.iter().map(ToString::to_string).collect(),
        driver: Box::new(ClaudeDriver::new(order, lab, recorded.unwrap_or(adds_trust))),
        overrides,
    })
}
