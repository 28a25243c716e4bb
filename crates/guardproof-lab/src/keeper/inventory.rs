//! What a keeper holds, written down for the case that the keeper itself is killed.
//!
//! A keeper locks its inventory for as long as it lives, so one that can be locked was left behind.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

use super::folder;
use super::processes::{self, Process};

/// Not the state folder: on a CI runner, the next run has another.
const PLACE: &str = "/var/tmp";
const EXTENSION: &str = "kept";
const OWNER_ONLY: u32 = 0o600;

#[derive(Serialize, Deserialize)]
pub(super) enum InventoryEntry {
    /// Where the process ids that follow have a meaning.
    #[serde(rename = "Among")]
    IdSpace(String),
    Folder(PathBuf),
    /// The folder is to stay.
    Released,
    Process(Process),
}

pub(super) struct Leftovers {
    path: PathBuf,
    file: File,
    noted: Mutex<HashSet<Process>>,
}

impl Leftovers {
    /// `name` is also that of the keeper's folder.
    pub fn open(name: &str) -> io::Result<Self> {
        let path = Path::new(PLACE).join(name).with_extension(EXTENSION);
        let file = File::options().append(true).create_new(true).mode(OWNER_ONLY).open(&path)?;
        file.lock()?;
        let inventory = Self { path, file, noted: Mutex::default() };
        inventory.write(&InventoryEntry::IdSpace(processes::id_space()));
        Ok(inventory)
    }

    pub fn note(&self, processes: impl IntoIterator<Item = Process>) {
        let mut noted = self.noted.lock().unwrap_or_else(PoisonError::into_inner);
        for process in processes.into_iter().filter(|process| noted.insert(*process)) {
            self.write(&InventoryEntry::Process(process));
        }
    }

    pub fn close(&self) -> io::Result<()> {
        fs::remove_file(&self.path)
    }

    /// A full disk must not stop a run for the sake of its inventory.
    pub fn write(&self, entry: &InventoryEntry) {
        let _ = serde_json::to_vec(entry).map(|entry| (&self.file).write_all(&entry));
    }
}

/// Ends the processes and removes the folders of this user's keepers that were killed.
pub fn clear_leftovers() {
    let files = fs::read_dir(PLACE).into_iter().flatten().flatten().map(|entry| entry.path());
    for path in files.filter(|path| path.extension().is_some_and(|it| it == EXTENSION)) {
        // It is in use, or is not ours, or stays for the next run to try.
        let _ = clear(&path);
    }
}

fn clear(path: &Path) -> io::Result<()> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let about = file.metadata()?;
    let is_ours = about.is_file()
        && about.uid() == rustix::process::geteuid().as_raw()
        && about.mode() & 0o777 == OWNER_ONLY;
    // An empty one is about to be locked.
    if !is_ours || about.len() == 0 {
        return Ok(());
    }
    file.try_lock()?;
    let entries = serde_json::Deserializer::from_reader(BufReader::new(&file)).into_iter();
    let mut entries = entries.map_while(Result::ok);
    let Some(InventoryEntry::IdSpace(id_space)) = entries.next() else { return Ok(()) };
    let (mut folders, mut processes) = (Vec::new(), HashSet::new());
    for entry in entries {
        match entry {
            InventoryEntry::Folder(folder) if folder.file_name() == path.file_stem() => {
                folders.push(folder)
            }
            InventoryEntry::Released => folders.clear(),
            InventoryEntry::Process(process) => _ = processes.insert(process),
            InventoryEntry::Folder(_) | InventoryEntry::IdSpace(_) => {}
        }
    }
    if id_space == processes::id_space() {
        processes::kill_trees(processes);
    }
    for folder in folders {
        // Another user may have taken the name of one that is gone.
        if folder.symlink_metadata().is_ok_and(|it| it.is_dir() && it.uid() == about.uid()) {
            folder::remove(&folder)?;
        }
    }
    fs::remove_file(path)
}
