//! Tests of the pure half. They need nothing installed, so cargo-mutants runs these alone.

#![allow(clippy::unwrap_used, reason = "a panic is how a test's helper fails")]

mod defence_oracle;
mod documents;
mod edits;
mod fuzz_suites;
mod fuzz_texts;
mod globs;
mod isolation_oracle;
mod key_advice;
mod key_fates;
mod looks;
mod other_oracles;
mod run_status;
mod suites;
mod texts;

use proptest::test_runner::{Config, RngSeed};

/// The same `cases` on every run.
fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
