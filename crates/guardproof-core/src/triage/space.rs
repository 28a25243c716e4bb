//! A first guess at the pattern, from the requirement's own words.

use itertools::Itertools;
use regex::regex;

use super::sentence::{Sentence, actions};
use super::words::{FILLER, WRITE};

/// Whose keys they are. A value from the write stands in braces.
const OWNERS: [&str; 7] = ["user", "account", "tenant", "customer", "member", "team", "device"];

/// The patterns that the text spells out, such as `user:*` or `/blog/*`.
pub(super) fn spelt_out(text: &str) -> Vec<String> {
    let pattern =
        regex!(r"^(?:[A-Za-z_][\w.-]*:[\w{<*$][\w{}<>*$:.-]*|[\w/.:{}-]*[\w/:.-]\*[\w/:*.]*)$");
    let words: Vec<_> = text
        .split([' ', ',', '\t'])
        .map(|it| it.trim_matches(['`', '"', '\'', '(', ')', '.', ';']))
        .collect();
    let prefixes =
        words.windows(2).filter(|pair| pair[0] == "prefix" && pair[1].ends_with([':', '/']));
    let whole = words.iter().filter(|word| pattern.is_match(word)).map(|word| (*word).to_owned());
    whole.chain(prefixes.map(|pair| format!("{}*", pair[1]))).collect()
}

pub(super) fn suggest(text: &str, sentence: &Sentence) -> String {
    let spelt = spelt_out(text);
    if !spelt.is_empty() {
        return spelt.join(",");
    }
    let effect = words(&sentence.effect);
    let mut names: Vec<_> = (0..effect.len()).filter_map(|at| name_at(&effect, at)).collect();
    names.dedup();
    if names.is_empty() {
        let trigger = words(sentence.trigger.as_deref().unwrap_or_default());
        let mut nouns = effect.iter().chain(trigger.iter().skip(1)).filter(|word| is_name(word));
        names.push(nouns.next().map_or("cache", |noun| singular(noun)).to_owned());
    }
    let pattern = |name: &String| match owner(sentence, &effect) {
        Some(owner) if name == owner => format!("{name}:{{{owner}}},{name}:{{{owner}}}:*"),
        Some(owner) => format!("{name}:{{{owner}}}:*"),
        None => format!("{name}:*"),
    };
    names.iter().map(pattern).join(",")
}

fn words(text: &str) -> Vec<&str> {
    let words =
        text.split(|letter: char| !letter.is_alphanumeric() && letter != '_' && letter != '-');
    words.filter(|word| !word.is_empty()).collect()
}

fn is_name(word: &str) -> bool {
    word.contains(char::is_alphabetic)
        && !FILLER.is(word)
        && !WRITE.occur_in(word)
        && actions(word).is_empty()
}

fn singular(noun: &str) -> &str {
    noun.strip_suffix('s')
        .filter(|stem| !stem.ends_with(['s', 'u', 'i']) && !stem.ends_with("ie"))
        .unwrap_or(noun)
}

/// The kind of key that the word at `at` speaks of.
fn name_at(words: &[&str], at: usize) -> Option<String> {
    let before =
        || words[..at].iter().rev().take(2).find(|word| is_name(word)).map(|it| singular(it));
    let after =
        || words[at + 1..].iter().take_while(|word| is_name(word)).last().map(|it| singular(it));
    Some(match singular(words[at]) {
        "session" | "out" | "re-login" => "session".into(),
        "token" | "jwt" => "token".into(),
        "cache" => before()?.into(),
        "cached" => after()?.into(),
        "key" if before() == Some("api") => "api_key".into(),
        kind @ ("index" | "view" | "counter" | "code" | "lock" | "link") => {
            before().map_or(kind.into(), |name| format!("{name}_{kind}"))
        }
        _ => return None,
    })
}

fn owner(sentence: &Sentence, effect: &[&str]) -> Option<&'static str> {
    if sentence.effect.contains("all users") {
        return None;
    }
    let is_personal = effect.iter().any(|word| ["their", "my"].contains(word))
        || ["password", "logout", "log out", "logs out"]
            .iter()
            .any(|it| sentence.whole.contains(it));
    OWNERS.into_iter().find(|owner| effect.contains(owner)).or(is_personal.then_some("user"))
}
