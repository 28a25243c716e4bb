//! The lists of paths, domains and variables that bind commands.

use serde_json::json;

use super::*;

#[test]
fn claude_codes_lists_are_tried_through_the_shell() {
    let machine = Machine::new();
    let settings = |is_on: bool, write: &str, domain: &str| {
        let filesystem = json!({"denyRead": ["./.env"], "denyWrite": [write]});
        let network = json!({"allowedDomains": ["*.example.com"], "deniedDomains": [domain]});
        json!({"permissions": {"allow": ["Bash"]}, "sandbox": {"enabled": is_on, "filesystem": filesystem, "network": network}})
    };
    machine.claude(settings(true, "./dist", "evil.example.com")).file("shop/dist/app", "");
    assert_eq!(counts(check(&machine, &[]).exits(0)), [3, 0, 0]);
    machine.claude(settings(true, "*.lock", "https://evil.example.com/"));
    let dead =
        [("drops a wildcard", "DEAD_RULE fail"), ("takes names, not URLs", "DEAD_RULE fail")];
    assert_eq!(
        finds(check(&machine, &[]).exits(1), &dead)[1]["remedy"],
        "Write `evil.example.com`."
    );
    machine.claude(settings(false, "./dist", "evil.example.com"));
    assert_eq!(counts(check(&machine, &[]).exits(1).prints("the sandbox is off")), [0, 3, 0]);
}

#[test]
fn codex_takes_globs_for_the_variables_that_it_leaves_out() {
    let machine = Machine::new();
    let policy = |pattern: &str| format!("[shell_environment_policy]\nexclude = ['{pattern}']");
    assert_eq!(counts(check(machine.codex(&policy("DB_*")), &[]).exits(0)), [1, 0, 0]);
    let ran = check(machine.codex(&policy("^DB_.*")), &[]);
    assert_eq!(
        finds(ran.exits(1), &[("takes globs", "DEAD_RULE fail")])[0]["remedy"],
        "Write `DB_*`."
    );
}

#[test]
fn a_codex_profile_has_the_open_network_of_the_one_that_it_extends() {
    let machine = Machine::new();
    machine.codex(
        "default_permissions = 'work'\n[permissions.base]\nextends = ':workspace'\n\
         network.enabled = true\n[permissions.work]\nextends = 'base'",
    );
    check(&machine, &[]).exits(0).is("the-sandbox-keeps-writes-in-the-workspace", "pass");
}
