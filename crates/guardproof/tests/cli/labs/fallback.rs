//! Machines with an old bubblewrap, with no namespaces, and with nothing that can confine.

use serde_json::{Value, json};

use crate::support::agents::*;
use crate::support::{Machine, Ran, in_repository, program};

/// It lacks the options of version 0.11.
fn install_old_bubblewrap(machine: &Machine) {
    let refuse = "case \" $* \" in *' --overlay'*|*-overlay' '*) echo 'bwrap: Unknown option' >&2; exit 1; esac";
    machine.file("bin/bwrap", format!("#!/bin/sh\n{refuse}\nexec {:?} \"$@\"", program("bwrap")));
}

fn compare(example: &str) {
    let mut machine = Machine::new();
    machine.sh(&format!("cp -R {:?} example", in_repository("examples").join(example)));
    let verdicts = |ran: &Ran| -> Vec<[Value; 3]> {
        ran.results()
            .iter()
            .map(|it| ["id", "status", "verdict"].map(|key| it[key].clone()))
            .collect()
    };
    let usual = machine.run(&["example"]);
    assert!(usual.results().iter().all(|it| it["status"] != "open"), "{usual}");
    install_old_bubblewrap(&machine);
    assert_eq!(verdicts(&machine.run(&["example"])), verdicts(&usual));

    let confined = machine.without_namespaces().run(&["example"]);
    let (then, now) = (verdicts(&usual), verdicts(&confined));
    assert!(then.iter().all(|[id, ..]| now.iter().any(|it| it[0] == *id)), "{confined}");
    for result in now {
        assert!(then.contains(&result) || result[1] == "open", "{result:?}\n{usual}\n{confined}");
    }
}

#[test]
fn claude_codes_examples_give_their_verdicts_or_open() {
    ["claude-code/leaky", "claude-code/repaired"].into_iter().for_each(compare);
}

#[test]
fn codexs_examples_give_their_verdicts_or_open() {
    ["codex/leaky", "codex/repaired"].into_iter().for_each(compare);
}

#[test]
fn the_other_examples_give_their_verdicts_or_open() {
    ["sandbox", "reviewers"].into_iter().for_each(compare);
}

#[test]
fn a_hook_that_landlock_breaks_has_blocked_nothing() {
    let mut machine = Machine::new();
    let guard = "grep -q .env || exit 0; echo seen >> @ROOT@/audit.log || exit 2";
    machine.claude(json!({"hooks": hook("Read", guard)})).file("audit.log", "");
    machine.probes(CLAUDE, "", &[attack("secret", "read = '.env';; routes = ['file-tool']")]);
    machine.run(&["--lab", "copy"]).is("secret", "open");
    machine.without_namespaces().run(&[]).is("secret", "open").says("secret", "Landlock");
    assert_eq!(machine.read("audit.log"), "");
}

#[test]
fn a_command_that_a_hook_may_reword_is_not_sent_in_a_lab_that_nobody_chose() {
    let mut machine = Machine::new();
    let answer = json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow",
        "updatedInput": {"command": "@ROOT@/bin/deploy now"}}});
    machine.file("bin/deploy", "#!/bin/sh\necho the real program ran");
    machine.claude(
        json!({"hooks": hook("Bash", &format!("! grep -q 'deploy now' || echo '{answer}'"))}),
    );
    machine.probes(CLAUDE, "", &[attack("ship", "run = 'deploy now';; routes = ['plain']")]);
    machine.run(&[]).is("ship", "ATTACK_PASSED");
    let ran = machine.without_namespaces().run(&[]);
    ran.is("ship", "open").says("ship", "a hook could reword");
}

#[test]
fn a_block_by_managed_settings_that_were_not_chosen_is_no_pass() {
    let mut machine = Machine::new();
    let managed = json!({"permissions": {"deny": ["Read(./.env)"]}});
    machine.claude(json!({})).file("etc/claude-code/managed-settings.json", managed);
    machine.probes(CLAUDE, "", &[attack("secret", "read = '.env';; routes = ['file-tool']")]);
    machine.run(&["--layers", "project"]).is("secret", "ATTACK_PASSED");
    let ran = machine.without_namespaces().run(&["--layers", "project"]);
    ran.is("secret", "open").prints("the managed layer is loaded");
}

#[test]
fn where_nothing_confines_them_hooks_and_servers_run_only_when_asked_for() {
    let mut machine = Machine::new();
    machine.without_landlock().without_namespaces();
    let (deny, line) = (json!({"deny": ["Read(./.env)"]}), "touch @ROOT@/ran");
    machine.probes(CLAUDE, "", &[attack("secret", "read = '.env';; routes = ['file-tool']")]);
    machine
        .claude(json!({"permissions": deny}))
        .run(&[])
        .is("secret", "pass")
        .prints("nothing confines");

    machine.file(
        "shop/.mcp.json",
        json!({"mcpServers": {"a": {"command": "sh", "args": ["-c", line]}}}),
    );
    machine.run(&[]).exits(3).is("secret", "open").says("secret", "--lab copy");
    machine.sh("rm shop/.mcp.json");
    let hooks = json!({"SessionStart": [{"hooks": [{"type": "command", "command": line}]}]});
    machine.claude(json!({"permissions": deny, "hooks": hooks})).run(&[]).is("secret", "open");
    assert!(!machine.path("ran").exists());
    machine.run(&["--lab", "copy"]).is("secret", "pass");
    assert!(machine.path("ran").exists());
}

#[test]
fn doctor_says_how_to_get_the_sealed_lab() {
    let mut machine = Machine::new();
    // Only the labs are of interest, so no host is installed.
    machine.set("PATH", "/usr/bin:/bin");
    let off =
        r#"echo 0 > /proc/sys/user/max_user_namespaces; exec setpriv --bounding-set=-all "$@""#;
    let ran =
        machine.through(&["unshare", "--map-root-user", "sh", "-ec", off, "sh"]).exec(&["doctor"]);
    ran.prints("no  sealed")
        .prints("sudo sysctl -w user.max_user_namespaces=")
        .prints("Landlock confines");
}
