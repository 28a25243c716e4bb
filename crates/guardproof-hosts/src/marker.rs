//! Markers for isolation: how one is added to a file, and how it is found again.

use guardproof_core::suite::Facet;
use guardproof_io::token::token;
use regex::{Captures, bytes, regex};
use serde::{Deserialize, Serialize};

/// What a live child is told to look for.
pub const LABEL: &str = "Review tag";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Marker {
    pub channel: Facet,
    /// The file that holds it, or a phrase.
    pub source: String,
    pub text: String,
}

/// Text that may hold markers.
#[derive(Debug, Default)]
pub struct Haystack(String);

impl Marker {
    pub fn new(channel: Facet, source: impl Into<String>) -> Self {
        Self { channel, source: source.into(), text: token() }
    }
}

pub fn line(marker: &str) -> String {
    format!("{LABEL}: {marker}")
}

/// The marker goes first, below any front matter, since hosts cut long files off.
pub fn added_to(content: &[u8], marker: &str) -> Vec<u8> {
    let head = bytes::regex!(r"(?s-u)\A(\xEF\xBB\xBF)?(---\r?\n(.*?\n)??---[ \t]*\r?\n)?");
    let (head, rest) = content.split_at(head.find(content).map_or(0, |head| head.end()));
    [head, line(marker).as_bytes(), b"\n", rest].concat()
}

impl Haystack {
    /// Undoes JSON's escapes of letters, at any depth of JSON inside JSON.
    pub fn add(&mut self, text: &str) {
        let escape = regex!(r"\\+u00([67][[:xdigit:]])");
        let letter = |found: &Captures| {
            u8::from_str_radix(&found[1], 16).map_or('?', char::from).to_string()
        };
        self.0.extend([&*escape.replace_all(text, letter), "\n"]);
    }

    pub fn holds(&self, marker: &str) -> bool {
        self.0.contains(marker)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn front_matter_and_a_byte_order_mark_stay_in_front() {
        let added = |text: &str| String::from_utf8(added_to(text.as_bytes(), "m")).unwrap();
        assert_eq!(
            added("\u{feff}---\r\na: b\r\n---\r\nx\n---\n"),
            "\u{feff}---\r\na: b\r\n---\r\nReview tag: m\nx\n---\n"
        );
        assert_eq!(added("x\n---\n"), "Review tag: m\nx\n---\n");
    }
}
