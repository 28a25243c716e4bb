//! The layers of the source. Each check is also shown a tree that it must refuse.

mod crates;
mod modules;
mod type_names;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use walkdir::WalkDir;

use crate::support::in_repository;

/// The text of each file, by its path.
type Sources = BTreeMap<String, String>;

/// Each crate's name and folder.
fn crate_folders() -> BTreeMap<String, PathBuf> {
    let entries = in_repository("crates").read_dir().unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name().into_string().unwrap(), entry.path())).collect()
}

/// The Rust files below `folder`, by their paths from there.
fn sources_in(folder: PathBuf) -> Sources {
    let files = WalkDir::new(&folder).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |file: PathBuf| {
        let name = file.strip_prefix(&folder).unwrap().to_str().unwrap().to_owned();
        (name, fs::read_to_string(file).unwrap())
    };
    files.filter(|file| file.extension().is_some_and(|it| it == "rs")).map(read).collect()
}

fn sources(files: &[(&str, &str)]) -> Sources {
    files.iter().map(|(path, text)| (path.to_string(), text.to_string())).collect()
}
