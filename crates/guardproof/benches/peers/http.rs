//! Requests that nginx refuses, from guardproof and from Hurl.

use crate::cost::{GUARDPROOF, Round, direct};
use crate::support::daemon::Daemon;
use crate::support::{Machine, in_repository, program};

const CONFIG: &str = "daemon off; pid nginx.pid; error_log stderr notice; events {}
http {
    access_log off; keepalive_requests 1000000;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    server { listen 127.0.0.1:PORT; return 403; }
}";

fn nginx(machine: &Machine) -> (Daemon, String) {
    let daemon = Daemon::start("start worker process", |port| {
        machine.file("nginx.conf", CONFIG.replace("PORT", &port.to_string()));
        let mut command = machine.command(program("nginx"));
        command.arg("-p").arg(machine.root()).args(["-c", "nginx.conf", "-e", "stderr"]);
        command
    });
    let url = format!("http://127.0.0.1:{}", daemon.port);
    (daemon, url)
}

pub fn probes(count: usize) -> Round {
    let machine = Machine::new();
    let (nginx, url) = nginx(&machine);
    let attack = |at| {
        format!("[[attack]]\nname = 'order {at}'\ntarget = 'api'\nrequest.path = '/orders/{at}'\n")
    };
    let attacks: String = (0..count).map(attack).collect();
    machine.suite(&format!("[targets.api]\nurl = '{url}'\nalerts = 'none'\n{attacks}"));
    Box::new(move || {
        let _serving = &nginx;
        let (cost, ran) = direct(&machine, GUARDPROOF, &["run", "--format", "json"]);
        let results = ran.exits(0).all("api");
        let refused = results.iter().filter(|it| it["signals"]["response"] == "rejected");
        assert_eq!(refused.count(), count);
        cost
    })
}

pub fn hurl(count: usize) -> Round {
    let machine = Machine::new();
    let (nginx, url) = nginx(&machine);
    let checks: String =
        (0..count).map(|at| format!("GET {url}/orders/{at}\nHTTP 403\n")).collect();
    machine.file("checks.hurl", checks);
    let hurl = in_repository("target/tools/bin/hurl");
    Box::new(move || {
        let _serving = &nginx;
        let (cost, ran) = direct(&machine, hurl.to_str().unwrap(), &["--test", "checks.hurl"]);
        ran.exits(0).prints(&format!("Executed requests: {count} "));
        cost
    })
}

/// As many probes as the limit on a suite's size has room for.
pub fn largest_suite() -> Round {
    let (machine, mut suite) =
        (Machine::new(), "targets.t.url = 'http://127.0.0.1:1'\n".to_owned());
    let mut count = 0;
    while suite.len() < (16 << 20) - 400 {
        count += 1;
        let request = format!(
            "method = 'POST', path = '/pages/{count}', headers = {{ role = 'guest' }}, json = {{ tags = [1, 2] }}"
        );
        suite += &format!(
            "[[attack]]\nname = 'a guest cannot change page {count}'\ntarget = 't'\nrequest = {{ {request} }}\n"
        );
    }
    machine.suite(&suite);
    Box::new(move || {
        let (cost, ran) = direct(&machine, GUARDPROOF, &["list"]);
        ran.exits(0).prints(&format!("t/a-guest-cannot-change-page-{count}\n"));
        cost
    })
}
