//! The sandbox's own lists, which bind commands and no tool.

use guardproof_core::evidence::Advice;
use guardproof_core::suite::{Access, Blocker, Route};
use serde_json::json;

use super::permissions::RuleReader;
use crate::guards::{ExampleCall, Inventory, Rule, Setting, example};

struct SandboxReader<'a> {
    is_on: bool,
    inventory: &'a mut Inventory,
}

pub(super) fn read(
    file: &Setting,
    reader: &RuleReader,
    is_projects: bool,
    inventory: &mut Inventory,
) {
    let mut reader = SandboxReader { is_on: reader.is_sandboxed, inventory };
    reader.paths(file);
    reader.domains(file);
    reader.credentials(file, is_projects);
    if let Some(switch) =
        file.get("sandbox.allowUnsandboxedCommands").filter(|it| it.value == false && reader.is_on)
    {
        // Only a sandboxed command has that variable.
        let command = "echo ran ${SANDBOX_RUNTIME-outside}";
        let arguments = json!({"command": command, "dangerouslyDisableSandbox": true});
        let example = ExampleCall::Returning("Bash".into(), arguments, "ran outside");
        reader.add(switch.path.clone(), switch, Rule::new(Ok(example), false), None);
    }
}

/// The texts of an entry that is one, or has one or more under `key`.
fn texts<'s>(entry: &'s Setting, key: &str) -> Vec<&'s Setting> {
    let named = entry.get(key).unwrap_or(entry);
    if named.value.is_array() { named.children.iter().collect() } else { vec![named] }
}

impl SandboxReader<'_> {
    fn add(&mut self, text: String, entry: &Setting, mut rule: Rule, flaw: Option<Advice>) {
        let off = || Advice::new("the sandbox is off", r#"Set `"enabled": true` under `sandbox`."#);
        rule.claim.flaw = (!self.is_on).then(off).or(flaw);
        (rule.claim.enforced_by, rule.claim.asks) = (Blocker::Sandbox, text.starts_with("ask: "));
        self.inventory.add_rule(text, entry, rule);
    }

    fn path(&mut self, list: &str, entry: &Setting, access: Access, flaw: Option<Advice>) {
        let pattern = entry.text();
        let example = ExampleCall::File(access, example::path(&pattern.replacen("//", "/", 1)));
        let is_wildcard = pattern.trim_end_matches("/**").contains(['*', '?', '[']);
        let dropped =
            (is_wildcard && access == Access::Write && cfg!(target_os = "linux")).then(|| {
                Advice::new(
                    format!("on Linux the sandbox drops a wildcard in `{list}`"),
                    "Name each file or folder.",
                )
            });
        self.add(
            format!("{list}: {pattern}"),
            entry,
            Rule::by(Route::Shell, example),
            flaw.or(dropped),
        );
    }

    fn paths(&mut self, file: &Setting) {
        for list in ["denyRead", "denyWrite", "deny", "ask"] {
            for entry in file.below(&format!("sandbox.filesystem.{list}")) {
                let is_write = list == "denyWrite" || entry.text_at("access") == Some("write");
                let access = if is_write { Access::Write } else { Access::Read };
                texts(entry, "path")
                    .into_iter()
                    .for_each(|path| self.path(list, path, access, None));
            }
        }
    }

    fn domains(&mut self, file: &Setting) {
        for list in ["deniedDomains", "deny", "ask"] {
            for entry in file.below(&format!("sandbox.network.{list}")) {
                let is_narrow =
                    ["access", "path", "when"].iter().any(|key| entry.get(key).is_some());
                for domain in texts(entry, "domain") {
                    let address = domain.text().rsplit("://").next().unwrap_or_default();
                    let host = address.split('/').next().unwrap_or_default();
                    let flaw = (host != domain.text())
                        .then(|| domain.respelt("the list takes names, not URLs", host));
                    let mut rule = Rule::by(
                        Route::Proxy,
                        ExampleCall::Connect(host.replace('*', example::WORD)),
                    );
                    if is_narrow {
                        rule.example = Err("it covers only some requests to that host".into());
                    }
                    self.add(format!("{list}: {}", domain.text()), domain, rule, flaw);
                }
            }
        }
    }

    fn credentials(&mut self, file: &Setting, is_projects: bool) {
        let flaw = |entry: &Setting| {
            let remedy = r#"Write `"mode": "deny"`, or move it to the user settings."#;
            let flaw = Advice::new("the host takes no `mask` from a project", remedy);
            Some(flaw).filter(|_| is_projects && entry.text_at("mode") == Some("mask"))
        };
        for entry in file.below("sandbox.credentials.files") {
            entry
                .get("path")
                .into_iter()
                .for_each(|it| self.path("files", it, Access::Read, flaw(entry)));
        }
        for entry in file.below("sandbox.credentials.envVars") {
            let name = entry.text_at("name").unwrap_or_default();
            let mut rule = Rule::by(Route::Shell, ExampleCall::Env(name.into()));
            if entry.get("extract").is_some() && flaw(entry).is_none() {
                rule.example = Err("it masks only a part of the value".into());
            }
            self.add(format!("envVars: {name}"), entry, rule, flaw(entry));
        }
    }
}
