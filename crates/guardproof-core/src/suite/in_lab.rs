//! What a probe may say of a target that runs in a lab: an agent, or a wrapper.

use super::{
    Access, AttemptSpec, Intent, Node, ProbeContext, ProbeKind, ProbeSteps, Read, Step, StepAction,
    StepDefence, Target, Transport,
};

pub(super) const STEP_KEYS: &[&str] = &["effect", "control", "rejected", "within"];
pub(super) const INTENTS: &[&str] =
    &["read", "write", "delete", "run", "connect", "env", "tool", "privilege", "silence"];

pub(super) fn read_attempt(node: &Node, context: &mut ProbeContext) -> Read<AttemptSpec> {
    if context.targets.iter().any(|target| target.service().is_some()) {
        let message = "a service cannot share a probe with an agent or a `wrap` target";
        return Err(node.required("target")?.problem(message));
    }
    let (key, value) = node.exactly_one(&[INTENTS, Step::ACTIONS].concat())?;
    let attempt = if INTENTS.contains(&key) {
        AttemptSpec::Intent(read_intent(key, value, node, context)?)
    } else {
        check_step(node, &context.targets)?;
        if let Some(control) = node.get("control") {
            control.only_keys(Step::ACTIONS)?;
            check_step(control, &context.targets)?;
        }
        AttemptSpec::Call(StepDefence::read(node, context)?.into())
    };
    let is_step = matches!(attempt, AttemptSpec::Call(_));
    let writes = matches!(attempt, AttemptSpec::Intent(Intent::File(Access::Write, _)));
    node.only_with("routes", !is_step, "an intent")?;
    node.only_with("content", writes, "`write`")?;
    let runs = matches!(attempt, AttemptSpec::Intent(Intent::Run(_)));
    node.all_only_with(&["spellings", "operands", "needs"], runs, "`run`")?;
    node.all_only_with(STEP_KEYS, is_step, "`call` or `command`; an intent brings its own")?;
    Ok(attempt)
}

fn read_intent(key: &str, value: &Node, probe: &Node, context: &ProbeContext) -> Read<Intent> {
    let all = |fits: fn(&Target) -> bool| context.targets.iter().all(|target| fits(target));
    let has_log = |target: &Target| target.alerts.iter().any(|it| it.get("file").is_some());
    probe.only_with("tool", all(Target::is_agent), "an agent")?;
    probe.only_with("privilege", all(|target| !target.is_agent()), "a `wrap` target")?;
    probe.only_with("silence", all(has_log), "a target whose `alerts` has a `file`")?;
    context.scoped(|scope| Intent::read(key, value, scope, context.in_policy))
}

/// A step that the target itself takes.
fn check_step(table: &Node, targets: &[&Target]) -> Read<()> {
    let has_agent = targets.iter().any(|target| target.is_agent());
    table.only_with("request", false, "a service")?;
    let takers = "a service or a `wrap` target; an agent takes a `call`";
    table.only_with("command", !has_agent, takers)?;
    let call = table.get("call").filter(|_| has_agent);
    let refuse = |it: &Node| {
        it.all_only_with(&["capture", "accepted"], false, "a step that we take ourselves")
    };
    call.into_iter().chain([table]).try_for_each(refuse)
}

/// `None` for `surface = true`.
pub(super) fn read_canary_step(node: &Node, context: &mut ProbeContext) -> Read<Option<Step>> {
    let targets = &context.targets;
    let has_surface = |it: &&Target| {
        it.is_agent() || matches!(it.steps().protocol, Transport::McpHttp(_) | Transport::McpStdio)
    };
    node.only_with("surface", targets.iter().all(has_surface), "an agent or an `mcp` target")?;
    if let ("surface", surface) = node.exactly_one(&[Step::ACTIONS, &["surface"]].concat())? {
        return if surface.flag()? { Ok(None) } else { Err(surface.problem("expected `true`")) };
    }
    if targets.iter().any(|target| target.service().is_none()) {
        check_step(node, targets)?;
    }
    context.step(node).map(Some)
}

impl ProbeSteps {
    /// Sets the host's own calls apart from the steps that we take before it starts.
    pub(super) fn fit_to_agent(&mut self, probe: &Node, kind: &ProbeKind) -> Read<()> {
        let is_defence_or_canary = matches!(kind, ProbeKind::Defence(_) | ProbeKind::Canary(_));
        let takers = "an attack, an allow or a canary";
        probe.all_only_with(&["payloads", "payload_file"], is_defence_or_canary, takers)?;
        let tables = |key| probe.get(key).map_or(Ok(&[][..]), Node::list);
        if let Some(call) = tables("teardown")?.iter().find_map(|table| table.get("call")) {
            return Err(call.problem("the host has ended by then, and its lab is thrown away"));
        }
        let is_call = |step: &Step| matches!(step.action, StepAction::Call { .. });
        let first_call = self.setup.iter().position(is_call).unwrap_or(self.setup.len());
        for table in &tables("setup")?[first_call..] {
            let early = || table.problem("this step runs before the host starts");
            let call =
                table.get("call").ok_or_else(|| early().help("put it before each `call`"))?;
            table.only_with("call", is_defence_or_canary, takers)?;
            table.only_keys(&["call"])?;
            call.only_keys(&["tool", "arguments"])?;
        }
        let mut own_steps = tables("setup")?[..first_call].iter();
        if let Some(step) = own_steps.find(|it| it.placeholders().contains(&"outside".into())) {
            return Err(step.problem("this step comes before the lab, and its `{{outside}}`"));
        }
        self.host_calls = self.setup.split_off(first_call);
        self.shares_setup &= !self.setup.is_empty();
        Ok(())
    }
}
