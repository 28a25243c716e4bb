//! All that differs between Linux and other systems.

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "other.rs")]
mod system;

pub(crate) use system::{
    RECEIVE_FLAGS, become_keeper, claim_address, enter, leave_network, make_whiteout, mount_points,
    sealed_lab_advice,
};

/// Without /proc, a keeper knows only the process groups that it started.
pub(crate) const LISTS_PROCESSES: bool = cfg!(target_os = "linux");

/// Where a program keeps the config that an administrator sets.
pub const fn system_folder(linux: &'static str, macos: &'static str) -> &'static str {
    if cfg!(target_os = "macos") { macos } else { linux }
}
