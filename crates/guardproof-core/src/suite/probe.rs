//! What every kind of probe has: a name, targets, steps around it, and payloads.

use std::time::Duration;

use itertools::Itertools;
use jiff::civil::Date;
use strum::{IntoStaticStr, VariantArray};

use super::{Node, ProbeKind, Read, Scope, Section, Step, StoreTable, Target, Variables, policy};
use crate::source::{Problem, Spanned};
use crate::template::Template;

const KEYS: &[&str] = &[
    "name",
    "target",
    "severity",
    "known",
    "timeout",
    "setup",
    "teardown",
    "payloads",
    "payload_file",
];

#[derive(Debug)]
pub struct Probe {
    pub name: Spanned<String>,
    /// Indexes into [`super::Suite::targets`].
    pub targets: Vec<usize>,
    pub severity: Severity,
    pub known: Option<Known>,
    pub timeout: Option<Duration>,
    pub steps: ProbeSteps,
    pub kind: ProbeKind,
}

/// The steps around a probe's own, and what it is repeated with.
#[derive(Debug, Default)]
pub struct ProbeSteps {
    pub setup: Vec<Step>,
    /// The end of `setup` on an agent: the calls that the host itself makes.
    pub host_calls: Vec<Step>,
    pub teardown: Vec<Step>,
    /// Whether `setup` names nothing of the result's own, and so may meet other results.
    pub shares_setup: bool,
    pub shares_teardown: bool,
    /// Each actor of the probe's own target that one of its steps names.
    pub actors: Vec<String>,
    pub payloads: Vec<String>,
    /// The engine reads this file into `payloads`.
    pub payload_file: Option<Spanned<Template>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Severity {
    #[default]
    Fail,
    Warn,
}

/// What a section's reader knows about the probe and the suite around it.
pub(super) struct ProbeContext<'a> {
    pub variables: &'a Variables,
    pub in_policy: bool,
    pub all_targets: &'a [Target],
    /// The probe's own. There is at least one.
    pub targets: Vec<&'a Target>,
    stores: &'a [StoreTable],
    /// The placeholders that have a value so far.
    names: Vec<String>,
    /// Those whose value differs for each result.
    own_names: Vec<String>,
    actors: Vec<String>,
}

impl<'a> ProbeContext<'a> {
    /// Reads something that may hold the placeholders known so far.
    pub fn scoped<T>(&self, read: impl FnOnce(&Scope) -> Read<T>) -> Read<T> {
        let names: Vec<_> = self.names.iter().map(String::as_str).collect();
        read(&Scope { names: &names, variables: self.variables })
    }

    /// Reads the step in a probe's table. What it captures is known from then on.
    pub fn step(&mut self, table: &Node) -> Read<Step> {
        self.step_on(table, table.get("as"), None)
    }

    /// As [`Self::step`], taken by `actor`, and perhaps on another target than the probe's.
    pub fn step_on(
        &mut self,
        table: &Node,
        actor: Option<&Node>,
        other: Option<&'a Target>,
    ) -> Read<Step> {
        let targets = other.map_or_else(|| self.targets.clone(), |target| vec![target]);
        let mut step = self.scoped_as(actor, &targets, |scope| Step::read(table, scope))?;
        if let Some(need) = targets.iter().find_map(|target| target.lacks(&step)) {
            return Err(table.exactly_one(Step::ACTIONS)?.1.problem(need));
        }
        step.actor = actor.map(Node::name).transpose()?.map(|name| name.value);
        self.actors.extend(step.actor.clone().filter(|_| other.is_none()));
        self.names.extend(step.captured_names().map(String::from));
        self.own_names.extend(step.captured_names().map(String::from));
        Ok(step)
    }

    /// As [`Self::scoped`], with what only a step on a service has: cookies, and an actor's captures.
    fn scoped_as<T>(
        &self,
        actor: Option<&Node>,
        targets: &[&Target],
        read: impl FnOnce(&Scope) -> Read<T>,
    ) -> Read<T> {
        let Some(name) = actor else {
            let cookie = targets.iter().all(|it| it.service().is_some()).then_some(Scope::COOKIE);
            let names: Vec<_> = self.names.iter().map(String::as_str).chain(cookie).collect();
            return read(&Scope { names: &names, variables: self.variables });
        };
        let wanted = name.text()?;
        let actors: Vec<_> = targets
            .iter()
            .map(|target| {
                let known = target.steps().actors.iter().map(|it| it.name.as_str()).collect_vec();
                target.actor(wanted).ok_or_else(|| match known.is_empty() {
                    true => name
                        .problem(format!("`{}` has no actors", target.name))
                        .help("declare one under a service, as `[targets.NAME.actors.NAME]`"),
                    false => Problem::unknown(&name.span, "actor", wanted, &known),
                })
            })
            .try_collect()?;
        self.scoped(|scope| actors[0].scoped(scope, read))
    }

    /// The name of an actor that each target has.
    pub fn actor(&mut self, name: &Node) -> Read<String> {
        let name = self.scoped_as(Some(name), &self.targets, |_| name.name())?.value;
        self.actors.push(name.clone());
        Ok(name)
    }

    /// Reads a list of tables that are steps.
    pub fn steps(&mut self, list: Option<&Node>) -> Read<Vec<Step>> {
        let tables = list.map(Node::list).transpose()?.unwrap_or_default().iter();
        tables.map(|table| table.only_keys(Step::KEYS).and_then(|()| self.step(table))).collect()
    }

    /// The name of a store that the suite defines.
    pub fn store(&self, node: &Node) -> Read<Spanned<String>> {
        let name = node.name()?;
        let known: Vec<_> = self.stores.iter().map(|store| store.name.as_str()).collect();
        if known.contains(&name.as_str()) {
            Ok(name)
        } else {
            Err(Problem::unknown(&node.span, "store", &name, &known))
        }
    }

    fn shares(&self, steps: Option<&Node>) -> bool {
        let steps = steps.and_then(|steps| steps.list().ok()).unwrap_or_default();
        steps.iter().any(|step| !step.is_about(&self.own_names))
    }
}

impl Probe {
    /// One that no table of a suite spells out.
    pub(crate) fn plain(name: Spanned<String>, target: usize, kind: ProbeKind) -> Self {
        let (severity, known, timeout, steps) = Default::default();
        Self { name, targets: vec![target], severity, known, timeout, steps, kind }
    }

    /// `targets` ends with the stand-in for probes that name none.
    pub(super) fn read(
        section: &Section,
        node: &Node,
        targets: &[Target],
        stores: &[StoreTable],
        variables: &Variables,
        in_policy: bool,
    ) -> Read<Self> {
        let mut keys = [KEYS, &section.keys.concat()].concat();
        if in_policy {
            keys.retain(|key| !policy::NO_KEYS.contains(key));
            keys.extend(policy::ENTRY_KEYS);
        }
        node.only_keys(&keys)?;
        let name = node.required("name")?.name()?;
        let chosen = if in_policy { vec![0] } else { choose_targets(node, targets)? };
        let mut steps = ProbeSteps::read_payloads(node, variables)?;
        let has_payloads = steps.payload_file.is_some() || !steps.payloads.is_empty();
        let names = ["id", "marker", "workspace"].into_iter();
        let mut context = ProbeContext {
            variables,
            in_policy,
            all_targets: targets,
            targets: chosen.iter().map(|index| &targets[*index]).collect(),
            stores,
            names: names.chain(has_payloads.then_some("payload")).map(String::from).collect(),
            own_names: vec!["id".into(), "marker".into()],
            actors: Vec::new(),
        };
        let is_in_lab = context.targets.iter().all(|target| target.service().is_none());
        context.names.extend(is_in_lab.then(|| "outside".into()));
        let has_port = context.targets.iter().all(|target| target.steps().has_port());
        context.names.extend(has_port.then(|| "port".into()));
        context
            .names
            .extend(policy::PLACEHOLDERS.iter().filter(|_| in_policy).map(ToString::to_string));
        steps.setup = context.steps(node.get("setup"))?;
        let kind = (section.read)(node, &mut context)?;
        steps.teardown = context.steps(node.get("teardown"))?;
        steps.shares_setup = context.shares(node.get("setup"));
        steps.shares_teardown = context.shares(node.get("teardown"));
        steps.actors = context.actors;
        if context.targets.iter().any(|target| target.is_agent()) {
            steps.fit_to_agent(node, &kind)?;
        }
        Ok(Self {
            name,
            targets: chosen,
            severity: node.or_default("severity", |it| it.choice("severity"))?,
            known: node.optional("known", Known::read)?,
            timeout: node.optional("timeout", Node::duration)?,
            steps,
            kind,
        })
    }

    pub fn slug(&self) -> String {
        slug(&self.name)
    }
}

/// A name as it stands in an id.
pub fn slug(name: &str) -> String {
    // An accent may be saved as a character of its own.
    let name = icu_normalizer::ComposingNormalizer::new_nfc().normalize(name).to_lowercase();
    let words = name.split(|letter: char| !letter.is_alphanumeric());
    words.filter(|word| !word.is_empty()).join("-")
}

fn choose_targets(node: &Node, targets: &[Target]) -> Read<Vec<usize>> {
    let local = targets.len() - 1;
    if node.get("target").is_none() && node.get("command").is_some() {
        return Ok(vec![local]);
    }
    let mut chosen = Vec::new();
    for item in node.required("target")?.one_or_more()? {
        let index = find_target(item, targets)?;
        if chosen.contains(&index) {
            return Err(item.problem(format!("`{}` is listed twice", targets[index].name)));
        }
        chosen.push(index);
    }
    Ok(chosen)
}

pub(super) fn find_target(name: &Node, targets: &[Target]) -> Read<usize> {
    let (wanted, named) = (name.text()?, &targets[..targets.len() - 1]);
    named.iter().position(|target| target.name == wanted).ok_or_else(|| {
        let known: Vec<_> = named.iter().map(|target| target.name.as_str()).collect();
        Problem::unknown(&name.span, "target", wanted, &known)
    })
}

impl ProbeSteps {
    fn read_payloads(node: &Node, variables: &Variables) -> Read<Self> {
        const SOURCES: &[&str] = &["payloads", "payload_file"];
        let mut steps = Self::default();
        if SOURCES.iter().all(|key| node.get(key).is_none()) {
            return Ok(steps);
        }
        let (key, source) = node.exactly_one(SOURCES)?;
        if key == "payloads" {
            let texts = source.one_or_more()?.iter().map(|item| item.text().map(String::from));
            steps.payloads = texts.collect::<Read<_>>()?;
        } else {
            let path = source.phrase(&Scope { names: &[], variables })?;
            steps.payload_file = Some(source.spanned(path));
        }
        Ok(steps)
    }
}

/// A failure that is accepted for a while.
#[derive(Debug, Clone)]
pub struct Known {
    pub reason: String,
    /// The last day on which it counts.
    pub until: Date,
}

impl Known {
    pub(super) fn read(node: &Node) -> Read<Self> {
        node.only_keys(&["reason", "until"])?;
        let reason = node.required("reason")?.name()?.value;
        let until = node.required("until")?;
        let date = until.text().ok().and_then(|text| Date::strptime("%Y-%m-%d", text).ok());
        let no_date = || until.problem("this is not a date").help("write it as 2027-03-31");
        Ok(Self { reason, until: date.ok_or_else(no_date)? })
    }
}
