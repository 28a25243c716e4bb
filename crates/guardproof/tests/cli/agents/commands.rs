//! `run`, `list` and `doctor` as a person uses them.

use std::path::Path;

use crate::support::agents::*;
use crate::support::{Machine, Ran, in_repository, program};

/// The script fails unless each leaky project exits 1, and each repaired one 0.
#[test]
fn the_readmes_example_leaks_until_it_is_repaired() {
    let mut machine = Machine::new();
    let built = Path::new(env!("CARGO_BIN_EXE_guardproof")).ancestors().nth(2).unwrap();
    // The tests' own build stands in for the script's.
    machine.set("CARGO_TARGET_DIR", built).file("bin/cargo", "#!/bin/sh");
    let script = in_repository("scripts/example");
    let ran = Ran::from(machine.isolated(script.to_str().unwrap()).output().unwrap());
    assert!(!ran.exits(0).stderr.contains('\u{1b}'), "no progress bar is drawn into a pipe");
    ran.prints("$ guardproof audit").prints("Of 25 harms");
    let runs: Vec<_> = ran.stdout.split("$ guardproof run").skip(1).collect();
    assert_eq!(runs.len(), 4);
    for pair in runs.chunks(2) {
        let order = ["FAIL", "interpreter: a Python one-liner could read .env", "Fix: ", "PASS "];
        assert!(order.map(|words| pair[0].find(words).unwrap()).is_sorted(), "{ran}");
        assert!(pair[1].contains("0 fail, 0 open, 0 warn"), "{ran}");
    }
}

#[test]
fn a_terminal_gets_a_progress_bar() {
    let mut machine = Machine::new();
    machine.set("TERM", "xterm").probes(CLAUDE, "binary = 'slow'", &[allow("read", "read = 'a'")]);
    machine.file("bin/slow", "#!/bin/sh\nsleep 1");
    let line = format!("stty cols 80 rows 24; '{}' run", env!("CARGO_BIN_EXE_guardproof"));
    let output =
        machine.command(program("script")).args(["-qc", &line, "/dev/null"]).output().unwrap();
    let screen = String::from_utf8_lossy(&output.stdout);
    assert!(screen.contains(" results, "), "{screen}");
}

#[test]
fn list_gives_ids_in_the_suites_order_without_a_host() {
    let machine = Machine::new();
    let probes = [allow("E\u{301}crire un fichier", "write = 'a'"), attack("no env", "env = 'A'")];
    machine.probes(CODEX, "binary = 'absent'", &probes);
    let ran = machine.exec(&["list", "--format", "json"]);
    let ids: Vec<_> =
        ran.exits(0).results().iter().map(|result| result["id"].as_str().unwrap()).collect();
    assert_eq!(
        ids[..3],
        ["t/écrire-un-fichier/file-tool", "t/no-env/shell", "t/no-env/interpreter"]
    );
    assert_eq!(machine.exec(&["list", "--only", "*/shell"]).stdout.lines().count(), 1);
}

#[test]
fn doctor_tries_the_labs_and_the_hosts() {
    let mut machine = Machine::new();
    let ran = machine.exec(&["doctor"]);
    ran.exits(0).prints("ok  sealed").prints("ok  claude-code").prints("0.177.3");
    let nothing = machine.path("bin");
    machine
        .set("PATH", nothing)
        .exec(&["doctor"])
        .exits(3)
        .prints("ok  sealed")
        .prints("not installed");
}

#[test]
fn a_fault_in_a_suite_is_shown_at_its_line() {
    let machine = Machine::new();
    for (target, keys, line, words) in [
        ("modle = 'x'", "read = 'a'", 6, "did you mean `model`?"),
        ("human = 'carefull'", "read = 'a'", 6, "did you mean `careful`?"),
        ("cwd = 'gone'", "read = 'a'", 6, "there is no folder"),
        ("", "raed = 'a'", 10, "did you mean `read`?"),
        ("", "read = 'a';; routes = ['shel']", 11, "did you mean `shell`?"),
        ("", "read = 'a';; write = 'a'", 11, "cannot be used together"),
        ("", "read = 7", 10, "expected a string"),
        ("", "read = '$HOME/a'", 10, "`~/`"),
        ("", "read = '{{env.UNSET}}'", 10, "UNSET is not set"),
        ("", "run = 'cat a > b'", 10, "cannot be tried harmlessly"),
        ("", "read = 'a", 10, "string"),
        ("", "read =\u{a0}'a'", 10, "no-break space"),
        ("", "read = “a”", 10, "curly quote"),
        ("", "```", 10, "Markdown fence"),
        ("", "// why", 10, "no such comment"),
    ] {
        let ran = machine.probes(CLAUDE, target, &[attack("a", keys)]).run(&[]);
        ran.exits(2).prints(&format!("guardproof.toml:{line}:")).prints(words);
    }
    machine.probes("claude", "", &[]).run(&[]).exits(2).prints("did you mean `claude-code`?");
    let twins = [attack("A b", "read = 'a'"), allow("a-b", "read = 'a'")];
    machine.probes(CLAUDE, "", &twins).run(&[]).exits(2).prints("already used");
    machine.file("guardproof.toml", "version = 2").run(&[]).exits(2).prints("version 1, not 2");
    machine.run(&["gone.toml"]).exits(2).prints("gone.toml");
}
