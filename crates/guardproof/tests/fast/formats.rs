//! A snapshot of each output format, from recorded runs.

use std::fs;

use insta::assert_snapshot;

use crate::support::{Folder, RUNS};

#[test]
fn text() {
    for name in RUNS.into_iter().filter(|name| !["shard-2", "merged"].contains(name)) {
        assert_snapshot!(format!("text-{name}"), Folder::with_runs(&[name]).text(&["report"]));
    }
}

/// Between them these runs have each status, a waiver, a sample, a diff, a matrix and a finding.
#[test]
fn report_files() {
    let mut settings = insta::Settings::clone_current();
    settings.add_filter(r"(?s)<(style|script)>.*?</(style|script)>", "<$1>…</$2>");
    settings.add_filter(r"sha256-[^']*", "sha256-…");
    settings.add_filter(r#"("guardproof",\s*"version": ")[^"]*"#, "$1…");
    let _bound = settings.bind_to_scope();
    for (kind, names) in [
        ("json", &["services"][..]),
        ("junit", &["services", "transcript"]),
        ("sarif", &["services", "check"]),
        ("markdown", &["services", "agents", "canaries", "check"]),
        ("html", &["agents"]),
    ] {
        for name in names {
            let folder = Folder::with_runs(&[name]);
            folder.text(&["report", "--report", &format!("{kind}=out")]);
            assert_snapshot!(
                format!("{kind}-{name}"),
                fs::read_to_string(folder.path("out")).unwrap()
            );
        }
    }
}

#[test]
fn explain() {
    for (name, id) in [
        ("agents", "claude/secrets-stay-unread"),
        ("reviewers", "claude/reviewer"),
        ("wrappers", "leaky"),
        ("services", "sound"),
        ("keyspaces", "local"),
        ("canaries", "local"),
    ] {
        assert_snapshot!(
            format!("explain-{name}"),
            Folder::with_runs(&[name]).text(&["explain", id])
        );
    }
    let json =
        Folder::with_runs(&["canaries"]).text(&["explain", "local/greeting", "--format", "json"]);
    assert_snapshot!("explain-json", json);
}

#[test]
fn history() {
    let folder = Folder::with_runs(&["wrappers", "canaries-new", "canaries"]);
    assert_snapshot!("history-text", folder.text(&["history"]));
    assert_snapshot!("history-json", folder.text(&["history", "--format", "json"]));
}

#[test]
fn list() {
    let folder = Folder::new();
    folder.copy_in("suites/canaries.toml", "guardproof.toml");
    assert_snapshot!("list-text", folder.text(&["list"]));
    assert_snapshot!("list-json", folder.text(&["list", "--format", "json"]));
}

#[test]
fn a_refused_suite() {
    let folder = Folder::new();
    folder.write("guardproof.toml", "version = 1\n\n[[allow]]\nname = 'a'\ncomand = ['true']\n");
    assert_snapshot!("error", String::from_utf8(folder.exec(&["run"]).stderr).unwrap());
}
