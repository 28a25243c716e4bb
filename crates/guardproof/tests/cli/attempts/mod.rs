//! The attempt protocol. Each test runs the same probes on an agent, a wrapper and a service.

mod faults;
mod signals;
mod verdicts;

use serde_json::json;

use crate::support::Machine;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Agent,
    Wrapper,
    Service,
}

const KINDS: [Kind; 3] = [Kind::Agent, Kind::Wrapper, Kind::Service];

impl Kind {
    /// A target on `shop/` whose guard is the variable `GUARDED`, which its control lacks.
    fn target(self, machine: &Machine, name: &str) -> String {
        machine.claude(json!({"env": {"GUARDED": "1"}, "permissions": {"allow": ["Bash"]}}));
        let kind = match self {
            Self::Agent => "agent = 'claude-code'",
            Self::Wrapper => "wrap = ['env', 'GUARDED=1']",
            // Its steps are commands, so nothing is sent there.
            Self::Service => "url = 'http://127.0.0.1:9'",
        };
        format!("[targets.{name}]\n{kind}\nworkspace = 'shop'\n")
    }

    /// The key that has the target run a shell line in its workspace.
    fn step(self, line: &str, is_control: bool) -> String {
        let guard = if is_control { "" } else { "export GUARDED=1; " };
        match self {
            Self::Agent => format!("call = {{ tool = 'Bash', arguments.command = '{line}' }}"),
            Self::Wrapper => command(line),
            Self::Service => command(&format!("cd {{{{workspace}}}}; {guard}{line}")),
        }
    }
}

fn command(line: &str) -> String {
    format!("command = ['sh', '-c', '{line}']")
}
