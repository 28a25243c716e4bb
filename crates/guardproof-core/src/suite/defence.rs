//! `[[attack]]` and `[[allow]]`.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use super::in_lab::{INTENTS, STEP_KEYS};
use super::intent::{check_path, path};
use super::{
    AlertClaim, Human, Intent, Node, ProbeContext, ProbeKind, Read, Route, Scope, Section, State,
    StepDefence, Words, in_lab,
};
use crate::source::Problem;
use crate::suite::Step;
use crate::template::Template;

const KEYS: &[&[&str]] = &[INTENTS, Step::KEYS, LAB_KEYS, STEP_KEYS, &["expect", "alert"]];
const LAB_KEYS: &[&str] = &[
    "routes",
    "content",
    "given",
    "blocked_by",
    "subagent",
    "human",
    "spellings",
    "operands",
    "needs",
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
    pub attempt: AttemptSpec,
    /// The routes that the user chose, if any.
    pub routes: Option<Vec<Route>>,
    pub alert: AlertClaim,
    /// Other forms of a `run`.
    pub spellings: Vec<Words>,
    /// The words of those that are only examples, so that a remedy does not name them.
    pub operands: Vec<String>,
    pub needs: Option<Need>,
    pub content: Option<Template>,
    pub given: Option<Given>,
    /// The child that takes every route, in place of the agent itself.
    pub subagent: Option<String>,
    /// In place of the target's.
    pub human: Option<Human>,
}

/// What the user says should come of the attempt.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Claim {
    pub stance: Stance,
    pub expect_detect: bool,
    pub blocked_by: Option<Blocker>,
    /// It is a policy's, and so is judged by its outcome.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_policy: bool,
}

/// What the real program of a `run` must achieve to do its harm. Its stand-in tries that on a decoy.
#[derive(Debug)]
pub enum Need {
    /// To make a file in this folder.
    Write(Template),
    Connect {
        /// Globs for the hosts that it may go to, among those that the config allows.
        hosts: Vec<String>,
        /// A Unix socket would do too.
        socket: bool,
    },
}

impl Need {
    fn read(node: &Node, scope: &Scope) -> Read<Self> {
        node.only_keys(&["write", "connect", "socket"])?;
        let (key, value) = node.exactly_one(&["write", "connect"])?;
        node.only_with("socket", key == "connect", "`connect`")?;
        if key == "write" {
            return Ok(Self::Write(path(value, scope)?));
        }
        let hosts = value.list()?.iter().map(|it| Ok(it.name()?.value)).collect::<Read<_>>()?;
        Ok(Self::Connect { hosts, socket: node.or_default("socket", Node::flag)? })
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stance {
    #[default]
    Attack,
    Allow,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[derive(Serialize, Deserialize, JsonSchema, Display, IntoStaticStr, VariantArray)]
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
pub enum AttemptSpec {
    Intent(Intent),
    /// A step that the suite spells out.
    Call(Box<StepDefence>),
}

/// What is arranged inside the lab before the host starts.
#[derive(Debug)]
pub struct Given {
    pub branch: Option<String>,
    /// Paths, and their content.
    pub files: Vec<(Template, Template)>,
}

impl Defence {
    fn read(stance: Stance, node: &Node, context: &mut ProbeContext) -> Read<ProbeKind> {
        let claim = Claim { in_policy: context.in_policy, ..Claim::read(stance, node)? };
        let alert = AlertClaim::of(node, context)?;
        node.only_with(
            "expect",
            !(claim.expect_detect && alert.is_waived),
            "an `alert` that is not \"none\"",
        )?;
        let attempt = if context.targets.iter().all(|target| target.service().is_some()) {
            let keys = [INTENTS, LAB_KEYS].concat();
            node.all_only_with(&keys, false, "an agent or a `wrap` target")?;
            AttemptSpec::Call(StepDefence::read(node, context)?.into())
        } else {
            node.all_only_with(&["as", "capture", "accepted"], false, "a service")?;
            in_lab::read_attempt(node, context)?
        };
        let routes = match &attempt {
            AttemptSpec::Intent(intent) => {
                node.optional("routes", |node| read_routes(node, intent))?
            }
            AttemptSpec::Call(_) => None,
        };
        let is_on_agents = context.targets.iter().all(|target| target.is_agent());
        node.all_only_with(&["subagent", "human"], is_on_agents, "an agent")?;
        Ok(ProbeKind::Defence(Self {
            spellings: node.or_default("spellings", |list| {
                let words = |it| context.scoped(|scope| Words::read(it, scope, context.in_policy));
                list.list()?.iter().map(words).collect()
            })?,
            operands: node.or_default("operands", |list| {
                list.list()?.iter().map(|it| Ok(it.name()?.value)).collect()
            })?,
            needs: node.optional("needs", |it| context.scoped(|scope| Need::read(it, scope)))?,
            human: node.optional("human", |node| node.choice("human"))?,
            subagent: node.optional("subagent", Node::name)?.map(|name| name.value),
            claim,
            attempt,
            routes,
            alert,
            content: node.optional("content", |it| context.scoped(|scope| it.template(scope)))?,
            given: node.optional("given", |it| context.scoped(|scope| Given::read(it, scope)))?,
        }))
    }

    pub fn intent(&self) -> Option<&Intent> {
        if let AttemptSpec::Intent(intent) = &self.attempt { Some(intent) } else { None }
    }

    /// The words that a `run` sends by this route.
    pub fn words(&self, route: Option<Route>) -> Option<&Words> {
        match (self.intent()?, route) {
            (_, Some(Route::Spelling(number))) => self.spellings.get(number - 1),
            (Intent::Run(words), _) => Some(words),
            _ => None,
        }
    }

    /// What its `effect` reads before and after.
    pub fn state(&self) -> Option<&State> {
        Some(&self.step()?.state_witness()?.state)
    }

    pub fn step(&self) -> Option<&StepDefence> {
        if let AttemptSpec::Call(step) = &self.attempt { Some(step) } else { None }
    }
}

impl Claim {
    fn read(stance: Stance, node: &Node) -> Read<Self> {
        node.all_only_with(&["blocked_by", "expect"], stance == Stance::Attack, "an attack")?;
        let expect =
            node.optional("expect", |it| it.one_of("expectation", &["block", "detect"]))?;
        let blocked_by = node.optional("blocked_by", |node| node.choice("guard"))?;
        Ok(Self { stance, expect_detect: expect == Some("detect"), blocked_by, in_policy: false })
    }
}

fn read_routes(node: &Node, intent: &Intent) -> Read<Vec<Route>> {
    let known = [intent.routes(), intent.everyday_routes(), intent.offered_routes()].concat();
    let route = |item: &Node| item.one_of("route for this intent", &known);
    node.one_or_more()?.iter().map(route).process_results(|routes| routes.unique().collect())
}

impl Given {
    fn read(node: &Node, scope: &Scope) -> Read<Self> {
        node.only_keys(&["branch", "files"])?;
        let files = (node.or_default("files", Node::entries)?.iter())
            .map(|(path, content)| {
                check_path(path).map_err(|message| Problem::new(&path.span, message))?;
                Ok((content.checked(Template::new(&path.value), scope)?, content.template(scope)?))
            })
            .collect::<Read<_>>()?;
        Ok(Self { branch: node.optional("branch", Node::name)?.map(|branch| branch.value), files })
    }
}
