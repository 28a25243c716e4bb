//! Whether the phrase for the affected keys is plain enough to be a pattern.
//!
//! No list of vague or relational words is complete. So this works the other way round: it knows
//! the plain ways to name keys, and doubts the rest.

use super::MissingInput;
use super::words::{GRAMMAR, KEYED, KIND, MASS, RELATING};

/// The word that raises a doubt, and what would settle it. In `effect`, each action is `do`.
pub(super) fn obstacle(effect: &str, trigger: &str) -> Option<(MissingInput, String)> {
    let spaced = effect.replace([',', ';', ':', '.', '(', ')', '"'], " and ");
    let words: Vec<_> = spaced.split_whitespace().collect();
    let is_boundary =
        |word: &&str| GRAMMAR.is(word) || word.ends_with("'s") || word.ends_with("s'");
    let mut start = 0;
    for phrase in words.split(is_boundary) {
        let (before, after) = (&words[..start], &words[start + phrase.len()..]);
        start += phrase.len() + 1;
        if let Some(link) = relating(phrase, after) {
            return Some((MissingInput::Trace, link));
        }
        if let Some(obstacle) = of_phrase(phrase, before, trigger) {
            return Some(obstacle);
        }
    }
    None
}

/// What ties a phrase to something else: "carts with that product", "any page it appears on".
fn relating(phrase: &[&str], after: &[&str]) -> Option<String> {
    let link = format!("{} {}", phrase.last()?, after[..after.len().min(3)].join(" "));
    let starts_there =
        |span: std::ops::Range<usize>| Some(span.start - 1) == phrase.last().map(|it| it.len());
    let end = RELATING.spans(&link).find(|span| span.start > 0 && starts_there(span.clone()))?.end;
    Some(link[..end].to_owned())
}

/// Only a phrase for many things can hide a choice among them.
fn of_phrase(phrase: &[&str], before: &[&str], trigger: &str) -> Option<(MissingInput, String)> {
    let (head, modifiers) = phrase.split_last()?;
    let lead = before.last().copied().unwrap_or_default();
    let is_clause = |pair: &&[&str]| {
        is_plural(pair[0])
            && !KIND.is(pair[1])
            && ["ed", "ing", "en"].iter().any(|end| pair[1].ends_with(end))
    };
    if let Some(pair) = phrase.windows(2).find(is_clause) {
        return Some((MissingInput::Trace, pair.join(" ")));
    }
    if !(is_plural(head) || MASS.is(head) || ["every", "each", "any", "all"].contains(&lead)) {
        return None;
    }
    // What follows `cached` names the cache, whatever the words are.
    let qualifiers = modifiers.split(|word| *word == "cached").next().unwrap_or_default();
    let is_known = |word: &&&str| {
        KIND.is(word) || KEYED.is(word) || trigger.contains(word.trim_end_matches('s'))
    };
    if let Some(word) = qualifiers.iter().find(|word| !is_known(word)) {
        return Some((MissingInput::Intent, (*word).to_owned()));
    }
    // "Its thumbnails" have one owner. "The sessions of its employees" have many.
    let is_owner = before.iter().rev().take(3).any(|word| ["of", "for"].contains(word))
        && before.iter().any(|word| KEYED.is(word));
    let is_owned =
        !is_owner && (["its", "their", "my", "your"].contains(&lead) || lead.contains('\''));
    let is_keyed = phrase.iter().any(|word| KEYED.is(word) || *word == "permissions");
    let is_everyone = lead == "all" && phrase == ["users"];
    (!is_keyed && !is_everyone && (!is_owned || MASS.is(head)))
        .then(|| (MissingInput::Trace, phrase.join(" ")))
}

fn is_plural(word: &str) -> bool {
    word.ends_with('s') && !["ss", "us", "is"].iter().any(|end| word.ends_with(end))
}
