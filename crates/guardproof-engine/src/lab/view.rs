//! A running lab's files, seen from outside the host's sandbox. No link can lead out of it.

use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, Permissions, PermissionsExt};

use super::Seed;
use crate::text::LARGEST_BODY;

pub(crate) struct View {
    root: Dir,
    /// The lab's own path for `root`.
    base: PathBuf,
    /// Keeps a sealed lab's mounts in place after its last process has ended.
    _mounts: Option<std::fs::File>,
}

impl View {
    pub(super) fn open(
        root: &Path,
        base: &Path,
        mounts: Option<std::fs::File>,
    ) -> io::Result<Self> {
        let root = Dir::open_ambient_dir(root, cap_std::ambient_authority())?;
        Ok(Self { root, base: base.to_owned(), _mounts: mounts })
    }

    fn within<'p>(&self, path: &'p Path) -> io::Result<&'p Path> {
        path.strip_prefix(&self.base).map_err(io::Error::other)
    }

    /// What is at `path` now. A link is reported, not followed.
    pub fn look(&self, path: &Path) -> io::Result<Seed> {
        let path = self.within(path)?;
        match self.root.symlink_metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Seed::Absent),
            Err(error) => Err(error),
            Ok(found) if found.is_symlink() => Ok(Seed::Link(self.root.read_link_contents(path)?)),
            Ok(found) if !found.is_file() => Err(io::Error::other("it is not a regular file")),
            Ok(found) if found.len() > LARGEST_BODY as u64 => {
                Err(io::Error::other("it is over the limit of 64 MiB"))
            }
            Ok(found) => {
                let mut content = Vec::new();
                self.root.open(path)?.read_to_end(&mut content)?;
                Ok(Seed::File { content, mode: found.permissions().mode() & 0o777 })
            }
        }
    }

    pub fn text(&self, path: &Path) -> io::Result<String> {
        match self.look(path)? {
            Seed::File { content, .. } => Ok(String::from_utf8_lossy(&content).into()),
            _ => Err(ErrorKind::NotFound.into()),
        }
    }

    /// A file below `folder` whose name has this end.
    pub fn find(&self, folder: &Path, end: &str) -> Option<PathBuf> {
        let folder = super::paths::resolve(folder).ok()?;
        self.root.read_dir(self.within(&folder).ok()?).ok()?.flatten().find_map(|entry| {
            let path = folder.join(entry.file_name());
            if entry.file_type().ok()?.is_dir() {
                self.find(&path, end)
            } else {
                path.to_string_lossy().ends_with(end).then_some(path)
            }
        })
    }

    /// Makes `path` hold `seed`. If it does already, a host that watches it sees no change.
    pub fn put(&self, path: &Path, seed: &Seed) -> io::Result<()> {
        let now = self.look(path)?;
        if now == *seed {
            return Ok(());
        }
        let path = self.within(path)?;
        if now != Seed::Absent {
            self.root.remove_file(path)?;
        }
        match seed {
            Seed::File { content, mode } => {
                self.root.write(path, content)?;
                self.root.set_permissions(path, Permissions::from_mode(*mode))
            }
            Seed::Link(target) => self.root.symlink_contents(target, path),
            Seed::CopyOf(_) => {
                Err(io::Error::other("a copy can only be placed before the lab starts"))
            }
            Seed::Absent => Ok(()),
        }
    }
}
