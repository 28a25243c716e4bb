//! Tests that need no host, server or lab. `scripts/test-fast` runs them.

#![allow(clippy::unwrap_used, reason = "a panic is how a test's helper fails")]

mod structure;

use std::path::{Path, PathBuf};

/// A path in this repository.
fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}
