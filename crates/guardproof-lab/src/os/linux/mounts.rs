//! Builds a lab's root folder, in a mount namespace that nothing else uses.

use std::ffi::{CString, OsStr};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use guardproof_io::paths;
use regex::bytes::{Captures, Regex};
use rustix::io::Errno;
use rustix::mount::{
    MountFlags, MountPropagationFlags as Propagation, UnmountFlags, mount, mount_bind_recursive,
    mount_change, mount_remount, unmount,
};

use crate::restriction::{Mount, MountPlan};

const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
    ("ptmx", "pts/ptmx"),
];
/// Root could change the machine through these, with no capability.
const KERNEL_SETTINGS: [&str; 4] = ["sys", "sysrq-trigger", "irq", "bus"];

pub(crate) fn mount_points() -> io::Result<Vec<PathBuf>> {
    let table = fs::read("/proc/self/mountinfo")?;
    let escape = Regex::new(r"(?-u)\\([0-7]{3})").map_err(io::Error::other)?;
    let byte = |found: &Captures| [found[1].iter().fold(0, |sum, digit| sum * 8 + (digit - b'0'))];
    let lines = table.split(|byte| *byte == b'\n');
    let points = lines.filter_map(|line| line.split(|byte| *byte == b' ').nth(4));
    Ok(points.map(|point| OsStr::from_bytes(&escape.replace_all(point, byte)).into()).collect())
}

/// `scratch` is an empty folder of ours, on the same mount as the plan's.
pub(super) fn change_root(plan: &MountPlan, scratch: &Path) -> Result<()> {
    mount_change("/", Propagation::PRIVATE | Propagation::REC).context("mounts are restricted")?;
    let (root, nothing) = (scratch.join("root"), scratch.join("nothing"));
    fs::create_dir(&nothing)?;
    if let Some((real, copy)) = &plan.partial_copy {
        overlay(&[real], Some((copy, &scratch.join("work"))), copy)?;
    }
    mount_new("tmpfs", &root, "mode=755")?;
    // Or else it would be bound into itself.
    mount_change(&root, Propagation::UNBINDABLE)?;
    let is_kernels = |path: &Path| ["dev", "proc"].iter().any(|it| path.starts_with(root.join(it)));
    for entry in fs::read_dir("/")? {
        let real = entry?.path();
        let place = paths::rebase(&real, &root);
        match real.read_link() {
            Ok(target) => symlink(target, place)?,
            Err(_) if plan.is_sealed && is_kernels(&place) => {}
            Err(_) => bind(&real, &place)?,
        }
    }
    for point in if plan.is_read_only { mount_points()? } else { Vec::new() } {
        if point.starts_with(&root) && point != root && !is_kernels(&point) {
            make_read_only(&point)?;
        }
    }
    if plan.is_sealed {
        mount_dev_and_proc(&root.join("dev"), &root.join("proc"))?;
    }
    for (number, (real, mount)) in plan.mounts.iter().enumerate() {
        let (place, work) = (paths::rebase(real, &root), scratch.join(number.to_string()));
        ensure!(paths::resolve(&place)? == place, "{} has become a link", real.display());
        match mount {
            Mount::Bind(ours) => bind(ours, &place),
            Mount::Overlay(ours) => overlay(&[real], Some((ours, &work)), &place),
            Mount::Replace(ours) => overlay(&[&nothing], Some((ours, &work)), &place),
            Mount::ReadOnly => overlay(&[real, &nothing], None, &place),
        }?;
    }
    make_read_only(&root)?;
    mount_change(&root, Propagation::PRIVATE)?;
    std::env::set_current_dir(&root)?;
    rustix::process::pivot_root(".", ".").context("cannot change the root folder")?;
    unmount(".", UnmountFlags::DETACH)?;
    Ok(std::env::set_current_dir("/")?)
}

fn mount_dev_and_proc(dev: &Path, proc: &Path) -> Result<()> {
    // The kernel gives a nested sandbox its own /proc only if one is mounted with nothing covered.
    // That one is buried under /dev.
    mount_new("proc", &dev.join("p"), "")?;
    mount_new("proc", proc, "")?;
    for setting in KERNEL_SETTINGS.map(|name| proc.join(name)).iter().filter(|it| it.exists()) {
        bind(setting, setting)?;
        make_read_only(setting)?;
    }
    mount_new("tmpfs", dev, "mode=755")?;
    mount_new("tmpfs", &dev.join("shm"), "mode=1777")?;
    mount_new("devpts", &dev.join("pts"), "newinstance,ptmxmode=0666,mode=620")?;
    DEVICES.iter().try_for_each(|name| bind(&Path::new("/dev").join(name), &dev.join(name)))?;
    Ok(DEVICE_LINKS.iter().try_for_each(|(name, target)| symlink(target, dev.join(name)))?)
}

fn overlay(lower: &[&Path], upper: Option<(&Path, &Path)>, place: &Path) -> Result<()> {
    let escaped = |path: &Path| {
        path.to_string_lossy().replace('\\', r"\\").replace(',', r"\,").replace(':', r"\:")
    };
    let layers: Vec<_> = lower.iter().copied().map(escaped).collect();
    let mut options = format!("userxattr,index=off,lowerdir={}", layers.join(":"));
    if let Some((upper, work)) = upper {
        fs::create_dir(work)?;
        // Without `volatile`, each lab would wait for the whole disk to be written out.
        options += &format!(",volatile,upperdir={},workdir={}", escaped(upper), escaped(work));
    }
    mount_new("overlay", place, &options)
}

fn mount_new(kind: &str, place: &Path, options: &str) -> Result<()> {
    fs::create_dir_all(place)?;
    mount(kind, place, kind, MountFlags::NOSUID, CString::new(options)?.as_c_str())
        .with_context(|| format!("cannot mount {kind} at {}", place.display()))
}

fn bind(source: &Path, place: &Path) -> Result<()> {
    fs::create_dir_all(if source.is_dir() { place } else { place.parent().unwrap_or(place) })?;
    if !place.exists() {
        File::create(place)?;
    }
    mount_bind_recursive(source, place).with_context(|| format!("cannot bind {}", source.display()))
}

fn make_read_only(point: &Path) -> Result<()> {
    // What we cannot reach, nothing in the lab can.
    let Ok(found) = rustix::fs::statvfs(point) else { return Ok(()) };
    // A user namespace may not take these away.
    let locked = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    let kept = MountFlags::from_bits_retain(found.f_flag.bits() as u32) & locked;
    match mount_remount(point, kept | MountFlags::BIND | MountFlags::RDONLY, "") {
        // Another mount covers it.
        Err(Errno::INVAL) => Ok(()),
        other => other.with_context(|| format!("cannot make {} read-only", point.display())),
    }
}
