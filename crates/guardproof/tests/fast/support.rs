//! The recorded files, and a throwaway folder to run guardproof in.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// The recorded runs, in the order in which they were made. Each has a report of the same name.
pub const RUNS: [&str; 12] = [
    "check",
    "agents",
    "reviewers",
    "wrappers",
    "keyspaces",
    "services",
    "canaries-new",
    "canaries",
    "shard-1",
    "shard-2",
    "merged",
    "transcript",
];

/// A path in this repository.
pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

/// A file that `scripts/record-release` wrote.
pub fn released(path: &str) -> PathBuf {
    in_repository("crates/guardproof/tests/released/v1").join(path)
}

pub fn json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Both the current folder and the home. `state/` is the state folder.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with_runs(names: &[&str]) -> Self {
        let folder = Self::new();
        for (number, name) in names.iter().enumerate() {
            let stored = format!("state/runs/20260101T0000{number:02}.000Z-a-{name}.json");
            folder.copy_in(&format!("runs/{name}.json"), &stored);
        }
        folder
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
        self
    }

    pub fn copy_in(&self, released_file: &str, path: &str) -> &Self {
        self.write(path, fs::read(released(released_file)).unwrap())
    }

    pub fn exec(&self, args: &[&str]) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_guardproof"));
        command.env_clear().env("HOME", self.0.path()).env("PATH", "/usr/bin:/bin");
        command.current_dir(&self.0).args(args).args(["--state-dir", "state"]).output().unwrap()
    }

    /// What a command prints, if it is not refused.
    #[track_caller]
    pub fn text(&self, args: &[&str]) -> String {
        let Output { status, stdout, stderr } = self.exec(args);
        let stderr = String::from_utf8_lossy(&stderr);
        assert!(matches!(status.code(), Some(0 | 1 | 3)), "{args:?}: {status}: {stderr}");
        String::from_utf8(stdout).unwrap()
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.text(&[args, &["--format", "json"]].concat())).unwrap()
    }
}
