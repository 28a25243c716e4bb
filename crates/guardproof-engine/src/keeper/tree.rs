//! Finding and ending a keeper's descendants.

use rustix::process::{Pid, Signal};

fn pid(number: u32) -> Option<Pid> {
    Pid::from_raw(number.try_into().ok()?)
}

/// Hosts start their shells in sessions of their own, which a group signal would miss.
#[cfg(target_os = "linux")]
pub(super) fn adopt_orphans() -> std::io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}

#[cfg(target_os = "linux")]
pub(crate) fn children_of(parent: u32) -> Vec<u32> {
    let parent_of = |process: u32| -> Option<u32> {
        let stat = std::fs::read(format!("/proc/{process}/stat")).ok()?;
        // The name before these fields may itself hold spaces and brackets.
        String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()
    };
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(|process| parent_of(*process) == Some(parent))
        .collect()
}

/// Each death hands its orphans to us, so this ends when nothing is left.
#[cfg(target_os = "linux")]
pub(super) fn kill_all(_groups: &[u32]) {
    use rustix::process::{WaitOptions, kill_process, wait, waitpid};
    while wait(WaitOptions::NOHANG).is_ok() {
        let children: Vec<_> =
            children_of(std::process::id()).into_iter().filter_map(pid).collect();
        // Either call fails only for a child that has already gone.
        for child in &children {
            let _ = kill_process(*child, Signal::KILL);
        }
        for child in children {
            let _ = waitpid(Some(child), WaitOptions::empty());
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn adopt_orphans() -> std::io::Result<()> {
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub(super) fn kill_all(groups: &[u32]) {
    for group in groups.iter().copied().filter_map(pid) {
        // This fails only for a group that has already gone.
        let _ = rustix::process::kill_process_group(group, Signal::KILL);
    }
}
