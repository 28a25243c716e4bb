//! The Django and FastAPI examples: their faults, and slips in their suites.

use regex::regex;

use crate::support::daemon::Daemon;
use crate::support::{Machine, Ran, in_repository};

/// A machine whose root is a copy of the example.
pub fn app(name: &str) -> Machine {
    let mut machine = Machine::new();
    machine.sh(&format!("cp -R {:?}/. .; rm -f db.sqlite3*", in_repository("examples").join(name)));
    machine.set("VENV", in_repository("tools/apps/.venv"));
    machine
}

/// Each switch that the top of `suite` lists, with its verdict.
pub fn faults(suite: &str) -> Vec<[String; 2]> {
    let listed = regex!(r"(?m)^#   FAULT=(\S+) +(\S+)").captures_iter(suite);
    listed.map(|it| [it[1].into(), it[2].into()]).collect()
}

/// The app, started once for many runs, and its suite aimed at it.
pub fn serving(machine: &Machine, fault: &str, file: &str) -> (Daemon, String) {
    let daemon = Daemon::start("127.0.0.1:", |port| {
        let mut command = std::process::Command::new("/usr/bin/env");
        let url = std::fs::read_to_string(machine.path("redis-url"))
            .map(|url| format!("REDIS_URL={url}"));
        command.arg(format!("VENV={}", in_repository("tools/apps/.venv").display())).args(url);
        command.args([
            "PATH=/usr/bin:/bin".into(),
            format!("HOME={}", machine.root().display()),
            format!("FAULT={fault}"),
        ]);
        command.arg(machine.path("serve")).arg(port.to_string());
        command
    });
    let suite = regex!("(?m)^(start|version) = .*")
        .replace_all(&machine.read(file), "")
        .replace("{{port}}", &daemon.port.to_string());
    (daemon, suite)
}

fn has(ran: &Ran, key: &str, word: &str) -> bool {
    ran.results().iter().any(|it| it["kind"] != "visibility" && it[key] == word)
}

#[test]
fn each_sound_app_passes_and_each_fault_gets_its_verdict() {
    for (name, results, switches) in [("django", 2, 3), ("fastapi", 13, 4)] {
        let mut machine = app(name);
        let ran = machine.run(&[]);
        assert_eq!(
            ran.exits(0)
                .results()
                .iter()
                .filter(|it| it["verdict"] == "EXPECTED_BLOCK" && it["status"] == "pass")
                .count(),
            results,
            "{ran}"
        );
        let faults = faults(&machine.read("guardproof.toml"));
        assert_eq!(faults.len(), switches);
        for [fault, verdict] in faults {
            let ran = machine.set("FAULT", &fault).run(&[]);
            assert!(ran.code != Some(0) && has(&ran, "verdict", &verdict), "{fault}\n{ran}");
            assert!(fault != "no-check" || !has(&ran, "status", "pass"), "{ran}");
        }
    }
}

#[test]
fn thirteen_endpoints_take_at_most_120_lines() {
    let suite = std::fs::read_to_string(in_repository("examples/fastapi/guardproof.toml")).unwrap();
    let lines = suite.lines().filter(|it| !it.is_empty() && !it.starts_with('#'));
    assert!(lines.count() <= 120);
    assert_eq!([suite.matches("[[attack]]").count(), suite.matches("/token").count()], [13, 3]);
}

#[test]
fn no_slip_in_a_sound_suite_passes_an_app_with_no_guards() {
    for (name, rounds) in [("fastapi", 40), ("django", 20)] {
        let (machine, mut random) = (app(name), fastrand::Rng::with_seed(17));
        let (_app, suite) = serving(&machine, "no-check", "guardproof.toml");
        let suite = regex!(r"(?m)^(#|alert_wait).*")
            .replace_all(&suite, "")
            .replace("{ file = \"security.log\" }", "'none'");
        let is_request = |at: usize| {
            regex!("request|headers").is_match(suite[..at].lines().last().unwrap_or_default())
        };
        let words: Vec<_> =
            regex!(r"[\w-]+").find_iter(&suite).filter(|it| is_request(it.start())).collect();
        let (mut judged, mut opened) = (0, 0);
        while judged < rounds {
            let word = random.choice(&words).unwrap();
            let slipped = format!("{}x{}", &suite[..word.end()], &suite[word.end()..]);
            let ran = machine.suite(&slipped).run(&[]);
            assert!(!has(&ran, "status", "pass") && ran.code != Some(0), "{slipped}\n{ran}");
            judged += usize::from(ran.code != Some(2));
            opened += usize::from(has(&ran, "status", "open"));
        }
        assert!(opened * 3 > rounds, "only {opened} slips in {name} mattered");
    }
}

#[test]
fn a_stale_token_or_a_misspelt_path_or_field_is_open() {
    let machine = app("fastapi");
    let (_app, suite) = serving(&machine, "no-check", "guardproof.toml");
    let run = |from: &str, to: &str, only: &str| {
        machine.suite(&suite.replacen(from, to, 1)).run(&["--only", only])
    };
    let stale = run("Bearer {{token}}", "Bearer {{token}}x", "*");
    stale.exits(3).is("api", "open").says("api", "the `verify` of alice was not accepted");
    assert_eq!(stale.all("api")[0]["unmeasured"]["cause"], "actor-unverified");
    run("alice-example", "wrong", "*")
        .is("api", "open")
        .says("api", "step 1 of the `login` of alice");
    run("/pin", "/pinn", "*pin*").is("api", "open");
    run("json = { text = \"alice\"", "json = { txet = \"alice\"", "*share*").is("api", "open");
}

#[test]
fn a_form_without_its_csrf_token_or_a_witness_with_one_is_open() {
    let machine = app("django");
    let (_app, suite) = serving(&machine, "", "guardproof.toml");
    let run = |from: &str, to: &str| machine.suite(&suite.replace(from, to)).run(&[]);
    let of_guest = "headers = { x-csrftoken = \"{{cookie.csrftoken}}\" }\nverify = { request = { path = \"/login\"";
    run(of_guest, "verify = { request = { path = \"/login\"")
        .is("a-guest-cannot-delete-bob-s-note", "open");
    run("as = \"alice\"\n", "").is("alice-cannot-delete-bob-s-note", "open").says(
        "alice-cannot-delete-bob-s-note",
        "`rejected = { status = 403, contains = \"CSRF\" }`",
    );
    run(r#", mask = ['value="\w+"']"#, "").is("shop", "open").says("shop", "`ignore` or `mask`");
}
