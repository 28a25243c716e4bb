//! The parts of sentences that many results share.

use std::fmt::Display;

use itertools::Itertools;

/// "1 key", "2 keys".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// At most `longest` characters, and a mark if there were more.
pub fn cut(text: &str, longest: usize) -> String {
    text.char_indices()
        .nth(longest)
        .map_or_else(|| text.into(), |(at, _)| format!("{}…", &text[..at]))
}

/// `text` between two others, or nothing if it is empty.
pub fn framed(before: &str, text: &str, after: &str) -> String {
    if text.is_empty() { String::new() } else { [before, text, after].concat() }
}

/// "a and b", "a, b and c".
pub fn listed(items: &[impl Display]) -> String {
    match items {
        [first @ .., last] if !first.is_empty() => {
            format!("{} and {last}", first.iter().join(", "))
        }
        _ => items.iter().join(""),
    }
}
