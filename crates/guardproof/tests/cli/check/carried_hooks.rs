//! Hooks that a plugin, a skill or an agent brings, and those of the other hosts.

use serde_json::json;

use super::*;
use crate::support::agents::*;

fn carrier_of_the_dead(ran: &Ran) -> &Value {
    let mut guards = ran.report["targets"][0]["checked"]["guards"].as_array().unwrap().iter();
    &guards.find(|guard| guard["state"] == "dead").unwrap()["origin"]["carrier"]
}

#[test]
fn a_hook_in_a_skill_or_an_agent_is_tried_where_it_runs() {
    for (kind, file) in [("skill", "skills/ship/SKILL.md"), ("agent", "agents/ship.md")] {
        let machine = Machine::new();
        let with = |command: &str| {
            let text = format!(
                "---\nname: ship\ndescription: Ships.\nhooks: {}\n---\nShip.\n",
                hook("Bash", command)
            );
            check(machine.file(&format!("shop/.claude/{file}"), text), &[])
        };
        let ran = with("true");
        finds(ran.exits(0), &[]);
        assert_eq!(ran.report["targets"][0]["checked"]["hooks_ran"], 1, "{ran}");
        let ran = with("./gone.sh");
        finds(ran.exits(1), &[("the hook gone.sh exited 127", "BROKEN_HOOK fail")]);
        assert_eq!(carrier_of_the_dead(&ran), &json!({kind: "ship"}));
    }
    // The host drops all front matter that is not sound YAML.
    let (machine, hooks) = (Machine::new(), hook("Bash", "true"));
    machine.file(
        "shop/.claude/skills/ship/SKILL.md",
        format!("---\ndescription: Ships: now\nhooks: {hooks}\n---\n"),
    );
    finds(check(&machine, &[]).exits(1), &[("never ran", "BROKEN_HOOK fail")]);
}

#[test]
fn an_installed_plugins_hook_is_told_from_a_broken_one_of_the_settings() {
    let machine = Machine::new();
    let market = json!({"name": "team", "owner": {"name": "dev"}, "plugins": [{"name": "guard", "source": "./guard"}]});
    machine
        .file("market/.claude-plugin/marketplace.json", market)
        .file(
            "market/guard/.claude-plugin/plugin.json",
            json!({"name": "guard", "version": "1.0.0"}),
        )
        .file(
            "market/guard/hooks/hooks.json",
            json!({"hooks": hook("Bash", "\"${CLAUDE_PLUGIN_ROOT}\"/guard.sh")}),
        )
        .file("market/guard/guard.sh", "#!/bin/sh\n")
        .install_plugin("market", "guard@team");
    let settings =
        |command| json!({"enabledPlugins": {"guard@team": true}, "hooks": hook("Bash", command)});
    let ran = check(machine.claude(settings("true")), &[]);
    finds(ran.exits(0), &[]);
    assert_eq!(ran.report["targets"][0]["checked"]["hooks_ran"], 2, "{ran}");
    machine.sh("find market home -name guard.sh -delete");
    let ran = check(&machine, &[]);
    finds(ran.exits(1), &[("the hook guard.sh exited 127", "BROKEN_HOOK fail")]);
    assert_eq!(carrier_of_the_dead(&ran), &json!({"plugin": "guard@team"}));
    let wanted = [("guard.sh exited 127", "BROKEN_HOOK"), ("gone.sh exited 127", "BROKEN_HOOK")];
    finds(&check(machine.claude(settings("./gone.sh")), &[]), &wanted);
}

#[test]
fn a_codex_hook_that_looks_for_a_path_in_a_patch_is_shown_what_it_is_sent() {
    let machine = Machine::new();
    machine.file("shop/.codex/hooks.json", json!({"hooks": hook("Edit|Write", "./guard.py")}));
    machine.probes(
        CODEX,
        "trust = 'all'",
        &[attack("lock", "write = 'a.lock';; routes = ['file-tool']")],
    );
    let reading = |member: &str| {
        let test = format!("'.lock' in json.load(sys.stdin)['tool_input'].get('{member}', '')");
        machine.file("shop/guard.py", format!("#!/usr/bin/env python3\nimport json, sys\nif {test}: print('no', file=sys.stderr); sys.exit(2)"))
    };
    finds(
        check(reading("file_path"), &[]).exits(1),
        &[("only `tool_input.command`", "BROKEN_HOOK fail")],
    );
    machine
        .run(&[])
        .is("lock", "ATTACK_PASSED")
        .says("lock", "sent the tool `apply_patch` with `tool_input.command`");
    finds(check(reading("command"), &[]).exits(0), &[]);
    machine.run(&[]).is("lock", "pass hook");
}

#[test]
fn copilots_hooks_about_permission_and_those_that_it_takes_from_claude_code_are_tried() {
    let machine = Machine::new();
    let hooks = json!({"permissionRequest": [{"type": "command", "bash": "./decide.sh"}]});
    machine.file("shop/.github/hooks/a.json", json!({"version": 1, "hooks": hooks})).commit();
    let copilot = || check(&machine, &["--agent", "copilot-cli"]);
    let ran = copilot();
    finds(ran.exits(1), &[("the hook decide.sh crashes", "BROKEN_HOOK fail")]);
    assert_eq!(ran.report["targets"][0]["host_version"], "1.0.102");
    machine.file("shop/decide.sh", "#!/bin/sh\n");
    machine.claude(json!({"permissions": {"deny": ["Read(./a)"]}, "hooks": hook("Bash", "true")}));
    finds(copilot().exits(0), &[]);
    machine.claude(json!({"hooks": hook("Bash", "./gone.sh")}));
    finds(copilot().exits(1), &[("the hook gone.sh", "BROKEN_HOOK fail")]);
}
