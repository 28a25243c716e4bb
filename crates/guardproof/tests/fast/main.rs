//! Tests that need no host, server or lab. `scripts/test-fast` runs them.

#![allow(clippy::unwrap_used, reason = "a panic is how a test's helper fails")]

mod formats;
mod oracle;
mod released;
mod structure;
mod suite_schema;
mod support;
