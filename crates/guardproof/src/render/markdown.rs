//! Markdown, for a job summary or a comment.

use std::cmp::Reverse;

use anyhow::Result;
use guardproof_core::report::{Report, Status};
use guardproof_core::wording::{count, framed};
use guardproof_engine::StoredRun;
use itertools::Itertools;

use super::entries::{self, ReportEntry};
use super::matrix::{self, Matrix, MatrixRow};
use super::overview::{self, FirstStep};
use super::{check, grouped, plain};

/// GitHub drops a job summary of more than 1 MiB.
const LONGEST: usize = 1_000_000;

pub fn render(run: &StoredRun) -> Result<String> {
    let report = &run.report;
    let mut blocks = vec![
        format!("## guardproof: {}\n", badge(report.status())),
        format!("{}\n", escape(&entries::summary(report))),
    ];
    blocks.push(verdicts(report));
    let steps = overview::first_steps(report);
    let step = |(number, it): (usize, &FirstStep)| {
        format!("{number}. {}. {}\n", escape(&it.problem), escape(&it.remedy))
    };
    blocks.extend(section("Do first", (1..).zip(&steps).map(step).collect()));
    blocks.extend(section("Not tried or not measured", list(&overview::not_tried(report))));
    blocks.extend(section("Project by requirement", requirements(&overview::requirements(report))));
    blocks.push("<details><summary>Each problem, by route</summary>\n".into());
    for target in &report.targets {
        let notes = target.notes.iter().map(|note| format!("  - {}\n", escape(note)));
        let notes = String::from_iter(notes);
        blocks.push(format!("- {}\n{notes}", escape(&entries::target(target))));
    }
    if report.targets.iter().any(|target| target.checked.is_some()) {
        let line = |group: Vec<_>| {
            format!("- {} {}\n", badge(report.status_of(group[0])), escape(&check::entry(&group)))
        };
        blocks.push(entries::causes(report).into_iter().map(line).collect());
    } else {
        blocks.extend(entries::problems(report).iter().map(entry));
    }
    blocks.extend(matrix::both(report).iter().map(table));
    blocks.push("</details>\n".into());
    let waivers = entries::unused_waivers(report);
    blocks.extend(waivers.iter().map(|it| format!("{} {}\n", badge(Status::Warn), escape(it))));
    blocks.extend(folded("Passed", &entries::passes(report)));
    blocks.extend(folded("Skipped", &entries::skips(report)));
    blocks.extend(folded("To read", &entries::sample(report)));

    let mut text = String::new();
    for block in blocks {
        if text.len() + block.len() > LONGEST {
            return Ok(
                text + "</details>\n\n**The rest is left out, to fit a job summary.** The other formats have it all.\n"
            );
        }
        text = text + &block + "\n";
    }
    Ok(text)
}

fn section(title: &str, body: String) -> Option<String> {
    (!body.is_empty()).then(|| format!("### {title}\n\n{body}"))
}

fn row(cells: impl IntoIterator<Item = String>) -> String {
    format!("| {} |\n", cells.into_iter().join(" | "))
}

fn verdicts(report: &Report) -> String {
    let rows = overview::verdicts(report)
        .into_iter()
        .map(|it| row([escape(&it.name), badge(it.status), escape(&it.tally)]));
    framed("| Project | Verdict | Tally |\n|---|---|---|\n", &String::from_iter(rows), "")
}

/// With many projects, a requirement names those that fall short in place of a cell for each.
fn requirements(matrix: &Matrix) -> String {
    const MOST_NAMED: usize = 4;
    const MOST_ROWS: usize = 200;
    let line = |it: &MatrixRow| {
        let cells = it
            .cells
            .iter()
            .zip(&matrix.columns)
            .filter_map(|(cell, name)| Some((cell.as_ref()?, name)));
        let cells = cells.sorted_by_key(|(cell, _)| Reverse(cell.status)).collect_vec();
        let mut groups =
            grouped(&cells, |(cell, _)| (cell.status, &cell.detail)).into_iter().map(|group| {
                let (cell, mut names) = (group[0].0, group.iter().map(|(_, name)| escape(name)));
                let is_named = cell.status != Status::Pass && group.len() <= MOST_NAMED;
                let which = if is_named { names.join(", ") } else { count(group.len(), "project") };
                format!("{} {}: {which}", badge(cell.status), cell.detail)
            });
        row([escape(&it.label), groups.join("<br>")])
    };
    match matrix.rows.len() {
        0 => String::new(),
        many if many > MOST_ROWS => format!("There are {many}. The HTML report has each.\n"),
        _ if matrix.columns.len() <= overview::MOST_IN_WORDS => table(matrix),
        _ => {
            "| Requirement | Projects |\n|---|---|\n".to_owned()
                + &String::from_iter(matrix.rows.iter().map(line))
        }
    }
}

fn badge(status: Status) -> String {
    let mark = match status {
        Status::Pass => '✅',
        Status::Warn => '🟡',
        Status::Open => '❔',
        Status::Fail => '❌',
    };
    format!("{mark} {}", status.to_string().to_uppercase())
}

fn entry(entry: &ReportEntry) -> String {
    let (status, verdict) = (badge(entry.judgement.status), entry.judgement.verdict);
    let mut text = format!("### {status} {} (`{verdict}`)\n\n", escape(&entry.title));
    text += &list(&[&entry.accounts[..], &entry.details].concat());
    if !entry.diff.is_empty() {
        let lines: Vec<_> = entry.diff.iter().map(|line| entities(&plain(line))).collect();
        text += &format!("\n<pre lang=\"diff\">\n{}\n</pre>\n", lines.join("\n"));
    }
    text
}

fn table(matrix: &Matrix) -> String {
    let heading = [&matrix.title].into_iter().chain(&matrix.columns).map(|name| escape(name));
    let mut text = row(heading) + &row(vec!["---".into(); matrix.columns.len() + 1]);
    for MatrixRow { label, cells } in &matrix.rows {
        let cells = cells.iter().map(|cell| match cell {
            Some(cell) => format!("{} {}", badge(cell.status), escape(&cell.detail)),
            None => "–".into(),
        });
        text += &row([escape(label)].into_iter().chain(cells));
    }
    text
}

fn folded(title: &str, lines: &[String]) -> Option<String> {
    lines.first()?;
    Some(format!("<details><summary>{title}</summary>\n\n{}\n</details>\n", list(lines)))
}

fn list(lines: &[String]) -> String {
    lines.iter().map(|line| format!("- {}\n", escape(line))).collect()
}

fn entities(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Text that makes no tag, link, mention, image, cell, formula or emphasis, wherever it stands in a line.
fn escape(text: &str) -> String {
    let letters: Vec<_> = entities(plain(text).trim()).chars().collect();
    let is_word = |at: Option<usize>| {
        at.and_then(|at| letters.get(at)).is_some_and(|it| it.is_alphanumeric())
    };
    let first_mark = letters.iter().position(|letter| !letter.is_ascii_digit());
    let mut escaped = String::new();
    for (at, letter) in letters.iter().enumerate() {
        let is_special = match letter {
            '\\' | '`' | '*' | '[' | ']' | '|' | '~' | '$' | '#' => true,
            '_' => !(is_word(at.checked_sub(1)) && is_word(Some(at + 1))),
            ':' => letters.get(at + 1) == Some(&'/'),
            '-' | '+' | '.' | ')' => first_mark == Some(at),
            _ => false,
        };
        escaped.extend(is_special.then_some('\\'));
        escaped.push(*letter);
        // GitHub makes a mention, a reference or a link of these even after a backslash.
        let starts_link = matches!(letter, '@' | '#') && is_word(Some(at + 1))
            || *letter == '.' && escaped.ends_with("www.");
        escaped += if starts_link { "&#8203;" } else { "" };
    }
    escaped
}
