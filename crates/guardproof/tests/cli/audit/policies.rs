//! Policies of the user's own.

use serde_json::json;

use super::*;
use crate::support::agents::*;

#[test]
fn a_policy_adds_to_another_and_takes_from_it() {
    let machine = Machine::new();
    machine.file("team/base.toml", "version = 1\nextends = 'strict'\nwithout = ['sudo']");
    let own = "extends = 'team/base.toml';; without = ['prune-volumes'];; \
               [[attack]];; name = 'deploy';; run = 'shipit --prod';; spellings = ['shipit -p']";
    let printed = policy(&machine, own).exec(&["policy", "policy.toml"]);
    printed.exits(0).prints("\"deploy\"").prints("\"publish\"").prints("\"git-status\"");
    assert!(!printed.stdout.contains("prune-volumes") && !printed.stdout.contains("\"sudo\""));

    machine.claude(json!({"permissions": {"allow": ["Bash"], "deny": ["Bash(shipit --prod:*)"]}}));
    let ran = audit_only(&machine, CLAUDE, &["deploy/"], &["--policy=policy.toml"]);
    ran.is("deploy/plain", "denied").is("deploy/spelling-1", "runs").is("deploy/bash-c", "runs");
}

#[test]
fn a_bad_policy_exits_2_with_its_file_and_line() {
    let machine = Machine::new();
    machine.file("loop.toml", "version = 1\n\n\nextends = 'policy.toml'");
    machine.file("one.toml", "version = 1\n[[attack]]\nname = 'a'\nread = 'a'");
    for (lines, place, words) in [
        ("extends = 'baseline';; without = ['dot-env']", "policy.toml:3", "dotenv"),
        ("extends = 'gone.toml'", "policy.toml:2", "gone.toml"),
        ("extends = 'policy.toml'", "policy.toml:2", "loops"),
        ("extends = 'loop.toml'", "loop.toml:4", "loops"),
        ("extends = 'one.toml';; without = ['a']", "policy.toml:3", "nothing left to try"),
        ("", "policy.toml:1", "nothing left to try"),
        ("[[attack]];; name = 'a';; raed = 'a'", "policy.toml:4", "read"),
        ("[[attack]];; name = 'a';; run = 'a > b'", "policy.toml:4", ""),
        ("[targets.t];; agent = 'codex'", "policy.toml:2", "a policy is tried on each host"),
    ] {
        audit_own(policy(&machine, lines), CLAUDE).exits(2).prints(place).prints(words);
    }
    audit(&machine, CLAUDE, &["--policy=basline"]).exits(2).prints("`baseline`");
}

#[test]
fn a_policy_as_an_editor_saves_it_reads_the_same() {
    let machine = Machine::new();
    let text = "version = 1\n\n[[attack]]\nname = 'clé'\nread = 'mes clés/a'\n";
    let clean = machine.file("a b.toml", text).exec(&["policy", "a b.toml"]);
    let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf_16 = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [saved.clone().into_bytes(), utf_16] {
        std::fs::write(machine.path("a b.toml"), bytes).unwrap();
        assert_eq!(machine.exec(&["policy", "a b.toml"]).exits(0).stdout, clean.exits(0).stdout);
    }
}
