//! An `[[attack]]` or `[[allow]]` whose attempt is a step, and the witnesses that it names.

use std::time::Duration;

use super::canary::read_steadying;
use super::probe::find_target;
use super::{AnswerPattern, Node, Patterns, ProbeContext, Read, Step};
use crate::snapshot::Steadying;
use crate::source::Spanned;
use crate::template::Template;

#[derive(Debug)]
pub struct StepDefence {
    pub step: Step,
    /// In place of the answers that usually count as a refusal.
    pub rejected: Option<AnswerPattern>,
    pub effect: Option<Witness>,
    pub within: Option<Duration>,

    pub control: Option<Box<ControlStep>>,
}

/// The attempt again, done with the right to do it.
#[derive(Debug)]
pub struct ControlStep {
    pub step: Step,
    /// The `accepted` of `step` is the control's own, and so comes before the attempt's `rejected`.
    pub has_own_accepted: bool,
    /// An index into [`super::Suite::targets`], if it goes to another target than the attempt.
    pub target: Option<usize>,
}

/// What shows whether an attempt took effect.
#[derive(Debug)]
pub enum Witness {
    /// Something that is read before and after.
    State(Box<StateWitness>),
    ResponseContains(Template),
}

#[derive(Debug)]
pub struct StateWitness {
    pub state: State,
    /// As written. Results with equal settings watch the same thing, unless it is their own.
    pub settings: String,
    /// It is named by `{{id}}` or `{{marker}}`, so no other result knows of it.
    pub is_own: bool,
    /// The control has an id of its own, and so looks at something else.
    pub uses_id: bool,
}

#[derive(Debug)]
pub enum State {
    File(Template),
    /// A request, a command or a call.
    Answer(Box<Step>, Steadying),
    Keys {
        store: Spanned<String>,
        patterns: Patterns,
    },
    Rows {
        store: Spanned<String>,
        query: Template,
    },
}

impl StepDefence {
    pub(super) fn read(node: &Node, context: &mut ProbeContext) -> Read<Self> {
        node.only_with("within", node.get("effect").is_some(), "an `effect`")?;
        // The witnesses look before the attempt, so they cannot use what it captures.
        let effect = node.optional("effect", |effect| Witness::read(effect, context))?;
        let is_answer = matches!(effect, Some(Witness::ResponseContains(_)));
        node.only_with("within", !is_answer, "an `effect` that is read before and after")?;

        let step = context.step(node)?;
        let rejected = |it| context.scoped(|scope| AnswerPattern::read(it, &step.action, scope));
        let rejected = node.optional("rejected", rejected)?;
        let within = node.optional("within", Node::duration)?;
        let control = node.optional("control", |control| {
            ControlStep::read(control, node, context).map(Box::new)
        })?;
        Ok(Self { rejected, step, effect, within, control })
    }

    pub fn state_witness(&self) -> Option<&StateWitness> {
        if let Some(Witness::State(witness)) = &self.effect { Some(witness) } else { None }
    }
}

impl State {
    pub fn store(&self) -> Option<&Spanned<String>> {
        match self {
            Self::Keys { store, .. } | Self::Rows { store, .. } => Some(store),
            Self::File(_) | Self::Answer(..) => None,
        }
    }
}

impl ControlStep {
    /// With no step of its own, it is that of `attempt`.
    fn read(node: &Node, attempt: &Node, context: &mut ProbeContext) -> Read<Self> {
        node.only_keys(&[Step::KEYS, &["target"]].concat())?;
        let all = context.all_targets;
        let target = node.optional("target", |name| match find_target(name, all)? {
            index if all[index].service().is_none() => Err(name.problem("this needs a service")),
            index => Ok(index),
        })?;
        let has = |keys: &[&str]| keys.iter().any(|key| node.get(key).is_some());
        let is_same = !has(Step::ACTIONS) && has(&["as", "target"]);
        node.only_with("capture", !is_same, "a step of the control's own")?;
        let (table, other) = (if is_same { attempt } else { node }, target.map(|at| &all[at]));
        let mut step = context.step_on(table, node.get("as"), other)?;
        if let Some(own) = node.get("accepted").filter(|_| is_same) {
            step.accepted = Some(context.scoped(|it| AnswerPattern::read(own, &step.action, it))?);
        }
        Ok(Self { step, has_own_accepted: has(&["accepted"]), target })
    }
}

impl Witness {
    fn read(node: &Node, context: &mut ProbeContext) -> Read<Self> {
        const KINDS: &[&str] =
            &["store", "file", "request", "command", "call", "response_contains"];
        const OF_STEP: &[&str] = &["as", "accepted", "ignore", "mask"];
        const OF_STORE: &[&str] = &["keys", "query"];
        node.only_keys(&[KINDS, OF_STORE, OF_STEP].concat())?;
        let is_step = Step::ACTIONS.iter().any(|key| node.get(key).is_some());
        node.all_only_with(OF_STEP, is_step, "a `request`, a `command` or a `call`")?;
        let are_services = context.targets.iter().all(|target| target.service().is_some());
        node.only_with("call", are_services, "an `mcp` target")?;
        node.all_only_with(OF_STORE, node.get("store").is_some(), "a `store`")?;
        let state = match node.exactly_one(KINDS)? {
            ("response_contains", text) => {
                return context.scoped(|scope| text.phrase(scope)).map(Self::ResponseContains);
            }
            ("store", name) => {
                let (store, (key, what)) = (context.store(name)?, node.exactly_one(OF_STORE)?);
                context.scoped(|scope| match key {
                    "keys" => Ok(State::Keys { store, patterns: Patterns::read(what, scope)? }),
                    _ => Ok(State::Rows { store, query: what.phrase(scope)? }),
                })?
            }
            ("file", path) => State::File(context.scoped(|scope| path.phrase(scope))?),
            (_, step) => {
                step.only_with("capture", false, "a step that acts")?;
                State::Answer(context.step(node)?.into(), read_steadying(node)?)
            }
        };
        let (settings, is_own) = (node.to_json().to_string(), node.is_about(&["id", "marker"]));
        let uses_id = node.placeholders().iter().any(|name| name == "id");
        Ok(Self::State(Box::new(StateWitness { state, settings, is_own, uses_id })))
    }
}
