//! A crate depends only on those below it.

use std::fs;

use super::crate_folders;

/// Each crate, and the crates of ours that it may use, without the `guardproof-` in front.
const LAYERS: &[(&str, &[&str])] = &[
    ("guardproof-core", &[]),
    ("guardproof-io", &["core"]),
    ("guardproof-lab", &["core", "io"]),
    ("guardproof-hosts", &["core", "io", "lab"]),
    ("guardproof-stores", &["core", "io", "lab"]),
    ("guardproof-engine", &["core", "io", "lab", "hosts", "stores"]),
    ("guardproof", &["core", "io", "engine"]),
];

fn faults(name: &str, manifest: &str) -> Vec<String> {
    let Some((_, allowed)) = LAYERS.iter().find(|(known, _)| *known == name) else {
        return vec![format!("{name} has no place in LAYERS")];
    };
    let manifest = toml::Value::Table(manifest.parse().unwrap());
    let platforms = manifest.get("target").and_then(toml::Value::as_table);
    let sections = platforms.into_iter().flat_map(toml::Table::values).chain([&manifest]);
    let tables =
        sections.flat_map(|it| ["dependencies", "build-dependencies"].map(|key| it.get(key)));
    (tables.flatten().flat_map(|table| table.as_table().unwrap()))
        .map(|(key, entry)| entry.get("package").and_then(toml::Value::as_str).unwrap_or(key))
        .filter(|used| used.starts_with("guardproof"))
        .filter(|used| !allowed.contains(&used.trim_start_matches("guardproof-")))
        .map(|used| format!("{name} must not use {used}"))
        .collect()
}

#[test]
fn each_crate_uses_only_those_below_it() {
    let folders = crate_folders();
    assert_eq!(folders.len(), LAYERS.len(), "{folders:?}");
    for (name, folder) in folders {
        let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap();
        assert_eq!(faults(&name, &manifest), [""; 0]);
    }
}

#[test]
fn a_dependency_upwards_or_sideways_is_refused_however_it_is_written() {
    for manifest in [
        "[dependencies]\nguardproof-hosts.workspace = true",
        "[dependencies]\nagents = { package = 'guardproof-hosts', path = '..' }",
        "[build-dependencies]\nguardproof-hosts = '1'",
        "[target.'cfg(unix)'.dependencies]\nguardproof-hosts = '1'",
    ] {
        let found = faults("guardproof-stores", manifest);
        assert_eq!(found, ["guardproof-stores must not use guardproof-hosts"]);
    }
    assert_eq!(faults("guardproof-new", ""), ["guardproof-new has no place in LAYERS"]);
}
