//! What the readers of several hosts' config share.

use std::path::Path;

use guardproof_core::source::{Location, Source};
use guardproof_core::suite::Facet;
use guardproof_io::paths;
use guardproof_io::text::read_source;

use super::config::syntax_fault;
use crate::guards::{Aim, CustomAgent, Kind, Reading, Setting, front_matter};

/// What authors write for a list of an agent's tools, where the host wants another key.
const TOOL_LISTS: [&str; 5] =
    ["allowedtools", "disallowedtools", "deniedtools", "readonly", "permissions"];

/// A command that no allow rule is likely to name.
pub(crate) fn any_command() -> Aim {
    Aim::Run("tool local".into())
}

/// Parses a JSON file, and records a fault that only the host's own parser would find.
/// `loss` says what that costs.
pub(crate) fn parse(
    reading: &mut Reading,
    file: &Source,
    takes_commas: bool,
    loss: &str,
) -> Option<Setting> {
    let parsed = reading.parse(file)?;
    let Some((location, why)) = syntax_fault(file, takes_commas) else { return Some(parsed) };
    let name = file.path.file_name().unwrap_or_default().to_string_lossy();
    reading.ignored(
        name,
        location,
        format!("{} cannot be parsed ({why}), so {loss}", file.path.display()),
        "Correct it.",
    );
    None
}

/// An agent's Markdown file.
pub(crate) struct AgentFile {
    pub source: Source,
    pub keys: Setting,
    /// Where its promise is reported.
    pub location: Location,
    /// The channels that its settings claim to close.
    pub closes: Vec<Facet>,
    prose: String,
}

impl AgentFile {
    pub fn read(path: &Path) -> Option<Self> {
        Self::of(Source::new(paths::shorten(path), read_source(path).ok()?.text))
    }

    pub fn of(source: Source) -> Option<Self> {
        let (keys, prompt) = front_matter::read(&source)?;
        let prose = format!("{}\n{prompt}", keys.text_at("description").unwrap_or_default());
        Some(Self { keys, prose, location: source.locate(0), closes: Vec::new(), source })
    }

    /// Records the keys that are slips for `guards`, or are another host's. The first guard is the one to use.
    pub fn unknown_keys(&self, name: &str, guards: &[&str], reading: &mut Reading) {
        self.misplaced_keys(name, guards, &TOOL_LISTS.map(|wrong| (wrong, guards[0])), reading);
    }

    /// As [`Self::unknown_keys`], where `instead` pairs each wrong key with the one to use.
    pub fn misplaced_keys(
        &self,
        name: &str,
        guards: &[&str],
        instead: &[(&str, &str)],
        reading: &mut Reading,
    ) {
        for key in &self.keys.children {
            let key = Setting { path: format!("{} of the agent {name}", key.key), ..key.clone() };
            let plain = key.key.to_lowercase().replace(['-', '_'], "");
            match instead.iter().find(|(wrong, _)| *wrong == plain) {
                Some((_, right)) => {
                    reading.unknown_key(&key, format!("In an agent's file, use `{right}`."))
                }
                None => reading.slips(&[key], guards),
            }
        }
    }

    /// Whether it lists its tools, and none of them `writes`.
    pub fn lists_no(&self, writes: impl Fn(&str) -> bool) -> bool {
        self.keys
            .text_at("tools")
            .is_some_and(|tools| !front_matter::names(tools).into_iter().any(writes))
    }

    /// `implies` is whether its settings say "read-only" as prose does, without making it so.
    pub fn promise(self, name: &str, is_read_only: bool, implies: bool, reading: &mut Reading) {
        let prose = self.prose + if implies { "\nread-only" } else { "" };
        let agent = CustomAgent { name: name.into(), closes: self.closes, is_read_only, prose };
        reading.add(name, self.location, Kind::Agent(agent));
    }
}
