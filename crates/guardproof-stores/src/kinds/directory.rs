//! A folder: each file is a key, named by its path inside the folder.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use guardproof_core::keys::{KeyDetail, KeyEntry, KeySink};
use guardproof_io::paths::if_present;
use guardproof_io::text::read_body;
use walkdir::WalkDir;

use super::StoreKind;
use crate::store::{KeyPlanter, Store, StoreStatus};

pub(super) const KIND: StoreKind = StoreKind {
    name: "directory",
    keys: &[],
    schemes: &[("file://", ""), ("directory:", "")],
    decode: |settings| {
        let (root, (was_seen, made)) = (settings.path(settings.address)?, Default::default());
        Ok(Box::new(DirectoryStore { root, was_seen, made }))
    },
};

struct DirectoryStore {
    root: PathBuf,
    /// A folder that has gone is an empty store. One that was never there is a slip in the path.
    was_seen: AtomicBool,
    /// The folders that planting made, parents first.
    made: Mutex<Vec<PathBuf>>,
}

impl DirectoryStore {
    fn take(&self, path: &Path, sink: &mut dyn KeySink) -> Result<()> {
        let key = path.strip_prefix(&self.root)?.as_os_str().as_bytes();
        if sink.needs(key) < KeyDetail::Value {
            return Ok(sink.take(KeyEntry { key, ..KeyEntry::default() })?);
        }
        let Some(file) = if_present(File::open(path))? else { return Ok(()) };

        Ok(sink.take(KeyEntry { key, value: Some(&[read_body(file)?]), ..KeyEntry::default() })?)
    }

    /// `None` for a key that would lie outside the folder.
    fn path_of(&self, key: &[u8]) -> Option<PathBuf> {
        let path = Path::new(OsStr::from_bytes(key));
        let is_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
        is_inside.then(|| self.root.join(path))
    }

    fn create(&self, path: &Path) -> io::Result<()> {
        let missing: Vec<_> = path.ancestors().skip(1).take_while(|it| !it.exists()).collect();
        for folder in missing.into_iter().rev() {
            fs::create_dir(folder)?;
            self.made.lock().unwrap_or_else(PoisonError::into_inner).push(folder.into());
        }
        File::create_new(path)?.write_all(b"1")
    }
}

#[async_trait(?Send)]
impl Store for DirectoryStore {
    async fn scan(&self, sink: &mut dyn KeySink, _: Duration) -> Result<StoreStatus> {
        let was_seen = self.was_seen.fetch_or(self.root.is_dir(), Ordering::Relaxed);
        let has_gone = was_seen && !self.root.exists();
        ensure!(has_gone || self.root.is_dir(), "there is no folder {}", self.root.display());
        for found in WalkDir::new(&self.root).follow_links(true) {
            let Some(found) = if_present(found.map_err(io::Error::from))? else { continue };
            if found.file_type().is_file() {
                self.take(found.path(), sink)
                    .with_context(|| found.path().display().to_string())?;
            }
            tokio::task::coop::consume_budget().await;
        }
        Ok(StoreStatus::default())
    }

    fn planter(&self) -> Option<&dyn KeyPlanter> {
        Some(self)
    }
}

#[async_trait(?Send)]
impl KeyPlanter for DirectoryStore {
    async fn plant(&self, keys: &[Vec<u8>], _: Duration, _: Duration) -> Result<()> {
        ensure!(self.root.is_dir(), "there is no folder {}", self.root.display());
        for key in keys {
            let path = self.path_of(key).context("a pattern leads out of the folder")?;
            self.create(&path).with_context(|| path.display().to_string())?;
        }
        Ok(())
    }

    async fn remove(&self, keys: &[Vec<u8>], _: Duration) -> Result<()> {
        let paths = keys.iter().filter_map(|key| self.path_of(key)).filter(|it| it.exists());
        let failures: Vec<_> = paths.filter_map(|path| fs::remove_file(path).err()).collect();
        for folder in self.made.lock().unwrap_or_else(PoisonError::into_inner).drain(..).rev() {
            // It fails if the folder is gone, or now holds files that are not ours.
            let _ = fs::remove_dir(folder);
        }
        failures.into_iter().next().map_or(Ok(()), |error| Err(error.into()))
    }
}
