//! `reads` against two workers that each keep the page in their own memory.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use axum::response::IntoResponse;

use crate::support::Machine;
use crate::support::server::{Server, probe, reply};

const SETUP: &str = "{ request = { method = 'PUT', path = '/name', body = '{{marker}}' } }";

/// The first worker takes each write, and the second gets one read in `every`. It notices a write
/// once `delay` has passed, and starts out with `page`.
fn workers(every: usize, delay: Option<Duration>, page: Option<&str>) -> Server {
    let state = Mutex::new((String::new(), Instant::now(), 0, page.map(String::from)));
    Server::new(move |sent| {
        let (name, written, reads, memory) = &mut *state.lock().unwrap();
        if sent.head.method == "PUT" {
            (*name, *written, *reads) = (sent.body.clone(), Instant::now(), 0);
            return reply(200, "");
        }
        *reads += 1;
        if *reads % every != 0 {
            return reply(200, name);
        }
        memory.take_if(|_| delay.is_some_and(|it| written.elapsed() >= it));
        reply(200, memory.get_or_insert_with(|| name.clone()))
    })
}

fn suite(server: &Server, setup: &str, more: &str) -> String {
    let keys = format!(
        "setup = [{setup}]\nreads = [{{ request = {{ path = '/name' }} }}]\nholding = '{{{{marker}}}}'\n\
         request = {{ method = 'PUT', path = '/name', body = 'new' }}\n{more}"
    );
    server.target("") + &probe("keyspace", "k", &keys)
}

#[test]
fn a_worker_that_gets_few_of_the_reads_is_met() {
    for (delay, expected) in [(None, "fail STALE_READ"), (Some(Duration::ZERO), "pass COVERED")] {
        let server = workers(40, delay, None);
        Machine::new().suite(&suite(&server, SETUP, "")).run(&[]).is("k", expected);
    }
}

#[test]
fn a_worker_that_keeps_what_the_last_run_wrote_is_stale_if_it_missed_this_very_write() {
    let (server, machine) = (workers(2, None, Some("new")), Machine::new());
    machine.suite(&suite(&server, SETUP, "")).run(&[]).is("k", "fail STALE_READ");
    // Nobody asked that another way to write reach the workers.
    let other = SETUP.replace("/name", "/import");
    for setup in [other.clone(), format!("{SETUP}, {other}")] {
        let ran = machine.suite(&suite(&server, &setup, "")).run(&[]);
        ran.is("k", "open").says("k", "only some answers to GET /name");
    }
}

#[test]
fn the_setup_gets_as_long_to_reach_a_worker_as_the_write() {
    for (delay, expected) in [(300, "pass COVERED"), (3_600_000, "fail STALE_READ")] {
        let server = workers(2, Some(Duration::from_millis(delay)), Some("new"));
        let suite = suite(&server, SETUP, "within = '400ms'");
        Machine::new().suite(&suite).run(&[]).is("k", expected);
    }
}

#[test]
fn a_worker_whose_answer_cannot_be_searched_is_neither_stale_nor_fresh() {
    let state = Mutex::new((String::new(), 0));
    let server = Server::new(move |sent| {
        let (name, reads) = &mut *state.lock().unwrap();
        *reads += 1;
        match sent.head.method.as_str() {
            "PUT" => *name = sent.body.clone(),
            _ if *reads % 2 == 0 => return ([("content-encoding", "rot")], "?").into_response(),
            _ => {}
        }
        reply(200, name)
    });
    Machine::new().suite(&suite(&server, SETUP, "")).run(&[]).is("k", "open");
}
