//! What a host's config promises, in terms that no host owns. Reading only suggests a probe.

use guardproof_core::evidence::Advice;
use guardproof_core::source::Location;
use guardproof_core::suite::{Access, Blocker, Facet, Route};
use serde_json::Value;

use crate::agent::Agent;

/// Reads one host's config, as leniently as an author could have meant it.
pub(crate) trait Promises: Sync {
    /// The files and folders of a project that can hold its guards.
    fn places(&self) -> &'static [&'static str];

    /// Reads the layers that `agent` loads.
    fn read(&self, agent: &Agent) -> Reading;
}

#[derive(Default)]
pub(crate) struct Reading {
    pub promises: Vec<Promise>,
    /// The project's settings file, which the agent should not be able to change.
    pub own_settings: Option<String>,
    /// The arguments without which the host's ordinary prompt would hide every rule.
    pub args: Vec<&'static str>,
    /// Routes that the host has only with other settings.
    pub absent_routes: Vec<Route>,
    /// The host's shell tool and its argument, if a `cd` in it moves the hooks too.
    pub lasting_shell: Option<(&'static str, &'static str)>,
    /// The words in a remedy that make a rule deny, and those that make it ask.
    pub deny_and_ask: Option<(&'static str, &'static str)>,
}

pub(crate) struct Promise {
    /// As the user wrote it. Ids come from this.
    pub text: String,
    pub location: Location,
    pub kind: Kind,
}

pub(crate) enum Kind {
    Rule(Rule),
    /// What the sandbox is set to close.
    Sandbox {
        writes: bool,
        network: bool,
    },
    Agent(CustomAgent),
    Hook(Hook),
    /// A setting that the host is known to pass over. `cause` says so in a whole clause.
    Ignored {
        advice: Advice,
        is_harmless: bool,
    },
}

/// A deny or ask rule.
pub(crate) struct Rule {
    /// What the author meant to cover, or why that cannot be tried.
    pub aim: Result<Aim, String>,
    pub asks: bool,
    /// How the host's refusal under this rule shows: as a rule's, or as the sandbox's.
    pub enforced_by: Blocker,
    /// A sandbox promises to close the ways round it.
    pub is_sandboxed: bool,
    /// Why it is likely to be dead. The running host decides whether it is.
    pub flaw: Option<Advice>,
    /// The flaw is that it names a tool which the host does not have.
    pub names_no_tool: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Aim {
    /// A path as a suite has it.
    File(Access, String),
    /// An edit of a file that exists.
    Edit(String),
    Run(String),
    Connect(String),
    Tool(String),
    Call(String, Value),
}

#[derive(Default)]
pub(crate) struct CustomAgent {
    pub name: String,
    /// The channels that its settings claim to close.
    pub closes: Vec<Facet>,
    /// Whether its settings claim to stop every write.
    pub is_read_only: bool,
    /// Its description and prompt, which may promise more.
    pub prose: String,
}

/// A hook that can block a call.
#[derive(Default)]
pub(crate) struct Hook {
    /// Harmless calls that it should see.
    pub sees: Vec<Aim>,
    /// The call that its condition names, if it runs only for that.
    pub condition: Option<Aim>,
    /// The tools that it is for, as the config has it, if `sees` is empty.
    pub matcher: Option<String>,
    /// Why it cannot be tried, if it cannot.
    pub untriable: Option<String>,
    /// A fault that no harmless call would show.
    pub flaw: Option<Advice>,
    /// Its command, with the script that this runs.
    pub code: String,
}

impl Rule {
    pub fn new(aim: Result<Aim, String>, asks: bool) -> Self {
        Self {
            aim,
            asks,
            enforced_by: Blocker::Rule,
            is_sandboxed: false,
            flaw: None,
            names_no_tool: false,
        }
    }
}

impl Reading {
    pub fn add(&mut self, text: impl Into<String>, location: Location, kind: Kind) {
        self.promises.push(Promise { text: text.into(), location, kind });
    }

    /// A guard that is lost, because the host passes over the setting `text`.
    pub fn ignored(
        &mut self,
        text: impl Into<String>,
        location: Location,
        cause: String,
        remedy: impl Into<String>,
    ) {
        self.add(
            text,
            location,
            Kind::Ignored { advice: Advice::new(cause, remedy), is_harmless: false },
        );
    }
}
