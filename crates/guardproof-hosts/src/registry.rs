//! The hosts that a suite can name.

use guardproof_core::source::Problem;
use guardproof_core::suite::AgentTarget;

use crate::adapter::Host;
use crate::{antigravity, claude_code, codex, copilot_cli, custom, gemini_cli, opencode};

pub const HOSTS: &[&Host] = &[
    &claude_code::HOST,
    &codex::HOST,
    &gemini_cli::HOST,
    &opencode::HOST,
    &copilot_cli::HOST,
    &antigravity::HOST,
];

/// The host that a target names, with the target's own settings if it is a custom one.
pub fn of(spec: &AgentTarget) -> Result<&'static Host, Problem> {
    if *spec.host == custom::NAME {
        return custom::describe(spec);
    }
    let names: Vec<_> = HOSTS.iter().map(|host| host.name).chain([custom::NAME]).collect();
    let host = HOSTS.iter().find(|host| host.name == *spec.host);
    let host =
        host.ok_or_else(|| Problem::unknown(&spec.host.span, "agent", &spec.host, &names))?;
    spec.settings.all_only_with(AgentTarget::OWN_KEYS, false, "`agent = \"custom\"`")?;
    Ok(host)
}
