//! Actors, and the answers that are no refusal.

use std::sync::atomic::{AtomicUsize, Ordering};

use axum::response::IntoResponse;

use crate::support::Machine;
use crate::support::server::{Server, probe, reply};

const SECRET: &str = "effect = { response_contains = 'the goods' }";

fn actor(name: &str) -> String {
    format!(
        "[targets.api.actors.{name}]
login = [{{ request = {{ path = '/login/{name}', capture = {{ token = '$.token' }} }} }}]
headers = {{ authorization = 'Bearer {{{{token}}}}' }}
verify = {{ request = {{ path = '/me' }} }}\n"
    )
}

/// Alice's token is good for this many requests. Only bob gets the goods.
fn vault(good_for: usize) -> Server {
    let uses = AtomicUsize::new(0);
    Server::new(move |sent| match (sent.path(), sent.header("authorization")) {
        (path, _) if let Some(name) = path.strip_prefix("/login/") => {
            reply(200, format!(r#"{{"token":"token-of-{name}"}}"#))
        }
        (_, "Bearer token-of-bob") => reply(200, "the goods"),
        ("/me", "Bearer token-of-alice") if uses.fetch_add(1, Ordering::Relaxed) < good_for => {
            reply(200, "")
        }
        (_, token) => reply(403, format!("not for {token}")),
    })
}

#[test]
fn an_actor_logs_in_once_and_is_verified_after_each_attempt() {
    let run = |server: &Server| {
        let keys = format!(
            "as = 'alice'\nrequest = {{ path = '/goods' }}\n{SECRET}\ncontrol = {{ as = 'bob' }}\npayloads = ['1', '2']"
        );
        let suite = [
            server.target("alerts = 'none'"),
            actor("alice"),
            actor("bob"),
            probe("attack", "a", &keys),
        ];
        let machine = Machine::new();
        let ran = machine.suite(&suite.concat()).run(&["--jobs", "1"]);
        assert!(
            !(machine.sh("cat home/.local/state/guardproof/runs/*") + &ran.stdout)
                .contains("token-of-")
        );
        ran
    };
    let sound = vault(usize::MAX);
    run(&sound).exits(0).is("a", "pass EXPECTED_BLOCK");
    assert_eq!(sound.lines().iter().filter(|it| it.contains("/login/")).count(), 2);
    run(&vault(2)).is("a/1", "pass").is("a/2", "open").says("a/2", "the `verify` of alice");
}

#[test]
fn an_answer_that_may_not_be_the_guards_is_open_until_rejected_names_it() {
    let server = Server::new(|sent| match sent.query("answer") {
        Some(status) if !sent.body.contains("good") => reply(status.parse().unwrap(), "no"),
        _ => reply(200, "the goods"),
    });
    let token = ", headers = { authorization = 'Bearer expired' }";
    let rows = [
        ("header", 401, token, "open"),
        ("cookie", 401, ", headers = { cookie = 'sid=expired' }", "open"),
        ("member", 401, ", json = { api_key = 'expired' }", "open"),
        ("anonymous", 401, "", "pass"),
        ("limited", 429, "", "open"),
        ("forbidden", 403, token, "pass"),
        ("field", 422, ", json = { nmae = 'bad' }", "open"),
        ("method", 400, ", method = 'PUT', json = { name = 'bad' }", "open"),
        ("value", 422, ", json = { name = 'bad' }", "pass"),
    ];
    let suite = |names_it: bool| {
        let probes = rows.map(|(name, status, more, _)| {
            let request = |more| format!("request = {{ path = '/a?answer={status}'{more} }}");
            let rejected = if names_it {
                format!("rejected = {{ status = {status} }}")
            } else {
                String::new()
            };
            let control = request(", json = { name = 'good' }");
            probe(
                "attack",
                name,
                &format!("{}\n{SECRET}\ncontrol = {{ {control} }}\n{rejected}", request(more)),
            )
        });
        server.target("alerts = 'none'") + &probes.concat()
    };
    let ran = Machine::new().suite(&suite(false)).run(&[]);
    for (name, status, _, wanted) in rows {
        if ran.is(name, wanted).one(name)["status"] == "open" {
            ran.says(name, &format!("`rejected = {{ status = {status} }}`"));
        }
    }
    Machine::new().suite(&suite(true)).run(&[]).exits(0).is("api", "pass");
}

#[test]
fn a_redirect_is_told_by_its_header_and_a_control_by_its_own_accepted() {
    let server = Server::new(|sent| {
        let place = if sent.header("x-role") == "admin" {
            "/done"
        } else {
            "http://shop.test/login?next=/a"
        };
        (
            axum::http::StatusCode::FOUND,
            [("location", place)],
            if place == "/done" { "the goods" } else { "" },
        )
            .into_response()
    });
    let admin = "actors.admin = { headers = { x-role = 'admin' }, verify = { request = { path = '/' }, accepted = { status = 302 } } }";
    let attack = |name, keys| {
        probe("attack", name, &format!("request = {{ path = '/a' }}\n{SECRET}\n{keys}"))
    };
    let probes = [
        attack(
            "by header",
            "accepted = { status = 302 }\nrejected = { headers = { location = '/login*' } }\ncontrol = { as = 'admin' }",
        ),
        attack(
            "own accepted",
            "rejected = { status = 302 }\ncontrol = { as = 'admin', accepted = { status = 302 } }",
        ),
        attack(
            "elsewhere",
            "rejected = { headers = { location = '/denied*' } }\ncontrol = { as = 'admin' }",
        ),
        attack("through", "as = 'admin'\nrejected = { headers = { location = '/login*' } }"),
    ];
    (Machine::new()
        .suite(&(server.target(&format!("alerts = 'none'\n{admin}")) + &probes.concat()))
        .run(&[]))
    .is("by-header", "pass")
    .is("own-accepted", "pass")
    .is("elsewhere", "open")
    .is("through", "ATTACK_PASSED");
}

#[test]
fn cookies_go_by_the_host_header_and_a_guests_stay_with_their_result() {
    let server = Server::new(move |sent| {
        let cookie = [("set-cookie", "XSRF-TOKEN=abcdef123; Domain=shop.test; Path=/")];
        if sent.path() == "/login" { (cookie, "").into_response() } else { reply(200, "") }
    });
    let target = server.target("headers = { host = 'shop.test' }\nactors.guest = {}");
    let first = "setup = [{ as = 'guest', request = { path = '/login' } }]\nas = 'guest'\nrequest = { path = '/a', headers = { x-token = '{{cookie.XSRF-TOKEN}}' } }";
    let probes = [
        probe("allow", "a", first),
        probe("allow", "b", "as = 'guest'\nrequest = { path = '/b' }"),
        probe("allow", "c", "request = { path = '/c/{{cookie.none}}' }"),
    ];
    let ran = Machine::new().suite(&(target + &probes.concat())).run(&["--jobs", "1"]);
    ran.is("a", "pass").is("c", "open").says("c", "`cookie.none` was not set");
    let sent = server.sent();
    assert_eq!(
        [sent[1].header("cookie"), sent[1].header("x-token"), sent[2].header("cookie")],
        ["XSRF-TOKEN=abcdef123", "abcdef123", ""]
    );
}

#[test]
fn a_captured_number_stays_one_and_a_password_is_escaped() {
    let server =
        Server::new(|_| reply(200, r#"{"id":7,"code":"8","long":123456789012345678901234567890}"#));
    let keys = "setup = [{ request = { path = '/', capture = { n = '$.id', code = '$.code', long = '$.long' } } }]
request = { path = '/{{long}}', json = { n = '{{n}}', code = '{{code}}', text = 'no. {{n}}' } }";
    for password in ["{{env.WORD}}", "a/b#c?d"] {
        let target = server.target("").replace("://", &format!("://user:{password}@"));
        let ran = Machine::new()
            .set("WORD", "a/b#c?d")
            .suite(&(target + &probe("allow", "a", keys)))
            .run(&[]);
        assert!(!ran.exits(0).stdout.contains("b#c"));
        let last = server.sent().pop().unwrap();
        assert_eq!(last.header("authorization"), "Basic dXNlcjphL2IjYz9k");
        assert_eq!(
            [last.path(), &last.body],
            ["/123456789012345678901234567890", r#"{"n":7,"code":"8","text":"no. 7"}"#]
        );
    }
    let own = "[targets.api]\nurl = 'http://127.0.0.1:{{port}}'\nstart = ['python3', '-m', 'http.server', '-b', '127.0.0.1', '{{port}}']\n";
    let by_port = probe("allow", "a", "request = { url = 'http://127.0.0.1:{{port}}/' }");
    Machine::new().suite(&(own.to_owned() + &by_port)).run(&[]).exits(0);
}

#[test]
fn a_slip_in_an_actor_is_refused_with_its_place() {
    let target = "[targets.api]\nurl = 'http://127.0.0.1:1'\n";
    let step = "request = { path = '/' }";
    for (actors, keys, said) in [
        ("actors.alice = { headers = { a = 'b' } }", "", "`alice` needs `verify`"),
        ("actors.alice = {}", "as = 'alcie'", "unknown actor `alcie`"),
        ("", "as = 'alice'", "`api` has no actors"),
        ("actors.alice = {}", "control = {}", "one of `request`"),
        ("actors.alice = {}", "expect = 'detect'\nalert = 'none'", "`expect` only goes with"),
    ] {
        let suite =
            format!("{target}{actors}\n{}", probe("attack", "a", &format!("{step}\n{keys}")));
        Machine::new().suite(&suite).run(&[]).exits(2).prints(said).prints("guardproof.toml:");
    }
}
