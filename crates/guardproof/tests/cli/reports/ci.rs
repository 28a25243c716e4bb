//! The GitHub Action and the Kubernetes Jobs: linted, and their scripts run here.

use serde_json::Value;

use super::{BINARY, failing, passing};
use crate::support::{Machine, Ran, in_repository};

fn with_ci_files() -> Machine {
    let machine = Machine::new();
    machine
        .copy_in("action.yml", "action.yml")
        .copy_in(".github/workflows/ci.yml", "ours.yml")
        .copy_in(".github/workflows/release.yml", "release.yml")
        .copy_in("examples/ci/github-workflow.yml", "workflow.yml");
    for job in ["shards", "merge"] {
        machine.copy_in(&format!("examples/ci/kubernetes-{job}.yaml"), &format!("{job}.yaml"));
    }
    machine.sh(&format!("ln -s {BINARY} bin/"));
    for (name, probe) in [("a", passing("a")), ("b c", failing("b", "severity = 'warn'"))] {
        machine.file(&format!("suites/{name}/guardproof.toml"), format!("version = 1\n{probe}"));
    }
    machine
}

fn yaml(machine: &Machine, file: &str) -> Value {
    let program = format!("import json, yaml; print(json.dumps(yaml.safe_load(open('{file}'))))");
    machine.tool("python", &["-c", &program]).exits(0).report.clone()
}

#[test]
fn the_action_the_workflow_and_the_jobs_pass_their_linters() {
    let machine = with_ci_files();
    machine
        .tool("check-jsonschema", &["--builtin-schema", "github-actions", "action.yml"])
        .exits(0);
    machine
        .tool(
            "check-jsonschema",
            &["--builtin-schema", "github-workflows", "workflow.yml", "ours.yml", "release.yml"],
        )
        .exits(0);
    machine
        .tool("kubernetes-validate", &["--strict", "shards.yaml", "merge.yaml"])
        .exits(0)
        .prints("passed");
}

#[test]
fn the_actions_step_runs_shards_and_merges_them() {
    let machine = with_ci_files();
    let action = yaml(&machine, "action.yml");
    let step = |given: &[(&str, &str)]| {
        let (step, mut bash) = (&action["runs"]["steps"][1], machine.command("bash"));
        for (variable, expression) in step["env"].as_object().unwrap() {
            let input = expression
                .as_str()
                .unwrap()
                .trim_start_matches("${{ inputs.")
                .trim_end_matches(" }}");
            let value = given.iter().find(|(name, _)| *name == input).map(|(_, value)| *value);
            bash.env(variable, value.or(action["inputs"][input]["default"].as_str()).unwrap());
        }
        bash.envs([
            ("GITHUB_RUN_ID", "7"),
            ("GITHUB_OUTPUT", "output"),
            ("GITHUB_STEP_SUMMARY", "summary"),
        ]);
        bash.env("GITHUB_ACTION_PATH", in_repository(""))
            .args(["-c", step["run"].as_str().unwrap()]);
        Ran::from(bash.output().unwrap())
    };
    let merge = [("command", "merge"), ("paths", "guardproof-reports/shard-*.json")];
    step(&[("paths", "suites/a\nsuites/b c\n"), ("shard", "1/3")]).exits(0);
    step(&[("paths", "suites/*"), ("shard", "2/3")]).exits(0);
    step(&merge).exits(3);
    step(&[("paths", "suites/*"), ("shard", "3/3")]).exits(0).prints("The merge decides");
    step(&merge).exits(0);
    assert!(machine.read("summary").contains("0 fail, 0 open, 1 warn, 1 pass"));
    step(&[("paths", "suites/*"), ("args", "--strict --only *")]).exits(1);
    assert!(machine.read("output").ends_with("exit-code=1\n"));
}

#[test]
fn the_jobs_commands_run_shards_and_merge_them() {
    let machine = with_ci_files();
    let [shards, merge] =
        ["shards.yaml", "merge.yaml"].map(|file| yaml(&machine, file)["spec"].take());
    let pod = |job: &Value, index: u64| {
        let container = &job["template"]["spec"]["containers"][0];
        let words: Vec<_> =
            container["command"].as_array().unwrap().iter().flat_map(Value::as_str).collect();
        let mut command = machine.command(words[0]);
        for variable in container["env"].as_array().into_iter().flatten() {
            command.env(
                variable["name"].as_str().unwrap(),
                variable["value"].as_str().unwrap_or("uid"),
            );
        }
        Ran::from(
            command
                .args(&words[1..])
                .env("JOB_COMPLETION_INDEX", index.to_string())
                .output()
                .unwrap(),
        )
    };
    for index in 0..shards["completions"].as_u64().unwrap() {
        pod(&shards, index).exits(0);
    }
    pod(&merge, 0).exits(0).prints("1 warn, 1 pass");
    pod(&shards, 0).exits(0);
    pod(&merge, 0).exits(3).prints("shard 2/3 is missing");
}

#[test]
fn the_action_takes_a_release_by_its_checksum_and_installs_the_projects_hosts() {
    let mut machine = Machine::new();
    let version = env!("CARGO_PKG_VERSION");
    machine
        .file("release/bin/guardproof", "#!/bin/sh\necho released")
        .file("shop/.codex/config.toml", "");
    let sum = machine.sh(&format!(
        "mkdir v{version}; file=v{version}/guardproof-{version}-$(uname -m)-linux.tar.gz; tar -czf $file release; sha256sum $file | cut -c-64"
    ));
    // With no real one on PATH after them.
    for name in ["npm", "sudo"] {
        machine
            .file(&format!("bin/{name}"), format!("#!/bin/sh\necho {name} \"$@\" >> @ROOT@/asked"));
    }
    machine.sh("for it in bash cut curl grep gzip mkdir openssl tar tr uname; do ln -s $(command -v $it) bin/; done");
    let (root, bin) = (machine.root().to_owned(), machine.path("bin"));
    machine
        .set("PATH", bin)
        .set("RUNNER_TEMP", root.join("temp"))
        .set("INPUT_RELEASES", format!("file://{}", root.display()));
    let step = |sum: &str, runner| {
        let mut script = machine.command(in_repository("scripts/action-setup"));
        script.envs([
            ("INPUT_COMMAND", "audit"),
            ("INPUT_PATHS", "shop"),
            ("INPUT_VERSION", version),
            ("INPUT_SHA256", sum),
        ]);
        script.envs([
            ("INPUT_HOSTS", "auto"),
            ("GITHUB_PATH", "path"),
            ("RUNNER_OS", "Linux"),
            ("RUNNER_ENVIRONMENT", runner),
        ]);
        Ran::from(script.output().unwrap())
    };
    step("0123", "self-hosted").exits(2).prints("has the checksum");
    assert!(!machine.path("temp/guardproof/bin").exists());
    step(sum.trim(), "self-hosted").exits(0);
    assert!(
        machine.path("temp/guardproof/bin/guardproof").exists()
            && machine.read("path").contains("temp/guardproof/bin\n")
    );
    assert!(machine.read("asked").ends_with("temp/guardproof @openai/codex\n"));
    step(sum.trim(), "github-hosted").exits(0);
    assert!(
        machine
            .read("asked")
            .contains("sudo sysctl -e -w kernel.apparmor_restrict_unprivileged_userns=0")
    );
}
