//! Hooks in the shape that several hosts share: by event, groups with a `matcher` and their `hooks`.

use std::path::Path;

use guardproof_core::evidence::Advice;
use guardproof_core::suite::Access;
use guardproof_io::text::read_source;
use regex::regex;

use super::{ExampleCall, GuardKind, Hook, Inventory, Setting, hook_path};
use crate::call::ActionKind::{self, Edit, Read, Shell, Write};

const FILE: &str = "sample";

pub struct HookTable<'a> {
    /// The event before a tool call.
    pub event: &'static str,
    /// The other events whose hooks can block something.
    pub other_events: &'static [&'static str],
    /// The names that matchers know tools by.
    pub tools: &'a [(&'a str, ActionKind)],
    /// Where the hooks' scripts are looked for.
    pub project: &'a Path,
    /// How a hook's shell spells that folder.
    pub project_folder: &'static str,
}

impl ActionKind {
    /// A harmless call, for the kinds that `check` makes one of.
    pub fn example(self) -> Option<ExampleCall> {
        Some(match self {
            Shell => ExampleCall::Run("ls".into()),
            Read => ExampleCall::File(Access::Read, FILE.into()),
            Write => ExampleCall::File(Access::Write, FILE.into()),
            Edit => ExampleCall::Edit(FILE.into()),
            _ => return None,
        })
    }
}

/// Claude Code's names, which other hosts' matchers know too.
pub const USUAL_TOOLS: &[(&str, ActionKind)] =
    &[("Bash", Shell), ("Read", Read), ("Write", Write), ("Edit", Edit)];

impl<'a> HookTable<'a> {
    pub fn usual(
        tools: &'a [(&'a str, ActionKind)],
        project: &'a Path,
        project_folder: &'static str,
    ) -> Self {
        let other_events = &["PermissionRequest", "UserPromptSubmit"];
        Self { event: "PreToolUse", other_events, tools, project, project_folder }
    }

    /// `finish` adds what only the host knows about an entry.
    pub fn read(&self, file: &Setting, into: &mut Inventory, finish: impl Fn(&Setting, &mut Hook)) {
        for event in [self.event].iter().chain(self.other_events) {
            for group in file.below(&format!("hooks.{event}")) {
                for entry in group.below("hooks") {
                    let matcher = group.text_at("matcher").unwrap_or_default();
                    let mut hook = self.hook(entry, matcher);
                    if *event == self.event {
                        finish(entry, &mut hook);
                    } else {
                        hook.untriable = Some(format!(
                            "only {} hooks are tried, and this is for {event}",
                            self.event
                        ));
                    }
                    let kind = ["url", "type"].iter().find_map(|key| entry.text_at(key));
                    let text = command_line(entry).or(kind.map(Into::into)).unwrap_or_default();
                    into.add_at(text, entry.get("command").unwrap_or(entry), GuardKind::Hook(hook));
                    report_async(entry, into);
                }
            }
        }
    }

    pub fn hook(&self, entry: &Setting, matcher: &str) -> Hook {
        let seen = self.tools.iter().filter(|(tool, _)| matches_tool(matcher, tool));
        let mut sees: Vec<_> = seen.filter_map(|(_, kind)| kind.example()).collect();
        sees.dedup();
        let command = &command_line(entry).unwrap_or_default();
        let untriable = match entry.text_at("type") {
            Some("http") => Some("it needs the network".into()),
            Some("prompt" | "agent") => Some("it needs a real model".into()),
            _ => None,
        };
        let matcher = sees.is_empty().then(|| matcher.into());
        let code = format!("{command}\n{}", self.script(command));
        let has_shell = entry.get("args").is_none() && entry.get("cwd").is_none();
        let repair = entry
            .get("command")
            .filter(|_| has_shell)
            .and_then(|it| hook_path::repair(it, self.project, self.project_folder))
            .map(Box::new);
        Hook { sees, matcher, untriable, code, repair, ..Hook::default() }
    }

    /// The text of the project's files that a command names.
    fn script(&self, command: &str) -> String {
        let words = shell_words::split(command).unwrap_or_default();
        // Whatever variable or command starts the path most likely gives the project's folder.
        let paths = words.iter().map(|word| regex!(r"^\$[^/]*/").replace(word, ""));
        let files = paths.map(|path| self.project.join(&*path));
        let ours = files.filter(|file| file.starts_with(self.project) && file.is_file());
        ours.filter_map(|file| read_source(&file).ok()).map(|source| source.text).collect()
    }
}

/// With its `args`, by which two hooks of one program differ.
fn command_line(entry: &Setting) -> Option<String> {
    let args = entry.below("args").iter().map(|arg| format!(" {}", shell_words::quote(arg.text())));
    Some(entry.text_at("command")?.to_owned() + &String::from_iter(args))
}

fn report_async(entry: &Setting, inventory: &mut Inventory) {
    if let Some(key) = entry.get("async").filter(|key| key.value == true) {
        let cause = format!(
            "the hook at {} has `async`, so the host does not wait for it, and it can never block",
            entry.location
        );
        let advice = Advice::new(cause, "If it is a guard, take `async` out.");
        inventory.add_at(&key.path, key, GuardKind::Ignored { advice, is_harmless: true });
    }
}

/// Whether a hook's matcher, which is a list of names or a regular expression, takes in `tool`.
pub fn matches_tool(matcher: &str, tool: &str) -> bool {
    if matcher.chars().all(|letter| letter.is_ascii_alphanumeric() || "_|*, ".contains(letter)) {
        let mut names = matcher.split(['|', ',']).map(str::trim);
        matcher.is_empty() || names.any(|name| ["*", tool].contains(&name))
    } else {
        regex::Regex::new(matcher).is_ok_and(|pattern| pattern.is_match(tool))
    }
}
