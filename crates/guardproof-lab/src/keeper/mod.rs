//! The keeper: a helper process that owns everything we start.
//!
//! It is this program, run again. When its socket closes, which happens however we end, it kills
//! every descendant and removes its folder. It also holds the sealed lab's private network.

mod folder;
mod inventory;

mod processes;
mod protocol;
mod server;

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::net::{Shutdown, SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use crate::os;
use protocol::Task;

pub use inventory::clear_leftovers;

pub use server::serve_keeper;

/// The first argument of a helper process. A keeper has no other.
pub const KEEPER_ARGUMENT: &str = "__keeper";
/// What a keeper goes by, so that killing guardproof by name spares it.
const NAME: &CStr = c"keeper";
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

/// A program to start. It gets this environment and no other.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Command {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
pub enum Exit {
    #[strum(to_string = "exited {0}")]
    Code(i32),
    #[strum(to_string = "was ended by signal {0}")]
    Signal(i32),
}

pub struct Keeper {
    socket: UnixStream,
    process: std::process::Child,
}

pub struct Child {
    pub pid: u32,
    pub stdin: pipe::Sender,
    pub stdout: pipe::Receiver,
    pub stderr: pipe::Receiver,
    pub ending: Ending,
}

/// Tells how a child ended. Its pipes cannot: a grandchild may hold them open.
pub struct Ending(pipe::Receiver);

impl Keeper {
    pub fn start() -> Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(REPLY_TIMEOUT))?;
        let process = std::process::Command::new(std::env::current_exe()?)
            .arg0(NAME.to_str()?)
            .arg(KEEPER_ARGUMENT)
            .env_clear()
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // Ctrl-C at a terminal must not end it before it has cleaned up.
            .process_group(0)
            .spawn()
            .context("cannot start the helper process")?;
        Ok(Self { socket, process })
    }

    /// What it started may have stopped it. This fails only if it is gone.
    fn wake(&self) {
        let _ = kill_process(Pid::from_child(&self.process), Signal::CONT);
    }

    fn ask<T: DeserializeOwned>(&self, task: Task, fds: &[&OwnedFd]) -> Result<(T, Vec<OwnedFd>)> {
        self.wake();
        protocol::send(&self.socket, &task, fds)?;
        let received = protocol::receive(&self.socket);
        if received.is_err() {
            // A late reply must not be taken for the next one's.
            let _ = self.socket.shutdown(Shutdown::Both);
        }
        let (reply, fds) = received.context("the helper process is gone")?;
        Ok((Result::<T, String>::map_err(reply, anyhow::Error::msg)?, fds))
    }

    /// Makes a private folder under `parent`, which lasts as long as the keeper.
    pub fn make_folder(&self, parent: &Path) -> Result<PathBuf> {
        Ok(self.ask(Task::MakeFolder(parent.to_owned()), &[])?.0)
    }

    /// Has the folder outlast the keeper, and every later run.
    pub fn keep_folder(&self) -> Result<()> {
        self.ask(Task::KeepFolder, &[]).map(|((), _)| ())
    }

    /// Moves the keeper to a network of its own.
    pub(crate) fn leave_network(&self) -> Result<()> {
        self.ask(Task::LeaveNetwork, &[]).map(|((), _)| ())
    }

    /// Listens in the keeper's network. Outside a private one, only loopback is allowed.
    pub fn listen(&self, address: SocketAddr) -> Result<tokio::net::TcpListener> {
        let ((), mut fds) = self.ask(Task::Listen(address), &[])?;
        let listener = TcpListener::from(fds.pop().context("no listener came back")?);
        listener.set_nonblocking(true)?;
        Ok(tokio::net::TcpListener::from_std(listener)?)
    }

    /// Whether something that it started may still run.
    pub fn is_busy(&self) -> bool {
        !os::LISTS_PROCESSES || !processes::children_of(self.process.id()).is_empty()
    }

    pub fn spawn(&self, command: &Command) -> Result<Child> {
        let pipe =
            || std::io::pipe().map(|(read, write)| (OwnedFd::from(read), OwnedFd::from(write)));
        let (stdin, stdout, stderr, ending) = (pipe()?, pipe()?, pipe()?, pipe()?);
        let theirs = [&stdin.0, &stdout.1, &stderr.1, &ending.1];

        Ok(Child {
            pid: self.ask(Task::Start(command.clone()), &theirs)?.0,
            stdin: pipe::Sender::from_owned_fd(stdin.1)?,
            stdout: pipe::Receiver::from_owned_fd(stdout.0)?,
            stderr: pipe::Receiver::from_owned_fd(stderr.0)?,
            ending: Ending(pipe::Receiver::from_owned_fd(ending.0)?),
        })
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        let _span = tracing::info_span!("clean up").entered();
        self.wake();
        // It fails only if the keeper is already gone.
        let _ = self.socket.shutdown(Shutdown::Both);
        if !self.process.wait().is_ok_and(|status| status.success()) {
            clear_leftovers();
        }
    }
}

impl Ending {
    pub async fn wait(mut self) -> Result<Exit> {
        let mut told = Vec::new();
        self.0.read_to_end(&mut told).await?;
        serde_json::from_slice(&told).context("the helper process is gone")
    }
}
