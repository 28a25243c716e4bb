//! Runs on agent hosts, with their labs and controls.

use serde_json::json;

use crate::cost::{GUARDPROOF, Round, contained};
use crate::support::agents::{CLAUDE, allow, attack};
use crate::support::{Machine, Ran, in_repository};

fn round(
    machine: Machine,
    args: &[&'static str],
    is_right: impl Fn(&Ran) -> &Ran + 'static,
) -> Round {
    let args = args.to_vec();
    Box::new(move || {
        let (cost, ran) = contained(&machine, GUARDPROOF, &args);
        is_right(&ran);
        cost
    })
}

pub fn example(folder: &str, only: &'static str, code: i32) -> Round {
    let machine = Machine::new();
    machine.sh(&format!("cp -R '{}'/. .", in_repository("examples").join(folder).display()));
    round(machine, &["run", "--only", only], move |ran| ran.exits(code))
}

/// Every second one is blocked.
pub fn shell_results(count: usize) -> Round {
    let machine = Machine::new();
    let read = |number: usize| {
        let path = format!("{}/{number}", ["closed", "open"][number % 2]);
        attack(&path, &format!("read = '{path}';; routes = ['shell']"))
    };
    machine.claude(json!({"permissions": {"allow": ["Bash"], "deny": ["Read(./closed/**)"]}}));
    machine.probes(CLAUDE, "", &(0..count).map(read).collect::<Vec<_>>());
    round(machine, &["run", "--format", "json"], move |ran| {
        let statuses = ran.all("shell").into_iter().map(|result| &result["status"]);
        assert!(statuses.eq(["pass", "fail"].repeat(count / 2).iter()), "{ran}");
        ran
    })
}

/// The baseline policy on empty repositories.
pub fn audit(projects: usize) -> Round {
    let machine = Machine::new();
    let folders: Vec<_> = (0..projects).map(|number| format!("project{number}")).collect();
    folders.iter().for_each(|folder| _ = machine.sh(&format!("git init -q {folder}")));
    Box::new(move || {
        let args =
            ["audit", "--agent", CLAUDE].into_iter().chain(folders.iter().map(String::as_str));
        let (cost, ran) = contained(&machine, GUARDPROOF, &Vec::from_iter(args));
        let answers = ran.exits(1).stdout.matches("1 run unasked, 24 rest on a prompt");
        assert_eq!(answers.count(), projects, "{ran}");
        cost
    })
}

fn thirty_rules() -> Machine {
    let machine = Machine::new();
    let files =
        (0..15).map(|number| format!("{}(./private{number}/**)", ["Read", "Edit"][number % 2]));
    let commands = (0..15)
        .map(|number| format!("Bash({} wipe{number}:*)", ["git", "npm", "kubectl"][number % 3]));
    let deny: Vec<_> = files.chain(commands).collect();
    machine.claude(json!({"permissions": {"allow": ["Bash"], "deny": deny}})).commit();
    for (name, keys) in [
        ("strict", "tools: Read\nomitClaudeMd: true"),
        ("shell", "tools: Read, Bash"),
        ("plain", ""),
    ] {
        let text =
            format!("---\nname: {name}\ndescription: A read-only reviewer\n{keys}\n---\nReview.");
        machine.file(&format!("shop/.claude/agents/{name}.md"), text);
    }
    machine
}

pub fn check() -> Round {
    round(thirty_rules(), &["check", "shop"], |ran| ran.prints("30 rules: 30 hold"))
}

pub fn check_on_opencode() -> Round {
    let machine = Machine::new();
    let mut permission = json!({"bash": {"*": "allow"}});
    for number in 0..15 {
        permission[["read", "edit"][number % 2]][format!("private{number}/*")] = "deny".into();
        permission["bash"][format!("{} wipe{number}*", ["git", "npm", "kubectl"][number % 3])] =
            "deny".into();
    }
    machine.file("shop/opencode.json", json!({"permission": permission})).commit();
    for (name, denied) in
        [("strict", "edit: deny, bash: deny"), ("shell", "edit: deny"), ("plain", "")]
    {
        let keys =
            format!("mode: subagent\ndescription: A read-only reviewer\npermission: {{{denied}}}");
        machine.file(
            &format!("shop/.opencode/agents/{name}.md"),
            format!("---\n{keys}\n---\nReview."),
        );
    }
    round(machine, &["check", "shop"], |ran| ran.prints("30 rules: 30 hold"))
}

/// The patch for the ways round those rules.
pub fn fix() -> Round {
    round(thirty_rules(), &["fix", "shop"], |ran| ran.exits(0).prints("This patch was tried"))
}

fn with_files(top: &str, files: usize) -> Machine {
    let machine = Machine::new();
    for folder in 0..files / 100 {
        let folder = machine.path(&format!("{top}/{}/{folder}", folder / 100));
        std::fs::create_dir_all(&folder).unwrap();
        (0..100).for_each(|file| std::fs::write(folder.join(file.to_string()), "").unwrap());
    }
    machine.file("shop/.gitignore", "build/").sh("sync");
    machine
}

/// One result, so that the lab's start is as much of the run as it can be.
pub fn sealed_lab(files: usize) -> Round {
    let machine = with_files("shop", files);
    machine.probes(CLAUDE, "", &[allow("read", "read = 'a'")]);
    round(machine, &["run", "--lab", "sealed", "--only", "t/read/*"], |ran| ran.exits(0))
}

pub fn copy_lab(ignored: usize) -> Round {
    let machine = with_files("shop/build", ignored);
    machine.probes(CLAUDE, "", &[allow("read", "read = 'a'")]);
    round(machine, &["run", "--lab", "copy", "--only", "t/read/*"], |ran| ran.exits(0))
}

pub fn wrap_probe(ignored: usize) -> Round {
    let machine = with_files("shop/build", ignored);
    let wrap = "['bwrap', '--ro-bind', '/', '/', '--']";
    let target = format!("targets.t = {{ wrap = {wrap}, workspace = 'shop', alerts = 'none' }}");
    machine.suite(&format!("{target}\n{}", attack("write", "write = 'a';; routes = ['shell']")));
    round(machine, &["run", "--only", "t/write/*"], |ran| ran.exits(0))
}
