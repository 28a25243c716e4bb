//! What `--report` does to the file that is there already.

use rustix::process::{Signal, kill_process};
use serde_json::json;

use super::{KINDS, column, passing, shell};
use crate::support::Machine;
use crate::support::agents::{CLAUDE, CLAUDE_SETTINGS, attack, hook};
use crate::support::processes::{parent_of, running, wait_until};

/// With a report of each kind in `out/`, all green.
fn after_a_green_run() -> Machine {
    let machine = Machine::new();
    machine.suite(&passing("a")).with_reports(&["run"]).exits(0);
    machine
}

fn reports_left(machine: &Machine) -> Vec<&'static str> {
    KINDS.into_iter().filter(|kind| machine.path(&format!("out/{kind}")).exists()).collect()
}

#[test]
fn a_command_that_is_refused_leaves_no_earlier_report() {
    for args in [
        &["run", "broken.toml"][..],
        &["run", "absent.toml"],
        &["run", "--no-such-flag"],
        &["run", "--jobs", "0"],
        &["run", "--only", "["],
        &["run", "--report", "pdf=a"],
        &["rnu"],
        &["check", "absent"],
        &["check", "--baseline", "absent.json"],
        &["judge", "absent.jsonl"],
        &["merge", "absent.json"],
        &["report", "1999"],
    ] {
        let machine = after_a_green_run();
        machine.file("broken.toml", "version = 1\n[[atack]]").with_reports(args).exits(2);
        assert_eq!(reports_left(&machine), [""; 0], "{args:?}");
    }
}

#[test]
fn a_call_for_help_or_a_refused_suite_removes_nothing_else() {
    let machine = after_a_green_run();
    machine.with_reports(&["run", "--help"]).exits(0);
    assert_eq!(reports_left(&machine), KINDS);
    machine.suite("[[atack]]").file("notes.md", "Notes\n## guardproof: a tool");
    for file in ["notes.md", "guardproof.toml"] {
        machine.run(&["--report", &format!("markdown={file}")]).exits(2);
        assert!(!machine.read(file).is_empty());
    }
    machine.exec(&["merge", "--report", "json=out/json", "./out/json", "--slip"]).exits(2);
    assert_eq!(reports_left(&machine), KINDS);
}

#[test]
fn a_run_that_is_interrupted_or_killed_leaves_no_earlier_report() {
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        let machine = after_a_green_run();
        machine.suite(&shell("allow", "waits", "touch started; sleep 60", ""));
        let state = machine.path("state").display().to_string();
        let flags = KINDS.map(|kind| format!("--report={kind}=out/{kind}"));
        let mut run =
            machine.guardproof(&["run", "--state-dir", &state]).args(flags).spawn().unwrap();
        wait_until("the step has started", || machine.path("started").exists());
        // It may have been started through a launcher, which has the same words.
        let ours = running(&state);
        let is_last = |id: &&_| !ours.iter().any(|other| parent_of(*other) == Some(**id));
        kill_process(*ours.iter().find(is_last).unwrap(), signal).unwrap();
        assert!(!run.wait().unwrap().success());
        assert_eq!(reports_left(&machine), [""; 0], "{signal:?}");
    }
}

#[test]
fn a_report_goes_through_a_link_to_a_stream_and_over_a_file_that_is_no_input() {
    let machine = after_a_green_run();
    machine.file("other.json", "not ours").sh("ln -s out/json link");
    let flags = ["--report", "json=link", "--report", "json=other.json"];
    machine.run(&[&flags[..], &["absent.toml"]].concat()).exits(2);
    assert!(!machine.path("out/json").exists());
    machine.run(&flags).exits(0);
    assert_eq!(machine.json("out/json"), machine.json("other.json"));
    machine.exec(&["run", "--report", "junit=/dev/stdout"]).exits(0).prints("<testsuites");
    machine
        .run(&["--report", "json=link", "--report", "html=./out/../out/json"])
        .exits(2)
        .prints("two reports");
}

/// By its name, by another spelling, through a linked folder, and by each kind of link.
fn is_never_overwritten(machine: &Machine, command: &[&str], file: &str) {
    let before = machine.read(file);
    machine.sh(&format!("ln -sfn . here; ln -sf {file} soft"));
    let whole = machine.path(file).display().to_string();
    for path in [file, &whole, &format!("bin/../{file}"), &format!("here/{file}"), "soft"] {
        let ran = machine.exec(&[command, &["--report", &format!("json={path}")]].concat());
        ran.exits(2).prints("--report would overwrite");
        assert_eq!(machine.read(file), before, "{path}");
    }
    machine.sh(&format!("ln -f {file} hard"));
    machine.exec(&[command, &["--report", "json=hard"]].concat());
    assert_eq!(machine.read(file), before);
}

#[test]
fn a_report_never_replaces_a_suite_or_what_it_names() {
    let machine = Machine::new();
    machine.file("payloads.txt", "a\n").file("step.sh", "echo 1").file("cache.db", "rows");
    let canary = shell("canary", "c", "sh step.sh", "");
    let many = shell("allow", "many", "true", "payload_file = 'payloads.txt'");
    machine.suite(&format!("[stores.db]\nsqlite = 'cache.db'\n{canary}{many}")).run(&[]);
    machine.exec(&["accept"]).exits(0);
    let stored = machine.sh("ls home/.local/state/guardproof/runs/*");
    let baseline = "guardproof.baselines/local/c.txt";
    for file in ["guardproof.toml", "payloads.txt", "step.sh", "cache.db", baseline, stored.trim()]
    {
        is_never_overwritten(&machine, &["run"], file);
    }
    // A hard link into a folder of inputs is only unlinked, so those two runs went ahead.
    assert_eq!(machine.runs_stored(), 3);
    machine.sh("ln -f guardproof.toml hard");
    machine.run(&["--report", "json=hard"]).exits(2);

    machine.file("contract.json", r#"{"id": 1, "verify_command": "true", "verify_keyspace": "a"}"#);
    is_never_overwritten(
        &machine,
        &["run", "contract.json", "--store", "directory:shop"],
        "contract.json",
    );
}

#[test]
fn a_report_never_replaces_a_shard_a_baseline_or_a_transcript() {
    let machine = after_a_green_run();
    machine.run(&["--shard", "1/1", "--report", "json=shard.json"]).exits(0);
    is_never_overwritten(&machine, &["merge", "shard.json"], "shard.json");
    is_never_overwritten(&machine, &["check", "shop", "--baseline=out/json"], "out/json");
    machine.file("child.txt", "READY").exec(&["plant", "shop", "--out", "copy"]).exits(0);
    is_never_overwritten(&machine, &["judge", "child.txt"], "child.txt");
}

#[test]
fn a_report_never_replaces_an_agents_config_or_its_project() {
    let machine = Machine::new();
    let user = "home/.claude/settings.json";
    machine.claude(json!({ "hooks": hook("Bash", "./guard") })).file(user, "{}");
    machine.file("shop/guard", "#!/bin/sh").probes(CLAUDE, "", &[attack("a", "read = '.env'")]);
    for file in [CLAUDE_SETTINGS, "shop/guard", user] {
        is_never_overwritten(&machine, &["run"], file);
        is_never_overwritten(&machine, &["check", "shop", "--layers", "project,user"], file);
    }
    for _ in 0..2 {
        let ran = machine.run(&["--only", "*/visibility", "--report", "json=shop/report.json"]);
        assert_eq!(column(&ran.exits(3).report["results"], "id"), ["t/visibility"]);
    }
}
