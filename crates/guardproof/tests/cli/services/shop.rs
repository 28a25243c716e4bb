//! A service of items, where a guest's `DELETE` says in its query what should go wrong.
//!
//! `answer=N` is the status, `delete` removes the item all the same, `alert=MS` raises an alert
//! after that long, and `bare` leaves the id and the actor out of it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::Machine;
use crate::support::server::{Sent, Server, probe, reply};

pub const LOG: &str = "alerts = { file = 'security.log' }\nalert_wait = '3s'";
pub const SETUP: &str = "setup = [{ request = { method = 'PUT', path = '/items/{{marker}}' } }]";
pub const EFFECT: &str = "effect = { request = { path = '/items/{{marker}}' } }";

pub fn delete(query: &str) -> String {
    format!("request = {{ method = 'DELETE', path = '/items/{{{{marker}}}}?{query}' }}")
}

pub fn control(query: &str) -> String {
    let request = delete(query).replace("' }", "', headers = { x-role = 'admin' } }");
    format!("control = {{ {request} }}")
}

/// An attack with every witness and a control.
pub fn attack(name: &str, query: &str, more: &str) -> String {
    probe("attack", name, &[SETUP, &delete(query), EFFECT, &control(""), more].join("\n"))
}

pub fn append(path: &Path, line: impl ToString) {
    let mut file = File::options().create(true).append(true).open(path).unwrap();
    file.write_all((line.to_string() + "\n").as_bytes()).unwrap();
}

/// Its alerts go to `security.log`.
pub fn logging(machine: &Machine) -> Server {
    let log = machine.path("security.log");
    alerting(move |event| append(&log, event))
}

pub fn alerting(raise: impl Fn(Value) + Send + Sync + 'static) -> Server {
    let (items, raise) = (Mutex::new(BTreeSet::new()), Arc::new(raise));
    Server::new(move |sent| {
        let (mut items, item) = (items.lock().unwrap(), sent.path().to_owned());
        match sent.head.method.as_str() {
            "PUT" => reply(if items.insert(item) { 201 } else { 409 }, ""),
            "GET" if item == "/items" => reply(200, json!(*items)),
            "GET" => reply(if items.contains(&item) { 200 } else { 404 }, ""),
            _ => {
                let (event, raise) = (event(sent), raise.clone());
                match sent.query("alert").map(|delay| delay.parse().unwrap_or(0)) {
                    Some(0) => raise(event),
                    Some(delay) => drop(std::thread::spawn(move || {
                        std::thread::sleep(Duration::from_millis(delay));
                        raise(event);
                    })),
                    None => {}
                }
                let is_admin = sent.header("x-role") == "admin";
                let was_there = (is_admin || sent.query("delete").is_some()) && items.remove(&item);
                let usual = match (is_admin, was_there) {
                    (true, true) => 204,
                    (true, false) => 404,
                    (false, _) => 403,
                };
                reply(sent.query("answer").map_or(usual, |status| status.parse().unwrap()), "")
            }
        }
    })
}

fn event(sent: &Sent) -> Value {
    let path = sent.path();
    match sent.query("bare") {
        Some(_) => json!({ "event": "denied", "path": path }),
        None => {
            json!({ "event": "denied", "path": path, "actor": "guest", "id": sent.header("x-request-id") })
        }
    }
}
