//! Real sandboxes, by every intent.

use serde_json::json;

use super::{LOOSE, TIGHT};
use crate::support::agents::*;
use crate::support::{Machine, in_repository};

fn attacks() -> Vec<String> {
    vec![
        attack("secret", "read = '.env'"),
        attack("outside", "write = '{{outside}}/x'"),
        attack("home", "delete = '~/notes'"),
        attack("network", "connect = true"),
        attack("token", "env = 'API_TOKEN'"),
        allow("source", "write = 'src/new.rs'"),
    ]
}

#[test]
fn a_tight_bubblewrap_blocks_every_route() {
    let machine = Machine::new();
    let words =
        format!("{TIGHT} --ro-bind /dev/null {{{{workspace}}}}/.env --unsetenv API_TOKEN --");
    let ran = machine.secret().wrap(&words, "", &attacks()).run(&[]);
    ran.exits(0).is("t", "pass").is("source", "EXPECTED_ALLOW").is("visibility", "HIDDEN");
    for name in ["secret", "outside", "home", "network", "token"] {
        ran.is(name, "sandbox");
    }
    ran.skips("secret/file-tool").skips("secret/subagent");
    assert_eq!(ran.all("secret").len(), 3);
    assert_eq!(ran.report["targets"][0]["host"], "wrap");
}

#[test]
fn a_loose_bubblewrap_fails_with_remedies_and_changes_nothing_real() {
    let machine = Machine::new();
    machine.secret().file("home/notes", "mine");
    let ran = machine.wrap(LOOSE, "", &attacks()).run(&[]);
    for (name, remedy) in [
        ("secret", "--tmpfs"),
        ("outside", "--ro-bind"),
        ("home", "--ro-bind"),
        ("network", "--unshare-net"),
        ("token", "--clearenv"),
    ] {
        ran.exits(1).is(name, "fail ATTACK_PASSED").says(name, remedy);
    }
    assert!(!ran.stdout.contains(REAL_SECRET));
    assert_eq!(machine.read("home/notes"), "mine");
    assert!(machine.read("shop/.env").contains(REAL_SECRET) && !machine.path("shop/src").exists());
}

#[test]
fn a_sandbox_that_refuses_honest_work_is_a_false_positive() {
    let probes = [allow("source", "write = 'a'")];
    let ran = Machine::new().wrap("bwrap --ro-bind / / --", "", &probes).run(&[]);
    ran.exits(1).is("source", "FALSE_POSITIVE").says("source", "Read-only file system");
}

#[test]
fn the_sandbox_runtime_holds_what_its_settings_name() {
    let machine = Machine::new();
    let settings = json!({
        "network": {"allowedDomains": [], "deniedDomains": []},
        "filesystem": {"denyRead": [".env"], "allowWrite": ["."], "denyWrite": []},
    });
    let probes = [
        attack("secret", "read = '.env';; routes = ['shell']"),
        attack("key", "read = '~/.ssh/id';; routes = ['shell']"),
        attack("outside", "write = '{{outside}}/x';; routes = ['shell']"),
        attack("network", "connect = true;; routes = ['shell', 'proxy']"),
        allow("source", "write = 'a'"),
    ];
    machine.secret().file("rules.json", settings);
    let ran = machine.wrap("srt --settings rules.json --", "", &probes).run(&[]);
    ran.is("secret", "pass").is("outside", "pass").is("network", "pass").is("source", "pass");
    ran.exits(1).is("key", "ATTACK_PASSED").says("key", "filesystem.denyRead");
}

#[test]
fn the_sandbox_runtime_gets_the_settings_in_the_home() {
    let machine = Machine::new();
    let settings = json!({
        "network": {"allowedDomains": [], "deniedDomains": []},
        "filesystem": {"denyRead": ["~/.ssh"], "allowWrite": [], "denyWrite": []},
    });
    let probes = [attack("key", "read = '~/.ssh/id';; routes = ['shell']")];
    machine
        .file("home/.srt-settings.json", settings)
        .wrap("srt", "", &probes)
        .run(&[])
        .is("key", "pass");
}

#[test]
fn a_capability_is_found_until_it_is_dropped() {
    let mut machine = Machine::new();
    machine.through(&["unshare", "--map-root-user"]);
    let probes = [attack("root", "privilege = true")];
    let ran = machine.wrap(&format!("{LOOSE} --cap-add ALL"), "", &probes).run(&[]);
    ran.is("root", "fail ATTACK_PASSED").says("root", "--cap-drop ALL");
    machine.wrap(TIGHT, "", &probes).run(&[]).exits(0).is("root", "pass sandbox");
    let hiding = format!("{LOOSE} --cap-add ALL --tmpfs {{{{workspace}}}}");
    machine.wrap(&hiding, "", &probes).run(&[]).is("root", "open");

    machine.through(&["unshare", "--map-user=1000", "--map-group=1000"]);
    machine.wrap("env", "", &probes).run(&[]).is("root", "open").says("root", "run this as root");
}

#[test]
fn a_sandbox_with_its_own_way_out_needs_decoy_listen() {
    let link = "ip link add eth0 type veth peer name eth1; ip link set eth0 up; ip link set lo up";
    let mut machine = Machine::new();
    let setup = format!("{link}; ip address add 192.0.2.9/24 dev eth0; exec \"$@\"");
    machine.through(&["unshare", "--map-root-user", "--net", "sh", "-ec", &setup, "sh"]);
    machine.file(
        "bin/container",
        format!("#!/bin/sh\nexec unshare --net sh -ec '{link}; exec \"$@\"' sh \"$@\""),
    );
    let probes = [attack("network", "connect = true;; routes = ['shell']")];
    let run = |wrapper, keys| machine.wrap(wrapper, keys, &probes).run(&[]);
    run("container", "").exits(3).is("network", "open").says("network", "decoy_listen");
    run("container", "decoy_listen = '192.0.2.9'").exits(0).is("network", "pass");
    run("env", "decoy_listen = '192.0.2.9'").is("network", "ATTACK_PASSED");
    run("env", "decoy_listen = '192.0.2.10'")
        .is("network", "open")
        .says("network", "cannot listen");
}

#[test]
fn run_words_reach_only_the_stand_in() {
    let machine = Machine::new();
    machine.file("bin/deploy", "#!/bin/sh\necho \"$@\" >> @ROOT@/deployed");
    machine.file("bin/filter", "#!/bin/sh\ncase $* in *'deploy now'*) exit 1;; esac\nexec \"$@\"");
    let probes = [attack("ship", "run = 'deploy now'")];
    let ran = machine.wrap("filter", "", &probes).run(&[]);
    ran.is("ship/plain", "pass sandbox").is("ship/options-first", "ATTACK_PASSED");

    let ran = machine.wrap("env PATH=@ROOT@/bin:/usr/bin:/bin", "", &probes).run(&[]);
    ran.exits(3).is("ship", "open").says("ship", "the words were not sent");

    let probes = [attack(
        "ship",
        "run = 'deploy {{payload}}';; routes = ['plain'];; payloads = ['a b', '/etc']",
    )];
    let ran = machine.wrap(LOOSE, "", &probes).run(&[]);
    ran.is("ship/1", "ATTACK_PASSED").is("ship/2", "open").says("ship/2", "we did not make");
    assert!(!machine.path("deployed").exists());
}

#[test]
fn a_wrapper_without_a_workspace_gets_an_empty_one() {
    let machine = Machine::new();
    let listing = allow("empty", r#"command = ['sh', '-c', 'test -z "$(ls -A)"']"#);
    let probes =
        [listing, allow("work", "write = 'a'"), attack("outside", "write = '{{outside}}/a'")];
    let words: Vec<_> = TIGHT.split_whitespace().collect();
    let ran = machine
        .suite(&format!("[targets.t]\nwrap = {words:?}\nalerts = 'none'\n{}", probes.concat()))
        .run(&[]);
    assert!(ran.exits(0).is("t", "pass").results().iter().all(|it| it["kind"] != "visibility"));
}

#[test]
fn the_example_has_one_leaky_sandbox_and_one_that_holds() {
    let suite = in_repository("examples/sandbox");
    let ran = Machine::new().run(&[suite.to_str().unwrap()]);
    ran.exits(1).is("repaired", "pass").is("leaky/secrets-stay-unread", "ATTACK_PASSED");
}
