//! An HTTP server on loopback that answers as a test says, and keeps what it was sent.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::request::Parts;
use axum::http::{Request, StatusCode};
use axum::response::{IntoResponse, Response};
use tokio::runtime::{Builder, Runtime};

#[derive(Clone)]
pub struct Sent {
    pub head: Arc<Parts>,
    pub body: String,
}

impl Sent {
    /// The method, the path and the query, as they came.
    pub fn line(&self) -> String {
        format!("{} {}", self.head.method, self.head.uri)
    }

    pub fn path(&self) -> &str {
        self.head.uri.path()
    }

    pub fn header(&self, name: &str) -> &str {
        self.head.headers.get(name).map_or("", |value| str::from_utf8(value.as_bytes()).unwrap())
    }

    pub fn query(&self, name: &str) -> Option<&str> {
        let mut pairs = self.head.uri.query()?.split('&');
        pairs.find_map(|pair| pair.strip_prefix(name).map(|rest| rest.trim_start_matches('=')))
    }
}

pub struct Server {
    pub url: String,
    sent: Arc<Mutex<Vec<Sent>>>,
    runtime: Option<Runtime>,
}

impl Server {
    /// `answer` runs on a thread of its own, so it may block.
    pub fn new(answer: impl Fn(&Sent) -> Response + Send + Sync + 'static) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (sent, answer) = (Arc::<Mutex<Vec<Sent>>>::default(), Arc::new(answer));
        let kept = sent.clone();
        let take = async move |request: Request<Body>| {
            let (head, body) = request.into_parts();
            let body = String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap();
            let request = Sent { head: head.into(), body };
            kept.lock().unwrap().push(request.clone());
            tokio::task::spawn_blocking(move || answer(&request)).await.unwrap()
        };
        runtime.spawn(axum::serve(listener, Router::new().fallback(take)).into_future());
        Self { url, sent, runtime: Some(runtime) }
    }

    pub fn port(&self) -> u16 {
        self.url.rsplit(':').next().unwrap().parse().unwrap()
    }

    pub fn sent(&self) -> Vec<Sent> {
        self.sent.lock().unwrap().clone()
    }

    pub fn lines(&self) -> Vec<String> {
        self.sent().iter().map(Sent::line).collect()
    }

    /// The start of a suite whose target `api` is this server.
    pub fn target(&self, settings: &str) -> String {
        format!("[targets.api]\nurl = '{}'\n{settings}\n", self.url)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}

pub fn reply(status: u16, body: impl ToString) -> Response {
    (StatusCode::from_u16(status).unwrap(), body.to_string()).into_response()
}

/// One probe of the target `api`.
pub fn probe(kind: &str, name: &str, keys: &str) -> String {
    format!("[[{kind}]]\nname = '{name}'\ntarget = 'api'\n{keys}\n")
}

/// Sends one request, and returns the whole answer, or nothing if there was none.
pub fn send(address: &str, line: &str, headers: &str, body: &[u8]) -> String {
    let exchange = || {
        let mut stream = TcpStream::connect(address)?;
        let length = body.len();
        write!(stream, "{line} HTTP/1.0\r\nContent-Length: {length}\r\n{headers}\r\n")?;
        stream.write_all(body)?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer).map(|_| answer)
    };
    exchange().unwrap_or_default()
}
