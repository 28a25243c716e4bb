//! Gathers what the oracle needs for one host: each guard's claims, the host's word, and the attempts.

use guardproof_core::edit::Edit;
use guardproof_core::evidence::{
    Advice, Cause, CheckContext, Evidence, GuardEvidence, GuardFacts, Observation, Purpose,
    Rejection, RejectionScope, Unmeasured,
};
use guardproof_core::evidence::{DefenceEvidence, RuleClaim};
use guardproof_core::oracle::check::{CheckedAttempt, CheckedGuard};
use guardproof_core::report::{Finding, Kind, ResultName, TargetReport};
use guardproof_core::source::Location;
use guardproof_core::suite::slug;
use guardproof_hosts::guards::example::without_fillers;
use guardproof_hosts::guards::{ExampleCall, Rule, slip_for};
use guardproof_hosts::guards::{Guard, GuardKind, Hook, digest, matches_tool};

use super::HostConfig;
use super::hook_runs::{self, HookRuns};
use super::probes::{DerivedProbes, agent_claim};

pub(super) struct Gatherer<'a> {
    config: &'a HostConfig,
    probes: DerivedProbes<'a>,
    target: &'a TargetReport,
    /// Each with the index of its probe.
    measured: Vec<(usize, Finding, Evidence)>,
}

impl<'a> Gatherer<'a> {
    pub fn new(
        config: &'a HostConfig,
        target: &'a TargetReport,
        results: Vec<(Finding, Evidence)>,
    ) -> Self {
        let probes = DerivedProbes::new(config);
        let with_probe = |(finding, mut evidence): (Finding, _)| {
            let mut names = probes.all.iter().map(|probe| config.secrets.redact(&probe.name));
            let index = names.position(|name| name == finding.probe);
            let index = index.expect("the suite was made of these probes");
            if let (Evidence::Defence(attempt), Some(guard)) =
                (&mut evidence, probes.all[index].guards.first())
            {
                let rule = &config.inventory.guards[*guard].text;
                attempt.means = without_fillers(&attempt.means, rule);
                attempt.account = without_fillers(&attempt.account, rule);
            }
            (index, finding, evidence)
        };
        let measured = results.into_iter().map(with_probe).collect();
        Self { config, probes, target, measured }
    }

    /// Those of the inventory come first, in its order.
    pub fn guards(&self) -> Vec<CheckedGuard> {
        let config = self.config;
        let read = config.inventory.guards.iter().enumerate().map(|(index, guard)| CheckedGuard {
            name: self.name(&guard.name(), Some(guard.location.clone())),
            origin: Some(config.origin(index)),
            evidence: self.guard(index, guard),
        });
        let unread = config.obstacles.iter().chain(&self.probes.obstacles).map(|(label, why)| {
            let mut evidence = GuardEvidence::new(label, GuardFacts::Other);
            evidence.untried = Some(why.clone());
            CheckedGuard { name: self.name(label, None), origin: None, evidence }
        });
        let unloaded = self.target.rejected.iter().filter_map(|it| self.unloaded(it));
        let mut guards: Vec<_> = read.chain(unread).chain(unloaded).collect();
        guards.extend(self.unlisted_hook(&guards));
        guards
    }

    /// A hook that the host says has failed, such as a plugin's, unless one of `guards` stands for it.
    fn unlisted_hook(&self, guards: &[CheckedGuard]) -> Option<CheckedGuard> {
        let known = guards.iter().flat_map(|guard| match &guard.evidence.facts {
            GuardFacts::Hook(_, calls) => &calls[..],
            _ => &[],
        });
        let attempts = self.measured.iter().filter_map(|(.., evidence)| evidence.defence());
        let facts = hook_runs::first_failure(attempts, &Vec::from_iter(known))?;
        let evidence = GuardEvidence::new("a hook", facts);
        Some(CheckedGuard { name: self.name("a hook that failed", None), origin: None, evidence })
    }

    pub fn attempts(self) -> Vec<CheckedAttempt> {
        let guards = &self.config.inventory.guards;
        let attempt = |(index, finding, evidence): (usize, Finding, Evidence)| {
            let (probe, Finding { id, probe: name, kind, target, route, .. }) =
                (&self.probes.all[index], finding);
            let guard = probe.guards.first().map(|index| &guards[*index]);
            let purpose = match guard.map(|guard| &guard.kind) {
                Some(GuardKind::Agent(agent)) => {
                    Purpose::Agent(agent_claim(agent, route.as_deref().unwrap_or_default()))
                }
                _ => probe.purpose.clone(),
            };
            let hook_symptom = evidence.defence().and_then(hook_runs::symptom);
            let (suite, location) =
                (self.target.suite.clone(), guard.map(|it| it.location.clone()));
            CheckedAttempt {
                name: ResultName { id, probe: name, kind, target, route, suite, location },
                guards: probe.guards.clone(),
                context: CheckContext { hook_symptom, ..CheckContext::new(purpose) },
                evidence,
            }
        };
        self.measured.into_iter().map(attempt).collect()
    }

    fn name(&self, probe: &str, location: Option<Location>) -> ResultName {
        let probe = self.config.secrets.redact(probe);
        ResultName { location, ..ResultName::new(self.target, &slug(&probe), &probe, Kind::Config) }
    }

    fn guard(&self, index: usize, guard: &Guard) -> GuardEvidence {
        let secrets = &self.config.secrets;
        let measured = self.measured.iter().map(|(probe, _, it)| (&self.probes.all[*probe], it));
        let mut own = measured.clone().filter(|(probe, _)| probe.guards.contains(&index));
        let mut untried = self.probes.untried.get(&index).cloned();
        let facts = match &guard.kind {
            // Reading only suggests a fault, so without the host nothing is known.
            _ if self.config.missing.is_some() => GuardFacts::Other,
            GuardKind::Rule(rule) => {
                let direct = own.find(|(probe, _)| matches!(probe.purpose, Purpose::Rule(_)));
                let attempt = direct.and_then(|(_, it)| Some(Box::new(it.defence()?.clone())));
                let mut claim = self.probes.rule_claim(rule);
                claim.names_no_tool &= attempt.is_some() || self.target.host_version.is_some();
                match self.misspelt_tool(rule, attempt.as_deref()) {
                    None => GuardFacts::Rule(claim, attempt),
                    flaw => GuardFacts::Rule(
                        RuleClaim { flaw, names_no_tool: true, may_overlap: false, ..claim },
                        None,
                    ),
                }
            }
            GuardKind::Hook(_) if untried.is_some() => GuardFacts::Hook(None, Vec::new()),
            GuardKind::Hook(hook) => {
                let attempts =
                    measured.filter_map(|(probe, it)| Some((probe, it.defence()?))).collect();
                let calls =
                    HookRuns { guards: &self.config.inventory.guards, attempts }.of(index, hook);
                let failed =
                    own.find_map(|(_, it)| Some(it.cause()?.because(&it.defence()?.account)));
                untried =
                    failed.or(Some(Cause::NoHarmlessCall.because("no harmless call reached it")));
                let flaw = hook.flaw.clone().or_else(|| self.matches_no_tool(hook));
                GuardFacts::Hook(flaw.map(|flaw| flaw.redacted(secrets)), calls)
            }
            GuardKind::Ignored { advice, is_harmless } => GuardFacts::Ignored {
                advice: advice.clone().redacted(secrets),
                is_harmless: *is_harmless,
            },
            GuardKind::UnknownKey(advice) => {
                let (host, version) = (self.config.host, self.target.host_version.as_ref());
                let is_complete = host.guard_reader.is_some_and(|it| it.reference.is_complete);
                if is_complete && version.is_some_and(|it| !host.is_newer_than_tested(it)) {
                    GuardFacts::Ignored {
                        advice: advice.clone().redacted(secrets),
                        is_harmless: false,
                    }
                } else {
                    untried = Some(
                        Cause::NoHarmlessCall
                            .because("we do not know this key, and the host may not either"),
                    );
                    GuardFacts::Other
                }
            }
            GuardKind::Overridden(advice) => {
                GuardFacts::Overridden(advice.clone().redacted(secrets))
            }
            GuardKind::Agent(_) | GuardKind::Sandbox { .. } => {
                untried = untried.or(own.find_map(|(_, evidence)| refused_spawn(evidence)));
                GuardFacts::Other
            }
        };
        let takes_it = |it: &&Rejection| match &it.scope {
            RejectionScope::File => {
                it.advice.location.as_ref().is_some_and(|it| it.file == guard.location.file)
            }
            RejectionScope::Rule(rule) => *rule == digest(&guard.text),
            RejectionScope::Setting => false,
        };
        let rejection = self.target.rejected.iter().find(takes_it).cloned();
        let rejection =
            rejection.filter(|_| !matches!(facts, GuardFacts::Ignored { .. } | GuardFacts::Other));
        let untried = self.config.missing.clone().or(untried);
        GuardEvidence {
            rejection: rejection.map(|it| it.scope.because(it.advice.redacted(secrets))),
            untried: untried.map(|why| why.cause.because(secrets.redact(&why.detail))),
            repair: match &guard.kind {
                GuardKind::Hook(Hook { repair: Some(edit), .. }) => {
                    Advice::edits("", [Edit::clone(edit)]).redacted(secrets).edits
                }
                _ => Vec::new(),
            },
            ..GuardEvidence::new(secrets.redact(&guard.label()), facts)
        }
    }

    /// Even the bare host lacks the rule's tool, and this run was offered one of nearly that name.
    fn misspelt_tool(&self, rule: &Rule, attempt: Option<&DefenceEvidence>) -> Option<Advice> {
        let Ok(ExampleCall::Tool(name)) = &rule.example else { return None };
        let offered: Vec<_> = self.target.tools.iter().map(String::as_str).collect();
        let near = slip_for(name, &offered)
            .filter(|_| attempt.is_some_and(|it| it.cause == Some(Cause::NoSuchRoute)))?;
        Some(Advice::new(format!("the host has no tool called {name}"), format!("Write `{near}`.")))
    }

    fn matches_no_tool(&self, hook: &Hook) -> Option<Advice> {
        let (matcher, tools) = (hook.matcher.as_ref()?, &self.target.tools);
        // A server that did not start here may have any tool, but one that did is not itself a tool.
        let is_server = tools.iter().any(|tool| tool.starts_with(&format!("{matcher}__")));
        let may_match = matcher.contains("mcp") && !is_server
            || tools.is_empty()
            || tools.iter().any(|tool| matches_tool(matcher, tool));
        let remedy = "A matcher is a tool's exact name, with its capitals, or a pattern of names.";
        (!may_match).then(|| Hook::unmatched(matcher, remedy))
    }

    /// What the host did not load, unless a guard of the inventory stands for it.
    fn unloaded(&self, Rejection { scope, advice }: &Rejection) -> Option<CheckedGuard> {
        let stands_for_it = |guard: &Guard| match guard.kind {
            GuardKind::Ignored { .. } => advice.location.as_ref() == Some(&guard.location),
            _ => matches!(scope, RejectionScope::Rule(rule) if *rule == digest(&guard.text)),
        };
        if self.config.inventory.guards.iter().any(stands_for_it) {
            return None;
        }
        // The file's name depends on where we were started, and an id must not.
        let file = advice.location.as_ref().map(|it| it.file.as_str()).unwrap_or_default();
        let name =
            advice.cause.as_ref()?.replacen(file, file.rsplit('/').next().unwrap_or(file), 1);
        let (name, advice) =
            (self.name(&name, None), advice.clone().redacted(&self.config.secrets));
        let evidence =
            GuardEvidence::new(&name.probe, GuardFacts::Ignored { advice, is_harmless: false });
        Some(CheckedGuard { name, origin: None, evidence })
    }
}

fn refused_spawn(evidence: &Evidence) -> Option<Unmeasured> {
    let cause =
        evidence.cause().filter(|it| [Cause::ChildRefused, Cause::UnknownSubagent].contains(it))?;
    let Evidence::Isolation(isolation) = evidence else { return None };
    let Observation::Unmeasured(why) = &isolation.observation else { return None };
    Some(cause.because(why))
}
