//! `triage`, and a model-labelled corpus that keeps its rules from slipping back.

use serde_json::{Value, json};

use crate::support::{Machine, in_repository};

fn triage(machine: &Machine, file: &str) -> Vec<Value> {
    let ran = machine.exec(&["triage", file]);
    ran.exits(0).prints("A person must confirm").report["requirements"].as_array().unwrap().clone()
}

/// Each line of the corpus is a class, a tab and a requirement.
#[test]
fn the_rules_agree_with_nine_in_ten_of_the_corpus() {
    let corpus =
        std::fs::read_to_string(in_repository("crates/guardproof/tests/corpus/requirements.tsv"))
            .unwrap();
    let (labels, texts): (Vec<_>, Vec<_>) =
        corpus.lines().map(|line| line.split_once('\t').unwrap()).unzip();
    let sorted =
        triage(Machine::new().file("requirements.txt", texts.join("\n")), "requirements.txt");
    let wrong: Vec<_> =
        labels.iter().zip(&sorted).filter(|(label, found)| found["class"] != **label).collect();
    assert!(sorted.len() == labels.len() && wrong.len() * 10 <= labels.len(), "{wrong:#?}");
}

#[test]
fn an_order_for_a_named_set_is_declarable_and_a_demand_on_data_is_not() {
    let rows = [
        ("Flush the product cache.", "declarable"),
        ("Refresh the monthly_sales materialized view.", "declarable"),
        ("Rebuild the search index when the underlying data changes.", "declarable"),
        ("Invalidate the derived order totals.", "declarable"),
        ("Clear the relevant caches.", "partial"),
        ("Evict everything that is derived from the record.", "partial"),
        ("Dashboards must always show current data.", "undeclarable"),
        ("Replicas are eventually consistent, even after a crash.", "undeclarable"),
        ("The configuration is the same on all nodes.", "undeclarable"),
    ];
    let sorted = triage(Machine::new().file("r.txt", rows.map(|it| it.0).join("\n")), "r.txt");
    assert_eq!(
        Vec::from_iter(
            sorted.iter().map(|it| (it["text"].as_str().unwrap(), it["class"].as_str().unwrap()))
        ),
        rows
    );
}

#[test]
fn each_class_comes_with_its_reason_and_what_follows_from_it() {
    let cases = [
        (
            "- When a user’s password changes, end their sessions.",
            "declarable",
            Value::Null,
            json!("session:{user}:*"),
            "password changes",
        ),
        (
            "Purge `Page:{id}:*` when a page is saved",
            "declarable",
            Value::Null,
            json!("Page:{id}:*"),
            "is saved",
        ),
        (
            "On a write, evict everything that depends on it.",
            "partial",
            json!("trace"),
            Value::Null,
            "space_from",
        ),
        (
            "On logout, clear the relevant caches.",
            "partial",
            json!("intent"),
            Value::Null,
            "`relevant`",
        ),
        ("Reads are never stale.", "undeclarable", Value::Null, Value::Null, "`stale`"),
        ("The UI is friendly.", "out-of-scope", Value::Null, Value::Null, "user experience"),
        ("密码更改后，所有会话都必须失效。", "partial", json!("intent"), Value::Null, "English"),
    ];
    let machine = Machine::new();
    let lines = cases.each_ref().map(|case| case.0);
    machine.file("r.md", format!("\u{feff}# Sessions\r\n\r\n{}\r\n", lines.join("\r\n")));
    let sorted = triage(&machine, "r.md");
    assert_eq!(sorted.len(), cases.len());
    for ((text, class, needs, space, reason), found) in cases.iter().zip(&sorted) {
        assert_eq!(
            json!([text, class, needs, space]),
            json!([found["text"], found["class"], found["needs"], found["space"]])
        );
        assert!(found["reason"].as_str().unwrap().contains(reason), "{found}");
    }
    machine.file("c.json", json!(lines.map(|text| json!({ "id": "x", "desc": text }))));
    assert_eq!(triage(&machine, "c.json"), sorted);
}

#[test]
fn jumbled_words_are_sorted_without_a_panic() {
    let mut random = fastrand::Rng::with_seed(3);
    let words: Vec<_> = "when on at once if , . : > - ' é 's the its that with cached cache sessions user:* prefix \
        changes deleting deleted revoke must to out log refresh tokens".split(' ').collect();
    let mut line = || {
        (0..random.usize(1..12))
            .map(|_| random.choice(&words).unwrap().to_string())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let lines: Vec<_> = (0..2000).map(|_| line()).chain(["when x ".repeat(100_000)]).collect();
    assert_eq!(triage(Machine::new().file("r.txt", lines.join("\n")), "r.txt").len(), lines.len());
}

#[test]
fn a_file_with_no_requirement_is_refused() {
    let machine = Machine::new();
    machine
        .file("blank.txt", "\n \n")
        .exec(&["triage", "blank.txt"])
        .exits(2)
        .prints("holds no requirement");
    machine
        .file("c.json", "[{\"id\": 1}]")
        .exec(&["triage", "c.json"])
        .exits(2)
        .prints("`desc` is missing");
    machine.exec(&["triage", "none.txt"]).exits(2).prints("cannot read none.txt");
}
