//! A suite that cannot mean what its author thinks is refused, at its line.

use crate::support::Machine;
use crate::support::server::probe;

const URL: &str = "url = 'http://127.0.0.1:9'";
const GET: &str = "request = { path = '/' }";

/// The last line of `text` is the faulty one.
#[track_caller]
fn is_refused(machine: &Machine, text: &str, message: &str) {
    let line = text.trim_end().lines().count() + 1;
    machine
        .suite(text)
        .exec(&["list"])
        .exits(2)
        .prints(message)
        .prints(&format!("guardproof.toml:{line}:"));
}

#[test]
fn a_bad_target_is_refused() {
    let machine = Machine::new();
    for (keys, message) in [
        ("uri = 'http://127.0.0.1:9'", "did you mean `url`"),
        ("url = 'localhost:8080'", "starts with `http://`"),
        ("url = 'http://a b'", "not a URL"),
        ("url = 'http://127.0.0.1:{{port}}'", "unknown placeholder `port`"),
        ("mcp = ['server']\nheaders = { a = 'b' }", "only goes with a URL"),
        ("URL\nmcp = ['server']", "cannot be used together"),
        ("URL\nstart = './serve --fast'", "the program and its arguments"),
        ("URL\nenv = { A = '1' }", "a program that we start"),
        ("URL\nheaders = { 'a b' = 'c' }", "not a header's name"),
        ("URL\nca = 'guardproof.toml'", "no PEM certificate"),
        ("URL\nalerts = 'security.log'", "unknown alert channel"),
        ("URL\nalerts = { fil = 'security.log' }", "did you mean `file`"),
        ("URL\nalerts = { webhook = 'http://x' }", "127.0.0.1:9099"),
        ("URL\nalerts = { file = '{{id}}' }", "unknown placeholder `id`"),
    ] {
        is_refused(&machine, &format!("[targets.api]\n{}", keys.replace("URL", URL)), message);
    }
}

#[test]
fn a_bad_probe_is_refused() {
    let machine = Machine::new();
    machine.file("blank.txt", "\n \n").file("many.txt", "x\n".repeat(100_001));
    for (kind, keys, message) in [
        ("attack", "request = { path = 'orders' }", "starts with `/`"),
        ("attack", "request = { path = '/', header = {} }", "did you mean `headers`"),
        ("attack", "request = { path = '/', json = 1, body = '' }", "cannot be used together"),
        ("attack", "request = { path = '/{{payload}}' }", "unknown placeholder `payload`"),
        ("attack", "call = { tool = 'read' }", "needs an `mcp` target"),
        ("attack", "read = '.env'", "only goes with an agent"),
        ("attack", "GET\nwithin = '1s'", "only goes with an `effect`"),
        ("attack", "GET\neffect = { files = 'a' }", "did you mean `file`"),
        ("attack", "GET\nrejected = { status = [4030] }", "not an HTTP status"),
        ("attack", "GET\nalert = { contains = [''] }", "must not be empty"),
        ("attack", "GET\nsetup = [{ command = [] }]", "must not be empty"),
        ("attack", "GET\nsetup = [{ command = ['a'], capture = { id = '$' } }]", "has a meaning"),
        ("attack", "GET\npayload_file = 'blank.txt'", "holds no payload"),
        ("attack", "GET\npayload_file = 'missing.txt'", "cannot read"),
        ("allow", "GET\nexpect = 'detect'", "only goes with an attack"),
        ("canary", "GET\nignore = ['time']", "not a JSONPath"),
        ("canary", "GET\nmask = ['(']", "not a regex"),
        ("canary", "GET\ntolerance = { '$.a' = -1 }", "zero or above"),
    ] {
        let text = format!("[targets.api]\n{URL}\n{}", probe(kind, "a", &keys.replace("GET", GET)));
        is_refused(&machine, &text, message);
    }
    let many = probe("attack", "a", &format!("{GET}\npayload_file = 'many.txt'"));
    machine
        .suite(&format!("[targets.api]\n{URL}\n{many}"))
        .exec(&["list"])
        .exits(2)
        .prints("at most 100000");
}
