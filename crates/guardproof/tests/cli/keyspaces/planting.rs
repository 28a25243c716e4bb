//! `plant`: what it exposes, and that its keys never stay.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use super::keyspace;
use crate::support::processes::wait_until;
use crate::support::stores::Redis;

const PLANT: &str = "space = 'session:1:*'\nplant = true";

#[test]
fn planted_keys_expose_what_a_small_store_hides_and_are_removed() {
    let (redis, machine) = Redis::with_machine();
    let first_page = "r scan 0 match 'session:1:*' count 1000 | tail -n +2 | xargs r del";
    let cases = [
        ("unplanted", first_page, "space = 'session:1:*'", "warn COVERED"),
        ("first-page", first_page, PLANT, "UNDER_INVALIDATED"),
        ("sound", "drop 'session:1:*'", PLANT, "pass"),
        ("every-user", "drop 'session:*'", PLANT, "OVER_INVALIDATED"),
        ("no-colon", "drop 'session:1*'", PLANT, "OVER_INVALIDATED"),
        ("flush", "r flushall", PLANT, "OVER_INVALIDATED"),
        ("refused", "false", PLANT, "open"),
    ];
    let count = "teardown = [{ command = ['sh', '-c', 'r dbsize >>left'] }]";
    let probes = cases.map(|(name, write, keys, _)| {
        keyspace(name, "fill session:1:a", write, &format!("{keys}\n{count}"))
    });
    let ran = machine.suite(&(redis.store() + &probes.concat())).run(&[]);
    for (name, _, _, wanted) in cases {
        ran.is(name, wanted);
    }
    let left = machine.read("left");
    assert!(
        left.lines().count() == 7 && left.lines().all(|size| ["0", "1"].contains(&size)),
        "{left}"
    );
    assert_eq!(redis.ask::<Vec<String>>("KEYS *"), ["session:1:a"]);
    assert!(!ran.one("flush")["collateral"].to_string().contains("guardproof"));
}

#[test]
fn an_account_that_may_not_write_cannot_plant_and_is_open() {
    let (redis, machine) = Redis::with_machine();
    redis.ask::<()>("ACL SETUSER reader on >word ~* +@read +@connection +info");
    let store = redis.store().replace("//", "//reader:word@");
    let ran = machine.suite(&(store + &keyspace("plant", "fill b", "true", PLANT))).run(&[]);
    ran.exits(3).says("plant", "could not be planted");
}

#[test]
fn planted_keys_are_removed_after_a_signal_and_expire_after_a_kill() {
    let (redis, machine) = Redis::with_machine();
    machine.suite(&(redis.store() + &keyspace("slow", "fill b", "touch began; sleep 600", PLANT)));
    for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::KILL] {
        let mut child = machine.guardproof(&["run"]).stdout(Stdio::null()).spawn().unwrap();
        wait_until("the write began", || std::fs::remove_file(machine.path("began")).is_ok());
        assert!(redis.ask::<usize>("DBSIZE") > 1000);
        kill_process(Pid::from_child(&child), signal).unwrap();
        let code = child.wait().unwrap().code();
        if signal == Signal::KILL {
            let (size, info) = (redis.ask::<usize>("DBSIZE"), redis.ask::<String>("INFO keyspace"));
            assert!(info.contains(&format!("expires={},", size - 1)), "{info}");
        } else {
            assert_eq!((code, redis.ask("KEYS *")), (Some(130), vec!["b".to_owned()]));
        }
    }
}
