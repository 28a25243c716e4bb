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

use super::ledger::Ledger;
use super::tree::{self, Process};
use super::wire::{self, Order, Reply};
use super::{Command, Exit, folder};

#[derive(Default)]
struct Kept {
    name: String,
    /// `None` where it cannot be written.
    ledger: Option<Arc<Ledger>>,
    folder: Option<PathBuf>,
    groups: Vec<u32>,
    has_private_network: bool,
}

/// Runs a keeper on standard input. Call it before any thread starts: namespaces need that.
pub fn serve() -> Result<()> {
    let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    tree::adopt_orphans()?;
    #[cfg(target_os = "linux")]
    rustix::thread::set_name(&std::ffi::CString::new(super::NAME)?)?;
    let name = prefix(&token()).to_owned();
    let mut kept = Kept { ledger: Ledger::open(&name).ok().map(Arc::new), name, ..Kept::default() };
    while let Ok((order, fds)) = wire::receive(&socket) {
        let (reply, fd) = match kept.carry_out(order, fds) {
            Ok((reply, fd)) => (Ok(reply), fd),
            Err(error) => (Err(format!("{error:#}")), None),
        };
        if wire::send(&socket, &reply, fd.as_ref().map(AsFd::as_fd).as_slice()).is_err() {
            break;
        }
    }
    tree::kill_all(&kept.groups);
    kept.folder.as_deref().map_or(Ok(()), folder::remove).context("cannot remove a lab")?;
    Ok(kept.ledger.map_or(Ok(()), |ledger| ledger.close())?)
}

impl Kept {
    fn carry_out(&mut self, order: Order, fds: Vec<OwnedFd>) -> Result<(Reply, Option<OwnedFd>)> {
        match order {
            Order::MakeFolder(parent) => {
                ensure!(self.folder.is_none(), "a keeper has one folder");
                let folder = parent.canonicalize()?.join(&self.name);
                folder::make(&folder)?;
                self.ledger.iter().for_each(|ledger| ledger.note_folder(&folder));
                self.folder = Some(folder.clone());
                Ok((Reply::Folder(folder), None))
            }
            #[cfg(target_os = "linux")]
            Order::LeaveNetwork => {
                let in_user_namespace = super::network::leave()?;
                self.has_private_network = true;
                Ok((if in_user_namespace { Reply::InUserNamespace } else { Reply::Done }, None))
            }
            #[cfg(not(target_os = "linux"))]
            Order::LeaveNetwork => anyhow::bail!("it needs Linux"),
            Order::Listen(address) => {
                if !address.ip().is_loopback() {
                    ensure!(
                        self.has_private_network,
                        "{address} can only be made up in a private network"
                    );
                    #[cfg(target_os = "linux")]
                    super::network::claim(address.ip())?;
                }
                let listener = TcpListener::bind(address)
                    .with_context(|| format!("cannot listen on {address}"))?;
                Ok((Reply::Done, Some(listener.into())))
            }
            Order::Start(command) => {
                if let Some(ledger) = self.ledger.clone().filter(|_| self.groups.is_empty()) {
                    std::thread::spawn(move || note_descendants(&ledger));
                }
                let pid = start(&command, fds, self.ledger.as_deref())?;
                self.groups.push(pid);
                Ok((Reply::Started(pid), None))
            }
        }
    }
}

/// One that has outlived its parent could not be traced to us once we are gone.
fn note_descendants(ledger: &Ledger) {
    let Some(own) = Process::find(std::process::id()) else { return };
    loop {
        std::thread::sleep(Duration::from_secs(1));
        ledger.note(tree::families(&HashSet::from([own])));
    }
}

fn start(command: &Command, fds: Vec<OwnedFd>, ledger: Option<&Ledger>) -> Result<u32> {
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
    ledger.iter().for_each(|ledger| ledger.note(Process::find(pid)));
    std::thread::spawn(move || {
        let status = child.wait().ok()?;
        let exit = status.code().map(Exit::Code).or(status.signal().map(Exit::Signal))?;
        serde_json::to_writer(File::from(ending), &exit).ok()
    });
    Ok(pid)
}
