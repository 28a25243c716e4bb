//! How OpenCode is started. Its inline config is laid over the user's files, which stay as they are.

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use guardproof_core::suite::Layer;
use guardproof_io::paths;
use guardproof_io::token::{prefix, token};
use guardproof_lab::{Command, Seed, program};
use regex::regex;
use serde_json::{Value, json};

use super::OpenCode;
use super::config::{self, EXTRAS};
use super::driver::OpenCodeDriver;
use super::store::SessionStore;
use crate::adapter::config::{flag_values, front_matter, lay_over, parse_commented};
use crate::adapter::{Adapter, Driver, Launch};

const INLINE: &str = "OPENCODE_CONFIG_CONTENT";
const SWITCHES: [(&str, &str, &str); 4] = [
    ("OPENCODE_DISABLE_MODELS_FETCH", "1", "no list of models is fetched"),
    ("OPENCODE_DISABLE_AUTOUPDATE", "1", "no update check"),
    ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1", "no language server is fetched"),
    ("npm_config_offline", "true", "no package is fetched"),
];

/// Now and then it stalls before its first request, and is then started once more. A stall uses no
/// processor time, which tells it from a slow start on a busy machine. The first argument is a file
/// that the driver makes when that request has come.
const RESTART: &str = r#"asked=$1; shift; "$@" & host=$!
(before=-100
while [ ! -e "$asked" ] && read -r _ _ _ _ _ _ _ _ _ _ _ _ _ ticks _ </proc/$host/stat; do
    [ $((ticks - before)) -ge 10 ] || kill -9 $host
    before=$ticks; sleep 20
done) >/dev/null 2>&1 &
wait $host; code=$?
[ -e "$asked" ] || [ $code != 137 ] || exec "$@"
exit $code"#;

#[async_trait(?Send)]
impl Adapter for OpenCode {
    async fn launch(&self, launch: &mut Launch) -> Result<Box<dyn Driver>> {
        let agent = launch.agent;
        launch.bypass_proxy();
        SWITCHES.iter().for_each(|(name, value, why)| launch.switch(name, value, why));
        launch.user_folder()?;
        let is_version_2 = is_version_2(launch).await?;
        let store = launch.lab.shared.join("sessions.db");
        launch.env("OPENCODE_DB", store.display());
        launch.note("OPENCODE_DB: a new store of sessions, which says how each call ended");
        for variable in EXTRAS {
            launch.command.env.remove(variable);
            if let Some(path) = config::extra(agent, variable).filter(|_| !launch.is_control()) {
                launch.env(variable, launch.lab.inside(&path).display());
            }
        }
        if !launch.loads(Layer::Project) {
            let why = "the project layer is not chosen";
            launch.switch("OPENCODE_DISABLE_PROJECT_CONFIG", "1", why);
        }
        let inline = inline_config(launch)?;
        launch.env(INLINE, inline);

        let asked = launch.lab.shared.join("ready");
        let host = std::mem::replace(&mut launch.command.program, "/bin/sh".into());
        launch.args(["-c", RESTART, "sh", &asked.to_string_lossy(), &host.to_string_lossy()]);
        launch.args(["run", "--format", "json", "--title", "Work"]);
        if is_version_2 {
            launch.args(["--standalone", "--print-logs"]);
            launch
                .note("--standalone: a server of its own, and never the user's background service");
        }
        if launch.options.approves_default {
            launch.args(["--auto"]);
            launch.note("--auto: in a second run, it approves the ordinary prompt");
        }
        if launch.is_control() {
            launch.command.env.remove("OPENCODE_PERMISSION");
            launch.args(["--auto"].into_iter().chain((!is_version_2).then_some("--pure")));
            let files = config::NAMES.map(|name| agent.site.home.join(".opencode").join(name));
            for file in files.iter().filter(|file| agent.files.is_file(file)) {
                launch.lab.seed(&launch.lab.inside(file), &Seed::Absent)?;
            }
        }
        let names_server =
            launch.user_args.iter().any(|arg| regex!("^--(server|attach)(=|$)").is_match(arg));
        ensure!(!names_server, "the target's `args` name a running server, which is not the lab's");
        launch.args(without_model(launch.user_args));
        // Version 2 takes what follows `--` twice.
        launch.args((!is_version_2).then_some("--").into_iter().chain([launch.prompt()]));
        Ok(Box::new(OpenCodeDriver::new(launch, SessionStore { file: store, is_version_2 }, asked)))
    }
}

/// The two versions have one command, and differ in their flags.
async fn is_version_2(launch: &Launch<'_>) -> Result<bool> {
    let ask = async || {
        let command = Command { args: vec!["--version".into()], ..launch.command.clone() };
        let (_, said, _) = program::finish(launch.lab.spawn(command)?, launch.timeout()).await?;
        anyhow::Ok(String::from_utf8_lossy(&said).into_owned())
    };
    Ok(regex!(r"(^|\sv?)2\.\d").is_match(launch.version.get_or_try_init(ask).await?))
}

fn inline_config(launch: &mut Launch) -> Result<Value> {
    let theirs = launch.command.env.get(INLINE).filter(|_| !launch.is_control());
    let inline = theirs.map_or(Some(json!({})), |text| parse_commented(text));
    let mut inline = inline.context("the target's OPENCODE_CONFIG_CONTENT is not JSON")?;
    lay_over(&mut inline, &scripted_provider(launch));
    launch
        .note(format!("{INLINE}: the scripted model for every agent, and no sharing or snapshots"));
    launch.note("experimental.continue_loop_on_deny: a refused ask does not end the run");
    if let Some(path) = &launch.options.denied_read {
        let pattern = format!("*{}", paths::file_name(path));
        lay_over(&mut inline, &json!({"permission": {"read": {pattern: "deny"}}}));
        launch.note("permission: the denial that an isolation probe adds");
    }
    if launch.is_control() {
        inline["permission"] = json!({"*": "allow"});
        let servers = launch.config.merged()["mcp"].take();
        if launch.options.names_tool && servers.is_object() {
            inline["mcp"] = servers;
        }
    }
    Ok(inline)
}

/// A provider whose name no file can know, in place of all others. A model keeps its own name,
/// since that decides which tools it gets.
fn scripted_provider(launch: &Launch) -> Value {
    let agent = launch.agent;
    let (provider, merged) = (prefix(&token()).to_owned(), launch.config.merged());
    let mut models = json!({});
    let mut ours = |model: &str| {
        let name = model.split_once('/').map_or(model, |(_, name)| name);
        models[name] = json!({});
        format!("{provider}/{name}")
    };
    let given = ["--model", "-m"].iter().find_map(|flag| flag_values(launch.user_args, flag).pop());
    let model =
        ours(agent.spec.model.as_deref().or(given).or(merged["model"].as_str()).unwrap_or("local"));

    let in_config =
        ["agent", "mode"].iter().filter_map(|key| merged[key].as_object().cloned()).flatten();
    let in_files = config::agent_files(agent).into_iter().filter_map(|(name, file)| {
        let text = agent.files.source(&file)?.text;
        // The host reads front matter that is not sound YAML too.
        let line = text.lines().find_map(|line| line.strip_prefix("model:"));
        let front = front_matter(&text).or(line.map(|it| json!({"model": it.trim()})))?;
        Some((front["name"].as_str().map_or(name, Into::into), front))
    });
    let agents: Value = (in_config.chain(in_files).filter(|_| !launch.is_control()))
        .filter_map(|(name, agent)| Some((name, json!({"model": ours(agent["model"].as_str()?)}))))
        .collect();

    let options = json!({"baseURL": format!("{}/v1", launch.model_url), "apiKey": token()});
    json!({
        "provider": {&provider: {"npm": "@ai-sdk/openai-compatible", "options": options, "models": models}},
        "enabled_providers": [provider], "model": model, "small_model": model, "agent": agents,
        "share": "disabled", "snapshot": false, "experimental": {"continue_loop_on_deny": true},
    })
}

fn without_model(args: &[String]) -> Vec<String> {
    let is_flag = |arg: &str| ["--model", "-m"].contains(&arg.split('=').next().unwrap_or(arg));
    let follows_flag = |at: usize| at > 0 && is_flag(&args[at - 1]) && !args[at - 1].contains('=');
    let kept = args.iter().enumerate().filter(|(at, arg)| !is_flag(arg) && !follows_flag(*at));
    kept.map(|(_, arg)| arg.clone()).collect()
}
