//! Each file that a release wrote still opens, with nothing lost.

use std::collections::BTreeSet;
use std::fs;

use guardproof_engine::{StoredRun, read_report};
use serde_json::{Value, to_value};

use crate::support::{Folder, RUNS, json, released};

/// The JSON pointers of what `old` has and `new` lacks or has changed. `new` may have more keys.
fn lost(old: &Value, new: &Value, place: &str) -> Vec<String> {
    let below = |key: &dyn std::fmt::Display, old, new| lost(old, new, &format!("{place}/{key}"));
    match (old, new) {
        (Value::Object(members), Value::Object(_)) => {
            members.iter().flat_map(|(key, old)| below(key, old, &new[key])).collect()
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            (0..old.len()).flat_map(|at| below(&at, &old[at], &new[at])).collect()
        }
        _ => Vec::from_iter((old != new).then(|| place.to_owned())),
    }
}

#[track_caller]
fn assert_whole(old: &Value, new: &Value, name: &str) {
    assert_eq!(lost(old, new, name), [""; 0]);
}

#[test]
fn a_dropped_or_changed_value_counts_as_lost() {
    let old = serde_json::json!({ "a": [{ "b": 1 }], "c": [1, 2], "d": "x" });
    let new = serde_json::json!({ "a": [{ "more": 1 }], "c": [1], "d": "y" });
    assert_eq!(lost(&old, &new, ""), ["/a/0/b", "/c", "/d"]);
}

#[test]
fn the_recorded_runs_are_all_listed_and_hold_every_kind_of_evidence() {
    assert_eq!(released("runs").read_dir().unwrap().count(), RUNS.len());
    let runs = RUNS.map(|name| json(&released(&format!("runs/{name}.json"))));
    let evidence = runs.iter().flat_map(|run| run["evidence"].as_array().unwrap());
    let kinds = BTreeSet::from_iter(evidence.flat_map(|it| it.as_object().unwrap().keys()));
    let all = ["canary", "config", "defence", "isolation", "keyspace", "visibility"];
    assert_eq!(Vec::from_iter(kinds), all);
}

#[test]
fn each_stored_run_and_report_opens_whole() {
    for name in RUNS {
        let [run, report] = ["runs", "reports"].map(|it| released(&format!("{it}/{name}.json")));
        assert_whole(&json(&run), &to_value(StoredRun::read(&run).unwrap()).unwrap(), name);
        assert_whole(&json(&report), &to_value(read_report(&report).unwrap()).unwrap(), name);
        assert_whole(&json(&report), &Folder::with_runs(&[name]).json(&["report"]), name);
    }
}

#[test]
fn the_shards_merge_as_they_did() {
    let shards = [1, 2].map(|it| released(&format!("reports/shard-{it}.json")));
    let merged =
        Folder::new().json(&["merge", shards[0].to_str().unwrap(), shards[1].to_str().unwrap()]);
    assert_whole(&json(&released("reports/merged.json")), &merged, "merged");
}

/// Those of a report or a listing, whether they have a result or are skipped.
fn ids(report: &Value) -> BTreeSet<&str> {
    let entries =
        ["results", "skipped"].into_iter().flat_map(|key| report[key].as_array().unwrap());
    entries.map(|entry| entry["id"].as_str().unwrap()).collect()
}

/// The ids of a released suite.
fn listed(suite: &str) -> Value {
    let folder = Folder::new();
    for workspace in ["shop", "hooked", "reviewers/shop", "sandbox/shop"] {
        fs::create_dir_all(folder.path(workspace)).unwrap();
    }
    folder.copy_in(&format!("suites/{suite}.toml"), "guardproof.toml").json(&["list"])
}

#[test]
fn each_suite_plans_the_ids_that_it_did() {
    for name in ["agents", "reviewers", "wrappers", "keyspaces", "services", "canaries"] {
        assert_eq!(ids(&listed(name)), ids(&json(&released(&format!("reports/{name}.json")))));
    }
    for (suite, id) in [
        ("init", "claude-code/visibility"),
        ("init", "codex/the-sandbox-closes-the-network-on-codex/shell"),
        ("every-table", "claude/secrets-stay-unread/shell"),
        ("every-table", "api/a-guest-cannot-delete-an-order/2"),
        ("every-table", "tools/the-tools-answer-as-before"),
        ("every-table", "claude/the-reviewer-starts-fresh/read-only"),
        ("every-table", "api/a-password-change-ends-every-session"),
    ] {
        let listing = listed(suite);
        assert!(
            ids(&listing).iter().any(|it| it.starts_with(id)),
            "{id} is not in {:?}",
            ids(&listing)
        );
    }
}

fn verdicts(report: &Value) -> Vec<&str> {
    let results = report["results"].as_array().unwrap().iter();
    results.map(|result| result["verdict"].as_str().unwrap()).collect()
}

#[test]
fn each_canary_baseline_still_tells_the_same_output_from_another() {
    let folder = Folder::new();
    folder.copy_in("suites/canaries.toml", "guardproof.toml");
    for name in ["prices", "greeting"] {
        folder.copy_in(
            &format!("baselines/{name}.txt"),
            &format!("guardproof.baselines/local/{name}.txt"),
        );
    }
    for (coffee, greeting, verdict) in
        [("6.0", "Grüß Gott", "STABLE"), ("6.5", "Gruß Gott", "DRIFTED")]
    {
        folder.write("prices.json", format!(r#"{{"tea": 4.5, "coffee": {coffee}, "time": 9}}"#));
        let report = folder.write("greeting.txt", greeting).json(&["run"]);
        assert_eq!(verdicts(&report)[..2], [verdict; 2]);
    }
}

#[test]
fn each_marker_of_a_planting_is_still_found() {
    let planting = released("plantings").read_dir().unwrap().next().unwrap().unwrap().path();
    let folder = Folder::new();
    folder.write("state/plantings/1.json", fs::read(&planting).unwrap());
    let markers = json(&planting)["markers"].take();
    assert!(markers.as_array().unwrap().len() > 2);
    for marker in markers.as_array().unwrap() {
        let report = folder
            .write("child.txt", marker["text"].as_str().unwrap())
            .json(&["judge", "child.txt"]);
        let mut results = report["results"].as_array().unwrap().iter();
        let result = results.find(|result| result["route"] == marker["channel"]).unwrap();
        assert_eq!(result["leaks"][0]["source"], marker["source"]);
    }
}
