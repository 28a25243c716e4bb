//! Sorts requirements by whether a key space can be declared for them.
//!
//! A wrong `declarable` or `undeclarable` does harm, so each needs words in its favour and none
//! against it. What is left in doubt is `partial`.

mod sentence;
mod space;
mod words;

use serde::Serialize;

use sentence::{Sentence, actions};
use words::{
    ACTION, DATA, DISTRIBUTION, FRESHNESS, KEYED, OWNERSHIP, RELATION, SOURCE, TIMING, VAGUE,
};
use words::{EXPERIENCE, INTEGRITY, OPERATIONS, ROBUSTNESS, WRITE};

#[derive(Debug, Clone, Serialize)]
pub struct Requirement {
    pub text: String,
    pub class: Class,
    pub needs: Option<Needs>,
    /// Patterns with commas. A word in braces stands for a value from the write.
    pub space: Option<String>,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    Declarable,
    Partial,
    Undeclarable,
    OutOfScope,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Needs {
    Trace,
    Intent,
}

struct Ruling(Class, Option<Needs>, String);

fn partial(needs: Needs, reason: impl Into<String>) -> Ruling {
    Ruling(Class::Partial, Some(needs), reason.into())
}

pub fn triage(text: &str) -> Requirement {
    /// Several sentences' worth. The rules take time that grows with the square of the length.
    const LONGEST: usize = 2000;
    let sentence = Sentence::new(if text.len() > LONGEST { "" } else { text });
    let is_spelt_out = !space::spelt_out(text).is_empty();
    let letters = || text.chars().filter(|letter| letter.is_alphabetic());
    let Ruling(class, needs, reason) = if text.len() > LONGEST {
        partial(Needs::Intent, "it is too long to be one requirement: split it")
    } else if letters().filter(char::is_ascii).count() * 2 < letters().count() {
        partial(Needs::Intent, "the rules read only English")
    } else {
        match (&sentence.trigger, actions(&sentence.effect).first()) {
            (Some(trigger), Some(action)) => caused(&sentence, trigger, action.start, is_spelt_out),
            (_, action) => uncaused(&sentence, action.is_some(), is_spelt_out),
        }
    };
    let space = (class == Class::Declarable).then(|| space::suggest(text, &sentence));
    Requirement { text: text.into(), class, needs, space, reason }
}

/// A write triggers an action, which starts at `action` in the effect.
fn caused(sentence: &Sentence, trigger: &str, action: usize, is_spelt_out: bool) -> Ruling {
    let effect = &sentence.effect;
    let is_keyed = is_spelt_out || KEYED.occur_in(effect);
    if let Some(ruling) = other_concern(if is_keyed { &effect[..action] } else { effect }) {
        return ruling;
    }
    if let Some(ruling) = unnamed_set(effect).or_else(|| unnamed_write(trigger)) {
        return ruling;
    }
    let bound = [&DISTRIBUTION, &FRESHNESS].iter().find_map(|words| words.first(&sentence.whole));
    let deadline = || {
        TIMING
            .first(effect)
            .filter(|_| effect.contains("within") || effect.contains(char::is_numeric))
    };
    if let Some(word) = bound.or_else(deadline) {
        return partial(
            Needs::Intent,
            format!(
                "a write triggers it, but `{word}` adds timing or distribution: say which keys, in which stores, and `within` what time"
            ),
        );
    }
    match other_concern(effect) {
        None if is_spelt_out || is_keyed && space::names_something(effect) => Ruling(
            Class::Declarable,
            None,
            format!(
                "a write triggers it (`{}`), and a pattern can name what it affects",
                trigger.trim_matches([' ', '.', '-', '>'])
            ),
        ),
        _ => {
            partial(Needs::Intent, "a write triggers it, but it does not say which keys it affects")
        }
    }
}

/// There is no write, or nothing that it does to keys.
fn uncaused(sentence: &Sentence, has_action: bool, is_spelt_out: bool) -> Ruling {
    let text = &sentence.whole;
    if let Some(ruling) = other_concern(text) {
        return ruling;
    }
    let measure = [&TIMING, &DISTRIBUTION].iter().find_map(|words| words.first(text));
    let measure = measure.filter(|_| DATA.occur_in(text));
    let is_verb = |word: &str| !word.ends_with('s') && !word.ends_with("ion");
    let is_order =
        actions(text).first().is_some_and(|it| it.start == 0 && is_verb(&text[..it.end]));
    let follows_write = sentence.trigger.as_ref().is_some_and(|it| WRITE.occur_in(it));
    // "After a write, reads must be fresh" and "remove stale entries" may each mean one write's keys.
    let freshness = FRESHNESS.first(text).filter(|_| !follows_write && !is_order);
    if let Some(word) = freshness.or(measure) {
        let reason = format!(
            "`{word}` makes it a property of freshness, timing or distribution, not of one write"
        );
        return Ruling(Class::Undeclarable, None, reason);
    }
    if has_action && is_spelt_out && unnamed_set(text).is_none() {
        return Ruling(Class::Declarable, None, "it spells out the keys that must go".into());
    }
    let is_about_keys = KEYED.occur_in(text) || FRESHNESS.occur_in(text);
    let may_be_caused = sentence.trigger.is_some() || WRITE.occur_in(text);
    if (has_action || may_be_caused) && (is_about_keys || unnamed_set(text).is_some())
        || has_action && DATA.occur_in(text)
    {
        let what = if sentence.trigger.is_some() {
            "what must become of which keys"
        } else {
            "which write triggers it"
        };
        return unnamed_set(text)
            .unwrap_or_else(|| partial(Needs::Intent, format!("it does not say {what}")));
    }
    Ruling(Class::OutOfScope, None, "it names no write that invalidates stored entries".into())
}

fn other_concern(text: &str) -> Option<Ruling> {
    let concerns = [
        (&EXPERIENCE, "user experience"),
        (&ROBUSTNESS, "robustness"),
        (&OPERATIONS, "operations"),
        (&INTEGRITY, "general integrity or security"),
    ];
    let (word, concern) =
        concerns.iter().find_map(|(words, name)| Some((words.first(text)?, name)))?;
    Some(Ruling(Class::OutOfScope, None, format!("`{word}` makes it a matter of {concern}")))
}

/// Why no pattern can name the set, if none can.
fn unnamed_set(text: &str) -> Option<Ruling> {
    // Without its verbs, a word that ends in `s` is a plural.
    let text = ACTION.replaced(&OWNERSHIP.replaced(text, "of"), "do");
    let related = RELATION.first(&text).map(|word| {
        partial(Needs::Trace, format!("`{word}` defines the set by its relation to something else: give `space_from` or `holding`"))
    });
    related.or_else(|| vague(&text, "which keys are meant"))
}

fn unnamed_write(trigger: &str) -> Option<Ruling> {
    let related = SOURCE.first(trigger).map(|word| {
        partial(
            Needs::Trace,
            format!("only a trace can tell which keys a change of `{word}` reaches"),
        )
    });
    related.or_else(|| vague(trigger, "which write triggers it"))
}

fn vague(text: &str, what: &str) -> Option<Ruling> {
    Some(partial(Needs::Intent, format!("`{}` leaves open {what}", VAGUE.first(text)?)))
}
