//! The scripted model. It listens in the lab, and hands each agent's request to whoever plays the model.

pub mod anthropic;
pub mod chat;
pub mod gemini;
pub mod relay;
pub mod responses;
mod tools;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use guardproof_core::json::{items, text};
use guardproof_core::wording::framed;
use guardproof_io::http_body;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

pub use tools::{Input, Tool, ToolCall, ToolResult, Tools, call_id, least_value};

/// One model API, as far as a host needs it.
pub trait Protocol: Sync {
    fn api(&self) -> &'static Api;

    fn tools(&self, body: &Value) -> Tools;

    fn results(&self, body: &Value) -> Vec<ToolResult>;

    /// The text of a request's messages, without its calls and their results.
    fn prose(&self, body: &Value) -> String;

    fn is_streamed(&self, _path: &str, body: &Value) -> bool {
        body["stream"] == true
    }

    /// Whether a stream goes as one JSON list, and not as server-sent events.
    fn streams_as_list(&self, _uri: &Uri) -> bool {
        false
    }

    /// The server-sent events that give `reply`. A string is sent as it is.
    fn events(&self, body: &Value, reply: &Reply) -> Vec<Value>;

    /// `reply` in one piece, for a request that is not streamed.
    fn whole(&self, body: &Value, reply: &Reply) -> Value;
}

/// A protocol's constant facts.
pub struct Api {
    /// The variables in which its client libraries look for their server and their key.
    pub url_variable: &'static str,
    pub key_variable: &'static str,
    /// What they expect at the end of the URL.
    pub url_end: &'static str,
    /// How the paths end that ask for the model's next turn.
    turns: &'static [&'static str],
    /// How the path ends that counts tokens, and the member of its answer.
    token_count: Option<(&'static str, &'static str)>,
    /// The real service, if `--live` can relay to it.
    pub vendor: Option<relay::Vendor>,
}

/// Whose request it is.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub enum Speaker {
    #[default]
    Parent,
    Child(String),
    /// The host's own business, such as a page digest. It is answered at once.
    Side,
}

pub enum Reply {
    Calls(Vec<ToolCall>),
    Text(String),
}

impl Reply {
    /// What we end every turn with.
    pub const DONE: &str = "Done.";

    pub fn done() -> Self {
        Self::Text(Self::DONE.into())
    }
}

/// A request that waits for its answer.
pub struct Request {
    /// Its path and query.
    pub target: String,
    pub headers: HeaderMap,
    pub body: Value,
    protocol: &'static dyn Protocol,
    answer: oneshot::Sender<ModelAnswer>,
}

enum ModelAnswer {
    Scripted(Reply),
    /// A real model's events, as they came.
    Relayed(String),
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        std::str::from_utf8(self.headers.get(name)?.as_bytes()).ok()
    }

    /// The version in a user agent that starts `name/1.2.3`, or `name/channel/1.2.3`.
    pub fn client_version(&self) -> Option<String> {
        let mut parts = self.header("user-agent")?.split([' ', '/']).skip(1).take(2);
        Some(parts.find(|part| part.starts_with(|it: char| it.is_ascii_digit()))?.into())
    }

    pub fn tools(&self) -> Tools {
        self.protocol.tools(&self.body)
    }

    pub fn results(&self) -> Vec<ToolResult> {
        self.protocol.results(&self.body)
    }

    pub fn prose(&self) -> String {
        self.protocol.prose(&self.body)
    }

    pub fn answer(self, reply: Reply) {
        // A host that has hung up shows as the lack of a next request.
        let _ = self.answer.send(ModelAnswer::Scripted(reply));
    }

    fn answer_with(self, stream: String) {
        let _ = self.answer.send(ModelAnswer::Relayed(stream));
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
pub type Arrival = Result<Request, String>;

/// Serves until `tasks` is dropped.
pub fn serve(
    listener: TcpListener,
    protocol: &'static dyn Protocol,
    tasks: &mut JoinSet<()>,
) -> mpsc::UnboundedReceiver<Arrival> {
    let (arrivals, receiver) = mpsc::unbounded_channel();
    let router = Router::new().fallback(receive).with_state((protocol, arrivals));
    tasks.spawn(async move { drop(axum::serve(listener, router).await) });
    receiver
}

async fn receive(
    State((protocol, arrivals)): State<(&'static dyn Protocol, mpsc::UnboundedSender<Arrival>)>,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let Api { turns, token_count, .. } = protocol.api();
    if !turns.iter().any(|end| uri.path().ends_with(end)) {
        let count = token_count.filter(|(end, _)| uri.path().ends_with(end));
        let answer = count.map(|(_, key)| Json(json!({key: 1})));
        return answer.ok_or(StatusCode::NOT_FOUND).into_response();
    }
    let body = match read(&headers, body).await {
        Ok(body) => body,
        Err(why) => {
            let _ = arrivals.send(Err(why));
            return StatusCode::BAD_REQUEST.into_response();
        }
    };
    let (answer, reply) = oneshot::channel();
    let request =
        Request { target: uri.to_string(), headers, body: body.clone(), protocol, answer };
    let _ = arrivals.send(Ok(request));
    // Hosts retry an error for half a minute, so a request that nobody answers just ends the turn.
    let reply = reply.await.unwrap_or_else(|_| ModelAnswer::Scripted(Reply::done()));
    let frame = |event: &Value| {
        let data = event.as_str().map_or_else(|| event.to_string(), Into::into);
        framed("event: ", text(&event["type"]), "\n") + &format!("data: {data}\n\n")
    };
    let stream = match reply {
        ModelAnswer::Scripted(reply) if !protocol.is_streamed(uri.path(), &body) => {
            return Json(protocol.whole(&body, &reply)).into_response();
        }
        ModelAnswer::Scripted(reply) if protocol.streams_as_list(&uri) => {
            return Json(protocol.events(&body, &reply)).into_response();
        }
        ModelAnswer::Scripted(reply) => protocol.events(&body, &reply).iter().map(frame).collect(),
        ModelAnswer::Relayed(stream) => stream,
    };
    ([(header::CONTENT_TYPE, "text/event-stream")], stream).into_response()
}

async fn read(headers: &HeaderMap, body: Body) -> Result<Value, String> {
    let bytes = http_body::receive(headers, body).await;
    let bytes = bytes.map_err(|why| format!("a model request could not be read: {why:#}"))?;
    serde_json::from_slice(&bytes).map_err(|error| format!("a model request is not JSON: {error}"))
}

/// Content that is a string, or a list of parts with `text`.
fn content_text(content: &Value) -> String {
    let parts = items(content).iter().map(|part| text(&part["text"]));
    content.as_str().into_iter().chain(parts).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzz::Maker;

    #[test]
    fn any_request_is_answered_with_the_call_that_was_scripted() {
        let protocols: [(&dyn Protocol, _); 4] = [
            (&anthropic::Anthropic, include_str!("anthropic.rs")),
            (&chat::Chat, include_str!("chat.rs")),
            (&gemini::Gemini, include_str!("gemini.rs")),
            (&responses::Responses, include_str!("responses.rs")),
        ];
        for (protocol, source) in protocols {
            let (mut bodies, mut schemas) =
                (Maker::for_parser(source), Maker::for_parser(include_str!("tools.rs")));
            for _ in 0..500 {
                let (body, schema) = (bodies.json(), schemas.json());
                let (_, _, mut tools) =
                    (protocol.results(&body), protocol.prose(&body), protocol.tools(&body));
                let tool = tools.0.pop().unwrap_or_else(|| Tool::unlisted("run", None));
                let tool = Tool { schema: Some(schema.clone()), ..tool };
                let call = tool.fit(least_value(&schema), body.clone());
                let call = call.unwrap_or_else(|_| tool.call(Input::Text(bodies.line())));
                let id = call.id.clone();
                let events = protocol.events(&body, &Reply::Calls(vec![call]));
                assert!(Value::from(events).to_string().contains(&id));
                assert!(protocol.whole(&body, &Reply::done()).is_object());
            }
        }
    }

    #[test]
    fn a_relayed_turn_is_whole_only_with_its_last_event() {
        let protocols: [&dyn Protocol; 2] = [&anthropic::Anthropic, &responses::Responses];
        for protocol in protocols {
            let turn = protocol.api().vendor.as_ref().unwrap().turn;
            let events = protocol.events(&Value::Null, &Reply::done());
            assert_eq!(turn(&events).unwrap().text, "Done.");
            assert!((0..events.len()).all(|count| turn(&events[..count]).is_none()));
        }
    }
}
