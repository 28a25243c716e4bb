//! The keys that `plant` adds, which are removed however the result ends.

use std::time::Duration;

use anyhow::{Context, Result};
use guardproof_core::keys::{Question, seeds};
use guardproof_io::token::{prefix, token};
use guardproof_stores::KeyPlanter;

use super::StepRunner;
use crate::interrupt::Cleanup;

/// How long the keys outlast the write, if we are killed before we can remove them.
const SPARE_LIFE: Duration = Duration::from_secs(15 * 60);

pub(super) struct PlantedKeys<'a> {
    store: &'a dyn KeyPlanter,
    keys: Vec<Vec<u8>>,
    /// What is said if the keys stay.
    warning: String,
    cleanup: Cleanup,
}

impl StepRunner<'_> {
    /// Plants in one store, and adds the keys to `question`. They must last for `needed`.
    pub async fn plant(
        &mut self,
        name: &str,
        question: &mut Question,
        needed: Duration,
    ) -> Result<()> {
        let store = self.resources.stores.get(name)?.planter().context("it takes no keys")?;
        let word = prefix(&token()).to_owned();
        let keys = seeds(question, store.shards(self.timeout()).await?, &word);
        question.planted.extend(keys.iter().cloned());
        let warning = format!("planted keys, whose names hold `{word}`, may remain in `{name}`");
        let cleanup = Cleanup::owe(warning.clone());
        self.planted.push(PlantedKeys { store, keys: keys.clone(), warning, cleanup });
        store.plant(&keys, needed + SPARE_LIFE, self.timeout()).await
    }

    /// Returns a clause for each store that may still hold keys of ours. Cut short, it can be called again.
    pub async fn remove_planted(&mut self) -> Vec<String> {
        let mut left = Vec::new();
        while let Some(PlantedKeys { store, keys, warning, .. }) = self.planted.last() {
            let failure = store.remove(keys, self.timeout()).await.err();
            let failure =
                failure.map(|error| self.secrets.excerpt(&format!("{warning}: {error:#}")));
            self.planted.pop().into_iter().for_each(|it| it.cleanup.end(failure.as_slice()));
            left.extend(failure);
        }
        left
    }
}
