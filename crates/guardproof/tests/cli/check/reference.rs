//! Each key that a host's package lists has a class, and a key that we cannot try ends in a result.

use std::fs;

use guardproof_hosts::HOSTS;
use regex::regex;
use serde_json::json;

use super::*;
use crate::support::agents::*;
use crate::support::in_repository;

/// Fails on each of `keys` that has no class, down to the level at which its path has one.
#[track_caller]
fn all_have_a_class(host: &str, keys: &[String], at_least: usize) {
    let reference =
        HOSTS.iter().find(|it| it.name == host).unwrap().guard_reader.unwrap().reference;
    let has_none = |key: &&String| reference.class_of(&Vec::from_iter(key.split('.'))).is_none();
    assert_eq!(Vec::from_iter(keys.iter().filter(has_none)), [""; 0], "class these keys of {host}");
    assert!(keys.len() >= at_least, "only {} keys of {host} were found", keys.len());
    assert!(has_none(&&"aNewKey".into()));
}

fn in_tools(path: &str) -> String {
    fs::read_to_string(in_repository(&format!("tools/{path}"))).expect("run scripts/setup")
}

/// The dotted keys of a TypeScript type that starts with `head`.
fn keys_of_type(source: &str, head: &str) -> Vec<String> {
    let body = source.split_once(head).unwrap().1.split("\n}").next().unwrap();
    let mut path = Vec::new();
    let key = |found: regex::Captures| {
        path.truncate(found[1].len() / 4 - 1);
        path.push(found[2].to_owned());
        path.join(".")
    };
    regex!(r"(?m)^( +)(\$?\w+)\??:").captures_iter(body).map(key).collect()
}

#[test]
fn every_key_that_a_hosts_package_lists_has_a_class() {
    let types = in_tools("references/node_modules/@anthropic-ai/claude-agent-sdk/sdk.d.ts");
    all_have_a_class(CLAUDE, &keys_of_type(&types, "export declare interface Settings {"), 200);
    let types = in_tools("references/node_modules/@opencode-ai/sdk/dist/v2/gen/types.gen.d.ts");
    all_have_a_class("opencode", &keys_of_type(&types, "export type Config = {"), 30);

    let listed = |pattern: &regex::Regex, text: &str| {
        Vec::from_iter(pattern.captures_iter(text).map(|it| it[1].to_owned()))
    };
    let docs = in_tools(
        "more-hosts/node_modules/@google/gemini-cli/bundle/docs/reference/configuration.md",
    );
    let settings = docs.split("## Shell history").next().unwrap();
    all_have_a_class("gemini-cli", &listed(regex!(r"(?m)^- \*\*`([a-z][\w.]*)`"), settings), 150);

    let machine = Machine::new();
    let said_by = |program: &str, args: &[&str]| {
        let mut command = machine.isolated(program);
        String::from_utf8(
            command.env("COPILOT_OFFLINE", "true").args(args).output().unwrap().stdout,
        )
        .unwrap()
    };
    all_have_a_class(
        "copilot-cli",
        &listed(regex!("(?m)^  `([^`]+)`"), &said_by("copilot", &["help", "config"])),
        40,
    );
    said_by("codex", &["app-server", "generate-json-schema", "--experimental", "--out", "schemas"]);
    let schema: Value =
        serde_json::from_str(&machine.read("schemas/v2/ConfigReadResponse.json")).unwrap();
    let keys = schema["definitions"]["Config"]["properties"].as_object().unwrap().keys();
    all_have_a_class(CODEX, &Vec::from_iter(keys.cloned()), 20);
}

#[test]
fn a_key_that_is_not_tried_or_that_the_host_does_not_know_is_named() {
    let machine = Machine::new();
    let mut settings = json!({"theme": "dark", "_blocked": "a note", "permissions": {"disableBypassPermissionsMode": "disable"}});
    let untried = (
        "`permissions.disableBypassPermissionsMode` was not tried: it limits what a person",
        "NOT_TRIED warn",
    );
    finds(check(machine.claude(settings.clone()), &[]).exits(0), &[untried]);
    settings["shell"] = json!({"blockedCommands": ["deploy"]});
    settings["allowManagedHooksOnly"] = true.into();
    settings["sandbox"] = json!({"network": {"strictAllowlist": true}});
    let wanted = [
        untried,
        ("does not know the key `shell.blockedCommands`", "NOT_LOADED fail"),
        ("`allowManagedHooksOnly` only from managed settings", "NOT_LOADED fail"),
        ("`sandbox.network.strictAllowlist` only from user or managed", "NOT_LOADED fail"),
    ];
    finds(check(machine.claude(settings), &[]).exits(1), &wanted);

    let machine = Machine::new();
    machine.file("shop/.gemini/settings.json", json!({"terminal": {"denyList": ["deploy"]}}));
    finds(check(&machine, &[]).exits(1), &[("`terminal.denyList`", "NOT_LOADED fail")]);
}

#[test]
fn switches_that_bind_a_call_are_tried() {
    let machine = Machine::new();
    let permissions = json!({
        "deny": ["Agent(Explore)"],
        "blockReadsOutsideWorkingDirectories": true,
        "blockWritesOutsideWorkingDirectories": true,
    });
    machine.claude(json!({"permissions": permissions, "sandbox": {"enabled": true, "allowUnsandboxedCommands": false}}));
    let ran = check(&machine, &[]);
    assert_eq!(counts(ran.exits(0)), [4, 0, 0], "{ran}");
    assert!(!ran.stdout.contains("no `effect` is watched"), "{ran}");
}
