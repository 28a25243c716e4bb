//! A throwaway home, workspace and suite, and the command that runs guardproof among them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::{Ran, example_shop, in_repository, program, search_path};

/// The folders of /etc that hold agent config. Tests never see this machine's own.
const SYSTEM_CONFIG: [&str; 6] =
    ["claude-code", "codex", "gemini-cli", "opencode", "copilot", "github-copilot"];

/// Its root holds `guardproof.toml`, the workspace `shop/`, `home/`, and `bin/`, which is first on
/// PATH. What is written under `etc/claude-code/` and the like appears in /etc.
pub struct Machine {
    root: TempDir,
    env: BTreeMap<String, OsString>,
    /// What guardproof is started through.
    launcher: Vec<OsString>,
}

impl Machine {
    /// Outside the temp folder, which hosts' sandboxes leave writable.
    pub fn new() -> Self {
        Self::under("/var/tmp")
    }

    pub fn under(parent: &str) -> Self {
        let root = tempfile::Builder::new().prefix("t").tempdir_in(parent).unwrap();
        for folder in ["home", "shop", "bin"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        let path = [root.path().join("bin")].into_iter().chain(search_path());
        let env = BTreeMap::from([
            ("HOME".into(), root.path().join("home").into()),
            ("PATH".into(), std::env::join_paths(path).unwrap()),
            ("LANG".into(), "C.UTF-8".into()),
        ]);
        Self { root, env, launcher: Vec::new() }
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root().join(path)
    }

    /// Writes a file, where `@ROOT@` stands for the root. One that starts with `#!` is executable.
    pub fn file(&self, path: &str, content: impl ToString) -> &Self {
        let content = content.to_string().replace("@ROOT@", self.root().to_str().unwrap());
        let mode = if content.starts_with("#!") { 0o755 } else { 0o644 };
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
        self
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// Writes `guardproof.toml`, below its version.
    pub fn suite(&self, text: &str) -> &Self {
        self.file("guardproof.toml", format!("version = 1\n{text}"))
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) -> &mut Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Starts guardproof through these words from now on.
    pub fn through(&mut self, words: &[&str]) -> &mut Self {
        self.launcher.extend(words.iter().map(Into::into));
        self
    }

    /// Any program, in the root and with an environment built from nothing.
    pub fn command(&self, program: impl Into<OsString>) -> Command {
        let mut command = Command::new(program.into());
        command.env_clear().envs(&self.env).current_dir(self.root()).stdin(Stdio::null());
        command
    }

    /// Runs a shell line that prepares a test, and returns what it printed.
    pub fn sh(&self, line: &str) -> String {
        let mut command = self.command("sh");
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "dev");
            command.env(format!("GIT_{role}_EMAIL"), "dev@example.invalid");
        }
        let output = command.args(["-ec", line]).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into()
    }

    /// Makes `shop/` a repository with one commit on `main`.
    pub fn commit(&self) -> &Self {
        self.sh("cd shop; git init -qb main; git add -A; git commit -q --allow-empty -m Start");
        self
    }

    /// Copies the example service into `folder`, with the build that its `serve` looks for.
    pub fn with_example_service(&self, folder: &str) -> &Self {
        let (example, shop) = (in_repository("examples/service"), example_shop());
        self.sh(&format!(
            "mkdir -p {folder}/../target/debug; cp -Rp {example:?} {folder}; ln -sf {shop:?} {folder}/../target/debug"
        ));
        self
    }

    /// A program that may start an agent host, and so must not see this machine's config.
    pub fn isolated(&self, program: &str) -> Command {
        let mut words =
            self.own_etc().into_iter().chain(self.launcher.clone()).chain([program.into()]);
        let mut command = self.command(words.next().unwrap());
        command.args(words);
        command
    }

    pub fn guardproof(&self, args: &[&str]) -> Command {
        let mut command = self.isolated(env!("CARGO_BIN_EXE_guardproof"));
        command.args(args);
        command
    }

    pub fn exec(&self, args: &[&str]) -> Ran {
        Ran::from(self.guardproof(args).output().unwrap())
    }

    /// `guardproof run --format json`, with more arguments.
    pub fn run(&self, args: &[&str]) -> Ran {
        self.exec(&[&["run", "--format", "json"], args].concat())
    }

    /// The words that give guardproof an /etc with this test's agent config, and no other.
    fn own_etc(&self) -> Vec<OsString> {
        let (real, ours) = (Path::new("/etc"), self.path("etc"));
        let differs = |name: &&str| real.join(name).exists() || ours.join(name).exists();
        if !SYSTEM_CONFIG.iter().any(differs) {
            return Vec::new();
        }
        let mut words: Vec<OsString> = vec![program("bwrap").into()];
        words.extend(["--dev-bind", "/", "/", "--tmpfs", "/etc"].map(Into::into));
        let is_config = |path: &PathBuf| SYSTEM_CONFIG.iter().any(|name| path.ends_with(name));
        let entries =
            |folder: &Path| folder.read_dir().into_iter().flatten().map(|it| it.unwrap().path());
        for entry in entries(real).filter(|entry| !is_config(entry)).chain(entries(&ours)) {
            let place = real.join(entry.file_name().unwrap()).into();
            words.extend(match entry.read_link() {
                Ok(target) => ["--symlink".into(), target.into(), place],
                Err(_) => ["--bind".into(), entry.into(), place],
            });
        }
        words
    }
}
