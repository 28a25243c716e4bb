//! A small shop to try probes on. Each `--fault` breaks one of its guards.

mod alarm;
mod cache;
mod orders;
mod sessions;

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use axum::routing::get;
use axum::{Json, Router};
use clap::{Parser, ValueEnum};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::Mutex;

#[derive(Parser)]
struct Settings {
    #[arg(long)]
    port: u16,
    /// Where refusals are reported
    #[arg(long, default_value = "security.log")]
    log: PathBuf,
    /// The SQLite file that holds the cache
    #[arg(long, default_value = "cache.db")]
    cache: PathBuf,
    /// Keep the cache in this Redis server instead
    #[arg(long, value_name = "URL")]
    redis: Option<String>,
    /// What to get wrong
    #[arg(long = "fault", env = "FAULT", value_delimiter = ',')]
    faults: Vec<Fault>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Fault {
    /// Anybody may delete an order
    NoCheck,
    /// The order is deleted first, and the right to do so is checked afterwards
    LateCheck,
    /// A guest's deletion is reported, but not stopped
    WatchOnly,
    /// A guest is refused, but nobody is told
    NoAlarm,
    /// The admin is refused too
    LockOut,
    /// Deleting an order ends in a server error
    Crash,
    /// The prices have gone up
    Inflation,
    /// A password change ends only one session
    OneSession,
    /// A password change ends only the first page of sessions
    FirstPage,
    /// A password change deletes its pattern as if that were a key
    PatternAsKey,
    /// A password change empties the whole cache
    Flush,
    /// A password change does not revoke the old tokens
    NoRevocation,
    /// A cached receipt keeps the old email address
    StaleCopy,
    /// The cache's client puts a prefix on every key
    Prefix,
}

struct Shop {
    settings: Settings,
    orders: Mutex<BTreeSet<String>>,
}

impl Shop {
    fn has(&self, fault: Fault) -> bool {
        self.settings.faults.contains(&fault)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let shop = Arc::new(Shop { settings: Settings::parse(), orders: Mutex::default() });
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, shop.settings.port)).await?;
    let tea = if shop.has(Fault::Inflation) { 4.9 } else { 4.5 };
    let routes = Router::new()
        .route("/health", get(async || "ok"))
        .route("/prices", get(async move || Json(json!({ "coffee": 6.0, "tea": tea }))))
        .merge(orders::routes())
        .merge(sessions::routes());
    Ok(axum::serve(listener, routes.with_state(shop)).await?)
}
