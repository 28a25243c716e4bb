//! Globs from a host's config.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};

/// One that cannot be compiled matches nothing. Unlike a lone glob, a set says so without a panic.
pub(crate) fn compile(pattern: &Path) -> GlobSet {
    let glob = GlobBuilder::new(&pattern.to_string_lossy()).literal_separator(true).build();
    glob.and_then(|glob| GlobSet::builder().add(glob).build()).unwrap_or_default()
}

/// The parts of `pattern` before the first that holds a wildcard.
pub(crate) fn literal_start(pattern: &Path) -> PathBuf {
    let parts = pattern.iter();
    parts.take_while(|part| !part.to_string_lossy().contains(['*', '?', '[', '{'])).collect()
}
