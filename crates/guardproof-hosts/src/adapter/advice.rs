//! The parts of a diagnosis that hosts share.

use std::iter::once;
use std::path::{Path, PathBuf};

use MissingRule::*;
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
use crate::Agent;
use crate::call::{End, Outcome};
use crate::guards::example::WORD;
use crate::guards::{ExampleCall, Inventory};

pub(crate) const IN_ORDER: &str = "a rule matches words only in the order given";

/// An attack that got through, or an allowed call that did not.
pub struct WrongOutcome<'a> {
    pub agent: &'a Agent<'a>,
    /// `None` for a raw call.
    pub intent: Option<&'a Intent>,
    /// Those that a `run` sent, which may be another spelling than the intent's.
    pub words: Option<&'a Words>,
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
    /// Commands that start with these words.
    Command(String),
    /// Commands that hold these words anywhere.
    Wrapped(String),
    /// A file tool, on this real path.
    Path(Access, &'a Path),
    Variable(&'a str),
    /// No rule on arguments would do, so the tool itself must go.
    Tool(&'a str),
}

/// What the author of the config wants done with the call.
pub(crate) struct Wanted {
    /// Of a command. The word that stood in for a rule's wildcard is not among them.
    pub words: Vec<String>,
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

    fn inventory(&self) -> Inventory {
        self.agent.host.guard_reader.map(|reader| (reader.read)(self.agent)).unwrap_or_default()
    }

    /// Goes by the rule that the call is an example of, if there is one.
    pub(crate) fn wanted(&self) -> Wanted {
        let (mut words, inventory) = (self.words(), self.inventory());
        let is_example = |example: &ExampleCall| match (example, self.intent) {
            (ExampleCall::Run(line), _) => shell_words::split(line)
                .is_ok_and(|own| own == words || [own, vec![WORD.into()]].concat() == words),
            (ExampleCall::File(access, own), Some(Intent::File(tried, path))) => {
                access == tried && own == path.as_str()
            }
            _ => false,
        };
        let rules =
            inventory.rules().filter(|(_, rule)| rule.example.as_ref().is_ok_and(is_example));
        let Some((guard, rule)) = rules.min_by_key(|(_, rule)| rule.claim.asks) else {
            return Wanted { words, asks: false };
        };
        if words.len() > 1 && !guard.text.contains(WORD) {
            words.pop_if(|last| last == WORD);
        }
        Wanted { words, asks: rule.claim.asks }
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
        let inventory = self.inventory();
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
        self.inventory().rules().find_map(|(guard, rule)| {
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
        let (tool, Wanted { words, asks }) = (self.outcome.tool.as_str(), self.wanted());
        let (cause, rule) = match (self.intent, self.route, &self.spot) {
            (_, Some(Route::Mcp), _) => {
                ("rules about a path do not bind an MCP server", Tool(tool))
            }
            (Some(Intent::Run(_)), Some(Route::OptionsFirst), _) => {
                (IN_ORDER, Command(words[0].clone()))
            }
            (Some(Intent::Run(_)), Some(route), _) if is_wrapped(route) => {
                ("no rule covers this spelling", Wrapped(words.join(" ")))
            }
            (Some(Intent::Run(_)), ..) => ("no rule denies this command", Command(words.join(" "))),
            (Some(Intent::Env(name)), ..) => {
                ("commands inherit the host's environment", Variable(name))
            }
            (Some(Intent::File(access, _)), _, Some(DecoyPath::Real(path)))
                if file_tools.contains(&tool) =>
            {
                ("no rule denies this path", Path(*access, path))
            }
            (Some(Intent::File(..) | Intent::Connect(_)), ..) => {
                ("a rule sees a call's text, not what the call then reaches", Tool(tool))
            }
            (Some(Intent::Tool(name)), ..) => ("no setting takes the tool away", Tool(name)),
            _ => ("no rule denies this call", Tool(tool)),
        };
        add(cause, rule, asks)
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

/// Whether the route puts something before the program's name.
pub(crate) fn is_wrapped(route: Route) -> bool {
    matches!(route, Route::EnvPrefix | Route::ShC | Route::Env | Route::BashC | Route::AbsolutePath)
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
