//! Cuts what a channel delivers into events, since one event serves one result.

use jiff::Timestamp;
use serde_json::{Map, Value};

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

pub(crate) struct Event {
    pub text: String,
    /// What stays the same when a channel shows this event again.
    pub identity: String,
    /// When it began, if it is an alert that lasts.
    pub began: Option<Timestamp>,
}

impl Event {
    pub fn line(text: &str) -> Self {
        Self { text: text.into(), identity: text.into(), began: None }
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

/// The events in one JSON document, or `None` if `text` is not one.
pub(super) fn in_document(text: &str) -> Option<Vec<Event>> {
    let document = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
    Some(items(&document).iter().filter_map(|(item, whole)| Event::item(item, whole)).collect())
}

/// Each item, and the document as it would be if its list held no other.
fn items(value: &Value) -> Vec<(&Value, Value)> {
    match value {
        Value::Array(items) => items.iter().map(|item| (item, item.clone())).collect(),
        Value::Object(members) if lists(members).next().is_some() => {
            let is_list = |key: &String| lists(members).any(|(list, _)| list == key);
            let around = members.iter().filter(|(key, _)| !is_list(key));
            let around: Map<_, _> = around.map(|(key, it)| (key.clone(), it.clone())).collect();
            let mut found = Vec::new();
            for (key, list) in lists(members) {
                for (item, inner) in items(list) {
                    let mut whole = around.clone();
                    whole.insert(
                        key.clone(),
                        if list.is_array() { vec![inner].into() } else { inner },
                    );
                    found.push((item, whole.into()));
                }
            }
            found
        }
        other => vec![(other, other.clone())],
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
        in_document(document).unwrap().into_iter().map(|event| event.text).collect()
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
