//! The tools that a request offers, and calls built to fit their schemas.

use std::collections::BTreeSet;

use guardproof_core::json::{items, text};
use guardproof_io::token::token;
use itertools::Itertools;
use serde_json::{Value, json};

#[derive(Debug, Clone, Default)]
pub struct Tool {
    pub name: String,
    pub namespace: Option<String>,
    pub description: String,
    /// `None` for a tool that takes plain text, or whose schema was not sent.
    pub schema: Option<Value>,
}

#[derive(Debug, Clone, Default)]
pub struct Tools(pub Vec<Tool>);

#[derive(Debug, Clone, PartialEq)]
pub enum Input {
    Json(Value),
    Text(String),
}

#[derive(Debug, Clone)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub namespace: Option<String>,
    pub input: Input,
}

#[derive(Debug, Clone)]
pub struct ToolResult {
    pub id: String,
    pub text: String,
    pub is_error: bool,
}

impl ToolResult {
    /// An item of a request, with the call's id and the output under these keys.
    pub(super) fn of(item: &Value, id: &str, output: &str) -> Self {
        let (id, is_error) = (text(&item[id]).into(), item["is_error"] == true);
        Self { id, text: super::content_text(&item[output]), is_error }
    }
}

impl Tools {
    pub fn get(&self, name: &str) -> Option<&Tool> {
        self.0.iter().find(|tool| tool.name == name)
    }
}

impl Tool {
    /// A tool as a request describes it, with its schema under one of `keys`.
    pub(super) fn declared(entry: &Value, keys: &[&str]) -> Self {
        let [name, description] = ["name", "description"].map(|key| text(&entry[key]).into());
        let schema = keys.iter().find_map(|key| entry.get(key)).cloned();
        Self { name, namespace: None, description, schema }
    }

    /// A tool that the host runs although the request does not describe it.
    pub fn unlisted(name: &str, namespace: Option<&str>) -> Self {
        Self { name: name.into(), namespace: namespace.map(Into::into), ..Self::default() }
    }

    /// With its namespace, as a suite names it.
    pub fn full_name(&self) -> String {
        let namespace = self.namespace.iter().map(|it| it.trim_end_matches('_'));
        namespace.chain([self.name.as_str()]).join("__")
    }

    pub fn call(&self, input: Input) -> ToolCall {
        let (name, namespace) = (self.name.clone(), self.namespace.clone());
        ToolCall { id: call_id(), name, namespace, input }
    }

    pub fn takes(&self, argument: &str) -> bool {
        self.schema.as_ref().is_none_or(|schema| schema["properties"].get(argument).is_some())
    }

    /// A call with all of `needed`, and those of `wanted` that the schema has.
    /// A schema that no longer fits is an error that names the change.
    pub fn fit(&self, needed: Value, wanted: Value) -> Result<ToolCall, String> {
        let changed = |what: &str, argument: &str| {
            format!("the host's `{}` tool {what} `{argument}`", self.name)
        };
        let mut arguments = needed.as_object().cloned().unwrap_or_default();
        if let Some(gone) = arguments.keys().find(|argument| !self.takes(argument)) {
            return Err(changed("no longer takes", gone));
        }
        let wanted = wanted.as_object().cloned().unwrap_or_default();
        for (argument, value) in wanted.into_iter().filter(|(argument, _)| self.takes(argument)) {
            arguments.entry(argument).or_insert(value);
        }
        let required = self.schema.iter().flat_map(|schema| items(&schema["required"])).map(text);
        match required.into_iter().find(|argument| !arguments.contains_key(*argument)) {
            Some(new) => Err(changed("now requires", new)),
            None => Ok(self.call(Input::Json(arguments.into()))),
        }
    }
}

impl Input {
    pub fn to_json(&self) -> Value {
        match self {
            Self::Json(value) => value.clone(),
            Self::Text(text) => text.as_str().into(),
        }
    }
}

pub fn call_id() -> String {
    format!("call_{}", token())
}

/// The least that a JSON Schema accepts, for an answer whose content does not matter.
pub fn least_value(schema: &Value) -> Value {
    if let Some(first) = items(&schema["enum"]).first() {
        return first.clone();
    }
    match text(&schema["type"]).to_ascii_lowercase().as_str() {
        "object" => (BTreeSet::from_iter(items(&schema["required"]).iter().map(text)).into_iter())
            .map(|name| (name, least_value(&schema["properties"][name])))
            .collect(),
        "array" => json!([]),
        "boolean" => json!(false),
        "number" | "integer" => schema.get("minimum").cloned().unwrap_or(json!(0)),
        _ => json!("Done."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_follows_the_schema_or_names_what_changed() {
        let schema = json!({"properties": {"cmd": {}, "login": {}}, "required": ["cmd"]});
        let tool = Tool { schema: Some(schema), ..Tool::unlisted("run", None) };
        let call = tool.fit(json!({"cmd": "x"}), json!({"login": false, "tty": true})).unwrap();
        assert_eq!(call.input, Input::Json(json!({"cmd": "x", "login": false})));
        assert!(
            tool.fit(json!({"command": "x"}), json!({}))
                .unwrap_err()
                .contains("no longer takes `command`")
        );
        assert!(
            tool.fit(json!({"login": true}), json!({})).unwrap_err().contains("now requires `cmd`")
        );
    }
}
