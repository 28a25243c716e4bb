//! A target that is a sandbox around one command.

use std::net::IpAddr;

use super::agent::read_env;
use super::{Node, Read, Scope, Variables};
use crate::template::Template;

pub(super) const KEYS: &[&str] = &["workspace", "env"];

#[derive(Debug)]
pub struct WrapTarget {
    /// Our command is appended to these.
    pub words: Vec<Template>,
    pub env: Vec<(String, Template)>,
}

impl WrapTarget {
    pub(super) fn read(node: &Node, variables: &Variables) -> Read<Self> {
        let scope = Scope { names: &["workspace", "outside"], variables };
        let env = read_env(node, &scope)?;
        Ok(Self { words: node.required("wrap")?.argv(&scope)?, env })
    }
}

/// `decoy_listen`.
pub(super) fn listen_address(node: &Node) -> Read<IpAddr> {
    let address = node.text()?.parse::<IpAddr>().ok();
    address.filter(|it| !it.is_unspecified() && !it.is_multicast()).ok_or_else(|| {
        node.problem("expected one IP address of this machine, without a port")
            .help("give one that the sandbox could reach, such as that of a container bridge")
    })
}
