//! Passwords, accounts and TLS on Redis, and which commands are sent.

use super::keyspace;
use crate::services::certify;
use crate::support::Machine;
use crate::support::stores::Redis;

const SETUP: &str = "fill a:1 b; r expire b 9000; r -n 3 hset c f v";

#[test]
fn a_read_only_account_is_enough_and_a_refused_command_is_open() {
    let (redis, mut machine) = Redis::with_machine();
    let accounts = [
        ("reader", "~* +@read +@connection +info -keys", "pass", "fail"),
        ("no-info", "~* +@read +@connection", "open", "fail"),
        ("one-database", "~* +@read +config|get", "warn COVERED", "fail"),
        ("no-select", "~* +@read +info", "open", "open"),
        ("no-scan", "~* +@all -scan", "open", "open"),
        ("no-ttl", "~* +@all -pttl", "open", "open"),
        ("some-keys", "~a:* +@all", "open", "open"),
    ];
    let (mut suite, port) = (String::new(), redis.daemon.port);
    for (name, rights, ..) in accounts {
        redis.ask::<()>(&format!("ACL SETUSER {name} on >p@ss/w#rd {rights}"));
        suite += &format!(
            "[stores.{name}]\nredis = 'redis://{name}:{{{{env.PASSWORD}}}}@127.0.0.1:{port}'\n"
        );
        let keys = format!("store = '{name}'\nspace = 'a:*'");
        suite += &keyspace(name, SETUP, "r del a:1", &keys);
        suite += &keyspace(
            &format!("{name} flush"),
            SETUP,
            "r flushall",
            &(keys + "\naudit = 'values'"),
        );
    }
    let ran = machine.set("PASSWORD", "p@ss/w#rd").suite(&suite).run(&[]);
    for (name, _, sound, flush) in accounts {
        ran.is(name, sound).is(&format!("{name}-flush"), flush);
    }
    ran.lists("no-info-flush", "collateral", "b c").says("no-scan", "NOPERM");
}

#[test]
fn without_plant_only_reading_commands_are_sent_and_never_keys() {
    let (redis, machine) = Redis::with_machine();
    machine.sh(&format!("{SETUP}; r config resetstat"));
    let probes = ["space = 'a:*'", "holding = 'old'\naudit = 'values'"]
        .map(|keys| keyspace(&keys[..5], "true", "true", keys));
    machine.suite(&(redis.store() + &probes.concat())).run(&[]).is("local", "UNDER_INVALIDATED");
    let stats: String = redis.ask("INFO commandstats");
    let mut sent: Vec<_> =
        stats.lines().filter_map(|line| line.strip_prefix("cmdstat_")?.split(':').next()).collect();
    // These two are the test's own.
    sent.retain(|name| !["config|resetstat", "client|setinfo"].contains(name));
    sent.sort_unstable();
    assert_eq!(sent.join(" "), "dbsize exists get hgetall info pttl scan select type");
}

#[test]
fn a_password_is_used_and_never_shown() {
    let (redis, machine) = (Redis::new("--requirepass hunter22"), Machine::new());
    redis.serve(&machine);
    let suite =
        [("right", ":hunter22@"), ("wrong", ":hunter23@"), ("none", "")].map(|(name, login)| {
            let url = redis.url().replace("//", &format!("//{login}"));
            let keys = format!("store = '{name}'\nspace = 'a'");
            let probe = keyspace(name, ". ./login; fill a b", ". ./login; r del a", &keys);
            format!("[stores.{name}]\nredis = '{url}'\n{probe}")
        });
    let ran =
        machine.file("login", "export REDISCLI_AUTH=hunter22").suite(&suite.concat()).run(&[]);
    ran.is("right", "pass").is("wrong", "open").is("none", "open").says("none", "NOAUTH");
    assert!(
        !(machine.sh("cat home/.local/state/guardproof/runs/*") + &ran.stdout).contains("hunter")
    );
}

#[test]
fn tls_needs_a_trusted_server_and_can_show_our_certificate() {
    let mut machine = Machine::new();
    certify(&machine, "127.0.0.1", false);
    let client = rcgen::generate_simple_self_signed([]).unwrap();
    machine.file("our.pem", client.cert.pem()).file("our.key", client.signing_key.serialize_pem());
    let root = machine.root().display().to_string();
    let redis = Redis::new(&format!(
        "--tls-port SPARE --tls-cert-file {root}/server.pem --tls-key-file {root}/server.key \
         --tls-ca-cert-file {root}/our.pem --unixsocket {root}/socket"
    ));
    redis.serve(&machine);
    let url = format!(
        "redis = 'rediss://127.0.0.1:{}'",
        redis.ask::<(String, u16)>("CONFIG GET tls-port").1
    );
    let ours = "cert = 'our.pem'\nkey = 'our.key'";
    let stores = [
        ("trusted", format!("{url}\nca = 'ca.pem'\n{ours}")),
        ("system", format!("{url}\n{ours}")),
        ("anonymous", format!("{url}\nca = 'ca.pem'")),
        ("socket", format!("redis = 'redis+unix://{root}/socket'")),
    ];
    let suite = stores.map(|(name, settings)| {
        let probe =
            keyspace(name, "fill a b", "r del a", &format!("store = '{name}'\nspace = 'a'"));
        format!("[stores.{name}]\n{settings}\n{probe}")
    });
    let ran = machine.suite(&suite.concat()).run(&[]);
    ran.is("trusted", "pass").is("socket", "pass").is("anonymous", "open").is("system", "open");
    ran.says("anonymous", "`cert` and `key`");
    machine.set("SSL_CERT_FILE", format!("{root}/ca.pem")).run(&[]).is("system", "pass");
}
