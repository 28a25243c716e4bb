//! What a run of guardproof printed, and assertions on it.

use std::fmt;
use std::process::Output;

use serde_json::Value;

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Standard output as JSON, or null.
    pub report: Value,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code(),
            report: serde_json::from_slice(&output.stdout).unwrap_or_default(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    pub fn results(&self) -> &[Value] {
        self.report["results"].as_array().map_or(&[], Vec::as_slice)
    }

    /// The results whose id holds `part` as whole segments, such as `secret` or `secret/shell`.
    /// That of visibility is among them only if `part` names it.
    #[track_caller]
    pub fn all(&self, part: &str) -> Vec<&Value> {
        let is_meant =
            |result: &&Value| result["kind"] != "visibility" || part.ends_with("visibility");
        let holds =
            |result: &&Value| format!("/{}/", text(&result["id"])).contains(&format!("/{part}/"));
        let found: Vec<_> = self.results().iter().filter(is_meant).filter(holds).collect();
        assert!(!found.is_empty(), "no result is `{part}`\n{self}");
        found
    }

    #[track_caller]
    pub fn one(&self, part: &str) -> &Value {
        let found = self.all(part);
        assert_eq!(found.len(), 1, "several results are `{part}`\n{self}");
        found[0]
    }

    /// Each word of `wanted` is the status, verdict, guard or outcome of every result that is `part`.
    #[track_caller]
    pub fn is(&self, part: &str, wanted: &str) -> &Self {
        for result in self.all(part) {
            let has = |word| {
                ["status", "verdict", "blocked_by", "outcome"].iter().any(|key| result[key] == word)
            };
            assert!(wanted.split(' ').all(has), "{} is not {wanted}\n{self}", result["id"]);
        }
        self
    }

    /// Each of `parts` has results, and each of those is open.
    #[track_caller]
    pub fn leaves_open(&self, parts: &[String]) -> &Self {
        let settled =
            parts.iter().flat_map(|part| self.all(part)).filter(|it| it["status"] != "open");
        let settled: Vec<_> = settled
            .map(|it| ["id", "status", "reason"].map(|key| text(&it[key])).join(" | "))
            .collect();
        assert!(settled.is_empty(), "these are not open:\n{}", settled.join("\n"));
        self
    }

    /// The reason or remedy of every result that is `part` holds `words`.
    #[track_caller]
    pub fn says(&self, part: &str, words: &str) -> &Self {
        for result in self.all(part) {
            let said = ["reason", "remedy"].iter().any(|key| text(&result[key]).contains(words));
            assert!(said, "{} does not say `{words}`\n{self}", result["id"]);
        }
        self
    }

    /// Standard output or standard error holds `words`.
    #[track_caller]
    pub fn prints(&self, words: &str) -> &Self {
        let printed = self.stdout.contains(words) || self.stderr.contains(words);
        assert!(printed, "`{words}` was not printed\n{self}\n{}", self.report["targets"]);
        self
    }

    #[track_caller]
    pub fn skips(&self, id_end: &str) -> &Self {
        let mut skipped = self.report["skipped"].as_array().into_iter().flatten();
        let found = skipped.any(|skipped| text(&skipped["id"]).ends_with(id_end));
        assert!(found, "`{id_end}` was not skipped\n{self}");
        self
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for result in self.results() {
            let fields = ["id", "status", "verdict", "blocked_by", "outcome", "reason", "remedy"];
            writeln!(out, "{}", fields.map(|key| text(&result[key])).join(" | "))?;
        }
        let stdout = if self.results().is_empty() { self.stdout.as_str() } else { "" };
        write!(out, "{stdout}{}", self.stderr)
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
