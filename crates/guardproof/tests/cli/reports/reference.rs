//! The report's schema, completions and the manual.

use super::{one_of_each, shell, with_stored_v1};
use crate::support::Machine;

#[test]
fn real_reports_are_valid_against_the_schema_and_a_wrong_status_is_not() {
    let machine = one_of_each();
    let keys = "store = 's'\nspace = 'a*'\nknown = { reason = 'soon', until = 9999-01-01 }";
    let more = shell("keyspace", "keys", "true", keys) + "[stores.s]\ndirectory = 'shop'\n";
    machine.file("shop/a", "").file("guardproof.toml", machine.read("guardproof.toml") + &more);
    machine.file("schema.json", &machine.exec(&["schema", "report"]).exits(0).stdout);
    machine.file("agents.json", with_stored_v1().exec(&["report", "--format", "json"]).stdout);
    machine.file("shard.json", machine.run(&["--shard", "1/2"]).stdout);
    machine.exec(&["merge", "shard.json", "--report", "json=merged.json"]);
    machine.file("wrong.json", machine.read("shard.json").replace("\"fail\"", "\"bad\""));
    let check = |files: &[&str]| {
        machine.tool("check-jsonschema", &[&["--schemafile", "schema.json"], files].concat())
    };
    check(&["agents.json", "shard.json", "merged.json"]).exits(0);
    check(&["wrong.json"]).exits(1).prints("'bad'");
}

#[test]
fn bash_completes_commands_and_flags() {
    let machine = Machine::new();
    machine.file("completions", &machine.exec(&["completions", "bash"]).exits(0).stdout);
    let complete = |words: &str, last: &str| {
        let script = format!(
            ". ./completions; COMP_WORDS=({words} {last}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))\n\
            _guardproof guardproof {last} guardproof; echo \"${{COMPREPLY[@]}}\""
        );
        machine.file("try", script).sh("bash try")
    };
    assert_eq!(complete("guardproof", "expl"), "explain\n");
    assert_eq!(complete("guardproof run", "--sha"), "--shard\n");
    machine.exec(&["completions", "fish"]).exits(0).prints("-l shard");
}

#[test]
fn the_manual_has_a_page_for_each_command_and_groff_reads_them() {
    let machine = Machine::new();
    machine.exec(&["man", "--out", "pages"]).exits(0);
    machine.file("main.1", &machine.exec(&["man"]).exits(0).stdout);
    let read = |page: &str| machine.sh(&format!("groff -man -Tascii -P-cbou {page}"));
    assert!(read("main.1").replace("  ", " ").contains("Exit codes"));
    assert!(read("pages/guardproof-merge.1").contains("--report"));
}

#[test]
fn each_command_shows_only_its_own_flags_and_an_example_that_parses() {
    let machine = Machine::new();
    let top = machine.exec(&["--help"]).stdout;
    let listed =
        top.lines().skip_while(|it| *it != "Commands:").skip(1).take_while(|it| !it.is_empty());
    let names =
        listed.filter(|it| !it.starts_with("   ")).filter_map(|it| it.split_whitespace().next());
    for name in names.filter(|it| *it != "help") {
        let help = machine.exec(&[name, "--help"]).stdout;
        assert_eq!(help.contains("--shard"), ["audit", "run", "list"].contains(&name), "{help}");
        let (_, example) = help.split_once("Example: guardproof ").unwrap();
        let words = shell_words::split(example.split(" >").next().unwrap()).unwrap();
        assert_eq!(words[0], name);
        machine.exec(&Vec::from_iter(words.iter().map(String::as_str).chain(["--help"]))).exits(0);
    }
}
