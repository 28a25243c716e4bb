//! What came back from a step.

use anyhow::{Context, Result};
use guardproof_core::evidence::Response;
use guardproof_core::glob::Glob;
use guardproof_core::json::strings;
use guardproof_core::redact::Secrets;
use guardproof_core::snapshot::{parse_exact, show_exact};
use guardproof_core::suite::{AnswerPattern, Capture, Step, StepAction};
use guardproof_core::template::{Bindings, Template, bind_json};
use guardproof_core::wording::framed;
use hyper::HeaderMap;
use hyper::header::SET_COOKIE;
use itertools::Itertools;
use serde_json::Value;
use url::{Position, Url};

use super::Doubt;

/// Nothing here is redacted yet.
pub(crate) struct Answer {
    pub response: Response,
    /// The step, as it went out: "DELETE /orders/7".
    pub sent: String,
    /// How it ended: "answered 403".
    pub outcome: String,
    /// `None` if nothing whole came back.
    pub output: Option<Output>,
    /// Why its refusal may be no guard's.
    pub doubt: Option<Doubt>,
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
        Self { response: Response::Unknown, sent, outcome: why, output: None, doubt: None }
    }

    /// One clause that says what happened and, unless it was accepted, what the target said.
    pub fn account(&self) -> String {
        let said = self.output.as_ref().filter(|_| self.response != Response::Accepted);
        let said = said.map(Output::complaint).unwrap_or_default();
        format!("{} {}{}", self.sent, self.outcome, framed(": ", &said, ""))
    }

    /// It counts as accepted if it is what `step` calls so.
    pub fn judged_by(self, step: &Step, bindings: &Bindings) -> Self {
        match &step.accepted {
            Some(pattern) if self.fits(pattern, bindings) => {
                Self { response: Response::Accepted, doubt: None, ..self }
            }
            _ => self,
        }
    }

    pub fn fits(&self, pattern: &AnswerPattern, bindings: &Bindings) -> bool {
        self.output.iter().any(|output| {
            let has = |(name, value): &(String, Template)| {
                output.has_header(name, &Glob::new(value.render_with(bindings, Glob::escape)))
            };
            pattern.fits(output.status, |text| output.holds(text), bindings)
                && pattern.headers.iter().all(has)
        })
    }

    /// Adds the credentials that `step` sent, and the cookies that came back.
    pub fn learn(&self, step: &Step, bindings: &Bindings, secrets: &mut Secrets) {
        if let StepAction::Request(request) = &step.action {
            request
                .headers
                .iter()
                .for_each(|(name, it)| secrets.add_header(name, &it.render(bindings)));
        }
        for (_, value) in self.output.iter().flat_map(Output::cookies) {
            secrets.add_if_credential("cookie", value);
        }
    }

    /// Takes what `step` captures from an accepted answer. The error names what is not there.
    pub fn capture(
        &self,
        step: &Step,
        into: &mut Bindings,
        secrets: &mut Secrets,
    ) -> Result<(), String> {
        let accepted = self.output.as_ref().filter(|_| self.response == Response::Accepted);
        for (output, (name, capture)) in accepted.into_iter().cartesian_product(&step.captures) {
            let value = output
                .capture(capture)
                .map_err(|why| format!("`{name}` was not captured: {why}"))?;
            bind_json(into, name, &value);
            secrets.add_if_credential(name, &into[name]);
        }
        Ok(())
    }

    /// As [`Self::capture`], where an answer that lacks one is no answer.
    pub fn require_captures(&mut self, step: &Step, into: &mut Bindings, secrets: &mut Secrets) {
        if let Err(why) = self.capture(step, into, secrets) {
            *self = Self::lost(self.sent.clone(), format!("{}, but {why}", self.outcome));
        }
    }
}

impl Output {
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    pub fn holds(&self, wanted: &str) -> bool {
        [&*self.text(), &self.aside].iter().any(|text| searchable(text).contains(wanted))
    }

    /// A `Location` also matches without its scheme and host.
    fn has_header(&self, name: &str, glob: &Glob) -> bool {
        self.headers.get_all(name).iter().any(|value| {
            let url = value
                .to_str()
                .ok()
                .filter(|_| name.eq_ignore_ascii_case("location"))
                .and_then(|it| Url::parse(it).ok());
            glob.matches(value.as_bytes())
                || url.is_some_and(|it| glob.matches(it[Position::BeforePath..].as_bytes()))
        })
    }

    /// A page of HTML says nothing that its status does not.
    pub fn complaint(&self) -> String {
        let is_command = self.status.is_some() && !self.aside.trim().is_empty();
        let text = if is_command { self.aside.as_str().into() } else { self.text() };
        Some(text.trim()).filter(|text| !text.starts_with('<')).unwrap_or_default().into()
    }

    /// The name and value of each cookie that it sets.
    fn cookies(&self) -> impl Iterator<Item = (&str, &str)> {
        self.headers.get_all(SET_COOKIE).iter().filter_map(|line| {
            let (name, value) = line.to_str().ok()?.split(';').next()?.split_once('=')?;
            Some((name.trim(), value.trim()))
        })
    }

    fn capture(&self, capture: &Capture) -> Result<Value> {
        let text = |value: &hyper::header::HeaderValue| {
            String::from_utf8_lossy(value.as_bytes()).into_owned()
        };
        let text = match capture {
            Capture::Json(path) => {
                let body = parse_exact(&self.text()).context("it is not JSON")?;
                let found = path.query(&body).first().filter(|found| !found.is_null());
                let found = found.with_context(|| format!("it has no {path}"))?;
                // A number that is too long for JSON's own goes on as its digits.
                let (held, exact) = (found.to_string(), show_exact(&found.to_string()));
                return Ok(if held == exact { found.clone() } else { exact.into() });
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
        };
        text.map(Value::from)
    }
}

/// `text`, and if it is JSON each string in it, so that a search need not know how it was escaped.
pub(crate) fn searchable(text: &str) -> String {
    let value = text.contains('\\').then(|| serde_json::from_str(text).ok()).flatten();
    [text].into_iter().chain(value.iter().flat_map(strings)).join("\0")
}
