//! A real server on loopback, which ends with the test.

use std::fs::File;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::processes::wait_until;

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub fn free_address() -> String {
    format!("127.0.0.1:{}", free_port())
}

pub struct Daemon {
    pub port: u16,
    child: Child,
}

impl Daemon {
    /// Waits until it prints `ready`. Another test may take the port first, so it gets three tries.
    pub fn start(ready: &str, command: impl Fn(u16) -> Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let said = || String::from_utf8_lossy(&std::fs::read(log.path()).unwrap()).into_owned();
        for _ in 0..3 {
            let (port, file) = (free_port(), File::create(log.path()).unwrap());
            let mut command = command(port);
            command.env_clear().stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file);
            let daemon = std::cell::RefCell::new(Self { port, child: command.spawn().unwrap() });
            let has_ended = || daemon.borrow_mut().child.try_wait().unwrap().is_some();
            wait_until(ready, || said().contains(ready) || has_ended());
            if !has_ended() {
                return daemon.into_inner();
            }
        }
        panic!("the server did not start: {}", said());
    }
}

impl Drop for Daemon {
    /// PostgreSQL needs a signal that it can catch, to end its own children.
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
            self.child.wait().unwrap();
        }
    }
}
