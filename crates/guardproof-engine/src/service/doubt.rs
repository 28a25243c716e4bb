//! Answers that look like a refusal, although the attempt may never have reached the guard.

use std::collections::BTreeSet;

use guardproof_core::json::{entries, items};
use guardproof_core::redact::names_credential;
use guardproof_core::suite::{Body, StepAction};
use guardproof_core::template::Bindings;
use hyper::HeaderMap;
use hyper::header::COOKIE;
use regex::regex;
use serde_json::Value;

use super::Output;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Doubt {
    Credentials,
    RateLimit,
    Csrf,
    Shape,
    Arguments,
}

impl Doubt {
    /// Of an answer over HTTP.
    pub(super) fn of_status(output: &Output, had_credentials: bool) -> Option<Self> {
        let csrf = regex!(
            r"(?i-u)[cx]srf[a-z _-]{0,24}(fail|missing|invalid|incorrect|mismatch|not set|expired)|(invalid|missing|verify) ?([cx]srf|authenticity)"
        );
        match output.status? {
            401 if had_credentials => Some(Self::Credentials),
            429 => Some(Self::RateLimit),
            400 | 403 | 422 if csrf.is_match(&output.text()) => Some(Self::Csrf),
            _ => None,
        }
    }

    /// Of an answer to `attempt`, where `control` is meant to work.
    pub fn of_shape(
        output: &Output,
        [attempt, control]: [&StepAction; 2],
        with: &Bindings,
    ) -> Option<Self> {
        let is_bad_request =
            matches!((attempt, output.status?), (StepAction::Request(_), 400 | 422));
        (is_bad_request && shape(attempt, with) != shape(control, with)).then_some(Self::Shape)
    }

    /// Of a tool's error. `schema` is the tool's, if the server lists it.
    pub(super) fn of_tool_error(
        text: &str,
        arguments: &Value,
        schema: Option<&Value>,
    ) -> Option<Self> {
        // As the official SDKs word it.
        let of_sdk = regex!(
            r"(?i-u)error -32602|input validation error|invalid arguments for tool|[0-9] validation errors? for|missing (1 )?required (positional )?argument|unexpected keyword argument"
        );
        let misfits = |schema: &Value| {
            let lacks = |name: &Value| name.as_str().is_some_and(|it| arguments.get(it).is_none());
            let takes_any = schema.get("additionalProperties").is_some_and(|it| *it != false);
            let is_unknown =
                |name| schema["properties"].as_object().is_some_and(|it| !it.contains_key(name));
            items(&schema["required"]).iter().any(lacks)
                || !takes_any && entries(arguments).any(|(name, _)| is_unknown(name))
        };
        (of_sdk.is_match(text) || schema.is_some_and(misfits)).then_some(Self::Arguments)
    }

    pub fn why(self) -> &'static str {
        match self {
            Self::Credentials => {
                "the credentials may just be stale, so the guard may never have been asked"
            }
            Self::RateLimit => "a rate limit may have come before the guard",
            Self::Csrf => "the check against CSRF came before the guard",
            Self::Shape => {
                "the control's request has another shape, so a slip in the attempt would look the same"
            }
            Self::Arguments => {
                "the error is about the tool's name or arguments, so the guard may never have been asked"
            }
        }
    }

    /// `said` is the start of the answer, redacted.
    pub fn remedy(self, status: Option<i32>, said: &str) -> String {
        let mend = match self {
            Self::Credentials => "renew the credentials, best as an actor with `verify`",
            Self::RateLimit => "lift the limit for the test, or lower `--jobs`",
            Self::Csrf => "send the token, as in `{{cookie.csrftoken}}`",
            Self::Shape => "make the control the same step, as in `control = { as = \"admin\" }`",
            Self::Arguments => "check the call against the tool's schema",
        };
        let keys = match (self, status) {
            (Self::Csrf, Some(status)) => format!("status = {status}, contains = \"CSRF\""),
            (_, Some(status)) => format!("status = {status}"),
            (_, None) => {
                let start: String = said.chars().take_while(|it| *it != '[').take(40).collect();
                format!("contains = {}", Value::from(start.trim()))
            }
        };
        format!("{mend}; if this answer is the guard's, write `rejected = {{ {keys} }}`")
    }
}

/// Whether a request says who sends it. A token against CSRF does not.
pub(super) fn has_credentials(headers: &HeaderMap, path: &str, body: &str) -> bool {
    let is_csrf = |name: &str| regex!("(?i-u)[cx]srf").is_match(name);
    let in_header = headers.iter().any(|(name, value)| match name {
        _ if name == COOKIE => {
            String::from_utf8_lossy(value.as_bytes()).split(';').any(|it| !is_csrf(it))
        }
        name => {
            !is_csrf(name.as_str())
                && (names_credential(name.as_str()) || name.as_str().contains("session"))
        }
    });
    let members = regex!(r#"(?i-u)([\w-]*(token|api_?key|secret|session|jwt|signature))("\s*:|=)"#);
    in_header
        || [path, body].iter().flat_map(|it| members.find_iter(it)).any(|it| !is_csrf(it.as_str()))
}

/// The method, the path, and the names of the members of the query and the body.
fn shape(action: &StepAction, bindings: &Bindings) -> Option<(String, String, BTreeSet<String>)> {
    let StepAction::Request(request) = action else { return None };
    let address = request.address.template().render(bindings);
    let (path, query) = address.split_once('?').unwrap_or((&address, ""));
    let pairs = |text: &str| {
        Vec::from_iter(
            url::form_urlencoded::parse(text.as_bytes()).map(|(name, _)| name.into_owned()),
        )
    };
    let mut names = BTreeSet::from_iter(pairs(query).into_iter().map(|name| format!("?{name}")));
    names.extend(match &request.body {
        None => Vec::new(),
        Some(Body::Json(json)) => members(&json.render(bindings), "$"),
        Some(Body::Form(fields)) => fields.iter().map(|(name, _)| name.clone()).collect(),
        Some(Body::Text(text)) => match text.render(bindings) {
            text if let Ok(json) = serde_json::from_str(&text) => members(&json, "$"),
            text if text.contains('=') => pairs(&text),
            _ => vec![String::new()],
        },
    });
    Some((request.method.clone(), path.into(), names))
}

fn members(json: &Value, place: &str) -> Vec<String> {
    let named =
        entries(json).flat_map(|(name, member)| members(member, &format!("{place}.{name}")));
    named
        .chain(items(json).iter().flat_map(|item| members(item, place)))
        .chain([place.into()])
        .collect()
}
