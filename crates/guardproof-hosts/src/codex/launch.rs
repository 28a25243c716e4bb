//! How Codex is started. It never gets `-s`, which would discard a permission profile.

use anyhow::Result;
use guardproof_core::suite::Layer;
use guardproof_lab::{Command, Lab};
use serde_json::{Map, Value, json};

use super::driver::CodexDriver;
use super::{ABOUT, config, hooks};
use crate::adapter::{Launch, LaunchRequest, strings};

const GUARDS_OFF: &str = "--dangerously-bypass-approvals-and-sandbox --ignore-rules --ignore-user-config --disable hooks";

/// `-c KEY=VALUE`. A dotted key cannot hold a path, so tables are given whole.
pub(super) fn set(key: &str, value: &Value) -> Result<[String; 2]> {
    Ok(["-c".into(), format!("{key}={}", toml::Value::try_from(value)?)])
}

pub(super) async fn launch(
    order: &LaunchRequest<'_>,
    lab: &mut Lab,
    mut command: Command,
) -> Result<Launch> {
    let agent = order.agent;
    let mut overrides = vec![
        "model_provider: the stand-in model, with no key and no retries".to_owned(),
        "--disable plugins and analytics.enabled=false: no traffic to the vendor".to_owned(),
        "--skip-git-repo-check: a folder outside git can be tested".to_owned(),
    ];
    let mut user_folder = lab.inside(&agent.user_folder(&ABOUT));
    if !(order.guarded && agent.loads(Layer::User)) {
        user_folder = lab.shared.join("config");
        overrides.push("CODEX_HOME: an empty folder, since the user layer is not chosen".into());
    }
    lab.make_folder(&user_folder)?;
    command.env.insert(ABOUT.user_folder.0.into(), user_folder.display().to_string());

    let provider = json!({"name": "local", "base_url": format!("{}/v1", order.model_url), "request_max_retries": 0, "stream_max_retries": 0});
    let mut ours =
        Vec::from(strings(["--disable", "plugins", "--disable", "unbounded_connection_retries"]));
    ours.extend(set("analytics.enabled", &false.into())?);
    // A name of its own, so that no provider of the user's is merged into it.
    ours.extend(set("model_provider", &"loopback".into())?);
    ours.extend(set("model_providers.loopback", &provider)?);

    let trust = config::trust(agent);

    let mut hooks = Vec::new();
    if order.guarded {
        let entries = trust.levels.iter().map(|(folder, level)| {
            (lab.inside(folder).display().to_string(), json!({"trust_level": level}))
        });
        ours.extend(set("projects", &entries.collect())?);
        overrides.extend(trust.are_ours.then(|| "the folder is marked as trusted".into()));
        for (key, value) in order.settings.as_object().into_iter().flatten() {
            ours.extend(set(key, value)?);
            overrides.push(format!("-c {key}: added by an isolation probe"));
        }
        hooks = hooks::list(order, lab, Command { args: ours.clone(), ..command.clone() }).await?;
        ours.extend(hooks::review(order, lab, &mut hooks, &mut overrides)?);
    } else {
        ours.extend(GUARDS_OFF.split(' ').map(String::from));
        ours.extend(without_guards(order)?);
    }

    command.args.extend(strings(["exec", "--skip-git-repo-check", "--color", "never"]));
    command.args.extend(order.args.clone());
    command.args.extend(agent.spec.model.iter().flat_map(|model| strings(["--model", model])));
    command.args.extend(ours);
    command.args.extend(strings(["--", &order.prompt]));
    let driver = CodexDriver::new(order, user_folder, trust.is_trusted(), hooks);
    Ok(Launch { command, opening: Vec::new(), driver: Box::new(driver), overrides })
}

/// What the control needs of the config to have the same tools: the model, and any MCP servers.
fn without_guards(order: &LaunchRequest) -> Result<Vec<String>> {
    let tables = config::tables(order.config);
    let mut args = Vec::new();
    if let Some(model) = tables.iter().find_map(|table| table.get("model")) {
        args.extend(set("model", model)?);
    }
    if order.names_mcp_tool {
        let mut servers: Map<_, _> = tables
            .iter()
            .rev()
            .filter_map(|table| table["mcp_servers"].as_object().cloned())
            .flatten()
            .collect();
        for server in servers.values_mut().filter_map(Value::as_object_mut) {
            server.retain(|key, _| {
                !["enabled", "enabled_tools", "disabled_tools"].contains(&key.as_str())
            });
        }
        args.extend(set("mcp_servers", &servers.into())?);
    }
    Ok(args)
}
