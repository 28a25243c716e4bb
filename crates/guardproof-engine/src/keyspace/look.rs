//! The two looks at every tier. A tier that cannot be read does not keep the others from being judged.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use anyhow::Result;
use guardproof_core::keys::{Churn, EarlyKeys, KeyNames, KeySnapshot, Question, Tier};
use guardproof_core::source::Spanned;
use guardproof_stores::{Store, StoreStatus, Stores, unreadable};

/// How long a store is watched with no write, to see which keys go by themselves.
const IDLE_WATCH: Duration = Duration::from_millis(1200);
const IDLE_ROUND: RangeInclusive<Duration> = Duration::from_millis(50)..=Duration::from_millis(400);

/// A look at each tier before the setup. One that fails shows nothing to be old.
pub(super) async fn early(
    all: &Stores,
    names: &[Spanned<String>],
    timeout: Duration,
) -> Result<Vec<EarlyKeys>> {
    let mut looks = Vec::new();
    for name in names {
        let mut keys = EarlyKeys::default();
        // The setup may be what makes the store, and the first look says if it stays unreadable.
        let _ = all.get(name)?.scan(&mut keys, timeout).await;
        looks.push(keys);
    }
    Ok(looks)
}

pub(super) struct Looks<'a> {
    pub tiers: Vec<Tier<'a>>,
    /// For each tier: its store, and what the first look showed of it unless that broke off.
    stores: Vec<(&'a dyn Store, Option<StoreStatus>)>,
    question: &'a Question,
    started: Instant,
    pub blind_spots: Vec<String>,
    pub caveats: Vec<String>,
}

impl<'a> Looks<'a> {
    pub async fn first(
        all: &'a Stores,
        names: &'a [Spanned<String>],
        question: &'a Question,
        early: Vec<EarlyKeys>,
        timeout: Duration,
    ) -> Result<Self> {
        let (mut tiers, mut stores) = (Vec::new(), Vec::new());
        let (mut blind_spots, mut caveats) = (Vec::new(), Vec::new());
        let (started, mut early) = (Instant::now(), early.into_iter());
        for name in names.iter().map(|name| name.as_str()) {
            let (store, mut snapshot) =
                (all.get(name)?, KeySnapshot::new(question, Instant::now()));
            let status = store.scan(&mut snapshot, timeout).await;
            early.next().iter().for_each(|early| snapshot.compare_with(early));
            match &status {
                Ok(status) => caveats.extend(status.caveat.map(|it| format!("in `{name}`, {it}"))),
                Err(error) => {
                    blind_spots.push(format!("{} before the write: {error:#}", unreadable(name)))
                }
            }
            tiers.push(Tier { name, snapshot });
            stores.push((store, status.ok()));
        }
        Ok(Self { tiers, stores, question, started, blind_spots, caveats })
    }

    pub async fn second(&mut self, timeout: Duration) {
        for (Tier { name, snapshot }, (store, before)) in self.tiers.iter_mut().zip(&self.stores) {
            let Some(before) = before else { continue };
            let look = async {
                snapshot.begin_second_look(Instant::now());
                if self.question.presence_suffices() {
                    let answers =
                        store.presence(Box::new(snapshot.keys_to_check()), before, timeout).await?;
                    if let Some((present, status)) = answers {
                        snapshot.set_presence(&present, Instant::now());
                        return Ok(status);
                    }
                }
                store.scan(snapshot, timeout).await
            };
            self.blind_spots.push(match look.await.map(|after| after.loss_since(before)) {
                Ok(None) => {
                    snapshot.complete_second_look(Instant::now());
                    if !before.hides_evictions {
                        continue;
                    }
                    let why = "and the account may not ask: allow it `+info`";
                    format!("the store `{name}` may have evicted keys meanwhile, {why}")
                }
                Ok(Some(loss)) => format!("the store `{name}` {loss}"),
                Err(error) => format!("{} after the write: {error:#}", unreadable(name)),
            });
        }
    }

    /// The control of the audit: takes the blame off the write for keys that go without one too.
    pub async fn watch_idle(&mut self, names: &KeyNames<'_>, timeout: Duration) {
        let span = self.started.elapsed();
        let idle = Question { audit: self.question.audit, ..Question::default() };
        for (Tier { snapshot, .. }, (store, before)) in self.tiers.iter_mut().zip(&self.stores) {
            let is_quiet = before.as_ref().is_some_and(|it| it.unchanged_for >= IDLE_WATCH / 2);
            if is_quiet || !snapshot.has_losses() {
                continue;
            }
            let (mut churn, mut rounds, began) = (Churn::default(), 1, Instant::now());
            while began.elapsed() < IDLE_WATCH && !churn.explains(snapshot, names, rounds) {
                let (started, pause) =
                    (Instant::now(), span.clamp(*IDLE_ROUND.start(), *IDLE_ROUND.end()));
                let Ok(round) = idle_round(*store, &idle, pause, timeout).await else { break };
                churn.add(&round, names);
                rounds = span.div_duration_f64(started.elapsed()).ceil() as usize;
            }
            churn.excuse(snapshot, names, rounds);
        }
    }
}

async fn idle_round<'q>(
    store: &dyn Store,
    idle: &'q Question,
    pause: Duration,
    timeout: Duration,
) -> Result<KeySnapshot<'q>> {
    let mut round = KeySnapshot::new(idle, Instant::now());
    store.scan(&mut round, timeout).await?;
    tokio::time::sleep(pause).await;
    round.begin_second_look(Instant::now());
    store.scan(&mut round, timeout).await?;
    round.complete_second_look(Instant::now());
    Ok(round)
}
