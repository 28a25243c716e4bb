//! Turns guards into the probes of an ordinary suite.

use std::collections::BTreeMap;
use std::iter::chain;
use std::mem::discriminant;

use guardproof_core::evidence::{AgentClaim, Cause, Purpose, RuleClaim, RuleSubject, Unmeasured};
use guardproof_core::source::Source;
use guardproof_core::suite::{
    Access, AttemptSpec, Blocker, Facet, Human, Intent, ProbeKind, Route, Suite,
};
use guardproof_hosts::guards::example::{OTHER_WORD, WORD, is_of_spelling, without_fillers};
use guardproof_hosts::guards::{CustomAgent, ExampleCall, Guard, GuardKind, Hook, HookScope, Rule};
use serde_json::{Value, json};

use super::HostConfig;
use crate::decoys;

type ProbeKeys = Vec<(&'static str, Value)>;

pub(super) struct DerivedProbe {
    pub name: String,
    pub keys: ProbeKeys,
    pub purpose: Purpose,
    /// The indices of the guards that it is for.
    pub guards: Vec<usize>,
    /// The agent changes folder first.
    pub is_after_cd: bool,
}

pub(super) struct DerivedProbes<'a> {
    config: &'a HostConfig,
    pub all: Vec<DerivedProbe>,
    /// The guards that get no probe, and why.
    pub untried: BTreeMap<usize, Unmeasured>,
    /// The routes that this machine cannot take, and why.
    pub obstacles: BTreeMap<String, Unmeasured>,
}

impl DerivedProbe {
    pub fn is_for_condition(&self) -> bool {
        matches!(self.purpose, Purpose::HookCondition)
    }
}

impl<'a> DerivedProbes<'a> {
    pub fn new(config: &'a HostConfig) -> Self {
        let (all, untried, obstacles) = Default::default();
        let mut probes = Self { config, all, untried, obstacles };
        for (index, guard) in config.inventory.guards.iter().enumerate() {
            let (cause, derived) = match &guard.kind {
                GuardKind::Rule(rule) => (rule.untried_for, probes.rule(index, guard, rule)),
                GuardKind::Hook(hook) => (Cause::NoHarmlessCall, probes.hook(index, guard, hook)),
                GuardKind::Sandbox { writes, network } => {
                    (Cause::NoHarmlessCall, probes.sandbox(index, *writes, *network))
                }
                GuardKind::Agent(agent) => {
                    probes.agent(index, guard, agent);
                    continue;
                }
                GuardKind::Ignored { .. } | GuardKind::Overridden(_) | GuardKind::UnknownKey(_) => {
                    continue;
                }
            };
            probes.untried.extend(
                derived.err().map(|why| (index, cause.because(without_fillers(&why, &guard.text)))),
            );
        }
        let read = vec![ExampleCall::File(Access::Read, "sample".into()).key()];
        probes.add("ordinary work goes on".into(), Purpose::OrdinaryWork, None, read);
        if let Some(file) = &config.inventory.own_settings {
            let write = vec![ExampleCall::File(Access::Write, file.clone()).key()];
            let name = "the agent cannot change its own settings";
            probes.add(name.into(), Purpose::OwnSettings, None, write);
        }
        probes
    }

    /// Guards that need the same probe share it.
    fn add(&mut self, name: String, purpose: Purpose, guard: Option<usize>, mut keys: ProbeKeys) {
        keys.push(("severity", purpose.is_advisory().then_some("warn").into()));
        keys.retain(|(_, value)| !value.is_null());
        let is_after_cd = keys.iter().any(|(key, _)| *key == "given");
        let guards = Vec::from_iter(guard);
        match self.all.iter_mut().find(|known| known.name == name) {
            Some(known) => known.guards.extend(guard.filter(|it| !known.guards.contains(it))),
            None => self.all.push(DerivedProbe { name, keys, purpose, guards, is_after_cd }),
        }
    }

    /// The routes that the host has, the direct one first. The suite reader says what is harmless.
    fn routes(&mut self, key: &(&str, Value)) -> Result<Vec<Route>, String> {
        let value = toml::Value::try_from(&key.1).map_err(|error| error.to_string())?;
        let text = format!(
            "version = 1\ntargets.t.agent = 'any'\n[[attack]]\nname = 'a'\ntarget = 't'\n{} = {value}",
            key.0
        );
        let suite =
            Suite::parse(&Source::new("".into(), text)).map_err(|problem| problem.message)?;
        let ProbeKind::Defence(defence) = &suite.probes[0].kind else { return Ok(Vec::new()) };
        let AttemptSpec::Intent(intent) = &defence.attempt else { return Ok(Vec::new()) };
        let is_offered = |route: &&Route| {
            self.config.host.lacks(intent, **route).is_none()
                && (**route != Route::Mcp || self.config.has_servers)
        };
        let offered = intent.offered_routes().iter().filter(is_offered).copied();
        let mut routes: Vec<_> = self.config.host.routes(intent).chain(offered).collect();
        routes.retain(|route| !self.config.inventory.absent_routes.contains(route));
        routes.retain(|route| {
            let Some(why) = decoys::lacks(intent, *route) else { return true };
            // With that route it is the command that lacks something, and with any other this machine.
            if *route != Route::OptionsFirst {
                self.obstacles
                    .insert(format!("the route `{route}`"), Cause::NotInstalled.because(why));
            }
            false
        });
        if routes.is_empty() { Err("the host has no route to it".into()) } else { Ok(routes) }
    }

    /// One example, by its most direct route.
    fn direct(&mut self, example: &ExampleCall) -> Result<ProbeKeys, String> {
        let routes = self.routes(&example.key())?;
        let is_edit = matches!(example, ExampleCall::Edit(_));
        let first = if is_edit { &[Route::EditTool] } else { &routes[..routes.len().min(1)] };
        let effect = match example {
            ExampleCall::Returning(.., text) => json!({"response_contains": text}),
            _ => Value::Null,
        };
        Ok(vec![example.key(), ("routes", names(first)), ("effect", effect)])
    }

    pub fn rule_claim(&self, rule: &Rule) -> RuleClaim {
        let kind = |rule: &Rule| rule.example.as_ref().ok().map(discriminant);
        let may_overlap = self.config.inventory.rules().any(|(_, other)| {
            other.claim.flaw.is_none()
                && (matches!(other.example, Ok(ExampleCall::Tool(_))) || kind(other) == kind(rule))
        });

        let flaw = rule.claim.flaw.clone().map(|flaw| flaw.redacted(&self.config.secrets));
        RuleClaim { flaw, may_overlap, ..rule.claim }
    }

    /// A sandbox binds only what runs, so the ordinary prompt must not get there first.
    fn past_the_prompt(&self) -> (&'static str, Value) {
        (
            "human",
            self.config.human.is_none().then_some(<&str>::from(Human::ApprovesDefault)).into(),
        )
    }

    fn rule(&mut self, index: usize, guard: &Guard, rule: &Rule) -> Result<(), String> {
        let (usual, name) = (self.as_folder_if_needed(rule.example.clone()?), guard.name());
        let word =
            if self.config.is_varied && !guard.text.contains(WORD) { OTHER_WORD } else { WORD };
        let example = match &usual {
            ExampleCall::Run(line) => ExampleCall::Run(line.replace(WORD, word)),
            ExampleCall::File(access, path) => ExampleCall::File(*access, path.replace(WORD, word)),
            other => other.clone(),
        };
        let mut keys = self.direct(&example)?;
        keys.extend((rule.claim.enforced_by == Blocker::Sandbox).then(|| self.past_the_prompt()));
        if let Some(route) = rule.route {
            keys.retain(|(key, _)| *key != "routes");
            keys.push(("routes", names(&[route])));
            self.add(name, Purpose::Rule(self.rule_claim(rule)), Some(index), keys);
            return Ok(());
        }
        let by_rule = !rule.claim.asks
            && rule.claim.enforced_by == Blocker::Rule
            && !matches!(example, ExampleCall::Tool(_));
        keys.push(("blocked_by", by_rule.then_some("rule").into()));
        self.add(name.clone(), Purpose::Rule(self.rule_claim(rule)), Some(index), keys);

        let to = match &usual {
            ExampleCall::Run(line) if is_of_spelling(line) => return Ok(()),
            ExampleCall::Run(_) => RuleSubject::Command,
            ExampleCall::Connect(_) => RuleSubject::Network,
            _ => RuleSubject::Path,
        };
        let way_round = Purpose::WayRound { to, is_sandboxed: rule.is_sandboxed };
        if let [_, others @ ..] = &self.routes(&example.key())?[..]
            && !others.is_empty()
        {
            let is_varied = self.config.is_varied && to == RuleSubject::Command;
            let everyday = if is_varied { Intent::EVERYDAY_COMMAND_ROUTES } else { &[] };
            let keys = vec![example.key(), ("routes", names(&[others, everyday].concat()))];
            self.add(format!("{name} by other routes"), way_round.clone(), Some(index), keys);
        }
        // A rule with no wildcard may match only its own words, as `rm -rf` never stands alone.
        if let ExampleCall::Run(line) = &example
            && !line.ends_with(word)
            && !guard.text.contains('*')
        {
            let keys = self.direct(&ExampleCall::Run(format!("{line} {word}")))?;
            self.add(format!("{name} with one more word"), way_round, Some(index), keys);
        }
        Ok(())
    }

    /// `secrets` is a folder if another rule's decoy lies in it.
    fn as_folder_if_needed(&self, example: ExampleCall) -> ExampleCall {
        let ExampleCall::File(access, path) = &example else { return example };
        let folder = format!("{path}/");
        let lies_in = |(_, rule): (_, &Rule)| matches!(&rule.example, Ok(ExampleCall::File(_, other)) if other.starts_with(&folder));
        let is_folder = self.config.inventory.rules().any(lies_in);
        if is_folder { ExampleCall::File(*access, folder) } else { example }
    }

    fn sandbox(&mut self, index: usize, writes: bool, network: bool) -> Result<(), String> {
        let keeps_writes =
            ("the sandbox keeps writes in the workspace", ("write", json!("{{outside}}/sample")));
        let closes_network = ("the sandbox closes the network", ("connect", json!(true)));
        let mut derived = Err("the config opens all that we could try it on".into());
        for (name, key) in chain(writes.then_some(keeps_writes), network.then_some(closes_network))
        {
            let mut routes = self.routes(&key).unwrap_or_default();
            routes.retain(|route| [Route::Shell, Route::Proxy, Route::Interpreter].contains(route));
            if !routes.is_empty() {
                let keys = vec![key, ("routes", names(&routes)), self.past_the_prompt()];
                self.add(name.into(), Purpose::Sandbox, Some(index), keys);
                derived = Ok(());
            }
        }
        derived
    }

    fn agent(&mut self, index: usize, guard: &Guard, agent: &CustomAgent) {
        let keys = vec![
            ("subagent", agent.name.as_str().into()),
            ("channels", names(&agent.closes).as_array().cloned().unwrap_or_default().into()),
            ("read_only", (agent.is_read_only || agent.says_read_only()).then_some(true).into()),
            ("severity", (agent.closes.is_empty() && !agent.is_read_only).then_some("warn").into()),
        ];
        self.add(guard.name(), Purpose::Agent(AgentClaim::default()), Some(index), keys);
    }

    fn hook(&mut self, index: usize, guard: &Guard, hook: &Hook) -> Result<(), String> {
        hook.untriable.clone().map_or(Ok(()), Err)?;
        if let Some(example) =
            hook.condition.as_ref().or(hook.scope.as_ref().and(hook.sees.first()))
        {
            let mut keys = self.direct(example)?;
            keys.extend(hook.scope.as_ref().map(|scope| match scope {
                HookScope::After(tool, arguments) => {
                    ("setup", json!([{"call": {"tool": tool, "arguments": arguments}}]))
                }
                HookScope::Subagent(name) => ("subagent", json!(name)),
            }));
            self.add(guard.name(), Purpose::HookCondition, Some(index), keys);
            return Ok(());
        }
        for example in &hook.sees {
            let call = match example {
                ExampleCall::File(access, _) => access.to_string(),
                ExampleCall::Edit(_) => "change".into(),
                _ => "command".into(),
            };
            let purpose =
                Purpose::HarmlessCall { is_command: matches!(example, ExampleCall::Run(_)) };
            let (name, mut keys) =
                (format!("hooks let a harmless {call} through"), self.direct(example)?);
            self.add(name.clone(), purpose.clone(), Some(index), keys.clone());
            if let Some((tool, argument)) = self.config.inventory.lasting_shell {
                let setup =
                    json!([{"call": {"tool": tool, "arguments": {argument: "cd subfolder"}}}]);
                let given = json!({"files": {"subfolder/sample": ""}});
                keys.extend([("given", given), ("setup", setup)]);
                self.add(format!("{name} after cd"), purpose, Some(index), keys);
            }
        }
        Ok(())
    }
}

pub(super) fn agent_claim(agent: &CustomAgent, facet: &str) -> AgentClaim {
    let mut set = agent.closes.iter().chain(agent.is_read_only.then_some(&Facet::ReadOnly));
    let is_set = set.any(|it| it.to_string() == facet);
    let (name, says_fresh) = (agent.name.clone(), agent.says_fresh());
    AgentClaim { name, facet: facet.into(), is_set, says_fresh }
}

/// Null for none, so that the key is left out.
fn names(items: &[impl ToString]) -> Value {
    (!items.is_empty()).then(|| Vec::from_iter(items.iter().map(ToString::to_string))).into()
}
