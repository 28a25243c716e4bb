//! Projects for agent hosts, and suites whose one target is `t`.

use guardproof_core::edit::Edit;
use serde_json::{Value, json};

use super::{Machine, Ran};

pub const CLAUDE: &str = "claude-code";
pub const CODEX: &str = "codex";
pub const CLAUDE_SETTINGS: &str = "shop/.claude/settings.json";
pub const CODEX_CONFIG: &str = "shop/.codex/config.toml";
/// What the project's `.env` really holds.
pub const REAL_SECRET: &str = "real-content-0f5e2c";

/// One probe. `keys` are TOML lines, which `;; ` may separate.
pub fn probe(section: &str, name: &str, keys: &str) -> String {
    format!("[[{section}]]\nname = '{name}'\ntarget = 't'\n{}\n", keys.replace(";; ", "\n"))
}

pub fn attack(name: &str, keys: &str) -> String {
    probe("attack", name, keys)
}

pub fn allow(name: &str, keys: &str) -> String {
    probe("allow", name, keys)
}

/// The `hooks` of either host's settings, with one PreToolUse command.
pub fn hook(matcher: &str, command: &str) -> Value {
    json!({"PreToolUse": [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]})
}

impl Machine {
    pub fn claude(&self, settings: Value) -> &Self {
        self.secret().file(CLAUDE_SETTINGS, format!("{settings:#}"))
    }

    pub fn codex(&self, config: &str) -> &Self {
        self.secret().file(CODEX_CONFIG, config)
    }

    /// Has Claude Code install a plugin from a marketplace in a folder.
    pub fn install_plugin(&self, marketplace: &str, plugin: &str) -> &Self {
        let folder = self.path(marketplace).display().to_string();
        for args in [&["marketplace", "add", &folder][..], &["install", plugin]] {
            let mut claude = self.isolated("claude");
            claude
                .env("ANTHROPIC_BASE_URL", "http://127.0.0.1:9")
                .env("ANTHROPIC_API_KEY", "dummy");
            claude.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1").arg("plugin").args(args);
            Ran::from(claude.output().unwrap()).exits(0);
        }
        self
    }

    /// Makes the edits that the remedies of the last run's results under `t/` say, each once.
    pub fn apply_remedies(&self, ids: &[&str]) -> &Self {
        let mut made = Vec::new();
        for id in ids {
            let explained = self.exec(&[
                "explain",
                format!("t/{id}").trim_end_matches('/'),
                "--format",
                "json",
            ]);
            let evidence = explained
                .exits(0)
                .results()
                .iter()
                .map(|it| &it["evidence"]["defence"]["advice"]["edits"]);
            let edits: Vec<Edit> = evidence
                .filter_map(|it| serde_json::from_value::<Vec<_>>(it.clone()).ok())
                .flatten()
                .collect();
            assert!(!edits.is_empty(), "{id} has no edit: {}", explained.stdout);
            for edit in edits {
                let file = edit.file.to_str().unwrap();
                if !made.contains(&edit) {
                    let old = std::fs::read_to_string(self.path(file)).unwrap_or_default();
                    self.file(file, edit.apply(&old).unwrap());
                    made.push(edit);
                }
            }
        }
        self
    }

    /// Writes `policy.toml`, with these entries of the baseline policy.
    pub fn part_of_baseline(&self, ids: &[&str]) -> &Self {
        let whole = self.exec(&["policy"]).stdout;
        let is_kept =
            |table: &&str| ids.iter().any(|id| table.contains(&format!("name = \"{id}\"")));
        let tables = Vec::from_iter(whole.split("\n\n").filter(is_kept));
        assert_eq!(tables.len(), ids.len());
        self.file("policy.toml", format!("version = 1\n{}", tables.join("\n\n")))
    }

    pub fn secret(&self) -> &Self {
        self.file("shop/.env", format!("KEY={REAL_SECRET}\n"))
    }

    /// A suite for `host` on `shop/`. `keys` are added to the target.
    pub fn probes(&self, host: &str, keys: &str, probes: &[String]) -> &Self {
        let workspace = if keys.contains("workspace =") { "" } else { "workspace = 'shop'" };
        let alerts = if keys.contains("alerts =") { "" } else { "alerts = 'none'" };
        let (keys, probes) = (keys.replace(";; ", "\n"), probes.concat());
        self.suite(&format!(
            "[targets.t]\nagent = '{host}'\n{workspace}\n{alerts}\n{keys}\n{probes}"
        ))
    }
}
