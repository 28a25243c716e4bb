//! What may differ between two outputs that count as the same.

use std::ops::Range;

use itertools::Itertools;
use regex::{Regex, regex};
use serde_json::Value;
use serde_json_path::JsonPath;

use super::{Content, Snapshot, exact, rewrite_leaf};
use crate::json::for_each_leaf;
use crate::redact::MASK;

const MASKED: &str = "[masked]";
const IGNORED: &str = "[ignored]";

#[derive(Debug, Default)]
pub struct Steadying {
    pub ignore: Vec<JsonPath>,
    pub mask: Vec<Regex>,
    /// How far each number at a JSONPath may be from the baseline's.
    pub tolerance: Vec<(String, f64)>,
}

impl Steadying {
    /// Takes out the values that `ignore` and `mask` name. Their places stay, so one that goes is seen.
    pub fn apply(&self, snapshot: &mut Snapshot) {
        if let Content::Json(json) = &mut snapshot.body {
            let places: Vec<_> = self.ignore.iter().flat_map(|path| pointers(path, json)).collect();
            for pointer in places {
                json.pointer_mut(&pointer).into_iter().for_each(|value| *value = IGNORED.into());
            }
        }
        for pattern in &self.mask {
            snapshot.headers.values_mut().for_each(|value| *value = mask(pattern, value));
            match &mut snapshot.body {
                Content::Text(text) => snapshot.body = Content::text(&mask(pattern, text)),
                Content::Json(json) => for_each_leaf(json, None, &|key, leaf| {
                    key.inspect(|key| mask_member(pattern, key, leaf));
                    rewrite_leaf(leaf, &|text| mask(pattern, text));
                }),
            }
        }
    }

    /// `output`, with the baseline's number wherever its own is within the tolerance.
    pub fn forgive(limits: &[(String, f64)], output: &Snapshot, baseline: &Snapshot) -> Snapshot {
        let mut output = output.clone();
        let (Content::Json(new), Content::Json(old)) = (&mut output.body, &baseline.body) else {
            return output;
        };
        for (path, most) in limits {
            let Ok(path) = JsonPath::parse(path) else { continue };
            for pointer in pointers(&path, new) {
                if let Some((new, old)) = new.pointer_mut(&pointer).zip(old.pointer(&pointer))
                    && exact::number(new)
                        .zip(exact::number(old))
                        .is_some_and(|(a, b)| is_near(a, b, *most))
                {
                    *new = old.clone();
                }
            }
        }
        output
    }
}

impl Snapshot {
    /// Drops what `baseline` does not record, since the first release wrote no more: which variable
    /// was redacted, that an ignored member was there, and the last digits of a long number.
    pub fn reduce_to(&mut self, baseline: &Self) {
        match (&mut self.body, &baseline.body) {
            (Content::Json(new), Content::Json(old)) => reduce(new, old),
            (Content::Text(new), Content::Text(old)) if unnamed(new) == *old => new.clone_from(old),
            _ => {}
        }
    }
}

fn reduce(new: &mut Value, old: &Value) {
    match (&mut *new, old) {
        (Value::Object(members), Value::Object(known)) => {
            members.retain(|key, value| *value != IGNORED || known.contains_key(key));
            for (key, mut value) in std::mem::take(members) {
                let key = Some(unnamed(&key))
                    .filter(|it| {
                        !known.contains_key(&key)
                            && known.contains_key(it)
                            && !members.contains_key(it)
                    })
                    .unwrap_or(key);
                known.get(&key).into_iter().for_each(|old| reduce(&mut value, old));
                members.insert(key, value);
            }
        }
        (Value::Array(items), Value::Array(known)) => {
            items.iter_mut().zip(known).for_each(|(new, old)| reduce(new, old));
        }
        (Value::String(text), Value::String(known)) if unnamed(text) == *known => {
            *new = old.clone()
        }
        (new, _) if new.is_string() && old.is_f64() && exact::number(new) == old.as_f64() => {
            *new = old.clone()
        }
        _ => {}
    }
}

fn unnamed(text: &str) -> String {
    regex!(r"\{\{env\.[\w.]+\}\}").replace_all(text, MASK).into()
}

/// In binary, 1.1 is a little more than 0.1 from 1.0.
fn is_near(a: f64, b: f64, most: f64) -> bool {
    const ROUNDING: f64 = 1e-9;
    (a - b).abs() <= most * (1.0 + ROUNDING)
}

fn pointers(path: &JsonPath, json: &Value) -> Vec<String> {
    path.query_located(json).locations().map(|place| place.to_json_pointer()).collect()
}

/// What is already masked is left alone, so a baseline can be steadied again.
fn mask(pattern: &Regex, text: &str) -> String {
    let hide = |found: &regex::Captures| if found[0].is_empty() { "" } else { MASKED };
    text.split(MASKED).map(|part| pattern.replace_all(part, hide)).join(MASKED)
}

/// For a pattern that was written for the body as text, such as `"time":\s*\d+`.
fn mask_member(pattern: &Regex, key: &str, leaf: &mut Value) {
    let (key, value) = (Value::from(key).to_string(), exact::show_exact(&leaf.to_string()));
    let overlap = |colon: &str| -> Option<Range<usize>> {
        let (member, start) = (format!("{key}{colon}{value}"), key.len() + colon.len());
        let found =
            pattern.find_iter(&member).find(|it| it.start() < key.len() && it.end() > start);
        Some(found?.end() - start..value.len())
    };
    if let Some(rest) =
        [":", ": "].into_iter().find_map(overlap).filter(|_| !value.contains(MASKED))
    {
        *leaf = format!("{MASKED}{}", value[rest].trim_end_matches('"')).into();
    }
}
