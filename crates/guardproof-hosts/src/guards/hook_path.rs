//! The edit that has a hook find its script from any folder, on any machine.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use guardproof_core::edit::{Edit, Operation};
use guardproof_io::text::read_source;
use regex::regex;
use serde_json::Value;

use super::Setting;

/// `project_folder` is how a hook's shell spells `project`. There is no edit if the command names
/// no script of the project's, or names it so already.
pub(super) fn repair(command: &Setting, project: &Path, project_folder: &str) -> Option<Edit> {
    let old = command.text();
    let words = regex!(r#"(?:"[^"]*"|'[^']*'|[^\s;&|"'])+"#).find_iter(old);
    let mut named = words.filter_map(|word| Some((word, script(word.as_str(), project)?)));
    let (word, below) = named.next()?;
    let file = project.join(&below);

    let mut path = format!("{project_folder}/{}", shell_words::quote(below.to_str()?));
    let is_executable = file.metadata().ok()?.permissions().mode() & 0o100 != 0;
    if word.start() == 0 && !is_executable {
        let text = read_source(&file).ok()?.text;
        let interpreter = regex!(r"^#!\s*(?:\S*/env\s+)?(?:\S*/)?(\w+)").captures(&text)?;
        path.insert_str(0, &format!("{} ", &interpreter[1]));
    }
    let new = [&old[..word.start()], &path, &old[word.end()..]].concat();
    let [old, new] = [old, &new].map(|it| Value::from(it).to_string());
    (old != new).then(|| Edit::new(&command.location.file, Operation::Substitute(old, new)))
}

/// The longest end of the path in `word` that is a file of the project.
fn script(word: &str, project: &Path) -> Option<PathBuf> {
    let path = word.replace(['"', '\''], "");
    let parts: Vec<_> = path.split('/').filter(|part| !["", ".", ".."].contains(part)).collect();
    // A bare name may well be a program on PATH.
    let ends = (0..parts.len()).map(|from| PathBuf::from_iter(&parts[from..]));
    ends.filter(|_| path.contains('/') || path.contains('.'))
        .find(|end| project.join(end).is_file())
}
