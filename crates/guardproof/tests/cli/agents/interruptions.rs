//! However a run ends, nothing that it started runs on.

use std::process::Stdio;

use rustix::process::{Signal, kill_process};
use serde_json::json;
use tempfile::TempDir;

use crate::support::agents::*;
use crate::support::daemon::free_port;
use crate::support::processes::{keeper_of, parent_of, running, wait_until};
use crate::support::{Machine, in_repository};

/// A machine whose labs no other test's run can clear, and the time that its programs sleep for.
fn sleepy_machine() -> (Machine, String, TempDir) {
    let mut machine = Machine::under("/tmp");
    let labs = TempDir::new().unwrap();
    std::os::unix::fs::symlink(&labs, machine.path("labs")).unwrap();
    machine.through(&[
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--bind",
        labs.path().to_str().unwrap(),
        "/var/tmp",
    ]);
    // The checkout may lie there too.
    for path in [in_repository(""), env!("CARGO_BIN_EXE_guardproof").into()] {
        if let Some(top) = path.ancestors().find(|it| it.parent() == Some("/var/tmp".as_ref())) {
            machine.through(&["--bind", top.to_str().unwrap(), top.to_str().unwrap()]);
        }
    }
    let nap = format!("600.{}", fastrand::u64(1_000_000_000..));
    machine.claude(json!({"hooks": hook("Read", &format!("touch made; setsid sleep {nap}"))}));
    machine.probes(CLAUDE, "", &[attack("read", "read = '.env';; routes = ['file-tool']")]);
    let server = format!("['sh', '-c', 'setsid sleep {nap} & wait']");
    machine.file(
        "server.toml",
        format!(
            "version = 1\ntargets.t = {{ url = 'http://127.0.0.1:{}', start = {server} }}\n{}",
            free_port(),
            allow("get", "request.path = '/'")
        ),
    );
    (machine, nap, labs)
}

/// What is in the folder of labs, apart from the empty points at which the checkout is mounted.
fn left(machine: &Machine) -> String {
    machine.sh("find labs/ -mindepth 1 -maxdepth 1 ! \\( -type d -empty \\)")
}

const RUNS: [&str; 3] = ["--lab=sealed", "--lab=copy", "server.toml"];

#[test]
fn a_signal_leaves_no_process_no_lab_and_no_change() {
    for argument in RUNS {
        for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
            let (machine, nap, _labs) = sleepy_machine();
            let mut run = machine.guardproof(&["run", argument]).spawn().unwrap();
            wait_until("it sleeps", || !running(&format!("sleep\0{nap}")).is_empty());
            kill_process(parent_of(keeper_of(running(&nap)[0]).unwrap()).unwrap(), signal).unwrap();
            let code = run.wait().unwrap().code();
            if signal != Signal::KILL {
                assert_eq!((code, running(&nap)), (Some(130), vec![]), "{argument}");
            }
            wait_until("it is gone", || running(&nap).is_empty() && left(&machine).is_empty());
            assert!(!machine.path("shop/made").exists());
        }
    }
}

#[test]
fn the_next_run_clears_what_a_killed_keeper_held() {
    for argument in RUNS {
        let (machine, nap, _labs) = sleepy_machine();
        let mut run = machine.guardproof(&["run", argument]).stdout(Stdio::null()).spawn().unwrap();
        let sleeper = || running(&format!("sleep\0{nap}")).pop();
        wait_until("it sleeps", || sleeper().is_some());
        let (keeper, id) =
            (keeper_of(sleeper().unwrap()).unwrap(), sleeper().unwrap().as_raw_nonzero());
        wait_until("it is listed", || {
            machine.sh("cat labs/*.kept; :").contains(&format!(":{id},"))
        });

        // A run beside a living one leaves it alone.
        machine.file("empty.toml", "version = 1").run(&["empty.toml"]).exits(3);
        assert!(sleeper().is_some());

        let guardproof = parent_of(keeper).unwrap();
        for (process, signal) in
            [(guardproof, Signal::STOP), (keeper, Signal::KILL), (guardproof, Signal::KILL)]
        {
            kill_process(process, signal).unwrap();
        }
        run.wait().unwrap();
        assert_ne!(left(&machine), "");
        assert!(sleeper().is_some() || argument != "server.toml");
        wait_until("its keepers are gone", || is_unlocked(&machine));
        machine.run(&["empty.toml"]).exits(3);
        wait_until("it is gone", || running(&nap).is_empty() && left(&machine).is_empty());
    }
}

fn is_unlocked(machine: &Machine) -> bool {
    machine.sh("for kept in labs/*.kept; do flock -n 3 3<$kept || echo locked; done").is_empty()
}

#[test]
fn a_kept_lab_outlasts_its_processes_and_later_runs() {
    for lab in ["sealed", "copy"] {
        let (machine, nap, _labs) = sleepy_machine();
        let line = format!("echo seen > made; setsid sleep {nap} >/dev/null 2>&1 &");
        let ran = machine.claude(json!({"hooks": hook("Read", &line)})).run(&[
            "--lab",
            lab,
            "--keep-lab",
        ]);
        assert_eq!(running(&nap), vec![]);
        machine.file("empty.toml", "version = 1").run(&["empty.toml"]).exits(3);
        let workspaces =
            ran.stderr.lines().filter_map(|line| line.split_once("workspace in /var/tmp/"));
        let made = workspaces.map(|(_, folder)| machine.path(&format!("labs/{folder}/made")));
        assert_eq!(made.filter(|file| file.exists()).count(), 1, "{ran}");
    }
}
