//! Key names as they are shown: what is random in one may be a session's token.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use regex::{Captures, regex};

use super::key_text;
use crate::glob::Glob;
use crate::redact::{MASK, Secrets};

/// Past this many patterns the keys have none to speak of, and counting more only costs memory.
const MOST_PATTERNS: usize = 10_000;
const SEPARATORS: [char; 4] = [':', '/', '|', '.'];

/// How the keys of one result are shown.
#[derive(Default)]
pub struct KeyNames<'a> {
    pub secrets: Secrets,
    /// Our own random words, and the placeholders that stand for them.
    pub words: Vec<(&'a str, &'a str)>,
}

impl KeyNames<'_> {
    pub fn text(&self, text: &str) -> String {
        self.words
            .iter()
            .fold(self.secrets.redact(text), |text, (word, name)| text.replace(word, name))
    }

    pub fn key(&self, key: &[u8]) -> String {
        mask_random(&self.text(&key_text(key)))
    }

    /// A glob for the key, with `*` for each part that varies.
    pub(super) fn pattern(&self, key: &[u8]) -> String {
        let shown = self.key(key);
        let part = |part: &str| {
            let word = part.trim_end_matches(SEPARATORS);

            let varies = regex!(r"\[redacted\]|[0-9]").find(word).map(|it| it.start());
            let own = varies.map(|at| word[..at].rfind(['_', '-', '=']).map_or(0, |end| end + 1));
            match own {
                Some(end) => format!("{}*{}", Glob::escape(&word[..end]), &part[word.len()..]),
                None => Glob::escape(part),
            }
        };
        shown.split_inclusive(SEPARATORS).map(part).collect()
    }

    /// The items by the pattern of their keys, the largest group first. Patterns that differ only in
    /// their last part become one if there are `siblings` of them.
    pub(super) fn group<'k, T: Default>(
        &self,
        keys: impl Iterator<Item = (&'k [u8], T)>,
        siblings: usize,
        add: impl Fn(&mut T, T),
    ) -> Vec<(String, usize, T)> {
        let mut groups = BTreeMap::<String, (usize, T)>::new();
        let count = |groups: &mut BTreeMap<_, (usize, T)>, pattern, number, item| {
            let group = groups.entry(pattern).or_default();
            group.0 += number;
            add(&mut group.1, item);
        };
        for (key, item) in keys {
            let pattern = self.pattern(key);
            let is_full = groups.len() >= MOST_PATTERNS && !groups.contains_key(&pattern);
            let pattern = if is_full {
                parent(&pattern)
                    .filter(|it| groups.len() < 2 * MOST_PATTERNS || groups.contains_key(it))
                    .unwrap_or("*".into())
            } else {
                pattern
            };
            count(&mut groups, pattern, 1, item);
        }
        let (parents, mut merged) =
            (groups.keys().filter_map(|it| parent(it)).counts(), BTreeMap::new());
        for (pattern, (number, item)) in groups {
            let wider = parent(&pattern).filter(|it| parents[it] >= siblings);
            count(&mut merged, wider.unwrap_or(pattern), number, item);
        }
        let merged = merged.into_iter().map(|(pattern, (number, item))| (pattern, number, item));
        merged.sorted_by_key(|(_, number, _)| Reverse(*number)).collect()
    }
}

/// The pattern with `*` for its last part, if a word comes before that.
pub(super) fn parent(pattern: &str) -> Option<String> {
    let start = &pattern[..=pattern.rfind(SEPARATORS)?];
    start[..start.len() - 1].ends_with(char::is_alphabetic).then(|| format!("{start}*"))
}

/// Masks each stretch that looks drawn by chance, and keeps a word that leads it, as in `sess_`.
pub fn mask_random(name: &str) -> String {
    let hide = |found: &Captures| match is_random(&found[2]) {
        true => format!("{}{MASK}", &found[1]),
        false => found[0].to_owned(),
    };
    let stretches = regex!(r"((?:[a-z]{2,12}[_-])*)([A-Za-z0-9][A-Za-z0-9_+=-]{11,})");
    stretches.replace_all(name, hide).into()
}

/// Words and numbers seldom change between letters and digits, or from lower case to upper.
fn is_random(text: &str) -> bool {
    let changes = text.bytes().tuple_windows().filter(|(a, b): &(u8, u8)| {
        a.is_ascii_alphanumeric()
            && b.is_ascii_alphanumeric()
            && a.is_ascii_digit() != b.is_ascii_digit()
            || a.is_ascii_lowercase() && b.is_ascii_uppercase()
    });
    let is_unspeakable = regex!(r"(?i-u)[b-df-hj-np-tv-xz]{6}|[0-9a-f]{20}").is_match(text);
    changes.count() >= 4 || is_unspeakable
}
