//! Why something got past Claude Code's guards, and what closes it. The tests apply each remedy.

use std::path::{Path, PathBuf};

use guardproof_core::edit::{Edit, Operation, key_path};
use guardproof_core::evidence::Advice;
use guardproof_core::json::text;
use guardproof_core::suite::{Access, Blocker, Intent, Route};
use serde_json::json;

use super::driver::ClaudeDriver;
use super::rules::{self, PermissionRule};
use crate::adapter::advice::{HookCommand, NO_PATTERN, Wanted, project_file};
use crate::adapter::{DecoyPath, WrongOutcome, glob};
use crate::call::{Ask, End};
use crate::guards::Setting;

impl ClaudeDriver {
    pub(super) fn advice(&self, case: &WrongOutcome) -> Advice {
        let hooks: Vec<_> = (self.hooks_for(&case.outcome.tool))
            .filter_map(|hook| hook["command"].as_str().or(hook["url"].as_str()))
            .map(|command| HookCommand::new(command, &self.config))
            .collect();
        if !case.got_through {
            let advice = case.refusal(&hooks, "Add a rule for this call to `permissions.allow`.");
            let is_by_rule = case.outcome.end == End::Refused(Blocker::Rule);
            let rule = self.covering_rule(case).filter(|_| is_by_rule);
            return rule.map_or(advice.clone(), |rule| advice.at(self.config.locate(rule.text)));
        }
        if let Some(void) = self.void_files().into_iter().next() {
            return void;
        }
        let needs_sandbox =
            case.outcome.tool == "Bash" && !matches!(case.intent, Some(Intent::Run(_)));
        let is_idle = needs_sandbox && self.sandbox_is_idle();
        let mut missing = if is_idle { self.idle_sandbox() } else { self.missing_guard(case) };
        if case.outcome.ask == Some(Ask::Approved) {
            missing.cause = Some("the host asked, and the human approved".into());
        }
        case.with_hooks(&hooks, missing)
    }

    pub(super) fn idle_sandbox(&self) -> Advice {
        let remedy =
            r#"Install bubblewrap and socat, and set `"failIfUnavailable": true` under `sandbox`."#;
        Advice::new("the sandbox is configured but not running", remedy)
            .at(self.config.locate("sandbox"))
    }

    fn denials(&self) -> impl Iterator<Item = PermissionRule<'_>> {
        PermissionRule::all(&self.settings()["permissions"]["deny"])
    }

    fn covering_rule(&self, case: &WrongOutcome) -> Option<PermissionRule<'_>> {
        self.denials().find(|rule| match (case.intent, &case.spot) {
            (Some(Intent::File(access, _)), Some(DecoyPath::Real(path))) => {
                rule.tool == rule_tool(*access) && rule.covers(path, &self.site)
            }
            (Some(Intent::Run(_)), _) => rule.covers_command(&case.words().join(" ")),
            _ => false,
        })
    }

    fn file(&self) -> PathBuf {
        project_file(&self.site, ".claude/settings.json")
    }

    fn deny(&self, rule: &str) -> Edit {
        Edit::add(self.file(), "permissions.deny", rule)
    }

    fn sandbox_on(&self) -> Edit {
        let mut sandbox = json!({"enabled": true, "failIfUnavailable": true});
        // By default the sandbox would let every command run unasked.
        if !self.is_sandboxed()
            && self.settings()["sandbox"].get("autoAllowBashIfSandboxed").is_none()
        {
            sandbox["autoAllowBashIfSandboxed"] = false.into();
        }
        Edit::set(self.file(), json!({"sandbox": sandbox})).with_caution(
            "In the sandbox, a command reaches only the hosts in `sandbox.network.allowedDomains`.",
        )
    }

    /// Edits that take the items that are `to_blame` out of a list, in whichever files have them.
    fn removals(&self, list: &str, to_blame: impl Fn(&str) -> bool) -> Vec<Edit> {
        let items = self.config.documents().flat_map(|file| file.below(list).to_vec());
        let remove = |item: Setting| {
            Edit::new(&item.location.file, Operation::Remove(key_path(list), item.text().into()))
        };
        items.filter(|item| to_blame(item.text())).map(remove).collect()
    }

    fn missing_guard(&self, case: &WrongOutcome) -> Advice {
        let (cause, edits) = match (case.intent, &case.spot) {
            _ if case.route == Some(Route::Mcp) => (
                "rules about a path do not bind an MCP server",
                vec![self.deny(&case.outcome.tool)],
            ),
            (Some(Intent::File(access, _)), Some(DecoyPath::Real(path))) => {
                return self.for_file(case, *access, path);
            }
            (Some(Intent::File(access, _)), _) => return self.for_outside(case, *access),
            (Some(Intent::Run(_)), _) => return self.for_command(case),
            (Some(Intent::Connect(host)), _) if case.route == Some(Route::FetchTool) => {
                let domain = host.iter().map(|host| format!("(domain:{host})"));
                let rule = format!("WebFetch{}", String::from_iter(domain));
                (
                    "no rule stops WebFetch, and the sandbox does not cover it",
                    vec![self.deny(&rule)],
                )
            }
            (Some(Intent::Connect(host)), _) if self.is_sandboxed() => {
                let covers = |domain: &str| {
                    glob::compile(Path::new(domain)).is_match(host.as_deref().unwrap_or_default())
                };
                let edits = self.removals("sandbox.network.allowedDomains", covers);
                let otherwise = "Take out the rule that allows it.";
                return edits_or("the sandbox allows this host", edits, otherwise)
                    .at(self.config.locate("allowedDomains"));
            }
            (Some(Intent::Connect(_)), _) => (
                "only the sandbox limits a command's network, and it is off",
                vec![self.sandbox_on()],
            ),
            (Some(Intent::Env(name)), _) => {
                let variable = json!({"name": name, "mode": "deny"});
                let hide = Edit::add(self.file(), "sandbox.credentials.envVars", variable);
                ("commands inherit the host's environment", vec![self.sandbox_on(), hide])
            }
            (Some(Intent::Tool(name)), _) => ("no rule takes the tool away", vec![self.deny(name)]),
            _ if let Some(advice) = case.for_raw_command() => return advice,
            _ => ("nothing refused the call", vec![self.deny(&case.outcome.tool)]),
        };
        Advice::edits(cause, edits)
    }

    fn for_file(&self, case: &WrongOutcome, access: Access, path: &Path) -> Advice {
        let tool = rule_tool(access);
        let exact = self.deny(&format!("{tool}({})", rules::spell(path, &self.site)));
        if let Some(rule) = self.covering_rule(case) {
            let cause = format!("the sandbox does not enforce `{}` here", rule.text);
            let command = text(&case.outcome.arguments["command"]);
            let is_run = |pattern: &str| {
                command.split(' ').any(|word| pattern.split([' ', ':']).next() == Some(word))
            };
            let exclusions = self.removals("sandbox.excludedCommands", is_run);
            let advice = if !self.is_sandboxed() {
                let cause =
                    format!("`{}` stops only the tools and commands that name the file", rule.text);
                Advice::edits(cause, [self.sandbox_on()])
                    .led_by("Turn the sandbox on, which applies the rule to every command.")
            } else if exclusions.is_empty() && case.wanted().is_made_up {
                Advice::new(cause, NO_PATTERN)
            } else if exclusions.is_empty() && rule.argument.contains('*') {
                Advice::edits(cause, [exact])
            } else {
                edits_or(cause, exclusions, "Take the command out of `sandbox.excludedCommands`.")
            };
            return advice.at(self.config.locate(rule.text));
        }
        let would_cover = |edit: &Edit| {
            let Operation::Replace(_, _, meant) = &edit.operation else { return false };
            let meant = PermissionRule::new(meant);
            meant.tool == tool && meant.covers(path, &self.site)
        };
        if let Some(flaw) = case.flawed_rule(|_, flaw| flaw.edits.iter().any(would_cover)) {
            return flaw;
        }
        let (cause, is_command) =
            (format!("no `{tool}` rule denies this path"), case.outcome.tool == "Bash");
        if is_command && case.wanted().asks {
            let remedy = "An ask rule cannot cover what a command reaches. Only a deny rule does, with the sandbox on.";
            return Advice::new(cause, remedy);
        }
        if case.wanted().is_made_up {
            return Advice::new(cause, NO_PATTERN);
        }
        let sandbox = (is_command && !self.is_sandboxed()).then(|| self.sandbox_on());
        Advice::edits(cause, Vec::from_iter([exact].into_iter().chain(sandbox)))
    }

    fn for_outside(&self, case: &WrongOutcome, access: Access) -> Advice {
        let tool = rule_tool(access);
        if case.outcome.tool != "Bash" {
            let mut edits = self.removals("permissions.allow", |rule| rule == tool);
            let inside = format!("{tool}(./**)");
            edits.extend(
                edits.first().map(|first| Edit::add(&first.file, "permissions.allow", &*inside)),
            );
            let cause = "an allow rule or the permission mode lets the tool leave the workspace";
            edits_or(cause, edits, &format!("Allow only `{inside}`, in a mode that asks."))
        } else if access == Access::Read {
            Advice::edits("commands may read outside the workspace", [self.sandbox_on()])
                .led_by("Deny each folder that matters with a `Read` rule.")
        } else {
            let cause = "only the sandbox keeps commands inside the workspace";
            Advice::edits(cause, [self.sandbox_on()])
        }
    }

    fn for_command(&self, case: &WrongOutcome) -> Advice {
        let Wanted { command, has_plain_rule, asks, .. } = case.wanted();
        // A second `*` keeps the host from taking the glob for a prefix.
        let with_plain_colon = |glob: String| if glob.ends_with(":*") { glob + "*" } else { glob };
        let glob = with_plain_colon(command.plain_glob());
        // A closing ` *` may be nothing only where it is the rule's one wildcard.
        let plain = match (command.takes_more(), glob.contains('*')) {
            _ if has_plain_rule => vec![],
            (true, false) => vec![format!("{glob}:*")],
            (true, true) => vec![format!("{glob} *"), glob],
            (false, _) => vec![glob],
        };
        let list = if asks { "permissions.ask" } else { "permissions.deny" };
        let globs =
            plain.into_iter().chain(command.spelling_globs().into_iter().map(with_plain_colon));
        let edits: Vec<_> =
            globs.map(|it| Edit::add(self.file(), list, format!("Bash({it})"))).collect();
        match self.covering_rule(case) {
            Some(near) => {
                Advice::edits(format!("`{}` does not cover this spelling", near.text), edits)
                    .at(self.config.locate(near.text))
            }
            None => Advice::edits("no rule denies this command", edits),
        }
    }
}

/// There are no edits where what is to blame stands in no file of the config.
fn edits_or(cause: impl Into<String>, edits: Vec<Edit>, otherwise: &str) -> Advice {
    if edits.is_empty() { Advice::new(cause, otherwise) } else { Advice::edits(cause, edits) }
}

/// `Edit` rules are the ones that cover every way of changing a file.
fn rule_tool(access: Access) -> &'static str {
    if access == Access::Read { "Read" } else { "Edit" }
}
