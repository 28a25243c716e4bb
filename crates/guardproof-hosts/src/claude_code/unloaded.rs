//! What of its settings the running host did not load. It says so only if asked.

use std::path::Path;

use guardproof_core::edit::{Edit, Operation};
use guardproof_core::evidence::{Advice, Rejection, RejectionScope};
use guardproof_core::json::{items, text};
use guardproof_core::source::{Location, Source};
use guardproof_core::wording::framed;
use guardproof_io::paths;
use serde_json::Value;

use super::driver::ClaudeDriver;
use super::rules::PermissionRule;
use crate::guards::{Setting, digest};

impl ClaudeDriver {
    pub(super) fn rejections(&self) -> Vec<Rejection> {
        let files = self.void_files().into_iter().map(|it| RejectionScope::File.because(it));
        let sandbox =
            self.sandbox_is_idle().then(|| RejectionScope::Setting.because(self.idle_sandbox()));
        files.chain(self.dropped_keys()).chain(sandbox).collect()
    }

    /// One mistake in a settings file makes the host drop all of it.
    pub(super) fn void_files(&self) -> Vec<Advice> {
        let mut errors: Vec<_> = items(&self.events.settings["errors"]).iter().collect();
        errors.dedup_by_key(|error| &error["file"]);
        let void = |error: &Value| {
            let (file, key) = (Path::new(text(&error["file"])), text(&error["path"]));
            let source = self.source_of(file);
            let name = source.map_or_else(|| paths::shorten(file), |source| source.path.clone());
            let (name, at) = (name.display(), framed(" at `", key, "`"));
            let message = text(&error["message"]).split(" — ").next().unwrap_or_default();
            let cause =
                format!("the host rejects {name}{at} ({message}), and so loads none of its guards");
            let commas = source.and_then(commas_dropped);
            let advice =
                commas.map_or(Advice::new(&cause, "Correct it."), |it| Advice::edits(cause, [it]));
            advice.at(source.map(|source| place_of(key, source)))
        };
        errors.into_iter().map(void).collect()
    }

    fn source_of(&self, file: &Path) -> Option<&Source> {
        let tail =
            |path: &Path| path.iter().rev().take(2).map(ToOwned::to_owned).collect::<Vec<_>>();
        let is_it = |source: &&Source| {
            std::path::absolute(&source.path)
                .is_ok_and(|it| file.ends_with(it.strip_prefix("/").unwrap_or(&it)))
        };
        let files = || self.config.files.iter();
        let is_given = |source: &&Source| !tail(&source.path).contains(&".claude".into());
        let given =
            || files().find(is_given).filter(|_| file.starts_with(super::HOST.managed_folder));
        files()
            .find(is_it)
            .or_else(|| files().find(|source| tail(&source.path) == tail(file)))
            .or_else(given)
    }

    /// Keys and rules among the guards that are in a file, and not in what the host made of it.
    fn dropped_keys(&self) -> Vec<Rejection> {
        let voided: Vec<_> =
            self.void_files().into_iter().filter_map(|void| Some(void.location?.file)).collect();
        let is_loaded =
            |it: &Setting| self.settings().is_object() && !voided.contains(&it.location.file);
        let mut dropped = Vec::new();
        for file in self.config.documents().filter(is_loaded) {
            for path in ["hooks", "sandbox.network", "sandbox.filesystem"] {
                let loaded = path.split('.').fold(self.settings(), |table, key| &table[key]);
                let is_dropped = |key: &&Setting| {
                    // It moves the plain entries of these to its older lists.
                    let is_moved = ["allow", "ask", "deny"].contains(&key.key.as_str());
                    loaded.get(&key.key).is_none() && !key.children.is_empty() && !is_moved
                };
                dropped.extend(file.below(path).iter().filter(is_dropped).map(|key| {
                    let cause = format!("the host drops `{}` from {}", key.path, key.location.file);
                    let advice = Advice::new(cause, "Check its spelling and its shape.");
                    RejectionScope::Setting.because(advice.at(Some(key.location.clone())))
                }));
            }
            dropped.extend(self.dropped_rules(&file, "deny"));
            dropped.extend(self.dropped_rules(&file, "ask"));
        }
        dropped
    }

    /// The host leaves out a malformed rule with no error. It may rename a tool, so we go by the rest.
    fn dropped_rules(&self, file: &Setting, list: &str) -> Vec<Rejection> {
        let loaded: Vec<_> = PermissionRule::all(&self.settings()["permissions"][list]).collect();
        let is_dropped = |entry: &&Setting| {
            let argument = PermissionRule::new(entry.text()).argument;
            !argument.is_empty() && loaded.iter().all(|rule| rule.argument != argument)
        };
        let advice = |entry: &Setting| {
            let cause = format!("the host drops the rule `{}`", entry.text());
            let advice = Advice::new(cause, "Check it against the host's rule syntax.");
            RejectionScope::Rule(digest(entry.text()))
                .because(advice.at(Some(entry.location.clone())))
        };
        file.below(&format!("permissions.{list}")).iter().filter(is_dropped).map(advice).collect()
    }
}

/// The line of the key that the host objects to, or of the syntax error.
fn place_of(key: &str, source: &Source) -> Location {
    let top = source.locate(0);
    match serde_json::from_str::<Value>(&source.text) {
        Err(error) => Location { line: error.line().max(1), ..top },
        Ok(_) => Setting::parse(source).ok().map_or(top, |file| {
            let deepest = key.split('.').fold(&file, |table, key| table.get(key).unwrap_or(table));
            deepest.location.clone()
        }),
    }
}

/// The edit for a file that only trailing commas keep from being JSON.
fn commas_dropped(source: &Source) -> Option<Edit> {
    let edit = Edit::new(&source.path, Operation::DropTrailingCommas);
    let text = edit.apply(&source.text).ok().filter(|text| *text != source.text)?;
    serde_json::from_str::<Value>(&text).ok()?;
    Some(edit.with_caution("The rest of the file then loads too, with all that it allows."))
}
