//! Results that wait side by side, and results that must not meet.

use std::sync::{Barrier, Mutex};
use std::time::Duration;

use super::shop::{self, LOG, append, attack, delete};
use crate::support::Machine;
use crate::support::server::{Server, probe, reply};

const BY_TEXT: &str = "alert = { contains = ['denied'] }";

fn payloads(count: usize) -> String {
    format!("payloads = {:?}", (0..count).map(|it| it.to_string()).collect::<Vec<_>>())
}

#[test]
fn a_hundred_results_wait_for_their_alerts_at_once() {
    let machine = Machine::new();
    let (log, held) = (machine.path("security.log"), Mutex::new(Vec::new()));
    // No alert comes before the last attempt, so a result that waited alone would be silent.
    let server = shop::alerting(move |event| {
        let mut held = held.lock().unwrap();
        held.push(event);
        held.iter().filter(|_| held.len() == 100).for_each(|event| append(&log, event));
    });
    let keys = [&delete("alert"), "effect = { request = { path = '/items' } }", &payloads(100)];
    let suite = server.target(&LOG.replace("3s", "2m")) + &probe("attack", "a", &keys.join("\n"));
    let ran = machine.suite(&suite).run(&["--jobs", "1"]);
    assert_eq!(ran.is("a", "EXPECTED_BLOCK").results().len(), 100);
}

#[test]
fn a_hundred_silent_results_wait_at_once_even_if_they_look_for_no_id() {
    // The attempts take longer than one wait, so some waits end while others have yet to begin.
    let server = Server::new(|sent| {
        let is_attempt = sent.path() == "/attempt";
        std::thread::sleep(Duration::from_millis(if is_attempt { 25 } else { 0 }));
        reply(if is_attempt { 403 } else { 200 }, "")
    });
    let steps = "request = { path = '/attempt' }\ncontrol = { request = { path = '/control' } }";
    let keys = probe("attack", "a", &[steps, BY_TEXT, &payloads(100)].join("\n"));
    let suite = server.target(&LOG.replace("3s", "2s")) + &keys;
    let ran = Machine::new().suite(&suite).run(&["--jobs", "1"]);
    assert_eq!(ran.is("a", "fail SILENT_FAIL").results().len(), 100);
    // A wait lies between an attempt and its control, so each round costs one.
    let rounds = server.lines().chunk_by(|a, b| a == b).count() / 2;
    assert!(rounds < 10, "{rounds} rounds");
}

#[test]
fn an_event_that_several_waiting_results_could_own_goes_to_the_one_that_raised_it() {
    let machine = Machine::new();
    let server = shop::logging(&machine);
    let probes = [("a", ""), ("b", ""), ("told", "bare&alert=200")];
    let probes = probes.map(|(name, query)| attack(name, query, BY_TEXT)).concat();
    (machine.suite(&(server.target(&LOG.replace("3s", "2s")) + &probes)).run(&[]))
        .is("a", "SILENT_FAIL")
        .is("b", "SILENT_FAIL")
        .is("told", "pass");
}

#[test]
fn results_that_share_a_witness_do_not_disturb_each_other() {
    for jobs in ["1", "3", "16"] {
        let machine = Machine::new();
        let server = shop::logging(&machine);
        let teardown =
            "teardown = [{ request = { method = 'DELETE', path = '/items/7?delete&answer=204' } }]";
        let on_seven = |name, query| {
            attack(name, query, &format!("{teardown}\n{}", payloads(8))).replace("{{marker}}", "7")
        };
        let watching_all = attack("all", "", &payloads(8))
            .replace("{ path = '/items/{{marker}}' }", "{ path = '/items' }");
        let busy = probe(
            "allow",
            "busy",
            &format!(
                "request = {{ method = 'PUT', path = '/items/{{{{id}}}}' }}\n{}",
                payloads(30)
            ),
        );
        let suite = [
            server.target("alerts = 'none'"),
            server.target("alerts = 'none'").replace(".api", ".twin"),
            on_seven("holds", ""),
            on_seven("leaks", "delete").replace("'api'", "'twin'"),
            busy.replace("'api'", "['api', 'twin']"),
            watching_all,
        ];
        (machine.suite(&suite.concat()).run(&["--jobs", jobs]))
            .is("holds", "pass")
            .is("leaks", "ATTACK_PASSED")
            .is("busy", "pass")
            .is("all", "pass");
    }
}

#[test]
fn results_that_share_nothing_run_side_by_side() {
    let all_there = Barrier::new(4);
    let server = Server::new(move |_| reply(200, all_there.wait().is_leader()));
    let keys = probe("allow", "a", &format!("request = {{ path = '/' }}\n{}", payloads(8)));
    Machine::new()
        .suite(&(server.target("") + &keys))
        .run(&["--jobs", "4"])
        .exits(0)
        .is("a", "pass");
}

#[test]
fn teardown_waits_for_a_late_alert() {
    let machine = Machine::new();
    let server = shop::logging(&machine);
    let teardown = "teardown = [{ command = ['mv', 'security.log', 'at-teardown.log'] }]";
    machine
        .suite(&(server.target(LOG) + &attack("a", "alert=300", teardown)))
        .run(&[])
        .is("a", "pass");
    assert!(machine.read("at-teardown.log").contains("denied"));
}

#[test]
fn with_one_job_results_start_in_the_order_of_the_suite() {
    let server = Server::new(|_| reply(200, ""));
    let on = |target: &str, path| {
        probe("allow", path, &format!("request = {{ path = '/{path}' }}")).replace("api", target)
    };
    let targets = server.target("") + &server.target("").replace(".api", ".other");
    let probes = [on("other", "1"), on("other", "2"), on("api", "3"), on("other", "4")];
    Machine::new().suite(&(targets + &probes.concat())).run(&["--jobs", "1"]).exits(0);
    assert_eq!(server.lines(), ["GET /1", "GET /2", "GET /3", "GET /4"]);
}
