//! Each alert channel, and which events count.

use std::fs;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::shop::{self, EFFECT, LOG, SETUP, append, attack, control, delete};
use crate::support::Machine;
use crate::support::daemon::free_address;
use crate::support::server::{Server, probe, reply, send};

const BY_TEXT: &str = "alert = { contains = ['denied'] }";
const JSON: &str = "Content-Type: application/json\r\n";

/// One attack that raises an alert after a while, and one that raises none.
fn tells_them_apart(machine: &Machine, server: &Server, alerts: &str) {
    let target = server.target(&format!("alerts = {alerts}\nalert_wait = '3s'"));
    let probes =
        attack("told", "alert=200", "alert = { fields = ['actor'] }") + &attack("mute", "", "");
    (machine.suite(&(target + &probes)).run(&[]))
        .is("told", "pass EXPECTED_BLOCK")
        .is("mute", "fail SILENT_FAIL");
}

#[test]
fn a_late_alert_counts_within_the_wait_and_not_after_it() {
    let machine = Machine::new();
    let server = shop::logging(&machine);
    let probes = attack("late", "alert=700", "") + &attack("too late", "alert=600000", "");
    (machine.suite(&(server.target(LOG) + &probes)).run(&[]))
        .is("late", "pass")
        .is("too-late", "fail SILENT_FAIL");
}

#[test]
fn an_alert_from_before_the_attempt_does_not_count() {
    let machine = Machine::new();
    let server = shop::logging(&machine);
    machine.file("security.log", "denied long ago\n");
    let in_setup =
        "setup = [{ command = ['sh', '-c', 'echo denied $0 >> security.log', '{{id}}'] }]";
    let probes = [
        attack("old", "", BY_TEXT),
        probe("attack", "from setup", &[in_setup, &delete(""), BY_TEXT].join("\n")),
        probe("attack", "from setup by id", &[in_setup, &delete("")].join("\n")),
    ];
    let run = |alerts| {
        let target = server.target(&format!("alerts = {alerts}\nalert_wait = '200ms'"));
        machine.suite(&(target + &probes.concat())).run(&[]).is("api", "fail SILENT_FAIL");
    };
    run("{ file = 'security.log' }");
    run("{ command = ['cat', 'security.log'] }");
}

#[test]
fn a_late_event_without_an_id_is_not_taken_from_the_control_or_another_result() {
    let machine = Machine::new();
    let server = shop::logging(&machine);
    let custom = |name, query, of_control| {
        probe(
            "attack",
            name,
            &[SETUP, &delete(query), EFFECT, &control(of_control), BY_TEXT].join("\n"),
        )
    };
    let probes = [
        custom("told", "bare&alert=200", ""),
        custom("access log", "bare&alert=200", "bare&alert=200"),
        custom("only the control is logged", "", "bare&alert"),
    ];
    (machine.suite(&(server.target(LOG) + &probes.concat())).run(&["--jobs", "4"]))
        .is("told", "pass")
        .is("access-log", "warn EXPECTED_BLOCK")
        .is("only-the-control-is-logged", "fail SILENT_FAIL");
}

#[test]
fn a_late_event_of_a_control_is_not_taken_for_the_next_attack() {
    let machine = Machine::new();
    let server = shop::logging(&machine);
    let keys = [SETUP, &delete(""), EFFECT, &control("bare&alert=100"), BY_TEXT].join("\n");
    let probes = probe("attack", "first", &keys) + &attack("second", "", BY_TEXT);
    machine.suite(&(server.target(LOG) + &probes)).run(&[]).is("api", "fail SILENT_FAIL");
}

#[test]
fn one_event_serves_one_result() {
    let machine = Machine::new();
    let log = machine.path("security.log");
    let events = Mutex::new(String::new());
    let server = shop::alerting(move |event| {
        let mut events = events.lock().unwrap();
        *events += &event.to_string();
        if events.matches("denied").count() == 2 {
            append(&log, &events);
        }
    });
    let probes = attack("a", "alert", "") + &attack("b", "alert", "");
    let ran = machine.suite(&(server.target(LOG) + &probes)).run(&[]);
    assert_eq!(ran.results().iter().filter(|it| it["status"] == "pass").count(), 1, "{ran}");
}

#[test]
fn a_log_may_be_rotated_or_truncated_between_alerts() {
    for is_rotated in [true, false] {
        let machine = Machine::new();
        machine.file("security.log", "an old line\n".repeat(100));
        let log = machine.path("security.log");
        let server = shop::alerting(move |event| {
            match is_rotated {
                true => fs::rename(&log, log.with_extension("1")).unwrap(),
                false => fs::write(&log, "").unwrap(),
            }
            append(&log, event);
        });
        let probes = ["a", "b", "c"].map(|name| attack(name, "alert", BY_TEXT)).concat();
        machine.suite(&(server.target(LOG) + &probes)).run(&[]).exits(0).is("api", "pass");
    }
}

#[test]
fn a_webhook_takes_alerts() {
    let (machine, address) = (Machine::new(), free_address());
    let alerts = format!("[{{ file = 'quiet.log' }}, {{ webhook = '{address}' }}]");
    let server = shop::alerting(move |event| {
        send(
            &address,
            "POST /hook",
            JSON,
            json!({ "events": [event, "another"] }).to_string().as_bytes(),
        );
    });
    tells_them_apart(&machine, &server, &alerts);
}

#[test]
fn a_webhook_whose_port_is_taken_leaves_the_result_open() {
    let machine = Machine::new();
    let server = shop::logging(&machine);
    let alerts = format!(
        "alerts = {{ webhook = '{}' }}\nalert_wait = '50ms'",
        &server.url["http://".len()..]
    );
    (machine.suite(&(server.target(&alerts) + &attack("a", "alert", ""))).run(&[]))
        .is("a", "open")
        .says("a", "cannot listen on");
}

#[test]
fn otlp_takes_log_records_as_json() {
    let (machine, address) = (Machine::new(), free_address());
    let alerts = format!("{{ otlp = '{address}' }}");
    let server = shop::alerting(move |event| {
        let attribute = |key: &str| json!({ "key": key, "value": { "stringValue": event[key] } });
        let record = json!({ "body": { "stringValue": "denied" }, "attributes": (["id", "actor"].map(attribute)) });
        let export = json!({ "resourceLogs": [{ "scopeLogs": [{ "logRecords": [record] }] }] });
        send(&address, "POST /v1/logs", JSON, export.to_string().as_bytes());
    });
    tells_them_apart(&machine, &server, &alerts);
}

#[test]
fn otlp_takes_log_records_as_packed_protobuf() {
    let (machine, address) = (Arc::new(Machine::new()), free_address());
    let (alerts, packer) = (format!("{{ otlp = '{address}' }}"), machine.clone());
    let server = shop::alerting(move |event| {
        let field =
            |number: u8, bytes: &[u8]| [&[number << 3 | 2, bytes.len() as u8], bytes].concat();
        let attribute = |key: &str| {
            let value = field(1, event[key].as_str().unwrap().as_bytes());
            field(6, &[field(1, key.as_bytes()), field(2, &value)].concat())
        };
        let record = ["id", "actor"].map(attribute).concat();
        fs::write(packer.path("export"), field(1, &field(2, &field(2, &record)))).unwrap();
        packer.sh("gzip export");
        let headers = "Content-Type: application/x-protobuf\r\nContent-Encoding: gzip\r\n";
        send(&address, "POST /v1/logs", headers, &fs::read(packer.path("export.gz")).unwrap());
    });
    tells_them_apart(&machine, &server, &alerts);
}

#[test]
fn an_export_that_cannot_be_read_is_not_silence() {
    let (machine, address) = (Machine::new(), free_address());
    let alerts = format!("alerts = {{ otlp = '{address}' }}\nalert_wait = '50ms'");
    let server = shop::alerting(move |_| drop(send(&address, "POST /v1/logs", JSON, b"{\"reso")));
    (machine.suite(&(server.target(&alerts) + &attack("a", "alert", ""))).run(&[]))
        .is("a", "open")
        .says("a", "could not be read");
}

#[test]
fn a_request_is_polled_for_alerts() {
    let events = Arc::new(Mutex::new(Vec::<Value>::new()));
    let shown = events.clone();
    let desk = Server::new(move |_| reply(200, json!({ "alerts": *shown.lock().unwrap() })));
    let server = shop::alerting(move |event| events.lock().unwrap().push(event));
    tells_them_apart(
        &Machine::new(),
        &server,
        &format!("{{ request = {{ url = '{}' }} }}", desk.url),
    );
}

#[test]
fn a_command_is_polled_for_alerts() {
    let machine = Machine::new();
    machine.file("security.log", "");
    tells_them_apart(&machine, &shop::logging(&machine), "{ command = ['cat', 'security.log'] }");
}

#[test]
fn a_poll_that_fails_leaves_the_result_open() {
    let machine = Machine::new();
    let server = shop::logging(&machine);
    for (alerts, cause) in [
        ("{ request = { path = '/alerts' } }", "GET /alerts answered 404"),
        ("{ command = ['cat', 'missing.log'] }", "exited 1"),
    ] {
        let target = server.target(&format!("alerts = {alerts}\nalert_wait = '50ms'"));
        machine
            .suite(&(target + &attack("a", "alert", "")))
            .run(&[])
            .is("a", "open")
            .says("a", cause);
    }
}

#[test]
fn a_second_event_of_one_attack_is_not_credited_to_the_next() {
    // The second comes within the first attack's wait, and then after it.
    for (delay, wanted) in [(400, "fail SILENT_FAIL"), (1500, "open")] {
        let machine = Machine::new();
        let log = machine.path("security.log");
        let server = Server::new(move |sent| {
            if sent.path() == "/a" {
                let log = log.clone();
                append(&log, "denied");
                std::thread::spawn(move || {
                    std::thread::sleep(std::time::Duration::from_millis(delay));
                    append(&log, "denied");
                });
            }
            reply(403, "")
        });
        let attack =
            |name| probe("attack", name, &format!("request = {{ path = '/{name}' }}\n{BY_TEXT}"));
        let suite = server.target(&LOG.replace("3s", "1s")) + &attack("a") + &attack("b");
        machine.suite(&suite).run(&[]).is("a", "EXPECTED_BLOCK").is("b", wanted);
    }
}
