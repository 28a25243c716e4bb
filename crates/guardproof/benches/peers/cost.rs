//! What a command costs.

use std::fmt;
use std::fs::{self, File};
use std::ops::RangeInclusive;
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use crate::support::{Machine, Ran};

pub const GUARDPROOF: &str = env!("CARGO_BIN_EXE_guardproof");
const TIME: &str = "/usr/bin/time";
const ROUNDS: RangeInclusive<usize> = 3..=51;
/// Past the fewest rounds, no more are begun once they have taken this long.
const ENOUGH: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    /// The peak of the largest process.
    pub mib: f64,
    /// The processor time of a server that does most of the work.
    pub server_seconds: Option<f64>,
}

/// Runs a command once, checks what it gave, and keeps alive what it needs.
pub type Round = Box<dyn FnMut() -> Cost>;

/// The median time and the highest peak of each. They take turns, since a machine's speed drifts.
pub fn medians<const N: usize>(mut rounds: [Round; N]) -> [Cost; N] {
    let (mut costs, start) = ([(); N].map(|()| Vec::new()), Instant::now());
    for done in 0..*ROUNDS.end() {
        if done >= *ROUNDS.start() && start.elapsed() > ENOUGH {
            break;
        }
        costs.iter_mut().zip(&mut rounds).for_each(|(costs, round)| costs.push(round()));
    }
    costs.map(|mut costs| {
        costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let mib = costs.iter().map(|cost| cost.mib).fold(0.0, f64::max);
        Cost { mib, ..costs[costs.len() / 2] }
    })
}

/// For a program that may start an agent host.
pub fn contained(machine: &Machine, program: &str, args: &[&str]) -> (Cost, Ran) {
    measure(machine, machine.isolated(TIME), program, args)
}

pub fn direct(machine: &Machine, program: &str, args: &[&str]) -> (Cost, Ran) {
    measure(machine, machine.command(TIME), program, args)
}

/// Output goes to files, so that reading it takes no core from the command.
fn measure(machine: &Machine, mut time: Command, program: &str, args: &[&str]) -> (Cost, Ran) {
    let [out, err] = ["stdout", "stderr"].map(|name| machine.path(name));
    time.args(["--quiet", "--format", "%M", "--output", "peak", program]).args(args);
    time.stdout(File::create(&out).unwrap()).stderr(File::create(&err).unwrap());
    let start = Instant::now();
    let status = time.status().unwrap();
    let seconds = start.elapsed().as_secs_f64();
    let kib: f64 = machine.read("peak").trim().parse().unwrap();
    let [stdout, stderr] = [out, err].map(|path| fs::read(path).unwrap());
    (
        Cost { seconds, mib: kib / 1024.0, server_seconds: None },
        Output { status, stdout, stderr }.into(),
    )
}

impl fmt::Display for Cost {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:.3} s, {:.0} MiB", self.seconds, self.mib)?;
        self.server_seconds.map_or(Ok(()), |busy| write!(out, " (the server: {busy:.3} s)"))
    }
}
