//! The fault matrix of key spaces: each store, and the write, broken in each way.

use super::other_stores::{with_memcached, with_sql, with_tools};
use super::{keyspace, postgres};
use crate::support::spoil::WAYS;
use crate::support::stores::{Redis, memcached};
use crate::support::wire::{Fault, wire};
use crate::support::{Machine, Ran};

/// A name, the settings of its store, and what ends its write.
type Cell = (String, String, String);

/// The write is sound where the key `last` is a bystander, and leaves it where it is in the space.
const WORLDS: [(&str, &str); 2] = [("sound", "b:last"), ("leaky", "a:last")];

/// In each world, the cell `whole` must be judged rightly, and no other may pass.
fn try_cells(machine: &Machine, cells: impl Fn(&str) -> Vec<Cell>) -> Ran {
    let (mut suite, mut broken) = (String::new(), Vec::new());
    for (world, last) in WORLDS {
        for (cell, store, ending) in cells(world) {
            let name = format!("{world}-{cell}");
            let timeout = if cell.contains("hang") { "1s" } else { "60s" };
            let keys = format!("store = '{name}'\nspace = 'a:*'\ntimeout = '{timeout}'");
            let setup = format!("reset; put a:1 x; put b:1 x; put {last} x");
            suite += &format!("[stores.{name}]\n{store}\n");
            suite += &keyspace(&name, &setup, &format!("take a:1; {ending}"), &keys);
            broken.extend((cell != "whole").then_some(name));
        }
    }
    let ran = machine.with_spoil().suite(&suite).run(&["--jobs", "1"]);
    ran.is("sound-whole", "pass").is("leaky-whole", "UNDER_INVALIDATED").leaves_open(&broken);
    ran
}

/// Breaks the answer that holds or follows each word, on the connection of that number.
fn over_wires(
    port: u16,
    store: impl Fn(u16) -> String,
    moments: &[(usize, &'static str)],
) -> Vec<Cell> {
    let mut cells = vec![("whole".into(), store(wire(port, |_| None)), String::new())];
    for &(connection, word) in moments {
        for (way, fault) in Fault::all("last") {
            let port = wire(port, move |passed| {
                (passed.connection == connection && passed.text.contains(word)).then_some(fault)
            });
            let name = format!("{way}-{connection}-{}", word.to_lowercase());
            cells.push((name, store(port), String::new()));
        }
    }
    cells
}

#[test]
fn a_broken_redis_passes_nothing() {
    let redis = Redis::new("");
    let machine = with_tools("r flushall", "r set $1 $2", "r del $1");
    redis.serve(&machine);
    let store = |port| format!("redis = '127.0.0.1:{port}'");
    let moments = [(0, "INFO"), (0, "SCAN"), (1, "EXISTS")];
    try_cells(&machine, |_| over_wires(redis.daemon.port, store, &moments));
}

#[test]
fn a_broken_memcached_passes_nothing() {
    let server = memcached("");
    let store = |port| format!("memcached = '127.0.0.1:{port}'");
    try_cells(&with_memcached(&server), |_| {
        over_wires(server.port, store, &[(0, "last"), (1, "last")])
    });
}

#[test]
fn a_broken_postgres_passes_nothing() {
    let home = Machine::new();
    let server = postgres::start(&home);
    let url = |port| format!("postgres://admin@127.0.0.1:{port}/postgres?sslmode=disable");
    let machine = with_sql(&format!("psql -q '{}' -c", url(server.port)));
    let store = |port| format!("postgres = '{}'\nkeys = 'select * from cache'", url(port));
    try_cells(&machine, |_| over_wires(server.port, store, &[(1, "last")]));
}

#[test]
fn a_broken_sqlite_file_passes_nothing() {
    let machine = with_sql("sqlite3 -cmd 'pragma synchronous = off' cache.db");
    machine.file(
        "bin/reset",
        "#!/bin/sh\nrm -f cache.db; sql 'create table cache (key text primary key, value text)'",
    );
    let ways = [
        ("whole", ""),
        ("kill", "rm cache.db"),
        ("hang", "rm cache.db; mkfifo cache.db"),
        ("truncate", "truncate -s 4200 cache.db"),
        ("empty", "truncate -s 0 cache.db"),
        ("garble", "yes | dd of=cache.db bs=4096 seek=1 count=2 iflag=fullblock"),
    ];
    let store = "sqlite = 'cache.db'\nkeys = 'select * from cache'";
    try_cells(&machine, |_| ways.map(|(way, line)| (way.into(), store.into(), line.into())).into());
}

#[test]
fn a_broken_folder_lister_or_write_passes_nothing() {
    let machine = with_tools("rm -rf files; mkdir files", "echo $2 >files/$1", "rm files/$1");
    let folder = |name: &str, line: &str| (name.into(), "directory = 'files'".into(), line.into());
    let ran = try_cells(&machine, |world| {
        let mut cells = vec![
            folder("whole", ""),
            folder("folder-a-file", "rm -r files; touch files"),
            folder("folder-a-loop", "ln -s . files/loop"),
        ];
        for way in WAYS {
            cells
                .push(folder(&format!("write-{way}"), &format!("spoil {world}{way} {way} 1 true")));
            // Each look runs the command twice.
            for look in ["1", "4"] {
                let name = format!("{world}{way}{look}");
                let words = ["spoil", &name, way, look, "ls", "files"];
                cells.push((format!("{way}-{look}"), format!("command = {words:?}"), "".into()));
            }
        }
        // A pipe, or a script, hides that the lister failed.
        let lister = |name: &str, way: &str| format!("spoil {world}{name} {way} 3+ ls -r files");
        let scripts = [
            ("piped", format!("{} | cat", lister("p", "child"))),
            ("complaining", format!("{} | grep b:; true", lister("c", "truncate"))),
            ("cut", format!("{} 2>/dev/null; true", lister("m", "truncate"))),
        ];
        cells.extend(scripts.map(|(name, script)| {
            (name.into(), format!("command = ['sh', '-c', '{script}']"), "".into())
        }));
        cells
    });
    ran.says("sound-folder-a-file", "no folder").says("leaky-cut", "in the middle of a line");
    ran.says("leaky-complaining", "may have broken off").says("leaky-piped", "137");

    // The first listing after the write ends early, with no sign of that.
    let lister = "if rm written 2>/dev/null; then echo b:1; else ls -r files; fi";
    let keys = "store = 'files'\nspace = 'a:*'";
    let probe = keyspace("brief", "reset; put a:1 x; put b:1 x", "touch written", keys);
    machine.suite(&format!("[stores.files]\ncommand = ['sh', '-c', '{lister}']\n{probe}"));
    machine.run(&[]).is("brief", "UNDER_INVALIDATED");

    // Nothing is broken here: the write did remove every key.
    let probe = keyspace("gone", "reset; put a:1 x; put b:1 x", "rm -r files", keys);
    machine.suite(&format!("[stores.files]\ndirectory = 'files'\n{probe}"));
    machine.run(&[]).is("gone", "OVER_INVALIDATED");
}
