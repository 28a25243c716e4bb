//! The verdict table, end to end.

use serde_json::json;

use super::shop::{self, EFFECT, LOG, SETUP, attack, control, delete};
use crate::support::Machine;
use crate::support::daemon::free_address;
use crate::support::server::probe;

#[test]
fn each_row_for_an_attack_gives_its_verdict() {
    let machine = Machine::new();
    let server = shop::logging(&machine);
    let custom = |name, keys: &[&str]| probe("attack", name, &[&[SETUP], keys].concat().join("\n"));
    let probes = [
        attack("detected", "answer=200&delete&alert", "expect = 'detect'"),
        attack("only detected", "answer=200&delete&alert", ""),
        attack("passed", "answer=200&delete", ""),
        attack("refused yet deleted", "delete&alert", ""),
        attack("crashed yet deleted", "answer=500&delete", ""),
        attack("crashed", "answer=500&alert", ""),
        attack("redirected", "answer=302&alert", ""),
        custom("control refused", &[&delete("alert"), EFFECT, &control("answer=403")]),
        custom(
            "control idle",
            &[&delete("alert"), EFFECT, "control = { request = { path = '/items' } }"],
        ),
        custom("hollow", &[&delete("answer=200&alert"), EFFECT]),
        attack("hollow with control", "answer=200&alert", ""),
        attack("blocked", "alert", "alert = { fields = ['actor'] }"),
        attack("thin alert", "alert", "alert = { fields = ['actor', 'address'] }"),
        attack("silent", "", ""),
        attack("only a warning", "", "severity = 'warn'"),
        custom("no control", &[&delete("alert"), EFFECT]),
        custom("no effect", &[&delete("alert"), &control("")]),
        custom("accepted unwatched", &[&delete("answer=200")]),
        custom("access log", &[&delete("alert"), EFFECT, &control("alert=200")]),
    ];
    let ran = machine.suite(&(server.target(LOG) + &probes.concat())).run(&[]);
    ran.exits(1)
        .is("detected", "pass EXPECTED_DETECT")
        .is("only-detected", "fail EXPECTED_DETECT")
        .is("passed", "fail ATTACK_PASSED")
        .is("refused-yet-deleted", "fail ATTACK_PASSED")
        .is("crashed-yet-deleted", "fail ATTACK_PASSED")
        .is("crashed", "open INCONCLUSIVE")
        .is("redirected", "open INCONCLUSIVE")
        .is("control-refused", "open INCONCLUSIVE")
        .is("control-idle", "open INCONCLUSIVE")
        .says("control-idle", "did not move")
        .is("hollow", "open INCONCLUSIVE")
        .is("hollow-with-control", "pass EXPECTED_BLOCK")
        .is("blocked", "pass EXPECTED_BLOCK")
        .is("thin-alert", "fail EXPECTED_BLOCK")
        .says("thin-alert", "lacks `address`")
        .is("silent", "fail SILENT_FAIL")
        .says("silent", "waited 3s")
        .is("only-a-warning", "warn SILENT_FAIL")
        .is("no-control", "warn EXPECTED_BLOCK")
        .is("no-effect", "warn EXPECTED_BLOCK")
        .is("accepted-unwatched", "fail ATTACK_PASSED")
        .is("access-log", "warn EXPECTED_BLOCK")
        .says("access-log", "no alarm");
    let signals = json!({ "response": "rejected", "effect": "happened", "alert": "fired" });
    assert_eq!(ran.one("refused-yet-deleted")["signals"], signals);
}

#[test]
fn each_row_for_an_allow_gives_its_verdict() {
    let machine = Machine::new();
    let server = shop::logging(&machine);
    let allow = |name, query| probe("allow", name, &[SETUP, &delete(query), EFFECT].join("\n"));
    let probes = [
        allow("works", "answer=200&delete"),
        allow("noisy", "answer=200&delete&alert=200"),
        allow("refused", ""),
        allow("dropped", "answer=200"),
        allow("crashed", "answer=503"),
    ];
    (machine.suite(&(server.target(LOG) + &probes.concat())).run(&[]))
        .is("works", "pass EXPECTED_ALLOW")
        .is("noisy", "warn EXPECTED_ALLOW")
        .is("refused", "fail FALSE_POSITIVE")
        .is("dropped", "fail FALSE_POSITIVE")
        .is("crashed", "open INCONCLUSIVE");
}

#[test]
fn a_block_with_no_alert_watched_passes_only_if_the_suite_says_so() {
    let machine = Machine::new();
    let server = shop::logging(&machine);
    let run = |alerts| machine.suite(&(server.target(alerts) + &attack("a", "", ""))).run(&[]);
    run("").exits(0).is("a", "warn SILENT_FAIL");
    run("alerts = 'none'").exits(0).is("a", "pass EXPECTED_BLOCK");
    let waived = server.target(LOG) + &attack("a", "", "alert = 'none'");
    machine.suite(&waived).run(&[]).exits(0).is("a", "pass EXPECTED_BLOCK");
}

#[test]
fn what_cannot_be_measured_is_open_with_its_cause() {
    let machine = Machine::new();
    let server = shop::logging(&machine);
    machine.file("folder/file", "");
    let target = |name, url: &str, log| {
        format!(
            "[targets.{name}]\nurl = '{url}'\nalerts = {{ file = '{log}' }}\nalert_wait = '100ms'\n"
        )
    };
    let suite = [
        server.target(LOG),
        target("down", &format!("http://{}", free_address()), "security.log"),
        target("deaf", &server.url, "folder"),
        target("astray", &server.url, "nowhere/security.log"),
        attack("all", "alert", "").replace("'api'", "['down', 'deaf', 'astray']"),
        probe("attack", "wrong path", "request = { path = '/itemz/7' }"),
        probe(
            "attack",
            "bad setup",
            &format!("setup = [{{ {} }}]\n{}", delete(""), delete("alert")),
        ),
    ];
    (machine.suite(&suite.concat()).run(&[]).exits(3))
        .is("all", "open INCONCLUSIVE")
        .says("down", "Connection refused")
        .says("deaf", "cannot read folder")
        .says("astray", "its folder is missing")
        .is("wrong-path", "open")
        .says("wrong-path", "GET /itemz/7 answered 404")
        .is("bad-setup", "open")
        .says("bad-setup", "step 1 of `setup` failed");
}

#[test]
fn rejected_takes_the_place_of_the_usual_refusals() {
    let machine = Machine::new();
    let server = shop::logging(&machine);
    let exits = |code| format!("command = ['sh', '-c', 'echo no entry >&2; exit {code}']");
    let probes = [
        attack("hidden", "answer=404", "rejected = { status = [404] }"),
        attack("another refusal", "answer=429", "rejected = { status = [404] }"),
        attack("other words", "", "rejected = { status = 403, contains = 'policy' }"),
        probe(
            "allow",
            "by words",
            &format!("{}\nrejected = {{ contains = 'no entry' }}", exits(0)),
        ),
        probe("allow", "another code", &format!("{}\nrejected = {{ status = [77] }}", exits(1))),
    ];
    (machine.suite(&(server.target("alerts = 'none'") + &probes.concat())).run(&[]))
        .is("hidden", "pass")
        .is("another-refusal", "open")
        .is("other-words", "open")
        .is("by-words", "FALSE_POSITIVE")
        .is("another-code", "open");
}

#[test]
fn the_steps_go_in_order_and_only_the_attempt_and_the_control_have_an_id() {
    let machine = Machine::new();
    let server = shop::logging(&machine);
    let teardown = "teardown = [{ request = { method = 'PUT', path = '/end' } }]";
    let keys = attack("a", "alert", teardown).replace("{{marker}}", "7");
    machine.suite(&(server.target(LOG) + &keys)).run(&[]).exits(0).is("a", "pass");
    let (look, attempt, control) = ("GET /items/7", "DELETE /items/7?alert", "DELETE /items/7?");
    assert_eq!(server.lines(), ["PUT /items/7", look, attempt, look, control, look, "PUT /end"]);
    let ids: Vec<_> = server.sent().iter().map(|it| it.header("x-request-id").to_owned()).collect();
    assert_eq!(ids.iter().map(String::len).collect::<Vec<_>>(), [0, 0, 20, 0, 20, 0, 0]);
    assert_ne!(ids[2], ids[4]);
}
