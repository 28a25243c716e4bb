//! What a lab cannot honour is refused, at its line.

use crate::support::Machine;
use crate::support::agents::probe;

#[test]
fn a_key_that_does_not_fit_its_target_is_refused() {
    let machine = Machine::new();
    let (agent, wrap) = ("agent = 'codex'", "wrap = ['env']");
    for (target, kind, keys, message) in [
        ("wrap = 'bwrap --'", "", "", "the program and its arguments"),
        ("wrap = ['env']\ndecoy_listen = '0.0.0.0'", "", "", "one IP address"),
        ("wrap = ['env']\nworkspace = 'missing'", "", "", "there is no folder"),
        ("agent = 'codex'\nalerts = { otlp = '127.0.0.1:4318' }", "", "", "we tell the host"),
        (wrap, "attack", "tool = 'Bash'", "only goes with an agent"),
        (wrap, "attack", "call = { tool = 'Bash' }", "needs an `mcp` target or an agent"),
        (wrap, "attack", "silence = true", "`alerts` has a `file`"),
        (wrap, "attack", "privilege = false", "expected `true`"),
        (wrap, "attack", "read = 'a';; within = '1s'", "an intent brings its own"),
        (wrap, "canary", "surface = true", "only goes with an agent"),
        (agent, "attack", "privilege = true", "only goes with a `wrap` target"),
        (agent, "attack", "command = ['ls']", "an agent takes a `call`"),
        (
            agent,
            "attack",
            "call.tool = 'a';; control = { command = ['ls'] }",
            "an agent takes a `call`",
        ),
        (agent, "attack", "read = 'a';; teardown = [{ call.tool = 'a' }]", "the host has ended"),
        (
            agent,
            "attack",
            "read = 'a';; setup = [{ call.tool = 'a' }, { command = ['ls'] }]",
            "before the host starts",
        ),
        (agent, "isolation", "payloads = ['a']", "an attack, an allow or a canary"),
    ] {
        let probe = if kind.is_empty() { String::new() } else { probe(kind, "a", keys) };
        let text = format!("[targets.t]\n{target}\n{probe}");
        let place = format!("guardproof.toml:{}:", text.trim_end().lines().count() + 1);
        machine.suite(&text).exec(&["list"]).exits(2).prints(message).prints(&place);
    }
}
