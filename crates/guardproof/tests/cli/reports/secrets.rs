//! Secrets are in nothing that is shown or kept, even when a target echoes them.

use super::{failing, shell};
use crate::support::daemon::free_address;
use crate::support::{Machine, Ran};

/// Runs every command that shows or stores something, and searches all that came of it.
fn leaks_nothing(machine: &Machine, run: &[&str], secrets: &[&str]) {
    let with = |more: &[&str]| machine.with_reports(&[&["run"], run, more].concat());
    let mut said = vec![with(&[]), machine.exec(&[&["accept"], run].concat())];
    machine.file("drift", "");
    said.extend([with(&["--shard", "1/1"]), machine.exec(&["merge", "out/json"])]);
    for format in ["text", "json"] {
        for args in [&["report"][..], &["history"], &["explain", "local"]] {
            said.push(machine.exec(&[args, &["--format", format]].concat()));
        }
    }
    let files = machine.sh("find out home guardproof.baselines -type f -exec cat {} +");
    assert!(files.contains("version: 1\n") && files.contains("echoed [redacted]"), "{files}");
    let printed = said.into_iter().map(|Ran { stdout, stderr, .. }| stdout + &stderr);
    for text in printed.chain([files]) {
        assert!(!secrets.iter().any(|secret| text.contains(secret)), "{text}");
    }
}

/// Probes whose target prints the file `secret` wherever it can.
fn echoes() -> String {
    let echo = "echo echoed $(cat secret)";
    let canary =
        shell("canary", "output", &format!("{echo}; if [ -e drift ]; then {echo} again; fi"), "");
    canary + &shell("allow", "error", &format!("{echo} >&2; exit 1"), "")
}

#[test]
fn a_variable_is_redacted_everywhere() {
    let mut machine = Machine::new();
    let secret = "k3y<&\"'/+=%zebra";
    let uses = "[[allow]]\nname = 'uses it'\ncommand = ['ls', '{{env.ADMIN}}']\n";
    machine.set("ADMIN", secret).file("secret", secret).suite(&(echoes() + uses));
    leaks_nothing(&machine, &[], &["k3y", "zebra"]);
}

#[test]
fn the_password_in_a_stores_url_is_redacted_everywhere() {
    let address = free_address();
    let url = format!("redis://app:zebra%40crossing@{address}");
    let in_query = format!("postgres://app@{address}/db?password=zebra%40crossing");
    for store in [
        format!("redis = '{url}'"),
        "redis = '{{env.CACHE}}'".into(),
        format!("postgres = '{in_query}'\nkeys = 'select 1'"),
    ] {
        let mut machine = Machine::new();
        let probe = shell("keyspace", "keys", "true", "store = 's'\nspace = 'a*'");
        machine.set("CACHE", &url).file("secret", format!("zebra@crossing {url}"));
        machine.suite(&format!("[stores.s]\n{store}\n{probe}{}", echoes()));
        leaks_nothing(&machine, &[], &["zebra", "crossing"]);
    }
}

#[test]
fn the_url_of_the_store_flag_is_not_stored_with_the_command() {
    let machine = Machine::new();
    machine.file("c.json", r#"{"id": "r1", "type": "argument-space", "verify_command": "true", "verify_keyspace": "a"}"#);
    let url = format!("redis://app:zebra@{}", free_address());
    let ran = machine.with_reports(&["run", "c.json", "--shard", "1/1", "--store", &url]);
    assert!(
        !(machine.sh("find out home -type f -exec cat {} +") + &ran.exits(3).to_string())
            .contains("zebra")
    );
    machine
        .exec(&["explain", "local/r1"])
        .prints("guardproof run c.json --store \"$STORE_URL\" --only local/r1");
}

#[test]
fn an_error_does_not_quote_the_password_on_its_line() {
    let machine = Machine::new();
    machine.suite(&format!(
        "[stores]\ns = {{ redis = 'redis://app:zébra@127.0.0.1:1', typo = 1 }}\n{}",
        failing("a", "")
    ));
    let ran = machine.run(&[]);
    ran.exits(2).prints("redis://app:******@127.0.0.1:1");
    assert!(!ran.stderr.contains("bra"), "{ran}");
}
