//! A look changes nothing, and takes no loss of the store's own for the write's.

use super::keyspace;
use crate::support::Machine;
use crate::support::stores::{Redis, memcached};

/// A machine on which `mc` sends its argument to a memcached.
fn with_memcached(port: u16) -> (Machine, String) {
    let machine = Machine::new();
    machine.file(
        "bin/mc",
        format!("#!/bin/sh\nprintf \"$1\\r\\nquit\\r\\n\" | socat - tcp:127.0.0.1:{port}"),
    );
    (machine, format!("stores.cache.memcached = '127.0.0.1:{port}'\n"))
}

#[test]
fn a_stale_item_of_memcached_keeps_its_token_for_the_app() {
    let server = memcached("");
    let (machine, store) = with_memcached(server.port);
    machine.sh(r"mc 'ms stale 1\r\nx\r\nmd stale I'");
    let probe = keyspace("k", r"mc 'ms a 20\r\n{{marker}}'", "mc 'md a'", "holding = '{{marker}}'");
    machine.suite(&(store + &probe)).run(&[]).is("k", "pass");
    assert!(machine.sh("mc 'mg stale'").contains(" W"));
}

#[test]
fn a_slab_that_moves_during_the_write_is_open() {
    let server = memcached("-m 8");
    let (machine, store) = with_memcached(server.port);
    let fill = r#"for n in $(seq 30); do printf 'ms a:%s 100000\r\n%0100000d\r\n' $n 0; done | socat - tcp:127.0.0.1:PORT; mc 'ms b 1\r\nx'"#;
    let class = "$(mc 'stats slabs' | sed -n 's/STAT \\([0-9]*\\):total_pages [2-9].*/\\1/p')";
    let write = format!(
        "mc \"slabs reassign {class} 1\"; until mc stats | grep -q 'slabs_moved 1'; do sleep 0.1; done"
    );
    let probe = keyspace(
        "k",
        &fill.replace("PORT", &server.port.to_string()),
        &write,
        "space = 'b'\nmode = 'changed'",
    )
    .replace("mc \\\"slabs", "mc 'md b'; mc \\\"slabs");
    machine.suite(&(store + &probe)).run(&[]).is("k", "open").says("k", "evicted").lists(
        "k",
        "collateral",
        "",
    );
}

#[test]
fn a_redis_that_hides_its_evictions_is_open() {
    let (redis, machine) = Redis::with_machine();
    let run = |rights: &str| {
        machine.sh(&format!(
            "r acl setuser reader reset on '>word' '~*' +@read +@connection {rights}"
        ));
        let store = redis.store().replace("://", "://reader:word@");
        machine.suite(&(store + &keyspace("k", "fill a b", "r del a", "space = 'a'"))).run(&[])
    };
    run("").is("k", "open").says("k", "`+info`");
    run("+info").is("k", "pass");
    run("'+config|get'").is("k", "pass");
}

#[test]
fn a_misspelt_column_of_sqlite_is_an_error_and_another_users_database_is_left_as_it_is() {
    let machine = Machine::new();
    machine.sh("sqlite3 c.db \"pragma journal_mode = wal; create table t (key, value); insert into t values ('a', 1)\"");
    let is_root = rustix::process::geteuid().is_root();
    machine.sh(if is_root { "chown 65534 c.db" } else { "true" });
    let run = |column: &str| {
        let store =
            format!("[stores.cache]\nsqlite = 'c.db'\nkeys = 'select key, \"{column}\" from t'\n");
        machine.suite(&(store + &keyspace("k", "true", "true", "space = 'a'"))).run(&[])
    };
    run("vaule").is("k", "open").says("k", "no such column");
    run("value").is("k", "UNDER_INVALIDATED");
    assert_eq!(machine.path("c.db-shm").exists(), !is_root);
}
