//! What a command of a lab may see and write. A helper process sets it up, then starts the command.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What a shell exits with for a program that never ran, so that nobody reads it as a refusal.
pub(crate) const NOT_STARTED: i32 = 127;

#[derive(Serialize, Deserialize)]
pub(crate) enum Restriction {
    Mounts(MountPlan),
    /// Nothing can be written but at and below these paths.
    Landlock(Vec<PathBuf>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct MountPlan {
    /// It gets its own processes and devices, and no capability that could undo a mount.
    pub is_sealed: bool,
    /// Of all that `mounts` do not cover.
    pub is_read_only: bool,
    /// A real folder, and its partial copy through which the rest of it is to show.
    pub partial_copy: Option<(PathBuf, PathBuf)>,
    /// By mount point, a parent before its children.
    pub mounts: Vec<(PathBuf, Mount)>,
}

/// Each path here is a file or folder of ours.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Mount {
    /// Ours itself, which we can still reach while the lab runs.
    Bind(PathBuf),
    /// Ours on top of the real folder.
    Overlay(PathBuf),
    /// Ours in place of the real folder. As an overlay too: from a bind mount, Codex works out
    /// the folder's second path and tries to cover that.
    Replace(PathBuf),
    /// The real folder. As an overlay, so that its sockets lead nowhere.
    ReadOnly,
}
