//! Finds the processes that a test has started.

use std::fs;
use std::time::{Duration, Instant};

use rustix::process::Pid;

/// Those that have `word` among their arguments.
pub fn running(word: &str) -> Vec<Pid> {
    let ids = fs::read_dir("/proc").unwrap().flatten();
    let ids = ids.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    ids.filter(|id| about(*id, "cmdline").contains(word)).collect()
}

/// The keeper that `process` descends from.
pub fn keeper_of(process: Pid) -> Option<Pid> {
    let mut ancestors = std::iter::successors(Some(process), |process| parent_of(*process));
    ancestors.find(|id| about(*id, "comm") == "keeper\n")
}

pub fn parent_of(process: Pid) -> Option<Pid> {
    let status = about(process, "status");
    Pid::from_raw(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()?)
}

/// One of its files in /proc, or nothing if it has gone.
pub fn about(process: Pid, file: &str) -> String {
    let bytes = fs::read(format!("/proc/{}/{file}", process.as_raw_nonzero()));
    String::from_utf8_lossy(&bytes.unwrap_or_default()).into()
}

#[track_caller]
pub fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds() {
        assert!(Instant::now() < deadline, "it never came true that {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
