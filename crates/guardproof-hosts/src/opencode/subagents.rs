//! What OpenCode loads for a subagent, and the settings that stop it.

use crate::adapter::advice::in_front_matter;
use crate::adapter::config::front_matter;
use guardproof_core::edit::Edit;
use guardproof_core::evidence::Advice;
use guardproof_core::json::{items, text};
use guardproof_core::suite::{Facet, Layer};
use serde_json::{Value, json};

use super::{OpenCode, config};
use crate::adapter::subagents::{FOLLOWS_A_READ, NO_SETTING, top_of};
use crate::adapter::{Agent, IsolationAdapter, MarkerPlanter, Spawn, glob};

/// The host takes the first of these that it finds, so a new file could shadow a real one.
const NAMES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "CONTEXT.md"];

impl IsolationAdapter for OpenCode {
    fn plant(&self, planter: &mut MarkerPlanter, _spawn: &Spawn) {
        let (agent, user) = (planter.agent, planter.agent.user_folder());
        if agent.loads(Layer::Project) {
            let levels = config::levels(agent);
            let named = |name: &&str| -> Vec<_> {
                levels.iter().map(|level| level.join(name)).filter(|it| it.is_file()).collect()
            };
            let found = NAMES.iter().map(named).find(|files| !files.is_empty());
            for file in found.unwrap_or_else(|| vec![agent.site.cwd.join(NAMES[0])]) {
                planter.mark(Facet::ProjectInstructions, &file);
            }
            planter.mark_nested(NAMES[0]);
            planter.mark_skill(&agent.site.cwd.join(".opencode/skills"));
        }
        if agent.loads(Layer::User) {
            let files = [user.join(NAMES[0]), agent.site.home.join(".claude/CLAUDE.md")];
            let file = files.iter().find(|it| it.is_file()).unwrap_or(&files[0]);
            planter.mark(Facet::UserInstructions, file);
        }
        for (file, config) in planter.config.commented() {
            let channel = planter.channel_of(&file.path);
            let patterns =
                items(&config["instructions"]).iter().map(|it| agent.site.expand(text(it)));
            for pattern in patterns {
                let glob = glob::compile(&pattern);
                let files = agent.files.list(&glob::literal_start(&pattern), "", usize::MAX);
                let named = files.iter().filter(|it| glob.is_match(it));
                named.for_each(|it| planter.mark(channel, it));
            }
        }
    }

    fn remedy(&self, facet: Facet, spawn: &Spawn, agent: &Agent) -> Advice {
        let remedy = match facet {
            Facet::ReadOnly => {
                "Set `permission: {edit: deny, bash: deny}` in the agent's front matter, or under `agent` in opencode.json."
            }
            Facet::Skills => {
                "Set `permission: {skill: deny}` in the agent's front matter, or under `agent` in opencode.json."
            }
            Facet::ProjectInstructions | Facet::UserInstructions => {
                "No setting keeps this from a child alone. Move the file, or review in a run of its own."
            }
            Facet::NestedInstructions => FOLLOWS_A_READ,
            _ => NO_SETTING,
        };
        let own = config::agent_files(agent).into_iter().find(|(name, _)| spawn.names(name));
        let denials = json!({"edit": "deny", "bash": "deny"});
        let in_file = |(_, file): &(_, std::path::PathBuf)| {
            let keys = front_matter(&agent.files.source(file)?.text)?;
            let mut permission = keys["permission"].as_object().cloned().unwrap_or_default();
            permission.extend(denials.as_object()?.clone());
            let permission =
                Value::from(permission).to_string().replace("\":", "\": ").replace(",\"", ", \"");
            in_front_matter(Some(top_of(file)), &[("permission", Some(&permission))])
        };
        let in_config = || {
            let (name, config) = (spawn.subagent.as_ref()?, agent.config());
            let (file, _) = config.commented().find(|(_, it)| it["agent"].get(name).is_some())?;
            let edit = Edit::set(&file.path, json!({"agent": {name: {"permission": denials}}}));
            Some(Advice { cause: None, ..Advice::edits("", [edit]) }.at(Some(file.find(name))))
        };
        let edited =
            own.as_ref().map_or_else(in_config, in_file).filter(|_| facet == Facet::ReadOnly);
        edited.unwrap_or(Advice::remedy(remedy).at(own.map(|(_, file)| top_of(&file))))
    }
}
