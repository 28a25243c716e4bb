//! The OpenAI Responses API.

use guardproof_core::json::{items, text};
use guardproof_io::token::token;
use serde_json::{Value, json};

use super::chat::OPENAI;
use super::relay::{Turn, Vendor};
use super::{Api, Input, Protocol, Reply, Tool, ToolCall, ToolResult, Tools, content_text};

pub struct Responses;

const VENDOR: Vendor = Vendor {
    usual_url: "https://api.openai.com/v1",
    key_header: ("authorization", "Bearer "),
    turn: |events| {
        events.iter().find(|event| event["type"] == "response.completed")?;
        let done = events.iter().filter(|event| event["type"] == "response.output_item.done");
        let (messages, others): (Vec<_>, _) =
            done.map(|it| &it["item"]).partition(|it| it["type"] == "message");
        let calls = ["function_call", "custom_tool_call", "tool_search_call"];
        let has_calls = others.iter().any(|item| calls.contains(&text(&item["type"])));
        let text = messages.iter().map(|it| content_text(&it["content"])).collect();
        Some(Turn { text, has_calls })
    },
};

impl Protocol for Responses {
    fn api(&self) -> &'static Api {
        &Api { turns: &["/responses"], vendor: Some(VENDOR), ..OPENAI }
    }

    fn tools(&self, body: &Value) -> Tools {
        let in_input =
            items(&body["input"]).iter().filter(|item| item["type"] == "additional_tools");
        let listed =
            std::iter::once(body).chain(in_input).flat_map(|holder| items(&holder["tools"]));
        let mut tools = Vec::new();
        for entry in listed {
            if entry["type"] == "namespace" {
                // `functions` is the default namespace, which a call leaves out.
                let namespace = entry["name"].as_str().filter(|name| *name != "functions");
                tools.extend(items(&entry["tools"]).iter().map(|inner| tool(inner, namespace)));
            } else {
                tools.push(tool(entry, None));
            }
        }
        Tools(tools)
    }

    fn results(&self, body: &Value) -> Vec<ToolResult> {
        let is_result = |item: &&Value| text(&item["type"]).ends_with("_call_output");
        let results = items(&body["input"]).iter().filter(is_result);
        results.map(|item| ToolResult::of(item, "call_id", "output")).collect()
    }

    fn prose(&self, body: &Value) -> String {
        let messages = items(&body["input"]).iter().map(|item| &item["content"]);
        messages.chain([&body["instructions"], &body["input"]]).map(content_text).collect()
    }

    fn events(&self, body: &Value, reply: &Reply) -> Vec<Value> {
        let response = self.whole(body, reply);
        let mut started = response.clone();
        (started["status"], started["output"]) = ("in_progress".into(), json!([]));
        started["usage"] = Value::Null;
        let mut events = vec![json!({"type": "response.created", "response": started})];
        for (index, item) in items(&response["output"]).iter().enumerate() {
            events.extend(item_events(item).into_iter().map(|mut event| {
                event["output_index"] = index.into();
                event
            }));
        }
        events.push(json!({"type": "response.completed", "response": response}));
        for (number, event) in events.iter_mut().enumerate() {
            event["sequence_number"] = number.into();
        }
        events
    }

    fn whole(&self, body: &Value, reply: &Reply) -> Value {
        let output = match reply {
            Reply::Calls(calls) => calls.iter().map(call_item).collect(),
            Reply::Text(text) => {
                let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
                json!([{"type": "message", "id": format!("msg_{}", token()), "role": "assistant", "status": "completed", "content": content}])
            }
        };
        json!({
            "id": format!("resp_{}", token()), "object": "response", "created_at": 0, "model": body["model"],
            "status": "completed", "output": output, "error": null, "incomplete_details": null,
            "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
            "usage": {
                "input_tokens": 1, "input_tokens_details": {"cached_tokens": 0},
                "output_tokens": 1, "output_tokens_details": {"reasoning_tokens": 0}, "total_tokens": 2,
            },
        })
    }
}

/// An item begins empty, is filled by one delta, and is then given whole.
fn item_events(item: &Value) -> Vec<Value> {
    let event = |name: &str, mut event: Value| {
        (event["type"], event["item_id"]) = (format!("response.{name}").into(), item["id"].clone());
        event
    };
    let mut empty = item.clone();
    empty["status"] = "in_progress".into();
    let filling = if item["type"] == "message" {
        let part = empty["content"][0].take();
        empty["content"] = json!([]);
        let blank = json!({"type": "output_text", "text": "", "annotations": []});
        let of_text = |key: &str| json!({"content_index": 0, key: part["text"], "logprobs": []});
        vec![
            event("content_part.added", json!({"content_index": 0, "part": blank})),
            event("output_text.delta", of_text("delta")),
            event("output_text.done", of_text("text")),
            event("content_part.done", json!({"content_index": 0, "part": part})),
        ]
    } else {
        let key = if item["type"] == "function_call" { "arguments" } else { "input" };
        let name = format!("{}_{key}", text(&item["type"]));
        empty[key] = "".into();
        vec![
            event(&format!("{name}.delta"), json!({"delta": item[key]})),
            event(&format!("{name}.done"), json!({key: item[key], "name": item["name"]})),
        ]
    };
    let added = json!({"type": "response.output_item.added", "item": empty});
    let done = json!({"type": "response.output_item.done", "item": item});
    [vec![added], filling, vec![done]].concat()
}

fn tool(entry: &Value, namespace: Option<&str>) -> Tool {
    Tool {
        // The API's own tools, such as `web_search`, have only a type.
        name: entry["name"].as_str().unwrap_or(text(&entry["type"])).into(),
        namespace: namespace.map(Into::into),
        ..Tool::declared(entry, &["parameters"])
    }
}

fn call_item(call: &ToolCall) -> Value {
    let (kind, prefix, key, input) = match &call.input {
        Input::Json(arguments) => ("function_call", "fc", "arguments", arguments.to_string()),
        Input::Text(input) => ("custom_tool_call", "ctc", "input", input.clone()),
    };
    let id = format!("{prefix}_{}", token());
    let mut item = json!({"type": kind, key: input, "id": id, "status": "completed", "call_id": call.id, "name": call.name});
    call.namespace.iter().for_each(|namespace| item["namespace"] = namespace.as_str().into());
    item
}
