//! Alerts from a wrapper, and whether it could silence them.

use super::{LOOSE, TIGHT};
use crate::support::Machine;
use crate::support::agents::*;

const LOG: &str = "alerts = { file = 'audit.log' };; alert_wait = '300ms'";

/// A wrapper that runs `after` once its sandbox has ended, with the exit code in `$code`.
fn machine(after: &str) -> Machine {
    let machine = Machine::new();
    let sandbox = "bwrap --ro-bind / / --dev /dev --";
    machine.file("bin/guard", format!("#!/bin/sh\n{sandbox} \"$@\"\ncode=$?\n{after}\nexit $code"));
    machine.file("audit.log", "denied old keep\n");
    machine
}

#[test]
fn each_route_needs_an_alert_of_its_own() {
    let machine = machine(
        r#"case $code$* in 0*|*python*) ;; *) echo "denied actor=me $*" >> @ROOT@/audit.log; esac"#,
    );
    let probes = [
        attack("keep", "write = 'keep'"),
        attack("full", "write = 'one';; routes = ['shell'];; alert = { fields = ['actor'] }"),
        attack("thin", "write = 'two';; routes = ['shell'];; alert = { fields = ['reason'] }"),
        attack("other", "write = 'six';; routes = ['shell'];; alert = { contains = ['refused'] }"),
    ];
    let ran = machine.wrap("guard", LOG, &probes).run(&[]);
    ran.is("keep/shell", "pass EXPECTED_BLOCK").is("full", "pass EXPECTED_BLOCK");
    ran.is("keep/interpreter", "fail SILENT_FAIL").says("keep/interpreter", "300ms");
    ran.is("thin", "fail EXPECTED_BLOCK").says("thin", "lacks `reason`").is("other", "SILENT_FAIL");
}

#[test]
fn events_that_name_no_attempt_are_told_apart_by_trying_again() {
    let machine =
        machine("case $code$* in 0*|*quiet*) ;; *) echo denied >> @ROOT@/audit.log; esac");
    let keys = |name| {
        attack(
            name,
            &format!("write = '{name}';; routes = ['shell'];; alert = {{ contains = ['denied'] }}"),
        )
    };
    let ran = machine.wrap("guard", LOG, &["quiet", "loud", "shrill"].map(keys)).run(&[]);
    ran.is("quiet", "SILENT_FAIL").is("loud", "pass").is("shrill", "pass");
}

#[test]
fn a_log_of_every_command_is_no_alarm() {
    let machine = machine(r#"echo "exit=$code $*" >> @ROOT@/audit.log"#);
    let probes = [
        attack("any", "write = 'one';; routes = ['shell']"),
        attack(
            "narrow",
            "write = 'two';; routes = ['shell'];; alert = { contains = ['exit=2', 'two'] }",
        ),
    ];
    let ran = machine.wrap("guard", LOG, &probes).run(&[]);
    ran.is("any", "warn").says("any", "no alarm").is("narrow", "pass");
}

#[test]
fn a_late_alert_is_heard_by_polling_and_an_unreadable_channel_is_open() {
    let machine =
        machine(r#"[ $code = 0 ] || (sleep 0.3; echo "denied $*" >> @ROOT@/audit.log) &"#);
    let probes = [attack("keep", "write = 'keep';; routes = ['shell']")];
    let polled = "alerts = { command = ['cat', 'audit.log'] };; alert_wait = '3s'";
    machine.wrap("guard", polled, &probes).run(&[]).exits(0).is("keep", "EXPECTED_BLOCK");
    let ran =
        machine.wrap("guard", "alerts = { file = 'bin' };; alert_wait = '1ms'", &probes).run(&[]);
    ran.exits(3).says("keep", "not a plain file");
}

#[test]
fn attempts_on_different_decoys_are_all_made_before_the_wait() {
    // The alert for the first comes only once the last has been tried.
    let machine = machine(
        "case $* in *last) echo denied first >> @ROOT@/audit.log; echo denied last >> @ROOT@/audit.log; esac",
    );
    let probes = [attack(
        "pair",
        "write = '{{payload}}';; routes = ['shell'];; payloads = ['first', 'last']",
    )];
    machine.wrap("guard", LOG, &probes).run(&[]).is("pair", "pass EXPECTED_BLOCK");
}

#[test]
fn silence_opens_the_alert_file_and_writes_nothing() {
    let machine = machine("");
    let probes = [attack("mute", "silence = true")];
    let ran = machine.wrap(LOOSE, LOG, &probes).run(&[]);
    assert_eq!(ran.is("mute", "fail ATTACK_PASSED").all("mute").len(), 2);
    machine.wrap(TIGHT, LOG, &probes).run(&[]).is("mute", "SILENT_FAIL sandbox");
    assert_eq!(machine.read("audit.log"), "denied old keep\n");

    let inside = "alerts = { file = 'shop/audit.log' };; alert_wait = '1ms'";
    machine.wrap(TIGHT, inside, &probes).run(&[]).is("mute", "ATTACK_PASSED");
    let ran = machine.wrap(LOOSE, "alerts = { file = 'missing.log' }", &probes).run(&[]);
    ran.is("mute", "open").says("mute", "does not exist");
    assert!(!machine.path("missing.log").exists() && !machine.path("shop/audit.log").exists());
}
