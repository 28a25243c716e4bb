//! One survivor and one lost bystander among the keys of a Redis, and one `redis-cli --scan`.

use serde_json::json;

use crate::cost::{Cost, GUARDPROOF, Round, direct};
use crate::support::daemon::Daemon;
use crate::support::{Machine, program};

/// A server with `keys` keys, and the command that talks to it.
fn redis(machine: &Machine, keys: usize) -> (Daemon, String) {
    let daemon = Daemon::start("Ready to accept connections", |port| {
        let mut command = machine.command(program("redis-server"));
        command.args(["--save", "", "--bind", "127.0.0.1", "--enable-debug-command", "yes"]);
        command.args(["--port", &port.to_string()]);
        command
    });
    let cli = format!("redis-cli -e -p {}", daemon.port);
    machine.sh(&format!("{cli} debug populate {keys} user"));
    (daemon, cli)
}

fn busy_seconds(machine: &Machine, cli: &str) -> f64 {
    let info = machine.sh(&format!("{cli} info cpu"));
    let fields = info.lines().filter_map(|line| line.split_once(':'));
    let times = fields.filter(|(name, _)| ["used_cpu_sys", "used_cpu_user"].contains(name));
    times.map(|(_, seconds)| seconds.parse::<f64>().unwrap()).sum()
}

pub fn audit(keys: usize, all_expire: bool) -> Round {
    let machine = Machine::new();
    let (redis, cli) = redis(&machine, keys);
    if all_expire {
        machine.sh(&format!("seq 0 {keys} | sed 's/.*/expire user:& 86400/' | {cli} --pipe"));
    }
    machine.suite(&format!(
        "stores.cache.redis = 'redis://127.0.0.1:{}'
        [[keyspace]]
        name = 'sessions'
        command = ['sh', '-c', '{cli} del session:1 session:2 user:77']
        store = 'cache'
        space = 'session:*'",
        redis.port
    ));
    Box::new(move || {
        let _serving = &redis;
        machine.sh(&format!("{cli} mset session:1 x session:2 x session:3 x user:77 x"));
        let before = busy_seconds(&machine, &cli);
        let (cost, ran) = direct(&machine, GUARDPROOF, &["run", "--format", "json"]);
        let found = ["survivors", "collateral"].map(|list| &ran.one("sessions")[list]["sample"]);
        assert_eq!(found, [&json!(["session:3"]), &json!(["user:77"])]);
        Cost { server_seconds: Some(busy_seconds(&machine, &cli) - before), ..cost }
    })
}

pub fn scan(keys: usize) -> Round {
    let machine = Machine::new();
    let (redis, _) = redis(&machine, keys);
    Box::new(move || {
        let _serving = &redis;
        let (cost, ran) = direct(&machine, "redis-cli", &["-p", &redis.port.to_string(), "--scan"]);
        assert!(ran.stdout.lines().count() >= keys);
        cost
    })
}
