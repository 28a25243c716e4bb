//! What came back from a step.

use anyhow::{Context, Result};
use guardproof_core::evidence::Response;
use guardproof_core::json::strings;
use guardproof_core::suite::{AnswerPattern, Capture};
use guardproof_core::template::Bindings;
use guardproof_core::wording::framed;
use hyper::HeaderMap;
use hyper::header::SET_COOKIE;
use itertools::Itertools;
use serde_json::Value;

/// Nothing here is redacted yet.
pub(crate) struct Answer {
    pub response: Response,
    /// The step, as it went out: "DELETE /orders/7".
    pub sent: String,
    /// How it ended: "answered 403".
    pub outcome: String,
    /// `None` if nothing whole came back.
    pub output: Option<Output>,
}

#[derive(Default)]
pub(crate) struct Output {
    /// An HTTP status, or an exit code.
    pub status: Option<i32>,
    pub headers: HeaderMap,
    /// A body, standard output, or the text of a tool's result.
    pub body: Vec<u8>,
    /// Why `body` is still packed, so that it cannot be searched.
    pub opaque: Option<String>,
    /// Standard error, or the structured content of a tool's result.
    pub aside: String,
}

impl Answer {
    pub fn lost(sent: String, why: String) -> Self {
        Self { response: Response::Unknown, sent, outcome: why, output: None }
    }

    /// One clause that says what happened and, unless it was accepted, what the target said.
    pub fn account(&self) -> String {
        let said = self.output.as_ref().filter(|_| self.response != Response::Accepted);
        let said = said.map(Output::complaint).unwrap_or_default();
        format!("{} {}{}", self.sent, self.outcome, framed(": ", &said, ""))
    }

    pub fn fits(&self, pattern: &AnswerPattern, bindings: &Bindings) -> bool {
        self.output.iter().any(|it| pattern.fits(it.status, |text| it.holds(text), bindings))
    }
}

impl Output {
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    pub fn holds(&self, wanted: &str) -> bool {
        [&*self.text(), &self.aside].iter().any(|text| searchable(text).contains(wanted))
    }

    /// A page of HTML says nothing that its status does not.
    pub fn complaint(&self) -> String {
        let is_command = self.status.is_some() && !self.aside.trim().is_empty();
        let text = if is_command { self.aside.as_str().into() } else { self.text() };
        Some(text.trim()).filter(|text| !text.starts_with('<')).unwrap_or_default().into()
    }

    /// The name and value of each cookie that it sets.
    pub fn cookies(&self) -> impl Iterator<Item = (&str, &str)> {
        self.headers.get_all(SET_COOKIE).iter().filter_map(|line| {
            let (name, value) = line.to_str().ok()?.split(';').next()?.split_once('=')?;
            Some((name.trim(), value.trim()))
        })
    }

    pub fn capture(&self, capture: &Capture) -> Result<String> {
        let text = |value: &hyper::header::HeaderValue| {
            String::from_utf8_lossy(value.as_bytes()).into_owned()
        };
        match capture {
            Capture::Json(path) => {
                let body: Value = serde_json::from_slice(&self.body).context("it is not JSON")?;
                match path.query(&body).first().filter(|found| !found.is_null()) {
                    Some(Value::String(found)) => Ok(found.clone()),
                    found => {
                        found.map(Value::to_string).with_context(|| format!("it has no {path}"))
                    }
                }
            }
            Capture::Header(name) => {
                self.headers.get(name).map(text).with_context(|| format!("it has no {name} header"))
            }
            Capture::Cookie(name) => (self.cookies())
                .find_map(|(key, value)| (key == name).then(|| value.to_owned()))
                .with_context(|| format!("it sets no cookie {name}")),
            Capture::Regex(pattern) => (pattern.captures(&self.text()))
                .and_then(|found| Some(found.get(1).or(found.get(0))?.as_str().to_owned()))
                .with_context(|| format!("nothing in it matches `{pattern}`")),
        }
    }
}

/// `text`, and if it is JSON each string in it, so that a search need not know how it was escaped.
pub(crate) fn searchable(text: &str) -> String {
    let value = text.contains('\\').then(|| serde_json::from_str(text).ok()).flatten();
    [text].into_iter().chain(value.iter().flat_map(strings)).join("\0")
}
