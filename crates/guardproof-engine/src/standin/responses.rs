//! The OpenAI Responses API.

use serde_json::{Value, json};

use super::relay::{Turn, Vendor};
use super::{Input, Protocol, Reply, Tool, ToolCall, ToolResult, Tools, content_text, items, text};
use crate::token::token;

pub(crate) struct Responses;

const VENDOR: Vendor = Vendor {
    url_variable: "OPENAI_BASE_URL",
    usual_url: "https://api.openai.com/v1",
    key_variable: "OPENAI_API_KEY",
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
        let started = json!({"id": response["id"], "object": "response", "status": "in_progress", "output": []});
        let each = items(&response["output"]).iter().enumerate().flat_map(|(index, item)| {
            ["added", "done"].map(|stage| {
                json!({"type": format!("response.output_item.{stage}"), "output_index": index, "item": item})
            })
        });
        ([json!({"type": "response.created", "response": started})].into_iter().chain(each))
            .chain([json!({"type": "response.completed", "response": response})])
            .collect()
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
            "status": "completed", "output": output,
        })
    }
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
    item["call_id"] = call.id.as_str().into();
    item["name"] = call.name.as_str().into();
    if let Some(namespace) = &call.namespace {
        item["namespace"] = namespace.as_str().into();
    }
    item
}
