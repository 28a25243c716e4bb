//! The suite: what a user asks us to try.

mod actor;
mod agent;
mod alert;
mod canary;

mod defence;
mod in_lab;
mod intent;
mod isolation;
mod keyspace;
mod node;
mod patterns;
pub mod policy;
mod probe;
mod step;
mod step_defence;
mod target;
mod visibility;
mod words;

use std::cell::RefCell;
use std::collections::HashMap;

pub use actor::Actor;
pub use agent::{AgentTarget, Human, Layer, Trust};
pub use canary::Canary;

pub use alert::AlertClaim;
pub use defence::{AttemptSpec, Blocker, Claim, Defence, Given, Need, Stance};
pub use intent::{Access, Intent, Route};
pub use isolation::{Facet, Isolation, Weight};
pub use keyspace::{Audit, Keyspace, Mode, Trace};
pub use node::{Document, Node, Read, Scope};
pub use patterns::Patterns;
pub use probe::Known;
use probe::ProbeContext;
pub use probe::{Probe, ProbeSteps, Severity, slug};
pub use step::{Address, AnswerPattern, Body, Capture, HttpRequest, Step, StepAction};
pub use step_defence::{ControlStep, State, StateWitness, StepDefence, Witness};
pub use target::WrapTarget;
pub use target::{Endpoint, ServiceTarget, Target, TargetKind, Transport};
pub use words::Words;

use crate::source::{Problem, Source, Span, Spanned};

const VERSION: i64 = 1;
pub const MOST_RESULTS: usize = 100_000;

#[derive(Debug)]
pub struct Suite {
    pub source: Source,
    /// The last one is [`Target::local`].
    pub targets: Vec<Target>,
    pub stores: Vec<StoreTable>,
    /// In the order of the file, whatever their kind. Those of visibility come last.
    pub probes: Vec<Probe>,
    /// Each use of `{{env.NAME}}`.
    pub variables: Vec<Spanned<String>>,
}

/// `[stores.NAME]`. Only the engine knows which kinds there are.
#[derive(Debug)]
pub struct StoreTable {
    pub name: Spanned<String>,
    pub settings: Node,
}

#[derive(Debug)]
pub enum ProbeKind {
    /// An attack or an allow.
    Defence(Defence),
    Canary(Canary),
    Keyspace(Box<Keyspace>),
    Isolation(Isolation),
    Visibility,
}

/// One `[[section]]` of probes: its own keys, and how to read them.
struct Section {
    name: &'static str,
    keys: &'static [&'static [&'static str]],
    read: fn(&Node, &mut ProbeContext) -> Read<ProbeKind>,
}

type Variables = RefCell<Vec<Spanned<String>>>;

const SECTIONS: &[Section] =
    &[defence::ATTACK, defence::ALLOW, canary::CANARY, isolation::ISOLATION, keyspace::KEYSPACE];

impl Suite {
    pub fn parse(source: &Source) -> Read<Self> {
        Self::read(source, false)
    }

    /// Of one target, and a policy's entries.
    pub fn of_policy(source: &Source) -> Read<Self> {
        Self::read(source, true)
    }

    fn read(source: &Source, in_policy: bool) -> Read<Self> {
        let document = Document::parse(&source.text)?;
        // A slip in the syntax of one table may be what hides another.
        let first_cause =
            |problem| document.all_later_tables().find_map(Result::err).unwrap_or(problem);
        Self::of_document(source, &document, in_policy).map_err(first_cause)
    }

    fn of_document(source: &Source, document: &Document, in_policy: bool) -> Read<Self> {
        let root = &document.root;
        let sections: Vec<_> = SECTIONS.iter().map(|section| section.name).collect();
        root.only_keys(&[&["version", "targets", "stores"], &sections[..]].concat())?;
        check_version(root)?;

        let variables = Variables::default();
        let targets = (root.or_default("targets", Node::entries)?.iter())
            .map(|(name, node)| Target::read(name, node, &variables))
            .chain([Ok(Target::local())])
            .collect::<Read<Vec<_>>>()?;
        let stores = (root.or_default("stores", Node::entries)?.iter())
            .map(|(name, node)| StoreTable::read(name, node, &variables))
            .collect::<Read<Vec<_>>>()?;

        let (mut probes, mut results) = (Vec::new(), 0);
        for section in SECTIONS {
            let Some(list) = root.get(section.name) else { continue };
            let doubled = |problem: Problem| problem.help(format!("write `[[{}]]`", section.name));
            let first = list.list().map_err(doubled)?.iter().cloned().map(Ok);
            for node in first.chain(document.later_tables(section.name)) {
                let probe = Probe::read(section, &node?, &targets, &stores, &variables, in_policy)?;
                results += probe.targets.len() * probe.steps.payloads.len().max(1);
                check_count(results, &probe.name.span)?;
                probes.push(probe);
            }
        }
        probes.sort_unstable_by_key(|probe| probe.name.span.start);
        check_names(&probes, source)?;
        if !in_policy {
            probes.extend(visibility::probes(&targets, &probes)?);
        }
        let variables = variables.into_inner();
        Ok(Self { source: source.clone(), targets, stores, probes, variables })
    }
}

impl StoreTable {
    fn read(name: &Spanned<String>, settings: &Node, variables: &Variables) -> Read<Self> {
        settings.entries()?;
        settings.json_template(&Scope { names: &[], variables })?;
        Ok(Self { name: name.clone(), settings: settings.clone() })
    }
}

fn check_version(root: &Node) -> Read<()> {
    let hint =
        |problem: Problem| problem.help(format!("start the suite with `version = {VERSION}`"));
    let node = root.required("version").map_err(hint)?;
    match node.integer().map_err(hint)? {
        VERSION => Ok(()),
        other => {
            Err(node.problem(format!("this guardproof reads suite version {VERSION}, not {other}")))
        }
    }
}

/// Refuses `results` if they are too many, at the probe that made them so.
pub fn check_count(results: usize, span: &Span) -> Read<()> {
    let problem = || Problem::new(span, format!("a suite may give at most {MOST_RESULTS} results"));
    if results > MOST_RESULTS { Err(problem().help("split it")) } else { Ok(()) }
}

pub(crate) fn check_names(probes: &[Probe], source: &Source) -> Read<()> {
    let mut seen = HashMap::new();
    for probe in probes {
        let (name, slug) = (&probe.name, probe.slug());
        if slug.is_empty() {
            return Err(Problem::new(&name.span, "a probe's name needs a letter or a digit"));
        }
        if let Some(first) = seen.insert(slug, name) {
            let line = source.locate(first.span.start).line;
            let message = format!("the name `{}` is already used on line {line}", first.value);
            let help = "names must be unique, and differ in more than case and punctuation";
            return Err(Problem::new(&name.span, message).help(help));
        }
    }
    Ok(())
}
