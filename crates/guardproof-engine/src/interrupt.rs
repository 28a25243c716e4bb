//! An interruption: probes stop where they are, and what they owe is cleaned up.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::watch::Sender;

static IS_INTERRUPTED: LazyLock<Sender<bool>> = LazyLock::new(Sender::default);
static CLEANUPS: LazyLock<Sender<Cleanups>> = LazyLock::new(Sender::default);

#[derive(Default)]
struct Cleanups {
    owed: BTreeMap<usize, String>,
    failed: Vec<String>,
}

/// Something outside a lab that must be undone. An interruption waits until it is dropped.
pub(crate) struct Cleanup(usize);

impl Cleanup {
    /// `unfinished` is what the user is told if there is no time left for it.
    pub fn owe(unfinished: String) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        CLEANUPS.send_modify(|all| drop(all.owed.insert(number, unfinished)));
        Self(number)
    }

    /// An interrupted run has no report to hold `failures`.
    pub fn end(self, failures: &[String]) {
        CLEANUPS.send_modify(|all| all.failed.extend_from_slice(failures));
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        CLEANUPS.send_modify(|all| drop(all.owed.remove(&self.0)));
    }
}

/// Stops every probe, and waits for the cleanups until `deadline` ends. Returns what is left.
pub async fn interrupt(deadline: impl Future) -> Vec<String> {
    IS_INTERRUPTED.send_replace(true);
    let mut cleanups = CLEANUPS.subscribe();
    tokio::select! {
        _ = cleanups.wait_for(|all| all.owed.is_empty()) => {}
        _ = deadline => {}
    }
    let all = cleanups.borrow();
    all.failed.iter().chain(all.owed.values()).cloned().collect()
}

/// `None` if the run is interrupted before `work` ends.
pub(crate) async fn unless_interrupted<T>(work: impl Future<Output = T>) -> Option<T> {
    let mut is_interrupted = IS_INTERRUPTED.subscribe();
    tokio::select! {
        biased;
        _ = is_interrupted.wait_for(|is| *is) => None,
        done = work => Some(done),
    }
}
