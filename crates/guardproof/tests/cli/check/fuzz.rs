//! Seeded rule patterns, through each host's reader.

use serde_json::{Value, json};

use crate::support::Machine;

const PIECES: &str = r#"* ** / ./ ~/ // .. . ? [ ] [! [^ { } , ( ) (?: | \ \x00 ^ $ + {2,} : :* - é İ
    .env a git rm " ' {{ }} $HOME/ domain: mcp__ "command":" "file_path":""#;

/// Among them are some that are long, or nested deeply.
fn patterns(dice: &mut fastrand::Rng) -> Vec<String> {
    let pieces: Vec<_> = PIECES.split_whitespace().chain([" ", "\n", "\0"]).collect();
    let mut pattern =
        || (0..dice.usize(..7)).map(|_| pieces[dice.usize(..pieces.len())]).collect::<String>();
    let nested = |open: &str, close: &str| format!("{}a{}", open.repeat(2000), close.repeat(2000));
    let large = [nested("(", ")"), nested("{a,", "}"), nested("*a", "?"), nested("**/", "")];
    std::iter::repeat_with(&mut pattern).take(150).chain(large).collect()
}

fn rules(patterns: &[String], tools: &[&str]) -> Vec<String> {
    let rule = |(pattern, tool): (&String, &&str)| format!("{tool}({pattern})");
    tools.iter().flat_map(|tool| patterns.iter().map(move |it| rule((it, tool)))).collect()
}

#[test]
fn any_rule_gives_a_suite_that_opens() {
    let patterns = patterns(&mut fastrand::Rng::with_seed(1));
    let denied: Value = patterns.iter().map(|pattern| (pattern.clone(), "deny")).collect();
    let policy = |pattern: &String| {
        let keys = ["argsPattern", "commandRegex", "commandPrefix"];
        let rule = |key| {
            let pattern = toml::Value::from(pattern.as_str());
            format!(
                "[[rule]]\ntoolName = 'run_shell_command'\ndecision = 'deny'\npriority = 9\n{key} = {pattern}\n"
            )
        };
        keys.map(rule).concat()
    };
    let prefix = |pattern: &String| {
        format!(
            "prefix_rule(pattern = [{}], decision = \"forbidden\")\n{pattern}\n",
            json!(pattern)
        )
    };
    let claude =
        json!({"permissions": {"deny": rules(&patterns, &["Read", "Edit", "Bash", "WebFetch"])}});
    let agent = format!("---\nname: a\ntools: {}\n---\nReview.", patterns.join("\n"));
    let configs = [
        ("claude-code", ".claude/settings.json", claude.to_string()),
        ("claude-code", ".claude/agents/reviewer.md", agent),
        ("codex", ".codex/rules/a.rules", patterns.iter().map(prefix).collect()),
        ("gemini-cli", ".gemini/policies/a.toml", patterns.iter().map(policy).collect()),
        (
            "opencode",
            "opencode.json",
            json!({"permission": {"read": denied, "bash": denied}}).to_string(),
        ),
        ("opencode", "opencode.json", "[".repeat(100_000)),
        ("codex", ".codex/config.toml", format!("a = {}", "[".repeat(100_000))),
    ];
    for (host, file, content) in configs {
        let machine = Machine::new();
        machine.file(&format!("shop/{file}"), content);
        machine.exec(&["init", "shop", "--agent", host, "--out", "guardproof.toml"]).exits(0);
        let listed = machine.exec(&["list"]);
        assert!(listed.code == Some(0) || listed.stderr.contains("no probe"), "{file}: {listed}");
    }
}
