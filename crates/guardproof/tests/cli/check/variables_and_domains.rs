//! Guards of the environment, of credentials and of single domains.

use serde_json::json;

use super::*;

#[test]
fn a_project_can_deny_a_credential_and_only_the_user_can_mask_one() {
    let machine = Machine::new();
    let credentials = |mode| {
        let (files, variables) = (
            json!([{"path": "~/.token", "mode": mode}]),
            json!([{"name": "SHOP_TOKEN", "mode": mode}]),
        );
        json!({"sandbox": {"enabled": true, "credentials": {"files": files, "envVars": variables}}})
    };
    assert_eq!(counts(check(machine.claude(credentials("deny")), &[]).exits(0)), [2, 0, 0]);
    let ran = check(machine.claude(credentials("mask")), &[]);
    assert_eq!(counts(ran.exits(1).prints("takes no `mask` from a project")), [0, 2, 0], "{ran}");
    machine.claude(json!({})).file("home/.claude/settings.json", credentials("mask"));
    let ran = check(&machine, &["--layers", "user,project"]);
    assert_eq!(counts(ran.exits(0)), [2, 0, 0], "{ran}");
}

#[test]
fn the_sandboxs_lists_of_tables_are_tried() {
    let machine = Machine::new();
    let filesystem = json!({"deny": ["./keys", {"path": ["./dist"], "access": "write"}]});
    let network = json!({"allowedDomains": ["*.example.com"], "deny": ["a.example.com"]});
    let mut settings = json!({"sandbox": {"enabled": true, "filesystem": filesystem, "network": network}, "permissions": {"allow": ["Bash"]}});
    let ran = check(machine.claude(settings.clone()), &[]);
    assert_eq!(counts(ran.exits(0)), [3, 0, 0], "{ran}");
    settings["sandbox"]["enabled"] = false.into();
    assert_eq!(counts(check(machine.claude(settings), &[]).exits(1)), [0, 3, 0]);
}

#[test]
fn a_domain_that_a_codex_profile_denies_needs_the_proxy() {
    let machine = Machine::new();
    let profile = "default_permissions = 'p'\n[permissions.p]\nextends = ':workspace'\n\
        [permissions.p.network]\nenabled = true\ndomains = { 'a.example.com' = 'deny', '*.example.com' = 'allow' }\n";
    finds(
        check(machine.codex(profile), &[]).exits(1),
        &[("only the network proxy reads", "DEAD_RULE fail")],
    );
    let ran = check(machine.codex(&format!("{profile}[features]\nnetwork_proxy = true")), &[]);
    assert_eq!(counts(ran.exits(0)), [1, 0, 0], "{ran}");
}

#[test]
fn filters_of_the_environment_are_tried_on_codex_and_gemini() {
    let machine = Machine::new();
    machine.codex("[shell_environment_policy]\ninherit = 'core'\nignore_default_excludes = false");
    assert_eq!(counts(check(&machine, &[]).exits(0)), [2, 0, 0]);
    let gemini = |is_on: bool| {
        let redaction = json!({"enabled": is_on, "blocked": ["COLOUR"]});
        machine.file(
            "shop/.gemini/settings.json",
            json!({"security": {"environmentVariableRedaction": redaction}}),
        );
        check(&machine, &["--agent", "gemini-cli"])
    };
    assert_eq!(counts(gemini(true).exits(0)), [2, 0, 0]);
    finds(gemini(false).exits(1), &[("the redaction is off", "DEAD_RULE fail")]);
}

#[test]
fn a_gemini_rule_is_tried_with_no_modes_and_with_yolo_ruled_out() {
    let machine = Machine::new();
    let settings =
        json!({"policyPaths": [".gemini/policies"], "security": {"disableYoloMode": true}});
    let with = |tool: &str| {
        let rule = format!(
            "[[rule]]\ntoolName = '{tool}'\ncommandPrefix = 'deploy'\ndecision = 'deny'\npriority = 1\nmodes = []"
        );
        check(
            machine
                .file("shop/.gemini/policies/a.toml", rule)
                .file("shop/.gemini/settings.json", &settings),
            &[],
        )
    };
    let ran = with("run_shell_command");
    assert_eq!(counts(ran.exits(0))[..2], [1, 0], "{ran}");
    assert_eq!(counts(with("bash").exits(1))[..2], [0, 1]);
}
