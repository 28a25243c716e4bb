//! What can be placed in a lab before its host starts.

use std::fs::{self, Permissions};
use std::io::{self};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use guardproof_io::paths::if_present;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Seed {
    File { content: Vec<u8>, mode: u32 },
    CopyOf(PathBuf),
    Link(PathBuf),
    Absent,
}

impl Seed {
    pub fn text(content: impl Into<Vec<u8>>) -> Self {
        Self::File { content: content.into(), mode: 0o644 }
    }

    pub fn program(content: impl Into<Vec<u8>>) -> Self {
        Self::File { content: content.into(), mode: 0o755 }
    }

    /// Replaces whatever is at `place`, without following a link there.
    pub fn write_to(&self, place: &Path) -> io::Result<()> {
        if_present(fs::remove_file(place))?;
        match self {
            Self::File { content, mode } => {
                fs::write(place, content)?;
                fs::set_permissions(place, Permissions::from_mode(*mode))
            }
            Self::CopyOf(original) => {
                reflink_copy::reflink_or_copy(original, place)?;
                // Without the set-id bits, which would now be ours.
                let mode = original.metadata()?.permissions().mode() & 0o777;
                fs::set_permissions(place, Permissions::from_mode(mode))
            }
            Self::Link(target) => symlink(target, place),
            Self::Absent => Ok(()),
        }
    }
}
