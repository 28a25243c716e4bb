//! The sealed lab: bubblewrap, with the real paths under throwaway layers.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use guardproof_io::paths;

use super::Backend;
use super::layers::Layers;
use crate::keeper::{Command, Keeper, children_of};
use crate::repository::Repository;
use crate::seed::Seed;
use crate::site::{Needs, Site};
use crate::view::View;

/// Temp and socket folders, which start empty.
const FRESH: [&str; 3] = ["/tmp", "/var/tmp", "/run"];

/// Root keeps what a host's own sandbox needs. With more, a remount would reach the real files.
const ROOT_CAPABILITIES: [&str; 8] =
    ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "SETUID", "SETGID", "SETFCAP", "KILL"];

/// For root, bubblewrap covers parts of /proc, and the kernel then refuses the mount that a nested
/// sandbox needs. An uncovered one, buried under the lab's own /tmp, lets it through.
const UNCOVERED_PROC: &str = "--ro-bind /proc/sys /proc/sys --tmpfs /tmp --bind /proc /tmp/p";

pub(crate) struct SealedBackend {
    bubblewrap: PathBuf,
    in_user_namespace: bool,
    layers: Layers,
    shared: PathBuf,
}

impl SealedBackend {
    pub fn new(
        keeper: &Keeper,
        folder: PathBuf,
        shared: &Path,
        real: &Site,
        needs: &Needs,
    ) -> Result<Self> {
        let bubblewrap =
            which::which("bwrap").ok().context("bubblewrap (bwrap) is not installed")?;
        let in_user_namespace = keeper.leave_network()?;
        let fresh: Vec<_> =
            FRESH.iter().filter_map(|folder| Path::new(folder).canonicalize().ok()).collect();
        let existing = |paths: &[PathBuf]| -> Vec<_> {
            paths.iter().flat_map(|path| path.canonicalize()).collect()
        };

        let mut writable = vec![real.home.clone(), real.workspace.clone()];
        if let Some(repository) = Repository::around(&real.workspace) {
            // The whole work tree is one layer, since git stops looking for `.git` at a mount.
            writable = vec![real.home.clone(), repository.top, repository.common_dir];
            writable.extend(fresh.contains(&writable[1]).then(|| real.workspace.clone()));
        }
        writable.extend(existing(&needs.writable));

        let mut layers = Layers::new(folder)?;
        layers.share(shared);
        for folder in &fresh {
            layers.empty(folder)?;
        }
        // A workspace or a program in a temp folder keeps its surroundings, read-only as elsewhere.
        for path in writable.iter().chain(&needs.programs).chain(&existing(&needs.programs)) {
            let is_in_fresh = |path: &&Path| {
                path.parent().is_some_and(|parent| fresh.iter().any(|it| it == parent))
            };
            if let Some(top) = path.ancestors().find(is_in_fresh) {
                layers.show(top)?;
            }
        }
        for folder in
            writable.iter().filter(|folder| !fresh.contains(folder) || **folder == real.workspace)
        {
            layers.overlay(folder)?;
        }
        for path in existing(&needs.hidden) {
            if path.is_dir() { layers.empty(&path) } else { layers.seed(&path, &Seed::Absent) }?;
        }
        Ok(Self { bubblewrap, in_user_namespace, layers, shared: shared.to_owned() })
    }

    fn identity(&self) -> String {
        match (rustix::process::geteuid().is_root(), self.in_user_namespace) {
            (false, _) => "--unshare-user".into(),
            (true, true) => "--unshare-user --cap-drop ALL --cap-add CAP_SETFCAP".into(),
            (true, false) => format!(
                "--cap-drop ALL --cap-add CAP_{}",
                ROOT_CAPABILITIES.join(" --cap-add CAP_")
            ),
        }
    }
}

impl Backend for SealedBackend {
    fn inside(&self, real: &Path) -> PathBuf {
        real.to_owned()
    }

    fn seed(&mut self, path: &Path, seed: &Seed) -> Result<()> {
        let is_kernel_made =
            ["/proc", "/sys", "/dev"].iter().any(|folder| path.starts_with(folder));
        ensure!(!is_kernel_made, "the kernel makes the files there");
        self.layers.seed(path, seed)
    }

    fn backing(&self, path: &Path) -> Option<PathBuf> {
        self.layers.behind(path)
    }

    fn enclose(&self, command: Command) -> Result<Command> {
        let words = |text: &str| text.split_whitespace().map(String::from).collect::<Vec<_>>();
        let kernel = if rustix::process::geteuid().is_root() { UNCOVERED_PROC } else { "" };
        let mut args = words(&self.identity());
        args.extend(words("--unshare-pid --unshare-ipc --die-with-parent --new-session"));
        args.extend(self.layers.arguments(words(&format!("--dev /dev --proc /proc {kernel}")))?);
        args.extend(["--chdir".into(), command.cwd.display().to_string(), "--".into()]);
        args.push(command.program.display().to_string());
        args.extend(command.args);
        // Process 1 shows the environment that it started with, so bubblewrap gets the host's own.
        Ok(Command { program: self.bubblewrap.clone(), args, env: command.env, cwd: "/".into() })
    }

    fn enclose_step(&self, command: Command) -> Result<Command> {
        let text = |path: &Path| path.display().to_string();
        let mut args = ["--dev-bind", "/", "/"].map(String::from).to_vec();
        for (real, ours) in self.written() {
            let work = ours.with_extension("work");
            args.extend(["--overlay-src".into(), text(&real), "--overlay".into()]);
            args.extend([&ours, &work, &real].map(|path| text(path)));
        }
        args.extend(["--chdir".into(), text(&command.cwd), "--".into(), text(&command.program)]);
        args.extend(command.args);
        Ok(Command { program: self.bubblewrap.clone(), args, ..command })
    }

    fn written(&self) -> BTreeMap<PathBuf, PathBuf> {
        self.layers.overlays()
    }

    fn view(&self, child: u32) -> Result<View> {
        let first = children_of(child).pop().context("it has ended")?;
        let root = PathBuf::from(format!("/proc/{first}/root"));
        // We write through the view, so it must never turn out to be the real root.
        let is_lab = paths::rebase(&self.shared, &root).exists()
            && !paths::rebase(self.layers.folder(), &root).exists();
        ensure!(is_lab, "its first process is not inside it");
        Ok(View::open(&root, Path::new("/"), Some(File::open(format!("/proc/{first}/ns/mnt"))?))?)
    }
}
