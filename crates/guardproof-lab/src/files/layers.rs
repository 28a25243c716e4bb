//! A lab's mounts. Every writable one is backed by a folder of ours, where seeds go.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use guardproof_io::paths;

use super::upper::{self, make_folder_like};
use crate::os;
use crate::restriction::Mount;
use crate::seed::Seed;

pub(super) struct Layers {
    folder: PathBuf,
    /// In path order, which mounts a parent before its children.
    by_path: BTreeMap<PathBuf, Mount>,
    /// The temp and socket folders that start empty.
    fresh: Vec<PathBuf>,
    mount_points: Vec<PathBuf>,
    made: usize,
}

impl Layers {
    pub fn new(lab: &Path) -> Result<Self> {
        let mount_points = os::mount_points().context("cannot list the mounts")?;
        let folder = lab.join("layers");
        Ok(Self { folder, by_path: BTreeMap::new(), fresh: Vec::new(), mount_points, made: 0 })
    }

    /// The user's steps get the machine's temp and socket folders, unless `with_fresh`.
    pub fn mounts(&self, with_fresh: bool) -> Vec<(PathBuf, Mount)> {
        let all = self.by_path.clone().into_iter();
        all.filter(|(real, it)| with_fresh || *it != Mount::ReadOnly && !self.is_fresh(real))
            .collect()
    }

    pub fn is_fresh(&self, real: &Path) -> bool {
        self.fresh.iter().any(|fresh| fresh == real)
    }

    pub fn has_mounts_below(&self, real: &Path) -> bool {
        self.mount_points.iter().any(|point| point != real && point.starts_with(real))
    }

    pub fn bind(&mut self, ours: &Path, real: &Path) {
        self.by_path.insert(real.into(), Mount::Bind(ours.into()));
    }

    pub fn empty(&mut self, real: &Path) -> Result<PathBuf> {
        let backing = self.make_backing(real)?;
        self.by_path.insert(real.into(), Mount::Replace(backing.clone()));
        Ok(backing)
    }

    /// Empties `folders`. Each of `shown` that lies in one keeps its surroundings, read-only as elsewhere.
    pub fn refresh(&mut self, folders: Vec<PathBuf>, shown: &[PathBuf]) -> Result<()> {
        folders.iter().try_for_each(|folder| self.empty(folder).map(drop))?;
        self.fresh = folders;
        for path in shown {
            let is_top = |path: &&Path| path.parent().is_some_and(|it| self.is_fresh(it));
            let Some(top) = path.ancestors().find(is_top) else { continue };
            if let Ok(target) = top.read_link() {
                self.seed(top, &Seed::Link(target))?;
            } else if top.is_file() {
                self.seed(top, &Seed::CopyOf(top.into()))?;
            } else if self.has_mounts_below(top) {
                self.overlay(top)?;
            } else if top.is_dir() {
                self.by_path.entry(top.into()).or_insert(Mount::ReadOnly);
            }
        }
        Ok(())
    }

    pub fn overlay(&mut self, real: &Path) -> Result<()> {
        ensure!(real.parent().is_some(), "the root folder cannot be put under a throwaway layer");
        if !self.is_fresh(real) && self.by_path.get(real).is_some_and(|it| *it != Mount::ReadOnly) {
            return Ok(());
        }
        self.fresh.retain(|fresh| fresh != real);
        if !self.has_mounts_below(real) {
            let backing = self.make_backing(real)?;
            self.by_path.insert(real.into(), Mount::Overlay(backing));
            return Ok(());
        }
        // The kernel refuses such an overlay, or shows the mounts empty. So go one level down.
        let backing = self.empty(real)?;
        for entry in fs::read_dir(real)? {
            let (entry, path) = entry.map(|it| (it.file_name(), it.path()))?;
            // The folder's own listing would give the kind of what lies below a mount.
            let Ok(kind) = path.symlink_metadata().map(|it| it.file_type()) else { continue };
            let place = backing.join(entry);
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

    /// Sees to it that what a step writes in `folder` goes to a folder of ours.
    pub fn protect(&mut self, folder: &Path) -> Result<()> {
        let is_covered = self.covering(folder).is_some_and(|(root, ..)| !self.is_fresh(&root));
        if is_covered { Ok(()) } else { self.overlay(folder) }
    }

    /// Takes over what was written to the layers of `base`.
    pub fn inherit(&mut self, base: &Self, labs: [&Path; 2]) -> Result<()> {
        for (real, mount) in base.mounts(false) {
            let (Mount::Overlay(theirs) | Mount::Replace(theirs)) = &mount else { continue };
            // It may be a folder that only the other lab hides.
            if matches!(mount, Mount::Overlay(_)) || self.has_mounts_below(&real) {
                self.overlay(&real)?;
            }
            if let Some(Mount::Overlay(ours) | Mount::Replace(ours)) = self.by_path.get(&real) {
                upper::duplicate(theirs, ours, labs)?;
            }
        }
        Ok(())
    }

    fn make_backing(&mut self, real: &Path) -> Result<PathBuf> {
        self.made += 1;
        let backing = self.folder.join(self.made.to_string());
        fs::create_dir_all(&self.folder)?;
        make_folder_like(&backing, real)?;
        Ok(backing)
    }

    /// The deepest layer over `folder`, if we can write to it: its path, our folder behind it, and
    /// whether the real one shows through.
    fn covering(&self, folder: &Path) -> Option<(PathBuf, PathBuf, bool)> {
        match folder.ancestors().find_map(|above| self.by_path.get_key_value(above))? {
            (root, Mount::Bind(ours) | Mount::Replace(ours)) => {
                Some((root.clone(), ours.clone(), false))
            }
            (root, Mount::Overlay(ours)) => Some((root.clone(), ours.clone(), true)),
            (_, Mount::ReadOnly) => None,
        }
    }

    /// Our side of `path`, which holds whatever is written to it in the lab.
    pub fn backing(&self, path: &Path) -> Option<PathBuf> {
        let (root, backing, _) = self.covering(path)?;
        Some(paths::clean(&backing.join(path.strip_prefix(root).ok()?)))
    }

    /// The file, ours or the real one, that the lab shows at `path`.
    pub fn source(&self, path: &Path) -> Option<PathBuf> {
        let is_on_the_way = self.by_path.keys().any(|point| point.starts_with(path));
        let Some((_, top, is_overlay)) = self.covering(path).filter(|_| !is_on_the_way) else {
            return Some(path.into());
        };
        let ours = self.backing(path)?;
        let is_hidden = ours.ancestors().take_while(|above| *above != top).any(upper::hides_real);
        Some(if is_overlay && !is_hidden && !ours.is_dir() { path.into() } else { ours })
    }

    pub fn seed(&mut self, path: &Path, seed: &Seed) -> Result<()> {
        let folder = path.parent().context("it is the root folder")?;
        if self.covering(folder).is_none() {
            let below_root = || folder.ancestors().filter(|above| above.parent().is_some());
            match (below_root().find(|above| above.is_dir()), below_root().last()) {
                (Some(existing), _) => self.overlay(existing)?,
                (None, Some(missing_top)) => drop(self.empty(missing_top)?),
                (None, None) => bail!("it lies directly in the root folder"),
            }
        }
        let (mut real, mut place, is_overlay) =
            self.covering(folder).context("no layer covers it")?;
        for name in folder.strip_prefix(&real)?.iter().collect::<Vec<_>>() {
            real.push(name);
            place.push(name);
            if !place.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                make_folder_like(&place, &real)?;
            }
        }
        place.push(path.file_name().context("it has no name")?);
        seed.write_to(&place)?;
        if *seed == Seed::Absent && is_overlay && path.symlink_metadata().is_ok() {
            os::make_whiteout(&place)?;
        }
        Ok(())
    }
}
