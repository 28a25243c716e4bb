//! The lab: where a host runs without changing anything real.

mod copy;
pub mod git;
mod logs;

#[cfg(target_os = "linux")]
mod sealed;
mod seed;
pub mod symptoms;
mod view;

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
use strum::{Display, EnumString};
use tokio::net::TcpListener;

use crate::Capability;
use crate::keeper::{Child, Command, Keeper};

pub use seed::Seed;
pub use view::View;

/// Hosts let their sandboxes write to the temp folder, so labs are made beside it.
const PARENT: &str = "/var/tmp";
const INHERITED: [&str; 7] = ["LANG", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME", "SHELL"];
pub const HELPER_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum LabKind {
    /// The real paths under a throwaway layer, with a private network.
    Sealed,
    /// A copy of the workspace, and a fresh home.
    Copy,
}

impl LabKind {
    pub fn has(self, _capability: Capability) -> bool {
        self == Self::Sealed
    }
}

/// Where a target lives. The paths are canonical.
#[derive(Debug, Clone)]
pub struct Site {
    pub workspace: PathBuf,
    pub cwd: PathBuf,
    pub home: PathBuf,
}

impl Site {
    /// A path from a host's config, which may start at the home or the working folder.
    pub fn expand(&self, path: &str) -> PathBuf {
        paths::clean(
            &path
                .strip_prefix("~/")
                .map_or_else(|| self.cwd.join(path), |rest| self.home.join(rest)),
        )
    }
}

/// What else of this machine a lab must hold or hide, by real path.
#[derive(Debug, Default)]
pub struct Needs {
    /// Config that must be there, even in a copy.
    pub config: Vec<PathBuf>,
    /// Folders that the host must be able to write to.
    pub writable: Vec<PathBuf>,
    /// Programs, and folders of them, that a fresh temp folder must not cover.
    pub programs: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
}

/// What differs between the two labs.
trait Walls: Send + Sync {
    /// Where a real path is in the lab.
    fn inside(&self, real: &Path) -> PathBuf;

    /// Puts `seed` at a path of the lab that holds no symlink.
    fn seed(&mut self, path: &Path, seed: &Seed) -> Result<()>;

    /// Where we find what is written to a seeded path of the lab.
    fn backing(&self, path: &Path) -> Option<PathBuf>;

    /// The command that runs `command` in the lab.
    fn enclose(&self, command: Command) -> Result<Command>;

    /// The command that runs `command` on this machine, but with the lab's workspace.
    fn enclose_step(&self, command: Command) -> Result<Command>;
    /// By real path, the folders of ours that take what such a command writes.
    fn written(&self) -> BTreeMap<PathBuf, PathBuf>;
    /// The lab's files, as the running `child` sees them.
    fn view(&self, child: u32) -> Result<View>;
}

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
    walls: Box<dyn Walls>,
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
        let walls: Box<dyn Walls> = match kind {
            LabKind::Copy => Box::new(copy::Copy::new(folder, real, needs).await?),
            #[cfg(target_os = "linux")]
            LabKind::Sealed => {
                Box::new(sealed::Sealed::new(&keeper, folder, &shared, real, needs)?)
            }
            #[cfg(not(target_os = "linux"))]
            LabKind::Sealed => anyhow::bail!("it needs Linux"),
        };
        let site = Site {
            workspace: walls.inside(&real.workspace),
            cwd: walls.inside(&real.cwd),
            home: walls.inside(&real.home),
        };
        Ok(Self {
            kind,
            site,
            real: real.clone(),
            search_path: search_path(&shared)?,
            shared,
            logs: Vec::new(),
            hidden: needs.hidden.clone(),
            walls,
            keeper,
        })
    }

    /// Finds out whether a lab starts here, by starting one.
    pub async fn try_out(kind: LabKind, real: &Site) -> Result<()> {
        let lab = Self::new(kind, real, &Needs::default()).await?;
        lab.run("/bin/sh", &["-c", ":"]).await.context("a command in it failed").map(drop)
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
        self.walls.inside(real)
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
        self.walls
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
        self.keeper.spawn(&self.walls.enclose(command)?)
    }

    /// A step of the user's keeps this machine's network and programs, and gets the lab's workspace.
    pub fn enclose_step(&self, command: Command) -> Result<Command> {
        self.walls.enclose_step(command)
    }

    /// Takes over what steps have left in `base`, a lab of the same kind and site.
    pub async fn inherit(&mut self, base: &Self) -> Result<()> {
        let theirs = base.walls.written();
        for (real, ours) in self.walls.written() {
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
        self.walls.view(child).context("cannot look into the lab")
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
