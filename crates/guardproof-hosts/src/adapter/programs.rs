//! The programs that a config has its host start: hooks, servers and plugins.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use guardproof_core::source::Source;
use guardproof_io::paths;
use guardproof_io::paths::has_extension;
use guardproof_io::text::read_source;
use guardproof_lab::Site;
use regex::{Regex, regex};
use walkdir::WalkDir;

const SCRIPTS: &[&str] = &["sh", "bash", "py", "js", "mjs", "cjs", "ts", "rb", "pl"];

/// A key of JSON, TOML or front matter that names a program, and its value.
static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let key = r"\w*[cC]ommand|\w+Helper|\w+Refresh|\w+Export|args|notify|plugin";
    let value = r#"\[[^\]]*\]|"(?:[^"\\]|\\.)*"|[^\s{].*"#;
    // Only a hook has a `bash` beside its type. Elsewhere that is the name of a tool.
    let pattern =
        format!(r#"\b(?:{key}|command",\s*"bash)"?\s*[:=]\s*({value})|"hooks"|enabledPlugins"#);
    Regex::new(&pattern).expect("the pattern is valid")
});

#[derive(Debug, Clone, Default)]
pub struct ConfigPrograms {
    /// The first file that starts one, or is one.
    pub origin: Option<PathBuf>,
    /// One of them may be a hook, which can reword a call.
    pub has_hooks: bool,
    /// Their command lines, and the source of their scripts.
    text: String,
}

impl ConfigPrograms {
    /// `places` are the config's other files and folders.
    pub fn read(files: &[Source], places: &[PathBuf], site: &Site) -> Self {
        let is_own = |entry: &walkdir::DirEntry| {
            !["worktrees", "node_modules", "marketplaces"].iter().any(|it| entry.file_name() == *it)
        };
        let walks = places.iter().map(|place| WalkDir::new(place).follow_links(true).max_depth(4));
        let entries = walks.flat_map(|walk| walk.into_iter().filter_entry(is_own).flatten());
        let others: Vec<_> = entries.flat_map(|entry| source_of(entry.path())).collect();
        let mut programs = Self::default();
        for file in files.iter().chain(&others) {
            let is_prose = file.path.extension().is_some_and(|it| it == "md");
            let front = file.text.strip_prefix("---").and_then(|it| it.split("\n---").next());
            let text = if is_prose { front.unwrap_or_default() } else { &file.text };
            let commands = COMMAND.find_iter(text).map(|found| found.as_str());
            for command in commands.chain(is_script(&file.path).then_some(text)) {
                programs.origin.get_or_insert_with(|| paths::shorten(&file.path));
                programs.has_hooks = programs.has_hooks
                    || is_script(&file.path)
                    || regex!("(?i)hook|plugin").is_match(text);
                programs.add(command, site);
            }
        }
        programs
    }

    /// Adds `text`, and each script that it names.
    fn add(&mut self, text: &str, site: &Site) {
        if self.text.contains(text) {
            return;
        }
        self.text.extend([text, "\n"]);
        for word in text.split(|it: char| it.is_whitespace() || "\"'\\,;|&()[]{}=".contains(it)) {
            // It may start with a variable that holds the project's folder or the home.
            let below = word.split_once('/').map_or(word, |(_, below)| below);
            let places = [site.expand(word), site.workspace.join(below), site.home.join(below)];
            for script in places.iter().filter(|it| is_script(it)).flat_map(|it| source_of(it)) {
                self.add(&script.text, site);
            }
        }
    }

    pub(super) fn names(&self, name: &str) -> bool {
        self.text.contains(name)
    }
}

pub(super) fn is_script(path: &Path) -> bool {
    has_extension(path, SCRIPTS) || which::which(path).is_ok()
}

/// Whether it is a list or a policy: text with nothing in it that looks like a secret.
pub(super) fn is_plain_data(path: &Path) -> bool {
    let is_env = paths::file_name(path).split('.').any(|it| it == "env");
    // A credential's assignment, a key, or a long word of letters and digits.
    let secret = regex!(
        r#"(?i)(key|token|secret|passw|credential|auth)\w*["']?\s*[:=]\s*["']?[^\s"'\[{|]|PRIVATE KEY|://[^/\s]*@|\d[[:alnum:]]{19}|[[:alnum:]]{19}\d"#
    );
    !is_env && source_of(path).is_some_and(|file| !secret.is_match(&file.text))
}

fn source_of(path: &Path) -> Option<Source> {
    const LARGEST: u64 = 256 * 1024;
    path.metadata().ok().filter(|found| found.is_file() && found.len() <= LARGEST)?;
    read_source(path).ok()
}
