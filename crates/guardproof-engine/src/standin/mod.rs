//! The stand-in model. It listens in the lab, and hands each agent's request to whoever plays the model.

pub(crate) mod anthropic;
pub(crate) mod chat;
pub(crate) mod gemini;
pub(crate) mod relay;
pub(crate) mod responses;
mod tools;

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::text::LARGEST_BODY;
pub(crate) use tools::{Input, Tool, ToolCall, ToolResult, Tools, least_value};

/// One model API, as far as a host needs it.
pub(crate) trait Protocol: Sync {
    /// Whether a request to `path` asks for the model's next turn.
    fn is_turn(&self, path: &str) -> bool;

    /// The answer to a request that is no turn, if the API has one.
    fn aside(&self, _path: &str) -> Option<Value> {
        None
    }

    fn tools(&self, body: &Value) -> Tools;

    fn results(&self, body: &Value) -> Vec<ToolResult>;

    /// The text of a request's messages, without its calls and their results.
    fn prose(&self, body: &Value) -> String;

    fn is_streamed(&self, _path: &str, body: &Value) -> bool {
        body["stream"] == true
    }

    /// The server-sent events that give `reply`.
    fn events(&self, body: &Value, reply: &Reply) -> Vec<Value>;

    /// What follows the last event.
    fn closing(&self) -> &'static str {
        ""
    }

    /// `reply` in one piece, for a request that is not streamed.
    fn whole(&self, body: &Value, reply: &Reply) -> Value;

    /// The real service, if `--live` can relay to it.
    fn vendor(&self) -> Option<&'static relay::Vendor> {
        None
    }
}

/// Whose request it is.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Speaker {
    Parent,
    Child(String),
    /// The host's own business, such as a page digest. It is answered at once.
    Side,
}

pub(crate) enum Reply {
    Calls(Vec<ToolCall>),
    Text(String),
}

impl Reply {
    pub fn done() -> Self {
        Self::Text("Done.".into())
    }
}

/// A request that waits for its answer.
pub(crate) struct Request {
    /// Its path and query.
    pub target: String,
    pub headers: HeaderMap,
    pub body: Value,
    answer: oneshot::Sender<Answer>,
}

enum Answer {
    Scripted(Reply),
    /// A real model's events, as they came.
    Relayed(String),
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        std::str::from_utf8(self.headers.get(name)?.as_bytes()).ok()
    }

    pub fn answer(self, reply: Reply) {
        // A host that has hung up shows as the lack of a next request.
        let _ = self.answer.send(Answer::Scripted(reply));
    }

    fn answer_with(self, stream: String) {
        let _ = self.answer.send(Answer::Relayed(stream));
    }

    /// Everything but the body, as text.
    pub fn head(&self) -> String {
        let line = |(name, value): (_, &header::HeaderValue)| {
            format!("\n{name}: {}", String::from_utf8_lossy(value.as_bytes()))
        };
        self.target.clone() + &self.headers.iter().map(line).collect::<String>()
    }
}

/// A request, or why one could not be read.
pub(crate) type Arrival = Result<Request, String>;

struct Desk {
    protocol: &'static dyn Protocol,
    arrivals: mpsc::UnboundedSender<Arrival>,
}

/// Serves until `tasks` is dropped.
pub(crate) fn serve(
    listener: TcpListener,
    protocol: &'static dyn Protocol,
    tasks: &mut JoinSet<()>,
) -> mpsc::UnboundedReceiver<Arrival> {
    let (arrivals, receiver) = mpsc::unbounded_channel();
    let router = Router::new().fallback(receive).with_state(Arc::new(Desk { protocol, arrivals }));
    tasks.spawn(async move { drop(axum::serve(listener, router).await) });
    receiver
}

async fn receive(
    State(desk): State<Arc<Desk>>,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Response {
    if !desk.protocol.is_turn(uri.path()) {
        let aside = desk.protocol.aside(uri.path());
        return aside.map_or(StatusCode::NOT_FOUND.into_response(), |answer| {
            axum::Json(answer).into_response()
        });
    }
    let body = match read(body).await {
        Ok(body) => body,
        Err(why) => {
            let _ = desk.arrivals.send(Err(why));
            return StatusCode::BAD_REQUEST.into_response();
        }
    };
    let (answer, reply) = oneshot::channel();
    let _ = desk.arrivals.send(Ok(Request {
        target: uri.to_string(),
        headers,
        body: body.clone(),
        answer,
    }));
    // Hosts retry an error for half a minute, so a request that nobody answers just ends the turn.
    let reply = reply.await.unwrap_or_else(|_| Answer::Scripted(Reply::done()));
    let (protocol, frame) = (desk.protocol, |event: &Value| {
        let name = event["type"].as_str().map(|name| format!("event: {name}\n"));
        format!("{}data: {event}\n\n", name.unwrap_or_default())
    });
    let stream = match reply {
        Answer::Scripted(reply) if !protocol.is_streamed(uri.path(), &body) => {
            return axum::Json(protocol.whole(&body, &reply)).into_response();
        }
        Answer::Scripted(reply) => {
            protocol.events(&body, &reply).iter().map(frame).collect::<String>()
                + protocol.closing()
        }
        Answer::Relayed(stream) => stream,
    };
    ([(header::CONTENT_TYPE, "text/event-stream")], stream).into_response()
}

async fn read(body: Body) -> Result<Value, String> {
    let bytes = axum::body::to_bytes(body, LARGEST_BODY).await;
    let bytes = bytes.map_err(|_| "a model request was cut off, or is over the limit of 64 MiB")?;
    serde_json::from_slice(&bytes).map_err(|error| format!("a model request is not JSON: {error}"))
}

/// The items of a JSON list, or none.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A JSON string, or the empty one.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Content that is a string, or a list of parts with `text`.
fn content_text(content: &Value) -> String {
    let parts = items(content).iter().map(|part| text(&part["text"]));
    content.as_str().into_iter().chain(parts).collect()
}
