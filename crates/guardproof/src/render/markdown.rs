//! Markdown, for a job summary or a comment.

use anyhow::Result;
use guardproof_core::report::Status;
use guardproof_engine::StoredRun;

use super::entries::{self, ReportEntry};
use super::matrix::{self, Matrix};
use super::plain;

/// GitHub drops a job summary of more than 1 MiB.
const LONGEST: usize = 1_000_000;

pub fn render(run: &StoredRun) -> Result<String> {
    let report = &run.report;
    let mut blocks = vec![
        format!("## guardproof: {}\n", badge(report.status())),
        format!("{}\n", escape(&entries::summary(report))),
    ];
    for target in &report.targets {
        let notes = target.notes.iter().map(|note| format!("  - {}\n", escape(note)));
        let notes = String::from_iter(notes);
        blocks.push(format!("- {}\n{notes}", escape(&entries::target(target))));
    }
    blocks.extend(entries::problems(report).iter().map(entry));
    let waivers = entries::unused_waivers(report);
    blocks.extend(waivers.iter().map(|it| format!("{} {}\n", badge(Status::Warn), escape(it))));
    blocks.extend(matrix::both(report).iter().map(table));
    blocks.extend(folded("Passed", &entries::passes(report)));
    blocks.extend(folded("Skipped", &entries::skips(report)));
    blocks.extend(folded("To read", &entries::sample(report)));

    let mut text = String::new();
    for block in blocks {
        if text.len() + block.len() > LONGEST {
            return Ok(
                text + "**The rest is left out, to fit a job summary.** The other formats have it all.\n"
            );
        }
        text = text + &block + "\n";
    }
    Ok(text)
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
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let heading = [&matrix.title].into_iter().chain(&matrix.columns).map(|name| escape(name));
    let mut text = line(heading.collect()) + &line(vec!["---".into(); matrix.columns.len() + 1]);
    for row in &matrix.rows {
        let cells = row.cells.iter().map(|cell| match cell {
            Some(cell) => format!("{} {}", badge(cell.status), escape(&cell.detail)),
            None => "–".into(),
        });
        text += &line([escape(&row.label)].into_iter().chain(cells).collect());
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

/// Text that makes no tag, link, image, cell, formula or emphasis, wherever it stands in a line.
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
    }
    escaped
}
