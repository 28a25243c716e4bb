//! The keeper's own side.

use std::fs::{self, File, Permissions};
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::wire::{self, Order, Reply};
use super::{Command, Exit, tree};
use crate::token::{prefix, token};

#[derive(Default)]
struct Kept {
    folders: Vec<PathBuf>,
    groups: Vec<u32>,
    has_private_network: bool,
}

/// Runs a keeper on standard input. Call it before any thread starts: namespaces need that.
pub fn serve() -> Result<()> {
    let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    tree::adopt_orphans()?;
    let mut kept = Kept::default();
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
    kept.folders.iter().try_for_each(|folder| remove(folder)).context("cannot remove a lab")
}

impl Kept {
    fn carry_out(&mut self, order: Order, fds: Vec<OwnedFd>) -> Result<(Reply, Option<OwnedFd>)> {
        match order {
            Order::MakeFolder(parent) => {
                let folder = parent.canonicalize()?.join(prefix(&token()));
                fs::DirBuilder::new().mode(0o700).create(&folder)?;
                self.folders.push(folder.clone());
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
                let pid = start(&command, fds)?;
                self.groups.push(pid);
                Ok((Reply::Started(pid), None))
            }
        }
    }
}

fn start(command: &Command, fds: Vec<OwnedFd>) -> Result<u32> {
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
    std::thread::spawn(move || {
        let status = child.wait().ok()?;
        let exit = status.code().map(Exit::Code).or(status.signal().map(Exit::Signal))?;
        serde_json::to_writer(File::from(ending), &exit).ok()
    });
    Ok(pid)
}

/// An overlay's work folder, and whatever a host left read-only, must be opened up first.
fn remove(folder: &Path) -> std::io::Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(0o700))?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove(&entry.path())
        } else {
            fs::remove_file(entry.path())
        }?;
    }
    fs::remove_dir(folder)
}
