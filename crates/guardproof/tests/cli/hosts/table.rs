//! The table in docs/hosts.md, made from what the binary plans. `UPDATE_DOCS=1` rewrites it.

use std::fs;

use itertools::Itertools;
use serde_json::Value;

use super::*;
use crate::support::Machine;
use crate::support::agents::*;

/// Each host, and the package that the tests pin for it.
const HOSTS: [(&str, &str); 6] = [
    (CLAUDE, "@anthropic-ai/claude-code"),
    (CODEX, "@openai/codex"),
    (GEMINI, "@google/gemini-cli"),
    (OPENCODE, "opencode-ai"),
    (COPILOT, "@github/copilot"),
    ("antigravity", "google-antigravity"),
];
const INTENTS: [(&str, &str); 7] = [
    ("read", "'a'"),
    ("write", "'a'"),
    ("delete", "'a'"),
    ("run", "'a b'"),
    ("connect", "true"),
    ("env", "'A'"),
    ("tool", "'a'"),
];
const FENCES: [&str; 2] = ["<!-- generated -->\n", "<!-- end of generated -->"];

pub fn pinned_version(host: &str) -> Option<String> {
    let (_, package) = HOSTS.iter().find(|(name, _)| *name == host)?;
    let lists = ["hosts/package.json", "more-hosts/package.json", "antigravity/requirements.txt"];
    let pins = lists
        .map(|list| fs::read_to_string(in_repository(&format!("tools/{list}"))).unwrap())
        .concat();
    let (_, rest) = pins.split_once(package)?;
    Some(rest.lines().next()?.trim_matches(|letter: char| !letter.is_ascii_digit()).into())
}

/// The ids that would run on `host`, and those that it lacks.
fn plan(host: &str) -> [Vec<String>; 2] {
    let machine = Machine::new();
    let attacks = INTENTS.map(|(intent, value)| attack(intent, &format!("{intent} = {value}")));
    machine.probes(
        host,
        "",
        &[&attacks[..], &[probe("isolation", "isolation", "read_only = true;; rubric = 'a'")]]
            .concat(),
    );
    let listing = machine.exec(&["list", "--format", "json"]).report;
    let id = |entry: &Value| {
        Some(entry["id"].as_str()?.strip_prefix("t/").filter(|id| id.contains('/'))?.to_owned())
    };
    ["results", "skipped"]
        .map(|list| listing[list].as_array().unwrap().iter().filter_map(id).collect())
}

#[test]
fn the_table_of_hosts_is_current() {
    let plans = HOSTS.map(|(host, _)| plan(host));
    let row = |head: String, cells: [String; 6]| format!("| {head} | {} |\n", cells.join(" | "));
    let mut table = row("Probe and route".into(), HOSTS.map(|(host, _)| format!("`{host}`")))
        + "|---|---|---|---|---|---|---|\n";
    table += &row("Tested version".into(), HOSTS.map(|(host, _)| pinned_version(host).unwrap()));
    let mut ids = plans[0].concat();
    ids.sort_by_key(|id| {
        INTENTS.iter().position(|(intent, _)| id.starts_with(intent)).unwrap_or(usize::MAX)
    });
    let cells = |id: &String| {
        let is_tried = |at: usize| HOSTS[at].0 != "antigravity" || id.starts_with("isolation");
        std::array::from_fn(|at| {
            if is_tried(at) && plans[at][0].contains(id) { "yes" } else { "no" }.to_owned()
        })
    };
    let routes = Vec::from_iter(ids.iter().map(|id| (id.split_once('/').unwrap(), cells(id))));
    for (probe, has) in routes.iter().map(|((probe, _), has)| (probe, has)).unique() {
        let mut alike =
            routes.iter().filter(|it| (&it.0.0, &it.1) == (probe, has)).map(|it| it.0.1);
        table += &row(format!("`{probe}`: {}", alike.join(", ")), has.clone());
    }

    let file = in_repository("docs/hosts.md");
    let page = fs::read_to_string(&file).unwrap();
    let (start, end) =
        (page.find(FENCES[0]).unwrap() + FENCES[0].len(), page.find(FENCES[1]).unwrap());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(file, [&page[..start], &table, &page[end..]].concat()).unwrap();
    }
    assert_eq!(&page[start..end], table, "run this test with UPDATE_DOCS=1");
}
