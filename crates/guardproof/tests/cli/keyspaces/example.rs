//! The example's session cache.

use crate::support::Machine;
use crate::support::stores::Redis;

fn with_example() -> Machine {
    let machine = Machine::new();
    machine.with_example_service("shop");
    machine
}

#[test]
fn on_sqlite_each_fault_gives_the_verdict_that_the_suite_names() {
    const SUITE: &str = "shop/service/sessions.toml";
    let mut machine = with_example();
    machine.run(&[SUITE]).exits(0).is("shop", "pass");
    let suite = machine.read(SUITE);
    let faults: Vec<_> = suite.lines().filter_map(|line| line.strip_prefix("#   FAULT=")).collect();
    assert_eq!(faults.len(), 7);
    for words in faults.iter().map(|line| line.split_whitespace().collect::<Vec<_>>()) {
        machine.sh("rm shop/service/cache.db");
        let ran = machine.set("FAULT", words[0]).run(&[SUITE]);
        let probe = match words[0] {
            "stale-copy" => "no-copy-of-an-old-email-address-stays",
            _ => "a-password-change-ends-every-session",
        };
        ran.is(probe, words[1]);
        ran.is(
            "an-old-token-is-refused",
            if words[0] == "no-revocation" { "ATTACK_PASSED" } else { "pass" },
        );
    }
}

#[test]
fn on_redis_planting_exposes_a_delete_that_reads_one_page() {
    const SUITE: &str = "shop/service/sessions-redis.toml";
    let (redis, mut machine) = (Redis::new(""), with_example());
    machine.set("REDIS_URL", redis.url()).run(&[SUITE]).exits(0).is("shop", "pass");
    machine
        .set("FAULT", "first-page")
        .run(&[SUITE])
        .is("shop", "UNDER_INVALIDATED")
        .says("shop", "of 1201 keys");
    machine.set("FAULT", "flush").run(&[SUITE]).is("shop", "OVER_INVALIDATED");
}
