//! Patterns worked out from keys.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::{KeyNames, mask_random};
use crate::glob::Glob;
use crate::redact::MASK;

const MOST_PATTERNS: usize = 20;
/// Past this many groups the keys have no prefixes to speak of, and counting more only costs memory.
const MOST_GROUPS: usize = 10_000;

pub(super) fn is_separator(byte: &u8) -> bool {
    b":/|.".contains(byte)
}

/// Keys that start alike, or one key.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct KeyGroup<'k> {
    start: &'k [u8],
    is_prefix: bool,
}

impl<'k> KeyGroup<'k> {
    /// The group of `key` by its first `depth` segments.
    fn of(key: &'k [u8], depth: usize) -> Self {
        let mut ends = key.iter().enumerate().filter(|(_, byte)| is_separator(byte));
        match ends.nth(depth - 1) {
            Some((end, _)) => Self { start: &key[..=end], is_prefix: true },
            None => Self { start: key, is_prefix: false },
        }
    }

    /// A suite is UTF-8, so any other byte can only be written as `?`.
    fn pattern(self, names: &KeyNames) -> String {
        let chunks = self.start.utf8_chunks().map(|chunk| {
            mask_random(&names.text(chunk.valid())).split(MASK).map(Glob::escape).join("*")
                + &"?".repeat(chunk.invalid().len())
        });
        chunks.collect::<String>() + if self.is_prefix { "*" } else { "" }
    }
}

/// The largest first.
fn counted<'k>(groups: impl Iterator<Item = KeyGroup<'k>>) -> Vec<(KeyGroup<'k>, usize)> {
    let mut counts = BTreeMap::new();
    for group in groups {
        if counts.len() < MOST_GROUPS || counts.contains_key(&group) {
            *counts.entry(group).or_insert(0) += 1;
        }
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| Reverse(*count));
    counts
}

/// The widest patterns that cover `lost` and nothing that was kept. None if that takes too many.
pub(super) fn patterns_for<'k, Kept: Iterator<Item = &'k [u8]>>(
    lost: Vec<&'k [u8]>,
    kept: impl Fn() -> Kept,
    names: &KeyNames,
) -> Vec<String> {
    const DEEPEST: usize = 8;
    let (mut open, mut found) = (lost, BTreeSet::new());
    for depth in 1..=DEEPEST {
        let groups = counted(open.iter().map(|key| KeyGroup::of(key, depth)));
        if found.len() + groups.len() > MOST_PATTERNS {
            break;
        }
        let mut clean: BTreeSet<_> = groups.into_iter().map(|(group, _)| group).collect();
        for group in kept().map(|key| KeyGroup::of(key, depth)).filter(|group| group.is_prefix) {
            clean.remove(&group);
        }
        open.retain(|key| !clean.contains(&KeyGroup::of(key, depth)));
        found.extend(clean);
        if open.is_empty() {
            return found.into_iter().map(|group| group.pattern(names)).collect();
        }
    }
    Vec::new()
}

/// What most keys have in front of a match for `glob`, as the start of a pattern.
pub(super) fn missing_prefix<'k>(
    glob: &Glob,
    keys: impl Iterator<Item = &'k [u8]>,
    names: &KeyNames,
) -> Option<String> {
    let anywhere = Glob::new(format!("*{}", glob.as_str()));
    let prefixes = keys.filter(|key| anywhere.matches(key)).filter_map(|key| {
        let length = (1..key.len()).find(|at| glob.matches(&key[*at..]))?;
        Some(KeyGroup { start: &key[..length], is_prefix: false })
    });
    counted(prefixes).first().map(|(group, _)| group.pattern(names))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suggestion_is_as_wide_as_the_kept_keys_allow() {
        let lost: [&[u8]; 5] = [b"cart:1:a", b"cart:1:b", b"page:9", b"user:1", b"a*\xff"];
        let kept: [&[u8]; 2] = [b"cart:2:a", b"user:2"];
        let patterns = patterns_for(lost.to_vec(), || kept.into_iter(), &KeyNames::default());
        assert_eq!(patterns, [r"a\*?", "cart:1:*", "page:*", "user:1"]);
    }
}
