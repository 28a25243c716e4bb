//! The report for a person: failures first, and one entry for results that share a cause.

use std::io::IsTerminal;

use anstyle::{AnsiColor, Style};
use guardproof_core::report::{Report, Status};
use guardproof_engine::StoredRun;
use textwrap::core::display_width;

use super::entries::{self, ReportEntry};
use super::matrix::{self, Matrix};
use super::plain;

pub const INDENT: &str = "      ";

pub fn run(run: &StoredRun) -> String {
    match run.invocation.words.first().map(String::as_str) {
        Some("try") => super::audit::one_action(run),
        Some("audit") => super::audit::report(&run.report),
        _ => report(&run.report),
    }
}

fn report(report: &Report) -> String {
    if report.targets.iter().any(|target| target.checked.is_some()) {
        return super::check::report(report);
    }
    let mut text = String::new();
    for target in &report.targets {
        text += &line("", &entries::target(target));
        text.extend(target.notes.iter().map(|note| line("note  ", note)));
    }
    text.extend(matrix::channels_of_each_target(report).iter().filter_map(table));
    text.extend(entries::problems(report).iter().map(entry));
    for waiver in entries::unused_waivers(report) {
        text += &format!("\n{}", line(&label(Status::Warn), &waiver));
    }
    let passes = entries::passes(report);
    text += if passes.is_empty() { "" } else { "\n" };
    text.extend(passes.iter().map(|pass| line(&label(Status::Pass), pass)));
    text.extend(entries::skips(report).iter().map(|skip| line("skip  ", skip)));
    text.extend(entries::sample(report).iter().map(|drawn| line("read  ", drawn)));
    text + "\n" + &line("", &entries::summary(report))
}

fn entry(entry: &ReportEntry) -> String {
    let title = format!("{} ({})", entry.title, entry.judgement.verdict);
    let mut text = format!("\n{}", line(&label(entry.judgement.status), &title));
    text.extend(entry.accounts.iter().map(|account| line(INDENT, account)));
    // A diff is not wrapped, since its spaces matter.
    text.extend(entry.diff.iter().map(|line| format!("{INDENT}  {}\n", plain(line))));
    text.extend(entry.details.iter().map(|detail| line(INDENT, detail)));
    text
}

/// `None` if the terminal is too narrow for it. The entries say the same.
pub(super) fn table(matrix: &Matrix) -> Option<String> {
    let heading = [&matrix.title].into_iter().chain(&matrix.columns).map(|name| plain(name));
    let mut rows: Vec<Vec<_>> = vec![heading.collect()];
    for row in &matrix.rows {
        let cells = row.cells.iter().map(|cell| match cell {
            Some(cell) => {
                let style = style(cell.status);
                let judgement = &cell.worst.judgement;
                let word =
                    judgement.outcome.map_or(judgement.verdict.to_string(), |it| it.to_string());
                format!("{style}{word}{style:#}")
            }
            None => "-".into(),
        });
        rows.push([plain(&row.label)].into_iter().chain(cells).collect());
    }
    let widest = |column: usize| rows.iter().map(|row| display_width(&row[column])).max();
    let widths: Vec<_> = (0..rows[0].len()).filter_map(widest).collect();
    let padded = |(cell, width): (&String, &usize)| {
        format!("{cell}{}", " ".repeat(width + 2 - display_width(cell)))
    };
    let lines = rows.iter().map(|row| row.iter().zip(&widths).map(padded).collect::<String>());
    let text = lines.fold("\n".into(), |text: String, line| text + line.trim_end() + "\n");
    text.lines().all(|line| display_width(line) <= width()).then_some(text)
}

pub(super) fn style(status: Status) -> Style {
    let colour = match status {
        Status::Pass => AnsiColor::Green,
        Status::Warn => AnsiColor::Yellow,
        Status::Open => AnsiColor::Magenta,
        Status::Fail => AnsiColor::Red,
    };
    Style::new().bold().fg_color(Some(colour.into()))
}

/// As wide as [`INDENT`].
pub fn label(status: Status) -> String {
    let style = style(status);
    format!("{style}{}{style:#}  ", status.to_string().to_uppercase())
}

/// Lines are wrapped only on a terminal, so that a log can be searched.
fn width() -> usize {
    if std::io::stdout().is_terminal() { textwrap::termwidth() } else { usize::MAX }
}

/// `text`, made plain and wrapped, after `start`.
pub fn line(start: &str, text: &str) -> String {
    let hanging = " ".repeat(display_width(start) + 2);
    let options = textwrap::Options::new(width())
        .initial_indent(start)
        .subsequent_indent(&hanging)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&plain(text), options) + "\n"
}
