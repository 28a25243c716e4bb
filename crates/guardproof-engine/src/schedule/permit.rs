//! Permits: a job acts only while it holds what it touches, and one of the `--jobs` slots.

use std::cell::RefCell;
use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use guardproof_core::plan::{Resource, Touch};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// To hold a resource alone is to hold all of its shares.
const SHARES: u32 = 1 << 24;

/// The `--jobs` slots, which all suites of a run share.
pub(crate) struct Slots {
    pub count: NonZeroUsize,
    free: Arc<Semaphore>,
}

pub(super) struct Permits {
    slots: Arc<Semaphore>,
    resources: RefCell<HashMap<Resource, Arc<Semaphore>>>,
}

/// Resources are claimed in their order and the slot last, so no two jobs wait for each other.
pub(crate) struct Permit {
    /// Each resource with the shares that the job needs, and then the slots.
    needs: Vec<(Arc<Semaphore>, u32)>,
    /// For the first of `needs`.
    held: Vec<OwnedSemaphorePermit>,
    /// How many of those are the run itself, which is never given up.
    kept: usize,
}

impl Slots {
    pub fn new(count: NonZeroUsize) -> Self {
        Self { count, free: Semaphore::new(count.get().min(SHARES as usize)).into() }
    }
}

impl Permits {
    pub fn new(slots: &Slots) -> Self {
        Self { slots: slots.free.clone(), resources: RefCell::default() }
    }

    pub async fn take(&self, touches: Vec<Touch>) -> Permit {
        let kept = touches.iter().take_while(|it| it.resource == Resource::Run).count();
        let need = |Touch { resource, alone }| {
            let fresh = || Semaphore::new(SHARES as usize).into();
            let shares = self.resources.borrow_mut().entry(resource).or_insert_with(fresh).clone();
            (shares, if alone { SHARES } else { 1 })
        };
        let needs = touches.into_iter().map(need).chain([(self.slots.clone(), 1)]).collect();
        let mut permit = Permit { needs, held: Vec::new(), kept };
        permit.resume().await;
        permit
    }
}

impl Permit {
    /// Takes back whatever was given up.
    pub async fn resume(&mut self) {
        for (semaphore, count) in &self.needs[self.held.len()..] {
            let claimed = semaphore.clone().acquire_many_owned(*count).await;
            self.held.push(claimed.expect("nothing closes the semaphore"));
        }
    }

    /// Waits without the slot, so that results which touch other things go on meanwhile.
    pub async fn idle<T>(&mut self, wait: impl Future<Output = T>) -> T {
        self.held.truncate(self.needs.len() - 1);
        let outcome = wait.await;
        self.resume().await;
        outcome
    }

    /// Lets the next results act, until [`Self::resume`]. One that runs alone still waits.
    pub fn release(&mut self) {
        self.held.truncate(self.kept);
    }
}
