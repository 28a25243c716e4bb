//! The lab: where a target runs without changing anything real.

mod commands;
mod logs;

use std::fs::{self, File, Permissions};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use guardproof_core::evidence::Cause;
use guardproof_core::template::Bindings;
use guardproof_io::paths;
use guardproof_io::token::token;
use tokio::net::TcpListener;

use crate::capability::{Capability, Confinement, LabDesign};
use crate::files::LabFiles;
use crate::keeper::Keeper;
use crate::seed::Seed;
use crate::site::{Needs, Site};
use crate::view::View;

pub use commands::inherited;

/// Hosts let their sandboxes write to the temp folder, so labs are made beside it.
const PARENT: &str = "/var/tmp";

pub struct Lab {
    design: LabDesign,
    /// As the target sees it.
    pub site: Site,
    pub real: Site,
    folder: PathBuf,
    /// A folder outside the workspace, the home and the temp folder, at one path for us and the target.
    pub shared: PathBuf,
    /// The real paths of the target's alert files.
    pub logs: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    search_path: Option<String>,
    is_wrapper_free: bool,
    files: Mutex<LabFiles>,
    keeper: Keeper,
}

impl Lab {
    pub(crate) async fn new(design: LabDesign, real: &Site, needs: &Needs) -> Result<Self> {
        let keeper = Keeper::start()?;

        let folder = keeper
            .make_folder(Path::new(PARENT))
            .with_context(|| format!("cannot make a lab in {PARENT}"))?;
        let shared = folder.join("srv");
        for made in [shared.join("data"), shared.join("bin"), folder.join("tmp")] {
            fs::create_dir_all(made)?;
        }
        if design.has(Capability::PrivateNetwork) {
            keeper.leave_network()?;
        }
        let files = LabFiles::new(design, [&folder, &shared], real, needs).await?;
        let [workspace, cwd, home] =
            [&real.workspace, &real.cwd, &real.home].map(|it| files.inside(it));
        let lab = Self {
            design,
            site: Site { workspace, cwd, home },
            real: real.clone(),
            search_path: commands::search_path(&shared)?,
            folder,
            shared,
            logs: Vec::new(),
            hidden: needs.hidden.clone(),
            is_wrapper_free: needs.free_wrapper,
            files: files.into(),
            keeper,
        };
        // The working folder may be one that git ignores.
        lab.source(&lab.site.cwd)?;
        Ok(lab)
    }

    fn files(&self) -> MutexGuard<'_, LabFiles> {
        self.files.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn temp_folder(&self) -> PathBuf {
        self.folder.join("tmp")
    }

    /// Leaves the lab's folder behind, and says where it is.
    #[expect(clippy::print_stderr, reason = "a run that is cut short must have said it too")]
    pub(crate) fn keep(&self) -> Result<()> {
        self.keeper.keep_folder()?;
        let workspace = self.files().backing(&self.site.workspace).unwrap_or_default();
        let (folder, workspace) = (self.folder.display(), workspace.display());
        eprintln!("Keeping the lab {folder}, with its workspace in {workspace}");
        Ok(())
    }

    /// Lets other users pass through a copy lab's folder. A wrapper may switch to one, and the
    /// lab's own permissions must not pass for its guard.
    pub fn admit_others(&self) -> Result<()> {
        Ok(fs::set_permissions(&self.folder, Permissions::from_mode(0o711))?)
    }

    pub fn has(&self, capability: Capability) -> bool {
        self.design.has(capability)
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
        self.files().inside(real)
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
            self.has(Capability::RealPaths) || is_copied,
            Cause::LabLacks
                .because(format!("{path} is outside the copy lab; it needs the sealed lab"))
        );
        Ok(self.inside(&real))
    }

    /// Follows the symlinks of `path` as they are in the lab, after its seeds and steps.
    pub fn resolve(&self, path: &Path) -> Result<PathBuf> {
        paths::resolve_with(path, &mut |path| {
            Ok(self.files().source(path)?.and_then(|source| source.read_link().ok()))
        })
    }

    /// Follows every symlink but one in the last place.
    pub fn resolve_parent(&self, path: &Path) -> Result<PathBuf> {
        match path.parent().zip(path.file_name()) {
            Some((parent, name)) => Ok(self.resolve(parent)?.join(name)),
            None => self.resolve(path),
        }
    }

    /// Where we can read what `path` leads to in the lab, if anything. It may be the real file.
    pub fn source(&self, path: &Path) -> Result<Option<PathBuf>> {
        let path = self.resolve(path)?;
        self.files().source(&path)
    }

    /// A path that only a mount or a link of ours fills, if the copy has left anything out.
    pub fn uncopied(&self) -> Option<PathBuf> {
        self.files().uncopied()
    }

    /// Puts `seed` where `path` leads. Seeds go in before the host starts.
    pub fn seed(&mut self, path: &Path, seed: &Seed) -> Result<()> {
        self.replace(&self.resolve(path)?, seed)
    }

    /// As [`Self::seed`], but if `path` is a symlink, the link itself is replaced.
    pub fn replace(&mut self, path: &Path, seed: &Seed) -> Result<()> {
        let path = self.resolve_parent(path)?;
        self.files()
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

    /// Takes over what steps have left in `base`, a lab from the same factory and site.
    pub fn inherit(&mut self, base: &Self) -> Result<()> {
        let _span = tracing::info_span!("inherit lab").entered();
        self.files().inherit(&base.files()).context("cannot copy what `setup` left")
    }

    /// The lab's files, as the running `child` sees them. 0 is for between commands, in a copy lab.
    pub fn view(&self, child: u32) -> Result<View> {
        let is_sealed = self.has(Capability::RealPaths);
        let is_mounted =
            self.design.confinement == Confinement::Namespaces && self.files().is_partial();
        if !is_sealed && (child == 0 || !is_mounted) {
            return Ok(View::open(&self.folder, &self.folder, None)?);
        }
        let root = PathBuf::from(format!("/proc/{child}/root"));
        let mounts =
            File::open(format!("/proc/{child}/ns/mnt")).context("cannot look into the lab")?;
        let base = if is_sealed { Path::new("/") } else { &self.folder };
        // We write through the view, so it must never turn out to be the real root.
        let is_real = is_sealed && paths::rebase(&self.temp_folder(), &root).exists();
        ensure!(!is_real, "cannot look into the lab: its first process is not inside it");
        Ok(View::open(&paths::rebase(base, &root), base, Some(mounts))?)
    }
}
