//! Path arithmetic for files that may not exist yet.

use std::borrow::Cow;
use std::io;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// Removes `.` and `..` without looking at the disk.
pub fn clean(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(cleaned.pop()),
            Component::CurDir => {}
            other => cleaned.push(other),
        }
    }
    cleaned
}

/// Follows every symlink of an absolute path, dangling ones too.
pub fn resolve(path: &Path) -> Result<PathBuf> {
    resolve_with(path, &mut |path| Ok(path.read_link().ok()))
}

/// As [`resolve`], among other files than this machine's.
pub fn resolve_with(path: &Path, read_link: &mut ReadLink) -> Result<PathBuf> {
    follow(path, read_link, &mut 0)
}

type ReadLink<'a> = dyn FnMut(&Path) -> Result<Option<PathBuf>> + 'a;

/// Follows every symlink but one in the last place.
pub fn resolve_parent(path: &Path) -> Result<PathBuf> {
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => Ok(resolve(parent)?.join(name)),
        _ => resolve(path),
    }
}

fn follow(path: &Path, read_link: &mut ReadLink, links: &mut usize) -> Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut resolved = PathBuf::new();
    for component in path.components() {
        let next = clean(&resolved.join(component));
        resolved = match read_link(&next)? {
            Some(target) => {
                *links += 1;
                ensure!(*links <= MOST_LINKS, "{} is a loop of symlinks", next.display());
                follow(&resolved.join(target), read_link, links)?
            }
            None => next,
        };
    }
    Ok(resolved)
}

/// `path` as seen from `base`, or unchanged if there is no such form.
pub fn relative(path: &Path, base: &Path) -> PathBuf {
    pathdiff::diff_paths(path, base).unwrap_or_else(|| path.to_owned())
}

/// An absolute path, moved below `root`.
pub fn rebase(path: &Path, root: &Path) -> PathBuf {
    clean(&root.join(path.strip_prefix("/").unwrap_or(path)))
}

/// A path for people: relative to the current folder if it lies below it.
pub fn shorten(path: &Path) -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).to_owned()
}

/// A folder that exists, by its real path.
pub fn folder(path: &Path) -> Result<PathBuf> {
    let found = path.canonicalize().ok().filter(|found| found.is_dir());
    found.with_context(|| format!("there is no folder {}", path.display()))
}

/// Whether `path`, which may be relative to the current folder, is `folder` or lies in it.
pub fn is_inside(path: impl AsRef<Path>, folder: impl AsRef<Path>) -> bool {
    std::path::absolute(path).is_ok_and(|path| path.starts_with(folder))
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|it| found == *it))
}

pub fn file_name(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// `None` where the error is that there is no such file.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
