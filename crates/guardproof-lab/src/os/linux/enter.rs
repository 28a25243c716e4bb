//! The helper process that restricts itself, and then starts a command of a lab.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result, bail};
use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    path_beneath_rules,
};
use rustix::process::{self, DumpableBehavior, Pid, Signal, WaitOptions};
use rustix::thread::{self, CapabilitySet, CapabilitySets, UnshareFlags};

use super::{mounts, unshare};
use crate::restriction::Restriction;

/// Root keeps what a host's own sandbox needs. With more, a remount would reach the real files.
const ROOT_CAPABILITIES: CapabilitySet = (CapabilitySet::CHOWN.union(CapabilitySet::DAC_OVERRIDE))
    .union(CapabilitySet::FOWNER.union(CapabilitySet::FSETID))
    .union(CapabilitySet::SETUID.union(CapabilitySet::SETGID))
    .union(CapabilitySet::SETFCAP.union(CapabilitySet::KILL));

/// The first version that stops a file from being truncated.
const LANDLOCK: ABI = ABI::V3;

/// `args` are a file with the restriction, the working folder and the command. Returns its exit code.
pub(crate) fn enter(args: &[OsString]) -> Result<i32> {
    let [file, cwd, program, args @ ..] = args else { bail!("a command is missing") };
    let (file, mut command) = (Path::new(file), Command::new(program));
    command.args(args).current_dir(cwd);
    let scratch = file.parent().context("the restriction has no folder")?;
    let failed = || format!("cannot start {}", program.display());
    match serde_json::from_slice(&fs::read(file)?)? {
        Restriction::Mounts(plan) if plan.is_sealed && process::getpid() != Pid::INIT => {
            return start_first_process();
        }
        Restriction::Mounts(plan) if plan.is_sealed => {
            process::set_parent_process_death_signal(Some(Signal::KILL))?;
            process::setsid()?;
            mounts::change_root(&plan, scratch)?;
            drop_capabilities()?;
            return wait_for(command.spawn().with_context(failed)?);
        }
        Restriction::Mounts(plan) => {
            unshare(UnshareFlags::NEWNS)?;
            mounts::change_root(&plan, scratch)?;
        }
        Restriction::Landlock(writable) => {
            allow_writes_only_to(&writable).context("Landlock needs Linux 6.2 or later")?;
        }
    }
    Err(command.exec()).with_context(failed)
}

/// Only a child can enter a new list of processes, so this program is run once more.
fn start_first_process() -> Result<i32> {
    unshare(UnshareFlags::NEWNS | UnshareFlags::NEWPID | UnshareFlags::NEWIPC)?;
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    // An ordinary user keeps only the ambient capabilities in a new program.
    let held = thread::capabilities(None)?;
    thread::set_capabilities(None, CapabilitySets { inheritable: held.permitted, ..held })?;
    for capability in each_of(held.permitted) {
        thread::configure_capability_in_ambient_set(capability, true)?;
    }
    wait_for(Command::new("/proc/self/exe").arg0("init").args(std::env::args_os().skip(1)).spawn()?)
}

fn drop_capabilities() -> Result<()> {
    let held = thread::capabilities(None)?.permitted;
    let kept = if process::geteuid().is_root() {
        held & ROOT_CAPABILITIES
    } else {
        CapabilitySet::empty()
    };
    each_of(held - kept).try_for_each(thread::remove_capability_from_bounding_set)?;
    let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: kept };
    thread::set_capabilities(None, sets)?;
    thread::set_no_new_privs(true)?;
    // Or else /proc/1 would show the lab which program we are.
    Ok(process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

/// By bit, since a kernel may have more than we know by name.
fn each_of(set: CapabilitySet) -> impl Iterator<Item = CapabilitySet> {
    let all = (0..u64::BITS).map(|bit| CapabilitySet::from_bits_retain(1 << bit));
    all.filter(move |capability| set.contains(*capability))
}

/// Reaps orphans meanwhile. A signal is reported as a shell does.
fn wait_for(child: std::process::Child) -> Result<i32> {
    loop {
        let (ended, status) = process::wait(WaitOptions::empty())?.context("no child is left")?;
        if ended == Pid::from_child(&child) {
            let status = ExitStatus::from_raw(status.as_raw());
            return Ok(status.code().unwrap_or(128 + status.signal().unwrap_or_default()));
        }
    }
}

fn allow_writes_only_to(writable: &[PathBuf]) -> Result<()> {
    let writes = AccessFs::from_write(LANDLOCK);
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let ruleset = ruleset.handle_access(writes)?.create()?;
    ruleset.add_rules(path_beneath_rules(writable, writes))?.restrict_self()?;
    Ok(())
}
