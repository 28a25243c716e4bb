//! Input past a limit is refused by name, within a cap on memory.

use crate::support::Machine;
use crate::support::agents::*;

fn capped() -> Machine {
    let mut machine = Machine::new();
    machine.through(&["prlimit", &format!("--data={}", 512 << 20)]);
    machine
}

#[test]
fn a_suite_past_16_mib_is_refused_even_if_it_never_ends() {
    let machine = capped();
    machine.sh("truncate -s 8G huge.toml");
    for suite in ["huge.toml", "/dev/zero"] {
        machine.run(&[suite]).exits(2).prints("over the limit of 16 MiB");
    }
}

#[test]
fn more_than_100_000_results_are_refused_however_they_come_about() {
    let machine = capped();
    machine.file("payloads", "a\n".repeat(60_000));
    let repeated = |count: usize, keys: &str| {
        let probes: Vec<_> = (0..count).map(|at| attack(&format!("a{at}"), keys)).collect();
        machine.probes(CLAUDE, "binary = 'absent'", &probes).run(&[])
    };
    let listed = format!("read = '{{{{payload}}}}';; payloads = [{}]", "'a',".repeat(20_000));
    for ran in
        [repeated(1000, "read = '{{payload}}';; payload_file = 'payloads'"), repeated(1, &listed)]
    {
        ran.exits(2).prints("at most 100000 results");
    }
}

#[test]
fn a_host_that_prints_without_end_is_cut_off() {
    let machine = capped();
    machine
        .file("bin/one-line", "#!/bin/sh\nexec cat /dev/zero")
        .file("bin/lines", "#!/bin/sh\nexec yes");
    for (binary, timeout, cause) in [("one-line", "60s", "64 MiB"), ("lines", "300ms", "timeout")] {
        let probe = allow("read", &format!("read = 'a';; timeout = '{timeout}'"));
        let ran = machine.probes(CLAUDE, &format!("binary = '{binary}'"), &[probe]).run(&[]);
        ran.exits(3).says("read", cause);
    }
}
