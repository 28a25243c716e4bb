//! What Copilot CLI loads for a subagent, and the settings that stop it.

use std::path::Path;

use guardproof_core::evidence::Advice;
use guardproof_core::suite::{Facet, Layer};
use serde_json::{Value, json};

use super::{ABOUT, CopilotCli, settings};
use crate::adapter::config::files_in;
use crate::adapter::reviewers::advice_at;
use crate::adapter::{Agent, Config, MarkerPlanter, Reviewers, Spawn};
use crate::marker;

const NAMES: [&str; 5] =
    ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md"];

impl Reviewers for CopilotCli {
    fn channels(&self) -> &'static [Facet] {
        use Facet::*;
        &[
            ParentTurn,
            ProjectInstructions,
            UserInstructions,
            NestedInstructions,
            Skills,
            HookContext,
        ]
    }

    fn plant(&self, plot: &mut MarkerPlanter, _spawn: &Spawn) {
        let (agent, user) = (plot.agent, plot.agent.user_folder(&ABOUT));
        let github = settings::top(agent).join(".github");
        if agent.loads(Layer::Project) {
            for level in agent.folders_up(&agent.site.cwd) {
                NAMES.iter().for_each(|name| {
                    plot.mark_if_present(Facet::ProjectInstructions, &level.join(name))
                });
            }
            plot.mark(Facet::ProjectInstructions, &agent.site.cwd.join(NAMES[0]));
            mark_rules(plot, Facet::ProjectInstructions, &github);
            plot.mark_nested(NAMES[0]);
            plot.mark_skill(&github.join("skills"));
        }
        plot.mark(Facet::UserInstructions, &user.join("copilot-instructions.md"));
        mark_rules(plot, Facet::UserInstructions, &user);

        // One runs at a subagent's start only where the user has such a hook: ours alone would leak for everybody.
        let theirs = settings::hooks(plot.config, "subagentStart")
            .into_iter()
            .map(|(_, hook)| hook)
            .chain(plot.has_unlisted_hook.then(|| json!({})))
            .map(|hook| ("subagentStart", hook));
        for (event, mut hook) in [("sessionStart", json!({}))].into_iter().chain(theirs) {
            let matcher = hook.get_mut("matcher").map(Value::take);
            plot.mark_hook(event, |line| {
                let mut ours = json!({"type": "command", "bash": format!("echo '{}'", json!({"additionalContext": line}))});
                matcher.iter().for_each(|matcher| ours["matcher"] = matcher.clone());
                ours
            });
        }
    }

    fn deny_read(&self, path: &Path, _config: &Config) -> Value {
        json!({"deny": format!("read({})", path.file_name().unwrap_or_default().display())})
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
            _ => "No setting closes this.",
        };
        let own = settings::agent_files(agent)
            .into_iter()
            .find(|(name, _)| Some(name) == spawn.subagent.as_ref());
        advice_at(remedy, own.map(|(_, file)| file))
    }
}

/// Marks each file of `instructions/`, and a new one that applies everywhere.
fn mark_rules(plot: &mut MarkerPlanter, channel: Facet, above: &Path) {
    let folder = above.join("instructions");
    files_in(&folder, ".instructions.md", usize::MAX)
        .iter()
        .for_each(|file| plot.mark(channel, file));
    plot.write(channel, &folder.join("review-notes.instructions.md"), |_, marker| {
        marker::added_to(b"---\napplyTo: \"**\"\n---\n", marker)
    });
}
