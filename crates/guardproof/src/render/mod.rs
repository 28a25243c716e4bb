//! A module a format.

mod check;
mod entries;
pub mod error;
pub mod evidence;
mod html;
mod json;
mod junit;
mod markdown;
mod matrix;
mod sample;
mod sarif;
pub mod text;

use std::collections::HashMap;
use std::fs;
use std::hash::Hash;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result};
use clap::ValueEnum;
use guardproof_core::source::Location;
use guardproof_engine::StoredRun;
use serde::Serialize;

pub use check::ACCEPTED;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum OutputFormat {
    Text,
    Json,
}

/// Renders a run. The flag is `--strict`.
type Render = fn(&StoredRun, bool) -> Result<String>;

const KINDS: &[(&str, Render)] = &[
    ("json", json::render),
    ("junit", junit::render),
    ("sarif", sarif::render),
    ("markdown", markdown::render),
    ("html", html::render),
];

/// One `--report KIND=PATH`.
#[derive(Clone)]
pub struct ReportFile {
    render: Render,
    pub path: PathBuf,
}

impl ReportFile {
    pub fn help() -> String {
        format!("Also write a report; may be repeated. KIND is one of {}", Self::kinds())
    }

    fn kinds() -> String {
        KINDS.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
    }

    /// Writes in place: a failure must not leave an earlier run's report to pass for this one's.
    pub fn write(&self, run: &StoredRun, strict: bool) -> Result<()> {
        let write = || {
            self.path.parent().map(fs::create_dir_all).transpose()?;
            anyhow::Ok(fs::write(&self.path, (self.render)(run, strict)?)?)
        };
        write().with_context(|| format!("cannot write the report {}", self.path.display()))
    }
}

impl FromStr for ReportFile {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, path) = (text.split_once('='))
            .filter(|(_, path)| !path.is_empty())
            .ok_or("give KIND=PATH, such as junit=report.xml")?;
        let (_, render) = (KINDS.iter().find(|(name, _)| *name == kind))
            .ok_or_else(|| format!("unknown kind `{kind}`: expected one of {}", Self::kinds()))?;
        Ok(Self { render: *render, path: path.into() })
    }
}

/// Prints a value in the chosen format.
pub fn print<T: Serialize>(
    format: OutputFormat,
    value: &T,
    as_text: impl Fn(&T) -> String,
) -> Result<()> {
    match format {
        OutputFormat::Text => print_text(&as_text(value)),
        OutputFormat::Json => write_out(std::io::stdout().lock(), &json::pretty(value)?),
    }
}

/// Prints to standard output, in colour only where that is wanted.
pub fn print_text(text: &str) -> Result<()> {
    write_out(anstream::stdout().lock(), text)
}

/// A reader that has gone, as `head` does, is no error.
fn write_out(mut out: impl Write, text: &str) -> Result<()> {
    match out.write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot print the results"),
    }
}

/// Tells the user something on standard error, if anybody is there.
pub fn notice(text: &str) {
    let _ = writeln!(anstream::stderr(), "{}", plain(text));
}

/// Text from a suite or a target, with nothing in it that a terminal would act on.
pub fn plain(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if is_active(letter) {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown
}

/// As [`plain`], but lines stay lines.
fn plain_lines(text: &str) -> String {
    text.lines().map(plain).collect::<Vec<_>>().join("\n")
}

/// Controls, what breaks or reorders a line, and what XML forbids.
fn is_active(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

fn place(location: &Location) -> String {
    format!("{}:{}", location.file, location.line)
}

/// Groups in the order of their first member.
fn grouped<'a, T, K: Hash + Eq>(
    items: impl IntoIterator<Item = &'a T>,
    key: impl Fn(&'a T) -> K,
) -> Vec<Vec<&'a T>> {
    let (mut groups, mut places) = (Vec::<Vec<_>>::new(), HashMap::new());
    for item in items {
        let place = *places.entry(key(item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(item);
    }
    groups
}
