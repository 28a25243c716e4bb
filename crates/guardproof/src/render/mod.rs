//! A module a format.

mod audit;
mod check;
mod entries;
pub mod error;
pub mod evidence;
pub mod fix;
pub mod hook;
mod html;
mod json;
mod junit;
mod markdown;
mod matrix;

mod overview;
mod sarif;
pub mod text;

use std::collections::HashMap;
use std::hash::Hash;
use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use clap::ValueEnum;
use guardproof_engine::StoredRun;
use itertools::Itertools;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum OutputFormat {
    Text,
    Json,
}

/// One KIND of `--report`: its name, what renders it, and a regex for the start of each report of
/// this kind and of no other file.
pub type ReportKind = (&'static str, fn(&StoredRun) -> Result<String>, &'static str);

pub const KINDS: &[ReportKind] = &[
    ("json", |run| json::pretty(&run.report), r#"\{\s*"version":\s*\d+,\s*"targets":"#),
    ("junit", junit::render, r#"<\?xml[^>]*>\s*<testsuites name="guardproof""#),
    ("sarif", sarif::render, r#"\{\s*"\$schema":.*"driver":\s*\{\s*"name":\s*"guardproof""#),
    ("markdown", markdown::render, "## guardproof: "),
    ("html", html::render, "<!doctype html>.*<title>guardproof: "),
];

impl OutputFormat {
    pub fn print<T: Serialize>(self, value: &T, as_text: impl Fn(&T) -> String) -> Result<()> {
        match self {
            Self::Text => print_text(&as_text(value)),
            Self::Json => print_json(value),
        }
    }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    write_out(std::io::stdout().lock(), &json::pretty(value)?)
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
    escaped(text, |letter| letter.escape_default().collect())
}

fn escaped(text: &str, escape: impl Fn(char) -> String) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if is_active(letter) {
            shown += &escape(letter);
        } else {
            shown.push(letter);
        }
    }
    shown
}

/// As [`plain`], but lines stay lines.
fn plain_lines(text: &str) -> String {
    text.lines().map(plain).join("\n")
}

/// Controls, what breaks or reorders a line, and what XML forbids.
fn is_active(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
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
