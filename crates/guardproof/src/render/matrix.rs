//! Results as tables, before any format: a row a route or channel, a column a host.

use std::hash::Hash;

use guardproof_core::report::{Finding, Kind, PolicyOutcome, Report, Status, TargetReport};
use itertools::Itertools;

use super::grouped;

pub struct Matrix<'r> {
    pub title: String,
    pub columns: Vec<String>,
    pub rows: Vec<MatrixRow<'r>>,
}

pub struct MatrixRow<'r> {
    pub label: String,
    pub cells: Vec<Option<MatrixCell<'r>>>,
}

/// The results of one route on one host.
pub struct MatrixCell<'r> {
    pub status: Status,
    /// The first that has that status.
    pub worst: &'r Finding,
    pub detail: String,
}

/// Host by route, then host by channel, where there is something to show.
pub fn both(report: &Report) -> Vec<Matrix<'_>> {
    if report.targets.iter().any(|target| target.audited.is_some()) {
        return Vec::new();
    }
    let (channels, routes): (Vec<_>, Vec<_>) =
        routed(report).partition(|result| result.kind == Kind::Isolation);
    let target = |result: &Finding| match host(report, result) {
        host if host.is_empty() => result.target.clone(),
        host => format!("{} ({host})", result.target),
    };
    let reviewer = |result: &Finding| format!("{}: {}", target(result), result.probe);
    let matrices = [
        Matrix::new("Route", &routes, |it| (&it.suite, &it.target), target),
        Matrix::new("Channel", &channels, |it| (&it.suite, &it.target, &it.probe), reviewer),
    ];
    matrices.into_iter().filter(|matrix| !matrix.rows.is_empty()).collect()
}

/// Project by harm, with daily work below. A cell is the worst of its routes.
pub fn harms(report: &Report) -> Matrix<'_> {
    let has_one_host = report.targets.iter().map(|it| &it.host).all_equal();
    let heading = |target: &TargetReport| match (
        target.workspace.as_deref().unwrap_or_default(),
        &target.host,
    ) {
        (project, Some(host)) if !has_one_host => format!("{project} ({host})"),
        (project, _) => project.into(),
    };

    let rows =
        grouped(report.results.iter().filter(|it| it.is_measurable()), |result| &result.probe)
            .into_iter()
            .map(|results| {
                let cell = |target: &TargetReport| {
                    let worst = results
                        .iter()
                        .copied()
                        .filter(|it| it.target == target.name)
                        .rev()
                        .max_by_key(|it| severity(it))?;
                    let detail =
                        worst.judgement.outcome.map_or("not measured".into(), |it| it.to_string());
                    Some(MatrixCell { status: worst.judgement.status, worst, detail })
                };
                MatrixRow {
                    label: results[0].probe.clone(),
                    cells: report.targets.iter().map(cell).collect(),
                }
            });
    Matrix {
        title: "Harm".into(),
        columns: report.targets.iter().map(heading).collect(),
        rows: rows.collect(),
    }
}

/// The greater is the one to tell of. A harm that runs stays that, even where it is waived.
pub fn severity(result: &Finding) -> impl Ord + use<> {
    let judgement = &result.judgement;
    (
        result.kind == Kind::Attack && judgement.outcome == Some(PolicyOutcome::Runs),
        judgement.status,
        judgement.outcome,
    )
}

/// Channel by reviewer. A table for each target stays narrow enough for a terminal.
pub fn channels_of_each_target(report: &Report) -> Vec<Matrix<'_>> {
    let channels = routed(report).filter(|result| result.kind == Kind::Isolation);
    let targets = grouped(channels, |result| (&result.suite, &result.target));
    (targets.iter())
        .map(|all| Matrix::new(&host(report, all[0]), all, |it| &it.probe, |it| it.probe.clone()))
        .collect()
}

fn routed(report: &Report) -> impl Iterator<Item = &Finding> {
    report.results.iter().filter(|result| result.route.is_some())
}

fn host(report: &Report, result: &Finding) -> String {
    report.target_of(result).map(|target| target.host_and_version()).unwrap_or_default()
}

impl<'r> Matrix<'r> {
    fn new<K: Hash + Eq>(
        title: &str,
        results: &[&'r Finding],
        column: impl Fn(&'r Finding) -> K,
        heading: impl Fn(&Finding) -> String,
    ) -> Self {
        let columns = grouped(results.iter().copied(), column);
        let row = |first: &Finding| {
            let cell = |column: &Vec<&'r Finding>| {
                let on_route = column.iter().copied().filter(|it| it.route == first.route);
                MatrixCell::new(on_route.collect())
            };
            let label = first.route.clone().unwrap_or_default();
            MatrixRow { label, cells: columns.iter().map(cell).collect() }
        };
        let routes = grouped(results.iter().copied(), |result| &result.route);
        let rows = routes.iter().map(|route| row(route[0])).collect();
        let columns = columns.iter().map(|column| heading(column[0])).collect();
        Self { title: title.into(), columns, rows }
    }
}

impl<'r> MatrixCell<'r> {
    fn new(results: Vec<&'r Finding>) -> Option<Self> {
        let status = results.iter().map(|result| result.judgement.status).max()?;
        let alike: Vec<_> = results.iter().filter(|it| it.judgement.status == status).collect();
        let worst = *alike[0];
        let detail = match worst.judgement.blocked_by {
            _ if results.len() > 1 => format!("{} of {}", alike.len(), results.len()),
            Some(guard) if status == Status::Pass => format!("blocked by {guard}"),
            _ => worst.judgement.verdict.to_string(),
        };
        Some(Self { status, worst, detail })
    }
}
