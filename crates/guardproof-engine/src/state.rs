//! The state folder: JSON files that only their owner can read, named so that they sort by time.

use std::fs::{self, DirBuilder};
use std::io::{BufWriter, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use guardproof_io::token::{prefix, token};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::Serialize;

const MOMENT: &str = "%Y%m%dT%H%M%S%.3fZ";
const DRAFT: &str = ".draft-";

/// The file appears whole or not at all.
pub(crate) fn store(folder: &Path, moment: Timestamp, value: &impl Serialize) -> Result<PathBuf> {
    store_about(folder, moment, "any", value)
}

/// As [`store`], with a word in the name that [`label`] gives back.
pub(crate) fn store_about(
    folder: &Path,
    moment: Timestamp,
    subject: &str,
    value: &impl Serialize,
) -> Result<PathBuf> {
    let name = format!("{}-{subject}-{}.json", moment.strftime(MOMENT), prefix(&token()));
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let draft = tempfile::Builder::new().prefix(DRAFT).tempfile_in(folder)?;
    let mut writer = BufWriter::new(draft.as_file());
    serde_json::to_writer(&mut writer, value)?;
    writer.flush()?;
    drop(writer);
    draft.as_file().sync_all()?;
    draft.persist(folder.join(&name))?;
    Ok(folder.join(name))
}

/// The moment and the subject in a file's name. `None` if the name is not of our making.
pub(crate) fn label(file: &Path) -> Option<(Timestamp, &str)> {
    let mut parts = file.file_stem()?.to_str()?.split('-');
    let moment = DateTime::strptime(MOMENT, parts.next()?).ok()?;
    Some((Offset::UTC.to_timestamp(moment).ok()?, parts.next()?))
}

pub(crate) fn newest_first(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> =
        entries(folder).filter(|file| file.extension().is_some_and(|it| it == "json")).collect();
    files.sort_by(|a, b| b.cmp(a));
    files
}

/// Deletes what killed runs left half written. A young draft may be that of a run beside ours.
pub(crate) fn sweep_drafts(folder: &Path) {
    const DAY: Duration = Duration::from_secs(24 * 60 * 60);
    let age = |file: &Path| file.metadata().ok()?.modified().ok()?.elapsed().ok();
    for file in entries(folder) {
        let is_draft = file.file_name().is_some_and(|it| it.to_string_lossy().starts_with(DRAFT));
        if is_draft && age(&file) > Some(DAY) {
            let _ = fs::remove_file(file);
        }
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}
