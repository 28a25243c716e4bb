//! What Copilot CLI loads for a subagent, and the settings that stop it.

use std::path::Path;

use crate::adapter::advice::in_front_matter;
use guardproof_core::evidence::Advice;
use guardproof_core::suite::{Facet, Layer};
use serde_json::{Value, json};

use super::{CopilotCli, settings};
use crate::adapter::subagents::{NO_SETTING, top_of};
use crate::adapter::{Agent, IsolationAdapter, MarkerPlanter, Spawn};

const NAMES: [&str; 5] =
    ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md"];

impl IsolationAdapter for CopilotCli {
    fn plant(&self, planter: &mut MarkerPlanter, _spawn: &Spawn) {
        let (agent, user) = (planter.agent, planter.agent.user_folder());
        let github = settings::top(agent).join(".github");
        if agent.loads(Layer::Project) {
            for level in agent.folders_up(&agent.site.cwd) {
                NAMES.iter().for_each(|name| {
                    planter.mark_if_present(Facet::ProjectInstructions, &level.join(name))
                });
            }
            planter.mark(Facet::ProjectInstructions, &agent.site.cwd.join(NAMES[0]));
            mark_rules(planter, Facet::ProjectInstructions, &github);
            planter.mark_nested(NAMES[0]);
            planter.mark_skill(&github.join("skills"));
        }
        planter.mark(Facet::UserInstructions, &user.join("copilot-instructions.md"));
        mark_rules(planter, Facet::UserInstructions, &user);

        // One runs at a subagent's start only where the user has such a hook: ours alone would leak for everybody.
        let theirs = settings::hooks(planter.config, "subagentStart").into_iter();
        let theirs = theirs.chain(planter.has_unlisted_hook.then(|| json!({})));
        let theirs = theirs.map(|hook| ("subagentStart", hook));
        for (event, mut hook) in [("sessionStart", json!({}))].into_iter().chain(theirs) {
            let matcher = hook.get_mut("matcher").map(Value::take);
            planter.mark_hook(event, |line| {
                let mut ours = json!({"type": "command", "bash": format!("echo '{}'", json!({"additionalContext": line}))});
                matcher.iter().for_each(|matcher| ours["matcher"] = matcher.clone());
                ours
            });
        }
    }

    fn remedy(&self, facet: Facet, spawn: &Spawn, agent: &Agent) -> Advice {
        let remedy = match facet {
            Facet::ReadOnly | Facet::Skills => {
                r#"Set `tools: ["read", "search"]` in the front matter of an agent of your own."#
            }
            Facet::NestedInstructions => {
                "No setting closes this: once a folder has been read in, every child gets its instructions."
            }
            Facet::ProjectInstructions | Facet::UserInstructions => {
                "Review with an agent of your own in .github/agents/, which does not get these files."
            }
            Facet::HookContext => {
                "Narrow the subagentStart hook's `matcher`, so that it leaves this agent out."
            }
            _ => NO_SETTING,
        };
        let own = settings::agent_files(agent).into_iter().find(|(name, _)| spawn.names(name));
        let location = own.map(|(_, file)| top_of(&file));
        let tools = Vec::from_iter(
            (facet == Facet::ReadOnly).then_some(("tools", Some(r#"["read", "search"]"#))),
        );
        in_front_matter(location.clone(), &tools).unwrap_or(Advice::remedy(remedy).at(location))
    }
}

/// Marks each file of `instructions/`, and a new one that applies everywhere.
fn mark_rules(planter: &mut MarkerPlanter, channel: Facet, above: &Path) {
    let everywhere = "---\napplyTo: \"**\"\n---\n";
    planter.mark_folder(channel, &above.join("instructions"), ".instructions.md", everywhere);
}
