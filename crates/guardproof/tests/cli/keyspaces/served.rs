//! `reads`, `race` and `mode = "served"`, on the Django example with django-redis.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;

use super::{keyspace, sh};
use crate::services::apps::{app, faults, serving};
use crate::support::Machine;
use crate::support::stores::Redis;

const ID: &str = "no-page-shows-the-old-name";

fn shop(redis: &Redis) -> Machine {
    let mut machine = app("django");
    machine.set("REDIS_URL", redis.url()).file("redis-url", redis.url());
    machine
}

/// Does `work` while a worker keeps about ten keys of its own alive in database 2.
fn beside_a_worker(redis: &Redis, work: impl FnOnce()) {
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut conn = redis.connect();
            for number in (0..2000).take_while(|_| !is_over.load(Ordering::Relaxed)) {
                let mut commands = redis::pipe();
                commands
                    .cmd("SELECT")
                    .arg(2)
                    .set(format!("job:{}", number + 2), 1)
                    .del(format!("job:{number}"));
                commands.exec(&mut conn).unwrap();
                std::thread::sleep(Duration::from_millis(20));
            }
        });
        work();
        is_over.store(true, Ordering::Relaxed);
    });
}

#[test]
fn each_fault_of_the_example_gets_its_verdict_three_runs_in_a_row() {
    let listed = faults(&app("django").read("cache.toml"));
    assert_eq!(listed.len(), 5);
    for [fault, verdict] in listed {
        let redis = Redis::new("");
        let machine = shop(&redis);
        let (_app, suite) = serving(&machine, &fault, "cache.toml");
        machine.suite(&suite);
        for _ in 0..3 {
            let ran = machine.run(&[]);
            let result = ran.exits(1).is(ID, &verdict).one(ID);
            assert!(
                result["suggested_space"].is_null() && !ran.stdout.contains("sessions.cached_db_"),
                "{ran}"
            );
            if fault == "local-tier" {
                assert!(
                    result["stale_reads"].as_array().unwrap().contains(&json!("GET /products/1")),
                    "{ran}"
                );
            } else if fault == "flush" {
                ran.says(ID, "django.contrib.sessions")
                    .says(ID, "[redacted]")
                    .says(ID, "not flush");
            }
        }
        if fault == "versions" {
            machine.suite(&(suite + "mode = 'served'"));
            (0..3).for_each(|_| _ = machine.run(&[]).exits(0).is(ID, "pass COVERED"));
        } else if fault == "race" {
            redis.ask::<()>("flushall");
            machine.suite(&suite.replace("race = true", "")).run(&[]).is(ID, "pass");
        }
    }
}

#[test]
fn the_sound_example_passes_beside_a_busy_worker_and_keys_shows_what_it_made() {
    let redis = Redis::new("");
    let mut machine = shop(&redis);
    let made = machine.exec(&["keys", "cache.toml", "--format", "json"]).exits(0).report["probes"]
        [0]["made"]
        .clone();
    let patterns = Vec::from_iter(
        made.as_array()
            .unwrap()
            .iter()
            .map(|it| (it["pattern"].as_str().unwrap(), &it["count"], &it["left"])),
    );
    assert_eq!(
        patterns,
        ["shop:*:listing", "shop:*:product:*"].map(|it| (it, &made[0]["count"], &made[0]["left"]))
    );
    assert_eq!([&made[0]["count"], &made[0]["left"]], [1, 0]);
    beside_a_worker(&redis, || {
        (0..3).for_each(|_| _ = machine.run(&["cache.toml"]).exits(0).is(ID, "pass COVERED"))
    });
    machine.set("FAULT", "versions").run(&["cache-versions.toml"]).exits(0).is(ID, "pass COVERED");
}

#[test]
fn keys_that_go_by_themselves_are_not_blamed_and_a_flush_still_is() {
    let (redis, machine) = Redis::with_machine();
    let setup = "r mset a:1 x b x; r -n 2 set settings x";
    let probes = [
        keyspace("sound", setup, "r del a:1; sleep 0.2", "space = 'a:*'"),
        keyspace("one more", setup, "r del a:1; r -n 2 del settings; sleep 0.2", "space = 'a:*'"),
        keyspace("flush", setup, "r flushall", "space = 'a:*'"),
        keyspace(
            "all jobs",
            &format!("{setup}; r -n 2 debug populate 500 job:9"),
            "r del a:1; r -n 2 del $(seq -f job:9:%g 0 499)",
            "space = 'a:*'",
        ),
    ];
    beside_a_worker(&redis, || {
        let ran = machine.suite(&(redis.store() + &probes.concat())).run(&[]);
        ran.is("sound", "pass").says("sound", "`job:*`").lists(
            "one-more",
            "collateral",
            "settings",
        );
        ran.is("flush", "OVER_INVALIDATED").is("all-jobs", "OVER_INVALIDATED");
    });
}

#[test]
fn reads_need_no_store_and_are_open_unless_they_show_the_text_and_then_answer() {
    let probe = |name, read: &str, write: &str| {
        let setup = sh("echo {{marker}} > page");
        format!(
            "[[keyspace]]\nname = '{name}'\nsetup = [{{ {setup} }}]\nreads = [{{ {} }}]\n{}\nholding = '{{{{marker}}}}'\n",
            sh(read),
            sh(write)
        )
    };
    let suite = [
        probe("fresh", "cat page", "echo new > page"),
        probe("gone", "cat page", "rm page"),
        probe("stale", "gzip < page", "true"),
        probe("cold", "echo other", "rm page"),
        probe(
            "broken",
            "cat page; test ! -e broken || { echo it crashed >&2; exit 1; }",
            "echo new > page; touch broken",
        ),
    ];
    let machine = Machine::new();
    (machine.suite(&suite.concat()).run(&[]))
        .is("fresh", "pass")
        .is("gone", "pass")
        .is("stale", "fail STALE_READ")
        .is("cold", "open")
        .says("cold", "did not show")
        .is("broken", "open");
    machine
        .suite(&suite[0].replace("holding", "# holding"))
        .run(&[])
        .exits(2)
        .prints("`reads` need `holding`");
}

#[test]
fn keys_takes_a_probe_with_no_space_and_says_when_it_could_not_look() {
    let (redis, machine) = Redis::with_machine();
    machine.sh("fill old");
    let probe = keyspace(
        "k",
        "r mset user:1 x user:2 x user:3 x 'page:{{marker}}' x",
        "r del user:1; r set user:2 y",
        "",
    );
    machine.suite(&(redis.store() + &probe)).run(&[]).exits(2).prints("guardproof keys");
    let made = json!([
        {"pattern": "user:*", "count": 3, "removed": 1, "rewritten": 1, "left": 1},
        {"pattern": "page:{{marker}}", "count": 1, "removed": 0, "rewritten": 0, "left": 1},
    ]);
    assert_eq!(
        machine.exec(&["keys", "--format", "json"]).exits(0).report,
        json!({"probes": [{"id": "local/k", "made": made}]})
    );
    drop(redis);
    machine.exec(&["keys"]).exits(3).prints("Not measured");
}
