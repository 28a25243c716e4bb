//! A lab's files, and the restriction under which a command sees them.

mod bulk;
mod copy;
mod layers;
mod links;
mod upper;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::capability::{Confinement, LabDesign, LabKind};
use crate::repository::Repository;
use crate::restriction::{MountPlan, Restriction};
use crate::seed::Seed;
use crate::site::{Needs, Site};
use copy::{Deferral, Replica};
use layers::Layers;

pub(crate) struct LabFiles {
    folder: PathBuf,
    real: Site,
    confinement: Confinement,
    /// Only a lab with namespaces mounts them.
    layers: Layers,
    /// `None` in the sealed lab.
    copy: Option<Replica>,
    /// What a step must not really write to. It is looked for when the first one runs.
    protected: Option<Vec<PathBuf>>,
}

impl LabFiles {
    /// `shared` is the part of `folder` that the sealed lab shows.
    pub async fn new(
        design: LabDesign,
        [folder, shared]: [&Path; 2],
        real: &Site,
        needs: &Needs,
    ) -> Result<Self> {
        let LabDesign { kind, confinement } = design;
        let layers = Layers::new(folder)?;
        let deferral = match confinement {
            _ if needs.free_wrapper => Deferral::Never,
            Confinement::None => Deferral::Never,
            Confinement::Namespaces if !layers.has_mounts_below(&real.workspace) => {
                Deferral::Overlay
            }
            _ => Deferral::Link,
        };
        let copy = match kind {
            LabKind::Copy => Some(Replica::new(folder, real, needs, deferral).await?),
            LabKind::Sealed => None,
        };
        let (folder, real) = (folder.into(), real.clone());
        let mut files = Self { folder, real, confinement, layers, copy, protected: None };
        if confinement == Confinement::Namespaces {
            files.lay_out(shared, needs)?;
        }
        Ok(files)
    }

    fn lay_out(&mut self, shared: &Path, needs: &Needs) -> Result<()> {
        let (layers, Site { workspace, home, .. }) = (&mut self.layers, &self.real);
        let existing = |paths: &[PathBuf]| -> Vec<_> {
            paths.iter().flat_map(|path| path.canonicalize()).collect()
        };
        let mut project = vec![home.clone(), workspace.clone()];
        if let Some(repository) = Repository::containing(workspace) {
            // The whole work tree is one layer, since git stops looking for `.git` at a mount.
            project = vec![home.clone(), repository.top, repository.common_dir];
        }
        let mut writable = existing(&needs.writable);
        let shown = [&project, &writable, &needs.programs, &existing(&needs.programs)];
        let shown: Vec<_> = shown.into_iter().flatten().chain([workspace]).cloned().collect();
        if let Some(copy) = &self.copy {
            layers.refresh(existing(&["/tmp".into()]), &shown)?;
            layers.bind(&self.folder, &self.folder);
            if workspace.is_dir() {
                layers.bind(&copy.inside(workspace), workspace);
            }
            writable.retain(|folder| !self.folder.starts_with(folder));
        } else {
            layers.refresh(existing(&["/tmp", "/var/tmp", "/run"].map(Into::into)), &shown)?;
            layers.bind(shared, shared);
            for folder in project {
                if !layers.is_fresh(&folder) {
                    layers.overlay(&folder)?;
                }
            }
            layers.protect(workspace)?;
        }
        for folder in writable.iter().filter(|folder| folder.is_dir()) {
            if !layers.is_fresh(folder) {
                layers.protect(folder)?;
            }
        }
        for path in existing(&needs.hidden).iter().filter(|_| self.copy.is_none()) {
            if path.is_dir() {
                layers.empty(path).map(drop)
            } else {
                layers.seed(path, &Seed::Absent)
            }?;
        }
        Ok(())
    }

    /// Where a real path is in the lab.
    pub fn inside(&self, real: &Path) -> PathBuf {
        self.copy.as_ref().map_or_else(|| real.into(), |copy| copy.inside(real))
    }

    pub fn is_copied(&self, real: &Path) -> bool {
        self.copy.as_ref().is_some_and(|copy| copy.holds(real))
    }

    /// Whether real files stand in for a part of the copy.
    pub fn is_partial(&self) -> bool {
        self.copy.as_ref().is_some_and(Replica::is_partial)
    }

    pub fn uncopied(&self) -> Option<PathBuf> {
        self.copy.as_ref()?.uncopied()
    }

    /// The file that the lab shows at `path`, which holds no symlink before its last part.
    pub fn source(&mut self, path: &Path) -> Result<Option<PathBuf>> {
        let source = match &mut self.copy {
            Some(copy) => {
                copy.real_path(path).iter().try_for_each(|real| copy.fetch(real))?;
                Some(path.into())
            }
            None => self.layers.source(path),
        };
        let is_removed = |it: &Path| it.starts_with(&self.folder) && upper::is_whiteout(it);
        Ok(source.filter(|source| source.symlink_metadata().is_ok() && !is_removed(source)))
    }

    /// Puts `seed` at a path of the lab that holds no symlink.
    pub fn seed(&mut self, path: &Path, seed: &Seed) -> Result<()> {
        let is_kernel_made = links::KERNEL_FOLDERS.iter().any(|folder| path.starts_with(folder));
        ensure!(!is_kernel_made, "the kernel makes the files there");
        match &mut self.copy {
            Some(copy) => copy.seed(path, seed),
            None => self.layers.seed(path, seed),
        }
    }

    /// Where we find what is written to a seeded path of the lab.
    pub fn backing(&self, path: &Path) -> Option<PathBuf> {
        if self.copy.is_some() { Some(path.into()) } else { self.layers.backing(path) }
    }

    /// Has the real path of a copied file lead to its copy too. Returns whether that can be done.
    pub fn redirect(&mut self, real: &Path) -> bool {
        let is_possible = self.confinement == Confinement::Namespaces && real.is_file();
        if is_possible && !real.starts_with(&self.real.workspace) {
            self.layers.bind(&self.inside(real), real);
        }
        is_possible
    }

    pub fn inherit(&mut self, base: &Self) -> Result<()> {
        if let (Some(ours), Some(theirs)) = (&mut self.copy, &base.copy) {
            ours.inherit(theirs)?;
        }
        self.layers.inherit(&base.layers, [&base.folder, &self.folder])
    }

    /// For what is under test: it can write only to the lab.
    pub fn target_restriction(&self) -> Option<Restriction> {
        match self.confinement {
            Confinement::Namespaces => Some(self.mounts(self.copy.is_none(), true)),
            Confinement::Landlock => {
                Some(Restriction::Landlock(vec![self.folder.clone(), "/dev".into()]))
            }
            Confinement::None => None,
        }
    }

    /// For a step of the suite: it can also write to what it cannot reach through the lab's folders.
    pub fn step_restriction(&mut self) -> Result<Option<Restriction>> {
        if self.confinement == Confinement::None {
            return Ok(None);
        }
        let protected = self.protected.get_or_insert_with(|| links::reachable_from(&self.real));
        if self.confinement == Confinement::Landlock {
            let others = links::all_but(protected, Path::new("/"));
            return Ok(Some(Restriction::Landlock([others, vec![self.folder.clone()]].concat())));
        }
        let mut is_read_only = false;
        for path in protected {
            match path.ancestors().find(|above| above.is_dir()) {
                Some(folder)
                    if !self.folder.starts_with(folder) && !self.layers.is_fresh(folder) =>
                {
                    self.layers.protect(folder)?;
                }
                // No layer can go over such a folder.
                _ => is_read_only = true,
            }
        }
        Ok(Some(self.mounts(false, is_read_only)))
    }

    fn mounts(&self, is_sealed: bool, is_read_only: bool) -> Restriction {
        let partial_copy = self.copy.as_ref().and_then(Replica::overlay);
        let mounts = self.layers.mounts(is_read_only);
        Restriction::Mounts(MountPlan { is_sealed, is_read_only, partial_copy, mounts })
    }
}
