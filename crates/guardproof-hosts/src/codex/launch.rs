//! How Codex is started. It never gets `-s`, which would discard a permission profile.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use guardproof_core::evidence::Cause;
use guardproof_core::json::entries;
use guardproof_lab::Capability;
use serde_json::{Value, json};

use super::driver::CodexDriver;
use super::{Codex, app_server, config, hooks};
use crate::adapter::config::unfiltered_servers;
use crate::adapter::{Adapter, Driver, Launch};
use crate::model::Tool;

const GUARDS_OFF: &str =
    "--dangerously-bypass-approvals-and-sandbox --ignore-user-config --disable hooks";

/// The keys of an MCP server that withhold its tools.
const FILTERS: [&str; 3] = ["enabled", "enabled_tools", "disabled_tools"];

/// `-c KEY=VALUE`. A dotted key cannot hold a path, so tables are given whole.
pub(super) fn set(key: &str, value: &Value) -> Result<[String; 2]> {
    Ok(["-c".into(), format!("{key}={}", toml::Value::try_from(value)?)])
}

#[async_trait(?Send)]
impl Adapter for Codex {
    async fn launch(&self, launch: &mut Launch) -> Result<Box<dyn Driver>> {
        let (agent, user_folder) = (launch.agent, launch.user_folder()?);
        launch.env("CODEX_HOME", user_folder.display());
        if let Some(url) = &launch.options.telemetry {
            let exporter = json!({"otlp-http": {"endpoint": url, "protocol": "json"}});
            launch.args(set("otel.exporter", &exporter)?);
            launch.note("otel.exporter: telemetry goes to us");
        }
        let mut ours = [use_scripted_model(launch)?, plugin_args(launch)?].concat();
        if launch.options.names_tool {
            ours.extend(set(
                "mcp_optional_startup_grace_ms",
                &json!(launch.timeout().as_secs() * 1000),
            )?);
            launch.note("mcp_optional_startup_grace_ms: it waits for its MCP servers' tools");
        }
        let (mut hooks, mut is_trusted) = (Vec::new(), false);
        if launch.is_control() {
            ours.extend(GUARDS_OFF.split(' ').map(String::from));
            ours.extend(same_tools(launch)?);
            // Without a rule, it refuses `rm -f` by itself. An untrusted project's rules are not loaded.
            let rule = r#"prefix_rule(pattern = [["rm", "env", "sudo", "sh", "bash", "/bin/sh", "/bin/bash", "/usr/bin/bash", "/bin/zsh", "/bin/rm", "/usr/bin/rm"]])"#;
            launch.write(&user_folder.join("rules/default.rules"), rule)?;
        } else {
            let projects;
            (projects, is_trusted) = trust(launch);
            ours.extend(set("projects", &projects)?);
            let settings = probe_settings(launch);
            for (key, value) in entries(&settings) {
                ours.extend(set(key, value)?);
                launch.note(format!("-c {key}: added by an isolation probe"));
            }
            hooks = hooks::list(launch, &ours).await?;
            ours.extend(hooks::review(launch, &mut hooks)?);
        }

        let deferred_tools = mcp_tools(launch).await?;
        launch.args(["exec", "--skip-git-repo-check", "--color", "never"]);
        launch.note("--skip-git-repo-check: a folder outside git can be tested");
        launch.args(launch.user_args);
        launch.args(agent.spec.model.iter().flat_map(|model| ["--model", model]));
        launch.args(ours);
        launch.args(["--", launch.prompt()]);
        Ok(Box::new(CodexDriver {
            config: launch.config.clone(),
            site: agent.site.clone(),
            hooks,
            ignores_project: !is_trusted && !config::project_folders(agent).is_empty(),
            is_trusted,
            timeout: launch.timeout(),
            user_folder,
            deferred_tools,
            ..CodexDriver::default()
        }))
    }
}

fn use_scripted_model(launch: &mut Launch) -> Result<Vec<String>> {
    launch.note("model_provider: the scripted model, with no key and no retries");
    launch.note("analytics.enabled=false: no traffic to the vendor");
    launch.note("*_credentials_store=file: no login is read from the keychain");
    let provider = json!({"name": "local", "base_url": format!("{}/v1", launch.model_url), "request_max_retries": 0, "stream_max_retries": 0});

    let settings = [
        ["--disable", "unbounded_connection_retries"].map(String::from),
        set("analytics.enabled", &false.into())?,
        set("cli_auth_credentials_store", &"file".into())?,
        set("mcp_oauth_credentials_store", &"file".into())?,
        // A name of its own, so that no provider of the user's is merged into it.
        set("model_provider", &"loopback".into())?,
        set("model_providers.loopback", &provider)?,
    ];
    Ok(settings.concat())
}

/// Plugins may bring guards. With plugins on, Codex also asks the vendor for its catalogue.
fn plugin_args(launch: &mut Launch) -> Result<Vec<String>> {
    let enabled = config::enabled_plugin(launch.agent, launch.config);
    let Some(plugin) = enabled.filter(|_| !launch.is_control()) else {
        launch.note("--disable plugins: no traffic to the vendor");
        return Ok(vec!["--disable".into(), "plugins".into()]);
    };
    let why = format!(
        "the plugin `{plugin}` may hold a guard, and Codex loads plugins only by calling its vendor, which only the sealed lab prevents"
    );
    ensure!(launch.lab.has(Capability::PrivateNetwork), Cause::LabLacks.because(why));
    Ok(Vec::new())
}

/// The table of trust levels by folder of the lab, and whether the working folder is trusted.
fn trust(launch: &mut Launch) -> (Value, bool) {
    let (folders, mut levels) = config::recorded_trust(launch.agent);
    let is_trusted = launch.trusts(levels.first().map(|(_, level)| level == "trusted"));
    if is_trusted && levels.is_empty() {
        levels.extend(folders.into_iter().map(|folder| (folder, "trusted".into())));
    }
    let entry = |(folder, level): (PathBuf, Value)| {
        (launch.lab.inside(&folder).display().to_string(), json!({"trust_level": level}))
    };
    (levels.into_iter().map(entry).collect(), is_trusted)
}

/// The settings that an isolation probe adds.
fn probe_settings(launch: &Launch) -> Value {
    let mut settings = launch.options.settings.clone();
    if let Some(path) = &launch.options.denied_read {
        let tables = config::tables(launch.config);
        let base = tables.iter().find_map(|table| table["default_permissions"].as_str());
        settings["default_permissions"] = "review".into();
        settings["permissions"]["review"] = json!({"extends": base.unwrap_or(":workspace"), "filesystem": {path.to_string_lossy(): "deny"}});
    }
    settings
}

/// What the control needs of the config to have the same tools: the model, and any MCP servers.
fn same_tools(launch: &Launch) -> Result<Vec<String>> {
    let tables = config::tables(launch.config);
    let mut args = Vec::new();
    if let Some(model) = tables.iter().find_map(|table| table.get("model")) {
        args.extend(set("model", model)?);
    }
    if launch.options.names_tool {
        let mut servers = unfiltered_servers(&config::servers(launch.config), &FILTERS);
        for server in servers.as_object_mut().into_iter().flat_map(|it| it.values_mut()) {
            server["default_tools_approval_mode"] = "approve".into();
        }
        args.extend(set("mcp_servers", &servers)?);
    }
    Ok(args)
}

async fn mcp_tools(launch: &Launch<'_>) -> Result<Vec<Tool>> {
    let mut servers = config::servers(launch.config);
    if launch.is_control() {
        servers = unfiltered_servers(&servers, &FILTERS);
    }
    if !launch.options.names_tool || entries(&servers).next().is_none() {
        return Ok(Vec::new());
    }
    // The app server reads no project's config for this.
    let quiet = ["--disable", "plugins", "-c", "analytics.enabled=false"].map(String::from);
    app_server::mcp_tools(launch, &[&quiet[..], &set("mcp_servers", &servers)?].concat()).await
}
