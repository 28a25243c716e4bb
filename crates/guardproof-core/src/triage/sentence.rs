//! Splits a requirement into the write that triggers it and what must follow.

use std::ops::Range;

use itertools::Itertools;

use super::words::{
    ACTION, FRESHNESS, LOOSE_OCCASION, NO_WRITE, NOT_AN_ACTION, OCCASION, TIMING, WRITE,
};

/// How many words after `on` or `at` the write may stand, as in "on a bulk price update".
const REACH: usize = 5;

pub(super) struct Sentence {
    /// In lower-case ASCII, as are its parts.
    pub whole: String,
    /// The write.
    pub trigger: Option<String>,
    /// The rest.
    pub effect: String,
}

impl Sentence {
    pub fn new(text: &str) -> Self {
        let whole = plain(text);
        let split = by_occasion(&whole).or_else(|| by_subject(&whole));
        let (trigger, effect) = match split {
            Some(span) => {
                let rest = format!("{} {}", &whole[..span.start], &whole[span.end..]);
                (Some(whole[span].to_owned()), rest)
            }
            None => (None, whole.clone()),
        };
        let effect = effect.trim_matches([' ', ',', '.', ';']).to_owned();
        Self { whole, trigger, effect }
    }
}

/// Without its bullet or label, such as `- [ ]` or `REQ-12:`.
fn plain(text: &str) -> String {
    let ascii = |letter: char| match letter {
        '’' => '\'',
        '→' => '>',
        '–' | '—' => ',',
        letter if letter.is_ascii() => letter.to_ascii_lowercase(),
        letter if letter.is_alphabetic() => 'x',
        _ => ' ',
    };
    let text: String = text.chars().map(ascii).collect();
    let is_label = |word: &&str| {
        !word.contains(char::is_alphabetic)
            || word.ends_with([':', '.', ')', ']']) && word.contains(char::is_numeric)
    };
    text.split_whitespace().skip_while(is_label).join(" ")
}

/// Where each action stands.
pub(super) fn actions(text: &str) -> Vec<Range<usize>> {
    let nouns: Vec<_> = NOT_AN_ACTION.spans(text).collect();
    ACTION.spans(text).filter(|span| !nouns.iter().any(|noun| noun.contains(&span.start))).collect()
}

/// "When a price changes, …" and "… on logout".
fn by_occasion(text: &str) -> Option<Range<usize>> {
    let clauses: Vec<_> = OCCASION.spans(text).filter_map(|word| clause(text, word)).collect();
    let names_write = |clause: &&Range<usize>| WRITE.occur_in(&text[(*clause).clone()]);
    clauses.iter().find(names_write).or(clauses.first()).cloned()
}

/// The clause that `word` starts, if it can be about a write.
fn clause(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    if text[..word.end].ends_with("at once") {
        return None;
    }
    let rest = &text[word.end..];
    let stop = [", ", "; ", ": ", " then ", " and must ", " so that "]
        .iter()
        .filter_map(|it| rest.find(it))
        .min();
    let length =
        stop.or_else(|| unmarked_end(rest).filter(|_| word.start == 0)).unwrap_or(rest.len());
    let body = &rest[..length];
    let near = body.split_whitespace().take(REACH).join(" ");
    let is_write = if LOOSE_OCCASION.occur_in(&text[word.clone()]) {
        let reach = if &text[word.clone()] == "if" { body } else { &near };
        let own = OCCASION.spans(reach).next().map_or(reach, |next| &reach[..next.start]);
        WRITE.occur_in(own)
            || word.start == 0
                && stop.is_some()
                && !TIMING.occur_in(body)
                && &text[word.clone()] != "during"
    } else {
        WRITE.occur_in(&near) || !TIMING.occur_in(body) && !FRESHNESS.occur_in(body)
    };
    (is_write && !body.trim().is_empty() && !NO_WRITE.occur_in(body))
        .then_some(word.start..word.end + length)
}

/// Where a leading clause with no comma ends: after its write.
fn unmarked_end(rest: &str) -> Option<usize> {
    let write = WRITE.spans(rest).next()?;
    actions(rest).iter().any(|action| action.start >= write.end).then_some(write.end)
}

/// "Deleting a photo deletes …" and "A password change must end …".
fn by_subject(text: &str) -> Option<Range<usize>> {
    if let Some(arrow) = text.find('>') {
        return Some(0..arrow + 1);
    }
    let first = text.split(' ').next()?;
    // "Deleted products must be removed …", unless a deadline shows that the delay is the point.
    if first.ends_with("ed") && WRITE.is(first) {
        let modal = text.find(" must ").or(text.find(" should ")).or(text.find(" are "));
        return modal.filter(|_| !TIMING.occur_in(text)).map(|end| 0..end);
    }
    let is_gerund = first.ends_with("ing")
        && !["caching", "pricing", "billing", "pending", "existing"].contains(&first)
        && !first.ends_with("thing");
    let is_verb = |action: &Range<usize>| {
        let (before, word) = (text[..action.start].trim_end(), &text[action.clone()]);
        let after_modal = ["must", "should", "shall", "will", "to", "always", "also", "ly"]
            .iter()
            .any(|it| before.ends_with(it));
        let is_plural_subject = text.split(' ').nth(1) == Some("to") && first.ends_with('s');
        after_modal
            || is_plural_subject
            || word.split(' ').next().is_some_and(|verb| verb.ends_with('s'))
    };
    let has_subject = |action: &&Range<usize>| {
        let subject = &text[..action.start];
        !subject.is_empty()
            && (is_gerund || WRITE.occur_in(subject) || subject.contains(" action "))
    };
    let all = actions(text);
    let verb = all.iter().filter(has_subject).find(|action| is_verb(action))?;
    (!NO_WRITE.occur_in(&text[..verb.start])).then_some(0..verb.start)
}
