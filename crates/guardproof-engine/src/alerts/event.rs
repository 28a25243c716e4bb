//! Cuts what a channel delivers into events, since one event serves one result.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use guardproof_io::text::MIB;
use jiff::Timestamp;
use serde_json::{Map, Value};

const LARGEST_BATCH: usize = 256 * MIB;

/// The members under which well-known APIs list their events.
const LISTS: &[&str] = &[
    "alerts", "data", "entries", "events", "hits", "items", "lines", "logs", "messages", "records",
    "result", "results", "rows",
];
/// What Prometheus and Alertmanager call an alert that is telling nobody.
const QUIET: &[(&str, &str)] = &[
    ("/status", "resolved"),
    ("/status/state", "suppressed"),
    ("/state", "pending"),
    ("/state", "inactive"),
];

pub(crate) struct RawEvent {
    pub text: String,
    /// What stays the same when a channel shows this event again.
    pub identity: String,
    /// When it began, if it is an alert that lasts.
    pub began: Option<Timestamp>,
}

impl RawEvent {
    pub fn line(text: &str) -> Self {
        Self { text: text.into(), identity: text.into(), began: None }
    }

    /// The memory that it takes.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.text.len() + self.identity.len()
    }

    /// `item`, inside what its list stood in.
    fn item(item: &Value, whole: &Value) -> Option<Self> {
        let start = ["startsAt", "activeAt"].iter().find_map(|key| item.get(key)?.as_str());
        let is_quiet =
            |(place, word): &(&str, &str)| item.pointer(place).is_some_and(|it| it == word);
        if item.get("labels").is_some() && QUIET.iter().any(is_quiet) {
            return None;
        }
        Some(Self {
            text: whole.as_str().map_or_else(|| whole.to_string(), String::from),
            identity: match item.get("labels").zip(start) {
                Some((labels, start)) => format!("{labels} {start}"),
                None => item.to_string(),
            },
            began: start.and_then(|start| start.parse().ok()),
        })
    }
}

pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(|line| line.trim_start_matches('\u{feff}').trim()).filter(|it| !it.is_empty())
}

/// The events of one delivery or answer. Each repeats what stood around it, so they can outgrow it.
#[derive(Default)]
pub(super) struct EventBatch {
    events: Vec<RawEvent>,
    size: usize,
}

impl EventBatch {
    pub fn add(&mut self, event: RawEvent) -> Result<()> {
        self.size += event.size();
        ensure!(self.size <= LARGEST_BATCH, "its events are over the limit of 256 MiB");
        self.events.push(event);
        Ok(())
    }

    /// Adds the events in one JSON document. Returns whether `text` is one.
    pub fn add_document(&mut self, text: &str) -> Result<bool> {
        let Ok(document) = serde_json::from_str(text.trim_start_matches('\u{feff}')) else {
            return Ok(false);
        };
        each_item(&document, &mut |item, whole| {
            RawEvent::item(item, &whole).map_or(Ok(()), |event| self.add(event))
        })?;
        Ok(true)
    }
}

impl From<EventBatch> for Vec<RawEvent> {
    fn from(batch: EventBatch) -> Self {
        batch.events
    }
}

/// Hands over each item, and the document as it would be if its list held no other.
fn each_item(value: &Value, take: &mut dyn FnMut(&Value, Value) -> Result<()>) -> Result<()> {
    match value {
        Value::Array(items) => items.iter().try_for_each(|item| take(item, item.clone())),
        Value::Object(members) if lists(members).next().is_some() => {
            let listed: HashSet<_> = lists(members).map(|(key, _)| key).collect();
            let envelope = members.iter().filter(|(key, _)| !listed.contains(key));
            let envelope: Map<_, _> = envelope.map(|(key, it)| (key.clone(), it.clone())).collect();
            lists(members).try_for_each(|(key, list)| {
                each_item(list, &mut |item, inner| {
                    let mut whole = envelope.clone();
                    let inner = if list.is_array() { vec![inner].into() } else { inner };
                    whole.insert(key.clone(), inner);
                    take(item, whole.into())
                })
            })
        }
        other => take(other, other.clone()),
    }
}

/// An object with no text of its own is no event, so any list in it is a list of events.
fn lists(members: &Map<String, Value>) -> impl Iterator<Item = (&String, &Value)> {
    let is_wrapper = !members.values().any(Value::is_string);
    members.iter().filter(move |(key, member)| {
        let holds_items = match member {
            Value::Object(inner) => lists(inner).next().is_some(),
            other => other.is_array(),
        };
        holds_items && (is_wrapper || LISTS.contains(&key.as_str()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(document: &str) -> Vec<String> {
        let mut batch = EventBatch::default();
        assert!(batch.add_document(document).unwrap());
        batch.events.into_iter().map(|event| event.text).collect()
    }

    #[test]
    fn a_list_gives_an_event_an_item_and_keeps_what_is_around_it() {
        assert_eq!(texts(r#"["a","b"]"#), ["a", "b"]);
        assert_eq!(texts(r#"{"seen":["a","b"]}"#), [r#"{"seen":["a"]}"#, r#"{"seen":["b"]}"#]);
        assert_eq!(
            texts(r#"{"status":"ok","data":{"alerts":[{"a":1},{"a":2}]}}"#),
            [1, 2].map(|n| format!(r#"{{"status":"ok","data":{{"alerts":[{{"a":{n}}}]}}}}"#))
        );
        assert!(texts(r#"{"status":"ok","events":[]}"#).is_empty());
    }

    #[test]
    fn an_event_with_a_list_of_its_own_stays_whole() {
        let event = r#"{"actor":"guest","tags":["a","b"]}"#;
        assert_eq!(texts(event), [event]);
    }

    #[test]
    fn an_alert_that_tells_nobody_is_no_event() {
        let alerts = r#"[{"labels":{},"status":"resolved"},{"labels":{},"state":"pending"},
            {"labels":{},"status":{"state":"suppressed"}},{"labels":{},"state":"firing"}]"#;
        assert_eq!(texts(alerts), [r#"{"labels":{},"state":"firing"}"#]);
    }
}
