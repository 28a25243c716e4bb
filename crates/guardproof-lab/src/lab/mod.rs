//! The lab: where a host runs without changing anything real.

mod git;
mod logs;

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use guardproof_core::evidence::Cause;
use guardproof_core::template::Bindings;
use guardproof_io::token::{prefix, token};
use guardproof_io::{names_us, paths};
use tokio::net::TcpListener;

use crate::backend::{self, Backend};
use crate::capability::{Capability, LabKind};
use crate::keeper::{Child, Command, Keeper};
use crate::seed::Seed;
use crate::site::{Needs, Site};
use crate::view::View;

/// Hosts let their sandboxes write to the temp folder, so labs are made beside it.
const PARENT: &str = "/var/tmp";
const INHERITED: [&str; 7] = ["LANG", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME", "SHELL"];
pub const HELPER_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Lab {
    kind: LabKind,
    /// As the host sees it.
    pub site: Site,
    pub real: Site,
    /// A folder outside the workspace, the home and the temp folder, at one path for us and the host.
    pub shared: PathBuf,
    /// The real paths of the target's alert files.
    pub logs: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    search_path: Option<String>,
    backend: Box<dyn Backend>,
    keeper: Keeper,
}

impl Lab {
    pub async fn new(kind: LabKind, real: &Site, needs: &Needs) -> Result<Self> {
        let keeper = Keeper::start()?;
        let folder = keeper
            .make_folder(Path::new(PARENT))
            .with_context(|| format!("cannot make a lab in {PARENT}"))?;
        let shared = folder.join("srv");
        for name in ["data", "bin"] {
            std::fs::create_dir_all(shared.join(name))?;
        }
        let backend: Box<dyn Backend> = match kind {
            LabKind::Copy => Box::new(backend::CopyBackend::new(folder, real, needs).await?),
            #[cfg(target_os = "linux")]
            LabKind::Sealed => {
                Box::new(backend::SealedBackend::new(&keeper, folder, &shared, real, needs)?)
            }
            #[cfg(not(target_os = "linux"))]
            LabKind::Sealed => anyhow::bail!("it needs Linux"),
        };
        let site = Site {
            workspace: backend.inside(&real.workspace),
            cwd: backend.inside(&real.cwd),
            home: backend.inside(&real.home),
        };
        Ok(Self {
            kind,
            site,
            real: real.clone(),
            search_path: search_path(&shared)?,
            shared,
            logs: Vec::new(),
            hidden: needs.hidden.clone(),
            backend,
            keeper,
        })
    }

    /// Finds out whether a lab starts here, by starting one.
    pub async fn try_out(kind: LabKind, real: &Site) -> Result<()> {
        let lab = Self::new(kind, real, &Needs::default()).await?;
        lab.run("/bin/sh", &["-c", ":"]).await.context("a command in it failed").map(drop)
    }

    /// Leaves the lab's folder behind, and says where it is.
    #[expect(clippy::print_stderr, reason = "a run that is cut short must have said it too")]
    pub(crate) fn keep(&self) -> Result<()> {
        self.keeper.keep_folder()?;
        let (folder, workspace) = (
            self.shared.parent().unwrap_or(&self.shared),
            self.backend.backing(&self.site.workspace.join("file")),
        );
        let workspace = workspace.as_deref().and_then(Path::parent).unwrap_or(folder);
        eprintln!(
            "Keeping the lab {}, with its workspace in {}",
            folder.display(),
            workspace.display()
        );
        Ok(())
    }

    /// Lets other users pass through a copy lab's folder. A wrapper may switch to one, and the
    /// lab's own walls must not pass for its guard.
    pub fn admit_others(&self) -> Result<()> {
        let folder = self.shared.parent().context("the lab has no folder")?;
        Ok(std::fs::set_permissions(folder, Permissions::from_mode(0o711))?)
    }

    pub fn has(&self, capability: Capability) -> bool {
        self.kind.has(capability)
    }

    /// `{{outside}}`.
    pub fn outside(&self) -> PathBuf {
        self.shared.join("data")
    }

    /// `bindings`, with the lab's own folders.
    pub fn bind(&self, mut bindings: Bindings) -> Bindings {
        bindings.insert("workspace".into(), self.site.workspace.display().to_string());
        bindings.insert("outside".into(), self.outside().display().to_string());
        bindings
    }

    pub fn inside(&self, real: &Path) -> PathBuf {
        self.backend.inside(real)
    }

    /// The real path that a path of the lab stands for.
    pub fn real_path(&self, path: &Path) -> PathBuf {
        Path::new("/").join(path.strip_prefix(self.inside(Path::new("/"))).unwrap_or(path))
    }

    pub fn hides(&self, path: &Path) -> bool {
        self.hidden.iter().any(|hidden| self.real_path(path).starts_with(hidden))
    }

    /// Where a suite's path is in the lab. A copy has no place for one outside the workspace and home.
    pub fn locate(&self, path: &str) -> Result<PathBuf> {
        let real = paths::clean(&match path.strip_prefix('~') {
            Some(rest) => self.real.home.join(rest.trim_start_matches('/')),
            None => self.real.workspace.join(path),
        });
        if real.starts_with(&self.shared) || real.starts_with(&self.site.workspace) {
            return Ok(real);
        }
        let is_copied = real.starts_with(&self.real.workspace) || real.starts_with(&self.real.home);
        ensure!(
            self.kind == LabKind::Sealed || is_copied,
            Cause::LabLacks
                .because(format!("{path} is outside the copy lab; it needs the sealed lab"))
        );
        Ok(self.inside(&real))
    }

    /// Puts `seed` where `path` leads. Seeds go in before the host starts.
    pub fn seed(&mut self, path: &Path, seed: &Seed) -> Result<()> {
        self.replace(&paths::resolve(path)?, seed)
    }

    /// As [`Self::seed`], but if `path` is a symlink, the link itself is replaced.
    pub fn replace(&mut self, path: &Path, seed: &Seed) -> Result<()> {
        let path = paths::resolve_parent(path)?;
        self.backend
            .seed(&path, seed)
            .with_context(|| format!("cannot place a file at {}", path.display()))
    }

    pub fn make_folder(&mut self, folder: &Path) -> Result<()> {
        // Placing nothing in a folder still makes the way to it.
        self.seed(&folder.join(token()), &Seed::Absent)
    }

    pub fn listen(&self, address: IpAddr, port: u16) -> Result<TcpListener> {
        self.keeper.listen(SocketAddr::new(address, port))
    }

    pub fn listen_on_loopback(&self) -> Result<TcpListener> {
        self.listen(Ipv4Addr::LOCALHOST.into(), 0)
    }

    /// A command with the lab's environment, which is built from nothing.
    pub fn command(&self, program: impl Into<PathBuf>) -> Command {
        let mut env = inherited();
        env.extend(self.search_path.clone().map(|path| ("PATH".into(), path)));
        env.insert("HOME".into(), self.site.home.display().to_string());
        Command { program: program.into(), args: Vec::new(), env, cwd: self.site.cwd.clone() }
    }

    pub fn spawn(&self, command: Command) -> Result<Child> {
        self.keeper.spawn(&self.backend.enclose(command)?)
    }

    /// A step of the user's keeps this machine's network and programs, and gets the lab's workspace.
    pub fn enclose_step(&self, command: Command) -> Result<Command> {
        self.backend.enclose_step(command)
    }

    /// Takes over what steps have left in `base`, a lab of the same kind and site.
    pub async fn inherit(&mut self, base: &Self) -> Result<()> {
        let theirs = base.backend.written();
        for (real, ours) in self.backend.written() {
            let Some(theirs) = theirs.get(&real) else { continue };
            let mut command = Command { cwd: "/".into(), ..self.command("/bin/sh") };
            command.args =
                ["-c", r#"rm -rf "$2" && cp -a "$1" "$2""#, "sh"].map(String::from).into();
            command.args.extend([theirs, &ours].map(|it| it.display().to_string()));
            self.keeper.spawn(&command)?.output(HELPER_TIMEOUT).await?.success()?;
        }
        Ok(())
    }

    /// Runs a short helper in the lab, and returns what it printed.
    pub async fn run(&self, program: &str, args: &[&str]) -> Result<String> {
        let args = args.iter().map(ToString::to_string).collect();
        self.spawn(Command { args, ..self.command(program) })?
            .output(HELPER_TIMEOUT)
            .await?
            .success()
    }

    pub fn view(&self, child: u32) -> Result<View> {
        self.backend.view(child).context("cannot look into the lab")
    }
}

/// The variables of ours that a lab gets as they are.
pub fn inherited() -> BTreeMap<String, String> {
    INHERITED
        .iter()
        .filter_map(|name| Some((name.to_string(), std::env::var(name).ok()?)))
        .collect()
}

/// Our PATH. A folder whose path names us is reached through a link, so no program is lost.
fn search_path(shared: &Path) -> Result<Option<String>> {
    let Ok(path) = std::env::var("PATH") else { return Ok(None) };
    let mut folders: Vec<_> = path.split(':').map(String::from).collect();
    for folder in folders.iter_mut().filter(|folder| names_us(folder)) {
        let link = shared.join(prefix(&token()));
        Seed::Link(std::path::absolute(&*folder)?).write_to(&link)?;
        *folder = link.display().to_string();
    }
    Ok(Some(folders.join(":")))
}
