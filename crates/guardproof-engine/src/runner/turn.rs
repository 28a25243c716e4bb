//! Turns: a job acts only while it holds what it touches, and one of the `--jobs` slots.

use std::cell::RefCell;
use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use guardproof_core::plan::{Resource, Touch};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// To hold a resource alone is to hold all of its shares.
const SHARES: u32 = 1 << 24;

pub(super) struct Turns {
    pub is_single: bool,
    slots: Arc<Semaphore>,
    resources: RefCell<HashMap<Resource, Arc<Semaphore>>>,
}

/// Resources are claimed in their order and the slot last, so no two turns wait for each other.
pub(crate) struct Turn<'a> {
    turns: &'a Turns,
    touches: Vec<Touch>,
    /// For the first of `touches`.
    held: Vec<OwnedSemaphorePermit>,
    slot: Option<OwnedSemaphorePermit>,
}

impl Turns {
    pub fn new(jobs: NonZeroUsize) -> Self {
        let slots = Semaphore::new(jobs.get().min(SHARES as usize)).into();
        Self { is_single: jobs.get() == 1, slots, resources: RefCell::default() }
    }

    pub async fn take(&self, touches: Vec<Touch>) -> Turn<'_> {
        let mut turn = Turn { turns: self, touches, held: Vec::new(), slot: None };
        turn.resume().await;
        turn
    }

    fn shares_of(&self, resource: &Resource) -> Arc<Semaphore> {
        let fresh = || Semaphore::new(SHARES as usize).into();
        self.resources.borrow_mut().entry(resource.clone()).or_insert_with(fresh).clone()
    }
}

impl Turn<'_> {
    /// Takes back whatever was given up.
    pub async fn resume(&mut self) {
        for touch in &self.touches[self.held.len()..] {
            let shares = if touch.alone { SHARES } else { 1 };
            self.held.push(claim(self.turns.shares_of(&touch.resource), shares).await);
        }
        if self.slot.is_none() {
            self.slot = Some(claim(self.turns.slots.clone(), 1).await);
        }
    }

    /// Waits without the slot, so that results which touch other things go on meanwhile.
    pub async fn idle<T>(&mut self, wait: impl Future<Output = T>) -> T {
        self.slot = None;
        let outcome = wait.await;
        self.resume().await;
        outcome
    }

    /// Lets the next results act, until [`Self::resume`]. One that runs alone still waits.
    pub fn stand_aside(&mut self) {
        self.slot = None;
        self.held
            .truncate(self.touches.iter().take_while(|it| it.resource == Resource::Run).count());
    }
}

async fn claim(semaphore: Arc<Semaphore>, count: u32) -> OwnedSemaphorePermit {
    semaphore.acquire_many_owned(count).await.expect("nothing closes the semaphore")
}
