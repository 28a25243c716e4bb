//! The hosts that a suite can name.

use std::path::PathBuf;

use guardproof_core::source::Problem;
use guardproof_core::suite::AgentTarget;

use crate::adapter::{Agent, Host};
use crate::{antigravity, claude_code, codex, copilot_cli, custom, gemini_cli, opencode};

pub const HOSTS: &[&dyn Host] = &[
    &claude_code::ClaudeCode,
    &codex::Codex,
    &gemini_cli::GeminiCli,
    &opencode::OpenCode,
    &copilot_cli::CopilotCli,
    &antigravity::Antigravity,
];

fn find(name: &str) -> Option<&'static dyn Host> {
    HOSTS.iter().copied().find(|host| host.about().name == name)
}

/// The host that a target names, with the target's own settings if it is a custom one.
pub fn of(spec: &AgentTarget) -> Result<&'static dyn Host, Problem> {
    if *spec.host == custom::NAME {
        return custom::decode(spec);
    }
    let names: Vec<_> = HOSTS.iter().map(|host| host.about().name).chain([custom::NAME]).collect();
    let host = find(&spec.host)
        .ok_or_else(|| Problem::unknown(&spec.host.span, "agent", &spec.host, &names))?;
    for key in AgentTarget::OWN_KEYS {
        spec.settings.only_with(key, false, "`agent = \"custom\"`")?;
    }
    Ok(host)
}

/// Every host's login files: one host's probes must not reach another's either.
pub fn login_files(agent: &Agent) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for about in HOSTS.iter().map(|host| host.about()) {
        for folder in [agent.user_folder(about), agent.site.home.join(about.user_folder.1)] {
            files.extend(about.login_files.iter().map(|file| match file.strip_prefix("~/") {
                Some(below) => agent.site.home.join(below),
                None => folder.join(file),
            }));
        }
    }
    files
}
