//! JSON whose numbers keep every digit. One that 64 bits cannot hold becomes a tagged string.

use regex::{Captures, regex};
use serde_json::{Number, Value};

/// A code point that Unicode keeps for a program's own use.
const TAG: char = '\u{fdd0}';

pub fn parse_exact(text: &str) -> serde_json::Result<Value> {
    let tokens =
        regex!(r#""(?:[^"\\]|\\.)*"|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"#);
    let tag = |found: &Captures| match &found[0] {
        token if token.starts_with('"') || survives(token) => token.to_owned(),
        number => format!("\"{TAG}{number}\""),
    };
    serde_json::from_str(&tokens.replace_all(text, tag))
}

/// JSON text with each tagged string as the number that it was.
pub fn show_exact(json: &str) -> String {
    regex!("\"\u{fdd0}([0-9eE.+-]+)\"").replace_all(json, "$1").into()
}

pub(super) fn digits(text: &str) -> Option<&str> {
    text.strip_prefix(TAG)
}

pub(super) fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| digits(value.as_str()?)?.parse().ok())
}

fn survives(number: &str) -> bool {
    let significant = |text: &str| {
        let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
    };
    number.parse::<Number>().is_ok_and(|read| significant(&read.to_string()) == significant(number))
}
