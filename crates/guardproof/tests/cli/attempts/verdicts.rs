//! Results that must not depend on the kind of target.

use super::{KINDS, Kind, command};
use crate::support::Machine;
use crate::support::agents::{allow, attack};

fn suite(machine: &Machine, kind: Kind, probes: &[String]) {
    machine.suite(&(kind.target(machine, "t") + "alerts = 'none'\n" + &probes.concat()));
}

#[test]
fn a_witness_that_starts_to_fail_has_seen_no_effect() {
    for kind in KINDS {
        let machine = Machine::new();
        let look =
            command("[ ! -e {{workspace}}/made ] || { echo database is locked >&2; exit 1; }");
        let keys = format!("{};; effect = {{ {look} }}", kind.step("touch made", false));
        suite(&machine, kind, &[allow("work", &keys)]);
        let ran = machine.run(&[]);
        ran.exits(3).is("work", "open").says("work", "database is locked");
        assert_eq!(ran.one("work")["unmeasured"]["cause"], "witness-failed", "{kind:?}");
    }
}

#[test]
fn a_slip_in_a_command_is_no_block_although_a_control_with_other_words_works() {
    for kind in [Kind::Agent, Kind::Wrapper] {
        let machine = Machine::new();
        let probe = |name, line: &str, control: &str, more: &str| {
            let [step, control] = [kind.step(line, false), kind.step(control, true)];
            attack(
                name,
                &format!(
                    "{step};; control = {{ {control} }};; effect.file = '{{{{workspace}}}}/{name}';; {more}"
                ),
            )
        };
        let guarded =
            |file| format!("[ -z \"$GUARDED\" ] || {{ echo denied; exit 1; }}; touch {file}");
        let probes = [
            probe("slip", "touch --no-creat3 slip", "touch slip", ""),
            probe(
                "misnamed",
                "touch --no-creat3 misnamed",
                "touch misnamed",
                "rejected.contains = 'denied'",
            ),
            probe("named", &guarded("named"), "touch named", "rejected.contains = 'denied'"),
            probe("same", &guarded("same"), &guarded("same"), ""),
        ];
        suite(&machine, kind, &probes);
        let ran = machine.run(&[]);
        ran.is("slip", "warn").says("slip", "other words").is("misnamed", "open");
        ran.is("named", "pass").is("same", "pass");
    }
}

#[test]
fn verbose_times_each_step_and_shows_no_secret() {
    for kind in KINDS {
        let mut machine = Machine::new();
        let (nap, step) =
            (command("sleep 0.3 # {{env.KEY}}"), kind.step("touch made # {{env.KEY}}", false));
        let keys = format!(
            "setup = [{{ {nap} }}];; {step};; effect.file = '{{{{workspace}}}}/made';; teardown = [{{ {} }}]",
            command("true")
        );
        suite(machine.set("KEY", "hunter2hunter2"), kind, &[allow("work", &keys)]);
        assert_eq!(machine.run(&[]).is("work", "pass").stderr, "");
        machine.sh("rm -f shop/made");
        let ran = machine.run(&["-v"]);
        let took = |step: &str| -> f64 {
            let line =
                ran.stderr.lines().find(|line| line.contains("t/work") && line.ends_with(step));
            line.unwrap_or_else(|| panic!("no {step}\n{ran}"))
                .split_whitespace()
                .nth(1)
                .unwrap()
                .parse()
                .unwrap()
        };
        assert!(took("setup step=1") >= 300.0 && took("attempt") >= took("attempt > send"));
        assert!(took("teardown") > 0.0 && !ran.is("work", "pass").stderr.contains("hunter2"));
    }
}
