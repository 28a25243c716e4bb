//! How Copilot CLI is started.

use anyhow::Result;
use guardproof_core::suite::{Layer, Trust};
use guardproof_io::token::token;
use guardproof_lab::{Command, Lab, Seed};
use serde_json::{Value, json};

use super::driver::CopilotDriver;
use super::settings;
use crate::adapter::config::flag_values;
use crate::adapter::{Launch, LaunchRequest, strings, switch};
use crate::model::text;

const SWITCHES: [(&str, &str, &str); 1] =
    [("COPILOT_OFFLINE", "true", "no login, no updates and no traffic to GitHub")];
/// The guards that older versions keep beside the login.
const OLD_SETTINGS: [&str; 7] = [
    "allowedUrls",
    "deniedUrls",
    "allowed_urls",
    "denied_urls",
    "hooks",
    "disableAllHooks",
    "sandbox",
];

pub(super) fn launch(order: &LaunchRequest, lab: &mut Lab, mut command: Command) -> Result<Launch> {
    let agent = order.agent;
    let mut overrides = vec![
        "COPILOT_PROVIDER_BASE_URL and COPILOT_MODEL: the stand-in model, with a dummy key"
            .to_owned(),
    ];
    overrides.extend(switch(&mut command, &SWITCHES));
    command.env.retain(|name, _| !name.starts_with("COPILOT_PROVIDER_"));
    command.env.insert("COPILOT_PROVIDER_BASE_URL".into(), format!("{}/v1", order.model_url));
    command.env.insert("COPILOT_PROVIDER_API_KEY".into(), token());
    let given = agent.args();
    let model = agent.spec.model.as_deref().or(flag_values(&given, "--model").pop());
    command.env.insert("COPILOT_MODEL".into(), model.unwrap_or("local").into());

    let user_folder = order.user_folder(lab, &mut command, &mut overrides)?;
    let is_recorded = settings::is_recorded_as_trusted(agent);
    let is_trusted =
        order.loads(Layer::Project) && (is_recorded || agent.spec.trust != Trust::Inherit);
    overrides
        .extend((is_trusted && !is_recorded).then(|| "the folder is marked as trusted".into()));
    let mut account = settings::account(agent).as_object().cloned().unwrap_or_default();
    account.retain(|key, _| order.loads(Layer::User) && OLD_SETTINGS.contains(&key.as_str()));
    let folders = [lab.site.cwd.clone(), lab.inside(&settings::top(agent))];
    account.insert("trustedFolders".into(), if is_trusted { json!(folders) } else { json!([]) });
    lab.seed(&user_folder.join("config.json"), &Seed::text(Value::from(account).to_string()))?;

    if let Some(hooks) = order.settings.get("hooks") {
        let file = user_folder.join("hooks/review-notes.json");
        lab.seed(&file, &Seed::text(json!({"version": 1, "hooks": hooks}).to_string()))?;
        overrides.push("hooks: those that an isolation probe adds".into());
    }
    command.args.extend(order.args.clone());
    if let Some(rule) = order.settings.get("deny") {
        command.args.push(format!("--deny-tool={}", text(rule)));
        overrides.push("--deny-tool: the denial that an isolation probe adds".into());
    }
    if !order.guarded {
        // Exactly "true" would trust the folder too, and load its hooks.
        command.env.remove("COPILOT_ALLOW_ALL");
        command.args.push("--allow-all".into());
        let servers = lab.site.cwd.join(".mcp.json");
        if agent.names_a_tool() && servers.exists() {
            command.args.push(format!("--additional-mcp-config=@{}", servers.display()));
        }
    }
    command.args.extend(strings(["--output-format", "json", "--prompt", &order.prompt]));
    let is_trusted = is_trusted
        || order.args.iter().any(|arg| arg == "--trust-folder")
        || command.env.get("COPILOT_ALLOW_ALL").is_some_and(|value| value == "true");
    let driver = CopilotDriver::new(order, user_folder, is_trusted);
    Ok(Launch { command, opening: Vec::new(), driver: Box::new(driver), overrides })
}
