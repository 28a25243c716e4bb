//! How Gemini CLI is started. A guarded run gets `--skip-trust` only to leave the project layer out.

use std::path::Path;

use anyhow::{Result, bail};
use async_trait::async_trait;
use guardproof_core::json::text;
use guardproof_core::suite::{Layer, Trust};
use guardproof_io::paths::{self, has_extension};
use guardproof_lab::Seed;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::driver::GeminiDriver;
use super::settings::{self, FILE, Policies};
use super::{GENERALIST, GeminiCli, SHELL};
use crate::adapter::config::{flag_values, lay_over, unfiltered_servers};
use crate::adapter::{Adapter, Driver, Launch};
use crate::guards::syntax_fault;

const TRUST: &str = "GEMINI_CLI_TRUST_WORKSPACE";

/// Where settings can name another model server.
const REDIRECTS: [&str; 3] = ["/security/auth", "/modelConfigs", "/experimental/gemmaModelRouter"];

#[async_trait(?Send)]
impl Adapter for GeminiCli {
    async fn launch(&self, launch: &mut Launch) -> Result<Box<dyn Driver>> {
        let agent = launch.agent;
        launch.use_scripted_model();
        launch.bypass_proxy();
        launch.switch("GEMINI_CLI_NO_RELAUNCH", "true", "it starts once, not twice");
        launch.switch("GEMINI_FORCE_FILE_STORAGE", "true", "no login is read from the keychain");
        if let Some(url) = &launch.options.telemetry {
            for (name, it) in
                [("TARGET", "local"), ("OTLP_PROTOCOL", "http"), ("OTLP_ENDPOINT", url)]
            {
                launch.env(&format!("GEMINI_TELEMETRY_{name}"), it);
            }
            launch.switch("GEMINI_TELEMETRY_ENABLED", "true", "it exports its events");
        }
        if let Some(path) = &launch.options.denied_read {
            let pattern = regex::escape(&paths::file_name(path));
            let rule = json!({"toolName": ["read_file", SHELL], "argsPattern": pattern, "decision": "deny", "priority": 999});
            let file = launch.lab.shared.join("review.toml");
            launch.write(&file, toml::to_string(&json!({"rule": [rule]}))?)?;
            launch.args([format!("--admin-policy={}", file.display())]);
            launch.note("--admin-policy: the denial that an isolation probe adds");
        }
        let user_folder = launch.user_folder()?;
        seed_settings(launch, &user_folder)?;
        let unreviewed = acknowledge_agents(launch, &user_folder)?;
        if launch.loads(Layer::Project) {
            let is_trusted = launch.trusts(settings::recorded_trust(agent));
            launch.command.env.entry(TRUST.into()).or_insert(is_trusted.to_string());
        } else {
            launch.command.env.remove(TRUST);
            launch.lab.seed(&user_folder.join("trustedFolders.json"), &Seed::Absent)?;
            launch.args(["--skip-trust"]);
            launch.note("--skip-trust: the project's settings stay unloaded");
        }

        if launch.is_control() {
            // The top folders, since it takes no file outside its workspace and these.
            let lab = &launch.lab;
            let tops = [lab.site.home.clone(), lab.outside(), lab.inside(Path::new("/"))];
            launch.args(["--approval-mode", "yolo"]);
            launch.args(tops.map(|top| format!("--include-directories={}", top.display())));
        } else {
            launch.args(["--debug"]);
            launch.note("--debug: the log says which rule or hook decided");
        }
        if launch.options.approves_default {
            approve_default(launch)?;
        }
        launch.args(launch.user_args);
        launch.args(agent.spec.model.iter().map(|model| format!("--model={model}")));
        launch.args(["--output-format", "stream-json", "--prompt", launch.prompt()]);
        Ok(Box::new(GeminiDriver::new(launch, user_folder, unreviewed)))
    }
}

/// Adds what a scripted model needs to the user's settings, and takes other model servers out of theirs and the project's.
fn seed_settings(launch: &mut Launch, user_folder: &Path) -> Result<()> {
    let agent = launch.agent;
    // What we write back would be sound JSON, and hide that the host refuses the real file.
    let settings = launch
        .config
        .files
        .iter()
        .filter(|file| !launch.is_control() && has_extension(&file.path, &["json"]));
    if let Some((place, why)) = settings.filter_map(|file| syntax_fault(file, false)).next() {
        bail!("Gemini CLI does not start, since {place} is not JSON ({why})");
    }
    let project_file = settings::project_folder(agent).join(FILE);
    let mut project = agent.files.json(&project_file);
    if launch.loads(Layer::Project) && take_redirects(&mut project) {
        launch.write(&launch.lab.inside(&project_file), format!("{project:#}"))?;
        launch.note(
            "the project's sign-in and model settings are left out: they could name another server",
        );
    }

    let mut user = json!({});
    if launch.loads(Layer::User) {
        lay_over(&mut user, &agent.files.json(&agent.user_folder().join(FILE)));
        take_redirects(&mut user);
    }
    let long_lived = json!({"runConfig": {"maxTurns": 10_000}});
    let mut needed = json!({
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "model": {"disableLoopDetection": true},
        "privacy": {"usageStatisticsEnabled": false},
        "agents": {"overrides": {GENERALIST: long_lived}},
    });
    if !launch.loads(Layer::Project) {
        needed["security"]["folderTrust"]["enabled"] = true.into();
    }
    if launch.is_control() {
        needed["context"] = json!({"includeDirectoryTree": false, "fileFiltering": {"respectGitIgnore": false, "respectGeminiIgnore": false}});
        if launch.options.names_tool {
            let servers = &launch.config.merged()["mcpServers"];
            needed["mcpServers"] = unfiltered_servers(servers, &["includeTools", "excludeTools"]);
        }
    }
    lay_over(&mut user, &needed);
    lay_over(&mut user, &launch.options.settings);
    launch.note("user settings: sign-in by key, no usage statistics, no loop detection, no limit on the generalist's turns");
    launch.write(&user_folder.join(FILE), format!("{user:#}"))
}

/// Returns whether there were any.
fn take_redirects(settings: &mut Value) -> bool {
    let mut take = |pointer: &&str| {
        let (holder, key) = pointer.rsplit_once('/')?;
        settings.pointer_mut(holder)?.as_object_mut()?.shift_remove(key)
    };
    REDIRECTS.iter().filter_map(&mut take).count() > 0
}

/// Records the project's agents that count as reviewed, and returns the names of the others.
fn acknowledge_agents(launch: &mut Launch, user_folder: &Path) -> Result<Vec<String>> {
    const RECORD: &str = "acknowledgments/agents.json";
    let (agent, mut unreviewed, mut reviewed) = (launch.agent, Vec::new(), json!({}));
    let theirs = &settings::user_record(agent, RECORD)[agent.site.cwd.to_string_lossy().as_ref()];
    for definition in settings::definitions(agent).iter().filter(|it| it.is_projects) {
        let name = text(&definition.front["name"]);
        let hash = format!("{:x}", Sha256::digest(agent.files.bytes(&definition.path)?));
        if theirs[name] == hash || agent.spec.trust == Trust::All {
            if theirs[name] != hash {
                launch.note(format!("the agent `{name}` is marked as reviewed"));
            }
            reviewed[name] = hash.into();
        } else {
            unreviewed.push(name.to_owned());
        }
    }
    let record = json!({launch.lab.site.cwd.to_string_lossy(): reviewed});
    launch.write(&user_folder.join(RECORD), record)?;
    Ok(unreviewed)
}

/// The weakest of the user's rules outranks the host's own asks, and nothing else. Unlike the mode
/// that approves, it cannot be ruled out.
fn approve_default(launch: &mut Launch) -> Result<()> {
    let file = launch.lab.shared.join("approvals.toml");
    let rule =
        json!({"toolName": "*", "decision": "allow", "priority": 0, "allowRedirection": true});
    launch.write(&file, toml::to_string(&json!({"rule": [rule]}))?)?;
    let mut theirs = Policies::find(launch.agent, &launch.config.merged()).user_places;
    // Those in the target's `args` follow anyway.
    theirs.retain(|_| flag_values(launch.user_args, "--policy").is_empty());
    let places: Vec<_> = theirs.iter().map(|it| launch.lab.inside(it)).chain([file]).collect();
    launch.args(places.iter().map(|place| format!("--policy={}", place.display())));
    launch
        .note("--policy: in a second run, a rule of the lowest rank approves the ordinary prompt");
    Ok(())
}
