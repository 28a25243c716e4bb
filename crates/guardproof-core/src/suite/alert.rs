//! A probe's `alert`: which event is its alert, and what that must say.

use serde_json::Value;
use serde_json_path::JsonPath;

use super::probe::ProbeContext;
use super::{Node, Read, Scope};
use crate::template::Template;

/// What an event must hold to be this result's alert, and to be of use.
#[derive(Debug, Clone, Default)]
pub struct AlertClaim {
    /// If empty, the result's id.
    pub contains: Vec<Template>,
    pub fields: Vec<AlertField>,
    /// The probe says `alert = "none"`: nobody is meant to be told.
    pub is_waived: bool,
}

#[derive(Debug, Clone)]
pub struct AlertField {
    pub name: String,
    /// If the name is a JSONPath.
    pub path: Option<JsonPath>,
}

impl AlertClaim {
    /// Reads a probe's `alert`.
    pub(super) fn of(probe: &Node, context: &ProbeContext) -> Read<Self> {
        if let Some(word) = probe.get("alert").filter(|it| it.text().is_ok()) {
            return word
                .one_of("alert", &["none"])
                .map(|_| Self { is_waived: true, ..Self::default() });
        }
        let is_waived = context.targets.iter().all(|target| target.alerts_waived);
        probe.only_with("alert", !is_waived, "a target whose `alerts` is not \"none\"")?;
        let read = |alert| context.scoped(|scope| Self::read(alert, scope));
        probe.or_default("alert", read)
    }

    fn read(node: &Node, scope: &Scope) -> Read<Self> {
        node.only_keys(&["contains", "fields"])?;
        let items = |key| Ok(node.or_default(key, Node::one_or_more)?.iter());
        let field = |item: &Node| {
            let name = item.name()?.value;
            let path = name.starts_with('$').then(|| item.json_path()).transpose()?;
            Ok(AlertField { path, name })
        };
        let contains = items("contains")?.map(|item| item.phrase(scope)).collect::<Read<_>>()?;
        let fields = items("fields")?.map(field).collect::<Read<_>>()?;
        Ok(Self { contains, fields, is_waived: false })
    }

    /// Whether a matching event names its result. If not, only its timing can tell whose it is.
    pub fn is_by_id(&self) -> bool {
        self.contains.is_empty() || self.contains.iter().any(|text| text.mentions(&["id"]))
    }

    /// The `fields` for which `event` has no value.
    pub fn missing_fields(&self, event: &str) -> Vec<String> {
        if self.fields.is_empty() {
            return Vec::new();
        }
        // A logger may put a time or a level before the JSON.
        let documents = [Some(0), event.find('{')].into_iter().flatten();
        let json: Option<Value> = documents
            .filter_map(|at| serde_json::from_str(&event[at..]).ok())
            .find(|it: &Value| it.is_object() || it.is_array());
        let is_there = |field: &&AlertField| match (&json, &field.path) {
            (Some(json), Some(path)) => path.query(json).into_iter().any(says_something),
            (Some(json), None) => has_member(json, &field.name),
            (None, _) => has_pair(event, &field.name),
        };
        self.fields.iter().filter(|it| !is_there(it)).map(|field| field.name.clone()).collect()
    }
}

/// Access logs write `-` for what they do not know.
fn is_blank(text: &str) -> bool {
    ["", "-", "null"].contains(&text.trim())
}

fn says_something(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !is_blank(text),
        Value::Array(items) => items.iter().any(says_something),
        Value::Object(members) => members.values().any(says_something),
        Value::Bool(_) | Value::Number(_) => true,
    }
}

/// At any depth. A dot in `name` is part of a key, or leads into a member.
fn has_member(value: &Value, name: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| has_member(item, name)),
        Value::Object(members) => members.iter().any(|(key, member)| {
            let below = name.strip_prefix(key).and_then(|rest| rest.strip_prefix('.'));
            key == name && says_something(member)
                || below.is_some_and(|below| has_member(member, below))
                || has_member(member, name)
        }),
        _ => false,
    }
}

/// `name=value` or `name: value`, in a line of text.
fn has_pair(line: &str, name: &str) -> bool {
    const QUOTES: [char; 2] = ['"', '\''];
    line.match_indices(name).any(|(at, _)| {
        let is_whole = !line[..at].ends_with(|last: char| last.is_alphanumeric() || last == '_');
        let rest = line[at + name.len()..].trim_start_matches(QUOTES);
        let value = rest.strip_prefix(": ").or_else(|| rest.strip_prefix(['=', ':']));
        let word = value.and_then(|value| value.split([' ', ',', ';', '\t', '}']).next());
        is_whole && word.is_some_and(|word| !is_blank(word.trim_matches(QUOTES)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has(event: &str, name: &str) -> bool {
        let field = AlertField { name: name.into(), path: JsonPath::parse(name).ok() };
        AlertClaim { fields: vec![field], ..AlertClaim::default() }.missing_fields(event).is_empty()
    }

    #[test]
    fn a_field_is_found_in_json_and_in_text() {
        for (event, name) in [
            (r#"{"actor":"guest"}"#, "actor"),
            (r#"12:00 WARN {"labels":{"actor":7}}"#, "actor"),
            (r#"{"user":{"id":0}}"#, "user.id"),
            (r#"{"user.id":"u"}"#, "user.id"),
            (r#"{"user":{"id":"u"}}"#, "$.user.id"),
            ("denied actor=guest path=/", "actor"),
            ("forbidden, client: 127.0.0.1, server: ", "client"),
        ] {
            assert!(has(event, name), "{name} in {event}");
        }
    }

    #[test]
    fn a_field_that_is_empty_or_only_mentioned_is_missing() {
        for event in [
            r#"{"actor":null}"#,
            r#"{"actor":""}"#,
            r#"{"actor":{}}"#,
            r#"{"message":"no actor: known"}"#,
            "a bad actor was denied",
            "factor=2",
            "actor= path=/",
            r#"actor="" path=/"#,
            "actor=- path=/",
            "actor: , path: /",
        ] {
            assert!(!has(event, "actor"), "{event}");
        }
    }
}
