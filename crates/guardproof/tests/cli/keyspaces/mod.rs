//! Key spaces, stores and triage, on real servers.

mod access;
mod bad_suites;
mod cluster;
mod contracts;
mod copies;
mod effects;
mod example;
mod faults;
mod globs;
mod other_stores;
mod planting;
mod postgres;
mod reading;
mod served;
mod stop_hook;
mod triage;
mod uncertain;
mod verdicts;
mod workers;

use serde_json::Value;

use crate::support::Ran;

const KEYS: &str = "user:123 user:456 session:abc session:xyz profile:123 token:789";

/// A step that runs a shell line.
fn sh(line: &str) -> String {
    format!("command = ['sh', '-ec', {}]", Value::from(line))
}

/// A key space of the store `cache`, unless `keys` names others. `setup` and `write` are shell lines.
fn keyspace(name: &str, setup: &str, write: &str, keys: &str) -> String {
    let store = if keys.lines().any(|it| it.starts_with("store")) { "" } else { "store = 'cache'" };
    format!(
        "[[keyspace]]\nname = '{name}'\nsetup = [{{ {} }}]\n{}\n{store}\n{keys}\n",
        sh(setup),
        sh(write)
    )
}

impl Ran {
    /// The whole of a short `survivors` or `collateral` is `keys`, apart by spaces.
    #[track_caller]
    fn lists(&self, part: &str, list: &str, keys: &str) -> &Self {
        let (found, keys) = (&self.one(part)[list], keys.split_whitespace().collect::<Vec<_>>());
        assert_eq!(found["sample"], Value::from(keys.clone()), "{list} of {part}\n{self}");
        assert_eq!(found["count"], keys.len(), "{list} of {part}\n{self}");
        self
    }
}
