//! What we start: when it is ready, what it can see of us, and when it ends.

use std::path::Path;
use std::process::Stdio;

use crate::support::Machine;
use crate::support::example_shop;
use crate::support::processes::wait_until;
use crate::support::server::{Server, probe, reply};

/// A target that runs `before` in a shell, and then becomes the example shop.
fn started(before: &str, settings: &str) -> String {
    let start = format!(
        r#"['sh', '-c', '{before}; exec "$0" --port $1', {:?}, '{{{{port}}}}']"#,
        example_shop()
    );
    format!("[targets.api]\nurl = 'http://127.0.0.1:{{{{port}}}}'\nstart = {start}\n{settings}\n")
}

fn healthy() -> String {
    probe("allow", "a", "request = { path = '/health' }")
}

fn is_running(machine: &Machine, pid_file: &str) -> bool {
    Path::new("/proc").join(machine.read(pid_file).trim()).exists()
}

#[test]
fn a_slow_server_is_waited_for_and_ended_with_the_run() {
    for ready in ["", "ready = '/health'"] {
        let machine = Machine::new();
        machine.suite(&(started("echo $$ > pid; sleep 0.3", ready) + &healthy())).run(&[]).exits(0);
        assert!(!is_running(&machine, "pid"));
    }
}

#[test]
fn a_server_that_does_not_come_up_is_open_with_its_cause() {
    let squatter = Server::new(|_| reply(200, ""));
    for (target, cause) in [
        (started("echo no database >&2; exit 4", ""), "exited 4 before it was ready: no database"),
        (started("true", "ready = '/helth'\nstart_wait = '3s'"), "GET /helth answered 404"),
        (squatter.target("start = ['true']"), "something already listens"),
        (started("true", "").replace("'sh'", "'no-such-server'"), "`no-such-server` was not found"),
    ] {
        Machine::new().suite(&(target + &healthy())).run(&[]).exits(3).says("a", cause);
    }
    assert!(squatter.sent().is_empty());
}

#[test]
fn nothing_that_we_start_is_shown_our_name() {
    let mut machine = Machine::new();
    let path = machine.sh("printf %s \"$PATH\"") + ":/opt/guardproof/bin";
    machine
        .set("GUARDPROOF_JOBS", "1")
        .set("_", "/bin/guardproof")
        .set("PATH", path)
        .set("KEPT", "1");
    let dump = |file| format!("(env; pwd; cat /proc/$$/cmdline) > {file}");
    let step =
        probe("allow", "a", &format!("command = ['sh', '-c', '{}', '{{{{id}}}}']", dump("step")));
    let settings = "env = { OWN = '1' }\nalerts = { otlp = true }\nalert_wait = '10ms'";
    machine.suite(&(started(&dump("server"), settings) + &step)).run(&[]).exits(0);
    for seen in ["server", "step"].map(|file| machine.read(file)) {
        assert!(seen.contains("KEPT=1") && !seen.to_lowercase().contains("guardproof"), "{seen}");
    }
    let seen = machine.read("server");
    assert!(seen.contains("OWN=1") && seen.contains("OTLP_ENDPOINT=http://127.0.0.1:"), "{seen}");
}

#[test]
fn what_a_step_leaves_running_lasts_until_after_teardown() {
    let machine = Machine::new();
    machine.suite(
        r#"[[allow]]
        name = 'a'
        setup = [{ command = ['sh', '-c', 'sleep 600 & echo $! > pid'] }]
        command = ['true']
        teardown = [{ command = ['sh', '-c', 'kill -0 $(cat pid) && touch alive'] }, { command = ['false'] }]
        [[allow]]
        name = 'gone before the next result'
        command = ['sh', '-c', '! kill -0 $(cat pid)']"#,
    );
    machine.run(&["--jobs", "4"]).exits(0).prints("step 2 of the `teardown`");
    assert!(machine.path("alive").exists());
}

#[test]
fn a_server_ends_even_if_we_are_killed() {
    let machine = Machine::new();
    let slow = probe(
        "allow",
        "a",
        "command = ['sh', '-c', 'echo $$ > draft; mv draft step; exec sleep 600']",
    );
    machine.suite(&(started("echo $$ > pid", "") + &slow));
    let mut command = machine.command(env!("CARGO_BIN_EXE_guardproof"));
    let mut run = command.arg("run").stdout(Stdio::null()).spawn().unwrap();
    wait_until("the step runs", || machine.path("step").exists());
    run.kill().and_then(|()| run.wait()).unwrap();
    wait_until("both have ended", || !is_running(&machine, "pid") && !is_running(&machine, "step"));
}

#[test]
fn listing_starts_nothing_and_needs_no_variable() {
    let machine = Machine::new();
    let settings = "headers = { key = '{{env.KEY}}' }\nalerts = { webhook = '{{env.HOOK}}' }";
    machine
        .suite(&(started("touch ran", settings) + &healthy()))
        .exec(&["list"])
        .exits(0)
        .prints("api/a");
    assert!(!machine.path("ran").exists());
    machine.run(&[]).exits(2).prints("is not set");
}
