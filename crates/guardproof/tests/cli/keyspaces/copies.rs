//! What `holding` finds: packed copies, and those of an earlier run.

use super::keyspace;
use crate::support::stores::Redis;

const HOLDING: &str = "holding = '{{marker}}'";
const PAGE: &str = "{ seq 300; echo 'Name: {{marker}}'; seq 300; }";

#[test]
fn a_copy_is_found_however_it_is_packed() {
    let (redis, machine) = Redis::with_machine();
    let zlib = "python3 -c 'import sys, zlib; sys.stdout.buffer.write(zlib.compress(sys.stdin.buffer.read()))'";
    let packings = [
        ("gzip", "gzip".into()),
        ("after a header", "{ printf 'KEY: /a\\nHTTP/1.1 200 OK\\r\\n\\r\\n'; gzip; }".into()),
        ("zlib", zlib.into()),
        ("zstd", "zstd -19".into()),
        ("lz4", "lz4".into()),
        ("base64", "base64".into()),
        ("session", format!("{{ printf .; {zlib} | base64 -w0 | tr +/ -_; echo :signature; }}")),
        ("upper case", "tr a-z A-Z".into()),
    ];
    let probes = packings.each_ref().map(|(name, pack): &(_, String)| {
        keyspace(
            name,
            &format!("fill b; r set a {{{{marker}}}}; {PAGE} | {pack} | r -x set copy"),
            "r del a",
            HOLDING,
        )
    });
    let ran = machine.suite(&(redis.store() + &probes.concat())).run(&[]);
    for (name, _) in packings {
        ran.is(&name.replace(' ', "-"), "UNDER_INVALIDATED").lists(
            &name.replace(' ', "-"),
            "survivors",
            "copy",
        );
    }
}

#[test]
fn a_value_that_the_probe_made_and_we_cannot_open_is_never_a_pass() {
    let (redis, machine) = Redis::with_machine();
    machine.sh("fill b; head -c 500 /dev/urandom | r -x set picture");
    let setup =
        format!("r set a {{{{marker}}}}; [ $(r exists copy) = 1 ] || {PAGE} | xz | r -x set copy");
    let run =
        |write| machine.suite(&(redis.store() + &keyspace("k", &setup, write, HOLDING))).run(&[]);
    for _ in 0..2 {
        run("r del a").is("k", "open").says("k", "cannot open, in 1 key: `copy`");
    }
    redis.ask::<()>("del copy");
    run("r del a copy").is("k", "pass");
}

#[test]
fn a_copy_that_an_earlier_run_left_fails_until_the_write_reaches_it() {
    let (redis, machine) = Redis::with_machine();
    let setup = "r set b x; r set user:{{id}} {{marker}}; r set listing {{marker}} nx";
    let run =
        |write| machine.suite(&(redis.store() + &keyspace("k", setup, write, HOLDING))).run(&[]);
    // This leaves a record of its own behind, which no later write is meant to touch.
    run("true {{id}}").lists("k", "survivors", "listing user:{{id}}");
    run("r del user:{{id}}").lists("k", "survivors", "listing").says("k", "an earlier run left 1");
    run("r del user:{{id}} listing").is("k", "pass");
}

#[test]
fn a_token_in_a_keys_name_is_masked_and_a_short_life_is_collateral() {
    let (redis, machine) = Redis::with_machine();
    let tokens =
        ["9f8b7c6d5e4f3a2b1c0d9e8f", "Zm9vYmFyLXF1eA_7Kq", "123e4567-e89b-12d3-a456-426614174000"];
    let keys = tokens.map(|token| format!("session:{token}")).join(" ");
    let probes = [
        keyspace(
            "kept",
            &format!("fill b session:preferences_v2 {keys}"),
            "true",
            "space = 'session:*'",
        ),
        keyspace("lost", &format!("fill a b {keys}"), "r del a; drop 'session:*'", "space = 'a'"),
        keyspace(
            "hastened",
            "fill a b c; r expire c 9000",
            "r del a; r expire b 5; r expire c 5",
            "space = 'a'",
        ),
    ];
    let ran = machine.suite(&(redis.store() + &probes.concat())).run(&[]);
    ran.says("kept", "`session:[redacted]`").says("kept", "`session:preferences_v2`").lists(
        "hastened",
        "collateral",
        "b c",
    );
    let shown = machine.sh("cat home/.local/state/guardproof/runs/*") + &ran.stdout;
    assert!(tokens.iter().all(|token| !shown.contains(&token[6..])), "{shown}");
}
