//! memcached, SQLite, a directory and a command, alone and as tiers.

use super::keyspace;
use crate::support::stores::{Daemon, Redis, memcached};
use crate::support::{Machine, Ran};

/// Tries what every store must tell apart. On `machine`, `reset` empties the store `cache`,
/// `put KEY VALUE` and `take KEY` change it. `more` is added to the suite.
pub fn try_store(machine: &Machine, store: &str, more: &[String]) -> Ran {
    let setup = "reset; put a:1 x{{marker}}; put a:é old; put b old; put c old";
    let suite = [
        format!("[stores.cache]\n{store}\n"),
        keyspace("sound", setup, "take a:1; take a:é", "space = 'a:*'\naudit = 'values'"),
        keyspace("under", setup, "take a:1", "space = 'a:*'"),
        keyspace("over", setup, "reset", "space = 'a:*'"),
        keyspace(
            "changed",
            setup,
            "put a:1 new; put b new",
            "space = 'a:*'\nmode = 'changed'\naudit = 'values'",
        ),
        keyspace("holding", setup, "take a:1; put d {{marker}}", "holding = '{{marker}}'"),
    ];
    let ran = machine.suite(&(suite.concat() + &more.concat())).run(&[]);
    ran.is("sound", "pass COVERED").is("under", "UNDER_INVALIDATED").lists(
        "under",
        "survivors",
        "a:é",
    );
    ran.is("over", "OVER_INVALIDATED").lists("over", "collateral", "b c");
    ran.lists("changed", "survivors", "a:é").lists("changed", "collateral", "b");
    ran.lists("holding", "survivors", "d");
    ran
}

pub fn with_tools(reset: &str, put: &str, take: &str) -> Machine {
    let machine = Machine::new();
    for (name, line) in [("reset", reset), ("put", put), ("take", take)] {
        machine.file(&format!("bin/{name}"), format!("#!/bin/sh -e\n{line}"));
    }
    machine
}

/// A machine whose tools run SQL through its `bin/sql`, on the table `cache`.
pub fn with_sql(client: &str) -> Machine {
    let machine = with_tools(
        "sql 'create table if not exists cache (key text primary key, value text); delete from cache'",
        "sql \"insert into cache values ('$1', '$2') on conflict (key) do update set value = '$2'\"",
        "sql \"delete from cache where key = '$1'\"",
    );
    machine.file("bin/sql", format!("#!/bin/sh\nexec {client} \"$1\""));
    machine
}

/// `mc LINE` sends one command.
pub fn with_memcached(server: &Daemon) -> Machine {
    let machine =
        with_tools("mc flush_all", r#"mc "set $1 0 ${3:-0} ${#2}\r\n$2""#, r#"mc "delete $1""#);
    let send = format!(
        "#!/bin/bash\nexec 3<>/dev/tcp/127.0.0.1/{}; printf '%b\\r\\n' \"$1\" >&3; head -n1 <&3",
        server.port
    );
    machine.file("bin/mc", send);
    machine
}

fn with_files() -> Machine {
    with_tools("rm -rf files; mkdir files", "echo $2 >files/$1", "rm files/$1")
}

#[test]
fn memcached_is_listed_read_and_planted() {
    let (server, closed) = (memcached(""), memcached("-X"));
    let wait = "until mc 'get a:1' | grep -q END; do sleep 0.1; done";
    let more = [
        format!("[stores.closed]\nmemcached = 'memcached://127.0.0.1:{}'\n", closed.port),
        keyspace("no dump", "true", "true", "space = 'a'\nstore = 'closed'"),
        keyspace("binary", r"reset; mc 'ms YSD/ 3 b\r\nold'", "true", "holding = 'old'"),
        keyspace("expiry", "reset; put b x; put a:1 x 4", wait, "space = 'a:*'"),
        keyspace("not due", "reset; put b x; put a:1 x 900", "take a:1", "space = 'a:*'"),
        keyspace("planted", "reset", "true", "space = 'a:*'\nplant = true"),
        keyspace("nothing stays", "true", "true", "space = '*'"),
    ];
    let ran = try_store(
        &with_memcached(&server),
        &format!("memcached = '127.0.0.1:{}'", server.port),
        &more,
    );
    ran.is("no-dump", "open").says("no-dump", "not allowed").says("binary", r"`a \xff`");
    ran.is("expiry", "open").says("expiry", "expiry could explain").is("not-due", "pass");
    ran.says("planted", "1200 of 1200").says("nothing-stays", "held no key");
}

#[test]
fn sqlite_is_listed_and_never_written() {
    let machine = with_sql(
        "sqlite3 -cmd 'pragma journal_mode = wal' -cmd 'pragma synchronous = off' 'my cache.db'",
    );
    let stores = [
        ("writing", "my cache.db", "delete from cache returning key"),
        ("two", "my cache.db", "select key from cache; delete from cache"),
        ("copying", "my cache.db", "vacuum into 'copy.db'"),
        ("missing", "none.db", "select 1"),
        ("no-values", "my cache.db", "select key from cache"),
        (
            "endless",
            "my cache.db",
            "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n",
        ),
    ];
    let mut more = Vec::from(stores.map(|(name, file, query)| {
        let timeout = if name == "endless" { "timeout = '2s'" } else { "" };
        let probe = keyspace(
            name,
            "reset; put a x",
            "true",
            &format!("store = '{name}'\nspace = 'a'\nmode = 'changed'\n{timeout}"),
        );
        format!("[stores.{name}]\nsqlite = '{file}'\nkeys = \"{query}\"\n{probe}")
    }));
    more.push("[stores.timed]\nsqlite = 'my cache.db'\nkeys = 'select key, value as expires_in from cache'\n".into());
    more.push(keyspace(
        "due",
        "reset; put a 1; put b 900",
        "take a",
        "store = 'timed'\nspace = 'a'",
    ));
    more.push(keyspace(
        "not due",
        "reset; put a 900; put b 1; put c 900",
        "take a; take b",
        "store = 'timed'\nspace = 'a'",
    ));
    let ran =
        try_store(&machine, "sqlite = 'my cache.db'\nkeys = 'select key, value from cache'", &more);
    for (name, ..) in stores {
        ran.is(name, "open INCONCLUSIVE");
    }
    ran.says("writing", "must only read")
        .says("no-values", "gave no value")
        .is("due", "open")
        .is("not-due", "pass");
    assert!(!machine.path("none.db").exists() && !machine.path("copy.db").exists());
}

#[test]
fn a_directory_is_listed_and_planted() {
    let machine = with_files();
    let more = [
        "[stores.slip]\ndirectory = 'flies'\n".into(),
        keyspace("slip", "true", "true", "created = 'a'\nstore = 'slip'"),
        keyspace("nested", "reset; mkdir -p files/a/b; put a/b/.c x", "true", "space = 'a/*'"),
        keyspace("removed", "reset; put a x; put b x", "rm -r files", "space = 'a'"),
        keyspace("escape", "reset", "true", "space = '../a*'\nplant = true"),
        keyspace(
            "planted",
            "reset; put b x",
            "rm files/pages/1/*",
            "space = 'pages/1/*'\nplant = true",
        ),
    ];
    let ran = try_store(&machine, "directory = 'files'", &more);
    ran.is("slip", "open").lists("nested", "survivors", "a/b/.c").lists(
        "removed",
        "collateral",
        "b",
    );
    ran.is("escape", "open").is("planted", "pass");
    assert_eq!(machine.sh("find files; find . -maxdepth 1 -name 'a*'"), "files\nfiles/b\n");
}

#[test]
fn a_command_lists_keys_unless_it_fails() {
    let machine = with_files();
    machine.file("list", "#!/bin/sh\ncd files; for key in $(ls); do printf '%s\\t%s\\r\\n\\n' $key $(cat $key); done");
    let more = [
        "[stores.failing]\ncommand = ['sh', '-c', 'ls files; exit 4']\n[stores.names]\ncommand = ['ls', 'files']\n".into(),
        keyspace("failing", "reset; put a x; put b x", "take a", "space = 'a'\nstore = 'failing'"),
        keyspace("names", "reset; put a x; put b x", "take a", "space = 'a'\nstore = 'names'"),
        keyspace("no values", "reset; put a x; put b x", "take a", "space = 'a'\nstore = 'names'\naudit = 'values'"),
    ];
    let ran = try_store(&machine, "command = ['./list']", &more);
    ran.is("failing", "open")
        .says("failing", "exited 4")
        .is("names", "pass")
        .is("no-values", "open");
}

#[test]
fn every_tier_must_drop_the_keys_that_a_trace_names() {
    let (redis, machine) = (Redis::new(""), with_files());
    redis.serve(&machine);
    machine.sh("sqlite3 deps.db \"create table deps (page, source); insert into deps values ('home', 'o''1'), ('list', 'o''1'), ('cold', 'o''1'), ('help', 'o2')\"");
    let keys = "store = ['cache', 'edge']\npayloads = [\"o'1\"]
        space_from = { store = 'deps', query = \"select page from deps where source = '{{payload}}'\" }";
    let setup = "fill home list help; reset; put home x; put help x";
    let suite = [
        redis.store() + "[stores.edge]\ndirectory = 'files'\n[stores.deps]\nsqlite = 'deps.db'\n",
        keyspace("both", setup, "r del home list; take home", keys),
        keyspace("one", setup, "r del home list", keys),
        keyspace("cold tier", "fill home help; reset", "r del home", keys),
        keyspace("no rows", setup, "true", &keys.replace("o'1", "' or ''='")),
        keyspace("bad query", setup, "true", &keys.replace("from deps", "from gone")),
    ];
    let ran = machine.suite(&suite.concat()).run(&[]);
    ran.is("both", "pass").lists("one", "survivors", "home").says("one", "1 in edge");
    ran.is("cold-tier", "warn").says("cold-tier", "`edge` held no key");
    ran.is("no-rows", "open").is("bad-query", "open").says("bad-query", "no such table");
}
