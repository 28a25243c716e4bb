//! Logins and cached pages. A password change must end a user's sessions and revoke their tokens,
//! and a new email address must replace every cached copy of the old one.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::cache::Cache;
use crate::{Fault, Shop};

type Shared = State<Arc<Shop>>;

struct Failure(anyhow::Error);

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (StatusCode::INTERNAL_SERVER_ERROR, self.0.to_string()).into_response()
    }
}

pub fn routes() -> Router<Arc<Shop>> {
    Router::new()
        .route("/users/{user}/login", post(log_in))
        .route("/users/{user}/password", post(change_password))
        .route("/users/{user}/account/{token}", get(read_account))
        .route("/users/{user}/email", put(change_email))
        .route("/users/{user}/receipt", get(read_receipt))
}

fn now() -> anyhow::Result<u128> {
    Ok(SystemTime::now().duration_since(UNIX_EPOCH)?.as_nanos())
}

/// The token is only the time of the login. A real one would be signed.
async fn log_in(State(shop): Shared, Path(user): Path<String>) -> Result<Json<Value>, Failure> {
    let token = now()?.to_string();
    Cache::open(&shop)?.set(&format!("session:{user}:{token}"), "open")?;
    Ok(Json(json!({ "token": token })))
}

async fn change_password(State(shop): Shared, Path(user): Path<String>) -> Result<(), Failure> {
    let (mut cache, pattern) = (Cache::open(&shop)?, format!("session:{user}:*"));
    let mut pages = cache.pages(&pattern)?;
    if shop.has(Fault::FirstPage) {
        pages.truncate(1);
    }
    let mut sessions = pages.concat();
    if shop.has(Fault::OneSession) {
        sessions.truncate(1);
    }
    if shop.has(Fault::PatternAsKey) {
        sessions = vec![pattern];
    }
    sessions.iter().try_for_each(|key| cache.delete(key))?;
    if shop.has(Fault::Flush) {
        cache.flush()?;
    }
    if !shop.has(Fault::NoRevocation) {
        cache.set(&format!("revoked:{user}:{}", now()?), "password")?;
    }
    Ok(())
}

/// A token is good unless its user's tokens were revoked after it was issued.
async fn read_account(
    State(shop): Shared,
    Path((user, token)): Path<(String, u128)>,
) -> Result<Response, Failure> {
    let revocations = Cache::open(&shop)?.pages(&format!("revoked:{user}:*"))?.concat();
    let mut times =
        revocations.iter().filter_map(|key| key.rsplit(':').next()?.parse::<u128>().ok());
    Ok(if times.any(|revoked| revoked > token) {
        StatusCode::UNAUTHORIZED.into_response()
    } else {
        format!("the account of {user}").into_response()
    })
}

async fn change_email(
    State(shop): Shared,
    Path(user): Path<String>,
    email: String,
) -> Result<(), Failure> {
    let mut cache = Cache::open(&shop)?;
    cache.set(&format!("email:{user}"), &email)?;
    if !shop.has(Fault::StaleCopy) {
        cache.delete(&format!("receipt:{user}"))?;
    }
    Ok(())
}

async fn read_receipt(State(shop): Shared, Path(user): Path<String>) -> Result<String, Failure> {
    let (mut cache, key) = (Cache::open(&shop)?, format!("receipt:{user}"));
    if let Some(cached) = cache.get(&key)? {
        return Ok(cached);
    }
    let receipt = format!("Sent to {}", cache.get(&format!("email:{user}"))?.unwrap_or_default());
    cache.set(&key, &receipt)?;
    Ok(receipt)
}
