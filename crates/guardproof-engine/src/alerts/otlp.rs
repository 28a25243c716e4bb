//! `{ otlp }`: each log record that is exported to us by OTLP over HTTP, as JSON or protobuf.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use axum::http::request::Parts;
use guardproof_core::json::items;
use guardproof_io::http_body::is_kind;
use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use prost::Message;
use serde_json::{Map, Value, json};

use super::ChannelKind;
use super::event::{EventBatch, RawEvent};
use super::inbox::{DeliveryFormat, Inbox, read_address};

const USUAL_PORT: u16 = 4318;

pub(crate) const FORMAT: DeliveryFormat =
    DeliveryFormat { name: "OTLP receiver", decode, variables };

pub(super) const KIND: ChannelKind = ChannelKind {
    key: "otlp",
    read: |node, service, scope| {
        let setting = node.required("otlp")?;
        // A program that we start can be told any port.
        let is_ours = service.is_started_by_us() || service.target.service().is_none();
        let port = if is_ours { 0 } else { USUAL_PORT };
        let address = match setting.flag() {
            Ok(true) => (Ipv4Addr::LOCALHOST, port).into(),
            Ok(false) => return Err(setting.problem("expected `true` or an address")),
            Err(_) if service.target.is_agent() => {
                return Err(setting.problem("expected `true`: we tell the host where to export"));
            }
            Err(_) => read_address(setting, service, scope)?,
        };
        Ok(Box::new(Inbox::new(&FORMAT, address)))
    },
};

fn variables(address: SocketAddr) -> Vec<(String, String)> {
    let settings = [
        ("OTEL_LOGS_EXPORTER", "otlp".into()),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{address}")),
        ("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", format!("http://{address}/v1/logs")),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf".into()),
        ("OTEL_BLRP_SCHEDULE_DELAY", "100".into()),
    ];
    settings.map(|(name, value)| (name.into(), value)).into()
}

fn decode(head: &Parts, body: &[u8]) -> Result<Vec<RawEvent>> {
    // Traces and metrics are taken, so that the exporter goes on, but they alert nobody.
    if ["/v1/traces", "/v1/metrics"].iter().any(|signal| head.uri.path().ends_with(signal)) {
        return Ok(Vec::new());
    }
    let export: Value = if is_kind(&head.headers, "protobuf") {
        serde_json::to_value(ExportLogsServiceRequest::decode(body)?)?
    } else {
        serde_json::from_slice(body).context("it is neither protobuf nor JSON")?
    };
    let mut events = EventBatch::default();
    for source in items(&export["resourceLogs"]) {
        let resource = attributes(&source["resource"]["attributes"]);
        let scopes = items(&source["scopeLogs"]).iter();
        for record in scopes.flat_map(|scope| items(&scope["logRecords"])) {
            let event = json!({
                "body": plain(&record["body"]),
                "attributes": attributes(&record["attributes"]),
                "resource": resource,
                "severityText": record["severityText"],
                "eventName": record["eventName"],
                "traceId": record["traceId"],
                "timeUnixNano": record["timeUnixNano"],
            });
            events.add(RawEvent::line(&event.to_string()))?;
        }
    }
    Ok(events.into())
}

fn attributes(pairs: &Value) -> Map<String, Value> {
    let pair = |pair: &Value| Some((pair["key"].as_str()?.into(), plain(&pair["value"])));
    items(pairs).iter().filter_map(pair).collect()
}

/// An `AnyValue`, without the wrapper that names its type.
fn plain(value: &Value) -> Value {
    match value.as_object().and_then(|wrapper| wrapper.iter().next()) {
        Some((kind, it)) if kind == "arrayValue" => {
            items(&it["values"]).iter().map(plain).collect()
        }
        Some((kind, it)) if kind == "kvlistValue" => attributes(&it["values"]).into(),
        Some((_, scalar)) => scalar.clone(),
        None => Value::Null,
    }
}
