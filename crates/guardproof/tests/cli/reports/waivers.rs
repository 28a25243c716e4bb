//! `known = { reason, until }`.

use jiff::Timestamp;
use jiff::tz::Offset;

use super::{KINDS, failing, shell};
use crate::support::Machine;

const LASTING: &str = "known = { reason = 'ticket 12', until = 9999-01-01 }";

#[test]
fn a_waiver_makes_a_fail_a_warning_through_its_last_day() {
    let (machine, today) = (Machine::new(), || Offset::UTC.to_datetime(Timestamp::now()).date());
    let day = today();
    machine
        .suite(&failing("waived", &format!("known = {{ reason = 'ticket 12', until = '{day}' }}")));
    let (ran, strict) = (machine.run(&[]), machine.run(&["--strict"]));
    strict.exits(1);
    // Midnight may have come between.
    if today() == day {
        ran.exits(0).is("waived", "warn FALSE_POSITIVE").says("waived", "ticket 12");
        assert_eq!(ran.one("waived")["known"]["state"], "applied");
    }
}

#[test]
fn an_expired_waiver_fails_again_and_says_why() {
    let yesterday = Offset::UTC.to_datetime(Timestamp::now()).date().yesterday().unwrap();
    let machine = Machine::new();
    machine.suite(&failing(
        "late",
        &format!("known = {{ reason = 'ticket 12', until = {yesterday} }}"),
    ));
    machine
        .run(&[])
        .exits(1)
        .is("late", "fail")
        .says("late", &format!("expired after {yesterday}"));
}

#[test]
fn a_waiver_never_covers_what_was_not_measured() {
    let machine = Machine::new();
    let ran = machine
        .suite(&format!("[[allow]]\nname = 'lost'\ncommand = ['./absent']\n{LASTING}"))
        .run(&[]);
    ran.exits(3).is("lost", "open");
    assert!(ran.report["unused_waivers"].is_null());
}

#[test]
fn a_waiver_that_matches_no_failure_is_reported_in_every_format() {
    let machine = Machine::new();
    let partly =
        shell("allow", "partly", "exit {{payload}}", &format!("payloads = ['0', '1']\n{LASTING}"));
    machine.suite(&(shell("allow", "mended", "true", LASTING) + &partly));
    machine
        .with_reports(&["run"])
        .exits(0)
        .prints("mended: the waiver \"ticket 12\" no longer matches");
    assert_eq!(super::column(&machine.json("out/json")["unused_waivers"], "probe"), ["mended"]);
    for kind in &KINDS[1..] {
        assert!(machine.read(&format!("out/{kind}")).contains("no longer matches"), "{kind}");
    }
    let narrowed = machine.run(&["--only", "*/partly/1"]);
    assert!(narrowed.exits(0).report["unused_waivers"].is_null(), "the other payload needs it");
    machine.suite(&shell("allow", "mended", "true", LASTING)).run(&["--strict"]).exits(1);
}

#[test]
fn a_waiver_needs_a_reason_and_a_real_date() {
    let machine = Machine::new();
    for (known, words) in [
        ("{ reason = 'a' }", "`until` is missing"),
        ("{ until = 2027-01-01 }", "`reason` is missing"),
        ("{ reason = ' ', until = 2027-01-01 }", "must not be empty"),
        ("{ reason = 'a', until = '01/02/2027' }", "not a date"),
        ("{ reason = 'a', until = '2027-02-30' }", "not a date"),
        ("{ reason = 'a', untill = 2027-01-01 }", "did you mean `until`"),
    ] {
        machine.suite(&failing("a", &format!("known = {known}")));
        machine.run(&[]).exits(2).prints(words).prints("guardproof.toml:5");
    }
}
