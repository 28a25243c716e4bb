//! A canary's output, how it is steadied, and its form as a baseline file.

use std::ops::Range;

use itertools::Itertools;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json_path::JsonPath;

const VERSION: &str = "1";
const MASKED: &str = "[masked]";
const IGNORED: &str = "[ignored]";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// How the step ended: "200", "exit 0", "error".
    pub status: String,
    pub body: Content,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Content {
    Json(Value),
    Text(String),
}

/// What may differ between two outputs that count as the same.
#[derive(Debug, Default)]
pub struct Steadying {
    pub ignore: Vec<JsonPath>,
    pub mask: Vec<Regex>,
    /// How far each number at a JSONPath may be from the baseline's.
    pub tolerance: Vec<(String, f64)>,
}

impl Snapshot {
    pub fn new(status: String, body: &str) -> Self {
        let body = body.trim_start_matches('\u{feff}');
        // As a number, a lone `1.10` would be the same as `1.1`.
        let is_exact =
            |json: &Value| json.as_number().is_none_or(|it| it.to_string() == body.trim());
        let json = serde_json::from_str(body).ok().filter(is_exact);
        Self { status, body: json.map_or_else(|| Content::text(body), Content::json) }
    }

    /// Reads a baseline file.
    pub fn parse(file: &str) -> Result<Self, String> {
        let mut lines = file.trim_start().splitn(5, '\n');
        let mut field = |name: &str| {
            let value = lines.next().and_then(|line| line.strip_prefix(name)?.strip_prefix(':'));
            value.map(str::trim).ok_or_else(|| format!("its `{name}:` line is missing"))
        };
        let version = field("version")?;
        if version != VERSION {
            return Err(format!("it has version {version}, and this guardproof reads {VERSION}"));
        }
        let (status, kind) = (field("status")?.to_owned(), field("body")?);
        if lines.next().is_some_and(|line| !line.trim().is_empty()) {
            return Err("a blank line must come before its body".into());
        }
        let text = lines.next().unwrap_or_default();
        let body = match kind {
            "json" => Content::json(
                serde_json::from_str(text).map_err(|it| format!("its body is not JSON: {it}"))?,
            ),
            "text" => Content::text(text),
            other => return Err(format!("its body is `{other}`, not `json` or `text`")),
        };
        Ok(Self { status, body })
    }

    /// The text of a baseline file: a value a line, and members in the order of their names.
    pub fn to_text(&self) -> String {
        let (kind, body) = match &self.body {
            Content::Json(json) => ("json", format!("{json:#}")),
            Content::Text(text) => ("text", text.clone()),
        };
        format!("version: {VERSION}\nstatus: {}\nbody: {kind}\n\n{body}\n", self.status)
    }

    /// Rewrites each text, number and key.
    pub fn rewrite(&mut self, change: &impl Fn(&str) -> String) {
        match &mut self.body {
            Content::Text(text) => *text = change(text),
            Content::Json(json) => {
                rewrite_keys(json, change);
                for_each_leaf(json, None, &|_, leaf| rewrite_leaf(leaf, change));
                json.sort_all_objects();
            }
        }
    }
}

impl Content {
    fn json(mut value: Value) -> Self {
        value.sort_all_objects();
        Self::Json(value)
    }

    /// Editors and git change line ends, so those cannot count.
    fn text(text: &str) -> Self {
        let lines: Vec<_> = text.split('\n').map(|line| line.trim_end_matches('\r')).collect();
        Self::Text(lines.join("\n").trim_end_matches('\n').into())
    }
}

impl Steadying {
    /// Takes out what `ignore` and `mask` name.
    pub fn apply(&self, snapshot: &mut Snapshot) {
        if let Content::Json(json) = &mut snapshot.body {
            let places: Vec<_> = self.ignore.iter().flat_map(|path| pointers(path, json)).collect();
            places.iter().for_each(|pointer| remove(json, pointer));
        }
        for pattern in &self.mask {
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
                    && new.as_f64().zip(old.as_f64()).is_some_and(|(a, b)| is_near(a, b, *most))
                {
                    *new = old.clone();
                }
            }
        }
        output
    }
}

/// In binary, 1.1 is a little more than 0.1 from 1.0.
fn is_near(a: f64, b: f64, most: f64) -> bool {
    const ROUNDING: f64 = 1e-9;
    (a - b).abs() <= most * (1.0 + ROUNDING)
}

fn pointers(path: &JsonPath, json: &Value) -> Vec<String> {
    path.query_located(json).locations().map(|place| place.to_json_pointer()).collect()
}

/// An item of a list keeps its place, so that the others keep their numbers.
fn remove(json: &mut Value, pointer: &str) {
    let (parent, key) = pointer.rsplit_once('/').unwrap_or_default();
    if let Some(Value::Object(members)) = json.pointer_mut(parent).filter(|_| !pointer.is_empty()) {
        members.shift_remove(&key.replace("~1", "/").replace("~0", "~"));
    } else if let Some(item) = json.pointer_mut(pointer) {
        *item = IGNORED.into();
    }
}

/// What is already masked is left alone, so a baseline can be steadied again.
fn mask(pattern: &Regex, text: &str) -> String {
    let hide = |found: &regex::Captures| if found[0].is_empty() { "" } else { MASKED };
    text.split(MASKED).map(|part| pattern.replace_all(part, hide)).join(MASKED)
}

/// For a pattern that was written for the body as text, such as `"time":\s*\d+`.
fn mask_member(pattern: &Regex, key: &str, leaf: &mut Value) {
    let (key, value) = (Value::from(key).to_string(), leaf.to_string());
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

fn for_each_leaf(value: &mut Value, key: Option<&str>, visit: &impl Fn(Option<&str>, &mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| for_each_leaf(item, None, visit)),
        Value::Object(members) => {
            members.iter_mut().for_each(|(key, member)| for_each_leaf(member, Some(key), visit));
        }
        leaf => visit(key, leaf),
    }
}

fn rewrite_leaf(leaf: &mut Value, change: &impl Fn(&str) -> String) {
    let text = match &*leaf {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        _ => return,
    };
    if let Some(changed) = Some(change(&text)).filter(|changed| *changed != text) {
        *leaf = changed.into();
    }
}

fn rewrite_keys(value: &mut Value, change: &impl Fn(&str) -> String) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite_keys(item, change)),
        Value::Object(members) => {
            for (key, mut member) in std::mem::take(members) {
                rewrite_keys(&mut member, change);
                let mut key = change(&key);
                // Two secrets become one mask, and neither member may be lost.
                while members.contains_key(&key) {
                    key.push('\'');
                }
                members.insert(key, member);
            }
        }
        _ => {}
    }
}
