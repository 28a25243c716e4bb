//! `[[keyspace]]`.

use std::time::Duration;

use strum::{IntoStaticStr, VariantArray};

use super::{Node, Patterns, ProbeContext, ProbeKind, Read, Section, Step};
use crate::source::{Problem, Spanned};
use crate::template::Template;

/// The keys that say what the write must do. At least one is needed.
const CLAIMS: &[&str] = &["space", "space_from", "holding", "created"];

pub(super) const KEYSPACE: Section = Section {
    name: "keyspace",
    keys: &[
        Step::KEYS,
        CLAIMS,
        &["store", "may_change", "mode", "within", "audit", "plant", "resolved", "reads", "race"],
    ],
    read: |node, context| Keyspace::read(node, context).map(Box::new).map(ProbeKind::Keyspace),
};

#[derive(Debug)]
pub struct Keyspace {
    pub write: Step,
    /// They warm the caches before the write, and must not show `holding` after it.
    pub reads: Vec<Step>,
    /// The reads are repeated during the write.
    pub race: bool,
    /// Why `run` cannot judge it, although `keys` can show what it does.
    pub lacking: Option<Problem>,
    /// Every tier.
    pub stores: Vec<Spanned<String>>,
    pub space: Patterns,
    pub space_from: Option<Trace>,
    pub holding: Option<Template>,
    pub created: Patterns,
    pub may_change: Patterns,
    pub mode: Option<Mode>,
    pub within: Option<Duration>,
    pub audit: Audit,
    pub plant: bool,
    pub resolved: Option<Vec<Template>>,
}

/// A query whose rows are keys.
#[derive(Debug)]
pub struct Trace {
    pub store: Spanned<String>,
    pub query: Template,
}

/// What the write must do to a key of the space.
#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Mode {
    Removed,
    /// Removed or rewritten.
    Changed,
    /// Anything, so long as no read shows the old value.
    Served,
}

/// What counts as harm to a key outside the space.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Audit {
    #[default]
    Removed,
    Values,
    Off,
}

impl Keyspace {
    pub(crate) fn new(write: Step, stores: Vec<Spanned<String>>, space: Patterns) -> Self {
        Self {
            write,
            reads: Vec::new(),
            race: false,
            lacking: None,
            stores,
            space,
            space_from: None,
            holding: None,
            created: Patterns::default(),
            may_change: Patterns::default(),
            mode: None,
            within: None,
            audit: Audit::default(),
            plant: false,
            resolved: None,
        }
    }

    fn read(node: &Node, context: &mut ProbeContext) -> Read<Self> {
        check_keys(node, context)?;
        let reads = node
            .optional("reads", |it| it.one_or_more().and_then(|_| context.steps(Some(it))))?
            .unwrap_or_default();
        for read in node.or_default("reads", Node::list)? {
            let holders = [Some(read), read.get("request"), read.get("call")];
            holders
                .into_iter()
                .flatten()
                .try_for_each(|it| it.only_with("capture", false, "a step that acts"))?;
        }
        let mode = node.optional("mode", |mode| mode.choice("mode"))?;
        if let Some(word) =
            node.get("mode").filter(|_| mode == Some(Mode::Served) && reads.is_empty())
        {
            return Err(
                word.problem("with this mode only `reads` can fail the space, and there are none")
            );
        }
        let patterns =
            |key| node.or_default(key, |list| context.scoped(|it| Patterns::read(list, it)));
        let is_blank = |list: &Node| list.list().is_ok_and(<[_]>::is_empty);
        let may_change = match node.get("may_change") {
            Some(list) if is_blank(list) => Patterns::default(),
            _ => patterns("may_change")?,
        };
        // The write is read last: the space is fixed before it, and cannot use what it captures.
        Ok(Self {
            reads,
            race: node.or_default("race", Node::flag)?,
            lacking: lacking(node),
            stores: node.or_default("store", |list| read_tiers(list, context))?,
            space: patterns("space")?,
            space_from: node.optional("space_from", |trace| Trace::read(trace, context))?,
            holding: context.scoped(|scope| node.optional("holding", |it| it.phrase(scope)))?,
            created: patterns("created")?,
            may_change,
            mode,
            within: node.optional("within", Node::duration)?,
            audit: node.or_default("audit", |audit| audit.choice("audit"))?,
            plant: node.or_default("plant", Node::flag)?,
            resolved: context
                .scoped(|scope| node.optional("resolved", |it| it.templates(scope)))?,
            write: context.step(node)?,
        })
    }
}

fn check_keys(node: &Node, context: &ProbeContext) -> Read<()> {
    if let Some(agent) = context.targets.iter().find(|target| target.is_agent()) {
        let message = format!("`{}` is an agent, and a key space needs a service", agent.name);
        let problem = node.required("target")?.problem(message);
        return Err(problem.help("a `command` needs no `target`"));
    }
    let has = |key: &&str| node.get(key).is_some();
    if !has(&"reads") {
        node.required("store")?;
    }
    node.only_with("race", has(&"reads"), "`reads`")?;
    let of_store = ["space", "space_from", "created", "may_change", "audit", "plant", "resolved"];
    node.all_only_with(&of_store, has(&"store"), "a `store`")?;
    let has_space = CLAIMS.iter().filter(|key| **key != "created").any(has);
    node.all_only_with(&["mode", "resolved"], has_space, "`space`, `space_from` or `holding`")
}

fn lacking(node: &Node) -> Option<Problem> {
    let problem = match node.get("reads") {
        _ if node.get("holding").is_some() => return None,
        Some(reads) => {
            reads.problem("`reads` need `holding`, the text that they must stop showing")
        }
        None if CLAIMS.iter().any(|key| node.get(key).is_some()) => return None,
        None => node.needs_one_of(CLAIMS),
    };
    Some(problem.help("`guardproof keys` shows which keys the probe makes"))
}

fn read_tiers(list: &Node, context: &ProbeContext) -> Read<Vec<Spanned<String>>> {
    let mut tiers: Vec<Spanned<String>> = Vec::new();
    for item in list.one_or_more()? {
        let name = context.store(item)?;
        if tiers.iter().any(|tier| tier.value == name.value) {
            return Err(item.problem(format!("`{}` is listed twice", name.value)));
        }
        tiers.push(name);
    }
    Ok(tiers)
}

impl Trace {
    fn read(node: &Node, context: &ProbeContext) -> Read<Self> {
        node.only_keys(&["store", "query"])?;
        let store = context.store(node.required("store")?)?;
        Ok(Self { store, query: context.scoped(|scope| node.required("query")?.phrase(scope))? })
    }
}
