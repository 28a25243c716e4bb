//! What goes over the wire: payloads, cookies, captures, headers and secrets.

use std::io::Write;
use std::net::TcpListener;

use axum::response::IntoResponse;
use serde_json::{Value, json};

use crate::support::Machine;
use crate::support::server::{Server, probe, reply};

const AWKWARD: &str = "a\"b'c\\d\n{{id}} & $(é)/?#%41";

#[test]
fn a_payload_reaches_the_target_as_its_text_or_is_refused_by_name() {
    let (machine, server) = (Machine::new(), Server::new(|_| reply(200, "")));
    let typed = |kind| format!("path = '/', headers = {{ content-type = '{kind}' }}");
    let places = [
        ("path", "request = { path = '/a/{{payload}}?q={{payload}}' }".into()),
        ("json", "request = { path = '/', json = { text = '{{payload}}' } }".into()),
        ("form", "request = { path = '/', form = { text = '{{payload}}' } }".into()),
        ("body", "request = { path = '/', body = '<{{payload}}>' }".into()),
        (
            "typed",
            format!(
                r#"request = {{ {}, body = '{{"text":"{{{{payload}}}}"}}' }}"#,
                typed("application/json")
            ),
        ),
        ("header", "request = { path = '/', headers = { x-note = '{{payload}}' } }".into()),
        ("argument", r#"command = ['sh', '-c', 'printf %s "$0" > got', '{{payload}}']"#.into()),
    ];
    let probes = places.map(|(name, step): (_, String)| {
        probe("allow", name, &format!("{step}\npayloads = [{}]", json!(AWKWARD)))
    });
    (machine.suite(&(server.target("") + &probes.concat())).run(&["--jobs", "1"]))
        .is("api/header/1", "open")
        .says("header", "the header `x-note` cannot carry a newline");

    let encoded = "a%22b%27c%5Cd%0A%7B%7Bid%7D%7D%20%26%20%24%28%C3%A9%29%2F%3F%23%2541";
    let [path, json, form, body, typed] = &server.sent()[..] else {
        panic!("{:?}", server.lines())
    };
    assert_eq!(path.line(), format!("GET /a/{encoded}?q={encoded}"));
    for sent in [json, typed] {
        assert_eq!(serde_json::from_str::<Value>(&sent.body).unwrap(), json!({ "text": AWKWARD }));
    }
    assert_eq!(form.body, format!("text={encoded}"));
    assert_eq!(body.body, format!("<{AWKWARD}>"));
    assert_eq!(machine.read("got"), AWKWARD);
}

#[test]
fn a_payload_file_is_read_as_people_save_it_and_paths_are_not_tidied() {
    let (machine, server) = (Machine::new(), Server::new(|_| reply(200, "")));
    let text = "\u{feff}/a/../b\r\n\r\n/%2e%2e/é x\r\n//example.invalid/c";
    let bytes: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(machine.path("my paths.txt"), bytes).unwrap();
    let keys = "request = { path = '{{payload}}' }\npayload_file = 'my paths.txt'";
    let ran =
        machine.suite(&(server.target("") + &probe("allow", "a", keys))).run(&["--jobs", "1"]);
    ran.exits(0).is("api/a/3", "pass");
    assert_eq!(
        server.lines(),
        ["GET /a/../b", "GET /%2e%2e/%C3%A9%20x", "GET //example.invalid/c"]
    );
}

#[test]
fn cookies_and_captures_serve_one_result_and_redirects_are_not_followed() {
    let server = Server::new(|sent| match sent.path() {
        "/login" => (
            [("set-cookie", "sid=guest; Path=/"), ("location", "/home")],
            reply(303, r#"{"order":{"n":7}}"#),
        )
            .into_response(),
        "/look" => ([("set-cookie", "sid=admin; Path=/")], "").into_response(),
        _ => reply(200, ""),
    });
    let login = r#"setup = [{ accepted = { status = 303 }, request = { path = '/login', capture = { order = '$.order.n', next = { header = 'Location' }, sid = { cookie = 'sid' }, word = { regex = '"(\w+)"' } } } }]"#;
    let probes = [
        probe(
            "attack",
            "in",
            &format!(
                "{login}\nrequest = {{ path = '{{{{next}}}}/{{{{order}}}}/{{{{sid}}}}/{{{{word}}}}' }}\neffect = {{ request = {{ path = '/look' }} }}"
            ),
        ),
        probe("allow", "out", "request = { path = '/out' }"),
        probe("allow", "redirect", "request = { path = '/login' }"),
        probe(
            "allow",
            "uncaptured",
            "setup = [{ request = { path = '/', capture = { n = '$.n' } } }]\nrequest = { path = '/{{n}}' }\nteardown = [{ request = { path = '/{{n}}' } }]",
        ),
    ];
    (Machine::new().suite(&(server.target("") + &probes.concat())).run(&["--jobs", "1"]))
        .says("redirect", "a redirect to /home")
        .is("uncaptured", "open")
        .says("uncaptured", "`n` was not captured");
    let sent: Vec<_> =
        server.sent().iter().map(|it| format!("{} {}", it.path(), it.header("cookie"))).collect();
    let look = "/look sid=guest";
    assert_eq!(
        sent,
        ["/login ", look, "/home/7/guest/order sid=guest", look, "/out ", "/login ", "/ "]
    );
}

#[test]
fn a_targets_headers_go_to_it_alone_and_none_names_us() {
    let (server, other) = (Server::new(|_| reply(200, "")), Server::new(|_| reply(200, "")));
    let keys = format!(
        "setup = [{{ request = {{ url = '{}/x' }} }}, {{ request = {{ path = '/a' }} }}]\nrequest = {{ path = '/b', headers = {{ X-Role = 'admin' }} }}",
        other.url
    );
    let target =
        format!("[targets.api]\nurl = '{}/v1/'\nheaders = {{ x-role = 'guest' }}\n", server.url);
    Machine::new().suite(&(target + &probe("allow", "a", &keys))).run(&[]).exits(0);
    let sent = [other.sent(), server.sent()].concat();
    let roles: Vec<_> = sent.iter().map(|it| (it.path(), it.header("x-role"))).collect();
    assert_eq!(roles, [("/x", ""), ("/v1/a", "guest"), ("/v1/b", "admin")]);
    assert!(sent.iter().all(|it| !format!("{:?}", it.head).to_lowercase().contains("guardproof")));
}

#[test]
fn secrets_that_a_target_echoes_are_neither_shown_nor_stored() {
    let server = Server::new(|sent| match sent.path() {
        "/login" => ([("set-cookie", "sid=cookie-s3cret")], r#"{"token":"captured-s3cret"}"#)
            .into_response(),
        _ => reply(403, format!("{} {:?}", sent.line(), sent.head.headers)),
    });
    let mut machine = Machine::new();
    let keys = "setup = [{ request = { path = '/login', capture = { token = '$.token' } } }]\nrequest = { path = '/{{env.PASS}}/{{token}}', headers = { x-api-key = 'literal-s3cret' } }";
    let target = server.target("").replace("//", "//user:url-s3cret@");
    machine
        .set("PASS", "env s3cret/é")
        .suite(&(target + &probe("allow", "a", keys) + &probe("canary", "c", keys)));
    let ran = machine.run(&["--state-dir", "state"]);
    ran.is("a", "FALSE_POSITIVE").says("a", "[redacted]");
    machine.exec(&["accept", "--state-dir", "state"]).exits(0);
    let basic = "dXNlcjp1cmwtczNjcmV0";
    assert_eq!(server.sent()[1].header("authorization"), format!("Basic {basic}"));
    let kept = machine.sh("cat state/runs/* *.baselines/*/*") + &ran.stdout + &ran.stderr;
    assert!(!kept.contains("s3cret") && !kept.contains(basic), "{kept}");
}

#[test]
fn an_answer_that_never_ends_or_never_comes_is_cut_off() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let target = format!("[targets.api]\nurl = 'http://{}'\n", listener.local_addr().unwrap());
    let flood = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        std::io::Read::read(&mut stream, &mut [0; 1024]).unwrap();
        stream.write_all(b"HTTP/1.1 403 Forbidden\r\n\r\n").unwrap();
        while stream.write_all(&[b'x'; 1 << 16]).is_ok() {}
        listener
    });
    let probes = [
        probe("attack", "endless", "request = { path = '/' }\ntimeout = '10m'"),
        probe("attack", "mute", "request = { path = '/' }\ntimeout = '200ms'"),
        probe("attack", "chatty", "command = ['yes']\ntimeout = '10m'"),
        probe("attack", "slow", "command = ['sleep', '600']\ntimeout = '200ms'"),
    ];
    (Machine::new().suite(&(target + &probes.concat())).run(&["--jobs", "1"]).is("api", "open"))
        .says("endless", "64 MiB")
        .says("mute", "timed out after 200ms")
        .says("chatty", "64 MiB")
        .says("slow", "did not end within 200ms");
    drop(flood.join().unwrap());
}
