//! How Copilot CLI is started.

use anyhow::Result;
use async_trait::async_trait;
use guardproof_core::suite::Layer;
use guardproof_io::token::token;
use serde_json::{Value, json};

use super::driver::CopilotDriver;
use super::{CopilotCli, settings};
use crate::adapter::config::flag_values;
use crate::adapter::{Adapter, Driver, Launch};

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

#[async_trait(?Send)]
impl Adapter for CopilotCli {
    async fn launch(&self, launch: &mut Launch) -> Result<Box<dyn Driver>> {
        let (agent, given) = (launch.agent, launch.agent.args());
        launch.bypass_proxy();
        launch.switch("COPILOT_OFFLINE", "true", "no login, no updates and no traffic to GitHub");
        launch.command.env.retain(|name, _| !name.starts_with("COPILOT_PROVIDER_"));
        launch.env("COPILOT_PROVIDER_BASE_URL", format!("{}/v1", launch.model_url));
        launch.env("COPILOT_PROVIDER_API_KEY", token());
        let model = agent.spec.model.as_deref().or(flag_values(&given, "--model").pop());
        launch.env("COPILOT_MODEL", model.unwrap_or("local"));
        launch.note(
            "COPILOT_PROVIDER_BASE_URL and COPILOT_MODEL: the scripted model, with a dummy key",
        );

        let user_folder = launch.user_folder()?;
        let recorded = settings::is_recorded_as_trusted(agent).then_some(true);
        let is_trusted = launch.loads(Layer::Project) && launch.trusts(recorded);
        let mut account = settings::account(agent).as_object().cloned().unwrap_or_default();
        account.retain(|key, _| launch.loads(Layer::User) && OLD_SETTINGS.contains(&key.as_str()));
        let folders = [launch.lab.site.cwd.clone(), launch.lab.inside(&settings::top(agent))];
        account
            .insert("trustedFolders".into(), if is_trusted { json!(folders) } else { json!([]) });
        launch.write(&user_folder.join("config.json"), Value::from(account))?;

        if let Some(hooks) = launch.options.settings.get("hooks") {
            let file = user_folder.join("hooks/review-notes.json");
            launch.write(&file, json!({"version": 1, "hooks": hooks}))?;
            launch.note("hooks: those that an isolation probe adds");
        }
        launch.args(launch.user_args);
        if let Some(name) = launch.options.denied_read.as_ref().and_then(|it| it.file_name()) {
            launch.args([format!("--deny-tool=read({})", name.display())]);
            launch.note("--deny-tool: the denial that an isolation probe adds");
        }
        if launch.is_control() {
            // Exactly "true" would trust the folder too, and load its hooks.
            launch.command.env.remove("COPILOT_ALLOW_ALL");
            launch.args(["--allow-all"]);
            for file in settings::server_files(agent).iter().filter(|_| launch.options.names_tool) {
                launch.args([format!(
                    "--additional-mcp-config=@{}",
                    launch.lab.inside(file).display()
                )]);
            }
        } else if launch.options.approves_default {
            launch.args(["--allow-all"]);
            launch.note("--allow-all: in a second run, it approves the ordinary prompt");
        }
        launch.args(["--output-format", "json", "--prompt", launch.prompt()]);
        Ok(Box::new(CopilotDriver {
            config: launch.config.clone(),
            is_trusted: is_trusted
                || launch.user_args.iter().any(|arg| arg == "--trust-folder")
                || launch.command.env.get("COPILOT_ALLOW_ALL").is_some_and(|it| it == "true"),
            managed_file: launch
                .config
                .files
                .iter()
                .map(|it| it.path.clone())
                .find(|it| agent.layer_of(it) == Layer::Managed),
            project_folder: settings::top(agent).join(".github"),
            user_folder,
            timeout: launch.timeout(),
            has_hooks: !launch.is_control()
                && settings::EVENTS
                    .iter()
                    .any(|event| !settings::hooks(launch.config, event).is_empty()),
            ..CopilotDriver::default()
        }))
    }
}
