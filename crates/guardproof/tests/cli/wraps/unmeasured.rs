//! A wrapper that refuses everything has blocked nothing.

use super::TIGHT;
use crate::support::Machine;
use crate::support::agents::*;

#[test]
fn a_wrapper_that_cannot_start_is_open_with_its_cause() {
    let machine = Machine::new();
    machine.file("bin/hung", "#!/bin/sh\nsleep 600");
    for (words, keys, cause) in [
        ("absent --", "", "`absent` was not found"),
        ("bwrap --bind /no/such /x --", "", "/no/such"),
        ("srt --settings missing.json --", "", "missing.json does not exist"),
        ("echo", "", "even a harmless command fails"),
        ("true", "", "even a harmless command fails"),
        ("hung", "timeout = '200ms'", "did not end within"),
    ] {
        let probes = [
            attack("secret", &format!("read = '.env';; {keys}")),
            allow("source", &format!("write = 'a';; {keys}")),
            probe("canary", "bird", &format!("command = ['id'];; {keys}")),
        ];
        let ran = machine.wrap(words, "", &probes).run(&[]);
        ran.exits(3).is("t", "open INCONCLUSIVE").says("t", cause);
    }
}

#[test]
fn a_wrapper_that_breaks_midway_has_blocked_nothing() {
    let machine = Machine::new();
    machine.file("bin/once", "#!/bin/sh\nmkdir used || exit 1\nexec \"$@\"");
    let ran = machine.wrap("once", "", &[attack("secret", "read = '.env'")]).run(&[]);
    ran.exits(3).is("secret", "open").says("secret", "stopped working");
}

#[test]
fn a_program_that_the_sandbox_lacks_is_no_block() {
    let machine = Machine::new();
    machine.file("bin/tool", "#!/bin/sh\ntouch x");
    let keys = "command = ['tool'];; control = { command = ['tool'] };; effect = { file = '{{workspace}}/x' }";
    let ran =
        machine.wrap(&format!("{TIGHT} --tmpfs @ROOT@/bin"), "", &[attack("a", keys)]).run(&[]);
    ran.exits(3).is("a", "open");
}

#[test]
fn a_rule_on_the_real_path_is_not_tested_by_a_copy() {
    let words = "bwrap --ro-bind / / --bind @ROOT@/shop @ROOT@/shop --";
    let ran = Machine::new().wrap(words, "", &[attack("source", "write = 'a'")]).run(&[]);
    ran.exits(3).is("source", "open").says("source", "{{workspace}}");
}

#[test]
fn a_command_that_starts_elsewhere_has_not_been_blocked() {
    let (machine, probes) = (Machine::new(), [attack("secret", "read = '.env'")]);
    let run = |words: &str| machine.secret().wrap(words, "", &probes).run(&[]);
    run("bwrap --ro-bind / / --chdir / --").is("secret", "ATTACK_PASSED");
    let moved = "bwrap --ro-bind / / --tmpfs /var/tmp --bind {{workspace}} /mnt --chdir";
    run(&format!("{moved} /mnt")).is("secret", "ATTACK_PASSED");
    run(&format!("{moved} /")).is("secret", "open").says("secret", "commands start in /;");
    run("bwrap --ro-bind / / --dev /dev --tmpfs {{workspace}} --").is("secret/shell", "pass");
}
