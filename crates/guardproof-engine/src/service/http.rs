//! HTTP requests, sent as the suite spells them: no redirect is followed and no path is tidied.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use guardproof_core::evidence::Response;
use guardproof_core::suite::{Address, Body, HttpRequest};
use guardproof_core::template::{Bindings, Template, json_escape, percent_encode};
use guardproof_io::text::LARGEST_BODY;
use guardproof_io::{http_body, tls};
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use itertools::Itertools;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use rustls::ClientConfig;
use url::Url;

use super::answer::{Answer, Output};
use super::doubt::{Doubt, has_credentials};
use super::{ActorSession, CookieJar};
use crate::runtime::on_own_thread;

/// What a request line cannot carry as it is.
const UNSENDABLE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`');
/// Below the time after which servers close an idle connection, so that no request races with that.
const IDLE: Duration = Duration::from_millis(500);
const FORM: &str = "application/x-www-form-urlencoded";

type Pool = Client<HttpsConnector<HttpConnector>, Full<Bytes>>;

/// Drives connections on the thread of their requests.
#[derive(Clone)]
struct OnThisThread;

impl<F: Future + 'static> hyper::rt::Executor<F> for OnThisThread {
    fn execute(&self, connection: F) {
        tokio::task::spawn_local(connection);
    }
}

#[derive(Default)]
pub(super) struct Http {
    /// The target's `url`, and the headers that go to its origin alone.
    pub base: Option<Url>,
    pub headers: Vec<(String, String)>,
    /// What comes before each `path`.
    pub prefix: String,
    /// It is read at the first use, since `start` may be what writes it.
    pub ca: Option<PathBuf>,
    /// Without TLS, and with it.
    pools: [OnceCell<Pool>; 2],
}

/// What a request takes from the result that it serves.
pub(crate) struct SendOptions<'a> {
    pub bindings: &'a Bindings,
    pub cookies: Option<&'a CookieJar>,
    pub keeps_cookies: bool,
    pub actor: Option<&'a ActorSession>,
    /// It opens a connection of its own, so that any of a server's workers may answer.
    pub reconnects: bool,
    /// Sent as `X-Request-Id`.
    pub id: Option<&'a str>,
    /// The lab whose workspace a command gets.
    pub lab: Option<&'a guardproof_lab::Lab>,
    pub timeout: Duration,
}

/// A request that is ready to go.
struct Outgoing {
    /// It serves to find the origin and the cookies. It would tidy `..` out of the path.
    url: Url,
    request: hyper::Request<Full<Bytes>>,
    has_credentials: bool,
}

impl Http {
    /// `own` are the actor's headers.
    pub async fn send(
        &self,
        request: &HttpRequest,
        own: &[(String, String)],
        options: &SendOptions<'_>,
    ) -> Answer {
        let address = address(&request.address, options.bindings);
        let sent = format!("{} {}", request.method, without_login(&address));
        let Outgoing { url, request, has_credentials } =
            match self.build(request, &address, own, options) {
                Ok(built) => built,
                Err(error) => return Answer::lost(sent, format!("was not sent: {error:#}")),
            };
        let site = cookie_site(&url, request.headers());
        let output = match tokio::time::timeout(options.timeout, self.fetch(request)).await {
            Ok(Ok(output)) => output,
            Ok(Err(error)) => {
                let (origin, cause) = (url.origin().ascii_serialization(), error.root_cause());
                return Answer::lost(sent, format!("got no answer from {origin}: {cause}"));
            }
            Err(_) => return Answer::lost(sent, format!("timed out after {:?}", options.timeout)),
        };
        if let Some(jar) = options.cookies.filter(|_| options.keeps_cookies) {
            jar.keep(&output.headers, &site);
        }
        let status = output.status.unwrap_or_default();
        let response = match status {
            200..300 => Response::Accepted,
            400 | 401 | 403 | 422 | 429 => Response::Rejected,
            _ => Response::Unknown,
        };

        let location = output.headers.get(header::LOCATION).and_then(|it| it.to_str().ok());
        let outcome = match location.filter(|_| (300..400).contains(&status)) {
            Some(location) => format!("answered {status}, a redirect to {location}"),
            None => format!("answered {status}"),
        };
        let doubt = Doubt::of_status(&output, has_credentials);
        Answer { response, sent, outcome, output: Some(output), doubt }
    }

    fn build(
        &self,
        request: &HttpRequest,
        address: &str,
        own: &[(String, String)],
        options: &SendOptions,
    ) -> Result<Outgoing> {
        let (url, path) = self.locate(&request.address, address)?;
        let mut headers = HeaderMap::new();
        headers.insert(header::ACCEPT, HeaderValue::from_static("*/*"));
        // Some firewalls refuse a request without one, and that refusal would look like a guard.
        headers.insert(header::USER_AGENT, HeaderValue::from_static("Mozilla/5.0"));
        options.id.iter().try_for_each(|id| set(&mut headers, "x-request-id", id))?;
        login(&url).iter().try_for_each(|login| set(&mut headers, "authorization", login))?;
        match &request.body {
            Some(Body::Json(_)) => set(&mut headers, "content-type", "application/json")?,
            Some(Body::Form(_)) => set(&mut headers, "content-type", FORM)?,
            _ => {}
        }
        if options.reconnects {
            set(&mut headers, "connection", "close")?;
        }
        if self.base.as_ref().is_some_and(|base| base.origin() == url.origin()) {
            self.headers
                .iter()
                .chain(own)
                .try_for_each(|(name, value)| set(&mut headers, name, value))?;
        }
        for (name, value) in &request.headers {
            set(&mut headers, name, &value.render(options.bindings))?;
        }
        if request.headers.iter().all(|(name, _)| !name.eq_ignore_ascii_case("cookie")) {
            add_cookies(&mut headers, options.cookies, &url)?;
        }
        let body = request.body.as_ref().map(|it| body(it, &headers, options.bindings));
        let body = body.unwrap_or_default();
        ensure!(body.len() <= LARGEST_BODY, "its body is over the limit of 64 MiB");
        if body.is_empty() && ["POST", "PUT", "PATCH"].contains(&request.method.as_str()) {
            headers.entry(header::CONTENT_LENGTH).or_insert(0.into());
        }
        let uri = format!("{}{path}", url.origin().ascii_serialization());
        let has_credentials = has_credentials(&headers, &path, &body);
        let mut outgoing =
            hyper::Request::builder().method(&*request.method).uri(uri).body(body.into())?;
        *outgoing.headers_mut() = headers;
        Ok(Outgoing { url, request: outgoing, has_credentials })
    }

    fn locate(&self, kind: &Address, address: &str) -> Result<(Url, String)> {
        let (base, path) = match kind {
            Address::Path(_) => {
                let base = self.base.clone().context("the target has no `url`")?;
                let slash = if address.starts_with('/') { "" } else { "/" };
                let path = format!("{}{slash}{address}", self.prefix);
                (base, path)
            }
            Address::Url(_) => {
                let after_scheme = address.split_once("://").unwrap_or_default().1;
                let path = after_scheme.find(['/', '?']).map_or("", |at| &after_scheme[at..]);
                let slash = if path.starts_with('/') { "" } else { "/" };
                (parse_url(address)?, format!("{slash}{path}"))
            }
        };
        let path = utf8_percent_encode(&path, UNSENDABLE).to_string();
        let mut url = base;
        url.set_path(path.split('?').next().unwrap_or_default());
        Ok((url, path))
    }

    async fn fetch(&self, outgoing: hyper::Request<Full<Bytes>>) -> Result<Output> {
        let pool = self.pool(outgoing.uri().scheme_str() == Some("https"))?;
        let (head, mut incoming) = on_own_thread(pool.request(outgoing)).await?.into_parts();
        let mut body = Vec::new();
        while let Some(frame) = incoming.frame().await {
            body.extend(frame?.data_ref().map_or(&[][..], |data| data));
            ensure!(body.len() <= LARGEST_BODY, "the body is over the limit of 64 MiB");
        }
        let status = Some(head.status.as_u16().into());
        let opaque =
            http_body::unpack(&head.headers, &mut body).err().map(|why| format!("{why:#}"));
        Ok(Output { status, headers: head.headers, body, opaque, aside: String::new() })
    }

    fn pool(&self, is_secure: bool) -> Result<&Pool> {
        let cell = &self.pools[usize::from(is_secure)];
        if let Some(pool) = cell.get() {
            return Ok(pool);
        }
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let connector = HttpsConnectorBuilder::new().with_tls_config(self.tls(is_secure)?);
        let connector = connector.https_or_http().enable_http1().wrap_connector(tcp);
        let mut builder = Client::builder(OnThisThread);
        builder.pool_idle_timeout(IDLE).http1_title_case_headers(true);
        Ok(cell.get_or_init(|| builder.build(connector)))
    }

    pub fn tls(&self, is_secure: bool) -> Result<ClientConfig> {
        if is_secure { tls::client(self.ca.as_deref()) } else { tls::unused() }
    }
}

/// Cookies belong to the name in the `Host` header, as in curl.
fn cookie_site(url: &Url, headers: &HeaderMap) -> Url {
    let named = |host: &HeaderValue| {
        Url::parse(&format!("{}://{}{}", url.scheme(), host.to_str().ok()?, url.path())).ok()
    };
    headers.get(header::HOST).and_then(named).unwrap_or_else(|| url.clone())
}

pub(super) fn add_cookies(
    headers: &mut HeaderMap,
    jar: Option<&CookieJar>,
    url: &Url,
) -> Result<()> {
    if let Some(cookies) = jar.and_then(|jar| jar.header(&cookie_site(url, headers))) {
        let fixed = headers.get(header::COOKIE).map(HeaderValue::as_bytes);
        let all: Vec<_> = fixed.into_iter().chain([cookies.as_bytes()]).collect();
        headers.insert(header::COOKIE, HeaderValue::from_bytes(&all.join(&b"; "[..]))?);
    }
    Ok(())
}

pub(super) fn parse_url(text: &str) -> Result<Url> {
    // A `/`, `?` or `#` in a password ends the host too early, and the rest is then no port.
    let with_escaped_password = |error| {
        let (login, place) = text.rsplit_once('@').ok_or(error)?;
        let (scheme, login) = login.split_once("://").ok_or(error)?;
        let (user, password) = login.split_once(':').ok_or(error)?;
        Url::parse(&format!("{scheme}://{user}:{}@{place}", percent_encode(password)))
    };
    let url = Url::parse(text)
        .or_else(with_escaped_password)
        .map_err(|error| anyhow!("this is not a URL: {error}"))?;
    ensure!(["http", "https"].contains(&url.scheme()), "a URL starts with `http://` or `https://`");
    Ok(url)
}

/// A placeholder at the start stands for an address. Any other is one segment or value in it.
fn address(address: &Address, bindings: &Bindings) -> String {
    let template = address.template();
    let (lead, rest) = template.split_lead();
    let text = rest.as_str();
    let host_end = match (address, text.split_once("://")) {
        (Address::Url(_), Some((scheme, after))) if lead.as_str().is_empty() => {
            after.find(['/', '?']).map_or(text.len(), |at| scheme.len() + "://".len() + at)
        }
        _ => 0,
    };
    let (host, path) = (Template::new(&text[..host_end]), Template::new(&text[host_end..]));
    lead.render(bindings) + &host.render_url(bindings) + &path.render_with(bindings, percent_encode)
}

pub(super) fn without_login(address: &str) -> String {
    match parse_url(address) {
        Ok(url) if login(&url).is_some() => url.origin().ascii_serialization() + url.path(),
        _ => address.to_owned(),
    }
}

pub(super) fn login(url: &Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    Some(format!("Basic {}", BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<_>>())))
}

/// Servers trim a header's value, so one with space at an end would not arrive as it is.
pub(super) fn set(headers: &mut HeaderMap, name: &str, value: &str) -> Result<()> {
    let cannot = |what| anyhow!("the header `{name}` cannot carry {what}");
    let parsed = HeaderValue::from_bytes(value.as_bytes())
        .map_err(|_| cannot("a newline or another control character"))?;
    ensure!(value.trim_matches([' ', '\t']) == value, cannot("a space at its start or end"));
    headers.insert(HeaderName::try_from(name)?, parsed);
    Ok(())
}

fn body(body: &Body, headers: &HeaderMap, bindings: &Bindings) -> String {
    let text = match body {
        Body::Json(json) => return json.render(bindings).to_string(),
        Body::Form(fields) => {
            let field = |(name, value): &(String, Template)| {
                format!("{}={}", percent_encode(name), percent_encode(&value.render(bindings)))
            };
            return fields.iter().map(field).join("&");
        }
        Body::Text(text) => text,
    };
    let escapes: [(&str, Escape); 3] =
        [("json", json_escape), (FORM, percent_encode), ("xml", xml_escape)];
    // A lone placeholder is the whole document.
    let is_whole = text.split_lead().1.as_str().is_empty();
    match escapes.into_iter().find(|(kind, _)| !is_whole && http_body::is_kind(headers, kind)) {
        Some((_, escape)) => text.render_with(bindings, escape),
        None => text.render(bindings),
    }
}

type Escape = fn(&str) -> String;

fn xml_escape(text: &str) -> String {
    let entities =
        [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("'", "&apos;")];
    entities.iter().fold(text.to_owned(), |text, (plain, entity)| text.replace(plain, entity))
}
