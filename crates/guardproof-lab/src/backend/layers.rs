//! The sealed lab's mounts. Every writable one is backed by a folder of ours, where seeds go.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rustix::fs::{CWD, FileType, Mode, mknodat};

use crate::seed::Seed;

enum Layer {
    /// Our folder itself, which we can still reach while the lab runs.
    Shared,
    /// Our folder in place of the real one. As an overlay too: from a bind mount, Codex works out
    /// the folder's second path and tries to cover that.
    Replaced(PathBuf),
    /// Our folder on top of the real one.
    Overlay(PathBuf),
    /// The real folder, read-only. As an overlay, so that its sockets lead nowhere.
    Shown,
}

pub(super) struct Layers {
    folder: PathBuf,
    /// In path order, which mounts a parent before its children.
    by_path: BTreeMap<PathBuf, Layer>,
    mount_points: Vec<PathBuf>,
    made: usize,
}

impl Layers {
    pub fn new(lab: PathBuf) -> Result<Self> {
        let folder = lab.join("layers");
        fs::create_dir_all(folder.join("nothing"))?;
        let table = fs::read("/proc/self/mountinfo").context("cannot list the mounts")?;
        let mount_points = (String::from_utf8_lossy(&table).lines())
            .filter_map(|line| line.split(' ').nth(4))
            .map(|escaped| {
                escaped.replace(r"\040", " ").replace(r"\011", "\t").replace(r"\134", r"\").into()
            })
            .collect();
        Ok(Self { folder, by_path: BTreeMap::new(), mount_points, made: 0 })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn share(&mut self, ours: &Path) {
        self.by_path.insert(ours.to_owned(), Layer::Shared);
    }

    pub fn empty(&mut self, real: &Path) -> Result<()> {
        let backing = self.backing(real)?;
        self.by_path.insert(real.to_owned(), Layer::Replaced(backing));
        Ok(())
    }

    pub fn show(&mut self, real: &Path) -> Result<()> {
        match real.symlink_metadata() {
            Ok(found) if found.is_symlink() => self.seed(real, &Seed::Link(real.read_link()?)),
            Ok(found) if found.is_file() => self.seed(real, &Seed::CopyOf(real.to_owned())),
            Ok(found) if found.is_dir() && self.has_mounts_below(real) => self.overlay(real),
            Ok(found) if found.is_dir() => {
                self.by_path.entry(real.to_owned()).or_insert(Layer::Shown);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    pub fn overlay(&mut self, real: &Path) -> Result<()> {
        if real.parent().is_none() {
            bail!("the root folder cannot be put under a throwaway layer");
        } else if matches!(self.by_path.get(real), Some(Layer::Overlay(_))) {
            return Ok(());
        }
        let backing = self.backing(real)?;
        if !self.has_mounts_below(real) {
            self.by_path.insert(real.to_owned(), Layer::Overlay(backing));
            return Ok(());
        }
        // The kernel refuses such an overlay, or shows the mounts empty. So go one level down.
        self.by_path.insert(real.to_owned(), Layer::Replaced(backing.clone()));
        for entry in fs::read_dir(real)? {
            let entry = entry?;
            let (path, kind, place) =
                (entry.path(), entry.file_type()?, backing.join(entry.file_name()));
            if kind.is_dir() && !self.by_path.contains_key(&path) {
                self.overlay(&path)?;
            } else if kind.is_symlink() {
                Seed::Link(path.read_link()?).write_to(&place)?;
            } else if kind.is_file() && fs::File::open(&path).is_ok() {
                Seed::CopyOf(path).write_to(&place)?;
            }
        }
        Ok(())
    }

    /// Each real folder under a layer, and our folder on top of it.
    pub fn overlays(&self) -> BTreeMap<PathBuf, PathBuf> {
        let overlay = |(real, layer): (&PathBuf, &Layer)| match layer {
            Layer::Overlay(ours) => Some((real.clone(), ours.clone())),
            _ => None,
        };
        self.by_path.iter().filter_map(overlay).collect()
    }

    fn has_mounts_below(&self, real: &Path) -> bool {
        self.mount_points.iter().any(|point| point != real && point.starts_with(real))
    }

    fn backing(&mut self, real: &Path) -> Result<PathBuf> {
        self.made += 1;
        let backing = self.folder.join(self.made.to_string());
        make_folder_like(&backing, real)?;
        fs::create_dir(backing.with_extension("work"))?;
        Ok(backing)
    }

    /// The deepest layer over `folder`, if we can write to it: its path, and our folder behind it.
    fn covering(&self, folder: &Path) -> Option<(PathBuf, PathBuf, bool)> {
        match folder.ancestors().find_map(|above| self.by_path.get_key_value(above))? {
            (root, Layer::Shared) => Some((root.clone(), root.clone(), false)),
            (root, Layer::Replaced(backing)) => Some((root.clone(), backing.clone(), false)),
            (root, Layer::Overlay(backing)) => Some((root.clone(), backing.clone(), true)),
            (_, Layer::Shown) => None,
        }
    }

    /// Our side of `path`, which holds whatever is written to it in the lab.
    pub fn behind(&self, path: &Path) -> Option<PathBuf> {
        let (root, backing, _) = self.covering(path.parent()?)?;
        Some(backing.join(path.strip_prefix(root).ok()?))
    }

    pub fn seed(&mut self, path: &Path, seed: &Seed) -> Result<()> {
        let folder = path.parent().context("it is the root folder")?;
        if self.covering(folder).is_none() {
            let below_root = || folder.ancestors().filter(|above| above.parent().is_some());
            match (below_root().find(|above| above.is_dir()), below_root().last()) {
                (Some(existing), _) => self.overlay(existing)?,
                (None, Some(missing_top)) => self.empty(missing_top)?,
                (None, None) => bail!("it lies directly in the root folder"),
            }
        }
        let (mut real, mut place, is_overlay) =
            self.covering(folder).context("no layer covers it")?;
        for name in folder.strip_prefix(&real)?.iter().collect::<Vec<_>>() {
            real.push(name);
            place.push(name);
            if !place.is_dir() {
                make_folder_like(&place, &real)?;
            }
        }
        place.push(path.file_name().context("it has no name")?);
        seed.write_to(&place)?;
        if *seed == Seed::Absent && is_overlay && path.symlink_metadata().is_ok() {
            // A whiteout: how an overlay records that a file is gone.
            mknodat(CWD, &place, FileType::CharacterDevice, Mode::empty(), 0)?;
        }
        Ok(())
    }

    /// bubblewrap's mount arguments. `kernel` goes between the root and the layers.
    pub fn arguments(&self, kernel: Vec<String>) -> Result<Vec<String>> {
        let text = |path: &Path| path.display().to_string();
        // A folder that is new at the top needs a root that can take a mount point.
        let rebuilds_root = self.by_path.keys().any(|path| !path.exists());
        let mut args = Vec::new();
        if rebuilds_root {
            for entry in fs::read_dir("/")? {
                let path = entry?.path();
                match path.read_link() {
                    Ok(target) => args.extend(["--symlink".into(), text(&target), text(&path)]),
                    Err(_) if path == Path::new("/proc") || path == Path::new("/dev") => {}
                    Err(_) => args.extend(["--ro-bind".into(), text(&path), text(&path)]),
                }
            }
        } else {
            args.extend(["--ro-bind", "/", "/"].map(String::from));
        }
        args.extend(kernel);
        for (real, layer) in &self.by_path {
            let nothing = self.folder.join("nothing");
            let source = |path: &Path| ["--overlay-src".into(), text(path)];
            let on_top =
                |ours: &Path| ["--overlay".into(), text(ours), text(&ours.with_extension("work"))];
            match layer {
                Layer::Shared => args.extend(["--bind".into(), text(real)]),
                Layer::Replaced(ours) => {
                    args.extend(source(&nothing).into_iter().chain(on_top(ours)))
                }
                Layer::Overlay(ours) => args.extend(source(real).into_iter().chain(on_top(ours))),
                Layer::Shown => {
                    args.extend(source(&nothing).into_iter().chain(source(real)));
                    args.push("--ro-overlay".into());
                }
            }
            args.push(text(real));
        }
        if rebuilds_root {
            args.extend(["--remount-ro", "/"].map(String::from));
        }
        Ok(args)
    }
}

/// Our folder's owner and mode become what the lab shows, so they follow the real one's.
fn make_folder_like(place: &Path, real: &Path) -> std::io::Result<()> {
    fs::create_dir(place)?;
    let Ok(original) = real.metadata() else { return Ok(()) };
    if rustix::process::geteuid().is_root() {
        // Inside a user namespace, an owner may have no id that we could give.
        let _ = lchown(place, Some(original.uid()), Some(original.gid()));
    }
    fs::set_permissions(place, Permissions::from_mode(original.mode() | 0o700))
}
