//! PostgreSQL, as a store and as a witness.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use super::effects::{attack, try_effects};
use super::keyspace;
use super::other_stores::{try_store, with_sql};
use crate::services::certify;
use crate::support::Machine;
use crate::support::stores::Daemon;

const NOBODY: u32 = 65534;

/// Debian keeps the server's programs off PATH. They refuse to run as root.
fn server_program(name: &str) -> Command {
    let versions = Path::new("/usr/lib/postgresql").read_dir().into_iter().flatten();
    let found =
        versions.map(|it| it.unwrap().path().join("bin").join(name)).filter(|it| it.exists()).max();
    let mut command = Command::new(found.unwrap_or_else(|| crate::support::program(name)));
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir("/");
    command
}

/// Its data and its certificate are in `home`. The admin needs no password, and all others do.
pub fn start(home: &Machine) -> Daemon {
    certify(home, "127.0.0.1", false);
    home.sh(&format!("chmod 600 server.key; [ $(id -u) != 0 ] || chown -R {NOBODY} ."));
    let mut initdb = server_program("initdb");
    initdb.args(["--no-sync", "--locale=C", "-E", "UTF8", "-U", "admin"]).arg(home.path("data"));
    let made = initdb.output().unwrap();
    assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    let rules = "host all admin 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256";
    home.file("data/pg_hba.conf", rules);
    Daemon::start("ready to accept connections", |port| {
        let mut command = server_program("postgres");
        command.arg("-D").arg(home.path("data")).args(["-F", "-l", "-h", "127.0.0.1", "-k", ""]);
        command.args([
            "--ssl_cert_file=../server.pem",
            "--ssl_key_file=../server.key",
            "-p",
            &port.to_string(),
        ]);
        command
    })
}

#[test]
fn postgres_is_listed_and_watched_by_a_reader_and_never_written() {
    let home = Machine::new();
    let server = start(&home);
    let place = format!("127.0.0.1:{}/postgres", server.port);
    let mut machine = with_sql(&format!("psql -q 'postgres://admin@{place}?sslmode=disable' -c"));
    machine.set("WORD", "it's @ word").sh(
        "reset; sql \"create role reader login password 'it''s @ word'; create table hidden (key text);
        alter table hidden enable row level security; grant select on cache, hidden to reader\"",
    );
    let reader = format!("postgres = 'postgres://reader:{{{{env.WORD}}}}@{place}'");
    let pairs = format!(
        "postgres = 'host=127.0.0.1 port={} dbname=postgres user=reader password={{{{env.WORD}}}}'",
        server.port
    );
    let (admin, all) = (format!("postgres = 'postgres://admin@{place}'"), "select key from cache");
    let secure =
        "select key from cache where (select ssl from pg_stat_ssl where pid = pg_backend_pid())";
    let stores = [
        ("tls", format!("{reader}\nca = '{}'", home.path("ca.pem").display()), secure, "1 of 1"),
        ("preferred", reader.clone(), secure, "1 of 1"),
        ("required", reader.replace("/postgres'", "/postgres?sslmode=require'"), secure, "1 of 1"),
        (
            "root",
            reader.replace(
                "/postgres'",
                &format!(
                    "/postgres?sslmode=verify-full&sslrootcert={}'",
                    home.path("ca.pem").display()
                ),
            ),
            secure,
            "1 of 1",
        ),
        ("pairs", pairs, all, "1 of 1"),
        ("bytes", reader.clone(), r"select 'a\\377'::bytea, now(), 1.5, null", r"`a\xff`"),
        (
            "untrusted",
            reader.replace("/postgres'", "/postgres?sslmode=verify-full'"),
            all,
            "certificate",
        ),
        (
            "wrong-password",
            reader.replace("{{env.WORD}}", "wrong-word"),
            all,
            "password authentication failed",
        ),
        ("row-security", reader.clone(), "select key from hidden", "row-level security"),
        ("writing", admin.clone(), "delete from cache returning key", "read-only transaction"),
        ("two", admin, "commit; delete from cache", "multiple commands"),
    ];
    let more = stores.each_ref().map(|(name, settings, query, _)| {
        let probe =
            keyspace(name, "reset; put a x", "true", &format!("store = '{name}'\nspace = 'a*'"));
        format!("[stores.{name}]\n{settings}\nkeys = \"{query}\"\n{probe}")
    });
    let store = format!("{reader}\nkeys = 'select key, value from cache'");
    let ran = try_store(&machine, &store, &more);
    for (number, (name, _, _, said)) in stores.iter().enumerate() {
        ran.is(name, if number < 6 { "UNDER_INVALIDATED" } else { "open" }).says(name, said);
    }
    assert_eq!(machine.sh("sql 'copy cache to stdout'"), "a\tx\n");

    let by_variable = format!(
        "[stores.cache]\n{reader}\nkeys = \"{secure}\"\n{}",
        keyspace("k", "true", "true", "space = 'a*'")
    );
    for (mode, said) in
        [("require", "1 of 1"), ("disable", "held no key"), ("verify-full", "certificate")]
    {
        machine.set("PGSSLMODE", mode).suite(&by_variable).run(&[]).says("k", said);
    }
    machine.set("PGSSLMODE", "");
    let by_query = attack(
        "query",
        "put order:7 new; false",
        "query = 'select * from cache order by random()'",
    );
    try_effects(&machine, &store, &by_query).is("query", "ATTACK_PASSED");
}
