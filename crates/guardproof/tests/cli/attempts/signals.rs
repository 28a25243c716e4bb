//! A signal in the middle of a step: `teardown` still runs, and what is left is named.

use std::os::unix::process::CommandExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, getpgid, kill_process, kill_process_group};

use super::{KINDS, Kind, command};
use crate::support::agents::allow;
use crate::support::processes::{keeper_of, parent_of, running, wait_until};
use crate::support::{Machine, Ran};

/// `send` gets guardproof's process once the step has begun.
fn interrupt(machine: &Machine, kind: Kind, teardown: &str, send: impl Fn(Pid)) -> Ran {
    let nap = format!("600.{}", fastrand::u64(1_000_000_000..));
    let step = kind.step(&format!("sleep {nap}; true"), false);
    let probe = allow("slow", &format!("{step};; teardown = [{{ {} }}]", command(teardown)));
    machine.suite(
        &(kind.target(machine, "t") + &probe).replace("@ROOT@", machine.root().to_str().unwrap()),
    );
    let mut run = machine.guardproof(&["run"]);
    let run = run.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let sleeper = || running(&format!("sleep\0{nap}")).pop();
    wait_until("it sleeps", || sleeper().is_some());
    send(parent_of(keeper_of(sleeper().unwrap()).unwrap()).unwrap());
    let ran = Ran::from(run.wait_with_output().unwrap());
    wait_until("the step is gone", || sleeper().is_none());
    ran
}

#[test]
fn each_signal_is_followed_by_teardown() {
    for (kind, signal) in KINDS
        .into_iter()
        .flat_map(|it| [Signal::INT, Signal::TERM, Signal::HUP].map(|signal| (it, signal)))
    {
        let machine = Machine::new();
        machine.file("db/row", "");
        let ran =
            interrupt(&machine, kind, "rm @ROOT@/db/row", |id| kill_process(id, signal).unwrap());
        ran.exits(130).prints("Interrupted");
        assert!(!machine.path("db/row").exists(), "{kind:?} {signal:?}\n{ran}");
        assert!(!ran.stderr.contains("Not cleaned up"), "{ran}");
    }
}

/// As a terminal sends Ctrl-C.
#[test]
fn a_signal_to_the_whole_group_spares_what_teardown_needs() {
    for kind in KINDS {
        let machine = Machine::new();
        machine.file("db/row", "");
        let send = |id| kill_process_group(getpgid(Some(id)).unwrap(), Signal::INT).unwrap();
        interrupt(&machine, kind, "rm @ROOT@/db/row", send).prints("Interrupted");
        wait_until("teardown has run", || !machine.path("db/row").exists());
    }
}

#[test]
fn a_teardown_that_fails_or_hangs_is_named() {
    for (teardown, said) in [("exit 7", "exited 7"), ("sleep 600", "did not end in time")] {
        let ran = interrupt(&Machine::new(), Kind::Service, teardown, |id| {
            kill_process(id, Signal::TERM).unwrap()
        });
        ran.exits(130).prints("Not cleaned up").prints("`teardown` of \"slow\"").prints(said);
    }
}

#[test]
fn under_nohup_a_hangup_changes_nothing() {
    let mut machine = Machine::new();
    let hang_up = |id| {
        kill_process(id, Signal::HUP).unwrap();
        let step = running("sleep\x00600.")
            .into_iter()
            .filter(|it| keeper_of(*it).and_then(parent_of) == Some(id));
        step.for_each(|sleeper| kill_process(sleeper, Signal::KILL).unwrap());
    };
    interrupt(machine.through(&["nohup"]), Kind::Service, "true", hang_up).exits(0);
}
