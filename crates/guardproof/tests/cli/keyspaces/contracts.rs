//! Contracts, `--store`, `--sample` and `--seed`.

use serde_json::{Value, json};

use super::KEYS;
use crate::support::Machine;
use crate::support::stores::Redis;

fn contract(id: &str, command: &str, space: &str) -> Value {
    json!({ "id": id, "desc": "Clear it", "type": "argument-space", "verify_command": command,
            "verify_keyspace": space, "owner": "another tool's field" })
}

#[test]
fn contracts_run_as_they_are_and_what_the_command_prints_is_not_believed() {
    let (redis, machine) = Redis::with_machine();
    machine.sh(&format!("fill {KEYS} {{{{id}}}}"));
    let contracts = json!([
        contract("REQ-1", "echo PASS '&&' r flushall", "session:*"),
        contract("REQ-2", r#"sh -c "drop 'user:*'; drop 'profile:*'; echo FAIL""#, "user:*, profile:*"),
        contract("REQ-3", "r del {{id}}", "{{id}}"),
        contract("REQ-4", "r flushall", "token:*"),
        { "id": "REQ-5", "type": "negative", "pattern": "x" },
    ]);
    machine.file("contract.json", format!("\u{feff}{contracts:#}").replace('\n', "\r\n"));
    let ran = machine.run(&["contract.json", "--store", &redis.url()]);
    ran.exits(1).is("req-1", "UNDER_INVALIDATED").is("req-2", "pass").is("req-3", "pass");
    ran.is("req-4", "OVER_INVALIDATED").skips("REQ-5");
    assert_eq!(
        (&ran.one("req-1")["probe"], &ran.one("req-1")["location"]["line"]),
        (&json!("REQ-1"), &json!(3))
    );
}

#[test]
fn store_takes_a_folder_or_a_table_from_the_current_folder() {
    let machine = Machine::new();
    machine
        .file("files/a", 1)
        .file("files/b", 1)
        .file("specs/one.json", contract("a", "rm ../files/a", "a"));
    machine.run(&["specs/one.json", "--store", "directory:files"]).exits(0).is("a", "pass");
    machine.sh("sqlite3 c.db \"create table t (k); insert into t values ('a')\"; touch files/a");
    machine.run(&["specs/one.json", "--store", "sqlite:c.db#select k from t"]).lists(
        "a",
        "survivors",
        "a",
    );
    machine.file("other.json", json!({ "id": 7, "type": "manual" }));
    machine.run(&["other.json", "--store", "directory:files"]).exits(3).skips("7");
}

#[test]
fn a_bad_contract_or_store_is_refused_by_name() {
    let machine = Machine::new();
    let good = contract("a", "true", "a:*");
    let with = |key: &str, value: Value| {
        let mut changed = good.clone();
        changed[key] = value;
        changed.to_string()
    };
    let faults = [
        ("[\n{\n\"id\": }".into(), "c.json:3"),
        ("[1]".into(), "a contract is an object"),
        ("[".repeat(100_000), "this is not JSON"),
        (with("verify_command", json!("echo 'open")), "cannot be split"),
        (with("verify_command", json!(" ")), "is empty"),
        (with("verify_command", json!("true && true")), "write `sh -c 'true && true'`"),
        (with("setup_command", json!("echo \"$HOME\"")), "no shell reads it"),
        (with("type", json!("argument-spcae")), "unknown type"),
        (with("verify_command", Value::Null), "`verify_command` is missing"),
        (with("verify_keyspace", json!("a:*,")), "`verify_keyspace` must be"),
        (with("verify_keyspace", json!([])), "`verify_keyspace` must be"),
        (format!("[{good}, {good}]"), "already used"),
    ];
    for (text, said) in faults {
        machine
            .file("c.json", text)
            .run(&["c.json", "--store", "directory:shop"])
            .exits(2)
            .prints(said);
    }
    machine.file("c.json", good).run(&["c.json"]).exits(2).prints("needs --store");
    machine
        .suite("")
        .run(&["--store", "directory:shop"])
        .exits(2)
        .prints("only goes with a contract");
    for (url, said) in [
        ("mongo://:hush@x", "redis://"),
        ("redis://:hush@x:port", "not a Redis URL"),
        ("sqlite:x", "#select"),
    ] {
        let ran = machine.run(&["c.json", "--store", url]);
        assert!(!ran.exits(2).prints(said).stderr.contains("hush"));
    }
}

#[test]
fn a_sample_draws_only_passes_and_a_seed_repeats_it() {
    let machine = Machine::new();
    let probe = |n: usize| {
        contract(
            &format!("r{n}"),
            &if n < 12 { format!("rm files/{n}") } else { "true".into() },
            &n.to_string(),
        )
    };
    machine.file("c.json", (0..16).map(probe).collect::<Value>());
    let run = |flags: &str| {
        machine.sh("mkdir -p files; cd files; touch other $(seq 0 15)");
        machine.exec(
            &format!("run c.json --store directory:files {flags}")
                .split_whitespace()
                .collect::<Vec<_>>(),
        )
    };
    let draw = |flags: &str| run(&format!("--format json {flags}")).report["review_sample"].clone();
    let passes: Value = (0..12).map(|n| format!("local/r{n}")).collect();
    assert_eq!((draw("--sample 100%"), draw("")), (passes, Value::Null));
    assert_eq!(draw("--sample 10%").as_array().unwrap().len(), 2);
    assert_ne!(draw("--sample 5 --seed 1"), draw("--sample 5 --seed 2"));
    let unseeded = run("--format json --sample 50%").report;
    assert_eq!(
        draw(&format!("--sample 50% --seed {}", unseeded["review_seed"])),
        unseeded["review_sample"]
    );
    run("--sample 100% --seed 4")
        .exits(1)
        .prints("(--seed 4)")
        .prints("read  local/r11: the write");
    for flags in ["--sample 101%", "--sample 0.1", "--sample NaN%", "--seed 1"] {
        run(flags).exits(2);
    }
}

#[test]
fn a_contract_takes_a_setup_and_its_type_in_any_spelling() {
    let (redis, machine) = Redis::with_machine();
    let mut entry = contract("a", "r del a", "a");
    (entry["type"], entry["setup_command"]) = (json!("Argument_Space"), json!("fill a b"));
    machine
        .file("c.json", entry)
        .run(&["c.json", "--store", &redis.url()])
        .exits(0)
        .is("a", "pass");
}
