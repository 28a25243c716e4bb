//! The state folder: JSON files that only their owner can read, named so that they sort by time.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{BufWriter, IntoInnerError, Write};
use std::num::NonZeroUsize;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use guardproof_io::token::{prefix, token};
use jiff::Timestamp;
use jiff::civil::DateTime;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const MOMENT: &str = "%Y%m%dT%H%M%S%.3fZ";
const DRAFT: &str = ".draft-";

/// The file appears whole or not at all.
pub(crate) fn write_whole(file: &Path, mode: u32, content: &[u8]) -> Result<()> {
    write_whole_with(file, mode, |out| Ok(out.write_all(content)?))
}

fn write_whole_with(
    file: &Path,
    mode: u32,
    write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>,
) -> Result<()> {
    let (folder, mode) = (file.parent().context("it has no folder")?, Permissions::from_mode(mode));
    let draft = tempfile::Builder::new().prefix(DRAFT).permissions(mode).tempfile_in(folder)?;
    let mut out = BufWriter::new(draft.as_file());
    write(&mut out)?;
    out.into_inner().map_err(IntoInnerError::into_error)?.sync_all()?;
    Ok(draft.persist(file).map(drop)?)
}

/// Another version is named as such, and not by the first field that differs.
pub(crate) fn parse<T: DeserializeOwned>(bytes: &[u8], wanted: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let Versioned { version } = serde_json::from_slice(bytes)?;
    ensure!(version == wanted, "this guardproof reads version {wanted}, not {version}");
    Ok(serde_json::from_slice(bytes)?)
}

/// Its name holds the word `subject`.
pub(crate) fn store(
    folder: &Path,
    moment: Timestamp,
    subject: &str,
    value: &impl Serialize,
) -> Result<PathBuf> {
    let name = format!("{}-{subject}-{}.json", moment.strftime(MOMENT), prefix(&token()));
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    write_whole_with(&folder.join(&name), 0o600, |out| Ok(serde_json::to_writer(out, value)?))?;
    Ok(folder.join(name))
}

/// `None` if the name is not of our making.
fn subject(file: &Path) -> Option<&str> {
    let mut parts = file.file_stem()?.to_str()?.split('-');
    DateTime::strptime(MOMENT, parts.next()?).ok().and(parts.next())
}

pub(crate) fn newest_first(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> =
        entries(folder).filter(|file| file.extension().is_some_and(|it| it == "json")).collect();
    files.sort_by(|a, b| b.cmp(a));
    files
}

/// Keeps `saved` and the newest `keep` files of its subject, and deletes what killed runs left
/// half written. What cannot be deleted now is tried again the next time.
pub(crate) fn prune(folder: &Path, saved: &Path, keep: NonZeroUsize) {
    // A younger draft may be that of a run beside ours.
    const DAY: Duration = Duration::from_secs(24 * 60 * 60);
    let age = |file: &Path| file.metadata().ok()?.modified().ok()?.elapsed().ok();
    let is_draft =
        |file: &Path| file.file_name().is_some_and(|it| it.to_string_lossy().starts_with(DRAFT));
    let drafts = entries(folder).filter(|file| is_draft(file) && age(file) > Some(DAY));
    let alike = newest_first(folder).into_iter().filter(|file| subject(file) == subject(saved));
    for file in alike.skip(keep.get()).filter(|file| file != saved).chain(drafts) {
        let _ = fs::remove_file(file);
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}
