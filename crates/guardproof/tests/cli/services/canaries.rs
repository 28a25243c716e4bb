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
