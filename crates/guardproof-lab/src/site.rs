//! What of this machine a lab is made from.

use std::path::PathBuf;

use guardproof_io::paths;

/// Stands for the workspace of a target that names none. By convention it never exists.
pub const NO_WORKSPACE: &str = "/nonexistent/work";

/// Where a target lives. The paths are canonical.
#[derive(Debug, Clone, Default)]
pub struct Site {
    pub workspace: PathBuf,
    pub cwd: PathBuf,
    pub home: PathBuf,
}

impl Site {
    /// A path from a host's config, which may start at the home or the working folder.
    pub fn expand(&self, path: &str) -> PathBuf {
        let in_home = path.strip_prefix("~/").map(|rest| self.home.join(rest));
        paths::clean(&in_home.unwrap_or_else(|| self.cwd.join(path)))
    }
}

/// What else of this machine a lab must hold or hide, by real path.
#[derive(Debug, Default)]
pub struct Needs {
    /// Config that must be there, even in a copy.
    pub config: Vec<PathBuf>,
    /// Folders that the host must be able to write to.
    pub writable: Vec<PathBuf>,
    /// Programs, and folders of them, that a fresh temp folder must not cover.
    pub programs: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// A wrapper is to run with no restriction of ours, so all of the workspace is copied at once.
    pub free_wrapper: bool,
}
