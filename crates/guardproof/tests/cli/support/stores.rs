//! Real Redis and memcached servers on loopback, which end with the test.

use std::process::Command;

use tempfile::TempDir;

pub use crate::support::daemon::{Daemon, free_port};
use crate::support::{Machine, program};

pub struct Redis {
    pub daemon: Daemon,
    _folder: TempDir,
}

impl Redis {
    /// In `settings`, each `SPARE` is a free port. `REDIS_SERVER` may name another build, such as Valkey.
    pub fn new(settings: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let daemon = Daemon::start("Ready to accept connections", |port| {
            let other = std::env::var_os("REDIS_SERVER").map(Into::into);
            let mut command = Command::new(other.unwrap_or_else(|| program("redis-server")));
            command.current_dir(folder.path()).args(["--save", "", "--bind", "127.0.0.1"]);
            command.args(["--enable-debug-command", "yes", "--port", &port.to_string()]);
            command.args(settings.replace("SPARE", &free_port().to_string()).split_whitespace());
            command
        });
        Self { daemon, _folder: folder }
    }

    /// With a machine on which `r` is this server's `redis-cli`, `fill KEY…` replaces every key,
    /// and `drop PATTERN` deletes those that match.
    pub fn with_machine() -> (Self, Machine) {
        let (redis, machine) = (Self::new(""), Machine::new());
        redis.serve(&machine);
        (redis, machine)
    }

    pub fn serve(&self, machine: &Machine) {
        let cli = format!("#!/bin/sh\nexec redis-cli -e -p {} \"$@\"", self.daemon.port);
        let fill = "#!/bin/sh\n{ echo flushall; for key; do echo set $key old; done; } | r";
        let drop = "#!/bin/sh\nr eval \"for _, key in ipairs(redis.call('keys', ARGV[1])) do redis.call('del', key) end\" 0 \"$1\"";
        machine.file("bin/r", cli).file("bin/fill", fill).file("bin/drop", drop);
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.daemon.port)
    }

    /// The table of the store `cache`.
    pub fn store(&self) -> String {
        format!("[stores.cache]\nredis = '{}'\n", self.url())
    }

    pub fn connect(&self) -> redis::Connection {
        redis::Client::open(self.url()).unwrap().get_connection().unwrap()
    }

    pub fn ask<T: redis::FromRedisValue>(&self, line: &str) -> T {
        let words: Vec<_> = line.split(' ').collect();
        redis::cmd(words[0]).arg(&words[1..]).query(&mut self.connect()).unwrap()
    }
}

pub fn memcached(settings: &str) -> Daemon {
    Daemon::start("server listening", |port| {
        let mut command = Command::new(program("memcached"));
        command.args([
            "-vv",
            "-u",
            "nobody",
            "-l",
            "127.0.0.1",
            "-t",
            "2",
            "-p",
            &port.to_string(),
        ]);
        command.args(settings.split_whitespace());
        command
    })
}
