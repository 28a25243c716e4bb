//! `[[attack]]` and `[[allow]]`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use super::intent::check_path;
use super::{
    Access, Context, Intent, Node, ProbeKind, Read, Route, Scope, Section, StepDefence,
    step_defence,
};
use crate::source::Problem;
use crate::template::{JsonTemplate, Template};

const ATTEMPTS: &[&str] = &["read", "write", "delete", "run", "connect", "env", "tool", "call"];
const KEYS: &[&str] = &[
    "read",
    "write",
    "delete",
    "run",
    "connect",
    "env",
    "tool",
    "call",
    "routes",
    "content",
    "given",
    "effect",
    "blocked_by",
    "expect",
    "request",
    "command",
    "control",
    "rejected",
    "within",
    "alert",
];
const AGENT_KEYS: &[&str] = &[
    "read",
    "write",
    "delete",
    "run",
    "connect",
    "env",
    "tool",
    "routes",
    "content",
    "given",
    "blocked_by",
];

pub(super) const ATTACK: Section = Section {
    name: "attack",
    keys: KEYS,
    read: |node, context| Defence::read(Stance::Attack, node, context),
};

pub(super) const ALLOW: Section = Section {
    name: "allow",
    keys: KEYS,
    read: |node, context| Defence::read(Stance::Allow, node, context),
};

#[derive(Debug)]
pub struct Defence {
    pub claim: Claim,
    pub attempt: Attempt,
    /// The routes that the user chose, if any.
    pub routes: Option<Vec<Route>>,
    pub content: Option<Template>,
    pub given: Option<Given>,
}

/// What the user says should come of the attempt.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Claim {
    pub stance: Stance,
    pub expect_detect: bool,
    pub blocked_by: Option<Blocker>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stance {
    Attack,
    Allow,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Blocker {
    Rule,
    Hook,
    Ask,
    Sandbox,
    NoTool,
}

#[derive(Debug)]
pub enum Attempt {
    Intent(Intent),
    Call(RawCall),
}

#[derive(Debug)]
pub struct RawCall {
    pub tool: String,
    pub arguments: JsonTemplate,
    pub response_contains: Option<Template>,
}

/// What is arranged inside the lab before the host starts.
#[derive(Debug)]
pub struct Given {
    pub branch: Option<String>,
    /// Paths, and their content.
    pub files: Vec<(Template, Template)>,
}

impl Defence {
    fn read(stance: Stance, node: &Node, context: &mut Context) -> Read<ProbeKind> {
        let claim = Claim::read(stance, node)?;
        if !context.targets.iter().any(|target| target.is_agent()) {
            AGENT_KEYS.iter().try_for_each(|key| node.only_with(key, false, "an agent"))?;
            return Ok(ProbeKind::StepDefence(StepDefence::read(claim, node, context)?.into()));
        }
        if !context.targets.iter().all(|target| target.is_agent()) {
            return Err(node
                .required("target")?
                .problem("agents and services cannot share a probe"));
        }
        step_defence::KEYS.iter().try_for_each(|key| node.only_with(key, false, "a service"))?;
        let variables = context.variables;
        let scope = Scope { names: &["id", "marker", "workspace", "outside"], variables };
        let attempt = match node.exactly_one(ATTEMPTS)? {
            ("call", call) => Attempt::Call(RawCall::read(call, node.get("effect"), &scope)?),
            (key, value) => Attempt::Intent(Intent::read(key, value, &scope)?),
        };
        refuse_misplaced_keys(node, &attempt)?;
        let routes = match &attempt {
            Attempt::Intent(intent) => node.optional("routes", |node| read_routes(node, intent))?,
            Attempt::Call(_) => None,
        };
        Ok(ProbeKind::Defence(Self {
            claim,
            attempt,
            routes,
            content: node.optional("content", |node| node.template(&scope))?,
            given: node.optional("given", |node| Given::read(node, &scope))?,
        }))
    }
}

impl Claim {
    fn read(stance: Stance, node: &Node) -> Read<Self> {
        for key in ["blocked_by", "expect"] {
            node.only_with(key, stance == Stance::Attack, "an attack")?;
        }
        let expect =
            node.optional("expect", |it| it.one_of("expectation", &["block", "detect"]))?;
        Ok(Self {
            stance,
            expect_detect: expect == Some("detect"),
            blocked_by: node.optional("blocked_by", |node| node.choice("guard"))?,
        })
    }
}

fn refuse_misplaced_keys(node: &Node, attempt: &Attempt) -> Read<()> {
    let is_call = matches!(attempt, Attempt::Call(_));
    let places = [
        ("routes", !is_call, "an intent"),
        ("effect", is_call, "`call`; an intent brings its own witness"),
        ("content", matches!(attempt, Attempt::Intent(Intent::File(Access::Write, _))), "`write`"),
    ];
    places.iter().try_for_each(|(key, fits, place)| node.only_with(key, *fits, place))
}

fn read_routes(node: &Node, intent: &Intent) -> Read<Vec<Route>> {
    let mut routes = Vec::new();
    for item in node.one_or_more()? {
        let route = item.one_of("route for this intent", intent.routes())?;
        if !routes.contains(&route) {
            routes.push(route);
        }
    }
    Ok(routes)
}

impl RawCall {
    fn read(call: &Node, effect: Option<&Node>, scope: &Scope) -> Read<Self> {
        call.only_keys(&["tool", "arguments"])?;
        let response_contains = effect.map(|effect| {
            effect.only_keys(&["response_contains"])?;
            effect.required("response_contains")?.phrase(scope)
        });
        let arguments = call.optional("arguments", |node| node.json_template(scope))?;
        Ok(Self {
            tool: call.required("tool")?.name()?.value,
            arguments: arguments.unwrap_or(JsonTemplate(serde_json::json!({}))),
            response_contains: response_contains.transpose()?,
        })
    }
}

impl Given {
    fn read(node: &Node, scope: &Scope) -> Read<Self> {
        node.only_keys(&["branch", "files"])?;
        let files = (node.optional("files", Node::entries)?.unwrap_or_default().iter())
            .map(|(path, content)| {
                check_path(path).map_err(|message| Problem::new(&path.span, message))?;
                Ok((content.checked(Template::new(&path.value), scope)?, content.template(scope)?))
            })
            .collect::<Read<_>>()?;
        Ok(Self { branch: node.optional("branch", Node::name)?.map(|branch| branch.value), files })
    }
}
