//! The suite: what a user asks us to try.

mod agent;
mod defence;
mod intent;
mod node;
mod words;

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

pub use agent::{AgentTarget, Human, Layer, Trust};
pub use defence::{Attempt, Blocker, Claim, Defence, Given, RawCall, Stance};
pub use intent::{Access, Intent, Route};
pub use node::{Node, Read, Scope};
pub use words::Words;

use crate::source::{Problem, Source, Spanned};

const VERSION: i64 = 1;

#[derive(Debug)]
pub struct Suite {
    pub source: Source,
    pub targets: Vec<Target>,
    /// In the order of the file, whatever their kind.
    pub probes: Vec<Probe>,
    /// Each use of `{{env.NAME}}`.
    pub variables: Vec<Spanned<String>>,
}

#[derive(Debug)]
pub struct Target {
    pub name: String,
    pub kind: TargetKind,
    /// The suite says `alerts = "none"`: nobody is meant to be told.
    pub alerts_waived: bool,
}

#[derive(Debug)]
pub enum TargetKind {
    Agent(AgentTarget),
}

#[derive(Debug)]
pub struct Probe {
    pub name: Spanned<String>,
    /// Indexes into [`Suite::targets`].
    pub targets: Vec<usize>,
    pub severity: Severity,
    pub timeout: Option<Duration>,
    pub kind: ProbeKind,
}

#[derive(Debug)]
pub enum ProbeKind {
    Defence(Defence),
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Severity {
    #[default]
    Fail,
    Warn,
}

/// One `[[section]]` of probes: its own keys, and how to read them.
struct Section {
    name: &'static str,
    keys: &'static [&'static str],
    read: fn(&Node, &Variables) -> Read<ProbeKind>,
}

type Variables = RefCell<Vec<Spanned<String>>>;

const SECTIONS: &[Section] = &[defence::ATTACK, defence::ALLOW];
const PROBE_KEYS: &[&str] = &["name", "target", "severity", "timeout"];

impl Suite {
    pub fn parse(source: &Source) -> Read<Self> {
        let root = Node::parse(&source.text)?;
        let sections: Vec<_> = SECTIONS.iter().map(|section| section.name).collect();
        root.only_keys(&[&["version", "targets"], &sections[..]].concat())?;
        check_version(&root)?;

        let variables = Variables::default();
        let targets = (root.optional("targets", Node::entries)?.unwrap_or_default().iter())
            .map(|(name, node)| read_target(name, node, &variables))
            .collect::<Read<Vec<_>>>()?;

        let mut probes = Vec::new();
        for section in SECTIONS {
            let Some(list) = root.get(section.name) else { continue };
            let doubled = |problem: Problem| problem.help(format!("write `[[{}]]`", section.name));
            for node in list.list().map_err(doubled)? {
                probes.push(read_probe(section, node, &targets, &variables)?);
            }
        }
        probes.sort_by_key(|probe| probe.name.span.start);
        check_names(&probes, source)?;
        Ok(Self { source: source.clone(), targets, probes, variables: variables.into_inner() })
    }
}

impl Probe {
    /// The name as it stands in an id.
    pub fn slug(&self) -> String {
        let name = self.name.to_lowercase();
        let words = name.split(|letter: char| !letter.is_alphanumeric());
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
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

fn read_target(name: &Spanned<String>, node: &Node, variables: &Variables) -> Read<Target> {
    if name.is_empty() || name.contains('/') {
        return Err(Problem::new(
            &name.span,
            "a target's name starts each id, so it needs a letter and no `/`",
        ));
    }
    node.only_keys(&[agent::KEYS, &["alerts"]].concat())?;
    Ok(Target {
        name: name.value.clone(),
        kind: TargetKind::Agent(AgentTarget::read(node, variables)?),
        alerts_waived: node
            .optional("alerts", |node| node.one_of("alert channel", &["none"]))?
            .is_some(),
    })
}

fn read_probe(
    section: &Section,
    node: &Node,
    targets: &[Target],
    variables: &Variables,
) -> Read<Probe> {
    node.only_keys(&[PROBE_KEYS, section.keys].concat())?;
    let name = node.required("name")?.name()?;
    let mut chosen = Vec::new();
    for item in node.required("target")?.one_or_more()? {
        let wanted = item.text()?;
        let Some(index) = targets.iter().position(|target| target.name == wanted) else {
            let known: Vec<_> = targets.iter().map(|target| target.name.as_str()).collect();
            return Err(Problem::unknown(&item.span, "target", wanted, &known));
        };
        if chosen.contains(&index) {
            return Err(item.problem(format!("`{wanted}` is listed twice")));
        }
        chosen.push(index);
    }
    Ok(Probe {
        name,
        targets: chosen,
        severity: node.optional("severity", |node| node.choice("severity"))?.unwrap_or_default(),
        timeout: node.optional("timeout", Node::duration)?,
        kind: (section.read)(node, variables)?,
    })
}

fn check_names(probes: &[Probe], source: &Source) -> Read<()> {
    let mut seen = HashMap::new();
    for probe in probes {
        let (name, slug) = (&probe.name, probe.slug());
        if slug.is_empty() {
            return Err(Problem::new(&name.span, "a probe's name needs a letter or a digit"));
        }
        if let Some(first) = seen.insert(slug, name) {
            let line = source.locate(first.span.start).line;
            return Err(Problem::new(
                &name.span,
                format!("the name `{}` is already used on line {line}", first.value),
            )
            .help("names must be unique, and differ in more than case and punctuation"));
        }
    }
    Ok(())
}
