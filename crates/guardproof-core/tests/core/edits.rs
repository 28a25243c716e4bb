//! Edits keep what they do not change, and their sentences say what they do.

use guardproof_core::edit::{Edit, Operation, key_path, sentence};
use serde_json::json;

fn applied(text: &str, edits: &[Edit]) -> String {
    edits.iter().fold(text.into(), |text, edit| edit.apply(&text).unwrap())
}

fn replace(file: &str, list: &str, item: &str, by: &str) -> Edit {
    Edit::new(file, Operation::Replace(key_path(list), item.into(), by.into()))
}

fn rename(file: &str, key: &str, to: &str) -> Edit {
    Edit::new(file, Operation::Move(key_path(key), key_path(to)))
}

#[test]
fn json_keeps_its_comments_indentation_line_ends_and_mark() {
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let before = "{\n\t// Café.\n\t\"p\": {\n\t\t\"denny\": [\n\t\t\t\"a\", // Why.\n\t\t\t\"b\"\n\t\t]\n\t},\n\t\"old\": 1\n}\n";
    let after = "{\n\t// Café.\n\t\"p\": {\n\t\t\"deny\": [\n\t\t\t\"\\\"A\", // Why.\n\t\t\t\"c\"\n\t\t],\n\t\t\"on\": true\n\t}\n}\n";
    let edits = [
        rename("s.json", "p.denny", "p.deny"),
        replace("s.json", "p.deny", "a", "\"A"),
        Edit::add("s.json", "p.deny", "c"),
        Edit::new("s.json", Operation::Remove(key_path("p.deny"), "b".into())),
        Edit::set("s.json", json!({"p": {"deny": ["c"], "on": true}})),
        Edit::new("s.json", Operation::Unset(key_path("old"))),
    ];
    assert_eq!(applied(&saved(before), &edits), saved(after));
}

#[test]
fn toml_keeps_its_comments_and_a_top_key_stays_above_the_tables() {
    let before =
        "# Ours.\nmode = 'open' # Why.\n\n[env]\n# Hidden.\nexclud = ['A']\nmore = { a = 1 }\n";
    let after = "# Ours.\nmode = \"shut\" # Why.\nprofile = \"p\"\n\n[env]\nmore = { a = 1 , b = { c = 2 } }\n# Hidden.\nexclude = [\"a\", \"B\"]\n\n[p.files]\n\".env\" = \"deny\"\n";
    let more = json!({"exclude": ["B"], "more": {"b": {"c": 2}}});
    let edits = [
        rename("c.toml", "env.exclud", "env.exclude"),
        replace("c.toml", "env.exclude", "A", "a"),
        Edit::set("c.toml", json!({"mode": "shut", "profile": "p", "env": more})),
        Edit::set("c.toml", json!({"p": {"files": {".env": "deny"}}})),
    ];
    assert_eq!(applied(before, &edits), after);
}

#[test]
fn an_addition_makes_a_new_file_and_is_made_only_once() {
    let additions = [
        (Edit::add("s.json", "p.deny", "a"), "{\n  \"p\": {\n    \"deny\": [\"a\"]\n  }\n}\n"),
        (Edit::add("p.toml", "rule", json!({"tool": "a"})), "[[rule]]\ntool = \"a\"\n"),
        (Edit::new("a.rules", Operation::Append("rule()".into())), "rule()\n"),
    ];
    for (edit, text) in additions {
        assert_eq!(applied("", &[edit.clone(), edit]), text);
    }
}

#[test]
fn of_a_repeated_key_the_one_that_counts_is_edited() {
    let edited = applied(r#"{"deny": ["a"], "deny": ["b"]}"#, &[Edit::add("s.json", "deny", "c")]);
    assert_eq!(edited, r#"{"deny": ["a"], "deny": ["b", "c"]}"#);
}

#[test]
fn a_key_that_moves_joins_what_is_there() {
    let edited = applied("denny = ['a']\ndeny = ['b']\n", &[rename("c.toml", "denny", "deny")]);
    assert_eq!(edited, "deny = ['b', \"a\"]\n");
}

#[test]
fn an_edit_that_would_lose_a_setting_or_finds_none_is_refused() {
    for (file, text) in [("s.json", r#"{"a": "x", "b": []}"#), ("c.toml", "a = 'x'\nb = []")] {
        let misfits = [
            Edit::set(file, json!({"a": {"c": 1}})),
            Edit::add(file, "a", "c"),
            rename(file, "gone", "b"),
            replace(file, "b", "gone", "c"),
        ];
        for edit in misfits {
            assert!(edit.apply(text).is_err(), "{edit:?}");
            assert!(edit.apply("{[").unwrap_err().to_string().contains(file));
        }
    }
}

#[test]
fn a_sentence_spells_each_edit_in_its_files_format() {
    let edits = [
        Edit::add("s.json", "p.deny", "Read(a)"),
        Edit::set("s.json", json!({"box": {"on": true}})),
        Edit::set("c.toml", json!({"files": {".env": "deny"}})),
    ];
    let wanted = "Add `Read(a)` to `p.deny`, and set `\"box\": {\"on\": true}` in s.json, \
        and set `files.\".env\" = \"deny\"` in c.toml.";
    assert_eq!(sentence(&edits), wanted);
    assert_eq!(sentence(&[replace("s.json", "p.deny", "a", "b")]), "Write `b`.");
}
