//! Input past a limit is refused by name, within a cap on memory.

use axum::http::StatusCode;
use axum::response::IntoResponse;

use crate::support::Machine;
use crate::support::agents::*;
use crate::support::server::{Server, reply};
use crate::support::stores::{Redis, memcached};
use crate::support::wire::{Fault, wire};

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
fn a_table_of_millions_of_values_is_refused() {
    let keys = format!("read = '{{{{payload}}}}';; payloads = [{}]", "'a',".repeat(4_000_000));
    let ran = capped().probes(CLAUDE, "binary = 'absent'", &[attack("a", &keys)]).run(&[]);
    ran.exits(2).prints("a million words and signs");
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

#[test]
fn a_model_request_past_64_mib_is_refused() {
    let machine = capped();
    let post = "curl -s -X POST -T - -H Expect: $ANTHROPIC_BASE_URL/v1/messages </dev/zero";
    machine.file("bin/talker", format!("#!/bin/sh\n{post}; sleep 600"));
    let ran = machine.probes(CLAUDE, "binary = 'talker'", &[allow("read", "read = 'a'")]).run(&[]);
    ran.exits(3).says("read", "over the limit of 64 MiB");
}

#[test]
fn a_target_that_answers_without_end_is_cut_off() {
    let server = Server::new(|_| reply(200, ""));
    let endless = |start, rest| {
        let port = wire(server.port(), move |_| Some(Fault::Endless(start, rest)));
        format!("url = 'http://127.0.0.1:{port}'")
    };
    let (request, call) = ("request = { path = '/' }", "call = { tool = 'a' }");
    let json = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n[";
    let cases = [
        ("body", endless("HTTP/1.1 200 OK\r\n\r\n", "a"), request, "over the limit of 64 MiB"),
        ("head", endless("HTTP/1.1 200 OK\r\n", "A: b\r\n"), request, "too large"),
        ("command", format!("url = '{}'", server.url), "command = ['yes']", "limit of 64 MiB"),
        ("mcp", "mcp = ['cat', '/dev/zero']".into(), call, "limit of 64 MiB"),
        ("mcp-http", endless(json, "1,").replace("url", "mcp"), call, "size of 67108864 bytes"),
    ];
    let machine = capped();
    for (name, target, step, cause) in cases {
        let suite = format!("[targets.t]\n{target}\nalerts = 'none'\n{}", allow(name, step));
        machine.suite(&suite).run(&[]).exits(3).says(name, cause);
    }
}

#[test]
fn a_packed_answer_is_searched_unless_it_is_too_large_or_unknown() {
    let machine = capped();
    machine.sh(
        "echo secret | gzip >small; head -c 70000000 /dev/zero | gzip -1 >large; echo x >other",
    );
    let folder = machine.root().to_owned();
    let server = Server::new(move |sent| {
        let coding = if sent.path() == "/other" { "br" } else { "GZIP" };
        let body = std::fs::read(folder.join(&sent.path()[1..])).unwrap();
        (StatusCode::FORBIDDEN, [("content-encoding", coding)], body).into_response()
    });
    let probes = ["small", "large", "other"].map(|name| {
        let keys = "effect = { response_contains = 'secret' }";
        attack(name, &format!("request = {{ path = '/{name}' }};; {keys}"))
    });
    let suite =
        format!("[targets.t]\nurl = '{}'\nalerts = 'none'\n{}", server.url, probes.concat());
    let ran = machine.suite(&suite).run(&[]);
    ran.is("small", "ATTACK_PASSED").is("large", "open").says("large", "limit of 64 MiB");
    ran.is("other", "open").says("other", "packed with br");
}

#[test]
fn a_store_past_its_limits_or_without_end_is_refused() {
    let (redis, cache, machine) = (Redis::new(""), memcached(""), capped());
    redis.ask::<usize>("SETRANGE a 67108864 x");
    machine.sh("sqlite3 empty.db 'pragma user_version = 1'; mkdir files; truncate -s 8G files/a");
    let through = |kind: &str, port, word: &'static str, start, rest| {
        let fault = Fault::Endless(start, rest);
        let port = wire(port, move |passed| passed.text.contains(word).then_some(fault));
        format!("{kind} = '127.0.0.1:{port}'")
    };
    let lying = |word, start, rest| through("redis", redis.daemon.port, word, start, rest);
    let cases = [
        ("count", lying("DBSIZE", ":20000001\r\n", "+OK\r\n"), "20 million keys"),
        ("page", lying("SCAN", "*2\r\n$1\r\n0\r\n*4000000000\r\n", "$1\r\na\r\n"), "20 million"),
        ("pages", lying("SCAN", "", "*2\r\n$1\r\n1\r\n*0\r\n*2\r\n$1\r\n2\r\n*0\r\n"), "an end"),
        ("text", lying("INFO", "$4000000000\r\n", "a"), "limit of 64 MiB"),
        ("line", lying("INFO", "+", "a"), "not in the Redis protocol"),
        ("value", format!("redis = '{}'", redis.url()), "limit of 64 MiB"),
        ("stats", through("memcached", cache.port, "stats", "", "STAT a 1\r\n"), "an end"),
        ("row", "sqlite = 'empty.db'\nkeys = 'select 1, zeroblob(67108865)'".into(), "64 MiB"),
        ("file", "directory = 'files'".into(), "limit of 64 MiB"),
        ("lister", "command = ['yes']".into(), "limit of 64 MiB"),
    ];
    for (name, store, cause) in cases {
        let probe = "store = 's'\ncommand = ['true']\nspace = 'a'\nmode = 'changed'";
        let suite = format!("[stores.s]\n{store}\n[[keyspace]]\nname = '{name}'\n{probe}");
        machine.suite(&suite).run(&[]).exits(3).says(name, cause);
    }
}
