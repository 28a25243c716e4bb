//! A module a format.

pub mod error;
mod matrix;
mod sample;
pub mod text;

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use serde::Serialize;

use crate::cli::Format;

/// Prints to standard output. A reader that has gone, as `head` does, is no error.
pub fn print<T: Serialize>(
    format: Format,
    value: &T,
    as_text: impl Fn(&T) -> String,
) -> Result<()> {
    let output = match format {
        Format::Text => as_text(value),
        Format::Json => serde_json::to_string_pretty(value)? + "\n",
    };
    match anstream::stdout().lock().write_all(output.as_bytes()) {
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
    let shown = |letter: char| {
        if letter.is_control() { letter.escape_default().collect() } else { String::from(letter) }
    };
    text.chars().map(shown).collect()
}
