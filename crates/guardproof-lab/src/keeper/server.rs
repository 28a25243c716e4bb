//! The keeper's own side.

use std::collections::HashSet;
use std::fs::File;
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use guardproof_io::token::{prefix, token};
use serde_json::Value;

use super::inventory::{InventoryEntry, Leftovers};
use super::processes::{self, Process};
use super::protocol::{self, Task};
use super::{Command, Exit, folder};
use crate::os;
use crate::restriction::NOT_STARTED;

#[derive(Default)]
struct KeeperState {
    name: String,
    /// `None` where it cannot be written.
    inventory: Option<Arc<Leftovers>>,
    folder: Option<PathBuf>,
    groups: Vec<u32>,
    has_private_network: bool,
}

/// Runs a keeper on standard input or, with more arguments, a restricted command.
/// Call it before any thread starts: namespaces need that.
#[expect(clippy::print_stderr, reason = "it stands in for the command's own output")]
pub fn serve_keeper() -> Result<()> {
    let args: Vec<_> = std::env::args_os().skip(2).collect();
    if !args.is_empty() {
        let entered = os::enter(&args).inspect_err(|error| eprintln!("{error:#}"));
        std::process::exit(entered.unwrap_or(NOT_STARTED));
    }
    let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    os::become_keeper(super::NAME)?;
    let name = prefix(&token()).to_owned();
    let inventory = Leftovers::open(&name).ok().map(Arc::new);
    let mut kept = KeeperState { inventory, name, ..KeeperState::default() };
    while let Ok((task, mut fds)) = protocol::receive(&socket) {
        let reply = kept.handle(task, &mut fds).map_err(|error| format!("{error:#}"));
        if protocol::send(&socket, &reply, &fds).is_err() {
            break;
        }
    }
    processes::kill_all(&kept.groups);
    kept.folder.as_deref().map_or(Ok(()), folder::remove).context("cannot remove a lab")?;
    Ok(kept.inventory.map_or(Ok(()), |inventory| inventory.close())?)
}

impl KeeperState {
    /// `fds` come with the task, and are left as they go back with the reply.
    fn handle(&mut self, task: Task, fds: &mut Vec<OwnedFd>) -> Result<Value> {
        match task {
            Task::MakeFolder(parent) => {
                ensure!(self.folder.is_none(), "a keeper has one folder");
                // On macOS, /var leads into /private, and hosts report the resolved path.
                let folder = parent.canonicalize()?.join(&self.name);
                folder::make(&folder)?;
                self.inventory
                    .iter()
                    .for_each(|it| it.write(&InventoryEntry::Folder(folder.clone())));
                return Ok(serde_json::to_value(self.folder.insert(folder))?);
            }
            Task::KeepFolder => {
                self.folder = None;
                self.inventory.iter().for_each(|it| it.write(&InventoryEntry::Released));
            }
            Task::LeaveNetwork => {
                os::leave_network()?;
                self.has_private_network = true;
            }
            Task::Listen(address) => {
                if !address.ip().is_loopback() {
                    ensure!(self.has_private_network, "{address} needs a private network");
                    os::claim_address(address.ip())?;
                }
                let listener = TcpListener::bind(address);
                fds.push(listener.with_context(|| format!("cannot listen on {address}"))?.into());
            }
            Task::Start(command) => {
                if let Some(inventory) = self.inventory.clone().filter(|_| self.groups.is_empty()) {
                    std::thread::spawn(move || note_descendants(&inventory));
                }
                let pid = start(&command, std::mem::take(fds), self.inventory.as_deref())?;
                self.groups.push(pid);
                return Ok(pid.into());
            }
        }
        Ok(Value::Null)
    }
}

/// One that has outlived its parent could not be traced to us once we are gone.
fn note_descendants(inventory: &Leftovers) {
    let Some(own) = Process::find(std::process::id()) else { return };
    loop {
        std::thread::sleep(Duration::from_secs(1));
        inventory.note(processes::with_descendants(&HashSet::from([own])));
    }
}

fn start(command: &Command, fds: Vec<OwnedFd>, inventory: Option<&Leftovers>) -> Result<u32> {
    let [stdin, stdout, stderr, ending] =
        <[OwnedFd; 4]>::try_from(fds).map_err(|_| anyhow!("pipes are missing"))?;
    let mut child = std::process::Command::new(&command.program)
        .args(&command.args)
        .env_clear()
        .envs(&command.env)
        .current_dir(&command.cwd)
        .stdin(stdin)
        .stdout(stdout)
        .stderr(stderr)
        .process_group(0)
        .spawn()
        .with_context(|| format!("cannot start {}", command.program.display()))?;
    let pid = child.id();
    inventory.iter().for_each(|inventory| inventory.note(Process::find(pid)));
    std::thread::spawn(move || {
        let status = child.wait().ok()?;
        let exit = status.code().map(Exit::Code).or(status.signal().map(Exit::Signal))?;
        serde_json::to_writer(File::from(ending), &exit).ok()
    });
    Ok(pid)
}
