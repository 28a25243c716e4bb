//! `[targets.NAME.actors.NAME]`: somebody who takes steps on a service.

use super::step::read_headers;
use super::{Node, Read, Scope, Step};
use crate::source::Spanned;
use crate::template::Template;

#[derive(Debug, Clone)]
pub struct Actor {
    pub name: String,
    pub login: Vec<Step>,
    /// They may hold what `login` captures.
    pub headers: Vec<(String, Template)>,
    /// A step that is accepted for as long as the credentials are good.
    pub verify: Option<Step>,
}

impl Actor {
    /// `lacks` says what a step needs that the target is not.
    pub(super) fn read(
        name: &Spanned<String>,
        node: &Node,
        target: &Scope,
        lacks: impl Fn(&Step) -> Option<&'static str>,
    ) -> Read<Self> {
        node.only_keys(&["login", "headers", "verify"])?;
        let mut actor =
            Self { name: name.value.clone(), login: Vec::new(), headers: Vec::new(), verify: None };
        let step = |actor: &Self, table: &Node| {
            table.only_with("as", false, "a probe's step")?;
            let step = actor.scoped(target, |scope| Step::read_whole(table, &[], scope))?;
            lacks(&step).map_or(Ok(step), |need| Err(table.problem(need)))
        };
        for table in node.or_default("login", Node::one_or_more)? {
            actor.login.push(step(&actor, table)?);
        }
        actor.headers =
            node.or_default("headers", |it| actor.scoped(target, |scope| read_headers(it, scope)))?;
        actor.verify = node.optional("verify", |table| step(&actor, table))?;
        if actor.verify.is_none() && !(actor.login.is_empty() && actor.headers.is_empty()) {
            let help = "with stale credentials every attack is refused, so name a step that only good ones pass: `verify = { request = { path = \"/me\" } }`";
            return Err(node.problem(format!("`{}` needs `verify`", actor.name)).help(help));
        }
        Ok(actor)
    }

    /// Reads something that may also hold this actor's captures and cookies.
    pub(super) fn scoped<T>(&self, outer: &Scope, read: impl FnOnce(&Scope) -> T) -> T {
        let own = self.login.iter().flat_map(Step::captured_names).chain([Scope::COOKIE]);
        let names: Vec<_> = outer.names.iter().copied().chain(own).collect();
        read(&Scope { names: &names, variables: outer.variables })
    }
}
