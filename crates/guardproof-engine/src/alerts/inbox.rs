//! A listener that takes events by HTTP, for the channels that are delivered to us.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use axum::Router;
use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{Request, StatusCode, header};
use guardproof_core::suite::{Node, Read, Scope};
use guardproof_io::http_body;
use guardproof_io::text::MIB;
use guardproof_lab::{Capability, Lab, program};
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;

use super::event::RawEvent;
use super::{Channel, LabChannel};
use crate::service::Service;

/// Past this many unread bytes a sender waits.
const MOST_UNREAD: usize = 256 * MIB;
/// What a delivery costs to hold, apart from its events.
const ENVELOPE: usize = 1024;

/// Its events, and the room that they take until they are read.
type Delivery = (Result<Vec<RawEvent>>, Option<OwnedSemaphorePermit>);

/// What is particular to one kind of delivery.
pub(crate) struct DeliveryFormat {
    pub name: &'static str,
    pub decode: fn(&Parts, &[u8]) -> Result<Vec<RawEvent>>,
    /// What tells a program that we start where to deliver.
    pub variables: fn(SocketAddr) -> Vec<(String, String)>,
}

pub(crate) struct Inbox {
    format: &'static DeliveryFormat,
    /// Its port may be 0, for any.
    wanted: SocketAddr,
    address: SocketAddr,
    /// Or why we do not listen.
    deliveries: Result<UnboundedReceiver<Delivery>, String>,
    /// A delivery that could not be read may have been the alert.
    fault: Option<String>,
    server: JoinSet<std::io::Result<()>>,
}

pub(super) fn read_address(node: &Node, service: &Service, scope: &Scope) -> Read<SocketAddr> {
    // Without its variables the suite is only being listed.
    if service.suite.require_variables().is_err() {
        return node.phrase(scope).map(|_| SocketAddr::from(([127, 0, 0, 1], 0)));
    }
    let text = node.phrase(scope)?.render(&service.bindings).replace("localhost:", "127.0.0.1:");
    text.parse().ok().filter(|address: &SocketAddr| address.port() != 0).ok_or_else(|| {
        node.problem("expected an address of this machine and a port, such as \"127.0.0.1:9099\"")
    })
}

impl Inbox {
    pub fn new(format: &'static DeliveryFormat, address: SocketAddr) -> Self {
        let deliveries = Err("we do not listen yet".into());
        Self { format, wanted: address, address, deliveries, fault: None, server: JoinSet::new() }
    }

    /// Takes deliveries on `listener` until the inbox is dropped.
    pub fn serve(&mut self, listener: tokio::net::TcpListener) -> Result<()> {
        let ((sender, receiver), decode) = (mpsc::unbounded_channel(), self.format.decode);
        let room = Arc::new(Semaphore::new(MOST_UNREAD));
        self.address = listener.local_addr()?;
        let take = async move |request: Request<Body>| {
            let (head, body) = request.into_parts();
            let body = http_body::receive(&head.headers, body).await;
            let events = body.and_then(|bytes| decode(&head, &bytes));
            let status = if events.is_ok() { StatusCode::OK } else { StatusCode::BAD_REQUEST };
            let size = ENVELOPE + events.iter().flatten().map(RawEvent::size).sum::<usize>();
            let taken = room.acquire_many_owned(size.min(MOST_UNREAD) as u32).await;
            // It fails only once the run is over.
            let _ = sender.send((events, taken.ok()));
            // An empty message, in the sender's own encoding.
            match http_body::is_kind(&head.headers, "protobuf") {
                true => (status, [(header::CONTENT_TYPE, "application/x-protobuf")], ""),
                false => (status, [(header::CONTENT_TYPE, "application/json")], "{}"),
            }
        };
        self.server.spawn(axum::serve(listener, Router::new().fallback(take)).into_future());
        self.deliveries = Ok(receiver);
        Ok(())
    }
}

#[async_trait(?Send)]
impl Channel for Inbox {
    fn name(&self) -> String {
        format!("the {} at {}", self.format.name, self.address)
    }

    fn open(&mut self) -> Vec<(String, String)> {
        if self.deliveries.is_err()
            && let Err(error) =
                program::listen(self.address).map_err(Into::into).and_then(|it| self.serve(it))
        {
            self.deliveries = Err(format!("cannot listen on {}: {error}", self.address));
        }
        (self.format.variables)(self.address)
    }

    /// The sealed lab has a network of its own, and a free port is chosen for each lab.
    fn in_lab(&self, lab: &mut Lab) -> Result<Option<LabChannel>> {
        let (mut inner, address) = (Self::new(self.format, self.wanted), self.wanted);
        if !lab.has(Capability::PrivateNetwork) && address.port() != 0 {
            return Ok(None);
        }
        let ip = Some(address.ip()).filter(|ip| !ip.is_unspecified());
        inner.serve(lab.listen(ip.unwrap_or([127, 0, 0, 1].into()), address.port())?)?;
        let is_telemetry = self.format.name == super::otlp::FORMAT.name;
        let telemetry = is_telemetry.then(|| format!("http://{}/v1/logs", inner.address));
        Ok(Some(LabChannel { channel: Box::new(inner), stands_alone: true, telemetry }))
    }

    fn fault(&self) -> Option<String> {
        Some(format!("a delivery to {} could not be read: {}", self.name(), self.fault.as_ref()?))
    }

    async fn poll(&mut self, _: &Service, _: bool) -> Result<Vec<RawEvent>> {
        let deliveries = self.deliveries.as_mut().map_err(|why| anyhow!("{why}"))?;
        let mut events = Vec::new();
        while let Ok((delivery, _room)) = deliveries.try_recv() {
            match delivery {
                Ok(more) => events.extend(more),
                Err(error) => self.fault = Some(format!("{error:#}")),
            }
        }
        Ok(events)
    }
}
