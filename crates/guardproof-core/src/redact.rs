//! Keeps secrets out of everything that is stored or shown.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::Value;

use crate::template::{for_each_string, json_escape, percent_encode};
use crate::wording::cut;

const MASK: &str = "[redacted]";

/// The values that must never be stored or shown.
#[derive(Debug, Clone, Default)]
pub struct Secrets(BTreeSet<String>);

impl Secrets {
    pub fn add(&mut self, secret: &str) {
        if secret.is_empty() {
            return;
        }
        // A target may echo the value inside JSON, a URL or a quoted command.
        self.0.insert(json_escape(secret));
        self.0.insert(percent_encode(secret));
        self.0.insert(secret.replace('\'', r"'\''"));
        self.0.insert(secret.to_owned());
    }

    /// Adds the value of a variable whose name says that it is a credential.
    pub fn add_if_credential(&mut self, name: &str, value: &str) {
        const WORDS: [&str; 7] =
            ["KEY", "TOKEN", "SECRET", "PASSW", "CREDENTIAL", "AUTH", "COOKIE"];
        // Shorter values are switches, such as `USE_AUTH=true`.
        const SHORTEST: usize = 6;
        let name = name.to_uppercase();
        if value.len() >= SHORTEST && WORDS.iter().any(|word| name.contains(word)) {
            self.add(value);
        }
    }

    /// Adds the credential in a header, which follows the scheme if there is one.
    pub fn add_header(&mut self, name: &str, value: &str) {
        self.add_if_credential(name, value.rsplit(' ').next().unwrap_or(value));
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    /// Masks every stretch that some secret covers, so overlapping secrets leave no remainder.
    pub fn redact(&self, text: &str) -> String {
        let found = self.0.iter().flat_map(|secret| text.match_indices(secret));
        let hits = found.map(|(at, hit)| at..at + hit.len()).sorted_by_key(|hit| hit.start);
        let (mut clean, mut done) = (String::new(), 0);
        for hit in hits {
            if hit.start >= done {
                clean.push_str(&text[done..hit.start]);
                clean.push_str(MASK);
            }
            done = done.max(hit.end);
        }
        clean + &text[done..]
    }

    pub fn redact_json(&self, value: &mut Value) {
        for_each_string(value, &|text| *text = self.redact(text));
    }

    /// The start of `text` on one line. Redacting comes first, or a cut could halve a secret.
    pub fn excerpt(&self, text: &str) -> String {
        cut(&self.redact(text).split_whitespace().collect_vec().join(" "), 400)
    }
}
