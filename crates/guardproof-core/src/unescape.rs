//! Undoes the escapes of URLs, forms, JSON and HTML, so that one search finds a text in any of them.

use std::ops::Range;

use regex::bytes::{Regex, regex};

/// A text without its escapes. A space also stands for each `+`.
pub struct Unescaped {
    pub bytes: Vec<u8>,
    /// Where each escape ends: in `bytes`, and in the source.
    ends: Vec<(usize, usize)>,
}

impl Unescaped {
    /// `None` if nothing in `source` is escaped.
    pub fn new(source: &[u8]) -> Option<Self> {
        let escape: &Regex = regex!(
            r#"(?i-u)%[0-9a-f]{2}|\\ud[89ab][0-9a-f]{2}\\u[0-9a-f]{4}|\\u[0-9a-f]{4}|\\["\\/bfnrt]|&#x?[0-9a-f]{1,6};|&(amp|lt|gt|quot|apos);|\+"#
        );
        let (mut bytes, mut ends, mut done) = (Vec::new(), Vec::new(), 0);
        for found in escape.find_iter(source) {
            let Some(meant) = str::from_utf8(found.as_bytes()).ok().and_then(meaning) else {
                continue;
            };
            bytes.extend(&source[done..found.start()]);
            bytes.extend(if meant == b"+" { b" " } else { &meant[..] });
            done = found.end();
            ends.push((bytes.len(), done));
        }
        (done > 0).then(|| Self { bytes: [&bytes, &source[done..]].concat(), ends })
    }

    /// The part of the source that became `range`.
    pub fn source_of(&self, range: Range<usize>) -> Range<usize> {
        let place = |at: usize| {
            let before = self.ends[..self.ends.partition_point(|(end, _)| *end <= at)].last();
            before.map_or(at, |(end, in_source)| in_source + at - end)
        };
        place(range.start)..place(range.end)
    }
}

fn meaning(escape: &str) -> Option<Vec<u8>> {
    let letter = |digits, radix| char::from_u32(u32::from_str_radix(digits, radix).ok()?);
    let meant = match escape.trim_end_matches(';').split_at(1) {
        ("%", digits) => return Some(vec![u8::from_str_radix(digits, 16).ok()?]),
        ("\\", _) => serde_json::from_str(&format!("\"{escape}\"")).ok()?,
        (_, "amp") => '&',
        (_, "lt") => '<',
        (_, "gt") => '>',
        (_, "quot") => '"',
        (_, "apos") => '\'',
        ("&", number) => match number.strip_prefix('#')?.split_at(1) {
            ("x" | "X", digits) => letter(digits, 16)?,
            _ => letter(&number[1..], 10)?,
        },
        _ => '+',
    };
    Some(meant.to_string().into())
}
