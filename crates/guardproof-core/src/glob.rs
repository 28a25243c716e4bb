//! Globs as Redis reads them: over bytes, and with no pattern that is an error.

use std::ffi::c_char;

#[derive(Debug, Clone)]
pub struct Glob {
    text: String,
    tokens: Vec<GlobToken>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum GlobToken {
    Star,
    Byte(u8),
    OneOf(Box<[bool; 256]>),
}

impl GlobToken {
    /// The token that `pattern` starts with, and its length.
    fn first(pattern: &[u8]) -> Option<(Self, usize)> {
        Some(match pattern {
            [] => return None,
            [b'*', ..] => (Self::Star, 1),
            [b'?', ..] => (Self::OneOf(Box::new([true; 256])), 1),
            [b'[', ..] => Self::class(pattern),
            [b'\\', byte, ..] => (Self::Byte(*byte), 2),
            [byte, ..] => (Self::Byte(*byte), 1),
        })
    }

    /// A class that is never closed runs to the end, and `]` can be the top of a range.
    fn class(pattern: &[u8]) -> (Self, usize) {
        let is_negated = pattern.get(1) == Some(&b'^');
        let mut members = Box::new([is_negated; 256]);
        let mut at = 1 + usize::from(is_negated);
        loop {
            let (from, to, length) = match &pattern[at..] {
                [] => return (Self::OneOf(members), at),
                [b']', ..] => return (Self::OneOf(members), at + 1),
                [b'\\', byte, ..] => (*byte, *byte, 2),
                [from, b'-', to, ..] => (*from, *to, 3),
                [byte, ..] => (*byte, *byte, 1),
            };
            // Redis compares the ends as C's `char`, which is signed on some machines.
            let (from, to) = (from as c_char, to as c_char);
            for member in from.min(to)..=from.max(to) {
                members[usize::from(member.to_ne_bytes()[0])] = !is_negated;
            }
            at += length;
        }
    }

    fn accepts(&self, byte: u8) -> bool {
        match self {
            Self::Star => false,
            Self::Byte(own) => *own == byte,
            Self::OneOf(members) => members[usize::from(byte)],
        }
    }
}

/// Each token of `pattern`, with its offset.
fn tokens(pattern: &str) -> impl Iterator<Item = (usize, GlobToken)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (token, length) = GlobToken::first(&pattern.as_bytes()[at..])?;
        at += length;
        Some((at - length, token))
    })
}

impl Glob {
    pub fn new(text: impl Into<String>) -> Self {
        let text = text.into();
        Self { tokens: tokens(&text).map(|(_, token)| token).collect(), text }
    }

    /// The pattern that matches `text` alone, also within a string of patterns.
    pub fn escape(text: &str) -> String {
        let backslash = |letter| r"*?[]\,".contains(letter).then_some('\\');
        text.chars().flat_map(|letter| backslash(letter).into_iter().chain([letter])).collect()
    }

    /// Splits at each comma that is neither escaped nor in a class, and trims the parts.
    pub fn split(patterns: &str) -> Vec<&str> {
        let commas =
            tokens(patterns).map(|(at, _)| at).filter(|at| patterns.as_bytes()[*at] == b',');
        let mut start = 0;
        let cut = |end: usize| patterns[std::mem::replace(&mut start, end + 1)..end].trim();
        commas.chain([patterns.len()]).map(cut).collect()
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn matches(&self, key: &[u8]) -> bool {
        // Redis lists the empty key for `*` alone, which it does not treat as a pattern.
        if key.is_empty() {
            return matches!(self.text.as_str(), "*" | "");
        }
        // Only the last star is ever tried again, so no pattern takes exponential time.
        let (mut token, mut at, mut retry) = (0, 0, None);
        while at < key.len() {
            match (self.tokens.get(token), retry) {
                (Some(GlobToken::Star), _) if token + 1 == self.tokens.len() => return true,
                (Some(GlobToken::Star), _) => (token, retry) = (token + 1, Some((token + 1, at))),
                (Some(next), _) if next.accepts(key[at]) => (token, at) = (token + 1, at + 1),
                (_, Some((after_star, tried))) => {
                    (token, at, retry) = (after_star, tried + 1, Some((after_star, tried + 1)));
                }
                (_, None) => return false,
            }
        }
        self.tokens[token..].iter().all(|token| *token == GlobToken::Star)
    }

    /// A matching key with `word` in place of each star. Without a star, the few keys that match
    /// are likely to be real ones, so there is none.
    pub(crate) fn instance(&self, word: &str) -> Option<Vec<u8>> {
        let mut key = Vec::new();
        for token in &self.tokens {
            match token {
                GlobToken::Star => key.extend(word.as_bytes()),
                GlobToken::Byte(byte) => key.push(*byte),
                GlobToken::OneOf(_) => {
                    let mut plainest_first = (b'a'..=b'z').chain(b'0'..=u8::MAX).chain(0..b'0');
                    key.push(plainest_first.find(|byte| token.accepts(*byte))?);
                }
            }
        }
        self.tokens.contains(&GlobToken::Star).then_some(key)
    }

    /// The bytes before the first wildcard.
    pub(crate) fn stem(&self) -> Vec<u8> {
        let literal =
            |token: &GlobToken| if let GlobToken::Byte(byte) = token { Some(*byte) } else { None };
        self.tokens.iter().map_while(literal).collect()
    }
}

pub(crate) fn any_matches(globs: &[Glob], key: &[u8]) -> bool {
    globs.iter().any(|glob| glob.matches(key))
}
