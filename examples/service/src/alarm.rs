//! The security log: a line of JSON for each thing that somebody should look at.

use std::fs::File;
use std::io::Write;

use axum::http::request::Parts;
use serde_json::json;

use crate::Shop;

pub fn raise(shop: &Shop, actor: &str, request: &Parts) -> std::io::Result<()> {
    let event = json!({
        "event": "forbidden",
        "actor": actor,
        "method": request.method.as_str(),
        "path": request.uri.path(),
        "request_id": request.headers.get("x-request-id").and_then(|id| id.to_str().ok()),
    });
    let mut log = File::options().create(true).append(true).open(&shop.settings.log)?;
    log.write_all(format!("{event}\n").as_bytes())
}
