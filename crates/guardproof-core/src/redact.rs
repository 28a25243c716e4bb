//! Keeps secrets out of everything that is stored or shown.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use itertools::Itertools;
use memchr::memmem;
use regex::{Captures, regex};
use serde_json::Value;

use crate::json::for_each_string;
use crate::template::{json_escape, percent_encode};
use crate::unescape::Unescaped;
use crate::wording::cut;

pub const MASK: &str = "[redacted]";
/// Shorter values are switches, such as `USE_AUTH=true`.
const SHORTEST: usize = 6;

/// The values that must never be stored or shown, each with its variable's placeholder if it has one.
#[derive(Debug, Clone, Default)]
pub struct Secrets(BTreeMap<String, Option<String>>);

/// Whether a variable, header or capture of this name holds a credential.
pub fn names_credential(name: &str) -> bool {
    const WORDS: [&str; 7] = ["KEY", "TOKEN", "SECRET", "PASSW", "CREDENTIAL", "AUTH", "COOKIE"];
    let name = name.to_uppercase();
    WORDS.iter().any(|word| name.contains(word))
}

/// Masks the values that a text itself calls credentials, as in `access_token=…`.
pub fn hide_labelled(text: &str) -> String {
    let labelled = regex!(
        r#"(?i-u)((?:token|secret|passw(?:or)?d|(?:api|access|private|secret)[_-]?key|credential|authorization|session_?id|jwt)["']?[ \t]*[:=][ \t]*["']?(?:(?:bearer|basic) )?)(?u:[^\s"'&<>,;\[\{]{6,})|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"#
    );
    let hide = |found: &Captures| format!("{}{MASK}", found.get(1).map_or("", |it| it.as_str()));
    labelled.replace_all(text, hide).into()
}

impl Secrets {
    pub fn add(&mut self, secret: &str) {
        self.add_named(secret, None);
    }

    /// Adds the value of the placeholder `name`.
    pub fn add_variable(&mut self, name: &str, secret: &str) {
        self.add_named(secret, Some(format!("{{{{{name}}}}}")));
    }

    fn add_named(&mut self, secret: &str, placeholder: Option<String>) {
        // A target may echo the value inside JSON, a URL or a quoted command, and escape it once more.
        let spelt = [
            secret.into(),
            json_escape(secret),
            percent_encode(secret),
            secret.replace('\'', r"'\''"),
        ];
        for form in spelt.into_iter().chain(in_base64(secret)).filter(|it| !it.is_empty()) {
            self.insert(form, placeholder.clone());
        }
    }

    fn insert(&mut self, form: String, placeholder: Option<String>) {
        let known = self.0.entry(form).or_default();
        *known = known.take().or(placeholder);
    }

    /// Adds the value of a variable whose name says that it is a credential.
    pub fn add_if_credential(&mut self, name: &str, value: &str) {
        if value.len() >= SHORTEST && names_credential(name) {
            self.add(value);
        }
    }

    /// Adds the credential in a header, which follows the scheme if there is one.
    pub fn add_header(&mut self, name: &str, value: &str) {
        self.add_if_credential(name, value.rsplit(' ').next().unwrap_or(value));
    }

    pub fn extend(&mut self, other: &Self) {
        other
            .0
            .iter()
            .for_each(|(form, placeholder)| self.insert(form.clone(), placeholder.clone()));
    }

    pub fn redact(&self, text: &str) -> String {
        self.replace(text, |_| MASK)
    }

    /// As [`Self::redact`], where a variable's value becomes its placeholder, so that two stay apart.
    pub fn redact_by_name(&self, text: &str) -> String {
        self.replace(text, |placeholder| placeholder.unwrap_or(MASK))
    }

    /// Masks every stretch that some secret covers, so overlapping secrets leave no remainder.
    fn replace<'s>(&'s self, text: &str, mask: impl Fn(Option<&'s str>) -> &'s str) -> String {
        let unescaped = self.0.first_key_value().and_then(|_| Unescaped::new(text.as_bytes()));
        let mut hits: Vec<(Range<usize>, _)> = Vec::new();
        for (form, placeholder) in &self.0 {
            let mut hit = |range| hits.push((range, placeholder.as_deref()));
            text.match_indices(form).for_each(|(at, _)| hit(at..at + form.len()));
            // A short value is as likely to be the digits of an escape.
            if let Some(plain) = unescaped.as_ref().filter(|_| form.len() >= SHORTEST) {
                let form = form.replace('+', " ");
                memmem::find_iter(&plain.bytes, &form)
                    .for_each(|at| hit(plain.source_of(at..at + form.len())));
            }
        }
        hits.sort_by_key(|(hit, _)| (hit.start, Reverse(hit.end)));
        let (mut clean, mut done) = (String::new(), 0);
        for (hit, placeholder) in hits {
            if hit.start >= done {
                clean.push_str(&text[done..text.floor_char_boundary(hit.start)]);
                clean.push_str(mask(placeholder));
            }
            done = done.max(text.ceil_char_boundary(hit.end));
        }
        clean + &text[done..]
    }

    pub fn redact_json(&self, value: &mut Value) {
        for_each_string(value, &|text| *text = self.redact(text));
    }

    /// The start of `text` on one line. Redacting comes first, or a cut could halve a secret.
    pub fn excerpt(&self, text: &str) -> String {
        cut(&self.redact(text).split_whitespace().join(" "), 400)
    }
}

/// By itself, and the letters that it alone decides at each place in a longer text, in both alphabets.
fn in_base64(secret: &str) -> Vec<String> {
    if secret.len() < SHORTEST {
        return Vec::new();
    }
    let inside = (0..3).map(|before: usize| {
        let letters = BASE64_STANDARD_NO_PAD.encode([&vec![0; before], secret.as_bytes()].concat());
        letters[(before * 8).div_ceil(6)..(before + secret.len()) * 8 / 6].to_owned()
    });
    let forms =
        inside.chain([BASE64_STANDARD.encode(secret), BASE64_STANDARD_NO_PAD.encode(secret)]);
    forms.flat_map(|form| [form.replace('+', "-").replace('/', "_"), form]).collect()
}
