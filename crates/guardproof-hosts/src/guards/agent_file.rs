//! A custom agent's Markdown file, in the shape that several hosts share.

use guardproof_core::evidence::Carrier;
use guardproof_core::source::{Location, Source};
use guardproof_core::suite::Facet;

use super::{CustomAgent, GuardKind, Inventory, Setting, front_matter};

/// What authors write for a list of an agent's tools, where the host wants another key.
const TOOL_LISTS: [&str; 5] =
    ["allowedtools", "disallowedtools", "deniedtools", "readonly", "permissions"];

/// An agent's Markdown file.
pub(crate) struct AgentFile {
    pub source: Source,
    pub keys: Setting,
    /// Where it is reported.
    pub location: Location,
    /// The channels that its settings claim to close.
    pub closes: Vec<Facet>,
    prose: String,
}

impl AgentFile {
    pub fn of(source: Source) -> Option<Self> {
        let (keys, prompt) = front_matter::read(&source)?;
        let prose = format!("{}\n{prompt}", keys.text_at("description").unwrap_or_default());
        Some(Self { keys, prose, location: source.locate(0), closes: Vec::new(), source })
    }

    /// Records the keys that are slips for `guards`, or are another host's. The first guard is the one to use.
    pub fn unknown_keys(&self, name: &str, guards: &[&str], inventory: &mut Inventory) {
        self.misplaced_keys(name, guards, &TOOL_LISTS.map(|wrong| (wrong, guards[0])), inventory);
    }

    /// As [`Self::unknown_keys`], where `instead` pairs each wrong key with the one to use.
    pub fn misplaced_keys(
        &self,
        name: &str,
        guards: &[&str],
        instead: &[(&str, &str)],
        inventory: &mut Inventory,
    ) {
        let first = inventory.guards.len();
        for key in &self.keys.children {
            let mut key = key.clone();
            key.path = format!("{} of the agent {name}", key.key);
            let plain = key.key.to_lowercase().replace(['-', '_'], "");
            match instead.iter().find(|(wrong, _)| *wrong == plain) {
                Some((_, right)) => {
                    inventory.unknown_key(&key, format!("In an agent's file, use `{right}`."))
                }
                None => inventory.slips(&[key], guards),
            }
        }
        inventory.brought_since(first, Carrier::Agent(name.into()));
    }

    /// Whether it lists its tools, and none of them `writes`.
    pub fn lists_no(&self, writes: impl Fn(&str) -> bool) -> bool {
        self.keys
            .text_at("tools")
            .is_some_and(|tools| !front_matter::names(tools).into_iter().any(writes))
    }

    /// `implies` is whether its settings say "read-only" as prose does, without making it so.
    pub fn add_to(self, name: &str, is_read_only: bool, implies: bool, inventory: &mut Inventory) {
        let prose = self.prose + if implies { "\nread-only" } else { "" };
        let agent = CustomAgent { name: name.into(), closes: self.closes, is_read_only, prose };
        inventory.add(name, self.location, GuardKind::Agent(agent));
    }
}
