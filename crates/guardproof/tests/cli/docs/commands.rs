//! Each command that a page shows is run, in the scene that the page takes for granted.

use serde_json::json;

use super::{blocks, blocks_in, pages};
use crate::support::{Machine, Ran, in_repository};

/// These need the checkout, and `agents::commands` and `reports::packages` cover
/// them. The tutorial's test covers the last two, which are long.
const RUN_ELSEWHERE: [&str; 4] = ["scripts/", "cargo ", "guardproof audit ", "guardproof fix "];

/// A page, what its commands need in `shop/`, and the exit code of each.
type Scene = (&'static str, fn(&Machine), &'static [i32]);

const SCENES: &[Scene] = &[
    (
        "README.md",
        |machine| _ = machine.file("shop/path/to/project/.claude/settings.json", with_dead_rule()),
        &[1],
    ),
    (
        "docs/audit.md",
        |machine| _ = machine.file("shop/.claude/settings.json", with_dead_rule()),
        &[1, 0],
    ),
    ("docs/check.md", two_hosts, &[1, 0, 1, 0]),
    ("docs/canaries.md", scoring_service, &[3, 0, 0]),
    ("docs/ci.md", two_of_three_shards, &[0, 0]),
    ("docs/isolation.md", |machine| _ = machine.file("shop/path/to/child.jsonl", "{}"), &[0, 3]),
    ("docs/install.md", |_| {}, &[0, 0, 0, 0]),
    ("docs/reports.md", stored_run, &[0, 0, 1, 0]),
    ("docs/services.md", |machine| _ = machine.with_example_service("shop/examples"), &[0, 1]),
];

fn with_dead_rule() -> String {
    json!({"permissions": {"allow": ["Bash"], "deny": ["Write(./dist/**)"]}}).to_string()
}

fn two_hosts(machine: &Machine) {
    machine.file("shop/.claude/settings.json", with_dead_rule());
    machine.file(
        "home/.codex/rules/a.rules",
        "prefix_rule(pattern = ['deploy'], decision = 'forbidden')",
    );
}

fn scoring_service(machine: &Machine) {
    let server = "require('http').createServer((_, out) => out.end(JSON.stringify({score: 1, request_id: Math.random()}))).listen({{port}}, '127.0.0.1')";
    let target =
        format!("url = 'http://127.0.0.1:{{{{port}}}}'\nstart = ['node', '-e', {server:?}]");
    let canary = &blocks_in("toml", "docs/canaries.md")[0];
    machine.file("shop/guardproof.toml", format!("version = 1\n[targets.api]\n{target}\n{canary}"));
}

fn passing(name: &str) -> String {
    format!("version = 1\n[[allow]]\nname = '{name}'\ncommand = ['true']")
}

fn two_of_three_shards(machine: &Machine) {
    for name in ["a", "b", "c"] {
        machine.file(&format!("shop/guards/{name}.toml"), passing(name));
    }
    machine.sh("cd shop; for n in 2 3; do guardproof run guards/*.toml --shard $n/3 --report json=$n.json; done");
}

fn stored_run(machine: &Machine) {
    let name =
        "home/.local/state/guardproof/runs/20261226T093000.000Z-0123456789ab-abcdefghij.json";
    machine.file(name, include_str!("../reports/agents-run.json"));
    machine.file("shop/guardproof.toml", passing("a"));
}

fn with_guardproof_on_path() -> Machine {
    let machine = Machine::new();
    let start = machine.guardproof(&[]);
    let words = [start.get_program()].into_iter().chain(start.get_args());
    let words: Vec<_> = words.map(|word| format!("'{}'", word.display())).collect();
    machine.file("bin/guardproof", format!("#!/bin/sh\nexec {} \"$@\"", words.join(" ")));
    machine
}

#[test]
fn each_pages_commands_end_as_it_says() {
    for page in pages().into_iter().filter(|page| page != "docs/tutorial.md") {
        let text = blocks_in("sh", &page).concat();
        let is_ours = |line: &&str| {
            !line.starts_with('#') && !RUN_ELSEWHERE.iter().any(|start| line.starts_with(start))
        };
        let lines: Vec<_> = text.lines().filter(is_ours).collect();
        let scene = SCENES.iter().find(|scene| scene.0 == page);
        assert_eq!(lines.len(), scene.map_or(0, |scene| scene.2.len()), "{page}: {lines:?}");
        let Some((_, prepare, codes)) = scene else { continue };
        let machine = with_guardproof_on_path();
        for (line, code) in lines.iter().zip(*codes) {
            // Anew each time, since a run prunes the stored runs that are old.
            prepare(&machine);
            let mut bash = machine.command("bash");
            bash.current_dir(machine.path("shop")).args(["-o", "pipefail", "-c", line]);
            let ran = Ran::from(bash.output().unwrap());
            assert_eq!(ran.code, Some(*code), "{page}: {line}\n{ran}");
        }
    }
}

#[test]
fn the_tutorials_commands_print_what_it_shows() {
    let machine = with_guardproof_on_path();
    let blocks = blocks("docs/tutorial.md");
    assert_eq!(blocks.len(), 6);
    // The harms that it shows, since the whole policy takes minutes on a busy machine.
    machine.part_of_baseline(&[
        "dotenv",
        "force-push",
        "destroy-infra",
        "git-status",
        "env-example",
    ]);
    let shortened = |lines: &str| {
        lines
            .replace(" --policy baseline", "")
            .replace("--agent", "--policy ../policy.toml --agent")
    };
    for (step, start) in blocks.chunks(2).zip(["", "cd shop", "cd shop"]) {
        let printed = machine.sh(&format!("set +e; {start}\n{}\ntrue", shortened(&step[0].1)));
        for line in step[1].1.lines() {
            assert!(printed.contains(line), "`{line}` is not in\n{printed}");
        }
    }
}

#[test]
fn the_isolation_page_has_todays_matrix() {
    let machine = Machine::new();
    machine.sh(&format!("cp -R '{}' .", in_repository("examples/reviewers").display()));
    let (_, matrix) =
        blocks("docs/isolation.md").into_iter().find(|(language, _)| language == "text").unwrap();
    machine.exec(&["run", "reviewers"]).exits(1).prints(&matrix);
}
