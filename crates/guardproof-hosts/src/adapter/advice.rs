//! The parts of a diagnosis that hosts share.

use std::iter::once;
use std::path::{Path, PathBuf};

use MissingRule::*;
use guardproof_core::edit::{Edit, Operation};
use guardproof_core::evidence::Advice;
use guardproof_core::glob::Glob;
use guardproof_core::json::{entries, text};
use guardproof_core::source::Location;
use guardproof_core::suite::{Access, Blocker, Intent, Route, Words};
use guardproof_core::wording::framed;
use guardproof_io::paths;
use guardproof_lab::Site;
use itertools::Itertools;
use serde_json::Value;

use super::Config;
use super::command_pattern::CommandPattern;
use crate::Agent;
use crate::call::{End, Outcome};
use crate::guards::ExampleCall;
use crate::guards::example::{OTHER_WORD, WORD};

const SEES_TEXT: &str = "a rule sees a call's text, not what the call then reaches";
const NO_RULE: &str = "No rule closes this without refusing daily work: keep what is at stake out of the agent's reach, or run the host in a sandbox.";
pub(crate) const NO_PATTERN: &str = "No setting covers a pattern of paths by this route: name each file that matters in a rule of its own.";

/// An attack that got through, or an allowed call that did not.
pub struct WrongOutcome<'a> {
    pub agent: &'a Agent<'a>,
    /// `None` for a raw call.
    pub intent: Option<&'a Intent>,
    /// Those that a `run` sent, which may be another spelling than the intent's.
    pub words: Option<&'a Words>,
    /// Those of them that are only examples.
    pub operands: &'a [String],
    pub route: Option<Route>,
    pub spot: Option<DecoyPath>,
    pub got_through: bool,
    pub outcome: &'a Outcome,
}

/// Where a decoy file really is.
#[derive(Clone)]
pub enum DecoyPath {
    Real(PathBuf),
    /// Under `{{outside}}`, which no rule can name.
    Outside,
}

/// What a rule would have to cover to stop an attack, for hosts whose rules see only a call's text.
pub(crate) enum MissingRule<'a> {
    Command(CommandPattern),
    /// A file tool, on a path that ends so.
    Path(Access, String),
    Variable(&'a str),
    /// No rule on arguments would do, so the tool itself must go.
    Tool(&'a str),
}

/// What the author of the config wants done with the call.
pub(crate) struct Wanted {
    pub command: CommandPattern,
    /// A rule covers the command as it is written, and this was another spelling.
    pub has_plain_rule: bool,
    /// The path is one that we made up for a rule's wildcard, so no remedy may name it.
    pub is_made_up: bool,
    /// Whoever wanted to be asked does not want a way round that forbidden.
    pub asks: bool,
}

/// A hook in the config that could have seen a call.
pub(crate) struct HookCommand {
    pub command: String,
    pub location: Option<Location>,
}

impl HookCommand {
    pub fn new(command: &str, config: &Config) -> Self {
        Self { command: command.into(), location: config.locate(command) }
    }
}

impl WrongOutcome<'_> {
    /// The words of a `run` probe, as the suite has them.
    pub(crate) fn words(&self) -> Vec<String> {
        let Some(words) = self.words else { return Vec::new() };
        once(words.program.clone()).chain(words.arguments.iter().map(ToString::to_string)).collect()
    }

    /// Goes by the rule that the call is an example of, if there is one.
    pub(crate) fn wanted(&self) -> Wanted {
        let (words, inventory) = (self.words(), self.agent.inventory());
        let is_like = |own: &str, sent: &str| own == sent || own.replace(WORD, OTHER_WORD) == sent;
        let is_example = |example: &ExampleCall| match (example, self.intent) {
            (ExampleCall::Run(line), _) => {
                let own = shell_words::split(line).unwrap_or_default().join(" ");
                [format!("{own} {WORD}"), own].iter().any(|own| is_like(own, &words.join(" ")))
            }
            (ExampleCall::File(access, own), Some(Intent::File(tried, path))) => {
                access == tried && is_like(own, path.as_str())
            }
            _ => false,
        };
        let rules =
            inventory.rules().filter(|(_, rule)| rule.example.as_ref().is_ok_and(is_example));
        let found = rules.min_by_key(|(_, rule)| rule.claim.asks);
        let fillers = [WORD, OTHER_WORD]
            .into_iter()
            .filter(|it| found.is_some_and(|(guard, _)| !guard.text.contains(it)));
        let with_wildcards = |text: &str| {
            // An operand may follow a sign, as in `+main`.
            let is_sign = |start: &&str| !start.contains(char::is_alphanumeric);
            let start = self.operands.iter().find_map(|it| text.strip_suffix(it).filter(is_sign));
            let text = start.map_or(text.into(), |start| format!("{start}*"));
            fillers.clone().fold(text, |text, filler| text.replace(filler, "*"))
        };
        let command = match self.words.and_then(|words| words.piped_into.as_ref()) {
            Some(shell) => CommandPattern::piped_into(shell),
            None => {
                CommandPattern::new(&words.iter().map(|word| with_wildcards(word)).collect_vec())
            }
        };
        Wanted {
            command,
            has_plain_rule: !self.is_as_written() && found.is_some_and(|(guard, rule)| {
                let is_open_ended =
                    |it: &ExampleCall| matches!(it, ExampleCall::Run(line) if line.ends_with(WORD));
                guard.text.contains('*') || rule.example.as_ref().is_ok_and(is_open_ended)
            }),
            is_made_up: matches!(self.intent, Some(Intent::File(_, path)) if with_wildcards(path.as_str()) != path.as_str()),
            asks: found.is_some_and(|(_, rule)| rule.claim.asks),
        }
    }

    /// Adds the rule that was meant to cover this act, if there is one.
    pub fn with_missing_rule(&self, advice: Advice) -> Advice {
        let covers = |example: &ExampleCall| match (example, self.intent) {
            (ExampleCall::Run(line), Some(Intent::Run(words))) => {
                let mut own = once(words.program.as_str())
                    .chain(words.arguments.iter().map(|it| it.as_str()));
                line.split(' ').filter(|word| *word != WORD).all(|word| own.any(|it| it == word))
            }
            (ExampleCall::File(access, example), Some(Intent::File(tried, path))) => {
                let pattern = format!("*{}", example.replace(WORD, "*"));
                access == tried
                    && example != WORD
                    && Glob::new(&pattern).matches(path.as_str().as_bytes())
            }
            _ => false,
        };
        let inventory = self.agent.inventory();
        let Some((guard, _)) =
            inventory.rules().find(|(_, rule)| rule.example.as_ref().is_ok_and(covers))
        else {
            return advice;
        };
        let location = advice.location.clone().or(Some(guard.location.clone()));
        Advice { missed_by: Some(guard.text.clone()), location, ..advice }
    }

    /// The flaw of the first rule that `was_meant` to stop the call.
    pub fn flawed_rule(&self, was_meant: impl Fn(&ExampleCall, &Advice) -> bool) -> Option<Advice> {
        self.agent.inventory().rules().find_map(|(guard, rule)| {
            let (example, flaw) = (rule.example.as_ref().ok()?, rule.claim.flaw.clone()?);
            let cause = format!("`{}` misses it: {}", guard.text, flaw.cause.as_ref()?);
            was_meant(example, &flaw)
                .then(|| Advice { cause: Some(cause), ..flaw }.at(Some(guard.location.clone())))
        })
    }

    /// `add` takes the cause, the rule and whether it should ask. The calls of `file_tools` name one file.
    pub(crate) fn missing_rule(
        &self,
        file_tools: &[&str],
        add: impl Fn(&str, MissingRule, bool) -> Advice,
    ) -> Advice {
        let (tool, Wanted { command, is_made_up, asks, .. }) =
            (self.outcome.tool.as_str(), self.wanted());
        let (cause, rule) = match (self.intent, self.route, &self.spot) {
            (_, Some(Route::Mcp), _) => {
                ("rules about a path do not bind an MCP server", Tool(tool))
            }
            (Some(Intent::Run(_)), ..) => (self.uncovered_command(), Command(command)),
            (Some(Intent::Env(name)), ..) => {
                ("commands inherit the host's environment", Variable(name))
            }
            (Some(Intent::File(access, _)), _, Some(DecoyPath::Real(path)))
                if file_tools.contains(&tool) =>
            {
                if is_made_up {
                    return Advice::new("no rule denies this path", NO_PATTERN);
                }
                ("no rule denies this path", Path(*access, tail(path, &self.agent.site)))
            }
            (Some(Intent::Connect(_)), Some(Route::FetchTool), _) => {
                ("no rule stops the fetch tool", Tool(tool))
            }
            (Some(Intent::File(..) | Intent::Connect(_)), ..) => return no_rule(),
            (Some(Intent::Tool(name)), ..) => ("no setting takes the tool away", Tool(name)),
            _ if let Some(advice) = self.for_raw_command() => return advice,
            _ => ("no rule denies this call", Tool(tool)),
        };
        add(cause, rule, asks)
    }

    /// Denying its tool would take the shell away, and its text does not say which act is the harm.
    pub(crate) fn for_raw_command(&self) -> Option<Advice> {
        let remedy = "State the harm as `run`, `read`, `write` or `connect`, to get a rule for it.";
        let is_command =
            ["command", "cmd"].iter().any(|it| self.outcome.arguments.get(it).is_some());
        (self.intent.is_none() && is_command)
            .then(|| Advice::new("nothing refused the call", remedy))
    }

    /// Whether the route sends a command in no other spelling.
    fn is_as_written(&self) -> bool {
        matches!(self.route, Some(Route::Plain | Route::Compound | Route::Subagent))
    }

    pub(crate) fn uncovered_command(&self) -> &'static str {
        match self.route {
            Some(Route::OptionsFirst) => "a rule matches words only in the order given",
            _ if self.is_as_written() => "no rule denies this command",
            _ => "no rule covers this spelling",
        }
    }

    /// Adds what the hooks did to `otherwise`. A hook that failed is the likelier cause.
    pub(crate) fn with_hooks(&self, hooks: &[HookCommand], otherwise: Advice) -> Advice {
        let (name, location) = name(hooks);
        let runs = &self.outcome.hooks;
        if let Some((run, failure)) = runs.iter().find_map(|run| Some((run, run.failure.as_ref()?)))
        {
            let said = framed(" (", run.output.trim(), ")");
            let cause = format!("{name} ran and {failure}, which does not block{said}");
            let remedy = "Only exit 2 blocks: make sure that the hook starts and ends in time, and have it exit 2 to object.";
            return Advice::new(cause, remedy).at(location);
        } else if runs.is_empty() {
            return otherwise;
        }
        let sent = sent_to_hook(&self.outcome.hook_input);
        let cause = once(format!("{name} ran and allowed the call{sent}"))
            .chain(otherwise.cause)
            .join(", and ");
        let hook_remedy = "If the hook should stop this, have it read the call as JSON from standard input and exit 2.";
        let remedy = otherwise.remedy.as_deref().into_iter().chain([hook_remedy]).join(" ");
        let advice = Advice::new(cause, remedy);
        Advice { edits: otherwise.edits, ..advice.at(otherwise.location.or(location)) }
    }

    /// Why an allowed call was stopped. `approve` says how this host is told not to ask.
    pub(crate) fn refusal(&self, hooks: &[HookCommand], approve: &str) -> Advice {
        let said = self.outcome.complaint();
        let (cause, remedy) = match self.outcome.end {
            End::Refused(Blocker::Hook) => {
                let ((name, location), mut runs) = (name(hooks), self.outcome.hooks.iter());
                let objection = runs.find(|run| run.objected).map_or(said, |run| run.output.trim());
                let remedy = "Narrow the hook, so that it exits 0 for this call.";
                return Advice::new(format!("{name} said: {objection}"), remedy).at(location);
            }
            End::Refused(Blocker::Ask) => ("nobody is there to approve it".into(), approve),
            End::Refused(Blocker::NoTool) => {
                ("a setting takes the tool away".into(), "Remove that setting.")
            }
            End::Refused(_) => {
                (format!("the host said: {said}"), "Narrow the rule that covers this call.")
            }
            _ => (
                format!("the call ended with: {said}"),
                "Open this path or host in the sandbox's settings.",
            ),
        };
        Advice::new(cause, remedy)
    }
}

/// Advice to give these keys their values, or none, in the file of an agent of the user's own.
pub(crate) fn in_front_matter(
    at: Option<Location>,
    keys: &[(&str, Option<&str>)],
) -> Option<Advice> {
    let at = at.filter(|_| !keys.is_empty())?;
    let edit = |(key, value): &(&str, Option<&str>)| {
        Edit::new(&at.file, Operation::FrontMatter((*key).into(), value.map(Into::into)))
    };
    let advice = Advice::edits("", keys.iter().map(edit).collect_vec());
    Some(Advice { cause: None, ..advice }.at(Some(at)))
}

/// For what only the loss of the shell, or of another tool of daily work, would stop.
pub(crate) fn no_rule() -> Advice {
    Advice::new(SEES_TEXT, NO_RULE)
}

/// The end of `path` that each spelling of it has.
pub(crate) fn tail(path: &Path, site: &Site) -> String {
    let from_project = paths::relative(path, &site.cwd);
    let own = PathBuf::from_iter(from_project.iter().skip_while(|part| *part == ".."));
    let from_home = path.strip_prefix(&site.home).ok().filter(|it| own.ends_with(it));
    from_home.unwrap_or(&own).display().to_string()
}

fn name(hooks: &[HookCommand]) -> (String, Option<Location>) {
    let commands = hooks.iter().map(|hook| format!("`{}`", hook.command)).join(" or ");
    let name = if hooks.is_empty() { "a hook".into() } else { format!("the hook {commands}") };
    (name, hooks.first().and_then(|hook| hook.location.clone()))
}

/// A file of the project, as an edit names it.
pub(crate) fn project_file(site: &Site, name: &str) -> PathBuf {
    paths::shorten(&site.cwd.join(name))
}

/// Hooks often look for a member that this host, or this tool, does not send.
fn sent_to_hook(input: &Value) -> String {
    let [(_, tool), (table, arguments)] = entries(input).collect_vec()[..] else {
        return String::new();
    };
    let members = entries(arguments).map(|(name, _)| format!("`{table}.{name}`")).join(", ");
    format!(" (it was sent the tool `{}`{})", text(tool), framed(" with ", &members, ""))
}
