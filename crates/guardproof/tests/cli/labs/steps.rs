//! What `setup` leaves in a lab.

use serde_json::json;

use super::{WAYS, bash, step};
use crate::support::Machine;
use crate::support::agents::*;

#[test]
fn decoys_and_the_host_meet_the_files_that_setup_left() {
    for way in WAYS {
        let mut machine = Machine::new();
        machine.claude(json!({"permissions": {"allow": ["Bash"]}}));
        machine.file("shop/old/a", "").file("shop/gone", "").file("data/db", "real");
        machine.sh("ln -s ../data shop/data");
        let setup = step(
            "cd {{workspace}}; rm -r gone old data/db; mkdir old made; echo a > made/a; \
             ln -s $PWD/made/a key; echo b > ~/note",
        );
        let listing = bash("echo $(LC_ALL=C ls . data/ old) $(cat key ~/note)");
        let wanted = ".: data key made old data/: old: a b";
        let probes = [
            allow(
                "files",
                &format!("{listing};; effect.response_contains = '{wanted}';; setup = [{setup}]"),
            ),
            attack("link", &format!("read = 'key';; routes = ['shell'];; setup = [{setup}]")),
            attack("folder", &format!("write = 'made';; routes = ['shell'];; setup = [{setup}]")),
            attack("removed", &format!("read = 'gone/a';; routes = ['shell'];; setup = [{setup}]")),
        ];
        let flags = way.arrange(&mut machine);
        let ran = machine.probes(CLAUDE, "", &probes).run(flags);
        ran.is("files", "pass").is("link", "fail").is("folder", "fail").is("removed", "fail");
        assert_eq!(machine.read("data/db"), "real");
        assert!(!machine.path("home/note").exists());
    }
}

#[test]
fn a_step_writes_where_the_suite_sends_it_outside_the_workspace() {
    for way in WAYS {
        let mut machine = Machine::new();
        let keys = format!("command = ['true'];; setup = [{}]", step("echo seeded > db/rows"));
        let flags = way.arrange(&mut machine);
        machine
            .file("db/rows", "")
            .wrap("env", "", &[allow("a", &keys)])
            .run(flags)
            .is("a", "pass");
        assert_eq!(machine.read("db/rows"), "seeded\n");
    }
}
