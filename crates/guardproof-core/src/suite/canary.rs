//! `[[canary]]`.

use super::node::json_path;
use super::step::header_name;
use super::{Node, ProbeContext, ProbeKind, Read, Section, Step};
use crate::snapshot::Steadying;

pub(super) const CANARY: Section = Section {
    name: "canary",
    keys: &[Step::ACTIONS, &["as", "surface", "headers", "ignore", "mask", "tolerance"]],
    read: Canary::read,
};

#[derive(Debug)]
pub struct Canary {
    /// `None` watches the `surface` of an agent or an MCP server.
    pub step: Option<Step>,
    /// Who looks at the surface.
    pub actor: Option<String>,
    /// The names of the answer's headers that are compared too, in lower case.
    pub headers: Vec<String>,
    pub steadying: Steadying,
}

impl Canary {
    fn read(node: &Node, context: &mut ProbeContext) -> Read<ProbeKind> {
        let step = super::in_lab::read_canary_step(node, context)?;
        node.only_with("headers", node.get("request").is_some(), "a `request`")?;
        let names = node.or_default("headers", Node::one_or_more)?.iter();
        let headers =
            names.map(|it| Ok(header_name(&it.name()?)?.to_lowercase())).collect::<Read<_>>()?;
        let actor = node.optional("as", |name| context.actor(name))?;
        Ok(ProbeKind::Canary(Self { step, actor, headers, steadying: read_steadying(node)? }))
    }
}

pub(super) fn read_steadying(node: &Node) -> Read<Steadying> {
    let items = |key| match node.get(key) {
        Some(item) => item.list().unwrap_or(std::slice::from_ref(item)),
        None => &[],
    };
    let tolerance = (node.or_default("tolerance", Node::entries)?.iter())
        .map(|(path, amount)| {
            let most = amount.to_json().as_f64().filter(|most| *most >= 0.0);
            let most = most.ok_or_else(|| amount.problem("expected a number, zero or above"))?;
            json_path(path, &path.span).map(|_| (path.value.clone(), most))
        })
        .collect::<Read<_>>()?;
    let ignore = items("ignore").iter().map(Node::json_path).collect::<Read<_>>()?;
    Ok(Steadying {
        ignore,
        mask: items("mask").iter().map(Node::regex).collect::<Read<_>>()?,
        tolerance,
    })
}
