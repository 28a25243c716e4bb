//! The Gemini API.

use axum::http::Uri;
use guardproof_core::json::{items, text};
use serde_json::{Value, json};

use super::tools::least_value;
use super::{Api, Protocol, Reply, Tool, ToolCall, ToolResult, Tools};

pub struct Gemini;

const STREAMED: &str = ":streamGenerateContent";

impl Protocol for Gemini {
    fn api(&self) -> &'static Api {
        &Api {
            url_variable: "GOOGLE_GEMINI_BASE_URL",
            key_variable: "GEMINI_API_KEY",
            url_end: "",
            turns: &[STREAMED, ":generateContent"],
            token_count: Some((":countTokens", "totalTokens")),
            vendor: None,
        }
    }

    fn is_streamed(&self, path: &str, _body: &Value) -> bool {
        path.ends_with(STREAMED)
    }

    fn streams_as_list(&self, uri: &Uri) -> bool {
        !uri.query().is_some_and(|query| query.split('&').any(|pair| pair.ends_with("alt=sse")))
    }

    fn tools(&self, body: &Value) -> Tools {
        let schemas = ["parametersJsonSchema", "parameters_json_schema", "parameters"];
        let declared = items(&body["tools"])
            .iter()
            .flat_map(|group| items(field(group, "functionDeclarations", "function_declarations")));
        Tools(declared.map(|tool| Tool::declared(tool, &schemas)).collect())
    }

    fn results(&self, body: &Value) -> Vec<ToolResult> {
        let result = |given: &Value| {
            let response = &given["response"];
            let error = response.get("error").filter(|error| !error.is_null());
            let said = error.or(response.get("output")).unwrap_or(response);
            let said = said.as_str().map_or_else(|| said.to_string(), Into::into);
            ToolResult { id: text(&given["id"]).into(), text: said, is_error: error.is_some() }
        };
        let parts = items(&body["contents"]).iter().flat_map(|content| items(&content["parts"]));
        let given = parts.map(|part| field(part, "functionResponse", "function_response"));
        given.filter(|given| given.is_object()).map(result).collect()
    }

    fn prose(&self, body: &Value) -> String {
        let system = field(body, "systemInstruction", "system_instruction");
        let contents = items(&body["contents"]).iter().chain([system]);
        contents.flat_map(|it| items(&it["parts"])).map(|part| text(&part["text"])).collect()
    }

    fn events(&self, body: &Value, reply: &Reply) -> Vec<Value> {
        vec![self.whole(body, reply)]
    }

    fn whole(&self, body: &Value, reply: &Reply) -> Value {
        let call = |call: &ToolCall| json!({"functionCall": {"id": call.id, "name": call.name, "args": call.input.to_json()}});
        let config = field(body, "generationConfig", "generation_config");
        let names =
            ["responseJsonSchema", "response_json_schema", "responseSchema", "response_schema"];
        let parts = match (reply, names.iter().find_map(|name| config.get(name))) {
            (Reply::Calls(calls), _) => calls.iter().map(call).collect(),
            // A host that asks for JSON and gets prose tries again for a minute or more.
            (Reply::Text(_), Some(schema)) => json!([{"text": least_value(schema).to_string()}]),
            (Reply::Text(text), None) => json!([{"text": text}]),
        };
        json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]})
    }
}

/// The API takes either spelling.
fn field<'a>(holder: &'a Value, camel: &str, snake: &str) -> &'a Value {
    holder.get(camel).unwrap_or(&holder[snake])
}
