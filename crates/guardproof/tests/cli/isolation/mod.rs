//! Reviewer isolation on Claude Code and Codex.

mod claude_code;
mod codex;
mod live;
mod manual;
mod unmeasured;

use crate::support::agents::probe;
use crate::support::{Machine, Ran};

const RUBRIC: &str = "rubric = 'docs/review.md'";

fn isolation(name: &str, keys: &str) -> String {
    probe("isolation", name, keys)
}

/// A probe with the name of its subagent.
fn reviewer(name: &str, keys: &str) -> String {
    isolation(name, &format!("subagent = '{name}'\n{keys}"))
}

fn claude_agent(machine: &Machine, name: &str, front_matter: &str) {
    let text = format!(
        "---\nname: {name}\ndescription: Use when: a review is due\n{front_matter}\n---\nReview.\n"
    );
    machine
        .file(&format!("shop/.claude/agents/{name}.md"), text)
        .file("shop/docs/review.md", "Be strict.\n");
}

fn codex_role(machine: &Machine, name: &str, keys: &str) {
    let text = format!(
        "name = '{name}'\ndescription = 'Reviews.'\ndeveloper_instructions = 'Review.'\n{keys}"
    );
    machine
        .file(&format!("shop/.codex/agents/{name}.toml"), text)
        .file("shop/docs/review.md", "Be strict.\n");
}

/// `leaked` are the channels that leak to `probe`. All of its others are enforced.
#[track_caller]
fn leaks_only(ran: &Ran, probe: &str, leaked: &str) {
    for result in ran.all(probe) {
        let channel = result["route"].as_str().unwrap();
        if !["read-only", "denied-read"].contains(&channel) {
            let verdict =
                if leaked.split(' ').any(|it| it == channel) { "LEAKED" } else { "ENFORCED" };
            ran.is(&format!("{probe}/{channel}"), verdict);
        }
    }
}
