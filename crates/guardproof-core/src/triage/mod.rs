//! Sorts requirements by whether a key space can be declared for them.
//!
//! A wrong `declarable` or `undeclarable` does harm, so each needs words in its favour and none
//! against it. What is left in doubt is `partial`.

mod sentence;
mod shape;
mod space;
mod words;

use serde::Serialize;

use sentence::{Sentence, actions};
use words::{
    CONSISTENCY, DATA, DISTRIBUTION, FRESHNESS, KEYED, OWNERSHIP, RELATION, SOURCE, STORE_NAME,
    TIMING, VAGUE,
};
use words::{EXPERIENCE, INTEGRITY, OPERATIONS, ROBUSTNESS, WRITE};

use self::MissingInput::*;
use self::RequirementClass::*;

#[derive(Debug, Clone, Serialize)]
pub struct Requirement {
    pub text: String,
    pub class: RequirementClass,
    pub needs: Option<MissingInput>,
    /// Patterns with commas. A word in braces stands for a value from the write.
    pub space: Option<String>,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RequirementClass {
    Declarable,
    Partial,
    Undeclarable,
    OutOfScope,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum MissingInput {
    Trace,
    Intent,
}

struct Ruling(RequirementClass, Option<MissingInput>, String);

fn partial(needs: MissingInput, reason: impl Into<String>) -> Ruling {
    Ruling(Partial, Some(needs), reason.into())
}

fn settled(class: RequirementClass, reason: impl Into<String>) -> Ruling {
    Ruling(class, None, reason.into())
}

pub fn triage(text: &str) -> Requirement {
    /// Several sentences' worth. The rules take time that grows with the square of the length.
    const LONGEST: usize = 2000;
    let sentence = Sentence::new(if text.len() > LONGEST { "" } else { text });
    let is_spelt_out = !space::spelt_out(text).is_empty();
    let letters = || text.chars().filter(|letter| letter.is_alphabetic());
    let Ruling(class, needs, reason) = if text.len() > LONGEST {
        partial(Intent, "it is too long to be one requirement: split it")
    } else if letters().filter(char::is_ascii).count() * 2 < letters().count() {
        partial(Intent, "the rules read only English")
    } else {
        match (&sentence.trigger, actions(&sentence.effect).first()) {
            (Some(trigger), Some(_)) => caused(&sentence, trigger, is_spelt_out),
            (_, action) => uncaused(&sentence, action.is_some(), is_spelt_out),
        }
    };
    let space = (class == Declarable).then(|| space::suggest(text, &sentence));
    Requirement { text: text.into(), class, needs, space, reason }
}

/// A write triggers an action.
fn caused(sentence: &Sentence, trigger: &str, is_spelt_out: bool) -> Ruling {
    let effect = &sentence.effect;
    let is_keyed = is_spelt_out || KEYED.occur_in(effect);
    // Past the action, such words are more likely to be the name of what is cached.
    let action = actions(effect).first().filter(|_| is_keyed).map_or(effect.len(), |it| it.start);
    let objection = other_concern(&effect[..action])
        .or_else(|| unnamed_set(effect))
        .or_else(|| unnamed_write(trigger))
        .or_else(|| bounded(sentence));
    if let Some(ruling) = objection {
        return ruling;
    }
    let is_named = is_keyed && space::names_something(effect) && other_concern(effect).is_none();
    if !is_spelt_out && !is_named {
        return partial(Intent, "a write triggers it, but it does not say which keys it affects");
    }
    match shape::obstacle(&without_verbs(effect), trigger).filter(|_| !is_spelt_out) {
        Some((Trace, words)) => related(&words),
        Some((needs, word)) => {
            partial(needs, format!("`{word}` may leave open which keys are meant"))
        }
        None => {
            let trigger = trigger.trim_matches([' ', '.', '-', '>']);
            let modals = [" must", " should", " shall"];
            let trigger = modals.iter().find_map(|it| trigger.strip_suffix(it)).unwrap_or(trigger);
            let reason = format!(
                "a write triggers it (`{trigger}`), and a pattern can name what it affects"
            );
            settled(Declarable, reason)
        }
    }
}

/// A write's effect, with a deadline or over many servers.
fn bounded(sentence: &Sentence) -> Option<Ruling> {
    let effect = &sentence.effect;
    let has_number = effect.contains("within") || effect.contains(char::is_numeric);
    let word = ([&DISTRIBUTION, &FRESHNESS].iter().find_map(|words| words.first(&sentence.whole)))
        .or_else(|| TIMING.first(effect).filter(|_| has_number))?;
    let advice = "say which keys, in which stores, and `within` what time";
    let why = format!("a write triggers it, but `{word}` adds timing or distribution: {advice}");
    Some(partial(Intent, why))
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
        return settled(Undeclarable, reason);
    }
    if let Some(word) = CONSISTENCY.first(text).filter(|_| !follows_write) {
        let why = format!("`{word}`, with no copies named, is a matter of general integrity");
        return settled(OutOfScope, why);
    }
    if has_action && is_spelt_out && unnamed_set(text).is_none() {
        return settled(Declarable, "it spells out the keys that must go");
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
            .unwrap_or_else(|| partial(Intent, format!("it does not say {what}")));
    }
    settled(OutOfScope, "it names no write that invalidates stored entries")
}

fn other_concern(text: &str) -> Option<Ruling> {
    let text = &STORE_NAME.replaced(text, "the cache");
    let concerns = [
        (&EXPERIENCE, "user experience"),
        (&ROBUSTNESS, "robustness"),
        (&OPERATIONS, "operations"),
        (&INTEGRITY, "general integrity or security"),
    ];
    let (word, concern) =
        concerns.iter().find_map(|(words, name)| Some((words.first(text)?, name)))?;
    Some(settled(OutOfScope, format!("`{word}` makes it a matter of {concern}")))
}

/// Each action becomes `do`, so that a word that ends in `s` is a plural, and ownership becomes `of`.
fn without_verbs(text: &str) -> String {
    let mut text = OWNERSHIP.replaced(text, "of");
    for action in actions(&text).into_iter().rev() {
        text.replace_range(action, "do");
    }
    text
}

/// Why no pattern can name the set, if a word says so.
fn unnamed_set(text: &str) -> Option<Ruling> {
    let text = without_verbs(text);
    RELATION.first(&text).map(related).or_else(|| vague(&text, "which keys are meant"))
}

fn related(words: &str) -> Ruling {
    let advice = "give `space_from` or `holding`";
    let why = "suggests a set that is known only by its relation to something else";
    partial(Trace, format!("`{words}` {why}: {advice}"))
}

fn unnamed_write(trigger: &str) -> Option<Ruling> {
    let related = SOURCE.first(trigger).map(|word| {
        partial(Trace, format!("only a trace can tell which keys a change of `{word}` reaches"))
    });
    related.or_else(|| vague(trigger, "which write triggers it"))
}

fn vague(text: &str, what: &str) -> Option<Ruling> {
    Some(partial(Intent, format!("`{}` leaves open {what}", VAGUE.first(text)?)))
}
