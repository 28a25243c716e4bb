//! Faults in `[[keyspace]]` and `[stores]`, found before anything runs.

use crate::support::Machine;

#[test]
fn each_fault_is_refused_at_its_line() {
    let (folder, sound) = ("directory = 'shop'", "store = 'cache'\nspace = 'a'");
    let faults = [
        ("rediss = 'x'", sound, 3, "did you mean `redis`?"),
        ("redis = 'x'\nmemcached = 'x'", sound, 4, "cannot be used together"),
        ("redis = 'http://x'", sound, 3, "not a Redis URL"),
        ("redis = 'redis://x/-1'", sound, 3, "not a Redis URL"),
        ("redis = 'rediss://x/#insecure'", sound, 3, "always checked"),
        ("redis = 'redis://x'\nca = 'ca.pem'", sound, 4, "only goes with a rediss:// URL"),
        ("redis = 'rediss://x'\ncert = 'c.pem'", sound, 4, "only goes with `key`"),
        ("redis = 'redis://x'\nkeys = 'select 1'", sound, 4, "unknown key `keys`"),
        ("redis = '{{env.UNSET}}'", sound, 3, "UNSET is not set"),
        ("memcached = 'x:port'", sound, 3, "a host and port"),
        ("postgres = 'postgres://x?what=1'", sound, 3, "unknown option"),
        ("command = 'ls'", sound, 3, "expected a list"),
        ("sqlite = 'x.db'", sound, 7, "needs a query for its keys"),
        (
            "command = ['ls']",
            "store = 'cache'\nspace = 'a'\nplant = true",
            7,
            "cannot take `plant`",
        ),
        (folder, "store = 'cahce'\nspace = 'a'", 7, "did you mean `cache`?"),
        (folder, "store = ['cache', 'cache']\nspace = 'a'", 7, "listed twice"),
        (folder, "store = 'cache'", 4, "one of `space`"),
        (folder, "store = 'cache'\nspace = 'a,,b'", 8, "must not be empty"),
        (folder, "store = 'cache'\nspace = []", 8, "must not be empty"),
        (folder, "store = 'cache'\nholding = ''", 8, "must not be empty"),
        (folder, "store = 'cache'\nspace = '{{user}}:*'", 8, "unknown placeholder"),
        (folder, "store = 'cache'\nspace = 'a'\naudit = 'value'", 9, "did you mean `values`?"),
        (folder, "store = 'cache'\ncreated = 'a'\nresolved = []", 9, "only goes with `space`"),
        (
            folder,
            "store = 'cache'\nspace_from = { store = 'cache', query = 'select 1' }",
            8,
            "takes no SQL",
        ),
    ];
    let machine = Machine::new();
    for (store, keys, line, said) in faults {
        machine.suite(&format!(
            "[stores.cache]\n{store}\n[[keyspace]]\nname = 'k'\ncommand = ['touch', 'ran']\n{keys}"
        ));
        machine.run(&[]).exits(2).prints(said).prints(&format!("guardproof.toml:{line}:"));
    }
    assert!(!machine.path("ran").exists());
}

#[test]
fn listing_needs_no_variable_and_no_server() {
    let machine = Machine::new();
    machine.suite("[stores.cache]\nredis = '{{env.URL}}'\n[[keyspace]]\nname = 'k'\ncommand = ['true']\nstore = 'cache'\nspace = 'a'");
    machine.exec(&["list"]).exits(0).prints("local/k");
}
