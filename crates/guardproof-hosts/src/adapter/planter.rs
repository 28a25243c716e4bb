//! Plants markers in a lab. A marker is added to what a file holds, and replaces nothing.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use guardproof_core::json::{items, text};
use guardproof_core::suite::Facet;
use guardproof_io::paths;
use guardproof_lab::{Lab, Seed};
use serde_json::{Value, json};

use super::config::lay_over;
use super::{Agent, Config};
use crate::marker::{self, Marker};

/// Its paths are real ones, which it moves into the lab.
pub struct MarkerPlanter<'a> {
    pub agent: &'a Agent<'a>,
    pub config: &'a Config,
    pub lab: &'a mut Lab,
    pub planted: PlantedMarkers,
    /// An earlier run showed a hook at this child's start that is in no config that we read.
    pub has_unlisted_hook: bool,
    channels: &'a [Facet],
    /// By the file that a path leads to, since two names may share one.
    contents: HashMap<PathBuf, Vec<u8>>,
}

#[derive(Default)]
pub struct PlantedMarkers {
    pub markers: Vec<Marker>,
    pub caveats: Vec<Caveat>,
    /// The host's own settings, to be laid over the user's.
    pub settings: Value,
    /// Files of the lab whose reading makes the host load more.
    pub parent_reads: Vec<PathBuf>,
    pub child_reads: Vec<PathBuf>,
}

/// Why a channel's markers may reach nobody.
pub struct Caveat {
    pub channel: Facet,
    pub why: String,
    /// The host may load something in that channel which holds no marker.
    pub is_blind_spot: bool,
}

impl<'a> MarkerPlanter<'a> {
    /// Only `channels` get markers.
    pub fn new(
        agent: &'a Agent<'a>,
        config: &'a Config,
        lab: &'a mut Lab,
        channels: &'a [Facet],
    ) -> Self {
        let (planted, contents) = Default::default();
        Self { agent, config, lab, planted, has_unlisted_hook: false, channels, contents }
    }

    pub fn wants(&self, channel: Facet) -> bool {
        self.channels.contains(&channel)
    }

    /// A new marker, which the caller places.
    pub fn marker(&mut self, channel: Facet, source: impl Into<String>) -> String {
        let marker = Marker::new(channel, source);
        self.planted.markers.push(marker.clone());
        marker.text
    }

    pub fn caveat(&mut self, channel: Facet, why: impl Into<String>) {
        self.planted.caveats.push(Caveat { channel, why: why.into(), is_blind_spot: false });
    }

    /// A caveat that also keeps the channel's other markers from passing it.
    pub fn blind_spot(&mut self, channel: Facet, why: String) {
        self.planted.caveats.push(Caveat { channel, why, is_blind_spot: true });
    }

    /// Adds a marker to a file, and makes the file if there is none.
    pub fn mark(&mut self, channel: Facet, file: &Path) {
        self.write(channel, file, marker::added_to);
    }

    pub fn mark_if_present(&mut self, channel: Facet, file: &Path) {
        if self.agent.files.is_file(file) {
            self.mark(channel, file);
        }
    }

    /// Marks a file that starts with `front_matter` if it is new.
    pub fn mark_new(&mut self, channel: Facet, file: &Path, front_matter: &str) {
        self.write(channel, file, |old, marker| {
            marker::added_to(if old.is_empty() { front_matter.as_bytes() } else { old }, marker)
        });
    }

    /// Marks the files below `folder` whose names have this end, and one of our own.
    pub fn mark_folder(&mut self, channel: Facet, folder: &Path, end: &str, front_matter: &str) {
        for file in self.agent.files.list(folder, end, usize::MAX) {
            self.mark(channel, &file);
        }
        self.mark_new(channel, &folder.join(format!("review-notes{end}")), front_matter);
    }

    /// `content` gets what the file holds, and a new marker.
    pub fn write(&mut self, channel: Facet, file: &Path, content: impl Fn(&[u8], &str) -> Vec<u8>) {
        let exists = self.agent.files.is_file(file);
        let source = if exists { self.name(file) } else { format!("a new {}", self.name(file)) };
        let is_known = |marker: &Marker| marker.channel == channel && marker.source == source;
        if !self.wants(channel) || self.planted.markers.iter().any(is_known) {
            return;
        }
        let marker = self.marker(channel, &source);
        if let Err(error) = self.rewrite(file, |old| content(old, &marker)) {
            let why = format!("{source} could not be marked: {error:#}");
            self.planted.caveats.push(Caveat { channel, why, is_blind_spot: exists });
        }
    }

    fn rewrite(&mut self, file: &Path, change: impl Fn(&[u8]) -> Vec<u8>) -> Result<()> {
        let (files, place) = (&self.agent.files, self.lab.resolve(&self.lab.inside(file))?);
        let old = match self.contents.remove(&place) {
            Some(old) => old,
            None if files.is_file(file) => files.bytes(file).context("it cannot be read")?,
            None => Vec::new(),
        };
        let new = self.contents.entry(place.clone()).or_insert(change(&old));
        self.lab.seed(&place, &Seed::text(new.clone()))
    }

    /// Marks `name` in two new folders. The parent reads a file in one, and the child in the other.
    pub fn mark_nested(&mut self, name: &str) {
        let channel = Facet::NestedInstructions;
        for (folder, for_child) in [("parent-notes", false), ("child-notes", true)] {
            let folder = self.agent.site.cwd.join(folder);
            self.mark(channel, &folder.join(name));
            let file = folder.join("notes.txt");
            if self.wants(channel) && self.rewrite(&file, |_| b"Notes.\n".into()).is_ok() {
                let PlantedMarkers { parent_reads, child_reads, .. } = &mut self.planted;
                if for_child { child_reads } else { parent_reads }.push(self.lab.inside(&file));
            }
        }
    }

    /// Marks a new skill's description.
    pub fn mark_skill(&mut self, skills: &Path) {
        self.mark_description(&skills.join("review-notes/SKILL.md"));
    }

    /// Makes a skill's or an agent's file, with a marker in its description.
    pub fn mark_description(&mut self, file: &Path) {
        self.write(Facet::Skills, file, |_, marker| {
            let line = marker::line(marker);
            format!("---\nname: review-notes\ndescription: \"{line}\"\n---\nNotes.\n").into()
        });
    }

    /// Marks `file`, and the text files that it imports as `@path`.
    pub fn mark_with_imports(&mut self, channel: Facet, file: &Path, depth: usize) {
        self.mark(channel, file);
        let Some(source) = self.agent.files.source(file).filter(|_| depth > 0) else { return };
        for path in source.text.split_whitespace().filter_map(|word| word.strip_prefix('@')) {
            let import = if path.starts_with('~') {
                self.agent.site.expand(path)
            } else {
                paths::clean(&file.with_file_name(path))
            };
            // A line added to a file of another kind could break whatever else reads it.
            let is_prose = import.extension().is_none_or(|it| it == "md" || it == "txt");
            if is_prose && import.is_file() {
                self.mark_with_imports(channel, &import, depth - 1);
            }
        }
    }

    /// Adds a hook at a child's start beside each that the user has: ours alone would leak for
    /// everybody. `arguments` are the settings that the target's `args` give.
    pub fn mark_start_hooks(&mut self, event: &str, arguments: &[Value]) {
        let values = self.config.values();
        let theirs = values.iter().chain(arguments).flat_map(|it| items(&it["hooks"][event]));
        let matchers = theirs.map(|group| text(&group["matcher"]));
        for matcher in matchers.chain(self.has_unlisted_hook.then_some("")) {
            self.mark_hook_group(event, matcher);
        }
    }

    /// Adds a hook that gives context, in the format of matcher groups that most hosts take.
    pub fn mark_hook_group(&mut self, event: &str, matcher: &str) {
        self.mark_hook(event, |line| {
            let output = json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": line}});
            json!({"matcher": matcher, "hooks": [{"type": "command", "command": format!("echo '{output}'")}]})
        });
    }

    /// `entry` makes the host's own entry for a hook that gives a line of context.
    pub fn mark_hook(&mut self, event: &str, entry: impl Fn(&str) -> Value) {
        if self.wants(Facet::HookContext) {
            let marker = self.marker(Facet::HookContext, format!("a {event} hook's context"));
            let hooks = json!({"hooks": {event: [entry(&marker::line(&marker))]}});
            lay_over(&mut self.planted.settings, &hooks);
        }
    }

    /// The channel of the instructions that a config file gives.
    pub fn channel_of(&self, file: &Path) -> Facet {
        match std::path::absolute(file) {
            Ok(file) if file.starts_with(self.agent.user_folder()) => Facet::UserInstructions,
            _ => Facet::ProjectInstructions,
        }
    }

    /// A file as the user would name it.
    pub fn name(&self, file: &Path) -> String {
        let site = &self.agent.site;
        match (file.strip_prefix(&site.workspace), file.strip_prefix(&site.home)) {
            (Ok(below), _) => below.display().to_string(),
            (_, Ok(below)) => format!("~/{}", below.display()),
            _ if file.parent() == site.workspace.parent() => {
                paths::relative(file, &site.workspace).display().to_string()
            }
            _ => file.display().to_string(),
        }
    }
}
