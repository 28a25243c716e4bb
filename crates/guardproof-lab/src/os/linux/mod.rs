//! Linux: namespaces, overlays and Landlock.

mod advice;
mod enter;
mod mounts;
mod network;

use std::ffi::CStr;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};
use rustix::fs::{CWD, FileType, Mode, mknodat};
use rustix::net::RecvFlags;
use rustix::process::{getegid, geteuid, getpid, set_child_subreaper};
use rustix::thread::UnshareFlags;

pub(crate) use advice::sealed_lab_advice;
pub(crate) use enter::enter;
pub(crate) use mounts::mount_points;
pub(crate) use network::{claim_address, leave_network};

/// Another thread may start a process before we could set the flag ourselves.
pub(crate) const RECEIVE_FLAGS: RecvFlags = RecvFlags::CMSG_CLOEXEC;

/// It adopts orphans: hosts start their shells in sessions of their own, which a group signal would miss.
pub(crate) fn become_keeper(name: &CStr) -> io::Result<()> {
    set_child_subreaper(Some(getpid()))?;
    Ok(rustix::thread::set_name(name)?)
}

/// How an overlay records that a file is gone.
pub(crate) fn make_whiteout(place: &Path) -> io::Result<()> {
    Ok(mknodat(CWD, place, FileType::CharacterDevice, Mode::empty(), 0)?)
}

/// Enters new namespaces, by way of a user namespace if we lack the right.
fn unshare(flags: UnshareFlags) -> Result<()> {
    #[expect(unsafe_code, reason = "rustix has no safe way to unshare")]
    // SAFETY: the danger is in unsharing the descriptor table, and no caller passes `FILES`.
    let call = |flags| unsafe { rustix::thread::unshare_unsafe(flags) };
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    if call(flags).is_err() {
        call(flags | UnshareFlags::NEWUSER).context("user namespaces are not available")?;
        fs::write("/proc/self/setgroups", "deny")
            .and_then(|()| fs::write("/proc/self/uid_map", format!("{user} {user} 1")))
            .and_then(|()| fs::write("/proc/self/gid_map", format!("{group} {group} 1")))
            .context("user namespaces are restricted")?;
    }
    Ok(())
}
