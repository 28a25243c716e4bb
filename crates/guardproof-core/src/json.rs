//! Reading JSON of any shape. What is missing, or of another type, reads as empty.

use serde_json::Value;

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Each string, at any depth.
pub fn strings(value: &Value) -> Vec<&str> {
    let below = items(value).iter().chain(entries(value).map(|(_, member)| member));
    value.as_str().into_iter().chain(below.flat_map(strings)).collect()
}

/// Visits each value that is no list or object, with its name if it is a member.
pub(crate) fn for_each_leaf(
    value: &mut Value,
    key: Option<&str>,
    visit: &impl Fn(Option<&str>, &mut Value),
) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| for_each_leaf(item, None, visit)),
        Value::Object(members) => {
            members.iter_mut().for_each(|(key, member)| for_each_leaf(member, Some(key), visit));
        }
        leaf => visit(key, leaf),
    }
}

pub(crate) fn for_each_string(value: &mut Value, change: &impl Fn(&mut String)) {
    for_each_leaf(value, None, &|_, leaf| {
        if let Value::String(text) = leaf {
            change(text);
        }
    });
}
