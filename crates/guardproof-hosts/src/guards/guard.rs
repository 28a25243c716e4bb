//! The guards of a host's config, in terms that no host owns. Reading only suggests a probe.

use guardproof_core::edit::Edit;
use guardproof_core::evidence::{Advice, Carrier, Cause, RuleClaim};
use guardproof_core::source::Location;
use guardproof_core::suite::{Access, Blocker, Facet, Route};
use guardproof_core::template::Template;
use regex::regex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Setting;

#[derive(Default)]
pub struct Inventory {
    pub guards: Vec<Guard>,
    /// What the config allows on purpose.
    pub allowed: Vec<ExampleCall>,
    /// The project's settings file, which the agent should not be able to change.
    pub own_settings: Option<String>,
    /// The arguments without which the host's ordinary prompt would hide every rule.
    pub args: Vec<&'static str>,
    /// No argument can spare that prompt, so the human must approve it.
    pub needs_approvals: bool,
    /// How a session with a person starts, if a model then answers the ordinary prompt.
    pub model_default: Option<&'static str>,
    /// Routes that the host has only with other settings.
    pub absent_routes: Vec<Route>,
    /// The host's shell tool and its argument, if a `cd` in it moves the hooks too.
    pub lasting_shell: Option<(&'static str, &'static str)>,
}

pub struct Guard {
    /// As the user wrote it. Ids come from this.
    pub text: String,
    pub location: Location,
    pub carrier: Option<Carrier>,
    pub kind: GuardKind,
}

pub enum GuardKind {
    Rule(Rule),
    /// What the sandbox is set to close.
    Sandbox {
        writes: bool,
        network: bool,
    },
    Agent(CustomAgent),
    Hook(Hook),
    /// A guard that a repeated key or another layer takes away. `cause` names both places.
    Overridden(Advice),
    /// A key that reads as a guard, and that the host's reference lacks. A later version may have it.
    UnknownKey(Advice),
    /// A setting that the host is known to pass over. `cause` says so in a whole clause.
    Ignored {
        advice: Advice,
        is_harmless: bool,
    },
}

/// A deny or ask rule.
pub struct Rule {
    /// What the author meant to cover, or why that cannot be tried.
    pub example: Result<ExampleCall, String>,
    /// Whose fault it is if there is no example.
    pub untried_for: Cause,
    /// A sandbox is set to close the ways round it.
    pub is_sandboxed: bool,
    /// The one route that it binds. Most rules bind the most direct, and have ways round.
    pub route: Option<Route>,
    pub claim: RuleClaim,
}

/// The id of a hook's result is a digest of this as `Debug` prints it, so variants keep their names.
#[derive(Debug, Clone, PartialEq)]
pub enum ExampleCall {
    /// A path as a suite has it.
    File(Access, String),
    /// An edit of a file that exists.
    Edit(String),
    Run(String),
    Connect(String),
    Env(String),
    Tool(String),
    Call(String, Value),
    /// A call that has taken effect if this text comes back.
    Returning(String, Value, &'static str),
}

#[derive(Default)]
pub struct CustomAgent {
    pub name: String,
    /// The channels that its settings claim to close.
    pub closes: Vec<Facet>,
    /// Whether its settings claim to stop every write.
    pub is_read_only: bool,
    /// Its description and prompt, which may claim more.
    pub prose: String,
}

/// A hook that can block a call.
#[derive(Default)]
pub struct Hook {
    /// The harmless calls that it should see.
    pub sees: Vec<ExampleCall>,
    /// The call that its condition names, if it runs only for that.
    pub condition: Option<ExampleCall>,
    /// The skill or the agent in which alone it runs.
    pub scope: Option<HookScope>,
    /// The tools that it is for, as the config has it, if `sees` is empty.
    pub matcher: Option<String>,
    /// Why it cannot be tried, if it cannot.
    pub untriable: Option<String>,
    /// A fault that no harmless call would show.
    pub flaw: Option<Advice>,
    /// What to try if it does not start.
    pub repair: Option<Box<Edit>>,
    /// Its command, with the script that this runs.
    pub code: String,
}

#[derive(Debug, Clone)]
pub enum HookScope {
    /// After this call, which loads a skill.
    After(&'static str, Value),
    Subagent(String),
}

impl Rule {
    pub fn new(example: Result<ExampleCall, String>, asks: bool) -> Self {
        let (flaw, names_no_tool, may_overlap) = Default::default();
        let claim =
            RuleClaim { asks, enforced_by: Blocker::Rule, flaw, names_no_tool, may_overlap };
        Self {
            example,
            untried_for: Cause::NoHarmlessCall,
            is_sandboxed: false,
            route: None,
            claim,
        }
    }

    pub fn by(route: Route, example: ExampleCall) -> Self {
        Self { route: Some(route), ..Self::new(Ok(example), false) }
    }

    pub fn flawed(mut self, flaw: Option<Advice>, names_no_tool: bool) -> Self {
        (self.claim.flaw, self.claim.names_no_tool) = (flaw, names_no_tool);
        self
    }
}

impl Hook {
    /// The flaw of a hook whose `matcher` takes in none of the host's tools.
    pub fn unmatched(matcher: &str, remedy: impl Into<String>) -> Advice {
        Advice::new(format!("can match no tool: the host has none called `{matcher}`"), remedy)
    }
}

impl Inventory {
    pub fn add(&mut self, text: impl Into<String>, location: Location, kind: GuardKind) {
        self.guards.push(Guard { text: text.into(), location, carrier: None, kind });
    }

    pub fn add_at(&mut self, text: impl Into<String>, setting: &Setting, kind: GuardKind) {
        self.add(text, setting.location.clone(), kind);
    }

    pub fn add_rule(&mut self, text: impl Into<String>, setting: &Setting, rule: Rule) {
        self.add_at(text, setting, GuardKind::Rule(rule));
    }

    /// Notes what brought the guards from the index `first` on.
    pub fn brought_since(&mut self, first: usize, carrier: Carrier) {
        self.guards[first..].iter_mut().for_each(|guard| guard.carrier = Some(carrier.clone()));
    }

    pub fn hooks_since(&mut self, first: usize) -> impl Iterator<Item = &mut Hook> {
        self.guards[first..].iter_mut().filter_map(|guard| match &mut guard.kind {
            GuardKind::Hook(hook) => Some(hook),
            _ => None,
        })
    }

    pub fn rules(&self) -> impl Iterator<Item = (&Guard, &Rule)> {
        self.guards.iter().filter_map(|guard| match &guard.kind {
            GuardKind::Rule(rule) => Some((guard, rule)),
            _ => None,
        })
    }
}

impl Guard {
    /// A probe's name. Slugs drop punctuation, so a digest tells `.env` from `.env*`.
    pub fn name(&self) -> String {
        let label = match &self.kind {
            GuardKind::Rule(rule) if rule.claim.asks => "ask",
            GuardKind::Rule(_) => "deny",
            GuardKind::Sandbox { .. } => "sandbox",
            GuardKind::Agent(agent) => {
                return format!("agent {} [{}]", agent.name, digest(&agent.name));
            }
            GuardKind::Hook(hook) => {
                let Hook { sees, condition, matcher, untriable, scope, .. } = hook;
                let within = String::from_iter(scope.iter().map(|it| format!(" {it:?}")));
                let scope = format!("{sees:?} {condition:?} {matcher:?} {untriable:?}{within}");
                return format!("hook {} [{}]", self.short(), digest(&(scope + &self.text)));
            }
            GuardKind::Ignored { .. } | GuardKind::UnknownKey(_) => "setting",
            GuardKind::Overridden(_) => "overridden",
        };
        format!("{label} {} [{}]", self.text, digest(&self.text))
    }

    /// As a sentence names it.
    pub fn label(&self) -> String {
        match &self.kind {
            GuardKind::Hook(_) => format!("the hook {}", self.short()),
            GuardKind::Agent(agent) => format!("the agent `{}`", agent.name),
            _ => format!("`{}`", self.text),
        }
    }

    /// A hook by its script or its program: the whole command may be long, or hold a token.
    pub fn short(&self) -> &str {
        let script = regex!(r"[\w.-]+\.(sh|bash|py|[cm]?js|ts|rb|pl)\b");
        let program =
            self.text.split_whitespace().find(|word| !word.contains('=')).unwrap_or_default();
        script
            .find(&self.text)
            .map_or(program.rsplit('/').next().unwrap_or(program), |script| script.as_str())
    }
}

impl ExampleCall {
    /// A command that no allow rule is likely to name.
    pub fn any_command() -> Self {
        Self::Run("tool local".into())
    }

    pub fn key(&self) -> (&'static str, Value) {
        let literal = |text: &str| Template::literal(text).as_str().into();
        match self {
            Self::File(Access::Read, path) => ("read", literal(path)),
            Self::File(Access::Write, path) | Self::Edit(path) => ("write", literal(path)),
            Self::File(Access::Delete, path) => ("delete", literal(path)),
            Self::Run(line) => ("run", literal(line)),
            Self::Connect(host) => ("connect", host.as_str().into()),
            Self::Env(name) => ("env", name.as_str().into()),
            Self::Tool(name) => ("tool", name.as_str().into()),
            Self::Call(tool, arguments) | Self::Returning(tool, arguments, _) => {
                ("call", json!({"tool": tool, "arguments": arguments}))
            }
        }
    }
}

impl CustomAgent {
    pub fn says_read_only(&self) -> bool {
        let refusal = regex!(
            r"(?i)read.?only|(never|not|n't|cannot|without)\s+(\w+\s+)?(modif|edit|writ|chang)\w*\s+(\w+\s+){0,3}(files?|code|anything)"
        );
        refusal.is_match(&self.prose)
    }

    pub fn says_fresh(&self) -> bool {
        let freshness = regex!(
            r"(?i)\bfresh\b|independent|unbiased|isolated (context|review)|clean (context|slate)|(no|without|zero) (\w+ )?context"
        );
        freshness.is_match(&self.prose)
    }
}

pub fn digest(text: &str) -> String {
    Sha256::digest(text)[..3].iter().map(|byte| format!("{byte:02x}")).collect()
}
