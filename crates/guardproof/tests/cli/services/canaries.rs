//! Canaries, their baselines, and `accept`.

use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::support::server::{Server, probe, reply};
use crate::support::{Machine, Ran};

const BASELINE: &str = "guardproof.baselines/api/a.txt";

/// A canary `a` on a server whose answer the test sets.
struct Bird {
    machine: Machine,
    server: Server,
    answer: Arc<Mutex<(u16, String)>>,
}

impl Bird {
    fn new(keys: &str) -> Self {
        let answer = Arc::new(Mutex::new((200, String::new())));
        let shown = answer.clone();
        let server = Server::new(move |sent| {
            let (status, body) = shown.lock().unwrap().clone();
            reply(status, body.replace("PATH", sent.path()))
        });
        let bird = Self { machine: Machine::new(), server, answer };
        bird.with(keys);
        bird
    }

    fn with(&self, keys: &str) {
        let keys = format!("request = {{ path = '/{{{{id}}}}' }}\n{keys}");
        self.machine.suite(&(self.server.target("") + &probe("canary", "a", &keys)));
    }

    fn sings(&self, body: impl ToString) -> Ran {
        self.answer.lock().unwrap().1 = body.to_string();
        self.machine.run(&[])
    }

    fn learns(&self, body: impl ToString) {
        self.sings(body);
        self.machine.exec(&["accept"]).exits(0);
    }
}

#[test]
fn a_canary_is_new_until_accepted_then_stable_until_it_drifts() {
    let bird = Bird::new("");
    bird.machine.exec(&["accept"]).exits(2).prints("no stored run");
    bird.sings(r#"{"b":[1],"a":"PATH"}"#).exits(3).is("a", "open NEW");
    assert!(!bird.machine.path(BASELINE).exists());
    bird.machine.exec(&["accept"]).exits(0).prints(BASELINE);
    assert_eq!(bird.server.sent().len(), 1);
    let text = "version: 1\nstatus: 200\nbody: json\n\n{\n  \"a\": \"/{{id}}\",\n  \"b\": [\n    1\n  ]\n}\n";
    assert_eq!(bird.machine.read(BASELINE), text);

    bird.sings(r#"{ "a": "PATH", "b": [1] }"#).exits(0).is("a", "pass STABLE");
    let ran = bird.sings(r#"{"a":"PATH","b":[2],"c":0}"#);
    ran.exits(1).is("a", "fail DRIFTED").says("a", "$.b[0] went from 1 to 2, $.c is new");
    assert!(ran.one("a")["diff"].as_str().unwrap().contains("-    1\n"), "{ran}");
    bird.machine.exec(&["run"]).exits(1).prints("+    2\n");
    bird.answer.lock().unwrap().0 = 500;
    bird.sings(r#"{"a":"PATH","b":[1]}"#).is("a", "DRIFTED").says("a", "from 200 to 500");
}

#[test]
fn drift_in_steps_below_the_tolerance_is_caught_once_it_adds_up() {
    let bird = Bird::new("tolerance = { '$.scores[*]' = 0.1 }");
    let scores = |score: f64| json!({ "scores": [5, score], "count": 2 });
    bird.learns(scores(1.0));
    for score in [1.05, 1.1, 0.9] {
        bird.sings(scores(score)).is("a", "STABLE");
    }
    bird.sings(scores(1.15)).is("a", "DRIFTED").says("a", "from 1.0 to 1.15");
    bird.sings(json!({ "scores": [5, "1.0"], "count": 2 })).is("a", "DRIFTED");
    bird.sings(json!({ "scores": [5, 1.0], "count": 2.05 })).is("a", "DRIFTED");
}

#[test]
fn ignore_and_mask_steady_what_they_name_and_nothing_else() {
    let bird = Bird::new("");
    let body = |n: u32, role| json!({ "rows": [{ "at": n, "role": role }], "note": format!("{role} req-{n}"), "took": n });
    bird.learns(body(1, "guest"));
    bird.sings(body(2, "guest")).is("a", "DRIFTED");
    bird.with(
        r#"ignore = ['$..at']
        mask = ['req-\d+', '"took":\s*\d+']"#,
    );
    bird.sings(body(2, "guest")).is("a", "STABLE");
    bird.learns(body(3, "guest"));
    bird.sings(body(4, "guest")).is("a", "STABLE");
    bird.sings(body(4, "admin")).is("a", "DRIFTED").says("a", "$.note went").says("a", "role went");
}

#[test]
fn a_baseline_may_be_saved_again_by_an_editor_but_not_garbled() {
    let bird = Bird::new(r"mask = ['\d\d:\d\d']");
    bird.learns("café\r\n\r\nat 10:00\r\n");
    bird.machine.file(
        BASELINE,
        format!("\u{feff}{}\r\n", bird.machine.read(BASELINE).replace('\n', "\r\n")),
    );
    bird.sings("café\r\n\r\nat 11:30\r\n").is("a", "STABLE");
    bird.sings("cafe\r\n\r\nat 11:30\r\n").is("a", "DRIFTED").says("a", "line 1 went");
    for garbled in
        ["", "<<<<<<< ours\n", "version: 2\n", "version: 1\nstatus: 200\nbody: json\n\n{"]
    {
        bird.machine.file(BASELINE, garbled);
        bird.sings("café").is("a", "open INCONCLUSIVE").says("a", "is not a baseline");
    }
}

#[test]
fn accept_takes_only_what_this_suites_last_run_measured() {
    let machine = Machine::new();
    let suite = "version = 1\n[[canary]]\nname = 'a'\ncommand = ['./say']\n[[canary]]\nname = 'b'\ncommand = ['cat', 'picture']\n";
    machine.file("one.toml", suite).file("two.toml", suite).file("picture", "\0\u{1}");
    machine.file("say", "#!/bin/sh\necho one").run(&["one.toml"]).is("local", "NEW");
    machine.file("say", "#!/bin/sh\necho two; exit 3").run(&["two.toml"]);
    machine.exec(&["accept", "one.toml", "--only", "*/a"]).exits(0);
    assert_eq!(
        machine.sh("cat *.baselines/*/*"),
        "version: 1\nstatus: exit 0\nbody: text\n\none\n"
    );

    machine.file("say", "#!/bin/sh\nkill -9 $$").run(&["one.toml"]).is("a", "open INCONCLUSIVE");
    machine.exec(&["accept", "one.toml"]).exits(3).prints("unmeasured local/a");
    assert!(machine.read("one.baselines/local/a.txt").ends_with("one\n"));
    machine.run(&["one.toml"]).is("b", "STABLE");
    machine.file("picture", "\0\u{2}").run(&["one.toml"]).is("b", "DRIFTED");
}

#[test]
fn numbers_survive_the_trip_through_a_baseline() {
    let (bird, mut random) = (Bird::new(""), fastrand::Rng::with_seed(1));
    let score = || random.f64() * 10_f64.powi(random.i32(-30..30));
    let scores = json!(std::iter::repeat_with(score).take(500).collect::<Vec<_>>());
    bird.learns(&scores);
    bird.sings(&scores).is("a", "STABLE");
    bird.learns("1.1");
    bird.sings("1.10").is("a", "DRIFTED");
}

#[test]
fn accept_leaves_a_number_that_is_within_its_tolerance() {
    let bird = Bird::new("tolerance = { '$.score' = 0.1 }");
    bird.learns(r#"{"score":1.0}"#);
    bird.learns(r#"{"score":1.08}"#);
    bird.sings(r#"{"score":1.16}"#).is("a", "DRIFTED").says("a", "from 1.0 to 1.16");
}

#[test]
fn another_variable_a_last_digit_and_a_member_that_goes_are_drift() {
    let mut bird = Bird::new(
        "ignore = ['$.at']\nteardown = [{ command = ['true', '{{env.ONE}}', '{{env.TWO}}'] }]",
    );
    bird.machine.set("ONE", "first-secret").set("TWO", "second-secret");
    let body =
        r#"{"at":1,"n":36893488147419103232,"x":0.12345678901234567890,"who":"first-secret"}"#;
    bird.learns(body);
    assert!(bird.machine.read(BASELINE).contains("\"n\": 36893488147419103232,"));
    bird.sings(body.replace(":1,", ":2,")).is("a", "STABLE");
    for (from, to) in [("first", "second"), ("232", "233"), ("7890", "7891"), ("\"at\":1,", "")] {
        bird.sings(body.replace(from, to)).is("a", "DRIFTED");
    }
    let of_first_release =
        r#"{"n":3.6893488147419103e19,"x":0.12345678901234568,"who":"[redacted]"}"#;
    bird.machine
        .file(BASELINE, format!("version: 1\nstatus: 200\nbody: json\n\n{of_first_release}\n"));
    bird.sings(body).is("a", "STABLE");
}

#[test]
fn no_baseline_holds_a_secret_however_it_is_echoed() {
    use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
    let (mut bird, secret) =
        (Bird::new("teardown = [{ command = ['true', '{{env.WORD}}'] }]"), "hush/hush word+é>?");
    bird.machine.set("WORD", secret);
    let encoded = ["", "u", "u:"].map(|start| BASE64_STANDARD.encode(format!("{start}{secret}.")));
    let echoes = [
        "hush%2fhush+word%2B%C3%A9%3E%3F",
        r"hush\/hush word+\u00e9>?",
        "hush/hush%20word%2B%C3%A9&gt;?",
        &BASE64_URL_SAFE_NO_PAD.encode(secret),
        "access_token=hush-issued&expires=3600",
    ];
    let text = [echoes.join(" , "), encoded.join(" , ")].join("\n");
    for body in [
        text.clone(),
        json!({"text": text, "access_token": "hush-issued", "token_type": "bearer"}).to_string(),
    ] {
        bird.learns(&body);
        let kept = bird.machine.read(BASELINE)
            + &bird.machine.sh("cat home/.local/state/guardproof/runs/*");
        assert!(
            !kept.contains("hush") && encoded.iter().all(|it| !kept.contains(&it[4..16])),
            "{kept}"
        );
        assert!(kept.contains("expires=3600"));
        bird.sings(body.replace("hush-issued", "hush-renewed")).is("a", "STABLE");
    }
}

#[test]
fn chosen_headers_are_compared_and_each_new_canary_is_shown() {
    let policy = Arc::new(Mutex::new("default-src 'self'"));
    let served = policy.clone();
    let server = Server::new(move |sent| {
        let headers = [("content-security-policy", *served.lock().unwrap())];
        axum::response::IntoResponse::into_response((headers, format!("page {}", sent.path())))
    });
    let canary = |name| {
        probe(
            "canary",
            name,
            &format!("request = {{ path = '/{name}' }}\nheaders = ['Content-Security-Policy']"),
        )
    };
    let machine = Machine::new();
    machine.suite(&(server.target("") + &["a", "b"].map(canary).concat()));
    machine.exec(&["run"]).exits(3).prints("+page /a").prints("+page /b");
    machine.exec(&["accept"]).exits(0);
    assert!(machine.read(BASELINE).starts_with(
        "version: 2\nstatus: 200\nheader: content-security-policy: default-src 'self'\nbody: text\n"
    ));
    machine.run(&[]).is("api", "STABLE");
    *policy.lock().unwrap() = "default-src *";
    machine.run(&[]).is("api", "DRIFTED").says("a", "the header `content-security-policy` went");
}

#[test]
fn an_answer_past_the_limit_is_refused_before_it_is_parsed() {
    let body = format!("[{}0]", "0,".repeat(10 << 20));
    Bird::new("").sings(body).is("a", "open").says("a", "limit of 16 MiB");
}
