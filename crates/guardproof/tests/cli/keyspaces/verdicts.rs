//! The verdict table, on one Redis server.

use serde_json::json;

use super::{KEYS, keyspace};
use crate::support::stores::Redis;

#[test]
fn only_a_write_that_drops_exactly_the_space_passes() {
    let (redis, machine) = Redis::with_machine();
    let spaces = [("a", "user:*"), ("b", "session:*"), ("c", "user:*,profile:*"), ("d", "token:*")];
    let caches = [
        ("one", "r del user:123", ""),
        ("prefix", "drop 'user:*'", ""),
        ("flush", "r flushall", ""),
        ("unaudited", "r flushall", "audit = 'off'"),
    ];
    let mut suite = redis.store();
    for (cache, write, audit) in caches {
        for (name, space) in spaces {
            let keys = format!("space = '{space}'\n{audit}");
            suite += &keyspace(&format!("{cache} {name}"), &format!("fill {KEYS}"), write, &keys);
        }
    }
    let ran = machine.suite(&suite).run(&["--jobs", "4"]);
    for (name, _) in spaces {
        ran.is(&format!("one-{name}"), "fail UNDER_INVALIDATED")
            .is(
                &format!("prefix-{name}"),
                if name == "a" { "pass COVERED" } else { "fail UNDER_INVALIDATED" },
            )
            .is(&format!("flush-{name}"), "fail OVER_INVALIDATED")
            .is(&format!("unaudited-{name}"), "pass COVERED");
    }
    ran.exits(1).lists("one-a", "survivors", "user:456").says("one-a", "1 of 2 keys");
    ran.lists("prefix-a", "survivors", "").lists("prefix-a", "collateral", "");
    ran.lists("prefix-b", "survivors", "session:abc session:xyz");
    ran.lists("prefix-b", "collateral", "user:123 user:456");
    assert_eq!(ran.one("one-a")["kind"], "keyspace");
}

#[test]
fn every_wrong_resolution_fails() {
    let (redis, machine) = Redis::with_machine();
    let choices = [
        ("correct", "'user:456', 'user:123', 'user:123'"),
        ("empty", ""),
        ("under", "'user:123'"),
        ("over", "'user:123', 'user:456', 'token:789'"),
        ("wrong-referent", "'session:abc'"),
        ("mixed", "'user:123', 'session:abc'"),
    ];
    let probe = |(name, keys): (&str, &str)| {
        let keys = format!("space = 'user:*'\nresolved = [{keys}]\nplant = {}", name == "correct");
        keyspace(name, &format!("fill {KEYS}"), "drop 'user:*'", &keys)
    };
    let ran = machine.suite(&(redis.store() + &choices.map(probe).concat())).run(&[]);
    for (name, _) in choices {
        ran.is(name, if name == "correct" { "pass COVERED" } else { "fail MISRESOLVED" });
        assert_eq!(ran.one(name)["resolution"], name);
    }
}

#[test]
fn everyday_faults_are_named_for_what_they_are() {
    let (redis, machine) = Redis::with_machine();
    let fill = &format!("fill {KEYS}");
    let many = "fill other; r debug populate 25000 page";
    let first_page = "r scan 0 match 'page:*' count 100 | tail -n +2 | xargs r del";
    let suite = [
        redis.store(),
        keyspace("first page", many, first_page, "space = 'page:*'"),
        keyspace("as key", fill, "r del 'session:*'", "space = 'session:*'"),
        keyspace("prefix", "fill app:user:1 app:user:2 b", "drop 'app:user:*'", "space = 'user:*'"),
        keyspace("flushdb", fill, "r flushdb", "space = 'user:*'\nmay_change = ['token:*']"),
        keyspace("one lost", many, "drop 'page:1*'; r del page:777", "space = 'page:1*'"),
    ];
    let ran = machine.suite(&suite.concat()).run(&[]);
    let survivors = &ran.one("first-page")["survivors"];
    assert!((24_800..25_000).contains(&survivors["count"].as_u64().unwrap()), "{survivors}");
    let sample: Vec<String> = serde_json::from_value(survivors["sample"].clone()).unwrap();
    assert!(sample.len() == 20 && sample.is_sorted() && *sample[19] < *"page:101", "{sample:?}");
    ran.is("first-page", "UNDER_INVALIDATED")
        .says("first-page", &format!("{} of 25000", survivors["count"]));
    ran.is("as-key", "UNDER_INVALIDATED").says("as-key", "2 of 2 keys");
    ran.is("prefix", "open INCONCLUSIVE").says("prefix", "`app:user:*`");
    ran.is("flushdb", "OVER_INVALIDATED").says("flushdb", "2 of `session:*`, 1 of `profile:*`");
    assert_eq!(ran.one("flushdb")["suggested_space"], json!(null));
    ran.is("one-lost", "OVER_INVALIDATED").lists("one-lost", "collateral", "page:777");
    assert_eq!(ran.one("one-lost")["suggested_space"], json!(["page:1*", "page:777"]));
    machine.exec(&["run", "--only", "*as-key"]).exits(1).prints("`session:abc`, `session:xyz`");
}

#[test]
fn each_setting_changes_what_counts() {
    let (redis, machine) = Redis::with_machine();
    let later = "(until [ -e never ]; do r del a:1; sleep 0.05; done) >/dev/null 2>&1 &";
    let cases = [
        ("rewritten", "r set a:1 new", "space = 'a:*'", "UNDER_INVALIDATED"),
        ("changed", "r set a:1 new", "space = 'a:*'\nmode = 'changed'", "pass"),
        ("same value", "r set a:1 old", "space = 'a:*'\nmode = 'changed'", "UNDER_INVALIDATED"),
        ("fresh key", "r del a:1; r set a:2 new", "space = 'a:*'", "pass"),
        ("unaudited value", "r del a:1; r set b new", "space = 'a:*'", "pass"),
        ("value", "r del a:1; r set b new", "space = 'a:*'\naudit = 'values'", "OVER_INVALIDATED"),
        (
            "allowed",
            "r del a:1; r set b new",
            "space = 'a:*'\naudit = 'values'\nmay_change = 'b'",
            "pass",
        ),
        ("no bystander", "r flushall", "space = 'a:*'\nmay_change = ['b', 'c']", "warn COVERED"),
        ("idle pattern", "r del a:1", "space = 'a:*, z:*'", "open INCONCLUSIVE"),
        ("created", "r set revoked:1 x", "created = 'revoked:*'", "pass"),
        ("not created", "r set other x", "created = 'revoked:*'", "UNDER_INVALIDATED"),
        ("not new", "r set a:1 new", "created = 'a:*'", "UNDER_INVALIDATED"),
        ("refused", "r del a:1; exit 3", "space = 'a:*'", "open INCONCLUSIVE"),
        ("background", later, "space = 'a:*'\nwithin = '2s'", "pass"),
    ];
    let probes = cases.map(|(name, write, keys, _)| keyspace(name, "fill a:1 b c", write, keys));
    let no_setup = keyspace("no setup", "exit 1", "touch written", "space = 'a:*'");
    let ran = machine.suite(&(redis.store() + &probes.concat() + &no_setup)).run(&[]);
    for (name, _, _, wanted) in cases {
        ran.is(&name.replace(' ', "-"), wanted);
    }
    ran.is("no-setup", "open").lists("no-setup", "survivors", "").says("refused", "exited 3");
    assert!(!machine.path("written").exists());
}

#[test]
fn a_key_that_is_back_when_the_time_has_passed_survives() {
    let (redis, machine) = Redis::with_machine();
    let write = "r del a:1; (sleep 0.1; r set a:1 old) >/dev/null 2>&1 &";
    let probe = keyspace("back", "fill a:1 b", write, "space = 'a:*'\nwithin = '2s'");
    machine.suite(&(redis.store() + &probe)).run(&[]).lists("back", "survivors", "a:1").exits(1);
}

#[test]
fn holding_finds_the_text_in_every_type_of_value() {
    let (redis, machine) = Redis::with_machine();
    let setup = "fill other; r set string 'a {{marker}} b'; r rpush list x {{marker}}; r sadd set x {{marker}}
        r hset hash f {{marker}}; r hset field {{marker}} v; r zadd zset 1 {{marker}}; r xadd stream '*' f {{marker}}";
    let all = "field hash list set stream string zset";
    let holding = "holding = '{{marker}}'";
    let suite = [
        redis.store(),
        keyspace("stale", setup, "true", holding),
        keyspace("gone", setup, &format!("r del {all}"), holding),
        keyspace("moved", setup, &format!("r rename list copy; r del {all}"), holding),
        keyspace("refreshed", "fill b; r set a {{marker}}", "r set a new", holding),
        keyspace(
            "strict",
            "fill b; r set a {{marker}}",
            "r set a new",
            &format!("{holding}\nmode = 'removed'"),
        ),
        keyspace(
            "appended",
            "fill b; r set a {{marker}}",
            "r append a !",
            &format!("{holding}\nmode = 'changed'"),
        ),
        keyspace("cold", "fill a b", "r del a", holding),
    ];
    let ran = machine.suite(&suite.concat()).run(&[]);
    ran.is("stale", "UNDER_INVALIDATED").lists("stale", "survivors", all).is("gone", "pass");
    ran.is("moved", "UNDER_INVALIDATED").lists("moved", "survivors", "copy");
    ran.is("refreshed", "pass").is("strict", "fail").is("appended", "fail").is("cold", "open");
}

#[test]
fn a_set_or_hash_whose_order_changes_has_not_changed() {
    let (redis, machine) = Redis::with_machine();
    let write =
        "r del a; r hdel hash x; r hset hash x 1; r sadd set $(seq 300); r srem set $(seq 300)";
    let setup = "fill a; r hset hash x 1 y 2; r sadd set p q r s t";
    let probe = keyspace("order", setup, write, "space = 'a'\naudit = 'values'");
    machine.suite(&(redis.store() + &probe)).run(&[]).is("order", "pass");
}

#[test]
fn the_audit_covers_every_database_and_the_space_the_one_that_is_named() {
    let (redis, machine) = Redis::with_machine();
    let setup = "fill b; r -n 2 set a:1 x; r -n 9 set a:2 x";
    let named = "space = 'a:*'\nstore = 'second'";
    let suite = [
        redis.store() + &format!("[stores.second]\nredis = '{}/2'\n", redis.url()),
        keyspace("anywhere", setup, "r -n 2 del a:1", "space = 'a:*'"),
        keyspace("named", setup, "r -n 2 flushdb", named),
        keyspace("flushall", setup, "r flushall", named),
        keyspace("elsewhere", "fill b; r -n 9 set a:2 x", "true", named),
    ];
    let ran = machine.suite(&suite.concat()).run(&[]);
    ran.lists("anywhere", "survivors", "a:2").says("anywhere", "1 in cache database 9");
    ran.is("named", "pass").is("flushall", "OVER_INVALIDATED").lists(
        "flushall",
        "collateral",
        "a:2 b",
    );
    ran.is("elsewhere", "open").says("elsewhere", "database 9 has such keys");
}

#[test]
fn keys_are_bytes_and_a_value_in_a_pattern_is_no_wildcard() {
    let (redis, mut machine) = Redis::with_machine();
    let odd = r#"fill b; printf '%s\n' 'set "a:\xff" 1' 'set "a:\xfe" 1' 'set "a:é\x00\n" 1' | r"#;
    let suite = [
        redis.store(),
        keyspace("bytes", odd, r#"printf '%s\n' 'del "a:\xfe"' | r"#, "space = 'a:*'"),
        keyspace(
            "payload",
            "fill b a:x:1; r set 'a:*:1' x",
            "r del 'a:*:1'",
            "space = 'a:{{payload}}:*'\npayloads = ['*']",
        ),
        keyspace(
            "secret",
            "fill b; r set 'a:{{env.WORD}}' x",
            "true",
            "space = 'a:{{env.WORD}},z{{env.WORD}}'",
        ),
    ];
    let ran = machine.set("WORD", "hush*hush").suite(&suite.concat()).run(&[]);
    assert_eq!(ran.one("bytes")["survivors"]["sample"], json!(["a:é\0\n", r"a:\xff"]));
    ran.is("payload", "pass").lists("secret", "survivors", "a:[redacted]");
    assert!(
        !(machine.sh("cat home/.local/state/guardproof/runs/*") + &ran.stdout).contains("hush")
    );
}

#[test]
fn stored_evidence_gives_the_same_result_again() {
    let (redis, machine) = Redis::with_machine();
    let probe = keyspace("flush", "fill a b", "r flushall", "space = 'a'\nresolved = []");
    machine.suite(&(redis.store() + &probe)).run(&[]).lists("flush", "collateral", "b");
    let stored = machine.sh("cat home/.local/state/guardproof/runs/*");
    let run: guardproof_engine::StoredRun = serde_json::from_str(&stored).unwrap();
    let (kept, again) =
        (&run.report.results[0].judgement, guardproof_core::oracle::judge(&run.evidence[0]));
    assert_eq!((&kept.reason, json!(kept.keyspace)), (&again.reason, json!(again.keyspace)));
}
