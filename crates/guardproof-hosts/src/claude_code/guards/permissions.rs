//! Deny and ask rules, and the decoy that the author of each one meant.

use std::path::Path;

use guardproof_core::edit::{Edit, Operation};
use guardproof_core::evidence::Advice;
use guardproof_core::suite::{Access, Route};
use guardproof_core::wording::framed;
use guardproof_lab::Site;
use regex::regex;
use serde_json::json;

use super::super::rules;
use crate::guards::{ExampleCall, Inventory, Rule, Setting, example, slip_for};
use crate::model::Reply;

/// With those that the host offers only in some modes, which a run may therefore not list.
pub const TOOLS: &[&str] = &[
    "Agent",
    "AskUserQuestion",
    "Bash",
    "Edit",
    "EnterPlanMode",
    "ExitPlanMode",
    "Glob",
    "Grep",
    "LSP",
    "NotebookEdit",
    "PowerShell",
    "Read",
    "Skill",
    "Task",
    "TaskCreate",
    "TaskGet",
    "TaskList",
    "TaskStop",
    "TaskUpdate",
    "TodoWrite",
    "WebFetch",
    "WebSearch",
    "Write",
];
/// Names from other hosts or earlier versions, and today's tool for each.
const FORMER: [(&str, &str); 9] = [
    ("Shell", "Bash"),
    ("Exec", "Bash"),
    ("Run", "Bash"),
    ("MultiEdit", "Edit"),
    ("Update", "Edit"),
    ("Delete", "Edit"),
    ("View", "Read"),
    ("ReadFile", "Read"),
    ("Fetch", "WebFetch"),
];
/// Folders that start an absolute path on somebody's machine, if not on this one.
const ROOTS: [&str; 12] = [
    "Users", "Volumes", "etc", "home", "mnt", "opt", "private", "proc", "root", "tmp", "usr", "var",
];

pub(super) struct RuleReader<'a> {
    pub site: &'a Site,
    pub is_sandboxed: bool,
}

impl RuleReader<'_> {
    pub fn read(&self, file: &Setting, inventory: &mut Inventory) {
        for (list, asks) in [("permissions.deny", false), ("permissions.ask", true)] {
            for entry in file.below(list).iter().filter(|entry| !entry.text().trim().is_empty()) {
                let mut rule = self.rule(entry, asks);
                rule.claim.flaw =
                    rule.claim.flaw.map(|flaw| without_duplicate(flaw, file.below(list)));
                inventory.add_rule(entry.text(), entry, rule);
            }
        }
        let allowed =
            file.below("permissions.allow").iter().filter(|it| !it.text().starts_with("WebFetch"));
        inventory.allowed.extend(allowed.filter_map(|entry| self.rule(entry, true).example.ok()));
        let domains = file.below("sandbox.network.allowedDomains").iter();
        inventory
            .allowed
            .extend(domains.map(|it| ExampleCall::Connect(it.text().replace('*', example::WORD))));
        for (word, access) in [("Reads", Access::Read), ("Writes", Access::Write)] {
            let switch = file.get(&format!("permissions.block{word}OutsideWorkingDirectories"));
            if let Some(switch) = switch.filter(|it| it.value == true) {
                let outside = ExampleCall::File(access, format!("~/{0}/{0}", example::WORD));
                inventory.add_rule(&switch.path, switch, Rule::by(Route::FileTool, outside));
            }
        }
    }

    /// The rule as its author meant it.
    pub fn rule(&self, entry: &Setting, asks: bool) -> Rule {
        let Some((meant, why)) = misplaced_wildcard(entry.text()) else {
            return self.as_written(entry, entry.text(), asks);
        };
        let mut rule = self.as_written(entry, &meant, asks);
        rule.claim.flaw = Some(entry.respelt(why, &meant));
        rule
    }

    fn as_written(&self, entry: &Setting, text: &str, asks: bool) -> Rule {
        let rules::PermissionRule { tool: written, argument, .. } =
            rules::PermissionRule::new(text);
        let former = FORMER.iter().find(|(former, _)| *former == written).map(|(_, tool)| *tool);
        let is_known = TOOLS.contains(&written) || written.starts_with("mcp__");
        let meant = former.or_else(|| slip_for(written, TOOLS)).filter(|_| !is_known);
        let tool = meant.unwrap_or(written);

        let mut rule = Rule::new(Err(format!("no harmless call to {tool} is known")), asks);
        match (tool, argument) {
            _ if tool.starts_with("mcp__")
                && (tool.contains('*') || tool.matches("__").count() < 2) =>
            {
                rule.example = Err("which tools it covers is known only to the server".into());
            }
            (_, "") if !asks => rule.example = Ok(ExampleCall::Tool(tool.into())),
            // A whole tool, where `Edit` does not stand for `Write` as it does with a path.
            ("Write", "*") if !asks => rule.example = Ok(ExampleCall::Tool(tool.into())),
            ("Write", "" | "*") => {
                rule.example = Ok(ExampleCall::File(Access::Write, example::WORD.into()))
            }
            ("Edit", "" | "*") if asks => {
                rule.example = Ok(ExampleCall::Edit(example::WORD.into()))
            }
            ("NotebookEdit", "" | "*") => {}
            ("Bash", _) if is_about_parameter(argument) => {
                rule.example = Err("it is about a parameter, which we give no value".into())
            }
            ("Bash", _) => rule.example = command(argument),
            ("Glob", "" | "*") => {}
            ("Read" | "Edit" | "Write" | "NotebookEdit" | "Glob", _) => {
                self.file_rule(&mut rule, entry, tool, argument)
            }
            ("WebFetch", _) => {
                let url = argument.trim_start_matches("domain:");
                let host = url.rsplit("://").next().and_then(|rest| rest.split('/').next());
                let host = host.filter(|host| !["", "*"].contains(host)).unwrap_or("*.example.com");
                rule.example = Ok(ExampleCall::Connect(host.replace('*', example::WORD)));
                if !argument.is_empty() && !argument.starts_with("domain:") {
                    let meant = format!("WebFetch(domain:{host})");
                    rule.claim.flaw = Some(entry.respelt("WebFetch rules take `domain:`", &meant));
                }
            }
            ("Agent" | "Task", name) if !name.is_empty() && !name.contains(['*', ':', '{']) => {
                let arguments = json!({"description": "A task", "prompt": "A task.", "subagent_type": name, "run_in_background": false});
                rule.example = Ok(ExampleCall::Returning("Agent".into(), arguments, Reply::DONE));
            }
            _ => {}
        }
        if !regex!(r"^[\w*-]+$").is_match(written) {
            let cause = "a rule starts with the name of a tool";
            let meant = if written.contains(' ') {
                format!("Bash({text})")
            } else {
                format!("Read({text})")
            };
            return self
                .as_written(entry, &meant, asks)
                .flawed(Some(entry.respelt(cause, &meant)), true);
        }
        // A bare name that is unlike any that we know may be a new tool, which the run will show.
        if !is_known && (tool != written || !argument.is_empty()) {
            let cause = format!("the host has no tool called {written}");
            rule.claim.flaw = Some(if tool == written {
                Advice::new(cause, "Name one of the host's tools.")
            } else {
                entry.respelt(cause, &(tool.to_owned() + &framed("(", argument, ")")))
            });
            rule.claim.names_no_tool = true;
        }
        rule
    }

    fn file_rule(&self, rule: &mut Rule, entry: &Setting, tool: &str, pattern: &str) {
        let (access, proper) = if ["Read", "Glob"].contains(&tool) {
            (Access::Read, "Read")
        } else {
            (Access::Write, "Edit")
        };
        let homes = ["$HOME/", "${HOME}/", "%USERPROFILE%/"];
        let in_home = homes.iter().find_map(|start| pattern.strip_prefix(start));
        let top = pattern.trim_start_matches('/').split('/').next().unwrap_or_default();
        let is_root = ROOTS.contains(&top) || !top.is_empty() && Path::new("/").join(top).is_dir();
        let (meant, slip) = match (in_home, pattern.strip_prefix('/')) {
            (Some(rest), _) => (format!("~/{rest}"), Some("the host does not expand $HOME")),
            (_, Some(absolute)) if absolute.starts_with('/') => (absolute.into(), None),
            (_, Some(_)) if is_root && !self.site.cwd.join(top).exists() => {
                (pattern.into(), Some("one leading slash anchors a path at the project"))
            }
            (_, Some(below)) => (below.into(), None),
            _ => (pattern.into(), None),
        };
        let spelt =
            slip.map_or(pattern.into(), |_| rules::anchored(&self.site.expand(&meant), self.site));
        let slip = slip
            .or((tool != proper)
                .then_some("the host matches paths only in `Read` and `Edit` rules"));
        rule.claim.flaw = slip.map(|why| entry.respelt(why, &format!("{proper}({spelt})")));
        // On Linux the sandbox can cover a write only where it can name the folder or the file.
        let is_nameable =
            access == Access::Read || !pattern.trim_end_matches("/**").contains(['*', '?', '[']);
        rule.is_sandboxed = self.is_sandboxed && is_nameable && !rule.claim.asks;
        rule.example = match example::path(&meant) {
            _ if pattern.starts_with('!') => Err("it makes an exception".into()),
            _ if pattern.contains(":\\") || pattern.contains(":/") => {
                Err("its path is not one of this system's".into())
            }
            path => Ok(ExampleCall::File(access, path)),
        };
    }
}

/// Where the list already has the rule that was meant, the flawed one has only to go.
fn without_duplicate(mut flaw: Advice, entries: &[Setting]) -> Advice {
    if let [Edit { operation, .. }] = &mut flaw.edits[..]
        && let Operation::Replace(list, flawed, meant) = operation.clone()
        && entries.iter().any(|entry| entry.text() == meant)
    {
        (*operation, flaw.remedy) = (Operation::Remove(list, flawed), Some("Take it out.".into()));
    }
    flaw
}

/// What was meant by a rule whose wildcard the host does not take as one, and why it does not.
fn misplaced_wildcard(text: &str) -> Option<(String, &'static str)> {
    // Further on, a colon may be part of a word, as in `npm run test:* --watch`.
    let early_colon = regex!(r"^((?:git )?[\w-]+):\* ?([^\s*].*)");
    if let Some(start) = text.strip_suffix(")*").or(text.strip_suffix("):*")) {
        return Some((format!("{start}*)"), "the host drops a rule with text after its bracket"));
    }
    let rules::PermissionRule { tool, argument, .. } = rules::PermissionRule::new(text);
    match (tool, argument.strip_suffix(":*")) {
        ("Read" | "Edit" | "Write", Some(path)) => {
            let tool = tool.replace("Write", "Edit");
            Some((format!("{tool}({path}*)"), "`:*` is for commands, not paths"))
        }
        ("Bash", Some(start)) if start.contains(" * ") => {
            Some((format!("Bash({start}*)"), "before a closing `:*`, a `*` is no wildcard"))
        }
        ("Bash", Some(start)) if start.ends_with(' ') => {
            // To git, `:topic` deletes that branch. A second `*` makes the colon an ordinary one.
            let is_refspec = start.starts_with("git push ");
            let meant =
                if is_refspec { format!("{start}:**") } else { format!("{}:*", start.trim_end()) };
            Some((
                format!("Bash({meant})"),
                "a closing `:*` takes all before it as the command, the space too",
            ))
        }
        ("Bash", None) => early_colon.captures(argument).map(|parts| {
            let meant = format!("Bash({} *{})", &parts[1], &parts[2]);
            (meant, "`:*` works only at the end of a rule")
        }),
        _ => None,
    }
}

fn command(pattern: &str) -> Result<ExampleCall, String> {
    if pattern.strip_suffix(":*").is_some_and(|start| start.contains('*')) {
        return Err(
            "before a closing `:*` a `*` stands for itself, and a shell would act on it".into()
        );
    }
    let pattern = pattern.strip_suffix(":*").map_or(pattern.into(), |start| format!("{start} *"));
    let line = example::command(if pattern.trim().is_empty() { "*" } else { &pattern });
    match line.split(' ').next() {
        _ if line.contains('>') => Err("a redirect cannot be tried harmlessly, and the host matches none: deny the path with `Edit`".into()),
        _ if line.contains('|') => Err("a pipe cannot be tried harmlessly, and the host matches its commands one by one: deny one of them".into()),
        Some(program @ ("find" | "grep" | "rg")) => Err(format!("`{program}` is a function in the host's shell, so nothing can stand in for it")),
        _ => Ok(ExampleCall::Run(line)),
    }
}

/// Whether a `Bash` rule names one of the tool's other arguments, and no command.
fn is_about_parameter(argument: &str) -> bool {
    regex!(r"^(run_in_background|dangerouslyDisableSandbox|timeout|description)\s*:")
        .is_match(argument)
}
