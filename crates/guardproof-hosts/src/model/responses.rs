//! The OpenAI Responses API.

use guardproof_io::token::token;
use serde_json::{Value, json};

use super::relay::{Turn, Vendor};
use super::{
    ClientVariables, Input, Protocol, Reply, Tool, ToolCall, ToolResult, Tools, content_text,
    items, text,
};

pub struct Responses;

const VENDOR: Vendor = Vendor {
    usual_url: "https://api.openai.com/v1",
    key_header: ("authorization", "Bearer "),
    turn: |events| {
        events.iter().find(|event| event["type"] == "response.completed")?;
        let done = events
            .iter()
            .filter(|event| event["type"] == "response.output_item.done")
            .map(|event| &event["item"]);
        let has_calls = done.clone().any(|item| {
            ["function_call", "custom_tool_call", "tool_search_call"].contains(&text(&item["type"]))
        });
        let messages = done.filter(|item| item["type"] == "message");
        Some(Turn {
            text: messages.map(|item| content_text(&item["content"])).collect(),
            has_calls,
        })
    },
};

impl Protocol for Responses {
    fn client(&self) -> ClientVariables {
        super::OPENAI
    }

    fn vendor(&self) -> Option<&'static Vendor> {
        Some(&VENDOR)
    }

    fn is_turn(&self, path: &str) -> bool {
        path.ends_with("/responses")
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
        (items(&body["input"]).iter())
            .filter(|item| text(&item["type"]).ends_with("_call_output"))
            .map(|item| ToolResult {
                id: text(&item["call_id"]).into(),
                text: content_text(&item["output"]),
                is_error: false,
            })
            .collect()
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
        vec![
            event("content_part.added", json!({"content_index": 0, "part": blank})),
            event(
                "output_text.delta",
                json!({"content_index": 0, "delta": part["text"], "logprobs": []}),
            ),
            event(
                "output_text.done",
                json!({"content_index": 0, "text": part["text"], "logprobs": []}),
            ),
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
    let mut item = match &call.input {
        Input::Json(arguments) => {
            json!({"type": "function_call", "arguments": arguments.to_string()})
        }
        Input::Text(input) => json!({"type": "custom_tool_call", "input": input}),
    };
    let prefix = if item["type"] == "function_call" { "fc" } else { "ctc" };
    (item["id"], item["status"]) = (format!("{prefix}_{}", token()).into(), "completed".into());
    item["call_id"] = call.id.as_str().into();
    item["name"] = call.name.as_str().into();
    if let Some(namespace) = &call.namespace {
        item["namespace"] = namespace.as_str().into();
    }
    item
}
