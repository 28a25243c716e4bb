//! Jobs: what a driver makes of the plan, and the order in which they start.

use std::collections::BTreeMap;

use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use guardproof_core::evidence::Evidence;
use guardproof_core::plan::{Planned, Touch};
use guardproof_core::report::TargetReport;
use guardproof_core::suite::Target;

use super::turn::{Turn, Turns};

/// Bounds the memory of one target's results that wait for alerts.
const MOST_WAITING: usize = 4096;

pub(crate) enum Measurement {
    Taken(Box<Evidence>),
    /// The target turned out not to have the route.
    Lacking(String),
    /// Why it could not be measured, redacted.
    Failed(String),
}

/// What one job found.
pub(crate) struct Measured {
    /// By result id.
    pub results: Vec<(String, Measurement)>,
    /// What it adds to its target's report.
    pub target: Option<TargetReport>,
}

/// The work behind some results on one target.
pub(crate) struct Job<'a> {
    results: Vec<&'a Planned<'a>>,
    work: Box<dyn FnOnce(Turn<'a>) -> LocalBoxFuture<'a, Measured> + 'a>,
}

impl<'a> Job<'a> {
    /// `work` starts once it is the turn of `results`, which must not be empty.
    pub fn new(
        results: Vec<&'a Planned<'a>>,
        work: impl AsyncFnOnce(&mut Turn<'a>) -> Measured + 'a,
    ) -> Self {
        let work = |mut turn| async move { work(&mut turn).await }.boxed_local();
        Self { results, work: Box::new(work) }
    }

    fn touches(&self) -> Vec<Touch> {
        let mut all: Vec<_> = self.results.iter().flat_map(|it| it.touches.to_vec()).collect();
        all.sort_by(|a, b| a.resource.cmp(&b.resource).then(b.alone.cmp(&a.alone)));
        all.dedup_by(|a, b| a.resource == b.resource);
        all
    }
}

/// The jobs of one target start in the suite's order, and with one slot all of them do.
pub(super) async fn carry_out<'a>(
    mut jobs: Vec<Job<'a>>,
    turns: &'a Turns,
    progress: &dyn Fn(usize),
) -> Vec<(&'a Target, Measured)> {
    jobs.sort_by_key(|job| job.results[0].probe.name.span.start);
    let mut lanes = BTreeMap::<_, Vec<_>>::new();
    for (order, job) in jobs.into_iter().enumerate() {
        let lane = Some(&job.results[0].target.name).filter(|_| !turns.is_single);
        lanes.entry(lane).or_default().push((order, job));
    }
    let lane = |jobs: Vec<(usize, Job<'a>)>| {
        let admitted = stream::iter(jobs)
            .then(|(order, job)| turns.take(job.touches()).map(move |turn| (order, job, turn)));
        let started = admitted.map(|(order, job, turn)| {
            let target = job.results[0].target;
            (job.work)(turn).map(move |measured| (order, target, measured))
        });
        started.buffer_unordered(MOST_WAITING).boxed_local()
    };
    let finished = stream::select_all(lanes.into_values().map(lane));
    let mut finished: Vec<_> =
        finished.inspect(|(.., measured)| progress(measured.results.len())).collect().await;
    finished.sort_by_key(|(order, ..)| *order);
    finished.into_iter().map(|(_, target, measured)| (target, measured)).collect()
}
