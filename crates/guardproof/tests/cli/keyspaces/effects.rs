//! Stores as witnesses of an attack's effect.

use super::other_stores::{with_sql, with_tools};
use super::sh;
use crate::support::stores::{Redis, free_port};
use crate::support::{Machine, Ran};

/// An attack by a shell line, whose control deletes `order:7`.
pub fn attack(name: &str, line: &str, effect: &str) -> String {
    format!(
        "[[attack]]\nname = '{name}'\nsetup = [{{ {} }}]\n{}\neffect = {{ store = 'cache', {effect} }}\ncontrol = {{ {} }}\n",
        sh("reset; put order:7 old; put order:8 old; put other old"),
        sh(line),
        sh("take order:7"),
    )
}

/// Tries what every store must witness, with the tools of `try_store`.
pub fn try_effects(machine: &Machine, store: &str, more: &str) -> Ran {
    let cases = [
        ("blocked", "put other new; false", "none"),
        ("deleted", "take order:8; false", "happened"),
        ("rewritten", "put order:8 new; false", "happened"),
        ("added", "put order:9 new; false", "happened"),
    ];
    let probes = cases.map(|(name, line, _)| attack(name, line, "keys = 'order:*'")).concat();
    let ran = machine.suite(&format!("[stores.cache]\n{store}\n{probes}{more}")).run(&[]);
    for (name, _, effect) in cases {
        assert_eq!(ran.one(name)["signals"]["effect"], effect, "{name}\n{ran}");
        ran.is(name, if effect == "none" { "SILENT_FAIL" } else { "ATTACK_PASSED" });
    }
    ran
}

#[test]
fn redis_witnesses_an_effect_but_not_an_expiry() {
    let (redis, machine) = (Redis::new(""), with_tools("fill", "r set $1 $2", "r del $1"));
    redis.serve(&machine);
    let wait = "while [ $(r exists order:8) = 1 ]; do sleep 0.05; done; false";
    let expiring = attack("expired", wait, "keys = 'order:*'")
        .replace("put other old", "r pexpire order:8 2500");
    let absent = attack("absent", "false", "keys = 'order:7'").replace("'cache'", "'absent'");
    let more = format!("{expiring}{absent}[stores.absent]\nredis = '127.0.0.1:{}'", free_port());
    let ran = try_effects(&machine, &format!("redis = '{}'", redis.url()), &more);
    ran.is("expired", "open").says("expired", "may have expired").is("absent", "open");
}

#[test]
fn sqlite_witnesses_an_effect_by_keys_and_by_query() {
    let machine = with_sql("sqlite3 -cmd 'pragma synchronous = off' cache.db");
    let rows = "query = 'select * from cache order by random()'";
    let more = [
        attack("same rows", "false", rows),
        attack("count", "take other; false", "query = 'select count(*) from cache'"),
        attack("null", "sql 'update cache set value = null'; false", rows),
        attack("broken", "false", "query = 'select * from gone'"),
    ];
    let ran =
        try_effects(&machine, "sqlite = 'cache.db'\nkeys = 'select * from cache'", &more.concat());
    ran.is("same-rows", "SILENT_FAIL").is("count", "ATTACK_PASSED").is("null", "ATTACK_PASSED");
    ran.is("broken", "open").says("broken", "no such table");
}
