//! `{ webhook }`: each delivery to an address that we listen on, or each alert in it.

use anyhow::Result;
use axum::http::request::Parts;
use guardproof_io::http_body::is_kind;
use itertools::Itertools;
use serde_json::Value;

use super::ChannelKind;
use super::event::{self, EventBatch, RawEvent};
use super::inbox::{DeliveryFormat, Inbox, read_address};

const FORMAT: DeliveryFormat =
    DeliveryFormat { name: "webhook", decode, variables: |_| Vec::new() };

pub(super) const KIND: ChannelKind = ChannelKind {
    key: "webhook",
    read: |node, service, scope| {
        Ok(Box::new(Inbox::new(&FORMAT, read_address(node.required("webhook")?, service, scope)?)))
    },
};

fn decode(head: &Parts, body: &[u8]) -> Result<Vec<RawEvent>> {
    let text = String::from_utf8_lossy(body);
    let is_json = |line| serde_json::from_str::<Value>(line).is_ok();
    let is_form = is_kind(&head.headers, "form-urlencoded")
        && text.contains('=')
        && !text.contains(char::is_whitespace);
    let mut events = EventBatch::default();
    if !events.add_document(&text)? {
        if body.is_empty() {
            head.uri.query().iter().try_for_each(|query| events.add(form(query.as_bytes())))?;
        } else if event::lines(&text).all(is_json) {
            event::lines(&text).try_for_each(|line| events.add(RawEvent::line(line)))?;
        } else {
            events.add(if is_form { form(body) } else { RawEvent::line(&text) })?;
        }
    }
    Ok(events.into())
}

/// As `name=value` pairs, so that what is searched is the text that was meant.
fn form(encoded: &[u8]) -> RawEvent {
    let mut fields = url::form_urlencoded::parse(encoded).map(|(name, it)| format!("{name}={it}"));
    RawEvent::line(&fields.join(" "))
}
