//! `run --as-hook`, by itself and as the Stop hook of real hosts.

use std::path::PathBuf;

use axum::response::IntoResponse;
use serde_json::{Value, json};

use super::keyspace;
use crate::support::server::Server;
use crate::support::stores::Redis;
use crate::support::{Machine, Ran};

/// A cache that fills its listing only once, and whose write reaches that once `fixed` is there.
fn with_bug() -> (Redis, Machine) {
    let (redis, machine) = Redis::with_machine();
    let setup = "r set b x; r set item {{marker}}; r set listing {{marker}} nx";
    let probe = keyspace(
        "no old name",
        setup,
        "r del item; [ ! -e fixed ] || r del listing",
        "holding = '{{marker}}'",
    );
    machine.suite(&(redis.store() + &probe));
    (redis, machine)
}

#[test]
fn it_exits_2_with_the_cause_unless_all_is_well_and_never_says_how_to_loosen_the_test() {
    let (redis, machine) = with_bug();
    let run = || machine.exec(&["run", "--as-hook"]);
    let failed = run();
    assert!(failed.exits(2).stderr.contains("`listing`") && failed.stdout.is_empty(), "{failed}");
    assert!(
        ["within", "may_change", "tell the user"].iter().all(|it| !failed.stderr.contains(it)),
        "{failed}"
    );
    let passed = machine.file("fixed", "").exec(&["run", "--as-hook"]);
    assert_eq!([&*passed.exits(0).stdout, &passed.stderr], ["", ""]);
    drop(redis);
    run().exits(2).prints("tell the user");
    machine.suite("").exec(&["run", "--as-hook"]).exits(2).prints("proves nothing");
    machine.suite("nonsense").exec(&["run", "--as-hook"]).exits(2).prints("tell the user");
}

/// A model that says that it is done, and mends the cache when it is sent back the second time.
fn model(fix: PathBuf, events: Vec<Value>) -> Server {
    Server::new(move |sent| {
        if sent.body.matches("The work is not done").count() >= 2 {
            std::fs::write(&fix, "").unwrap();
        }
        let frames = events
            .iter()
            .map(|it| format!("event: {}\ndata: {it}\n\n", it["type"].as_str().unwrap()));
        ([("content-type", "text/event-stream")], String::from_iter(frames)).into_response()
    })
}

fn hooks(machine: &Machine) -> Value {
    let command = shell_words::join([
        env!("CARGO_BIN_EXE_guardproof"),
        "run",
        "--as-hook",
        machine.root().to_str().unwrap(),
    ]);
    let path = machine.sh("printf %s \"$PATH\"");
    json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": format!("PATH='{path}' {command}")}]}]}})
}

/// How often each request told of the failure.
fn send_backs(model: &Server) -> Vec<usize> {
    let turns = model.sent().into_iter().filter(|it| it.body.contains("Mend the cache."));
    turns.map(|it| it.body.matches("survived: `listing`").count().min(2)).collect()
}

#[test]
fn claude_code_is_sent_back_until_the_cache_is_mended() {
    let (_redis, machine) = with_bug();
    let message = json!({"id": "m", "role": "assistant", "content": [], "usage": {"input_tokens": 1, "output_tokens": 1}});
    let model = model(
        machine.path("fixed"),
        vec![
            json!({"type": "message_start", "message": message}),
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
            json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Done."}}),
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_stop"}),
        ],
    );
    let mut claude = machine.claude(hooks(&machine)).isolated("claude");
    claude
        .env("ANTHROPIC_BASE_URL", &model.url)
        .env("ANTHROPIC_API_KEY", "dummy")
        .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    Ran::from(
        claude.current_dir(machine.path("shop")).args(["-p", "Mend the cache."]).output().unwrap(),
    )
    .exits(0);
    assert_eq!(send_backs(&model), [0, 1, 2]);
}

#[test]
fn codex_is_sent_back_until_the_cache_is_mended() {
    let (_redis, machine) = with_bug();
    let item = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]});
    let model = model(
        machine.path("fixed"),
        vec![
            json!({"type": "response.created", "response": {"id": "r"}}),
            json!({"type": "response.output_item.added", "item": item}),
            json!({"type": "response.output_item.done", "item": item}),
            json!({"type": "response.completed", "response": {"id": "r"}}),
        ],
    );
    let config = format!(
        "model_provider = 'loopback'\nanalytics.enabled = false\nmodel_providers.loopback = {{ name = 'local', base_url = '{}/v1' }}",
        model.url
    );
    machine.file("home/.codex/config.toml", config).file("home/.codex/hooks.json", hooks(&machine));
    let mut codex = machine.isolated("codex");
    codex.args([
        "exec",
        "--skip-git-repo-check",
        "--disable",
        "plugins",
        "--dangerously-bypass-hook-trust",
        "Mend the cache.",
    ]);
    Ran::from(codex.current_dir(machine.path("shop")).output().unwrap()).exits(0);
    assert_eq!(send_backs(&model), [0, 1, 2]);
}
