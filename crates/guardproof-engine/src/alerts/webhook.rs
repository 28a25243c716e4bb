//! `{ webhook }`: each delivery to an address that we listen on, or each alert in it.

use anyhow::Result;
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use serde_json::Value;

use super::Kind;
use super::event::{self, Event};
use super::inbox::{Format, Inbox, read_address};

const FORMAT: Format = Format { name: "webhook", decode, variables: |_| Vec::new() };

pub(super) const KIND: Kind = Kind {
    key: "webhook",
    read: |node, service, scope| {
        Ok(Box::new(Inbox::new(&FORMAT, read_address(node.required("webhook")?, service, scope)?)))
    },
};

fn decode(head: &Parts, body: &[u8]) -> Result<Vec<Event>> {
    let text = String::from_utf8_lossy(body);
    let is_json = |line| serde_json::from_str::<Value>(line).is_ok();
    let kind = head.headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    let is_form = kind.is_some_and(|kind| kind.contains("form-urlencoded"))
        && text.contains('=')
        && !text.contains(char::is_whitespace);
    Ok(match event::in_document(&text) {
        Some(events) => events,
        None if body.is_empty() => {
            head.uri.query().map(str::as_bytes).map(form).into_iter().collect()
        }
        None if event::lines(&text).all(is_json) => event::lines(&text).map(Event::line).collect(),
        None if is_form => vec![form(body)],
        None => vec![Event::line(&text)],
    })
}

/// As `name=value` pairs, so that what is searched is the text that was meant.
fn form(encoded: &[u8]) -> Event {
    let fields = url::form_urlencoded::parse(encoded).map(|(name, it)| format!("{name}={it}"));
    Event::line(&fields.collect::<Vec<_>>().join(" "))
}
