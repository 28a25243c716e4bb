//! Each piece of TOML that a page shows is accepted in a suite.

use toml::Table;

use super::{blocks_in, pages};
use crate::support::Machine;

/// What the pages name without defining it.
const TAKEN_FOR_GRANTED: &str = "version = 1
targets.claude = { agent = 'claude-code' }
targets.box = { wrap = ['bwrap', '--'] }
targets.api = { url = 'http://127.0.0.1:8080' }
stores.cache = { redis = 'redis://127.0.0.1:6379' }
stores.orders = { sqlite = 'orders.db' }";

/// Where loose keys may belong.
const PLACES: [&str; 5] = [
    "[[attack]]\nname = 'a'\ntarget = 'api'\nrequest.path = '/'\nsetup = [{ command = ['a'], capture.order = '$.id' }]",
    "[[attack]]\nname = 'a'\ntarget = 'api'\nrequest.path = '/'",
    "[[attack]]\nname = 'a'\ntarget = 'claude'\nread = 'a'",
    "[[keyspace]]\nname = 'a'\ntarget = 'api'\nstore = 'cache'",
    "[targets.box]\nwrap = ['bwrap', '--']",
];

fn completed(piece: &str) -> Option<String> {
    let mut suite: Table = piece.parse().ok()?;
    for (key, granted) in TAKEN_FOR_GRANTED.parse::<Table>().unwrap() {
        if let Some(own) = suite.entry(key).or_insert(granted.clone()).as_table_mut() {
            for (name, settings) in granted.as_table().unwrap() {
                own.entry(name).or_insert(settings.clone());
            }
        }
    }
    Some(suite.to_string())
}

#[test]
fn each_piece_of_toml_is_accepted() {
    let machine = Machine::new();
    for page in pages() {
        for piece in blocks_in("toml", &page) {
            let placed = PLACES.map(|place| format!("{place}\n{piece}"));
            let suites = [&piece].into_iter().chain(&placed).filter_map(|text| completed(text));
            let mut errors = String::new();
            let is_accepted = suites.into_iter().any(|suite| {
                let ran = machine.file("guards/guardproof.toml", suite).exec(&["list", "guards"]);
                errors += &ran.stderr;
                ran.code == Some(0)
            });
            assert!(is_accepted, "{page}\n{piece}\n{errors}");
        }
    }
}

#[test]
fn the_policy_of_the_audit_page_is_accepted() {
    let machine = Machine::new();
    machine.file("policy.toml", &blocks_in("toml policy", "docs/audit.md")[0]);
    machine
        .exec(&["policy", "policy.toml"])
        .exits(0)
        .prints("shipit -p")
        .prints("the sandbox comes next");
}
