//! The two looks at every tier. A tier that cannot be read does not keep the others from being judged.

use std::time::{Duration, Instant};

use anyhow::Result;
use guardproof_core::keys::{KeySnapshot, Question, Tier};
use guardproof_core::source::Spanned;
use guardproof_stores::{Store, StoreStatus, Stores, unreadable};

pub(super) struct Looks<'a> {
    pub tiers: Vec<Tier<'a>>,
    /// For each tier: its store, and what the first look showed of it unless that broke off.
    stores: Vec<(&'a dyn Store, Option<StoreStatus>)>,
    question: &'a Question,
    pub blind_spots: Vec<String>,
    pub caveats: Vec<String>,
}

impl<'a> Looks<'a> {
    pub async fn first(
        all: &'a Stores,
        names: &'a [Spanned<String>],
        question: &'a Question,
        timeout: Duration,
    ) -> Result<Self> {
        let (mut tiers, mut stores) = (Vec::new(), Vec::new());
        let (mut blind_spots, mut caveats) = (Vec::new(), Vec::new());
        for name in names.iter().map(|name| name.as_str()) {
            let (store, mut snapshot) =
                (all.get(name)?, KeySnapshot::new(question, Instant::now()));
            let status = store.scan(&mut snapshot, timeout).await;
            match &status {
                Ok(status) => caveats.extend(status.caveat.map(|it| format!("in `{name}`, {it}"))),
                Err(error) => {
                    blind_spots.push(format!("{} before the write: {error:#}", unreadable(name)))
                }
            }
            tiers.push(Tier { name, snapshot });
            stores.push((store, status.ok()));
        }
        Ok(Self { tiers, stores, question, blind_spots, caveats })
    }

    pub async fn second(&mut self, timeout: Duration) {
        for (Tier { name, snapshot }, (store, before)) in self.tiers.iter_mut().zip(&self.stores) {
            let Some(before) = before else { continue };
            let look = async {
                snapshot.begin_second_look();
                if self.question.presence_suffices() {
                    let answers =
                        store.presence(Box::new(snapshot.keys_to_check()), timeout).await?;
                    if let Some((present, status)) = answers {
                        snapshot.set_presence(&present);
                        return Ok(status);
                    }
                }
                store.scan(snapshot, timeout).await
            };
            self.blind_spots.push(match look.await.map(|after| after.loss_since(before)) {
                Ok(None) => {
                    snapshot.complete_second_look(Instant::now());
                    continue;
                }
                Ok(Some(loss)) => format!("the store `{name}` {loss}"),
                Err(error) => format!("{} after the write: {error:#}", unreadable(name)),
            });
        }
    }
}
