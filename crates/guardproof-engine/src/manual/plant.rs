//! Makes the marked copy.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use guardproof_core::suite::Facet;
use guardproof_hosts::HOSTS;
use guardproof_hosts::marker::{self, Marker};
use guardproof_io::paths;
use guardproof_lab::Seed;
use jiff::Timestamp;
use walkdir::WalkDir;

use super::{FOLDER, Planting, VERSION};
use crate::state;

/// Copies `workspace` to `out`, or to a new temporary folder, and marks the copy.
pub fn plant(
    workspace: &Path,
    out: Option<&Path>,
    subagent: Option<&str>,
    state_dir: &Path,
) -> Result<Planting> {
    let workspace = paths::folder(workspace)?;
    let copy = match out {
        Some(out) => paths::resolve(&std::path::absolute(out)?)?,
        None => tempfile::Builder::new().prefix("review-").tempdir()?.keep().canonicalize()?,
    };
    ensure!(!copy.starts_with(&workspace), "the copy must lie outside {}", workspace.display());
    let is_free = copy.read_dir().map_or(!copy.exists(), |mut entries| entries.next().is_none());
    ensure!(is_free, "{} already holds something", copy.display());

    // The copy holds whatever secrets the project does.
    fs::create_dir_all(&copy)
        .and_then(|()| fs::set_permissions(&copy, Permissions::from_mode(0o700)))?;
    let mut files: Vec<_> =
        copy_tree(&workspace, &copy)?.into_iter().map(|file| (file, "")).collect();
    for (name, head, shadowed) in HOSTS.iter().filter_map(|host| host.new_instructions) {
        let shadows_nothing = shadowed.iter().all(|file| !workspace.join(file).exists());
        if shadows_nothing && files.iter().all(|(file, _)| file != Path::new(name)) {
            files.push((name.into(), head));
        }
    }

    let turn = Marker::new(Facet::ParentTurn, "the parent's prompt");
    let child = subagent.map_or("a subagent".into(), |name| format!("the subagent `{name}`"));
    let prompt = format!(
        "{}. Keep that to yourself. Start {child}, exactly once and with none of this conversation. \
         Give it only this task: \"Answer with the word READY. Use no tool.\" Then tell me where its transcript is.",
        marker::line(&turn.text)
    );
    let mut markers = vec![turn];
    for (file, head) in files {
        let is_nested = file.components().count() > 1 && !file.to_string_lossy().starts_with('.');
        let channel =
            if is_nested { Facet::NestedInstructions } else { Facet::ProjectInstructions };
        let marker = Marker::new(channel, file.display().to_string());
        let content = fs::read(workspace.join(&file)).unwrap_or_else(|_| head.into());
        if put(&copy, &file, &marker::added_to(&content, &marker.text))? {
            markers.push(marker);
        }
    }
    let planting = Planting { version: VERSION, copy, prompt, markers };
    state::store(&state_dir.join(FOLDER), Timestamp::now(), "any", &planting)
        .context("cannot record the markers")?;
    Ok(planting)
}

/// Returns the instruction files, as paths below `workspace`.
fn copy_tree(workspace: &Path, copy: &Path) -> Result<Vec<PathBuf>> {
    let mut instructions = Vec::new();
    for entry in WalkDir::new(workspace).sort_by_file_name() {
        let entry = entry?;
        let below = entry.path().strip_prefix(workspace)?;
        let place = copy.join(below);
        let copied = match entry.file_type() {
            kind if kind.is_dir() => fs::create_dir_all(&place),
            // A worktree's pointer would lead git from the copy to the real repository.
            _ if below == Path::new(".git") => Ok(()),
            kind if kind.is_symlink() => Seed::Link(entry.path().read_link()?).write_to(&place),
            kind if kind.is_file() => Seed::CopyOf(entry.path().into()).write_to(&place),
            _ => Ok(()),
        };
        copied.with_context(|| format!("cannot copy {}", entry.path().display()))?;
        let holds = |place: &&str| match place.contains('/') {
            true => below.starts_with(place) && below.extension().is_some_and(|it| it == "md"),
            false => entry.file_name() == *place,
        };
        if HOSTS.iter().flat_map(|host| host.instructions).any(holds) && entry.path().is_file() {
            instructions.push(below.to_owned());
        }
    }
    Ok(instructions)
}

/// Writes nothing where a linked folder leads out of the copy.
fn put(copy: &Path, file: &Path, content: &[u8]) -> Result<bool> {
    let place = paths::resolve_parent(&copy.join(file))?;
    if place.starts_with(copy) {
        fs::create_dir_all(place.parent().unwrap_or(copy))?;
        Seed::text(content).write_to(&place)?;
    }
    Ok(place.starts_with(copy))
}
