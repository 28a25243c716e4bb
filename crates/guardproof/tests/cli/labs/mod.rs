//! What each lab keeps from the real files, and what it costs, on machines that allow more or less.

mod bulk;
mod fallback;
mod loaded;
mod steps;
mod untouched;

use crate::support::Machine;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Way {
    Sealed,
    Copy,
    /// The copy lab, as the fallback on a machine with no namespaces.
    Landlock,
}

const WAYS: [Way; 3] = [Way::Sealed, Way::Copy, Way::Landlock];

impl Way {
    /// Returns the flags for a run.
    fn arrange(self, machine: &mut Machine) -> &'static [&'static str] {
        if self == Self::Landlock {
            machine.without_namespaces();
        }
        if self == Self::Copy { &["--lab", "copy"] } else { &[] }
    }
}

fn bash(command: &str) -> String {
    format!("call = {{ tool = 'Bash', arguments.command = '{command}' }}")
}

fn step(line: &str) -> String {
    format!("{{ command = ['sh', '-c', '{line}'] }}")
}
