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
