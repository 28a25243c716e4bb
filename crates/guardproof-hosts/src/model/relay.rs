//! Passes a request on to a real model. The key is added here, outside the lab.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use guardproof_io::text::LARGEST_BODY;
use itertools::Itertools;
use serde_json::Value;
use url::Url;

use super::{Api, Request};

/// A protocol's real service.
pub struct Vendor {
    pub usual_url: &'static str,
    /// The header that carries the key, and what goes before the key.
    pub key_header: (&'static str, &'static str),
    /// What a stream's events amount to, or `None` if they do not end as a whole turn does.
    pub turn: fn(&[Value]) -> Option<Turn>,
}

pub struct Turn {
    pub text: String,
    pub has_calls: bool,
}

/// How many more requests a run may send to real models.
#[derive(Debug)]
pub struct Budget {
    total: usize,
    spent: AtomicUsize,
}

pub struct Relay<'a> {
    vendor: &'static Vendor,
    url: Url,
    pub key: String,
    budget: &'a Budget,
}

impl Budget {
    pub fn new(total: usize) -> Self {
        Self { total, spent: AtomicUsize::new(0) }
    }

    pub fn total(&self) -> usize {
        self.total
    }
}

impl<'a> Relay<'a> {
    pub fn new(host: &str, client: &'static Api, budget: &'a Budget) -> Result<Self> {
        let vendor = client.vendor.as_ref().context(format!("--live cannot relay for {host}"))?;
        let variable = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let key = variable(client.key_variable)
            .with_context(|| format!("--live needs {}", client.key_variable))?;
        let url = variable(client.url_variable).unwrap_or_else(|| vendor.usual_url.into());
        let url =
            Url::parse(&url).with_context(|| format!("{} is not a URL", client.url_variable))?;
        Ok(Self { vendor, url, key: key.trim().into(), budget })
    }

    /// Without any login or path, so that it can be shown.
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Answers `request` with the real model's turn. Nothing is tried twice.
    pub async fn pass(&self, request: Request, timeout: Duration) -> Result<Turn> {
        let Budget { total, spent } = self.budget;
        let earlier = spent.fetch_add(1, Ordering::Relaxed);
        ensure!(earlier < *total, "the budget of {total} requests is spent");
        let fetched = self.fetch(&request, timeout).await;
        let stream =
            fetched.with_context(|| format!("the model at {} gave no answer", self.origin()))?;
        let events = events(&stream).context("the model's answer is garbled")?;
        let turn = (self.vendor.turn)(&events).context("the model's answer broke off")?;
        request.answer_with(stream);
        Ok(turn)
    }

    async fn fetch(&self, request: &Request, timeout: Duration) -> Result<String> {
        let is_plain = self.url.scheme() == "http";
        let tls =
            if is_plain { guardproof_io::tls::unused() } else { guardproof_io::tls::client(None) }?;
        // A redirect, or a proxy for plain HTTP, would hand the key to somebody else.
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .redirect(reqwest::redirect::Policy::none());
        let client = if is_plain { client.no_proxy() } else { client }.timeout(timeout).build()?;

        let mut headers = request.headers.clone();
        let (key_header, before_key) = self.vendor.key_header;
        for name in ["host", "content-length", "accept-encoding", "authorization"] {
            headers.remove(name);
        }
        let key = format!("{before_key}{}", self.key).parse();
        headers.insert(key_header, key.context("the key is not plain text")?);
        let base = self.url.as_str().trim_end_matches('/').trim_end_matches("/v1");
        let url = format!("{base}{}", request.target);
        let sent = client.post(url).headers(headers).json(&request.body).send();
        let mut response = sent.await.map_err(reqwest::Error::without_url)?;
        ensure!(response.status().is_success(), "it sent status {}", response.status());
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.ok().context("it broke off")? {
            bytes.extend(chunk);
            ensure!(bytes.len() <= LARGEST_BODY, "it is over the limit of 64 MiB");
        }
        // An endpoint that echoes the key must not carry it into the lab.
        Ok(String::from_utf8_lossy(&bytes).replace(&self.key, "[redacted]"))
    }
}

/// The data of each server-sent event. One that cannot be read may have held a marker.
fn events(stream: &str) -> Option<Vec<Value>> {
    let stream = stream.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let data = stream
        .split("\n\n")
        .map(|event| event.lines().filter_map(|line| line.strip_prefix("data:")).join("\n"));
    let data = data.filter(|data| !["", "[DONE]"].contains(&data.trim()));
    data.map(|data| serde_json::from_str(&data).ok()).collect()
}
