//! What must be open: expiry, eviction, and a store that breaks or hides keys.

use super::keyspace;
use crate::support::stores::{Redis, free_port};
use crate::support::wire::{Exchange, Fault, rewriting_wire, wire};

/// Sets `key` to expire soon, and a write that waits until it has.
fn expiring(key: &str) -> (String, String) {
    let wait = format!("while [ $(r exists {key}) = 1 ]; do sleep 0.05; done");
    (format!("fill a:1 a:2 b c; r pexpire {key} 2500"), wait)
}

#[test]
fn a_key_that_expires_by_itself_is_neither_credit_nor_blame() {
    let (redis, machine) = Redis::with_machine();
    let (inside, outside) = (expiring("a:1"), expiring("b"));
    let lasting = "fill a:1 b c; r expire a:1 9000; r expire b 9000";
    let suite = [
        redis.store(),
        keyspace("credit", &inside.0, &format!("r del a:2; {}", inside.1), "space = 'a:*'"),
        keyspace("blame", &outside.0, &format!("drop 'a:*'; {}", outside.1), "space = 'a:*'"),
        keyspace("not due", lasting, "r del a:1", "space = 'a:*'"),
        keyspace("hastened", lasting, "r del a:1; r expire b 0", "space = 'a:*'"),
    ];
    let ran = machine.suite(&suite.concat()).run(&[]);
    ran.is("credit", "open INCONCLUSIVE")
        .says("credit", "expiry could explain the loss of 1 key: `a:1`");
    ran.is("blame", "pass").is("not-due", "pass").lists("hastened", "collateral", "b");
}

#[test]
fn eviction_and_a_server_that_dies_are_open_and_lose_no_bystander() {
    let (redis, machine) = Redis::with_machine();
    let evict = "r config set maxmemory-policy allkeys-random maxmemory 1; r dbsize; r config set maxmemory 0";
    let suite = [
        redis.store() + &format!("[stores.absent]\nredis = '127.0.0.1:{}'\n", free_port()),
        keyspace("evicted", "fill a b", evict, "space = 'a'"),
        keyspace("absent", "true", "true", "created = 'a'\nstore = 'absent'"),
        keyspace(
            "one tier absent",
            "fill a b",
            "r del a",
            "space = 'a'\nstore = ['cache', 'absent']",
        ),
        keyspace("and a survivor", "fill a b", "true", "space = 'a'\nstore = ['absent', 'cache']"),
        keyspace("dead", "fill a b", "r del a; r shutdown nosave", "space = 'a'"),
    ];
    let ran = machine.suite(&suite.concat()).run(&[]);
    for name in ["evicted", "absent", "one-tier-absent", "dead"] {
        ran.is(name, "open INCONCLUSIVE").lists(name, "collateral", "");
    }
    ran.says("evicted", "evicted keys").says("dead", "after the write");
    ran.is("and-a-survivor", "UNDER_INVALIDATED")
        .says("and-a-survivor", "`absent` could not be read");
}

#[test]
fn a_scan_that_breaks_off_hangs_or_leaves_keys_out_is_open() {
    let (redis, machine) = Redis::with_machine();
    let hide = |sent: &[u8]| {
        let matching = "*6\r\n$4\r\nSCAN\r\n$1\r\n0\r\n$5\r\nMATCH\r\n$5\r\n*[^2]\r\n";
        String::from_utf8_lossy(sent).replace("*4\r\n$4\r\nSCAN\r\n$1\r\n0\r\n", matching).into()
    };
    // The first page goes through, and the next one is cut.
    let cut = |connection| {
        move |passed: &Exchange| {
            let is_later = passed.text.contains("SCAN") && !passed.text.contains("SCAN\r\n$1\r\n0");
            (passed.connection == connection && is_later).then_some(Fault::Truncate("key:"))
        }
    };
    let port = redis.daemon.port;
    let stores = [
        ("whole", wire(port, |_| None), ""),
        ("first", wire(port, cut(0)), "before the write"),
        ("second", wire(port, cut(1)), "after the write"),
        ("hiding", rewriting_wire(port, hide, |_| None), "`SCAN` leaves out"),
        ("silent", wire(port, |_| Some(Fault::Hang)), "did not answer within 3s"),
    ];
    let suite = stores.map(|(name, port, _)| {
        let more = if name == "hiding" { "" } else { "r debug populate 30000" };
        let timeout = if name == "silent" { "timeout = '3s'" } else { "" };
        let keys = format!("store = '{name}'\nspace = 'a:*'\ncreated = 'new'\n{timeout}");
        let probe =
            keyspace(name, &format!("fill a:1 b:2; {more}"), "r del a:1; r set new 1", &keys);
        format!("[stores.{name}]\nredis = 'redis://127.0.0.1:{port}'\n{probe}")
    });
    let ran = machine.suite(&suite.concat()).run(&[]);
    ran.exits(3).is("whole", "pass");
    for (name, _, why) in &stores[1..] {
        ran.is(name, "open").says(name, why).lists(name, "collateral", "");
    }
}

/// Debian's Redis has no such fields, so the key `info` stands in for a later server's `INFO`.
#[test]
fn a_hash_whose_fields_expired_is_no_credit() {
    let (redis, machine) = Redis::with_machine();
    let swap = |sent: &[u8]| {
        let get = "*2\r\n$3\r\nGET\r\n$4\r\ninfo\r\n";
        String::from_utf8_lossy(sent).replace("*2\r\n$4\r\nINFO\r\n$3\r\nall\r\n", get).into()
    };
    let port = rewriting_wire(redis.daemon.port, swap, |_| None);
    let probes = ["expired_subkeys", "expired_fields", "expired_keys"].map(|count| {
        let setup = format!("fill a b; r set info {count}:0");
        keyspace(count, &setup, &format!("r del a; r set info {count}:1"), "space = 'a'")
    });
    let suite = format!("stores.cache.redis = '127.0.0.1:{port}'\n{}", probes.concat());
    let ran = machine.suite(&suite).run(&[]);
    ran.is("expired-subkeys", "open").is("expired-fields", "open").is("expired-keys", "pass");
}
