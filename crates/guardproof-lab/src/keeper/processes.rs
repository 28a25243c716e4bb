//! Finding and ending a keeper's descendants.

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait, waitpid};
use serde::{Deserialize, Serialize};

use crate::os;

/// Ids are used again, so it takes the time of its start to name a process.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Process {
    id: u32,
    started: u64,
}

struct ProcessRow {
    process: Process,
    parent: u32,
    has_ended: bool,
}

impl Process {
    /// `None` where there is no /proc.
    pub fn find(id: u32) -> Option<Self> {
        row(id).map(|row| row.process)
    }
}

/// Names this boot and this list of processes.
pub(super) fn id_space() -> String {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    format!("{} {}", boot.trim(), fs::read_link("/proc/self/ns/pid").unwrap_or_default().display())
}

fn row(id: u32) -> Option<ProcessRow> {
    let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The name before these fields may itself hold spaces and brackets.
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    let (state, parent, started) = (fields.next()?, fields.next()?, fields.nth(17)?);
    let process = Process { id, started: started.parse().ok()? };
    Some(ProcessRow { process, parent: parent.parse().ok()?, has_ended: state == "Z" })
}

fn table() -> impl Iterator<Item = ProcessRow> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| row(entry.file_name().to_str()?.parse().ok()?))
}

fn pid(number: u32) -> Option<Pid> {
    Pid::from_raw(number.try_into().ok()?)
}

pub(super) fn children_of(parent: u32) -> Vec<u32> {
    table().filter(|row| row.parent == parent).map(|row| row.process.id).collect()
}

/// Those of `roots` that still run, and all that descend from them.
pub(super) fn with_descendants(roots: &HashSet<Process>) -> HashSet<Process> {
    let (mut members, mut others): (Vec<_>, Vec<_>) =
        table().filter(|row| !row.has_ended).partition(|row| roots.contains(&row.process));
    let mut found = HashSet::new();
    while let Some(member) = members.pop() {
        members.extend(others.extract_if(.., |row| row.parent == member.process.id));
        found.insert(member.process);
    }
    found
}

/// Ends processes that are not our children, and gives them a moment to go.
pub(super) fn kill_trees(mut roots: HashSet<Process>) {
    for _ in 0..100 {
        roots = with_descendants(&roots);
        if roots.is_empty() {
            return;
        }
        for member in roots.iter().filter_map(|member| pid(member.id)) {
            // This fails for one that has just gone, or that has become another user's.
            let _ = kill_process(member, Signal::KILL);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Each death hands its orphans to us, so this ends when nothing is left.
pub(super) fn kill_all(groups: &[u32]) {
    if !os::LISTS_PROCESSES {
        // This fails only for a group that has already gone.
        let groups = groups.iter().copied().filter_map(pid);
        return groups.for_each(|group| _ = kill_process_group(group, Signal::KILL));
    }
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
