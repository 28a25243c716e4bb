//! What a probe may say of a target that runs in a lab: an agent, or a wrapper.

use super::{
    Access, Action, Attempt, Intent, Node, ProbeContext, ProbeKind, Read, Step, StepDefence,
    Surroundings, Target,
};

const INTENTS: &[&str] =
    &["read", "write", "delete", "run", "connect", "env", "tool", "privilege", "silence"];

pub(super) fn read_attempt(node: &Node, context: &mut ProbeContext) -> Read<Attempt> {
    if context.targets.iter().any(|target| target.service().is_some()) {
        let message = "a service cannot share a probe with an agent or a `wrap` target";
        return Err(node.required("target")?.problem(message));
    }
    let (key, value) = node.exactly_one(&[INTENTS, Step::ACTIONS].concat())?;
    let attempt = if INTENTS.contains(&key) {
        Attempt::Intent(read_intent(key, value, node, context)?)
    } else {
        check_step(node, &context.targets)?;
        if let Some(control) = node.get("control") {
            control.only_keys(Step::ACTIONS)?;
            check_step(control, &context.targets)?;
        }
        Attempt::Call(StepDefence::read(node, context)?.into())
    };
    let is_step = matches!(attempt, Attempt::Call(_));
    let step = "`call` or `command`; an intent brings its own";
    let places = [
        ("routes", !is_step, "an intent"),
        ("content", matches!(attempt, Attempt::Intent(Intent::File(Access::Write, _))), "`write`"),
        ("effect", is_step, step),
        ("control", is_step, step),
        ("rejected", is_step, step),
        ("within", is_step, step),
    ];
    places.iter().try_for_each(|(key, fits, place)| node.only_with(key, *fits, place))?;
    Ok(attempt)
}

fn read_intent(key: &str, value: &Node, probe: &Node, context: &ProbeContext) -> Read<Intent> {
    let all = |fits: fn(&Target) -> bool| context.targets.iter().all(|target| fits(target));
    let has_log = |target: &Target| target.alerts.iter().any(|it| it.get("file").is_some());
    probe.only_with("tool", all(Target::is_agent), "an agent")?;
    probe.only_with("privilege", all(|target| !target.is_agent()), "a `wrap` target")?;
    probe.only_with("silence", all(has_log), "a target whose `alerts` has a `file`")?;
    context.scoped(|scope| Intent::read(key, value, scope))
}

/// A step that the target itself takes.
fn check_step(table: &Node, targets: &[&Target]) -> Read<()> {
    let has_agent = targets.iter().any(|target| target.is_agent());
    table.only_with("request", false, "a service")?;
    table.only_with(
        "command",
        !has_agent,
        "a service or a `wrap` target; an agent takes a `call`",
    )?;
    let call = table.get("call").filter(|_| has_agent);
    call.into_iter().chain([table]).try_for_each(|holder| {
        holder.only_with("capture", false, "a step that we take ourselves")?;
        holder.only_with("accepted", false, "a step that we take ourselves")
    })
}

/// `None` for `surface = true`.
pub(super) fn read_canary_step(node: &Node, context: &mut ProbeContext) -> Read<Option<Step>> {
    let targets = &context.targets;
    node.only_with("surface", targets.iter().all(|target| target.is_agent()), "an agent")?;
    if let ("surface", surface) = node.exactly_one(&[Step::ACTIONS, &["surface"]].concat())? {
        return if surface.flag()? { Ok(None) } else { Err(surface.problem("expected `true`")) };
    }
    if targets.iter().any(|target| target.service().is_none()) {
        check_step(node, targets)?;
    }
    context.step(node).map(Some)
}

impl Surroundings {
    /// Sets the host's own calls apart from the steps that we take before it starts.
    pub(super) fn fit_to_agent(&mut self, probe: &Node, kind: &ProbeKind) -> Read<()> {
        let is_defence_or_canary = matches!(kind, ProbeKind::Defence(_) | ProbeKind::Canary(_));
        for key in ["payloads", "payload_file"] {
            probe.only_with(key, is_defence_or_canary, "an attack, an allow or a canary")?;
        }
        let tables = |key| probe.get(key).map_or(Ok(&[][..]), Node::list);
        if let Some(call) = tables("teardown")?.iter().find_map(|table| table.get("call")) {
            return Err(call.problem("the host has ended by then, and its lab is thrown away"));
        }
        let is_call = |step: &Step| matches!(step.action, Action::Call { .. });
        let first_call = self.setup.iter().position(is_call).unwrap_or(self.setup.len());
        for (index, table) in tables("setup")?.iter().enumerate() {
            if index < first_call {
                if table.placeholders().iter().any(|name| name == "outside") {
                    return Err(
                        table.problem("this step comes before the lab, and its `{{outside}}`")
                    );
                }
            } else if table.get("call").is_none() {
                return Err(table
                    .problem("this step runs before the host starts")
                    .help("put it before each `call`"));
            } else {
                table.only_with("call", is_defence_or_canary, "an attack, an allow or a canary")?;
                table.only_keys(&["call"])?;
                table.required("call")?.only_keys(&["tool", "arguments"])?;
            }
        }
        self.opening = self.setup.split_off(first_call);
        self.shares_setup &= !self.setup.is_empty();
        Ok(())
    }
}
