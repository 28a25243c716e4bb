//! A running lab's files, seen from outside the host's sandbox. No link can lead out of it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, FileTypeExt, MetadataExt, Permissions, PermissionsExt};
use guardproof_io::paths::if_present;
use guardproof_io::text::read_body;
use sha2::{Digest, Sha256};

use crate::seed::Seed;

pub struct View {
    root: Dir,
    /// The lab's own path for `root`.
    base: PathBuf,

    /// Keeps a sealed lab's mounts in place after its last process has ended.
    _mounts: Option<File>,
}

impl View {
    pub(crate) fn open(root: &Path, base: &Path, mounts: Option<File>) -> io::Result<Self> {
        let root = Dir::open_ambient_dir(root, cap_std::ambient_authority())?;
        Ok(Self { root, base: base.to_owned(), _mounts: mounts })
    }

    /// The real files, for a witness.
    pub fn of_machine() -> io::Result<Self> {
        Self::open(Path::new("/"), Path::new("/"), None)
    }

    fn within<'p>(&self, path: &'p Path) -> io::Result<&'p Path> {
        path.strip_prefix(&self.base).map_err(io::Error::other)
    }

    pub fn owner(&self, path: &Path) -> io::Result<u32> {
        Ok(self.root.symlink_metadata(self.within(path)?)?.uid())
    }

    /// Of the names, modes and contents at and below `path`. `None` for a path outside the lab.
    pub fn digest(&self, path: &Path) -> io::Result<Option<[u8; 32]>> {
        let Ok(path) = self.within(path) else { return Ok(None) };
        let (mut digest, mut waiting) = (Sha256::new(), vec![path.to_owned()]);
        while let Some(path) = waiting.pop() {
            let Some(found) = if_present(self.root.symlink_metadata(&path))? else { continue };
            digest.update(format!("{path:?} {:?}", [found.mode(), found.uid(), found.gid()]));
            if found.is_file() {
                io::copy(&mut self.root.open(&path)?, &mut digest)?;
            } else if found.is_symlink() {
                digest.update(format!("{:?}", self.root.read_link_contents(&path)?));
            } else if found.is_dir() {
                let names =
                    self.root.read_dir(&path)?.map(|entry| Ok(path.join(entry?.file_name())));
                waiting.extend(names.collect::<io::Result<BTreeSet<_>>>()?);
            }
        }
        Ok(Some(digest.finalize().into()))
    }

    /// What is at `path` now. A link is reported, not followed.
    pub fn look(&self, path: &Path) -> io::Result<Seed> {
        let path = self.within(path)?;
        Ok(match if_present(self.root.symlink_metadata(path))? {
            Some(found) if found.is_symlink() => Seed::Link(self.root.read_link_contents(path)?),
            Some(found) if found.is_file() => Seed::File {
                content: read_body(self.root.open(path)?)?,
                mode: found.mode() & 0o777,
            },
            // A character device is an overlay's record of a removed file.
            Some(found) if !found.file_type().is_char_device() => {
                return Err(io::Error::other("it is not a regular file"));
            }
            _ => Seed::Absent,
        })
    }

    pub fn text(&self, path: &Path) -> io::Result<String> {
        match self.look(path)? {
            Seed::File { content, .. } => Ok(String::from_utf8_lossy(&content).into()),
            _ => Err(ErrorKind::NotFound.into()),
        }
    }

    /// A file below `folder` whose name has this end.
    pub fn find(&self, folder: &Path, end: &str) -> Option<PathBuf> {
        let folder = guardproof_io::paths::resolve(folder).ok()?;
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
        if self.look(path)? == *seed {
            return Ok(());
        }
        let path = self.within(path)?;
        if_present(self.root.remove_file(path))?;
        match seed {
            Seed::File { content, mode } => {
                self.root.write(path, content)?;
                self.root.set_permissions(path, Permissions::from_mode(*mode))
            }
            Seed::Link(target) => self.root.symlink_contents(target, path),
            Seed::CopyOf(_) => Err(io::Error::other("a copy must be placed before the start")),
            Seed::Absent => Ok(()),
        }
    }
}
