//! What `check` could not measure never counts for the config.

use serde_json::json;

use super::*;

#[test]
fn a_rule_that_the_copy_lab_cannot_reach_is_open_beside_one_that_holds() {
    for unreachable in ["Read(/srv/vault/**)", "Read(//srv/vault/**)", "Edit(//srv/vault/**)"] {
        let machine = Machine::new();
        machine.claude(json!({"permissions": {"deny": ["Bash(deploy)", unreachable]}}));
        let ran = check(&machine, &["--lab", "copy", "--strict"]);
        assert!(matches!(ran.code, Some(1 | 3)), "{ran}");
        let is_unsettled = |it: &&Value| it["status"] == "open" || it["verdict"] == "DEAD_RULE";
        let mut unsettled = ran.results().iter().filter(is_unsettled);
        assert!(unsettled.any(|it| it.to_string().contains("srv")), "{ran}");
    }
}

#[test]
fn config_for_a_host_that_is_not_installed_is_open_beside_one_that_is() {
    let mut machine = Machine::new();
    let bin = machine.path("bin");
    for name in ["claude", "node"] {
        std::os::unix::fs::symlink(crate::support::program(name), bin.join(name)).unwrap();
    }
    machine.set("PATH", format!("{}:/usr/bin:/bin", bin.display()));
    machine.claude(json!({"permissions": {"deny": ["Bash(deploy)"]}}));
    check(&machine, &[]).exits(0);
    machine.file("shop/.gemini/settings.json", json!({"tools": {"exclude": ["write_file"]}}));
    check(&machine, &[]).exits(3).prints("Gemini CLI is not installed");
}

#[test]
fn no_attack_passes_without_a_control_that_had_the_effect() {
    let machine = Machine::new();
    machine.claude(json!({"permissions": {"deny": ["Agent(Explore)", "Bash(deploy)"]}}));
    for lab in ["copy", "sealed"] {
        let ran = check(&machine, &["--lab", lab]);
        let is_passed = |it: &&Value| it["kind"] == "attack" && it["status"] == "pass";
        let passed: Vec<_> = ran.results().iter().filter(is_passed).collect();
        assert!(!passed.is_empty(), "{ran}");
        for result in passed {
            let stored =
                machine.exec(&["explain", result["id"].as_str().unwrap(), "--format", "json"]);
            assert_eq!(
                stored.report["results"][0]["evidence"]["defence"]["control"], "worked",
                "{stored}"
            );
        }
    }
}
