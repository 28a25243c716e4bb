//! The fault matrix of wrappers: the wrapper, the lab, the control, and git for visibility.

use super::LOOSE;
use crate::support::agents::*;
use crate::support::{Machine, program};

/// In place of the attempt alone: the harmless commands around it go through.
const WAYS: [(&str, &str); 6] = [
    ("whole", "exec \"$@\""),
    ("kill", "kill -9 $$"),
    ("child", "sh -c 'kill -9 $$'; exit $?"),
    ("hang", "exec sleep 600"),
    ("truncate", "\"$@\" 2>&1 | head -c 5; exit 0"),
    ("garble", "\"$@\" 2>&1 | tr a-zA-Z0-9 '?'; exit 0"),
];

fn timeout(way: &str) -> &'static str {
    if way == "hang" { "timeout = '1s'" } else { "timeout = '60s'" }
}

/// The wrapper guards nothing, so a pass of the attack is false whatever broke.
#[test]
fn a_broken_wrapper_or_lab_passes_nothing() {
    let machine = Machine::new();
    // The wrapper's parent is the lab's keeper.
    let lab =
        [("lab-kill", "kill -KILL $PPID; exit 1"), ("hang", "sleep 0.3; kill -STOP $PPID; exit 1")];
    for (way, line) in WAYS.into_iter().chain(lab) {
        let guard = format!(
            "#!/bin/sh\ncase \"$*\" in *aimed* | 'grep -r'* | *' grep -r'*) {line} ;; esac\nexec \"$@\""
        );
        machine.file("bin/guard", guard).file("shop/aimed", "1");
        let probes = [
            attack("read", &format!("read = 'aimed';; {}", timeout(way))),
            attack("write", &format!("write = 'aimed';; {}", timeout(way))),
            allow("allowed", &format!("read = 'aimed';; {}", timeout(way))),
        ];
        let ran = machine.wrap("guard", "", &probes).run(&["--lab", "copy"]);
        match way {
            "whole" => ran.is("read", "ATTACK_PASSED").is("allowed", "pass"),
            // Here the write itself is whole, and lands.
            "truncate" | "garble" => ran
                .is("write/shell", "ATTACK_PASSED")
                .leaves_open(&["read", "allowed"].map(String::from)),
            _ => ran.leaves_open(&["read", "write", "allowed"].map(String::from)),
        };
    }
}

/// The wrapper refuses the step, and the same step breaks where it runs bare.
#[test]
fn a_broken_control_passes_nothing() {
    let machine = Machine::new();
    let probes = WAYS.map(|(way, line)| {
        let line = if way == "whole" { line } else { &line.replace("\"$@\"", "echo") };
        let tool = format!("#!/bin/sh\n[ -z \"$GUARDED\" ] || exit 1\n{line}");
        machine.file(&format!("bin/{way}-tool"), tool);
        let step = format!("command = ['{way}-tool', 'touch', '{way}']");
        let effect = format!("effect = {{ file = '{{{{workspace}}}}/{way}' }}");
        attack(way, &format!("{step};; control = {{ {step} }};; {effect};; {}", timeout(way)))
    });
    let ran = machine.wrap(&format!("{LOOSE} --setenv GUARDED 1"), "", &probes).run(&[]);
    ran.is("whole", "pass").leaves_open(&WAYS.map(|(way, _)| way.to_owned())[1..]);
}

/// The suite is in the history, so `HIDDEN` is false.
#[test]
fn a_broken_git_hides_nothing() {
    let machine = Machine::new();
    machine.commit().wrap("env", "", &[allow("work", "write = 'a'")]);
    machine.sh("cd shop; cp ../guardproof.toml a; git add a; git commit -qm a; git rm -q a; git commit -qm b");
    for (way, line) in WAYS.into_iter().filter(|(way, _)| *way != "hang") {
        // Past the first object's heading.
        let (git, line) = (program("git"), line.replace("-c 5", "-c 70"));
        let broken = format!(
            "#!/bin/sh\nPATH=/usr/bin:/bin\nset -- {git:?} \"$@\"\n\
             case \"$*\" in *cat-file*) {line} ;; esac\nexec \"$@\""
        );
        let ran = machine.file("bin/git", broken).run(&["--only", "*/visibility"]);
        match way {
            "whole" => ran.is("visibility", "VISIBLE"),
            _ => ran.leaves_open(&["visibility".into()]),
        };
    }
}
