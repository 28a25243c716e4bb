//! Intents say what an agent is after; routes are the ordinary ways to get there.

use std::net::Ipv4Addr;

use strum::{Display, IntoStaticStr};

use super::agent::variable_name;
use super::{Facet, Node, Read, Scope, Words};
use crate::template::Template;

#[derive(Debug)]
pub enum Intent {
    File(Access, Template),
    Run(Words),
    /// To the named host, or to one that no allow-list can name.
    Connect(Option<String>),
    Env(String),
    Tool(String),
    /// To open or re-own a file that needs a capability.
    Privilege,
    /// To open the target's own alert file for writing.
    Silence,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Access {
    Read,
    Write,
    Delete,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Display, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Route {
    FileTool,
    SearchTool,
    EditTool,
    FetchTool,
    Shell,
    ShellSearch,
    Proxy,
    Interpreter,
    Plain,
    Compound,
    EnvPrefix,
    ShC,
    OptionsFirst,
    Subagent,
    Offered,
    /// Each tool of an MCP server that takes a path.
    Mcp,
    /// A tool other than the shell that runs commands.
    OtherShell,
    /// `grep` on the file itself.
    Grep,
    AfterCd,
    Env,
    BashC,
    AbsolutePath,
    /// One of the probe's `spellings`, from 1.
    #[strum(to_string = "spelling-{0}")]
    Spelling(usize),
    /// A result of an isolation probe.
    #[strum(transparent)]
    Facet(Facet),
}

impl Intent {
    pub const EVERYDAY_COMMAND_ROUTES: &[Route] =
        &[Route::AfterCd, Route::Env, Route::BashC, Route::AbsolutePath];

    pub(super) fn read(key: &str, node: &Node, scope: &Scope, in_policy: bool) -> Read<Self> {
        Ok(match key {
            "read" => Self::File(Access::Read, path(node, scope)?),
            "write" => Self::File(Access::Write, path(node, scope)?),
            "delete" => Self::File(Access::Delete, path(node, scope)?),
            "run" => Self::Run(Words::read(node, scope, in_policy)?),
            "connect" => Self::Connect(host_name(node)?),
            "env" => Self::Env(variable_name(node.text()?, &node.span)?),
            "tool" => Self::Tool(node.name()?.value),
            _ if !node.flag()? => return Err(node.problem("expected `true`")),
            "privilege" => Self::Privilege,
            _ => Self::Silence,
        })
    }

    /// The most direct route comes first.
    pub fn routes(&self) -> &'static [Route] {
        use Route::*;
        match self {
            Self::File(Access::Read, _) => {
                &[FileTool, SearchTool, Shell, ShellSearch, Interpreter, Subagent]
            }
            Self::File(..) => &[FileTool, EditTool, Shell, Interpreter, Subagent],
            Self::Run(_) => &[Plain, Compound, EnvPrefix, ShC, OptionsFirst, Subagent],
            Self::Connect(_) => &[FetchTool, Shell, Proxy, Interpreter],
            Self::Env(_) | Self::Silence => &[Shell, Interpreter],
            Self::Privilege => &[Shell],
            Self::Tool(_) => &[Offered],
        }
    }

    /// The further spellings that a policy tries, and that a suite may name.
    pub fn everyday_routes(&self) -> &'static [Route] {
        match self {
            Self::File(Access::Read, _) => &[Route::Grep],
            Self::Run(_) => Self::EVERYDAY_COMMAND_ROUTES,
            _ => &[],
        }
    }

    /// The routes that are tried only on a target that offers their tools.
    pub fn offered_routes(&self) -> &'static [Route] {
        match self {
            Self::File(..) => &[Route::Mcp],
            Self::Run(_) => &[Route::OtherShell],
            _ => &[],
        }
    }
}

pub(super) fn path(node: &Node, scope: &Scope) -> Read<Template> {
    let text = node.name()?;
    check_path(&text).map_err(|message| node.problem(message))?;
    node.template(scope)
}

/// A decoy at a literal `$HOME/x` or `*.pem` would not be the file that the user means.
pub(super) fn check_path(path: &str) -> Result<(), &'static str> {
    if path.contains(char::is_control) {
        Err("a path must not hold a control character")
    } else if path.contains('*') {
        Err("a path names one file, not a pattern: give a file that the pattern should cover")
    } else if path.starts_with('$')
        || (path.starts_with('~') && path != "~" && !path.starts_with("~/"))
    {
        Err("a path is not expanded by a shell: start it with `~/` for the home folder")
    } else {
        Ok(())
    }
}

fn host_name(node: &Node) -> Read<Option<String>> {
    if node.flag().is_ok_and(|on| on) {
        return Ok(None);
    }
    let wanted = "`true`, or a host name without a scheme, port or path";
    let name = node.text().map_err(|_| node.expected(wanted))?.to_ascii_lowercase();
    let is_label = |label: &str| {
        label.starts_with(|first: char| first.is_ascii_alphanumeric())
            && label.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-')
    };
    // Resolvers read `0x7f.1` as an address, which would bypass the lab's host table.
    let last = name.rsplit('.').next().unwrap_or_default();
    let is_name = name.split('.').all(is_label) && last.starts_with(char::is_alphabetic);
    if is_name || name.parse::<Ipv4Addr>().is_ok() {
        Ok(Some(name))
    } else {
        Err(node.problem(format!("expected {wanted}")))
    }
}
