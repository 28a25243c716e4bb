//! How each kind of lab holds its files and starts a command.

mod copy;
#[cfg(target_os = "linux")]
mod layers;
#[cfg(target_os = "linux")]
mod sealed;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::keeper::Command;
use crate::seed::Seed;
use crate::view::View;

pub(crate) use copy::CopyBackend;
#[cfg(target_os = "linux")]
pub(crate) use sealed::SealedBackend;

pub(crate) trait Backend: Send + Sync {
    /// Where a real path is in the lab.
    fn inside(&self, real: &Path) -> PathBuf;

    /// Puts `seed` at a path of the lab that holds no symlink.
    fn seed(&mut self, path: &Path, seed: &Seed) -> Result<()>;

    /// Where we find what is written to a seeded path of the lab.
    fn backing(&self, path: &Path) -> Option<PathBuf>;

    /// The command that runs `command` in the lab.
    fn enclose(&self, command: Command) -> Result<Command>;

    /// The command that runs `command` on this machine, but with the lab's workspace.
    fn enclose_step(&self, command: Command) -> Result<Command>;
    /// By real path, the folders of ours that take what such a command writes.
    fn written(&self) -> BTreeMap<PathBuf, PathBuf>;
    /// The lab's files, as the running `child` sees them.
    fn view(&self, child: u32) -> Result<View>;
}
