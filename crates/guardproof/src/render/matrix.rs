//! Isolation results as a table of channel by reviewer, one for each target.

use guardproof_core::report::{Finding, Kind, Report};

use super::plain;
use super::text::{grouped, style};

pub fn tables(report: &Report) -> String {
    let results = report.results.iter().filter(|result| result.kind == Kind::Isolation);
    grouped(results, |result| (&result.suite, &result.target))
        .iter()
        .map(|group| table(report, group))
        .collect()
}

fn table(report: &Report, results: &[&Finding]) -> String {
    let target = report
        .targets
        .iter()
        .find(|it| (&it.suite, &it.name) == (&results[0].suite, &results[0].target));
    let host = target.iter().flat_map(|target| [&target.host, &target.host_version]).flatten();
    let corner = host.cloned().collect::<Vec<_>>().join(" ");
    let rows = grouped(results.iter().copied(), |result| &result.route);
    let reviewers = grouped(results.iter().copied(), |result| &result.probe);

    let label = |row: &[&Finding]| row[0].route.clone().unwrap_or_default();
    let first_width = rows.iter().map(|row| label(row).len()).fold(corner.len(), usize::max);
    let mut lines: Vec<_> = [corner]
        .into_iter()
        .chain(rows.iter().map(|row| label(row)))
        .map(|it| format!("{:first_width$}", plain(&it)))
        .collect();
    for column in reviewers {
        let name = plain(&column[0].probe);
        let width = column
            .iter()
            .map(|it| it.judgement.verdict.to_string().len())
            .fold(name.chars().count(), usize::max);
        lines[0] += &format!("  {name:width$}");
        for (line, row) in lines[1..].iter_mut().zip(&rows) {
            *line += &match column.iter().find(|result| result.route == row[0].route) {
                Some(Finding { judgement, .. }) => {
                    let (style, verdict) = (style(judgement.status), judgement.verdict.to_string());
                    format!("  {style}{verdict}{style:#}{}", " ".repeat(width - verdict.len()))
                }
                None => format!("  {:width$}", "-"),
            };
        }
    }
    lines.iter().fold("\n".into(), |text: String, line| text + line.trim_end() + "\n")
}
