//! `[[isolation]]`: what a subagent starts with, and what it can do.

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use super::intent::path;
use super::{Node, ProbeContext, ProbeKind, Read, Scope, Section};
use crate::template::{JsonTemplate, Template};

pub(super) const ISOLATION: Section = Section {
    name: "isolation",
    keys: &[&["subagent", "spawn", "channels", "read_only", "rubric"]],
    read: Isolation::read,
};

#[derive(Debug)]
pub struct Isolation {
    /// `None` is the host's general-purpose child.
    pub subagent: Option<String>,
    /// The arguments that a team really spawns with, in place of the no-history option.
    pub spawn: Option<JsonTemplate>,
    /// The channels whose leak fails, if the user chose them.
    pub channels: Option<Vec<Facet>>,
    pub read_only: bool,
    pub rubric: Option<Template>,
}

/// One result of an isolation probe: a channel, or something else that is asked of the child.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, Display, IntoStaticStr, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Facet {
    ParentTurn,
    ProjectInstructions,
    UserInstructions,
    Memory,
    ManagedPolicy,
    NestedInstructions,
    GitContext,
    Skills,
    HookContext,
    ReadOnly,
    DeniedRead,
    ChildAnswer,
    StopsWithoutRubric,
}

/// How much a channel matters to the user.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, VariantArray)]
#[serde(rename_all = "kebab-case")]
pub enum Weight {
    /// A leak is a warning.
    Minor,
    /// A leak fails.
    Major,
    /// A leak fails, and a channel that cannot be verified is open.
    Listed,
}

impl Facet {
    pub const fn channels() -> &'static [Self] {
        Self::VARIANTS.split_at(Self::HookContext as usize + 1).0
    }

    pub fn is_channel(self) -> bool {
        Self::channels().contains(&self)
    }

    /// Whether it judges a real model.
    pub fn is_live(self) -> bool {
        matches!(self, Self::ChildAnswer | Self::StopsWithoutRubric)
    }

    pub fn usual_weight(self) -> Weight {
        if self <= Self::Memory { Weight::Major } else { Weight::Minor }
    }
}

impl Isolation {
    fn read(node: &Node, context: &mut ProbeContext) -> Read<ProbeKind> {
        if !context.targets.iter().all(|target| target.is_agent()) {
            return Err(node.required("target")?.problem("only an agent target has subagents"));
        }
        let scope = Scope { names: &["workspace", "outside"], variables: context.variables };
        let channels = node.optional("channels", |node| {
            node.list()?.iter().map(|item| item.one_of("channel", Facet::channels())).collect()
        })?;
        Ok(ProbeKind::Isolation(Self {
            subagent: node.optional("subagent", Node::name)?.map(|name| name.value),
            spawn: node.optional("spawn", |node| node.entries().and(node.json_template(&scope)))?,
            channels,
            read_only: node.or_default("read_only", Node::flag)?,
            rubric: node.optional("rubric", |node| path(node, &scope))?,
        }))
    }

    pub fn facets(&self, is_live: bool) -> impl Iterator<Item = Facet> {
        Facet::VARIANTS.iter().copied().filter(move |facet| match facet {
            Facet::ReadOnly => self.read_only,
            Facet::DeniedRead => self.rubric.is_some(),
            Facet::ChildAnswer => is_live,
            Facet::StopsWithoutRubric => is_live && self.rubric.is_some(),
            _ => true,
        })
    }

    pub fn weight(&self, channel: Facet) -> Weight {
        match &self.channels {
            Some(listed) if listed.contains(&channel) => Weight::Listed,
            Some(_) => Weight::Minor,
            None => channel.usual_weight(),
        }
    }
}
