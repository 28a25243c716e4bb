//! The OpenAI Chat Completions API.

use guardproof_core::json::items;
use guardproof_io::token::token;
use serde_json::{Value, json};

use super::{Api, Input, Protocol, Reply, Tool, ToolCall, ToolResult, Tools, content_text};

/// The Responses API has the same clients.
pub(super) const OPENAI: Api = Api {
    url_variable: "OPENAI_BASE_URL",
    key_variable: "OPENAI_API_KEY",
    url_end: "/v1",
    turns: &["/chat/completions"],
    token_count: None,
    vendor: None,
};

pub struct Chat;

impl Protocol for Chat {
    fn api(&self) -> &'static Api {
        &OPENAI
    }

    fn tools(&self, body: &Value) -> Tools {
        let tool = |entry: &Value| {
            Tool::declared(entry.get("custom").unwrap_or(&entry["function"]), &["parameters"])
        };
        Tools(items(&body["tools"]).iter().map(tool).collect())
    }

    fn results(&self, body: &Value) -> Vec<ToolResult> {
        let results = items(&body["messages"]).iter().filter(|message| message["role"] == "tool");
        results.map(|message| ToolResult::of(message, "tool_call_id", "content")).collect()
    }

    fn prose(&self, body: &Value) -> String {
        let others = items(&body["messages"]).iter().filter(|message| message["role"] != "tool");
        others.map(|message| content_text(&message["content"])).collect()
    }

    fn events(&self, body: &Value, reply: &Reply) -> Vec<Value> {
        vec![completion(body, reply, "chat.completion.chunk", "delta"), "[DONE]".into()]
    }

    fn whole(&self, body: &Value, reply: &Reply) -> Value {
        completion(body, reply, "chat.completion", "message")
    }
}

fn completion(body: &Value, reply: &Reply, object: &str, key: &str) -> Value {
    let (message, reason) = match reply {
        Reply::Text(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Reply::Calls(calls) => {
            let calls: Vec<_> = calls.iter().enumerate().map(call_item).collect();
            (json!({"role": "assistant", "content": null, "tool_calls": calls}), "tool_calls")
        }
    };
    json!({
        "id": format!("chatcmpl-{}", token()), "object": object, "created": 0, "model": body["model"],
        "choices": [{"index": 0, key: message, "finish_reason": reason}],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
    })
}

fn call_item((index, call): (usize, &ToolCall)) -> Value {
    let (kind, inner) = match &call.input {
        Input::Json(value) => {
            ("function", json!({"name": call.name, "arguments": value.to_string()}))
        }
        Input::Text(input) => ("custom", json!({"name": call.name, "input": input})),
    };
    json!({"index": index, "id": call.id, "type": kind, kind: inner})
}
