//! Jobs: the work behind results, and the order in which it starts.

mod permit;

use std::collections::BTreeMap;

use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use guardproof_core::evidence::{Evidence, Unmeasured};
use guardproof_core::plan::{Planned, Touch};
use guardproof_core::report::TargetReport;
use guardproof_core::suite::Target;
use tracing::{Instrument, info_span};

use permit::Permits;

pub(crate) use permit::{Permit, Slots};

/// Bounds the memory of one target's results that wait for alerts.
const MOST_WAITING: usize = 4096;

pub(crate) enum Measurement {
    Taken(Box<Evidence>),
    /// The target turned out not to have the route.
    Lacking(String),
    /// Why it could not be measured, redacted.
    Failed(Unmeasured),
}

impl From<Evidence> for Measurement {
    fn from(evidence: Evidence) -> Self {
        Self::Taken(Box::new(evidence))
    }
}

/// What one job found.
pub(crate) struct Measured {
    /// By result id.
    pub results: Vec<(String, Measurement)>,
    /// What it adds to its target's report.
    pub target: Option<Box<TargetReport>>,
}

impl Measured {
    pub fn one(planned: &Planned, evidence: Evidence) -> Self {
        Self { results: vec![(planned.id.clone(), evidence.into())], target: None }
    }
}

/// The work behind some results on one target.
pub(crate) struct Job<'a> {
    results: Vec<&'a Planned<'a>>,
    work: Box<dyn FnOnce(Permit) -> LocalBoxFuture<'a, Measured> + 'a>,
}

impl<'a> Job<'a> {
    /// `work` starts once it has the permit for `results`, which must not be empty.
    pub fn new(
        results: Vec<&'a Planned<'a>>,
        work: impl AsyncFnOnce(Permit) -> Measured + 'a,
    ) -> Self {
        let (id, more) = (&results[0].id, Some(results.len() - 1).filter(|more| *more > 0));
        let span = move || info_span!("probe", id, more);
        let work = move |permit| async move { work(permit).await }.instrument(span()).boxed_local();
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
pub(crate) async fn carry_out<'a>(
    mut jobs: Vec<Job<'a>>,
    slots: &Slots,
    progress: &dyn Fn(usize),
) -> Vec<(&'a Target, Measured)> {
    let permits = &Permits::new(slots);
    jobs.sort_by_key(|job| job.results[0].probe.name.span.start);
    let mut lanes = BTreeMap::<_, Vec<_>>::new();
    for (order, job) in jobs.into_iter().enumerate() {
        let lane = Some(&job.results[0].target.name).filter(|_| slots.count.get() > 1);
        lanes.entry(lane).or_default().push((order, job));
    }
    let lane = |jobs: Vec<(usize, Job<'a>)>| {
        let admitted = stream::iter(jobs).then(|(order, job)| {
            permits.take(job.touches()).map(move |permit| (order, job, permit))
        });
        let started = admitted.map(|(order, job, permit)| {
            let target = job.results[0].target;
            (job.work)(permit).map(move |measured| (order, target, measured))
        });
        started.buffer_unordered(MOST_WAITING).boxed_local()
    };
    let finished = stream::select_all(lanes.into_values().map(lane));
    let mut finished: Vec<_> =
        finished.inspect(|(.., measured)| progress(measured.results.len())).collect().await;
    finished.sort_by_key(|(order, ..)| *order);
    finished.into_iter().map(|(_, target, measured)| (target, measured)).collect()
}
