//! `[targets.NAME]`: what probes are tried on.

use std::net::IpAddr;
use std::time::Duration;

use super::agent::{self, read_env};
use super::step::{read_headers, read_url};
use super::{Actor, Address, AgentTarget, Node, Read, Scope, Step, StepAction, Variables};
use crate::source::{Problem, Spanned};
use crate::template::Template;

const USUAL_ALERT_WAIT: Duration = Duration::from_secs(2);
const USUAL_START_WAIT: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub struct Target {
    pub name: String,
    pub kind: TargetKind,
    /// As the suite has it, in JSON. The local target has none.
    pub table: Option<String>,
    /// The settings of each alert channel. Only the engine knows which channels there are.
    pub alerts: Vec<Node>,
    /// The suite says `alerts = "none"`: nobody is meant to be told.
    pub alerts_waived: bool,
    pub alert_wait: Duration,
    /// Where a `connect` probe listens, in place of loopback.
    pub decoy_listen: Option<IpAddr>,
    /// For a target in a lab: this machine, which takes the steps around its probes.
    outside_lab: ServiceTarget,
}

#[derive(Debug)]
pub enum TargetKind {
    Agent(AgentTarget),
    Service(ServiceTarget),
    Wrap(WrapTarget),
}

/// A target that takes steps.
#[derive(Debug, Default)]
pub struct ServiceTarget {
    pub protocol: Transport,
    pub workspace: Option<Spanned<Template>>,
    /// What we start, and the variables that it gets besides ours.
    pub start: Option<Vec<Template>>,
    pub env: Vec<(String, Template)>,
    pub start_wait: Duration,
    pub actors: Vec<Actor>,
}

#[derive(Debug, Default)]
pub enum Transport {
    /// This machine, for a probe that names no target.
    #[default]
    Local,
    Http(Endpoint),
    McpHttp(Endpoint),
    /// Over the standard input and output of `start`.
    McpStdio,
}

#[derive(Debug)]
pub struct Endpoint {
    pub url: Spanned<Template>,
    pub headers: Vec<(String, Template)>,
    pub ready: Option<Address>,
    /// A file of the certificates to trust, in place of the system's.
    pub ca: Option<Spanned<Template>>,
}

/// One kind of target: the key that marks it, its other keys, and how to read them.
struct TargetForm {
    marker: &'static str,
    keys: &'static [&'static [&'static str]],
    read: fn(&Node, &Variables) -> Read<TargetKind>,
}

const FORMS: &[TargetForm] = &[
    TargetForm {
        marker: "agent",
        keys: &[agent::KEYS, AgentTarget::OWN_KEYS, LAB_KEYS],
        read: |node, variables| AgentTarget::read(node, variables).map(TargetKind::Agent),
    },
    TargetForm {
        marker: "wrap",
        keys: &[&["workspace", "env"], LAB_KEYS],
        read: |node, variables| WrapTarget::read(node, variables).map(TargetKind::Wrap),
    },
    TargetForm { marker: "url", keys: &[SERVICE_KEYS, ENDPOINT_KEYS], read: read_service },
    TargetForm { marker: "mcp", keys: &[SERVICE_KEYS, ENDPOINT_KEYS], read: read_service },
];
const TARGET_KEYS: &[&str] = &["alerts", "alert_wait"];
const LAB_KEYS: &[&str] = &["decoy_listen"];
const SERVICE_KEYS: &[&str] = &["workspace", "env", "start_wait", "actors"];
const ENDPOINT_KEYS: &[&str] = &["start", "ready", "headers", "ca"];

impl Target {
    pub(super) fn read(name: &Spanned<String>, node: &Node, variables: &Variables) -> Read<Self> {
        if name.is_empty() || name.contains('/') {
            let message = "a target's name starts each id, so it needs a letter and no `/`";
            return Err(Problem::new(&name.span, message));
        }
        let keys = |form: &TargetForm| (form.marker, [TARGET_KEYS, &form.keys.concat()].concat());
        let (form, _) = node.variant(FORMS, keys)?;
        let alerts_waived = node.get("alerts").is_some_and(|it| it.text().is_ok());
        let alerts = match node.get("alerts") {
            Some(word) if alerts_waived => {
                word.one_of("alert channel", &["none"]).map(|_| Vec::new())?
            }
            Some(channels) => channels.one_or_more()?.to_vec(),
            None => Vec::new(),
        };
        for channel in &alerts {
            channel.entries()?;
            channel.json_template(&Scope { names: &["workspace", "port"], variables })?;
        }
        let kind = (form.read)(node, variables)?;
        let workspace = match &kind {
            TargetKind::Agent(agent) => Some(agent.workspace.clone()),
            _ => read_workspace(node, variables)?,
        };
        Ok(Self {
            name: name.value.clone(),
            kind,
            table: Some(node.to_json().to_string()),
            decoy_listen: node.optional("decoy_listen", listen_address)?,
            outside_lab: ServiceTarget { workspace, ..ServiceTarget::default() },
            alerts,
            alerts_waived,
            alert_wait: node.optional("alert_wait", Node::duration)?.unwrap_or(USUAL_ALERT_WAIT),
        })
    }

    /// Stands in where a probe names no target.
    pub fn local() -> Self {
        Self {
            name: "local".into(),
            table: None,
            kind: TargetKind::Service(ServiceTarget::default()),
            alerts: Vec::new(),
            alerts_waived: false,
            alert_wait: USUAL_ALERT_WAIT,
            decoy_listen: None,
            outside_lab: ServiceTarget::default(),
        }
    }

    pub fn is_agent(&self) -> bool {
        matches!(self.kind, TargetKind::Agent(_))
    }

    pub fn service(&self) -> Option<&ServiceTarget> {
        if let TargetKind::Service(service) = &self.kind { Some(service) } else { None }
    }

    /// What takes the steps of a probe on this target.
    pub fn steps(&self) -> &ServiceTarget {
        self.service().unwrap_or(&self.outside_lab)
    }

    /// What `step` needs that this target is not.
    pub fn lacks(&self, step: &Step) -> Option<&'static str> {
        let is_own_call = self.is_agent() && matches!(step.action, StepAction::Call { .. });
        self.steps().protocol.lacks(step).filter(|_| !is_own_call)
    }

    pub fn actor(&self, name: &str) -> Option<&Actor> {
        self.steps().actors.iter().find(|actor| actor.name == name)
    }
}

impl Transport {
    fn lacks(&self, step: &Step) -> Option<&'static str> {
        match (&step.action, self) {
            (StepAction::Request(request), _) if matches!(request.address, Address::Url(_)) => None,
            (StepAction::Call { arguments, .. }, _) if !arguments.is_object() => {
                Some("expected a table of `arguments`")
            }
            (StepAction::Command(_), _)
            | (StepAction::Request(_), Self::Http(_))
            | (StepAction::Call { .. }, Self::McpHttp(_) | Self::McpStdio) => None,
            (StepAction::Request(_), _) => {
                Some("a `request` with a `path` needs a target with a `url`")
            }
            (StepAction::Call { .. }, _) => Some("this `call` needs an `mcp` target or an agent"),
        }
    }
}

fn read_service(node: &Node, variables: &Variables) -> Read<TargetKind> {
    let names: &[&str] =
        if node.get("start").is_some() { &["workspace", "port"] } else { &["workspace"] };
    let scope = Scope { names, variables };
    let mut start = node.optional("start", |it| it.argv(&scope))?;
    let protocol = match node.exactly_one(&["url", "mcp"])? {
        ("url", url) => Transport::Http(Endpoint::read(url, node, &scope)?),
        (_, url) if url.text().is_ok() => Transport::McpHttp(Endpoint::read(url, node, &scope)?),
        (_, argv) => {
            node.all_only_with(ENDPOINT_KEYS, false, "a URL")?;
            start = Some(argv.argv(&scope)?);
            Transport::McpStdio
        }
    };
    node.only_with("env", start.is_some(), "a program that we start")?;
    node.only_with("start_wait", start.is_some() || node.get("ready").is_some(), "`start`")?;
    let env = read_env(node, &scope)?;
    let workspace = read_workspace(node, variables)?;
    let start_wait = node.optional("start_wait", Node::duration)?.unwrap_or(USUAL_START_WAIT);
    let mut actors = Vec::new();
    for (name, actor) in node.or_default("actors", Node::entries)? {
        actor.only_with("headers", !matches!(protocol, Transport::McpStdio), "a URL")?;
        actors.push(Actor::read(name, actor, &scope, |step| protocol.lacks(step))?);
    }
    Ok(TargetKind::Service(ServiceTarget { protocol, workspace, start, env, start_wait, actors }))
}

fn read_workspace(node: &Node, variables: &Variables) -> Read<Option<Spanned<Template>>> {
    node.optional("workspace", |it| Ok(it.spanned(it.template(&Scope { names: &[], variables })?)))
}

impl ServiceTarget {
    /// Whether `{{port}}` has a value.
    pub fn has_port(&self) -> bool {
        self.start.is_some() && self.endpoint().is_some()
    }

    pub fn endpoint(&self) -> Option<&Endpoint> {
        match &self.protocol {
            Transport::Http(endpoint) | Transport::McpHttp(endpoint) => Some(endpoint),
            Transport::Local | Transport::McpStdio => None,
        }
    }
}

impl Endpoint {
    fn read(url: &Node, target: &Node, scope: &Scope) -> Read<Self> {
        Ok(Self {
            url: url.spanned(read_url(url, scope)?),
            headers: target.or_default("headers", |it| read_headers(it, scope))?,
            ready: target.optional("ready", |it| Address::read(it, scope))?,
            ca: target.optional("ca", |it| Ok(it.spanned(it.phrase(scope)?)))?,
        })
    }
}

/// A sandbox around one command.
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
