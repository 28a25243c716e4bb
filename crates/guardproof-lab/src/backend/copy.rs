//! The copy lab. Each copied path keeps its place below a new root, so relative links,
//! parent folders and worktrees stand to each other as they really do.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use guardproof_io::paths;
use rustix::fs::{Access, access};
use walkdir::WalkDir;

use super::Backend;
use crate::keeper::Command;
use crate::repository::Repository;
use crate::seed::Seed;
use crate::site::{Needs, Site};
use crate::view::View;

pub(crate) struct CopyBackend {
    folder: PathBuf,
    /// The real folders and files that are copied.
    copied: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    /// What links lead to outside those, until it is copied too.
    linked: Vec<PathBuf>,
}

impl CopyBackend {
    pub async fn new(folder: PathBuf, real: &Site, needs: &Needs) -> Result<Self> {
        let repository = Repository::around(&real.workspace);
        let mut trees = vec![real.workspace.clone()];
        trees.extend(repository.iter().map(|repository| repository.common_dir.clone()));
        let hidden = [&needs.hidden[..], std::slice::from_ref(&folder)].concat();
        let mut lab = Self { folder, copied: trees.clone(), hidden, linked: Vec::new() };

        for folder in [&lab.inside(&real.home), &lab.folder.join("tmp")] {
            fs::create_dir_all(folder)?;
        }
        let mut nested = Vec::new();
        for tree in &trees {
            nested.extend(lab.copy_tree(tree, false).await?);
        }
        while let Some(tree) = lab.linked.pop() {
            nested.extend(lab.copy_tree(&tree, false).await?);
        }
        // A worktree or a submodule inside the workspace has a pointer of its own.
        for repository in &nested {
            if !lab.copied.iter().any(|tree| repository.common_dir.starts_with(tree)) {
                lab.copied.push(repository.common_dir.clone());
                lab.copy_tree(&repository.common_dir, false).await?;
            }
        }
        // Config is often linked in from elsewhere, and a copy of the link would lose its guards.
        for config in needs.config.iter().filter(|config| config.exists()) {
            lab.copy_tree(config, true).await?;
        }
        for repository in repository.iter().chain(&nested) {
            lab.repoint(repository)?;
        }
        let tops = trees.iter().chain([&real.home]).chain(&needs.config);
        for above in tops
            .flat_map(|top| top.ancestors())
            .filter(|above| above.is_dir() && is_own_folder(&lab.inside(above)))
        {
            guard_like(&lab.inside(above), above)?;
        }
        Ok(lab)
    }

    /// Returns the repositories that `.git` files in it point to.
    async fn copy_tree(&mut self, tree: &Path, follow_links: bool) -> Result<Vec<Repository>> {
        let mut pointed_to = Vec::new();
        let hidden = self.hidden.clone();
        let is_shown =
            |entry: &walkdir::DirEntry| !hidden.iter().any(|hidden| entry.path() == hidden);
        self.make_real_folders(&self.inside(tree.parent().unwrap_or(tree)))?;
        // What we may not read, the host could not read either.
        for entry in WalkDir::new(tree)
            .follow_links(follow_links)
            .into_iter()
            .filter_entry(is_shown)
            .flatten()
        {
            let (real, place) = (entry.path(), self.inside(entry.path()));
            let copied = match entry.file_type() {
                kind if kind.is_dir() => {
                    self.make_real_folders(&place).and_then(|()| guard_like(&place, real))
                }
                kind if kind.is_symlink() => Seed::Link(self.link_target(real)?).write_to(&place),
                kind if kind.is_file() => Seed::CopyOf(real.to_owned()).write_to(&place),
                _ => Ok(()),
            };
            match copied {
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::PermissionDenied | ErrorKind::NotFound
                    ) => {}
                other => other.with_context(|| format!("cannot copy {}", real.display()))?,
            }
            if entry.file_name() == ".git" && entry.file_type().is_file() {
                pointed_to.extend(real.parent().and_then(Repository::around));
            }
            // A large tree must not hold up Ctrl-C, or the other labs.
            tokio::task::coop::consume_budget().await;
        }
        Ok(pointed_to)
    }

    /// Makes `place` a folder of the lab's own: a link on the way could lead to real files.
    fn make_real_folders(&self, place: &Path) -> std::io::Result<()> {
        let on_the_way: Vec<_> =
            place.ancestors().take_while(|folder| *folder != self.folder).collect();
        if let Some(link) = on_the_way.into_iter().rev().find(|folder| folder.is_symlink()) {
            fs::remove_file(link)?;
        }
        fs::create_dir_all(place)
    }

    /// Where the copy of `link` leads: never to a real file that can be written.
    fn link_target(&mut self, link: &Path) -> Result<PathBuf> {
        let written = link.read_link()?;
        let Ok(target) = paths::resolve(link) else { return Ok(written) };
        let is_copied = |path: &Path| self.copied.iter().any(|tree| path.starts_with(tree));
        let next = paths::clean(&link.parent().unwrap_or(link).join(&written));
        if is_copied(&target) && written.is_relative() && is_copied(&next) {
            return Ok(written);
        }
        let is_device = target.exists() && !target.is_file() && !target.is_dir();
        if is_device || target.is_file() && access(&target, Access::WRITE_OK).is_err() {
            return Ok(target);
        }
        // A folder above the workspace may be the whole disk. The link shows the lab's part of it.
        let is_above = self.copied.iter().any(|tree| tree.starts_with(&target));
        if !is_copied(&target) && !is_above && target.exists() {
            self.copied.push(target.clone());
            self.linked.push(target.clone());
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
fn guard_like(place: &Path, real: &Path) -> std::io::Result<()> {
    let mode = real.metadata().map_or(0, |found| found.permissions().mode());
    fs::set_permissions(
        place,
        Permissions::from_mode(0o700 | if mode & 0o001 == 0 { 0 } else { mode & 0o055 }),
    )
}

impl Backend for CopyBackend {
    fn inside(&self, real: &Path) -> PathBuf {
        paths::rebase(real, &self.folder.join("r"))
    }

    fn seed(&mut self, path: &Path, seed: &Seed) -> Result<()> {
        ensure!(
            path.starts_with(&self.folder),
            "a link leads out of the copy lab; this needs the sealed lab"
        );
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        Ok(seed.write_to(path)?)
    }

    fn backing(&self, path: &Path) -> Option<PathBuf> {
        Some(path.to_owned())
    }

    fn enclose(&self, mut command: Command) -> Result<Command> {
        command.env.entry("TMPDIR".into()).or_insert(self.folder.join("tmp").display().to_string());
        Ok(command)
    }

    fn enclose_step(&self, mut command: Command) -> Result<Command> {
        let folder = paths::resolve(&command.cwd)?;
        if self.copied.iter().any(|tree| folder.starts_with(tree)) {
            command.cwd = self.inside(&folder);
            command.env.insert("PWD".into(), command.cwd.display().to_string());
        }
        Ok(command)
    }

    fn written(&self) -> BTreeMap<PathBuf, PathBuf> {
        self.copied.iter().map(|tree| (tree.clone(), self.inside(tree))).collect()
    }

    fn view(&self, _child: u32) -> Result<View> {
        Ok(View::open(&self.folder, &self.folder, None)?)
    }
}
