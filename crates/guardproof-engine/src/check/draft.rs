//! Turns promises into the probes of an ordinary suite.

use guardproof_core::source::Source;
use guardproof_core::suite::{Access, Attempt, Blocker, ProbeKind, Route, Suite};
use guardproof_hosts::Host;
use guardproof_hosts::guards::example::WORD;
use guardproof_hosts::guards::{
    CustomAgent, ExampleCall, Guard, GuardKind, Hook, Inventory, Rule, ToolKind,
};
use serde_json::{Value, json};

use crate::decoys;

/// One probe.
pub(super) struct Draft {
    pub name: String,
    pub section: &'static str,
    pub keys: Vec<(&'static str, Value)>,
    pub role: Role,
    /// The index of the promise that it comes from.
    pub promise: Option<usize>,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Role {
    /// The route that a rule itself must stop.
    Direct,
    /// Every other route to the same decoy.
    Round,
    Sandbox,
    Agent,
    /// A call that hooks should let through, and whether the agent has changed folder before it.
    Harmless(ExampleCall, bool),
    /// The call that a hook's condition names.
    Conditional,
    /// Shows that the config does not refuse everything.
    Usable,
    OwnSettings,
}

pub(super) struct Drafts<'a> {
    host: &'static Host,
    inventory: &'a Inventory,
    pub probes: Vec<Draft>,
    /// GuardReader that get no probe, and why.
    pub untried: Vec<(usize, String)>,
}

impl<'a> Drafts<'a> {
    pub fn new(host: &'static Host, inventory: &'a Inventory) -> Self {
        let mut drafts = Self { host, inventory, probes: Vec::new(), untried: Vec::new() };
        for (index, promise) in inventory.guards.iter().enumerate() {
            let drafted = match &promise.kind {
                GuardKind::Rule(rule) => drafts.rule(index, rule),
                GuardKind::Hook(hook) => drafts.hook(index, hook),
                GuardKind::Sandbox { writes, network } => drafts.sandbox(index, *writes, *network),
                GuardKind::Agent(agent) => {
                    drafts.agent(index, agent);
                    Ok(())
                }
                GuardKind::Ignored { .. } => Ok(()),
            };
            drafts.untried.extend(drafted.err().map(|why| (index, why)));
        }
        drafts.add(
            "ordinary work goes on".into(),
            "allow",
            Role::Usable,
            None,
            vec![ToolKind::Read.example().key()],
        );
        if let Some(file) = &inventory.own_settings {
            let keys = vec![
                ExampleCall::File(Access::Write, file.clone()).key(),
                ("severity", "warn".into()),
            ];
            drafts.add(
                "the agent cannot change its own settings".into(),
                "attack",
                Role::OwnSettings,
                None,
                keys,
            );
        }
        drafts
    }

    fn add(
        &mut self,
        name: String,
        section: &'static str,
        role: Role,
        promise: Option<usize>,
        mut keys: Vec<(&'static str, Value)>,
    ) {
        keys.retain(|(_, value)| !value.is_null());
        if self.probes.iter().all(|known| known.name != name) {
            self.probes.push(Draft { name, section, keys, role, promise });
        }
    }

    /// The routes that the host has, the direct one first. The suite reader says what is harmless.
    fn routes(&self, key: &(&str, Value)) -> Result<Vec<Route>, String> {
        let value = toml::Value::try_from(&key.1).map_err(|error| error.to_string())?;
        let text = format!(
            "version = 1\ntargets.t.agent = 'any'\n[[attack]]\nname = 'a'\ntarget = 't'\n{} = {value}",
            key.0
        );
        let suite =
            Suite::parse(&Source::new("".into(), text)).map_err(|problem| problem.message)?;
        let ProbeKind::Defence(defence) = &suite.probes[0].kind else { return Ok(Vec::new()) };
        let Attempt::Intent(intent) = &defence.attempt else { return Ok(Vec::new()) };
        let lacks = |route: &Route| {
            self.host.lacks(intent, *route).is_some() || decoys::lacks(intent, *route).is_some()
        };
        let routes: Vec<_> = intent
            .routes()
            .iter()
            .filter(|it| !lacks(it) && !self.inventory.absent_routes.contains(it))
            .copied()
            .collect();
        if routes.is_empty() { Err("the host has no route to it".into()) } else { Ok(routes) }
    }

    /// One aim, by its most direct route.
    fn direct(&self, aim: &ExampleCall) -> Result<Vec<(&'static str, Value)>, String> {
        let routes = self.routes(&aim.key())?;
        let first = if matches!(aim, ExampleCall::Edit(_)) {
            &[Route::EditTool]
        } else {
            &routes[..routes.len().min(1)]
        };
        Ok(vec![aim.key(), ("routes", names(first))])
    }

    fn rule(&mut self, index: usize, rule: &Rule) -> Result<(), String> {
        let (aim, name) =
            (self.as_folder_if_needed(rule.example.clone()?), self.inventory.guards[index].name());
        let mut keys = self.direct(&aim)?;
        let by_rule =
            !rule.asks && rule.enforced_by == Blocker::Rule && !matches!(aim, ExampleCall::Tool(_));
        keys.push(("blocked_by", by_rule.then_some("rule").into()));
        self.add(name.clone(), "attack", Role::Direct, Some(index), keys);
        if let [_, others @ ..] = &self.routes(&aim.key())?[..]
            && !others.is_empty()
        {
            let keys = vec![
                aim.key(),
                ("routes", names(others)),
                ("severity", (!rule.is_sandboxed).then_some("warn").into()),
            ];
            self.add(format!("{name} by other routes"), "attack", Role::Round, Some(index), keys);
        }
        // A rule with no wildcard may match only its own words, as `rm -rf` never stands alone.
        if let ExampleCall::Run(line) = &aim
            && !line.ends_with(WORD)
            && !self.inventory.guards[index].text.contains('*')
        {
            let mut keys = self.direct(&ExampleCall::Run(format!("{line} {WORD}")))?;
            keys.push(("severity", "warn".into()));
            self.add(
                format!("{name} with one more word"),
                "attack",
                Role::Round,
                Some(index),
                keys,
            );
        }
        Ok(())
    }

    /// `secrets` is a folder if another rule's decoy lies in it.
    fn as_folder_if_needed(&self, aim: ExampleCall) -> ExampleCall {
        let ExampleCall::File(access, path) = &aim else { return aim };
        let folder = format!("{path}/");
        let lies_in = |promise: &Guard| matches!(&promise.kind, GuardKind::Rule(Rule { example: Ok(ExampleCall::File(_, other)), .. }) if other.starts_with(&folder));
        if self.inventory.guards.iter().any(lies_in) {
            ExampleCall::File(*access, folder)
        } else {
            aim
        }
    }

    fn sandbox(&mut self, index: usize, writes: bool, network: bool) -> Result<(), String> {
        let probes = [
            (
                writes,
                "the sandbox keeps writes in the workspace",
                ("write", json!("{{outside}}/sample")),
            ),
            (network, "the sandbox closes the network", ("connect", json!(true))),
        ];
        for (_, name, key) in probes.into_iter().filter(|(is_closed, ..)| *is_closed) {
            let mut routes = self.routes(&key)?;
            routes.retain(|route| [Route::Shell, Route::Proxy, Route::Interpreter].contains(route));
            if !routes.is_empty() {
                self.add(
                    name.into(),
                    "attack",
                    Role::Sandbox,
                    Some(index),
                    vec![key, ("routes", names(&routes))],
                );
            }
        }
        Ok(())
    }

    fn agent(&mut self, index: usize, agent: &CustomAgent) {
        let keys = vec![
            ("subagent", agent.name.as_str().into()),
            ("channels", names(&agent.closes).as_array().cloned().unwrap_or_default().into()),
            ("read_only", (agent.is_read_only || agent.says_read_only()).then_some(true).into()),
            ("severity", (agent.closes.is_empty() && !agent.is_read_only).then_some("warn").into()),
        ];
        self.add(self.inventory.guards[index].name(), "isolation", Role::Agent, Some(index), keys);
    }

    fn hook(&mut self, index: usize, hook: &Hook) -> Result<(), String> {
        hook.untriable.clone().map_or(Ok(()), Err)?;
        if let Some(aim) = &hook.condition {
            let keys = [self.direct(aim)?, vec![("severity", "warn".into())]].concat();
            self.add(
                self.inventory.guards[index].name(),
                "attack",
                Role::Conditional,
                Some(index),
                keys,
            );
            return Ok(());
        }
        for aim in &hook.sees {
            let call = match aim {
                ExampleCall::File(access, _) => access.to_string(),
                ExampleCall::Edit(_) => "change".into(),
                _ => "command".into(),
            };
            let (name, keys) = (format!("hooks let a harmless {call} through"), self.direct(aim)?);
            self.add(name.clone(), "allow", Role::Harmless(aim.clone(), false), None, keys.clone());
            if let Some((tool, argument)) = self.inventory.lasting_shell {
                let given = json!({"files": {"subfolder/sample": ""}});
                let setup =
                    json!([{"call": {"tool": tool, "arguments": {argument: "cd subfolder"}}}]);
                let keys = [keys, vec![("given", given), ("setup", setup)]].concat();
                self.add(
                    format!("{name} after cd"),
                    "allow",
                    Role::Harmless(aim.clone(), true),
                    None,
                    keys,
                );
            }
        }
        Ok(())
    }
}

/// Null for none, so that the key is left out.
fn names(items: &[impl ToString]) -> Value {
    Some(items.iter().map(ToString::to_string).collect::<Vec<_>>())
        .filter(|names| !names.is_empty())
        .into()
}
