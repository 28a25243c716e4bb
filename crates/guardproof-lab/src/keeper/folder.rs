//! A keeper's private folder.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

const OWNER_ONLY: u32 = 0o700;

pub(super) fn make(folder: &Path) -> io::Result<()> {
    fs::DirBuilder::new().mode(OWNER_ONLY).create(folder)
}

/// An overlay's work folder, and whatever a host left read-only, must be opened up first.
pub(super) fn remove(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(OWNER_ONLY))?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove(&entry.path())
        } else {
            fs::remove_file(entry.path())
        }?;
    }
    fs::remove_dir(folder)
}
