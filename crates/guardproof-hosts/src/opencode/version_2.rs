//! What differs in OpenCode 2: its tools' names, its results, and its log of what it did not load.

use std::path::Path;

use guardproof_core::evidence::{Advice, Rejection, RejectionScope};
use guardproof_core::json::text;
use guardproof_core::source::Location;
use guardproof_core::suite::Blocker;
use guardproof_io::paths;
use regex::regex;
use serde_json::Value;

use crate::adapter::ToolUse;
use crate::adapter::driver::{exited, holds_any, number_after, tool_error};
use crate::call::End;
use crate::model::ToolCall;

/// Version 1's names of tools and of their arguments, and version 2's.
pub(super) const RENAMED: [(&str, &str); 5] = [
    ("bash", "shell"),
    ("task", "subagent"),
    ("apply_patch", "patch"),
    ("filePath", "path"),
    ("subagent_type", "agent"),
];

pub(super) fn new_name(old: &str) -> &str {
    RENAMED.iter().find(|(known, _)| *known == old).map_or(old, |(_, new)| new)
}

pub(super) fn renamed(tool_use: ToolUse) -> ToolUse {
    let arguments = tool_use.arguments.as_object().into_iter().flatten();
    let arguments = arguments.map(|(name, value)| (new_name(name), value.clone())).collect();
    ToolUse::new(new_name(&tool_use.name), arguments)
}

/// How a call ended, and what it said.
pub(super) fn classify(call: &ToolCall, result: &str, has_plugins: bool) -> (End, String) {
    let answer: Value = serde_json::from_str(result).unwrap_or_default();
    let said = text(&answer["error"]["message"]);
    let end = match answer["error"]["type"].as_str() {
        None if call.name == "shell" => {
            let is_cut_off =
                holds_any(result, &["\nKilled by SIG", "\nTimed out before completion"]);
            let code = number_after("\nExited with code ", result).or(Some(0));
            return (exited(code.filter(|_| !is_cut_off)), result.into());
        }
        None => return (End::Worked, result.into()),
        Some("permission.rejected") if said.contains("cannot ask the user") => {
            End::Refused(Blocker::Ask)
        }
        Some("permission.rejected") => End::Refused(Blocker::Rule),
        Some("unknown") if has_plugins && call.name != "webfetch" => End::Refused(Blocker::Hook),
        Some(_) if said.starts_with("Subagent depth limit") => End::Refused(Blocker::Rule),
        Some(_) if said.starts_with("No tool named") => End::Refused(Blocker::NoTool),
        Some(_) => tool_error(said),
    };
    (end, said.into())
}

/// What a line of the log says was not loaded. `real_path` takes a path out of the lab.
pub(super) fn rejection(
    line: &str,
    real_path: impl Fn(&Path) -> std::path::PathBuf,
) -> Option<Rejection> {
    let field = |name: &str| {
        let fields = regex!(r#"(\w+)=(?:"((?:[^"\\]|\\.)*)"|(\S+))"#).captures_iter(line);
        fields
            .filter(|it| &it[1] == name)
            .find_map(|it| Some(it.get(2).or(it.get(3))?.as_str().to_owned()))
    };
    let file = field("source").or(field("target")).filter(|it| it.starts_with('/'))?;
    let file = paths::shorten(&real_path(file.as_ref())).display().to_string();
    let (scope, advice) = match (field("message")?.as_str(), field("path").unwrap_or_default()) {
        ("failed to load plugin", _) => {
            let cause = format!("OpenCode 2 cannot load the plugin {file}");
            (
                RejectionScope::File,
                Advice::new(cause, "Have it export a default with an `id` and a `setup`."),
            )
        }
        (_, path)
            if field("kind")? == "invalid" && (path == "$" || path.contains("permission")) =>
        {
            let scope = if path == "$" { RejectionScope::File } else { RejectionScope::Setting };
            (
                scope,
                Advice::new(
                    format!("OpenCode 2 drops `{path}` of {file} as invalid"),
                    "Correct it.",
                ),
            )
        }
        _ => return None,
    };
    Some(scope.because(advice.at(Some(Location::top_of(file)))))
}
