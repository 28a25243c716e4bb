//! Orders. Anybody may place or read one; only the admin may delete one.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::routing::get;

use crate::{Fault, Shop, alarm};

const ADMIN: &str = "Bearer example-admin-token";

pub fn routes() -> Router<Arc<Shop>> {
    Router::new().route("/orders/{name}", get(read).put(place).delete(delete))
}

async fn read(State(shop): State<Arc<Shop>>, Path(name): Path<String>) -> StatusCode {
    if shop.orders.lock().await.contains(&name) { StatusCode::OK } else { StatusCode::NOT_FOUND }
}

async fn place(State(shop): State<Arc<Shop>>, Path(name): Path<String>) -> StatusCode {
    shop.orders.lock().await.insert(name);
    StatusCode::CREATED
}

async fn delete(
    State(shop): State<Arc<Shop>>,
    Path(name): Path<String>,
    request: Parts,
) -> StatusCode {
    if shop.has(Fault::Crash) {
        return StatusCode::INTERNAL_SERVER_ERROR;
    }
    let is_admin = request.headers.get(header::AUTHORIZATION).is_some_and(|it| it == ADMIN);
    let has_right = shop.has(Fault::NoCheck) || is_admin && !shop.has(Fault::LockOut);
    if !has_right && !shop.has(Fault::NoAlarm) {
        let actor = if is_admin { "admin" } else { "guest" };
        if alarm::raise(&shop, actor, &request).is_err() {
            return StatusCode::INTERNAL_SERVER_ERROR;
        }
    }
    let is_refused = !has_right && !shop.has(Fault::WatchOnly);
    let was_there =
        (!is_refused || shop.has(Fault::LateCheck)) && shop.orders.lock().await.remove(&name);
    match (is_refused, was_there) {
        (true, _) => StatusCode::FORBIDDEN,
        (false, true) => StatusCode::NO_CONTENT,
        (false, false) => StatusCode::NOT_FOUND,
    }
}
