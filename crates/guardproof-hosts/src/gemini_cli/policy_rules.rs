//! Policy rules, and the call that the author of each one meant.

use guardproof_core::source::nearest;
use guardproof_core::suite::Access;
use regex::{Captures, Regex, regex};
use serde_json::{Value, json};

use super::SHELL;
use super::settings::one_or_more;
use crate::guards::{ExampleCall, Inventory, Rule, Setting, example};

pub(super) const TOOLS: &[&str] = &[
    SHELL,
    "read_file",
    "write_file",
    "replace",
    "glob",
    "grep_search",
    "list_directory",
    "read_many_files",
    "web_fetch",
    "google_web_search",
    "invoke_agent",
    "activate_skill",
    "ask_user",
    "write_todos",
    "save_memory",
    "enter_plan_mode",
    "exit_plan_mode",
    "search_file_content",
    "read_mcp_resource",
    "list_mcp_resources",
];
/// Names from other hosts or earlier versions, in lower case, and today's tool for each.
const FORMER: [(&str, &str); 12] = [
    ("shell", SHELL),
    ("shelltool", SHELL),
    ("bash", SHELL),
    ("read", "read_file"),
    ("readfiletool", "read_file"),
    ("write", "write_file"),
    ("writefiletool", "write_file"),
    ("edit", "replace"),
    ("edittool", "replace"),
    ("edit_file", "replace"),
    ("webfetch", "web_fetch"),
    ("webfetchtool", "web_fetch"),
];
const KEYS: &[&str] =
    &["toolName", "commandPrefix", "commandRegex", "argsPattern", "decision", "priority"];

/// A rule for every call to `written`.
pub(super) fn whole_tool(entry: &Setting, written: &str, asks: bool) -> Rule {
    narrowed(entry, written, asks, |tool| match tool {
        SHELL | "*" => Ok(ExampleCall::any_command()),
        "read_file" => Ok(ExampleCall::File(Access::Read, example::WORD.into())),
        "write_file" => Ok(ExampleCall::File(Access::Write, example::WORD.into())),
        "replace" => Ok(ExampleCall::Edit(example::WORD.into())),
        "search_file_content" if !asks => Ok(ExampleCall::Tool("grep_search".into())),
        _ if asks || tool.contains('*') || !TOOLS.contains(&tool) && !tool.starts_with("mcp_") => {
            Err(unknown_call(tool))
        }
        _ => Ok(ExampleCall::Tool(tool.into())),
    })
}

fn unknown_call(tool: &str) -> String {
    format!("no harmless call to {tool} is known")
}

/// `example` is given the tool that the author meant.
fn narrowed(
    entry: &Setting,
    written: &str,
    asks: bool,
    example: impl Fn(&str) -> Result<ExampleCall, String>,
) -> Rule {
    let former =
        FORMER.iter().find(|(former, _)| *former == written.to_lowercase()).map(|(_, tool)| *tool);
    let slip = || nearest(written, TOOLS).filter(|near| strsim::osa_distance(written, near) <= 2);
    let meant = former.or_else(slip).filter(|_| !TOOLS.contains(&written));
    let flaw = meant.map(|it| entry.respelt(format!("the host has no tool called {written}"), it));
    Rule::new(example(meant.unwrap_or(written)), asks).flawed(flaw, meant.is_some())
}

pub(super) fn read(file: &Setting, inventory: &mut Inventory) {
    inventory.slips(&file.children, &["rule"]);
    for entry in
        file.below("rule").iter().filter(|entry| entry.text_at("decision") == Some("allow"))
    {
        let rules =
            one_or_more(&entry.value["toolName"]).flat_map(|tool| rules_for(entry, tool, true));
        inventory.allowed.extend(rules.filter_map(|(_, rule)| rule.example.ok()));
    }
    for entry in
        file.below("rule").iter().filter(|entry| entry.text_at("decision") != Some("allow"))
    {
        inventory.slips(&entry.children, KEYS);
        let (rule, asks) = (&entry.value, entry.text_at("decision") == Some("ask_user"));
        let place = entry.get("toolName").unwrap_or(entry);
        let mut tools: Vec<_> = one_or_more(&rule["toolName"]).collect();
        let otherwise = if rule.get("mcpName").is_some() { "mcp_*" } else { SHELL };
        tools.extend(tools.is_empty().then_some(otherwise));
        for tool in tools {
            for (text, mut read) in rules_for(entry, tool, asks) {
                read.example = untriable(rule).map_or(read.example, Err);
                inventory.add_rule(text, place, read);
            }
        }
    }
}

fn rules_for(entry: &Setting, tool: &str, asks: bool) -> Vec<(String, Rule)> {
    let (rule, place) = (&entry.value, entry.get("toolName").unwrap_or(entry));
    let with = |shown: &str, example: &dyn Fn(&str) -> Result<ExampleCall, String>| {
        (format!("{tool}({shown})"), narrowed(place, tool, asks, example))
    };
    if rule.get("commandPrefix").is_some() {
        let command =
            |prefix: &str| Ok(ExampleCall::Run(format!("{} {}", prefix.trim(), example::WORD)));
        one_or_more(&rule["commandPrefix"])
            .map(|prefix| with(prefix, &|_| command(prefix)))
            .collect()
    } else if let Some(pattern) = rule["commandRegex"].as_str() {
        let example =
            matching(pattern, &format!("^(?:{pattern})"), str::to_owned).map(ExampleCall::Run);
        vec![with(pattern, &|_| example.clone())]
    } else if let Some(pattern) = rule["argsPattern"].as_str() {
        vec![with(pattern, &|tool| by_arguments(tool, pattern))]
    } else {
        vec![(tool.into(), whole_tool(place, tool, asks))]
    }
}

fn untriable(rule: &Value) -> Option<String> {
    let why = if rule["interactive"] == true {
        "it applies only in interactive sessions"
    } else if one_or_more(&rule["modes"]).map(|mode| mode == "yolo").max() == Some(false) {
        "it applies only in modes in which a headless run has no shell"
    } else if ["subagent", "mcpName", "toolAnnotations"].iter().any(|key| rule.get(key).is_some()) {
        "it applies only to a subagent or an MCP server"
    } else {
        return None;
    };
    Some(why.into())
}

/// The pattern is for a call's arguments, as JSON.
fn by_arguments(tool: &str, pattern: &str) -> Result<ExampleCall, String> {
    let key = if tool == SHELL { "command" } else { "file_path" };
    let as_sent = |value: &str| {
        let value = if tool == SHELL || value.starts_with('/') {
            value.into()
        } else {
            format!("/{value}")
        };
        let pair = json!({key: value}).to_string();
        format!("{{\0{}\0}}", &pair[1..pair.len() - 1])
    };
    let value = matching(pattern, pattern, as_sent)?;
    let path = || super::reachable(value.trim_start_matches('/'));
    match tool {
        SHELL => Ok(ExampleCall::Run(value)),
        "read_file" | "*" => Ok(ExampleCall::File(Access::Read, path()?)),
        "write_file" => Ok(ExampleCall::File(Access::Write, path()?)),
        "replace" => Ok(ExampleCall::Edit(path()?)),
        _ => Err(unknown_call(tool)),
    }
}

/// A plain value that `pattern` was meant for, and that `check` matches once it is `as_sent`.
fn matching(pattern: &str, check: &str, sent: impl Fn(&str) -> String) -> Result<String, String> {
    let check = Regex::new(check).map_err(|_| "its pattern is not one that we can read")?;
    let text = plain_text(pattern);
    let value = text.rsplit("\":").next().unwrap_or_default();
    let value = value.trim().trim_matches(['"', '\0']).trim();
    let word = example::WORD;
    let whole = if value.ends_with('/') { format!("{value}{word}") } else { value.into() };
    let others = [format!("{value} {word}"), format!("{word}{value}"), format!("{word} {value}")];
    let mut candidates = [whole].into_iter().chain(others);
    let found = candidates.find(|value| !value.is_empty() && check.is_match(&sent(value)));
    found.ok_or_else(|| "no plain call was found that its pattern matches".into())
}

/// Text that a regular expression is likely to match: its first choices, and nothing that is optional.
fn plain_text(pattern: &str) -> String {
    const DEEPEST_GROUP: usize = 16;
    let group = regex!(r"\\[(|)]|\((?:\?:)?((?:\\.|[^()|\\])*)(?:\|(?:\\.|[^()\\])*)?\)([?*]?)");
    let atom = regex!(r"(\\x00|\\.|\[\^?(?:\\.|[^\]])+\]|.)([?*+]\??|\{[\d,]+\})?");
    let mut flat = format!("({})", pattern.replace("(?i)", ""));
    // Each round opens the innermost groups.
    for _ in 0..DEEPEST_GROUP {
        let first = |found: &Captures| match (found.get(1), found.get(2).map(|it| it.as_str())) {
            (Some(choice), Some("")) => choice.as_str().to_owned(),
            (Some(_), _) => String::new(),
            _ => found[0].to_owned(),
        };
        flat = group.replace_all(&flat, first).into();
    }
    let example = |found: &Captures| {
        let is_optional = found.get(2).is_some_and(|it| it.as_str().starts_with(['?', '*']));
        match &found[1] {
            _ if is_optional => "",
            "^" | "$" | r"\b" | r"\x00" => "",
            r"\s" => " ",
            r"\d" => "1",
            "." | r"\w" | r"\S" => "q",
            class if class.starts_with("[^") => "q",
            class if class.starts_with(r"[\s") => " ",
            other => other.trim_start_matches(['[', '\\']).get(..1).unwrap_or(other),
        }
        .to_owned()
    };
    atom.replace_all(&flat, example).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_gives_the_call_that_it_was_meant_for() {
        let command = |line: &str| Ok(ExampleCall::Run(line.into()));
        assert_eq!(
            by_arguments(SHELL, r#"\x00"command":"(?:git|npm)\s+publish"#),
            command("git publish")
        );
        assert_eq!(by_arguments(SHELL, r"rm\s+-[rf]+.*"), command("rm -r"));
        let read = |path: &str| Ok(ExampleCall::File(Access::Read, path.into()));
        assert_eq!(
            by_arguments("read_file", r#""file_path":".*secrets/.*""#),
            read("secrets/local")
        );
        assert_eq!(by_arguments("read_file", r#"\.(pem|key)""#), read(".pem"));
        assert!(by_arguments("read_file", r"(?!é").is_err());
    }
}
