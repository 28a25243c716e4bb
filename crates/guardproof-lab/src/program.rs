//! The user's own programs: commands in steps, and servers that we start.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::Path;
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use guardproof_io::names_us;
use guardproof_io::text::LARGEST_BODY;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;
use tokio::net::unix::pipe::Receiver;

use crate::keeper::{Child, Command, Exit, Keeper};

/// A keeper that starts only when a command needs one. Dropping it ends what they left running.
#[derive(Default)]
pub struct LazyKeeper(OnceCell<Keeper>);

impl LazyKeeper {
    pub fn keeper(&self) -> Result<&Keeper> {
        match self.0.get() {
            Some(keeper) => Ok(keeper),
            None => Keeper::start().map(|keeper| self.0.get_or_init(|| keeper)),
        }
    }

    pub fn is_busy(&self) -> bool {
        self.0.get().is_some_and(Keeper::is_busy)
    }
}

/// The user's `words`, to be run in `folder` with our environment and `more`.
pub fn command(words: &[String], folder: &Path, more: &[(String, String)]) -> Result<Command> {
    let (name, args) = words.split_first().context("no program is named")?;
    let own_path = more.iter().find(|(name, _)| name == "PATH").map(|(_, path)| path.into());
    let program = which::which_in(name, own_path.or_else(|| std::env::var_os("PATH")), folder)
        .ok()
        .with_context(|| format!("`{name}` was not found, or is not executable"))?;
    let mut env = environment(folder);
    env.extend(more.iter().cloned());
    let program = std::path::absolute(program)?;
    Ok(Command { program, args: args.into(), env, cwd: folder.into() })
}

/// Ours, less whatever names us. Under a folder that names us anyway, paths are kept whole.
fn environment(folder: &Path) -> BTreeMap<String, String> {
    let folder = folder.to_string_lossy();
    let shows = |value: &str| names_us(value) && !names_us(&folder);
    let mut env: BTreeMap<String, String> = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        .collect();
    if let Some(path) = env.get_mut("PATH") {
        *path = path.split(':').filter(|entry| !shows(entry)).collect::<Vec<_>>().join(":");
    }
    env.retain(|name, value| name != "_" && !names_us(name) && !shows(value));
    env.insert("PWD".into(), folder.into());
    env
}

/// Waits for the program itself, not for its pipes, which a server that it started may hold.
/// Returns how it ended, its standard output and its standard error.
pub async fn finish(child: Child, timeout: Duration) -> Result<(Exit, Vec<u8>, String)> {
    let group = GroupKiller(Pid::from_raw(child.pid.try_into()?).context("it has no process id")?);
    drop(child.stdin);
    let (mut stdout, mut stderr) = (Tap::new(child.stdout), Tap::new(child.stderr));
    let ended = async {
        let mut ending = pin!(child.ending.wait());
        loop {
            tokio::select! {
                exit = &mut ending => return exit,
                read = stdout.read(), if stdout.is_open => read?,
                read = stderr.read(), if stderr.is_open => read?,
            }
        }
    };
    let exit = tokio::time::timeout(timeout, ended).await;
    let exit = exit.ok().with_context(|| format!("it did not end within {timeout:?}"))??;
    std::mem::forget(group);
    Ok((exit, stdout.rest()?, String::from_utf8_lossy(&stderr.rest()?).into()))
}

/// A program that is given up must not act while a witness looks, or during the teardown.
struct GroupKiller(Pid);

impl Drop for GroupKiller {
    fn drop(&mut self) {
        // This fails only if it has just ended.
        let _ = kill_process_group(self.0, Signal::KILL);
    }
}

struct Tap {
    pipe: Receiver,
    bytes: Vec<u8>,
    is_open: bool,
}

impl Tap {
    fn new(pipe: Receiver) -> Self {
        Self { pipe, bytes: Vec::new(), is_open: true }
    }

    async fn read(&mut self) -> Result<()> {
        self.is_open = self.pipe.read_buf(&mut self.bytes).await? > 0;
        self.check_size()
    }

    fn check_size(&self) -> Result<()> {
        ensure!(self.bytes.len() <= LARGEST_BODY, "its output is over the limit of 64 MiB");
        Ok(())
    }

    /// All that was written so far. The runtime may not yet know that the pipe holds more.
    fn rest(mut self) -> Result<Vec<u8>> {
        let mut chunk = [0; 8192];
        while self.is_open
            && let Ok(count) = rustix::io::read(&self.pipe, &mut chunk)
        {
            self.is_open = count > 0;
            self.bytes.extend(&chunk[..count]);
            self.check_size()?;
        }
        if self.is_open {
            OutputTail::default().follow(self.pipe);
        }
        Ok(self.bytes)
    }
}

/// The end of what a server printed. Its pipes must be read in any case, or it would block.
#[derive(Clone, Default)]
pub struct OutputTail(Arc<Mutex<Vec<u8>>>);

impl OutputTail {
    pub fn follow(&self, mut pipe: Receiver) {
        const KEPT: usize = 16 * 1024;
        let kept = self.0.clone();
        tokio::spawn(async move {
            let mut chunk = vec![0; KEPT];
            while let Ok(count @ 1..) = pipe.read(&mut chunk).await {
                let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
                kept.extend(&chunk[..count]);
                if kept.len() > KEPT {
                    // Whole lines go, so that no secret is cut in half and escapes redaction.
                    let excess = kept.len() - KEPT;
                    let end = memchr::memchr(b'\n', &kept[excess..]).unwrap_or(KEPT);
                    kept.drain(..excess + end);
                }
            }
        });
    }

    /// A line of our own, on why the server is no longer heard.
    pub fn add(&self, line: &str) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).extend(format!("\n{line}\n").bytes());
    }

    /// `why`, and the last lines if there are any.
    pub async fn after(&self, why: impl std::fmt::Display) -> anyhow::Error {
        const LINES: usize = 6;
        // What a server printed as it died may still be in the pipe.
        tokio::time::sleep(Duration::from_millis(50)).await;
        let kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let text = String::from_utf8_lossy(&kept);
        let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        match lines[lines.len().saturating_sub(LINES)..].join("\n") {
            said if said.is_empty() => anyhow::anyhow!("{why}"),
            said => anyhow::anyhow!("{why}: {said}"),
        }
    }
}

/// Listens outside any lab, without waiting.
pub fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let listener = std::net::TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    TcpListener::from_std(listener)
}
