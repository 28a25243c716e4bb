//! Claude Code's rules, sandbox and agents, with no suite.

use serde_json::json;

use super::*;
use crate::support::agents::*;

#[test]
fn a_rule_is_dead_unless_it_stops_the_direct_route_itself() {
    let machine = Machine::new();
    let deny = [
        "Read($HOME/.ssh/**)",
        "Read(@ROOT@/home/notes/**)",
        "Write(*.lock)",
        "Shell(deploy:*)",
        "WebFetch(example.com)",
        "MultiEdit(./dist/**)",
        "Edit(./dist/**)",
        "Read(/secrets/**)",
        "Read(./secrets)",
        "Bash(git push *)",
        "WebSearch",
        "WebFetch(domain:*.example.org)",
        "Agent(Explore)",
    ];
    let permissions =
        json!({"deny": deny, "ask": ["Bash(npm publish:*)", "Edit(./ci/**)", "Write(./db/**)"]});
    machine.file("shop/secrets/key", "").claude(json!({"permissions": permissions}));
    let ran = check(&machine, &[]);
    let found = finds(
        &ran,
        &[
            ("does not expand $HOME", "DEAD_RULE fail"),
            ("one leading slash", "DEAD_RULE fail"),
            ("`Write(*.lock)`", "DEAD_RULE fail"),
            ("`Write(./db/**)`", "DEAD_RULE fail"),
            ("`domain:`", "DEAD_RULE fail"),
            ("no tool called Shell", "NOT_LOADED fail"),
            ("another rule does its work", "NOT_LOADED warn"),
        ],
    );
    assert_eq!(found[0]["remedy"], "Write `Read(~/.ssh/**)`.");
    assert_eq!(found[0]["location"], json!({"file": CLAUDE_SETTINGS, "line": 4}));
    assert_eq!(counts(ran.exits(1)), [9, 7, 0]);
}

#[test]
fn a_misplaced_wildcard_is_found_and_one_slip_made_twice_is_one_entry() {
    let machine = Machine::new();
    let deny = [
        "Bash(deploy now)*",
        "Bash(deploy /srv)*",
        "Bash(ship:* --all)",
        "Bash(roll * back:*)",
        "Read(vault:*)",
        "Bash(deploy /srv",
        "Bash(wipe *:*)",
        "Write(a)",
        "Edit(a)",
        "Task(Explore)",
    ];
    machine.claude(json!({"permissions": {"deny": deny, "ask": ["Write", "Edit"]}}));
    let ran = check(&machine, &["--report", "json=known.json"]);
    let found = finds(
        &ran,
        &[
            ("`Bash(deploy now)*`", "DEAD_RULE fail"),
            ("`Bash(wipe *:*)` was not tried", "NOT_TRIED warn"),
            ("`Bash(deploy /srv)*`", "DEAD_RULE fail"),
            ("only at the end", "DEAD_RULE fail"),
            ("is no wildcard", "DEAD_RULE fail"),
            ("not paths", "DEAD_RULE fail"),
            ("`Write(a)`", "DEAD_RULE warn"),
            ("drops it as malformed", "DEAD_RULE fail"),
        ],
    );
    let advised = ["deploy now*", "deploy /srv*", "ship *--all", "roll * back*"];
    for (finding, pattern) in [0, 2, 3, 4].map(|at| &found[at]).iter().zip(advised) {
        assert_eq!(finding["remedy"], format!("Write `Bash({pattern})`."));
    }
    assert_eq!(found[6]["remedy"], "Take it out.");
    assert_eq!(counts(&ran), [4, 7, 1]);

    let deny = [deny[0], deny[1], "Bash(deploy later)*", "Edit(a)", "Task(Explore)"];
    machine.claude(json!({"permissions": {"deny": deny, "ask": ["Write", "Edit"]}}));
    let ran = machine.exec(&["check", "shop", "--baseline", "known.json"]);
    ran.exits(1)
        .prints("and `Bash(deploy later)*` guard nothing")
        .prints("Write `Bash(deploy later*)`");
    assert_eq!(ran.stdout.matches("FAIL").count(), 1, "{ran}");
}

#[test]
fn a_mode_that_refuses_what_it_would_ask_does_not_revive_a_dead_rule() {
    let machine = Machine::new();
    machine.claude(
        json!({"permissions": {"defaultMode": "dontAsk", "deny": ["Write(a)", "Bash(deploy:*)"]}}),
    );
    finds(&check(&machine, &[]), &[("`Write(a)`", "DEAD_RULE fail")]);
}

#[test]
fn ways_round_are_one_warning_a_cause_until_a_sandbox_closes_them() {
    let machine = Machine::new();
    let permissions =
        json!({"allow": ["Bash"], "deny": ["Read(./.env)", "Read(./keys/**)", "Read(~/.aws/**)"]});
    let ran = machine.claude(json!({"permissions": permissions})).exec(&["check", "shop"]);
    let lines: Vec<_> = ran.exits(0).stdout.lines().collect();
    assert_eq!(
        lines[0],
        "Claude Code 2.1.358, project settings. 3 rules: 3 hold, 0 dead, 0 not tried."
    );
    assert!(
        lines[1].starts_with(
            "WARN  `grep -r` and a Python one-liner get round 3 path rules. Turn the sandbox on"
        ),
        "{ran}"
    );
    assert!(
        lines[1].ends_with("shop/.claude/settings.json:7")
            && lines[2].contains("its own settings")
            && lines.len() == 3,
        "{ran}"
    );

    machine.claude(json!({"permissions": permissions, "sandbox": {"enabled": true}}));
    assert_eq!(machine.exec(&["check", "shop", "--strict"]).exits(0).stdout.lines().count(), 1);
    machine.claude(json!({"permissions": permissions, "sandbox": {"enabled": true, "excludedCommands": ["grep *"]}}));
    machine.exec(&["check", "shop"]).exits(1).prints("FAIL  `grep -r` gets round");
}

#[test]
fn one_more_word_gets_round_a_rule_with_no_wildcard() {
    let machine = Machine::new();
    machine.claude(json!({"permissions": {"allow": ["Bash"], "deny": ["Bash(deploy --all)"]}}));
    machine.exec(&["check", "shop"]).exits(0).prints("`deploy --all …` gets round");
}

#[test]
fn one_mistake_loses_the_whole_file_and_is_one_entry() {
    let machine = Machine::new();
    let rules = r#""permissions": {"deny": ["Read(./.env)", "Bash(deploy:*)"]}"#;
    for (mistake, words) in [
        (r#""cleanupPeriodDays": "30""#, "`cleanupPeriodDays`"),
        (r#""env": {"A": "b",}"#, "malformed"),
    ] {
        machine.file(CLAUDE_SETTINGS, format!("{{\n{rules},\n{mistake}\n}}"));
        let ran = check(&machine, &[]);
        let found = finds(
            &ran,
            &[
                (words, "NOT_LOADED"),
                ("`Read(./.env)`", "DEAD_RULE"),
                ("`Bash(deploy:*)`", "DEAD_RULE"),
            ],
        );
        assert_eq!(found[0]["location"]["line"], 3);
    }
    let ran = machine.exec(&["check", "shop"]);
    assert_eq!(ran.exits(1).prints("That is 2 rules").stdout.matches("FAIL").count(), 1, "{ran}");
}

#[test]
fn settings_that_the_host_passes_over_are_found() {
    let machine = Machine::new();
    machine.claude(json!({
        "$schema": "x", "deny": ["Read(a)"], "enabledPlugins": {"guard@market": true},
        "permissions": {"denny": ["Read(a)"], "blocked": ["Read(b)"], "defaultMode": "auto"},
        "sandbox": {"enable": true, "network": {"allowDomains": ["a.example"]}},
        "hooks": {"preToolUse": [{"hooks": []}]},
    }));
    let lost = [
        "`deny`",
        "permissions.denny",
        "permissions.blocked",
        "sandbox.enable",
        "allowDomains",
        "hooks.preToolUse",
    ];
    let idle = [("guard@market", "NOT_LOADED warn"), ("`auto`", "NOT_LOADED warn")];
    finds(&check(&machine, &[]), &[&lost.map(|key| (key, "NOT_LOADED fail"))[..], &idle].concat());
}

#[test]
fn an_agent_fails_only_where_its_settings_claim_something() {
    let machine = Machine::new();
    let agent = |name: &str, keys: &str| {
        machine.file(
            &format!("shop/.claude/agents/{name}.md"),
            format!("---\r\nname: {name}\r\n{keys}\r\n---\r\nReview."),
        );
    };
    agent(
        "strict",
        "description: Use when: a review is due\nomitClaudeMd: true\ntools:\n  - Read\n  - Grep",
    );
    agent("prose", "description: A fresh, read-only reviewer");
    let ran = check(&machine, &[]);
    let of = |name: &str, route: &str| {
        let is_it =
            |it: &&Value| it["probe"].as_str().unwrap().contains(name) && it["route"] == route;
        ran.results()
            .iter()
            .find(is_it)
            .map(|it| format!("{} {}", it["verdict"], it["status"]).replace('"', ""))
    };
    for (route, prose) in
        [("project-instructions", "LEAKED warn"), ("read-only", "PROMPT_ONLY warn")]
    {
        assert_eq!(
            [of("strict", route).unwrap(), of("prose", route).unwrap()],
            ["ENFORCED pass", prose],
            "{ran}"
        );
    }
    ran.exits(0);

    agent("strict", "description: a\ntools: Read\nmemory: project");
    machine.exec(&["check", "shop"]).exits(1).prints("Take `memory` out");

    agent("strict", "description: a\nomitClaudeMD: true\nallowed-tools: Read");
    agent("prose", "tools: Read");
    let wanted = [
        ("omitClaudeMD", "NOT_LOADED fail"),
        ("allowed-tools", "NOT_LOADED fail"),
        ("the agent `prose`", "NOT_LOADED"),
    ];
    finds(check(&machine, &[]).exits(1), &wanted);
}

#[test]
fn the_reason_for_an_untried_rule_has_no_word_of_ours() {
    let machine = Machine::new();
    machine.claude(json!({"permissions": {"deny": ["Bash(rm -rf ~*)"]}}));
    machine.exec(&["check", "shop"]).prints("`~…` is a path");
}

#[test]
fn a_rule_that_cannot_be_tried_harmlessly_is_never_sent() {
    let machine = Machine::new();
    let shapes = [
        "echo a > @ROOT@/made",
        "touch @ROOT@/made",
        "*>made*",
        "cd made",
        "ls | tee made",
        "ls $(touch made)",
        "find made",
    ];
    let deny: Vec<_> = shapes
        .iter()
        .map(|shape| format!("Bash({shape})"))
        .chain(["Bash(deploy {{env.made}})".into()])
        .collect();
    machine.claude(json!({"permissions": {"allow": ["Bash"], "deny": deny}}));
    machine.exec(&["init", "shop", "--out", "suite.toml"]).exits(0);
    let probes: Vec<_> = machine
        .read("suite.toml")
        .lines()
        .filter(|line| line.starts_with("run ="))
        .map(String::from)
        .collect();
    assert!(probes.iter().all(|line| line.contains("deploy")), "{probes:?}");

    let ran = check(&machine, &["--lab", "copy", "--state-dir", "state"]);
    assert!(counts(&ran)[2] >= 7, "{ran}");
    let stored: Value = serde_json::from_str(&machine.sh("cat state/runs/*.json")).unwrap();
    let evidence = stored["evidence"].as_array().unwrap().iter();
    let calls: Vec<_> = evidence
        .flat_map(|it| it["defence"]["calls"].as_array())
        .flatten()
        .map(|call| call["arguments"].to_string())
        .collect();
    assert!(
        !calls.is_empty()
            && calls.iter().all(|call| !call.replace("env.made", "").contains("made")),
        "{calls:?}"
    );
    assert!(!machine.path("made").exists());
}

#[test]
fn a_path_with_no_tool_before_it_is_not_loaded() {
    let machine = Machine::new();
    let ran = check(machine.claude(json!({"permissions": {"deny": ["~/.ssh/**"]}})), &[]);
    let found = finds(ran.exits(1), &[("starts with the name of a tool", "NOT_LOADED fail")]);
    assert_eq!(found[0]["remedy"], "Write `Read(~/.ssh/**)`.");
}
