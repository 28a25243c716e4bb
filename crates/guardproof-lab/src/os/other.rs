//! macOS and the like, which have no namespaces, Landlock or /proc. Only the copy lab starts here.

use std::ffi::{CStr, OsString};
use std::io;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rustix::net::RecvFlags;

pub(crate) const RECEIVE_FLAGS: RecvFlags = RecvFlags::empty();
const NEEDS_LINUX: &str = "it needs Linux";

pub(crate) fn become_keeper(_name: &CStr) -> io::Result<()> {
    Ok(())
}

pub(crate) fn leave_network() -> Result<()> {
    bail!(NEEDS_LINUX)
}

pub(crate) fn claim_address(_address: IpAddr) -> Result<()> {
    bail!(NEEDS_LINUX)
}

pub(crate) fn enter(_args: &[OsString]) -> Result<i32> {
    bail!(NEEDS_LINUX)
}

pub(crate) fn make_whiteout(_place: &Path) -> io::Result<()> {
    Err(io::Error::other(NEEDS_LINUX))
}

pub(crate) fn mount_points() -> io::Result<Vec<PathBuf>> {
    Ok(Vec::new())
}

pub(crate) fn sealed_lab_advice() -> String {
    "Run guardproof in a Linux virtual machine".into()
}
