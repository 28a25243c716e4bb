//! The keys that `plant` adds, which are removed however the result ends.
//!
//! Ctrl-C drops the result's future, and a drop cannot await. So each store's keys belong to a
//! thread, which plants them, waits until it is let go, and removes them.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result};
use guardproof_core::keys::{Question, seeds};
use guardproof_io::token::{prefix, token};
use guardproof_stores::Store;
use tokio::sync::oneshot;

use crate::interrupt::Cleanup;

/// How long the keys outlast the write, if we are killed before we can remove them.
const SPARE_LIFE: Duration = Duration::from_secs(15 * 60);

#[derive(Default)]
pub(super) struct PlantedKeys(Vec<StorePlanting>);

struct StorePlanting {
    /// What is said if the keys stay.
    warning: String,
    cleanup: Cleanup,
    /// Dropping it lets the thread go.
    hold: mpsc::Sender<()>,
    thread: JoinHandle<Result<()>>,
}

impl PlantedKeys {
    /// Plants in one store, and adds the keys to `question`. They must last for `needed`.
    pub async fn add(
        &mut self,
        name: &str,
        store: &Arc<dyn Store>,
        question: &mut Question,
        needed: Duration,
        patience: Duration,
    ) -> Result<()> {
        let shards = store.planter().context("it takes no keys")?.shards(patience).await?;
        let word = prefix(&token()).to_owned();
        let keys = seeds(question, shards, &word);
        question.planted.extend(keys.iter().cloned());

        let ((hold, held), (tell, told)) = (mpsc::channel(), oneshot::channel());
        let store = store.clone();
        let thread = std::thread::spawn(move || {
            let planter = store.planter().context("it takes no keys")?;
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let added = runtime.block_on(planter.plant(&keys, needed + SPARE_LIFE, patience));
            let has_added = added.is_ok();
            // Either fails only when it is time to remove the keys.
            let _ = (tell.send(added), held.recv());
            let removed = runtime.block_on(planter.remove(&keys, patience));
            // What kept the keys out is already the result's reason, and keeps us out again.
            if has_added { removed } else { Ok(()) }
        });
        let warning = format!("planted keys, whose names hold `{word}`, may remain in `{name}`");
        self.0.push(StorePlanting {
            cleanup: Cleanup::owe(warning.clone()),
            warning,
            hold,
            thread,
        });
        told.await?
    }

    /// Returns a clause for each store that may still hold keys of ours.
    pub fn remove(&mut self) -> Vec<String> {
        let clear = |StorePlanting { warning, cleanup, hold, thread }| {
            drop(hold);
            let removed = thread.join().ok().context("the thread broke off").and_then(|it| it);
            cleanup.end(removed.as_ref().err().map(|_| warning.clone()).as_slice());
            removed.err().map(|error| format!("{warning}: {error:#}"))
        };
        self.0.drain(..).filter_map(clear).collect()
    }
}

impl Drop for PlantedKeys {
    fn drop(&mut self) {
        self.remove();
    }
}
