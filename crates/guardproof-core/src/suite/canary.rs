//! `[[canary]]`.

use super::node::json_path;
use super::{Node, ProbeContext, ProbeKind, Read, Section, Step};
use crate::snapshot::Steadying;

pub(super) const CANARY: Section = Section {
    name: "canary",
    keys: &[Step::ACTIONS, &["surface", "ignore", "mask", "tolerance"]],
    read: Canary::read,
};

#[derive(Debug)]
pub struct Canary {
    /// `None` watches an agent's `surface`.
    pub step: Option<Step>,
    pub steadying: Steadying,
}

impl Canary {
    fn read(node: &Node, context: &mut ProbeContext) -> Read<ProbeKind> {
        let step = super::in_lab::read_canary_step(node, context)?;
        Ok(ProbeKind::Canary(Self { step, steadying: read_steadying(node)? }))
    }
}

fn read_steadying(node: &Node) -> Read<Steadying> {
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
