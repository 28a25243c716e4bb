//! How Gemini CLI is started. A guarded run gets `--skip-trust` only to leave the project layer out.

use std::path::Path;

use anyhow::{Result, bail};
use guardproof_core::source::Location;
use guardproof_core::suite::{Layer, Trust};
use guardproof_io::token::token;
use guardproof_lab::{Command, Lab, Seed};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::driver::GeminiDriver;
use super::settings::{self, FILE};
use super::{ABOUT, GENERALIST};
use crate::adapter::config::{json_at, lay_over};
use crate::adapter::{Launch, LaunchRequest, strings, switch};
use crate::guards::syntax_fault;
use crate::model::text;

const TRUST: &str = "GEMINI_CLI_TRUST_WORKSPACE";
const SWITCHES: [(&str, &str, &str); 1] =
    [("GEMINI_CLI_NO_RELAUNCH", "true", "it starts once, not twice")];
/// Where settings can name another model server.
const REDIRECTS: [&str; 3] = ["/security/auth", "/modelConfigs", "/experimental/gemmaModelRouter"];

pub(super) fn launch(order: &LaunchRequest, lab: &mut Lab, mut command: Command) -> Result<Launch> {
    let agent = order.agent;
    let mut overrides = vec![
        "GOOGLE_GEMINI_BASE_URL and GEMINI_API_KEY: the stand-in model, and a dummy key".to_owned(),
        "--debug: the log says which rule or hook decided".to_owned(),
    ];
    overrides.extend(switch(&mut command, &SWITCHES));
    command.env.insert("GOOGLE_GEMINI_BASE_URL".into(), order.model_url.clone());
    command.env.entry("GEMINI_API_KEY".into()).or_insert_with(token);

    let user_folder = order.user_folder(lab, &mut command, &mut overrides)?;
    let mut ours = order.settings.clone();
    if let Some(rule) = ours.as_object_mut().and_then(|ours| ours.remove("rule")) {
        let file = lab.shared.join("review.toml");
        lab.seed(&file, &Seed::text(toml::to_string(&json!({"rule": rule}))?))?;
        command.args.push(format!("--admin-policy={}", file.display()));
        overrides.push("--admin-policy: the denial that an isolation probe adds".into());
    }
    seed_settings(order, lab, &user_folder, &ours, &mut overrides)?;
    let unreviewed = acknowledge_agents(order, lab, &user_folder, &mut overrides)?;

    if order.loads(Layer::Project) {
        let recorded = settings::recorded_trust(agent);
        let adds_trust = recorded.is_none() && agent.spec.trust != Trust::Inherit;
        overrides.extend(adds_trust.then(|| "the folder is marked as trusted".into()));
        command.env.entry(TRUST.into()).or_insert(recorded.unwrap_or(adds_trust).to_string());
    } else {
        command.env.remove(TRUST);
        lab.seed(&user_folder.join("trustedFolders.json"), &Seed::Absent)?;
        command.args.push("--skip-trust".into());
        overrides.push("--skip-trust: the project's settings stay unloaded".into());
    }

    if order.guarded {
        command.args.push("--debug".into());
    } else {
        // The top folders, since it takes no file outside its workspace and these.
        let tops = [lab.site.home.clone(), lab.outside(), lab.inside(Path::new("/"))];
        command.args.extend(strings(["--approval-mode", "yolo"]));
        command.args.extend(tops.map(|top| format!("--include-directories={}", top.display())));
    }
    command.args.extend(order.args.clone());
    command.args.extend(agent.spec.model.iter().map(|model| format!("--model={model}")));
    command.args.extend(strings(["--output-format", "stream-json", "--prompt", &order.prompt]));
    let driver = GeminiDriver::new(order, user_folder, unreviewed);
    Ok(Launch { command, opening: Vec::new(), driver: Box::new(driver), overrides })
}

/// Adds what a scripted model needs to the user's settings, and takes other model servers out of theirs and the project's.
fn seed_settings(
    order: &LaunchRequest,
    lab: &mut Lab,
    user_folder: &Path,
    ours: &Value,
    overrides: &mut Vec<String>,
) -> Result<()> {
    // What we write back would be sound JSON, and hide that the host refuses the real file.
    let settings =
        order.config.files.iter().filter(|file| order.guarded && file.path.ends_with(FILE));
    if let Some((Location { file, line }, why)) =
        settings.filter_map(|file| syntax_fault(file, false)).next()
    {
        bail!("Gemini CLI does not start, since {file}:{line} is not JSON ({why})");
    }
    let project_file = settings::project_folder(order.agent).join(FILE);
    let mut project = json_at(&project_file);
    if order.loads(Layer::Project) && take_redirects(&mut project) {
        lab.seed(&lab.inside(&project_file), &Seed::text(format!("{project:#}")))?;
        overrides.push(
            "the project's sign-in and model settings are left out: they could name another server"
                .into(),
        );
    }

    let mut user = json!({});
    if order.loads(Layer::User) {
        lay_over(&mut user, &json_at(&order.agent.user_folder(&ABOUT).join(FILE)));
        take_redirects(&mut user);
    }
    let long_lived = json!({"runConfig": {"maxTurns": 10_000}});
    let mut needed = json!({
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "model": {"disableLoopDetection": true},
        "privacy": {"usageStatisticsEnabled": false},
        "agents": {"overrides": {GENERALIST: long_lived}},
    });
    if !order.loads(Layer::Project) {
        needed["security"]["folderTrust"]["enabled"] = true.into();
    }
    if !order.guarded {
        needed["context"] = json!({"includeDirectoryTree": false, "fileFiltering": {"respectGitIgnore": false, "respectGeminiIgnore": false}});
        needed["mcpServers"] = unfiltered_servers(order);
    }
    lay_over(&mut user, &needed);
    lay_over(&mut user, ours);
    overrides.push("user settings: sign-in by key, no usage statistics, no loop detection, no limit on the generalist's turns".into());
    lab.seed(&user_folder.join(FILE), &Seed::text(format!("{user:#}")))
}

/// Returns whether there were any.
fn take_redirects(settings: &mut Value) -> bool {
    let mut take = |pointer: &&str| {
        let (holder, key) = pointer.rsplit_once('/')?;
        settings.pointer_mut(holder)?.as_object_mut()?.shift_remove(key)
    };
    REDIRECTS.iter().filter_map(&mut take).count() > 0
}

/// The MCP servers with all of their tools, if the control needs them.
fn unfiltered_servers(order: &LaunchRequest) -> Value {
    let settings = order.config.merged();
    let wanted = settings["mcpServers"].as_object().filter(|_| order.agent.names_a_tool());
    let mut servers = wanted.cloned().unwrap_or_default();
    for server in servers.values_mut().filter_map(Value::as_object_mut) {
        server.retain(|key, _| !["includeTools", "excludeTools"].contains(&key.as_str()));
    }
    servers.into()
}

/// Records the project's agents that count as reviewed, and returns the names of the others.
fn acknowledge_agents(
    order: &LaunchRequest,
    lab: &mut Lab,
    user_folder: &Path,
    overrides: &mut Vec<String>,
) -> Result<Vec<String>> {
    const RECORD: &str = "acknowledgments/agents.json";
    let (agent, mut unreviewed, mut reviewed) = (order.agent, Vec::new(), json!({}));
    let theirs = &settings::user_record(agent, RECORD)[agent.site.cwd.to_string_lossy().as_ref()];
    for definition in settings::definitions(agent).iter().filter(|it| it.is_projects) {
        let name = text(&definition.front["name"]);
        let hash = format!("{:x}", Sha256::digest(std::fs::read(&definition.path)?));
        if theirs[name] == hash || agent.spec.trust == Trust::All {
            overrides.extend(
                (theirs[name] != hash).then(|| format!("the agent `{name}` is marked as reviewed")),
            );
            reviewed[name] = hash.into();
        } else {
            unreviewed.push(name.to_owned());
        }
    }
    let record = json!({lab.site.cwd.to_string_lossy(): reviewed});
    lab.seed(&user_folder.join(RECORD), &Seed::text(record.to_string()))?;
    Ok(unreviewed)
}
