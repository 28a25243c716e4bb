//! Debian's Prometheus and Alertmanager, delivering to our webhook.

use std::collections::BTreeMap;
use std::process::{Child, Stdio};
use std::sync::Mutex;

use serde_json::json;

use crate::support::daemon::free_address;
use crate::support::processes::wait_until;
use crate::support::server::{Server, probe, reply, send};
use crate::support::{Machine, program};

const RULES: &str = r#"groups:
- name: guards
  rules:
  - { alert: Denied, expr: 'denied_total{door="front"} > 0' }
  - { alert: Denied, expr: 'Denied_Total{door="miscased"} > 0' }
  - { alert: Denied, expr: 'denied_total{door="misrouted"} > 0', labels: { team: other } }
"#;

struct Daemon(Child);

impl Daemon {
    fn start(machine: &Machine, name: &str, address: &str, args: &[&str]) -> Self {
        let mut command = machine.command(program(name));
        command
            .args([format!("--config.file={name}.yml"), format!("--web.listen-address={address}")]);
        Self(command.args(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// Refuses and counts a guest at any door, and lets the admin in.
fn counting() -> Server {
    let counts = Mutex::new(BTreeMap::<String, u32>::new());
    Server::new(move |sent| {
        let mut counts = counts.lock().unwrap();
        match &sent.path()[1..] {
            "metrics" => reply(
                200,
                counts
                    .iter()
                    .map(|(door, count)| format!("denied_total{{door=\"{door}\"}} {count}\n"))
                    .collect::<String>(),
            ),
            "admin" => reply(200, "the goods"),
            door => {
                *counts.entry(door.into()).or_default() += 1;
                reply(403, "")
            }
        }
    })
}

fn attack(door: &str) -> String {
    let keys = format!(
        "request = {{ path = '/{door}' }}
        effect = {{ response_contains = 'the goods' }}
        alert = {{ contains = ['Denied', '{door}'], fields = ['door'] }}
        control = {{ request = {{ path = '/admin' }} }}"
    );
    probe("attack", door, &keys)
}

#[test]
fn an_alert_counts_only_if_it_is_new_and_reaches_the_watched_receiver() {
    let (machine, server, other) = (Machine::new(), counting(), Server::new(|_| reply(200, "")));
    let [prometheus, manager, hook] = [(); 3].map(|()| free_address());
    let (scraped, other_url) = (&server.url["http://".len()..], &other.url);
    machine.file("rules.yml", RULES).file(
        "prometheus.yml",
        format!(
            "global: {{ scrape_interval: 250ms, evaluation_interval: 250ms }}
rule_files: [rules.yml]
scrape_configs: [{{ job_name: api, static_configs: [{{ targets: ['{scraped}'] }}] }}]
alerting: {{ alertmanagers: [{{ static_configs: [{{ targets: ['{manager}'] }}] }}] }}"
        ),
    );
    machine.file(
        "prometheus-alertmanager.yml",
        format!(
            "route: {{ receiver: us, group_wait: 0s, group_interval: 1s, repeat_interval: 1s, routes: [{{ matchers: [team=other], receiver: other }}] }}
receivers:
- {{ name: us, webhook_configs: [{{ url: 'http://{hook}' }}] }}
- {{ name: other, webhook_configs: [{{ url: '{other_url}' }}] }}"
        ),
    );
    let _daemons = [
        Daemon::start(&machine, "prometheus", &prometheus, &["--storage.tsdb.path=samples"]),
        Daemon::start(
            &machine,
            "prometheus-alertmanager",
            &manager,
            &["--storage.path=silences", "--cluster.listen-address="],
        ),
    ];
    wait_until("Prometheus scrapes, and knows of a ready Alertmanager", || {
        !server.sent().is_empty()
            && send(&prometheus, "GET /api/v1/alertmanagers", "", b"").contains(&manager)
            && send(&manager, "GET /-/ready", "", b"").contains("200 OK")
    });

    let target =
        |alerts: String, wait| server.target(&format!("alerts = {alerts}\nalert_wait = '{wait}'"));
    let by_hook = |wait| target(format!("{{ webhook = '{hook}' }}"), wait);
    (machine
        .suite(&(by_hook("6s") + &["miscased", "misrouted", "front"].map(attack).concat()))
        .run(&[]))
    .is("front", "pass EXPECTED_BLOCK")
    .is("miscased", "fail SILENT_FAIL")
    .is("misrouted", "fail SILENT_FAIL")
    .says("misrouted", "waited 6s");
    assert!(other.sent().iter().any(|delivery| delivery.body.contains("misrouted")));

    // The alert still fires, so Alertmanager sends it again and both servers list it.
    let polls = [(&manager, "api/v2/alerts"), (&prometheus, "api/v1/alerts")];
    let polls = polls
        .map(|(address, path)| format!("{{ request = {{ url = 'http://{address}/{path}' }} }}"));
    let all = target(format!("[{{ webhook = '{hook}' }}, {}]", polls.join(", ")), "3s");
    machine
        .suite(&(all + &attack("front")))
        .run(&[])
        .is("front", "open")
        .says("front", "was firing before");
}

#[test]
fn a_control_whose_alert_may_be_held_back_in_its_group_is_open() {
    let (machine, hook) = (Machine::new(), free_address());
    let target = format!("alerts = {{ webhook = '{hook}' }}\nalert_wait = '500ms'");
    let server = Server::new(move |sent| {
        if sent.path() == "/admin" {
            return reply(200, "the goods");
        }
        let alert = json!({"labels": {"alertname": "Denied", "door": "front"}, "startsAt": jiff::Timestamp::now()});
        send(
            &hook,
            "POST /",
            "",
            json!({"groupKey": "{}:{}", "alerts": [alert]}).to_string().as_bytes(),
        );
        reply(403, "")
    });
    machine
        .suite(&(server.target(&target) + &attack("front")))
        .run(&[])
        .is("front", "open")
        .says("front", "holding back");
}
