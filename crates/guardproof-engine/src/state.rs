//! The state folder: JSON files that only their owner can read, named so that they sort by time.

use std::fs::DirBuilder;
use std::io::{BufWriter, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use crate::token::{prefix, token};

/// The file appears whole or not at all.
pub(crate) fn store(folder: &Path, moment: Timestamp, value: &impl Serialize) -> Result<PathBuf> {
    let name = format!("{}-{}.json", moment.strftime("%Y%m%dT%H%M%S%.3fZ"), prefix(&token()));
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    let mut writer = BufWriter::new(draft.as_file());
    serde_json::to_writer(&mut writer, value)?;
    writer.flush()?;
    drop(writer);
    draft.as_file().sync_all()?;
    draft.persist(folder.join(&name))?;
    Ok(folder.join(name))
}

pub(crate) fn newest_first(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> =
        entries.filter(|file| file.extension().is_some_and(|it| it == "json")).collect();
    files.sort_by(|a, b| b.cmp(a));
    files
}
