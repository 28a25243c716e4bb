//! A canary's output, and its form as a baseline file.

mod exact;
mod steadying;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::for_each_leaf;
use crate::redact::{MASK, hide_labelled};

pub use exact::{parse_exact, show_exact};
pub use steadying::Steadying;

/// A baseline is an input file, and must stay within their limit.
pub const LARGEST: usize = 16 << 20;

#[derive(Debug, thiserror::Error)]
#[error("its output is over a baseline's limit of 16 MiB")]
pub struct OutputTooLarge;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// How the step ended: "200", "exit 0", "error".
    pub status: String,
    /// Those that the canary chose, and the answer had.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    pub body: Content,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Content {
    Json(Value),
    Text(String),
}

impl Snapshot {
    pub fn new(status: String, body: &str) -> Result<Self, OutputTooLarge> {
        if body.len() > LARGEST {
            return Err(OutputTooLarge);
        }
        let body = body.trim_start_matches('\u{feff}');
        // As a number, a lone `1.10` would be the same as `1.1`.
        let is_exact = |json: &Value| {
            exact::number(json).is_none()
                || json.as_number().is_some_and(|it| it.to_string() == body.trim())
        };
        let json = parse_exact(body).ok().filter(is_exact);
        let body = json.map_or_else(|| Content::text(body), Content::json);
        Ok(Self { status, headers: BTreeMap::new(), body })
    }

    /// Reads a baseline file. Version 2 has headers.
    pub fn parse(file: &str) -> Result<Self, String> {
        let mut rest = file.trim_start();
        let mut field = |name: &str| {
            let (line, next) = rest.split_once('\n').unwrap_or((rest, ""));
            let value = line.strip_prefix(name).and_then(|it| it.strip_prefix(':'));
            value
                .map(str::trim)
                .inspect(|_| rest = next)
                .ok_or_else(|| format!("its `{name}:` line is missing"))
        };
        let version = field("version")?;
        if !["1", "2"].contains(&version) {
            return Err(format!("it has version {version}, and this guardproof reads 1 and 2"));
        }
        let (status, mut headers) = (field("status")?.to_owned(), BTreeMap::new());
        while let Ok(header) = field("header") {
            let (name, value) = header.split_once(':').ok_or("a `header:` line lacks its value")?;
            headers.insert(name.into(), value.trim().into());
        }
        let kind = field("body")?;
        let (blank, text) = rest.split_once('\n').unwrap_or((rest, ""));
        if !blank.trim().is_empty() {
            return Err("a blank line must come before its body".into());
        }
        let body = match kind {
            "json" => Content::json(
                parse_exact(text).map_err(|it| format!("its body is not JSON: {it}"))?,
            ),
            "text" => Content::text(text),
            other => return Err(format!("its body is `{other}`, not `json` or `text`")),
        };
        Ok(Self { status, headers, body })
    }

    /// The text of a baseline file: a value a line, and members in the order of their names.
    pub fn to_text(&self) -> String {
        let (kind, body) = match &self.body {
            Content::Json(json) => ("json", show_exact(&format!("{json:#}"))),
            Content::Text(text) => ("text", text.clone()),
        };
        let headers = self.headers.iter().map(|(name, value)| format!("header: {name}: {value}\n"));
        let (version, headers) =
            (if self.headers.is_empty() { 1 } else { 2 }, String::from_iter(headers));
        format!("version: {version}\nstatus: {}\n{headers}body: {kind}\n\n{body}\n", self.status)
    }

    /// Rewrites each text, number and key.
    pub fn rewrite(&mut self, change: &impl Fn(&str) -> String) {
        self.headers.values_mut().for_each(|value| *value = change(value));
        match &mut self.body {
            Content::Text(text) => *text = change(text),
            Content::Json(json) => {
                rewrite_keys(json, change);
                for_each_leaf(json, None, &|_, leaf| rewrite_leaf(leaf, change));
                json.sort_all_objects();
            }
        }
    }

    /// Masks what the output itself calls a credential, such as the member `access_token`.
    pub fn hide_credentials(&mut self) {
        let hide = |name: &str, value: &mut String| {
            let label = format!("{name}: ");
            let hidden = hide_labelled(&format!("{label}{value}"));
            let own = hidden.strip_prefix(&label).unwrap_or(MASK);
            *value =
                if own.starts_with(MASK) && !value.starts_with(MASK) { MASK } else { own }.into();
        };
        self.headers.iter_mut().for_each(|(name, value)| hide(name, value));
        match &mut self.body {
            Content::Text(text) => *text = hide_labelled(text),
            Content::Json(json) => for_each_leaf(json, None, &|key, leaf| {
                if let (None, Value::String(text)) = (exact::number(leaf), leaf) {
                    hide(key.unwrap_or_default(), text);
                }
            }),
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

fn rewrite_leaf(leaf: &mut Value, change: &impl Fn(&str) -> String) {
    let text = match &*leaf {
        Value::String(text) => exact::digits(text).unwrap_or(text).to_owned(),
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
