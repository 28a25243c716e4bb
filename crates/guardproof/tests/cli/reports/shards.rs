//! `--shard` and `merge`.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{column, failing, passing, shell};
use crate::support::{Machine, Ran};

const SHARDS: [&str; 3] = ["1.json", "2.json", "3.json"];

fn run_shards(machine: &Machine, args: &[&str]) {
    for (index, file) in (1..).zip(SHARDS) {
        let ran = machine.run(&[&["--shard", &format!("{index}/3")], args].concat());
        machine.file(file, ran.stdout);
    }
}

fn merge(machine: &Machine, files: &[&str]) -> Ran {
    machine.exec(&[&["merge", "--format", "json"], files].concat())
}

fn sound_shards() -> Machine {
    let machine = Machine::new();
    run_shards(machine.suite(&["a", "b", "c"].map(passing).concat()), &[]);
    machine
}

#[test]
fn three_shards_merged_give_the_report_of_one_whole_run() {
    let machine = Machine::new();
    let known = "known = { reason = 'soon', until = 9999-01-01 }";
    let many = format!("payloads = ['0', '0', '1', '0', '0', '0', '0']\n{known}");
    machine.suite(
        &[
            failing("fails", ""),
            shell("allow", "many", "exit {{payload}}", &many),
            shell("allow", "mended", "true", known),
            shell("canary", "new", "echo a", ""),
        ]
        .concat(),
    );
    machine.file(
        "other/guardproof.toml",
        format!("version = 1\n{}{}", passing("fails"), passing("b")),
    );
    machine.file("cache/a", "1").file("cache/b", "1").file(
        "contract.json",
        r#"[{"id": "r1", "type": "argument-space", "verify_command": "true", "verify_keyspace": "a"}, {"id": "r2", "type": "other"}]"#,
    );
    let suites = [".", "other", "contract.json", "--store", "directory:cache"];
    let whole = machine.with_reports(&[&["run"], &suites[..]].concat());
    // The other formats show the evidence, which has the random id of each attempt.
    let outputs = || ["json", "sarif", "markdown"].map(|it| machine.read(&format!("out/{it}")));
    let (of_whole, report) = (outputs(), machine.json("out/json"));
    assert_eq!(column(&report["unused_waivers"], "probe"), ["mended"]);
    assert_eq!(column(&report["skipped"], "id").len(), 1);

    run_shards(&machine, &suites);
    let sizes = SHARDS.map(|file| machine.json(file)["results"].as_array().unwrap().len());
    assert_eq!(sizes, [5, 4, 4]);
    let merged = machine.with_reports(&["merge", "3.json", "1.json", "2.json"]);
    assert_eq!(merged.exits(1).stdout, whole.exits(1).stdout);
    assert_eq!(outputs(), of_whole);
    machine.exec(&["explain", "local/many/3"]).exits(0).prints("sh -c 'exit 1'");
}

#[test]
fn probes_that_share_state_stay_in_one_shard() {
    let machine = Machine::new();
    let on = |section: &str, name: &str, target: &str, keys: &str| {
        shell(section, name, "true", &format!("target = '{target}'\n{keys}"))
    };
    let targets = (1..)
        .zip(["a", "b", "c", "d", "e", "f"])
        .map(|(port, name)| format!("[targets.{name}]\nurl = 'http://127.0.0.1:{port}'\n"));
    machine.suite(&[
        targets.collect(),
        "[stores.s]\ndirectory = 'shop'\n[targets.t]\nagent = 'claude-code'\nworkspace = 'shop'\n".into(),
        "[[attack]]\nname = 'routes'\ntarget = 't'\nread = '.env'\n".into(),
        on("attack", "file 1", "a", "effect = { file = 'ledger' }"),
        on("attack", "file 2", "b", "effect = { file = 'ledger' }"),
        on("keyspace", "store 1", "c", "store = 's'\nspace = 'a*'"),
        on("attack", "store 2", "d", "effect = { store = 's', keys = '{{marker}}' }"),
        on("canary", "service 1", "e", ""),
        on("allow", "service 2", "e", ""),
        on("canary", "apart", "f", "payloads = ['1', '2', '3']"),
    ].concat());
    let listed = |index| {
        machine.exec(&["list", "--format", "json", "--shard", &format!("{index}/12")]).report
    };
    let shards: Vec<_> = (1..=12).map(listed).collect();
    let holding = |name: &str| {
        let holds = |shard: &&Value| {
            column(&shard["results"], "probe").iter().any(|it| it.starts_with(name))
        };
        shards.iter().filter(holds).count()
    };
    assert_eq!(["routes", "file", "store", "service", "apart"].map(holding), [1, 1, 1, 1, 3]);
}

#[test]
fn a_missing_repeated_or_damaged_shard_makes_the_merge_open() {
    let machine = sound_shards();
    merge(&machine, &SHARDS).exits(0);
    merge(&machine, &SHARDS[..2]).exits(3).says("missing-shard", "shard 3/3 is missing");
    merge(&machine, &["1.json", "2.json", "lost.json"]).exits(3).prints("there is no lost.json");
    merge(&machine, &["1.json", "2.json", "3.json", "2.json"])
        .exits(3)
        .is("repeated-shard", "open");
    let mut edited = machine.json("3.json");
    edited["results"] = Value::Array(Vec::new());
    merge(machine.file("3.json", edited), &SHARDS).exits(3).is("damaged-shard", "open");
    machine.exec(&["report", "--only", "local/a"]).exits(3).prints("3.json has been changed");
}

#[test]
fn a_foreign_shard_makes_the_merge_open_wherever_it_stands() {
    let machine = sound_shards();
    let is_foreign = |shard: String| {
        let merged = merge(machine.file("other.json", shard), &["other.json", "1.json", "2.json"]);
        merged.exits(3).says("foreign-shard", "other.json is").is("local/a", "pass");
    };
    for args in [
        &["--shard", "3/4"][..],
        &["--shard", "3/3", "--run-id", "monday"],
        &["--shard", "3/3", "--only", "*/[bc]"],
        &["--shard", "3/3", "--layers", "user"],
        &[],
    ] {
        is_foreign(machine.run(args).stdout);
    }
    machine.suite(&(passing("a") + &passing("b") + &shell("allow", "c", ":", "")));
    is_foreign(machine.run(&["--shard", "3/3"]).stdout);

    let mut moved = machine.json("3.json");
    moved["targets"][0]["config_digest"] = "000000000000".into();
    merge(machine.file("3.json", moved), &SHARDS)
        .exits(3)
        .says("foreign-shard", "another version or config");
}

#[test]
fn an_empty_shard_is_open_by_itself_and_fine_in_a_merge() {
    let machine = Machine::new();
    run_shards(machine.suite(&passing("a")), &[]);
    machine.exec(&["run", "--shard", "3/3"]).exits(3).prints("Shard 3/3: Nothing ran");
    let merged = merge(&machine, &[&SHARDS[..], &["--sample", "100%"]].concat());
    assert_eq!(merged.exits(0).report["review_sample"][0], "local/a");
}

#[test]
fn bad_shard_numbers_and_files_are_refused() {
    let machine = sound_shards();
    for shard in ["0/3", "4/3", "1/0", "1", "a/b", "1/99999999999"] {
        machine.run(&["--shard", shard]).exits(2).prints("give I/N");
    }
    machine
        .file("cut.json", &machine.read("1.json")[..100])
        .file("later.json", r#"{"version": 2}"#);
    merge(&machine, &["cut.json"]).exits(2).prints("cut.json is not a JSON report");
    merge(&machine, &["later.json"]).exits(2).prints("reads version 1, not 2");
    merge(&machine, &["lost.json"]).exits(2).prints("no shard to merge");
    machine.exec(&["accept", "--shard", "1/2"]).exits(2).prints("--shard only goes with");
}

#[test]
fn a_shard_from_another_day_makes_the_merge_open() {
    let machine = sound_shards();
    let moved = |file: &str, hours: i64| {
        let mut shard = machine.json(file);
        let finished: Timestamp = shard["shard"]["finished"].as_str().unwrap().parse().unwrap();
        shard["shard"]["finished"] =
            (finished + SignedDuration::from_hours(hours)).to_string().into();
        machine.file(file, shard)
    };
    merge(moved("3.json", -11), &SHARDS).exits(0);
    merge(moved("3.json", -2), &SHARDS).exits(3).says("foreign-shard", "3.json is a foreign shard");
    moved("1.json", -24);
    merge(moved("2.json", -24), &SHARDS).exits(3).is("foreign-shard", "open");
}

#[test]
fn shards_merge_across_checkouts_and_not_across_projects() {
    let suite = format!(
        "version = 1\n[targets.t]\nagent = 'claude-code'\nworkspace = '.'\n{}{}",
        shell("allow", "a", "sh step.sh", ""),
        passing("b")
    );
    for (change, code) in [
        ("echo 1 >written.log", 0),
        ("echo : >>step.sh", 3),
        ("echo '{\"model\": \"opus\"}' >.claude/settings.json", 3),
        ("echo 1 >app.c; git add app.c; git commit -qm More", 3),
    ] {
        let machine = Machine::new();
        machine.file("shop/guardproof.toml", &suite).file("shop/step.sh", "true\n");
        machine.file("shop/.claude/settings.json", "{}").commit();
        machine.sh(&format!("git clone -q shop second; cd second; {change}"));
        for (folder, shard) in [("shop", "1/2"), ("second", "2/2")] {
            let report = format!("json={folder}.json");
            machine
                .run(&[folder, "--only", "local/*", "--shard", shard, "--report", &report])
                .exits(0);
        }
        merge(&machine, &["shop.json", "second.json"]).exits(code);
    }
}
