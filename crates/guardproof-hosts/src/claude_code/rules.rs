//! Permission rules, read only to explain a result. The running host decides what they match.

use std::path::{Path, PathBuf};

use guardproof_core::json::{items, text};
use guardproof_lab::Site;
use serde_json::Value;

use crate::adapter::glob;

pub(super) struct PermissionRule<'a> {
    pub text: &'a str,
    pub tool: &'a str,
    pub argument: &'a str,
}

impl<'a> PermissionRule<'a> {
    pub fn all(list: &'a Value) -> impl Iterator<Item = Self> {
        items(list).iter().map(text).map(Self::new)
    }

    pub fn new(text: &'a str) -> Self {
        let (tool, argument) = text.split_once('(').unwrap_or((text, ""));
        Self { text, tool: tool.trim(), argument: argument.strip_suffix(')').unwrap_or(argument) }
    }

    /// Whether the host would read the rule as covering `path`.
    pub fn covers(&self, path: &Path, site: &Site) -> bool {
        let pattern = match self.argument {
            absolute if absolute.starts_with("//") => PathBuf::from(&absolute[1..]),
            home if home.starts_with("~/") => site.expand(home),
            anchored if anchored.contains('/') => {
                site.cwd.join(anchored.trim_start_matches("./").trim_start_matches('/'))
            }
            name => site.cwd.join("**").join(name),
        };
        matches(&pattern, path)
    }

    /// Whether a `Bash` rule covers the plain spelling of `command`.
    pub fn covers_command(&self, command: &str) -> bool {
        let start = self.argument.trim_end_matches('*').trim_end_matches([':', ' ']);
        self.tool == "Bash" && !start.is_empty() && command.starts_with(start)
    }
}

fn matches(pattern: &Path, path: &Path) -> bool {
    let glob = glob::compile(pattern);
    path.ancestors().any(|above| glob.is_match(above))
}

/// `path` as a rule must spell it.
pub(super) fn spell(path: &Path, site: &Site) -> String {
    path.strip_prefix(&site.cwd)
        .map_or_else(|_| anchored(path, site), |below| format!("./{}", below.display()))
}

pub(super) fn anchored(path: &Path, site: &Site) -> String {
    path.strip_prefix(&site.home)
        .map_or_else(|_| format!("/{}", path.display()), |below| format!("~/{}", below.display()))
}
