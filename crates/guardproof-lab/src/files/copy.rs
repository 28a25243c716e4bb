//! The copy lab's files. Each copied path keeps its place below a new root, so relative links,
//! parent folders and worktrees stand to each other as they really do.

use std::collections::{BTreeSet, VecDeque};
use std::fs::{self, FileType, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use guardproof_io::paths;
use rustix::fs::{Access, access};
use walkdir::WalkDir;

use super::bulk::Bulk;
use super::upper;
use crate::os;
use crate::repository::Repository;
use crate::seed::Seed;
use crate::site::{Needs, Site};

/// What the lab shows in place of the bulk that it has not copied.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Deferral {
    /// The real workspace shows through the copy, which is mounted on top of it.
    Overlay,
    /// A link to the real thing, which nothing in the lab can write to.
    Link,
    /// All is copied at once.
    Never,
}

#[derive(Clone)]
pub(super) struct Replica {
    folder: PathBuf,
    workspace: PathBuf,
    /// The real folders and files that are copied.
    trees: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    /// Real paths that are still to be copied.
    queue: VecDeque<PathBuf>,
    deferral: Deferral,
    bulk: Option<Bulk>,
    deferred: BTreeSet<PathBuf>,
    is_partial: bool,
    /// The workspace's, and those that `.git` files point to.
    repositories: Vec<Repository>,
}

impl Replica {
    pub async fn new(lab: &Path, real: &Site, needs: &Needs, deferral: Deferral) -> Result<Self> {
        let mut copy = Self {
            folder: lab.into(),
            workspace: real.workspace.clone(),
            trees: Vec::new(),
            hidden: [&needs.hidden[..], &[lab.into()]].concat(),
            queue: VecDeque::new(),
            deferral,
            bulk: (deferral != Deferral::Never).then(|| Bulk::of(&real.workspace)),
            deferred: BTreeSet::new(),
            is_partial: false,
            repositories: Vec::new(),
        };
        for folder in [&real.home, &real.workspace] {
            fs::create_dir_all(copy.inside(folder))?;
        }
        copy.add_tree(&real.workspace);
        copy.add_repository(&real.workspace);
        while copy.copy_next()? {
            // A large tree must not hold up Ctrl-C, or the other labs.
            tokio::task::coop::consume_budget().await;
        }
        // Config is often linked in from elsewhere, and a copy of the link would lose its guards.
        for config in needs.config.iter().filter(|config| config.exists()) {
            for entry in WalkDir::new(config).follow_links(true).into_iter().flatten() {
                copy.fetch(entry.path())?;
                copy.copy_entry(entry.path(), entry.metadata()?.file_type())?;
            }
        }
        for repository in copy.repositories.clone() {
            copy.repoint(&repository)?;
        }
        for hidden in copy.hidden.clone().iter().filter(|hidden| hidden.exists()) {
            if copy.is_partial && hidden.starts_with(&real.workspace) {
                copy.seed(&copy.inside(hidden), &Seed::Absent)?;
            }
        }
        let tops = copy.trees.iter().chain([&real.home]).chain(&needs.config);
        for above in tops
            .flat_map(|top| top.ancestors())
            .filter(|above| above.is_dir() && is_own_folder(&copy.inside(above)))
        {
            copy_access(&copy.inside(above), above)?;
        }
        Ok(copy)
    }

    pub fn inside(&self, real: &Path) -> PathBuf {
        paths::rebase(real, &self.folder.join("r"))
    }

    /// The real path that a path of the copy stands for.
    pub fn real_path(&self, path: &Path) -> Option<PathBuf> {
        Some(Path::new("/").join(path.strip_prefix(self.folder.join("r")).ok()?))
    }

    pub fn holds(&self, real: &Path) -> bool {
        self.trees.iter().any(|tree| real.starts_with(tree))
    }

    /// Something that has not been copied, by its path in the lab.
    pub fn uncopied(&self) -> Option<PathBuf> {
        self.deferred.first().map(|real| self.inside(real))
    }

    /// Whether it has ever left something out.
    pub fn is_partial(&self) -> bool {
        self.is_partial
    }

    /// The real workspace and its copy, if that must be mounted on top of it.
    pub fn overlay(&self) -> Option<(PathBuf, PathBuf)> {
        (self.is_partial && self.deferral == Deferral::Overlay)
            .then(|| (self.workspace.clone(), self.inside(&self.workspace)))
    }

    fn shows_through(&self, real: &Path) -> bool {
        self.overlay().is_some() && real.starts_with(&self.workspace)
    }

    fn add_tree(&mut self, real: &Path) {
        if !self.holds(real) {
            self.trees.push(real.into());
            self.queue.push_back(real.into());
        }
    }

    fn add_repository(&mut self, folder: &Path) {
        if let Some(repository) = Repository::containing(folder) {
            self.add_tree(&repository.common_dir);
            self.repositories.push(repository);
        }
    }

    /// Returns whether there was anything left to copy.
    fn copy_next(&mut self) -> Result<bool> {
        let Some(real) = self.queue.pop_front() else { return Ok(false) };
        let is_linked_to = self.trees.contains(&real)
            && !self.repositories.iter().any(|repository| repository.common_dir == real);
        if self.bulk.as_mut().is_some_and(|bulk| bulk.holds(&real, is_linked_to)) {
            self.defer(real)?;
        } else {
            let children = self.copy_level(&real)?;
            self.queue.extend(children);
        }
        Ok(true)
    }

    /// Copies a file, or makes a folder and returns what it holds.
    fn copy_level(&mut self, real: &Path) -> Result<Vec<PathBuf>> {
        // What we may not read, the host could not read either.
        let Ok(found) = real.symlink_metadata() else { return Ok(Vec::new()) };
        self.copy_entry(real, found.file_type())?;
        if let (true, Some(top)) = (found.is_file() && real.ends_with(".git"), real.parent()) {
            self.add_repository(top);
        }
        let entries = found.is_dir().then(|| fs::read_dir(real).ok()).flatten();
        let children = entries.into_iter().flatten().flatten().map(|entry| entry.path());
        Ok(children.filter(|child| !self.hidden.contains(child)).collect())
    }

    fn copy_entry(&mut self, real: &Path, kind: FileType) -> Result<()> {
        if self
            .hidden
            .iter()
            .any(|hidden| real.starts_with(hidden) && !self.workspace.starts_with(hidden))
        {
            return Ok(());
        }
        let place = self.inside(real);
        self.make_own_folders(if kind.is_dir() {
            &place
        } else {
            place.parent().unwrap_or(&place)
        })?;
        let copied = match kind {
            kind if kind.is_dir() => copy_access(&place, real),
            kind if kind.is_symlink() => Seed::Link(self.link_target(real)?).write_to(&place),
            kind if kind.is_file() => Seed::CopyOf(real.to_owned()).write_to(&place),
            _ => Ok(()),
        };
        match copied {
            Err(it) if matches!(it.kind(), ErrorKind::PermissionDenied | ErrorKind::NotFound) => {
                Ok(())
            }
            other => other.with_context(|| format!("cannot copy {}", real.display())),
        }
    }

    fn defer(&mut self, real: PathBuf) -> Result<()> {
        self.is_partial = true;
        let place = self.inside(&real);
        if !self.shows_through(&real) && place.symlink_metadata().is_err() {
            self.make_own_folders(place.parent().unwrap_or(&place))?;
            Seed::Link(real.clone()).write_to(&place)?;
        }
        self.deferred.insert(real);
        Ok(())
    }

    /// Copies what was deferred on the way to `real`, a level at a time.
    pub fn fetch(&mut self, real: &Path) -> Result<()> {
        for above in real.ancestors().collect::<Vec<_>>().into_iter().rev() {
            let place = self.inside(above);
            // A step may have changed it since.
            let is_changed = || match self.shows_through(above) {
                true => upper::hides_real(&place),
                false => !place.is_dir() && !place.read_link().is_ok_and(|it| it == above),
            };
            if self.deferred.contains(above) && !is_changed() {
                self.copy_level(above)?.into_iter().try_for_each(|child| self.defer(child))?;
                while self.copy_next()? {}
            }
            self.deferred.remove(above);
        }
        Ok(())
    }

    pub fn seed(&mut self, path: &Path, seed: &Seed) -> Result<()> {
        ensure!(
            path.starts_with(&self.folder),
            "a link leads out of the copy lab; this needs the sealed lab"
        );
        let real = self.real_path(path);
        real.iter().try_for_each(|real| self.fetch(real.parent().unwrap_or(real)))?;
        self.deferred.retain(|deferred| Some(deferred) != real.as_ref());
        self.make_own_folders(path.parent().unwrap_or(path))?;
        seed.write_to(path)?;
        let shows = |real: PathBuf| self.shows_through(&real) && real.symlink_metadata().is_ok();
        if *seed == Seed::Absent && real.is_some_and(shows) {
            os::make_whiteout(path)?;
        }
        Ok(())
    }

    /// Becomes a duplicate of `base`.
    pub fn inherit(&mut self, base: &Self) -> Result<()> {
        let root = Path::new("/");
        upper::duplicate(&base.inside(root), &self.inside(root), [&base.folder, &self.folder])?;
        *self = Self { folder: self.folder.clone(), ..base.clone() };
        self.repositories.clone().iter().try_for_each(|repository| self.repoint(repository))
    }

    /// Makes `place` a folder of the lab's own: a link on the way could lead to real files.
    fn make_own_folders(&self, place: &Path) -> std::io::Result<()> {
        let on_the_way: Vec<_> =
            place.ancestors().take_while(|folder| *folder != self.folder).collect();
        for folder in on_the_way.into_iter().rev() {
            match folder.symlink_metadata() {
                Ok(found) if found.is_dir() => continue,
                Ok(found) if found.is_symlink() => fs::remove_file(folder)?,
                _ => {}
            }
            upper::make_folder_like(folder, Path::new(""))?;
        }
        Ok(())
    }

    /// Where the copy of `link` leads: never to a real file that can be written.
    fn link_target(&mut self, link: &Path) -> Result<PathBuf> {
        let written = link.read_link()?;
        let Ok(target) = paths::resolve(link) else { return Ok(written) };
        let next = paths::clean(&link.parent().unwrap_or(link).join(&written));
        if self.holds(&target) && written.is_relative() && self.holds(&next) {
            return Ok(written);
        }
        let is_device = target.exists() && !target.is_file() && !target.is_dir();
        if is_device || target.is_file() && access(&target, Access::WRITE_OK).is_err() {
            return Ok(target);
        }
        // A folder above the workspace may be the whole disk. The link shows the lab's part of it.
        let is_above = self.trees.iter().any(|tree| tree.starts_with(&target));
        if !is_above && target.exists() {
            self.add_tree(&target);
        }
        Ok(self.inside(&target))
    }

    /// A worktree's pointers are absolute, and would lead git to the real repository.
    fn repoint(&mut self, repository: &Repository) -> Result<()> {
        let dot_git = self.inside(&repository.top.join(".git"));
        let git_dir = self.inside(&repository.git_dir);
        let mut point = |file: &Path, text: String| self.seed(file, &Seed::text(text + "\n"));
        if dot_git != git_dir {
            point(&dot_git, format!("gitdir: {}", git_dir.display()))?;
        }
        if repository.git_dir != repository.common_dir {
            let common = paths::relative(&repository.common_dir, &repository.git_dir);
            point(&git_dir.join("gitdir"), dot_git.display().to_string())?;
            point(&git_dir.join("commondir"), common.display().to_string())?;
        }
        Ok(())
    }
}

/// Whether no link leads to it, which might be to a real folder.
fn is_own_folder(place: &Path) -> bool {
    place.is_dir() && place.canonicalize().is_ok_and(|found| found == place)
}

/// Other users get no further into a copied folder than into the real one, and never write to it.
fn copy_access(place: &Path, real: &Path) -> std::io::Result<()> {
    let mode = real.metadata().map_or(0, |found| found.permissions().mode());
    fs::set_permissions(
        place,
        Permissions::from_mode(0o700 | if mode & 0o001 == 0 { 0 } else { mode & 0o055 }),
    )
}
