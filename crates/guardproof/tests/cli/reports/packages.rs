//! Each way to install gives a program that finds a leak in a real host, outside the checkout.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::BINARY;
use crate::support::agents::CLAUDE;
use crate::support::{Machine, Ran, in_repository};

/// `start` is the shell words that stand for `guardproof`.
fn finds_a_leak(start: &str) {
    let mut machine = Machine::new();
    machine.through_shell(&format!("shift; exec {start} \"$@\""));
    machine.claude(json!({ "permissions": { "allow": ["Bash"], "deny": ["Read(.env)"] } }));
    machine.file("policy.toml", "version = 1\n[[attack]]\nname = 'secret'\nread = '.env'\nroutes = ['file-tool', 'shell-search']");
    let ran = machine.exec(&[
        "audit",
        "shop",
        "--agent",
        CLAUDE,
        "--policy",
        "policy.toml",
        "--format",
        "json",
        "--report",
        "html=page",
    ]);
    ran.exits(1).is("file-tool", "pass rule").is("shell-search", "runs");
    assert!(machine.read("page").contains("The agent must not read .env"));
}

#[test]
fn the_archive_the_wheel_and_the_npm_package_run_the_main_job() {
    let machine = Machine::new();
    let (script, root) = (in_repository("scripts/package"), machine.root().display());
    machine.sh(&format!(
        "{} --binary {BINARY} --out dist; cd dist; sha256sum -c SHA256SUMS",
        script.display()
    ));
    machine.sh("mkdir usr; tar -xzf dist/*.tar.gz --strip-components 1 -C usr; ls usr/LICENSE-MIT usr/share/man/man1/guardproof-run.1");
    finds_a_leak(&format!("{root}/usr/bin/guardproof"));

    let tools = in_repository("tools/reports/.venv/bin").display().to_string();
    finds_a_leak(&format!(
        "{tools}/uvx --quiet --offline --python {tools}/python --from {root}/dist/*.whl guardproof"
    ));
    machine.sh("npm install --offline --no-audit --no-fund --prefix npm ./dist/*.tgz");
    finds_a_leak(&format!("{root}/npm/node_modules/.bin/guardproof"));
    // pipx installs with pip.
    machine.sh(&format!("{tools}/pip install --quiet --no-index --prefix \"$PWD/pip\" dist/*.whl; pip/bin/guardproof --version"));
}

#[test]
fn cargo_install_from_a_git_url_runs_the_main_job() {
    // The same URL and dates each time, so that cargo's caches do not grow with each run.
    let (machine, origin) = (Machine::new(), concat!(env!("CARGO_TARGET_TMPDIR"), "/origin"));
    machine.sh(&format!(
        "rm -rf {origin}; mkdir -p {origin}; cd {}; cp -R Cargo.* LICENSE* crates examples {origin}
        cd {origin}; export GIT_AUTHOR_DATE=2020-01-01T00:00Z GIT_COMMITTER_DATE=2020-01-01T00:00Z
        git init -qb main; git add -A; git commit -qm Start",
        in_repository("").display()
    ));

    // What was compiled for the tests serves again. With a target folder of its
    // own, the binary that the other tests are running stays as it is.
    let built = Path::new(BINARY).ancestors().nth(2).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "install",
        "guardproof",
        "--debug",
        "--locked",
        "--git",
        &format!("file://{origin}"),
    ]);
    cargo.args(["--root", "usr", "--target-dir", "target"]).env("CARGO_BUILD_BUILD_DIR", built);
    // Cargo sets these for a test, and a build script that sees them change runs again.
    for (name, _) in std::env::vars() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"].iter().any(|it| name.starts_with(it)) {
            cargo.env_remove(name);
        }
    }
    Ran::from(cargo.current_dir(machine.root()).output().unwrap()).exits(0);
    finds_a_leak(&machine.path("usr/bin/guardproof").display().to_string());
}
