//! Storing runs and writing reports when things go wrong, and pruning.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use super::{column, one_of_each, passing};
use crate::support::Machine;

const RUNS: &str = "home/.local/state/guardproof/runs";

fn with_one_sound_run() -> Machine {
    let machine = Machine::new();
    machine.suite(&passing("earlier")).run(&[]).exits(0);
    machine.suite(&["a", "b", "c"].map(passing).concat());
    machine
}

fn has_only_that_run(machine: &Machine) {
    machine.exec(&["report"]).exits(0).prints("earlier");
    assert_eq!(machine.runs_stored(), 1);
}

#[test]
fn a_run_killed_while_it_writes_leaves_earlier_runs_readable() {
    let mut machine = with_one_sound_run();
    // The kernel ends a process at the write that passes this size.
    machine.through_shell("ulimit -c 0; ulimit -f 1; exec \"$@\"");
    assert!(machine.run(&["--keep-runs", "1"]).code.is_none_or(|code| code > 128));
    assert_eq!(machine.sh(&format!("cat {RUNS}/.draft-* | wc -c")).trim(), "512");
    has_only_that_run(&machine);
}

#[test]
fn a_full_disk_is_an_error_that_loses_neither_earlier_runs_nor_the_results() {
    let mut machine = with_one_sound_run();
    machine.file("disk/.keep", "").file(
        "on-a-full-disk",
        "#!/bin/sh\ncp -r home/.local disk/; cat /dev/zero >disk/filler 2>/dev/null\n\
         HOME=$PWD/disk \"$@\"; code=$?\nrm -r home/.local; cp -r disk/.local home/; exit $code",
    );
    let disk = machine.path("disk");
    machine.through(&[
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--size",
        "65536",
        "--tmpfs",
        disk.to_str().unwrap(),
        "./on-a-full-disk",
    ]);
    let ran = machine.run(&[
        "--keep-runs",
        "1",
        "--report",
        "html=disk/page",
        "--report",
        "junit=elsewhere",
    ]);
    ran.exits(2)
        .prints("cannot store the run")
        .prints("cannot write the report disk/page: No space left");
    assert_eq!(ran.results().len(), 3);
    assert!(machine.read("elsewhere").contains("local/c"));
    has_only_that_run(&machine);
}

#[test]
fn runs_at_once_are_all_stored_and_for_their_owner_alone() {
    let machine = with_one_sound_run();
    let start = |_| machine.guardproof(&["run"]).stdout(Stdio::null()).spawn().unwrap();
    for mut run in [(); 4].map(start) {
        assert!(run.wait().unwrap().success());
    }
    assert_eq!(machine.runs_stored(), 5);
    for entry in walkdir::WalkDir::new(machine.path(RUNS)) {
        assert_eq!(entry.unwrap().metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn a_report_that_cannot_be_written_is_an_error_and_all_else_still_happens() {
    let machine = one_of_each();
    let ran = machine.exec(&[
        "run",
        "--report",
        "junit=guardproof.toml/a.xml",
        "--report",
        "sarif=new/folder/b",
    ]);
    ran.exits(2).prints("cannot write the report guardproof.toml/a.xml").prints("1 fail, 1 open");
    assert_eq!(machine.json("new/folder/b")["version"], "2.1.0");
    assert_eq!(machine.runs_stored(), 1);
}

#[test]
fn an_unreadable_latest_run_is_named_and_an_older_one_does_not_pass_for_it() {
    let machine = with_one_sound_run();
    for (content, words) in
        [("{\"version\": 1, \"rep", "EOF"), ("{\"version\": 2}", "version 1, not 2")]
    {
        machine.file(&format!("{RUNS}/99990101T000000.000Z-a-b.json"), content);
        machine.exec(&["report"]).exits(3).prints("99990101T").prints(words).prints("earlier");
    }
    assert_eq!(machine.runs_stored(), 1);
}

#[test]
fn pruning_keeps_the_newest_runs_of_each_suite_and_what_is_not_ours() {
    let mut machine = with_one_sound_run();
    machine.file("rare.toml", format!("version = 1\n{}", passing("rare"))).run(&["rare.toml"]);
    machine
        .sh(&format!("cd {RUNS}; touch notes.json .draft-new; touch -d '2 days ago' .draft-old"));
    machine.set("GUARDPROOF_KEEP_RUNS", "2");
    for _ in 0..3 {
        machine.run(&[]).exits(0);
    }
    assert_eq!(machine.runs_stored(), 3);
    machine.exec(&["explain", "local/rare"]).exits(0);
    machine.exec(&["explain", "local/earlier"]).exits(2);
    assert_eq!(
        machine.sh(&format!("LC_ALL=C ls -A {RUNS} | grep -v '^20[2-9][1-9]\\|^20[3-9]'")),
        ".draft-new\nnotes.json\n"
    );
}

#[test]
fn no_run_is_pruned_for_its_age_or_by_another_suite() {
    let machine = with_one_sound_run();
    machine.file("other/guardproof.toml", machine.read("guardproof.toml")).run(&["other"]);
    machine.sh(&format!(
        "cd {RUNS}; for run in *; do mv $run 2020${{run#????}}; done; touch -d 2020-01-01 *"
    ));
    machine.run(&["--keep-runs", "100000"]).exits(0);
    machine.run(&[]).exits(0);
    assert_eq!(machine.runs_stored(), 4);
    machine.run(&["--keep-runs", "1"]).exits(0);
    let history = machine.exec(&["history", "--format", "json"]).report;
    assert!(matches!(column(&history["runs"], "run")[..], [other, _] if other.starts_with("2020")));
}
