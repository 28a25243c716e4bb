//! Sorts requirements by whether a key space can be declared for them.

mod sentence;

mod space;
mod words;

use serde::Serialize;

use sentence::{Sentence, actions};
use words::{
    CONSISTENCY, DATA, DISTRIBUTION, FRESHNESS, KEYED, OWNERSHIP, RELATION, STORE_NAME, TIMING,
    VAGUE,
};
use words::{EXPERIENCE, INTEGRITY, NO_WRITE, OPERATIONS, ROBUSTNESS};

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
    let letters = || text.chars().filter(|letter| letter.is_alphabetic());
    let Ruling(class, needs, reason) = if text.len() > LONGEST {
        partial(Intent, "it is too long to be one requirement: split it")
    } else if letters().filter(char::is_ascii).count() * 2 < letters().count() {
        partial(Intent, "the rules read only English")
    } else {
        order(&sentence, !space::spelt_out(text).is_empty()).unwrap_or_else(|| property(&sentence))
    };
    let space = (class == Declarable).then(|| space::suggest(text, &sentence));
    Requirement { text: text.into(), class, needs, space, reason }
}

/// An order to clear or refresh a set, whether or not it names the write.
fn order(Sentence { whole, trigger, effect }: &Sentence, is_spelt_out: bool) -> Option<Ruling> {
    let action = actions(effect).into_iter().next()?;
    let is_command = action.start == 0 && !effect[action.clone()].ends_with(['s', 'n', 'g']);
    let is_keyed = is_spelt_out || KEYED.occur_in(effect);
    // Past the action, such words are more likely to be the name of what is cached.
    let is_other =
        other_concern(&effect[..if is_keyed { action.start } else { effect.len() }]).is_some();
    // With no write, a schedule or a lifetime is the point.
    let is_uncaused = trigger.is_none()
        && (TIMING.occur_in(whole)
            || NO_WRITE.occur_in(whole)
            || !is_command && (FRESHNESS.occur_in(whole) || DISTRIBUTION.occur_in(whole)));
    let unnamed = unnamed_set(effect);
    let is_about_keys =
        trigger.is_some() || is_keyed || DATA.occur_in(effect) || is_command && unnamed.is_some();
    if is_other || is_uncaused || !is_about_keys {
        return None;
    }
    let write =
        trigger.as_ref().map(|it| format!(" (`{}`)", it.trim_matches([' ', '.', '-', '>'])));
    let reason =
        format!("it orders a named set to be cleared or refreshed{}", write.unwrap_or_default());
    Some(unnamed.unwrap_or_else(|| settled(Declarable, reason)))
}

/// What orders nothing: a demand on data, or another concern.
fn property(Sentence { whole, trigger, .. }: &Sentence) -> Ruling {
    let of_data = [&TIMING, &DISTRIBUTION, &CONSISTENCY]
        .iter()
        .find_map(|it| it.first(whole))
        .filter(|_| DATA.occur_in(whole));
    let undeclarable = |word| {
        settled(
            Undeclarable,
            format!(
                "`{word}` makes it a property of freshness, timing or distribution, not of one write"
            ),
        )
    };
    let is_about_keys = trigger.is_some() && KEYED.occur_in(whole);
    (FRESHNESS.first(whole).map(undeclarable))
        .or_else(|| other_concern(whole))
        .or_else(|| of_data.map(undeclarable))
        .or_else(|| unnamed_set(whole).filter(|_| is_about_keys))
        .unwrap_or_else(|| {
            settled(OutOfScope, "it orders no stored entries to be cleared or refreshed")
        })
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
    let related = |words| {
        partial(
            Trace,
            format!(
                "`{words}` suggests a set that is known only by following dependencies: give `space_from` or `holding`"
            ),
        )
    };
    let vague = |word| partial(Intent, format!("`{word}` leaves open which keys are meant"));
    RELATION.first(&text).map(related).or_else(|| VAGUE.first(&text).map(vague))
}
