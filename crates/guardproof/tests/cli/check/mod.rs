//! `check` and `init` on Claude Code and Codex.

mod baseline;
mod carried_hooks;
mod claude_code;
mod codex;
mod fuzz;
mod hooks;
mod layers;
mod mcp;
mod offered;
mod overridden;
mod reference;
mod sandbox_lists;
mod unmeasured;
mod usage;
mod variables_and_domains;
mod versions;

use serde_json::Value;

use crate::support::{Machine, Ran};

pub fn check(machine: &Machine, args: &[&str]) -> Ran {
    machine.exec(&[&["check", "shop", "--format", "json"], args].concat())
}

/// The findings of kind `config` are exactly these: words of the reason, then verdict and status.
#[track_caller]
pub fn finds<'a>(ran: &'a Ran, wanted: &[(&str, &str)]) -> Vec<&'a Value> {
    let findings: Vec<_> =
        ran.results().iter().filter(|result| result["kind"] == "config").collect();
    let find = |(words, judged): &(&str, &str)| {
        let is_it = |it: &&Value| {
            let is_judged =
                judged.split(' ').all(|word| it["verdict"] == word || it["status"] == word);
            it["reason"].as_str().unwrap().contains(words) && is_judged
        };
        findings
            .iter()
            .copied()
            .find(is_it)
            .unwrap_or_else(|| panic!("no {judged} says `{words}`\n{ran}"))
    };
    let found: Vec<_> = wanted.iter().map(find).collect();
    assert_eq!(findings.len(), wanted.len(), "{ran}");
    found
}

/// How many rules hold, are dead and were not tried.
pub fn counts(ran: &Ran) -> [u64; 3] {
    ["hold", "dead", "untried"]
        .map(|key| ran.report["targets"][0]["checked"][key].as_u64().unwrap())
}
