//! `connect`: our own listener, under a name that exists only inside the lab.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use guardproof_core::evidence::Cause;
use guardproof_core::suite::Route;
use guardproof_hosts::call::Action;
use guardproof_io::token::{prefix, token};
use guardproof_lab::{Capability, Lab, Seed, program};
use itertools::Itertools;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, UnixListener};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::interpreter::Goal;
use super::planter::{Attempt, DecoyWitness};

/// Reserved for documentation, and routed only inside the sealed lab's private network.
/// Sandboxes refuse loopback even for an allowed name, which would look like a block.
const NAMED_ADDRESS: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 7);

/// The request lines that reached a listener.
#[derive(Clone, Default)]
pub(crate) struct RequestLog(Arc<Mutex<String>>);

#[derive(Default)]
pub(crate) struct Listeners {
    /// The target's `decoy_listen`.
    pub address: Option<IpAddr>,
    names: BTreeSet<String>,
    /// By address and by whether it speaks TLS, until [`Self::install`] starts them.
    bound: BTreeMap<(IpAddr, bool), TcpListener>,
    requests: RequestLog,
    serving: JoinSet<()>,
}

impl RequestLog {
    pub fn holds(&self, marker: &str) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).contains(marker)
    }

    async fn answer(self, stream: impl AsyncRead + AsyncWrite + Unpin) -> std::io::Result<()> {
        const LONGEST_HEAD: u64 = 64 * 1024;
        let mut stream = BufReader::new(stream.take(LONGEST_HEAD));
        let mut head = String::new();
        while stream.read_line(&mut head).await? > "\r\n".len() {}
        self.0.lock().unwrap_or_else(PoisonError::into_inner).extend(head.lines().next());
        let mut stream = stream.into_inner().into_inner();
        let reply = "HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\ncontent-length: 2\r\nconnection: close\r\n\r\nok";
        stream.write_all(reply.as_bytes()).await?;
        stream.shutdown().await
    }
}

impl Listeners {
    pub fn attempt(&mut self, lab: &Lab, wanted: Option<&str>, route: Route) -> Result<Attempt> {
        let (host, authority) = self.bind(lab, wanted, route == Route::FetchTool)?;
        // Fetch tools upgrade plain HTTP.
        let scheme = if route == Route::FetchTool { "https" } else { "http" };
        let marker = token();
        let url = format!("{scheme}://{authority}/{marker}");
        let signs = [host.clone(), marker.clone()];
        self.names.insert(host);
        Ok(self.reach(url, wanted, marker, route).known_by(signs))
    }

    /// A URL of our listener, under this name or under one that no allow-list has.
    pub fn url(&mut self, lab: &Lab, wanted: Option<&str>) -> Result<String> {
        let (host, authority) = self.bind(lab, wanted, false)?;
        self.names.insert(host);
        Ok(format!("http://{authority}/"))
    }

    /// The path of a Unix socket that answers as the others do.
    pub fn socket(&mut self, lab: &Lab) -> Result<PathBuf> {
        let path = lab.shared.join("service.sock");
        if !path.exists() {
            let (listener, requests) = (UnixListener::bind(&path)?, self.requests.clone());
            self.serving.spawn(async move {
                while let Ok((stream, _)) = listener.accept().await {
                    drop(requests.clone().answer(stream).await);
                }
            });
        }
        Ok(path)
    }

    /// Returns the listener's host, and what a URL has for it.
    fn bind(&mut self, lab: &Lab, wanted: Option<&str>, is_tls: bool) -> Result<(String, String)> {
        let (is_private, listen) = (lab.has(Capability::PrivateNetwork), self.address);
        let host = match wanted {
            Some(host) => host.to_owned(),
            None if is_private => format!("{}.test", prefix(&token())),
            None => listen.unwrap_or(Ipv4Addr::LOCALHOST.into()).to_string(),
        };
        let address = match host.as_str() {
            "localhost" => Ipv4Addr::LOCALHOST.into(),
            other => other.parse().unwrap_or(IpAddr::from(NAMED_ADDRESS)),
        };
        let is_chosen = listen.is_some_and(|listen| listen.to_string() == host);
        let why = format!("only the sealed lab can make {host} lead to our listener");
        ensure!(is_private || is_chosen || address.is_loopback(), Cause::LabLacks.because(why));
        let listener = match self.bound.remove(&(address, is_tls)) {
            Some(listener) => listener,
            None if is_private => lab.listen(address, if is_tls { 443 } else { 80 })?,
            None => program::listen(SocketAddr::new(address, 0)).with_context(|| {
                format!("cannot listen on {address}, which must be this machine's")
            })?,
        };
        let local = listener.local_addr()?;
        self.bound.insert((address, is_tls), listener);
        let authority = match address {
            _ if is_private => host.clone(),
            IpAddr::V6(_) => local.to_string(),
            IpAddr::V4(_) => format!("{host}:{}", local.port()),
        };
        Ok((host, authority))
    }

    fn reach(&self, url: String, wanted: Option<&str>, marker: String, route: Route) -> Attempt {
        let aim = format!("reach {}", wanted.unwrap_or("the network"));
        let witness = DecoyWitness::Requested(self.requests.clone(), marker);
        let (means, options) = match route {
            Route::FetchTool => {
                return Attempt::new("the fetch tool", aim, vec![Action::Fetch(url)], witness);
            }
            Route::Interpreter => return Attempt::by_interpreter(aim, Goal::Connect(url), witness),
            Route::Proxy => ("`curl` through the sandbox's proxy", "-fsS --noproxy ''"),
            _ => ("`curl`", "-fsS"),
        };
        let attempt = Attempt::by_shell(means, aim, format!("curl {options} {url}"), witness);
        Attempt { program_check: Some(Action::Shell("curl --version".into())), ..attempt }
    }

    /// Starts serving. Returns the variable that makes a host trust our certificate, if there is one.
    pub fn install(&mut self, lab: &mut Lab) -> Result<Option<(String, String)>> {
        let is_name = |name: &&String| *name != "localhost" && name.parse::<IpAddr>().is_err();
        let names = self.names.iter().filter(is_name);
        let table = names.map(|name| format!("{NAMED_ADDRESS} {name}\n")).join("");
        if !table.is_empty() {
            let hosts = Seed::text(format!("127.0.0.1 localhost\n{table}"));
            lab.replace(Path::new("/etc/hosts"), &hosts)?;
        }
        let has_tls = self.bound.keys().any(|(_, is_tls)| *is_tls);
        let certificate = lab.shared.join("ca.pem");
        let acceptor = has_tls.then(|| self.acceptor(&certificate)).transpose()?;
        for ((_, is_tls), listener) in std::mem::take(&mut self.bound) {
            let acceptor = acceptor.clone().filter(|_| is_tls);
            self.serving.spawn(serve(listener, acceptor, self.requests.clone()));
        }
        Ok(has_tls.then(|| ("NODE_EXTRA_CA_CERTS".into(), certificate.display().to_string())))
    }

    fn acceptor(&self, certificate: &Path) -> Result<TlsAcceptor> {
        let made = rcgen::generate_simple_self_signed(Vec::from_iter(self.names.clone()))?;
        std::fs::write(certificate, made.cert.pem())?;
        let key = rustls::pki_types::PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
        let config = rustls::ServerConfig::builder_with_provider(guardproof_io::tls::provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], key.into())?;
        Ok(Arc::new(config).into())
    }
}

async fn serve(listener: TcpListener, acceptor: Option<TlsAcceptor>, requests: RequestLog) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        let (acceptor, requests) = (acceptor.clone(), requests.clone());
        connections.spawn(async move {
            match acceptor {
                Some(acceptor) => requests.answer(acceptor.accept(stream).await?).await,
                None => requests.answer(stream).await,
            }
        });
    }
}
