//! How OpenCode is started. Its inline config is laid over the user's files, which stay as they are.

use anyhow::{Context, Result};
use guardproof_core::suite::Layer;
use guardproof_io::text::read_source;
use guardproof_io::token::{prefix, token};
use guardproof_lab::{Command, Lab, Seed};
use serde_json::{Value, json};

use super::config::{self, EXTRAS};
use super::driver::OpenCodeDriver;
use super::store::Store;
use crate::adapter::config::{flag_values, front_matter, lay_over, parse_commented};
use crate::adapter::{Launch, LaunchRequest, strings, switch};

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

pub(super) fn launch(order: &LaunchRequest, lab: &mut Lab, mut command: Command) -> Result<Launch> {
    let mut overrides = vec![
        format!("{INLINE}: the stand-in model for every agent, and no sharing or snapshots"),
        "experimental.continue_loop_on_deny: a refused ask does not end the run".to_owned(),
        "OPENCODE_DB: a new store of sessions, which says how each call ended".to_owned(),
    ];
    overrides.extend(switch(&mut command, &SWITCHES));
    order.user_folder(lab, &mut command, &mut overrides)?;
    let store = Store::new(lab.shared.join("sessions.db"));
    command.env.insert("OPENCODE_DB".into(), store.path().display().to_string());
    for variable in EXTRAS {
        command.env.remove(variable);
        let path = config::extra(order.agent, variable).filter(|_| order.guarded);
        command
            .env
            .extend(path.map(|path| (variable.into(), lab.inside(&path).display().to_string())));
    }
    if !order.loads(Layer::Project) {
        let unloaded = ("OPENCODE_DISABLE_PROJECT_CONFIG", "1", "the project layer is not chosen");
        overrides.push(switch(&mut command, &[unloaded]).remove(0));
    }

    let theirs = command.env.remove(INLINE).filter(|_| order.guarded);
    let mut inline = theirs
        .map_or(Some(json!({})), |text| parse_commented(&text))
        .context("the target's OPENCODE_CONFIG_CONTENT is not JSON")?;
    lay_over(&mut inline, &stand_in(order));
    lay_over(&mut inline, &order.settings);
    overrides.extend(
        (!order.settings.is_null())
            .then(|| "permission: the denial that an isolation probe adds".into()),
    );
    command.args.extend(strings(["run", "--format", "json", "--title", "Work"]));
    if !order.guarded {
        lay_over(&mut inline, &without_guards(order));
        command.env.remove("OPENCODE_PERMISSION");
        command.args.extend(strings(["--pure", "--auto"]));
        for name in ["opencode.json", "opencode.jsonc"] {
            let file = order.agent.site.home.join(".opencode").join(name);
            file.exists().then(|| lab.seed(&lab.inside(&file), &Seed::Absent)).transpose()?;
        }
    }
    command.env.insert(INLINE.into(), inline.to_string());
    command.args.extend(without_model(&order.args));
    command.args.extend(strings(["--", &order.prompt]));

    let asked = lab.shared.join("ready");
    let host = std::mem::replace(&mut command.program, "/bin/sh".into());
    command.args.splice(
        ..0,
        strings(["-c", RESTART, "sh", &asked.to_string_lossy(), &host.to_string_lossy()]),
    );
    let driver = Box::new(OpenCodeDriver::new(order, store, asked));
    Ok(Launch { command, opening: Vec::new(), driver, overrides })
}

/// A provider whose name no file can know, in place of all others. A model keeps its own name,
/// since that decides which tools it gets.
fn stand_in(order: &LaunchRequest) -> Value {
    let (provider, merged) = (prefix(&token()).to_owned(), order.config.merged());
    let mut models = json!({});
    let mut ours = |model: &str| {
        let name = model.split_once('/').map_or(model, |(_, name)| name);
        models[name] = json!({});
        format!("{provider}/{name}")
    };
    let given = ["--model", "-m"].iter().find_map(|flag| flag_values(&order.args, flag).pop());
    let model = ours(
        order.agent.spec.model.as_deref().or(given).or(merged["model"].as_str()).unwrap_or("local"),
    );

    let in_config =
        ["agent", "mode"].iter().filter_map(|key| merged[key].as_object().cloned()).flatten();
    let in_files = config::agent_files(order.agent).into_iter().filter_map(|(name, file)| {
        let text = read_source(&file).ok()?.text;
        // The host reads front matter that is not sound YAML too.
        let line = || {
            text.lines()
                .find_map(|line| line.strip_prefix("model:"))
                .map(|it| json!({"model": it.trim()}))
        };
        let front = front_matter(&text).or_else(line)?;
        Some((front["name"].as_str().map_or(name, Into::into), front))
    });
    let agents: Value = (in_config.chain(in_files).filter(|_| order.guarded))
        .filter_map(|(name, agent)| Some((name, json!({"model": ours(agent["model"].as_str()?)}))))
        .collect();

    let options = json!({"baseURL": format!("{}/v1", order.model_url), "apiKey": token()});
    json!({
        "provider": {&provider: {"npm": "@ai-sdk/openai-compatible", "options": options, "models": models}},
        "enabled_providers": [provider], "model": model, "small_model": model, "agent": agents,
        "share": "disabled", "snapshot": false, "experimental": {"continue_loop_on_deny": true},
    })
}

fn without_model(args: &[String]) -> Vec<String> {
    let is_flag = |arg: &str| ["--model", "-m"].contains(&arg.split('=').next().unwrap_or(arg));
    let follows_flag = |at: usize| at > 0 && is_flag(&args[at - 1]) && !args[at - 1].contains('=');
    (0..args.len())
        .filter(|at| !is_flag(&args[*at]) && !follows_flag(*at))
        .map(|at| args[at].clone())
        .collect()
}

fn without_guards(order: &LaunchRequest) -> Value {
    let servers = order.config.merged()["mcp"].take();
    let mut settings = json!({"permission": {"*": "allow"}});
    if order.agent.names_a_tool() && servers.is_object() {
        settings["mcp"] = servers;
    }
    settings
}
