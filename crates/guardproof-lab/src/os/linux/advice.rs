//! How to get the sealed lab where it does not start.

use std::fs;
use std::path::Path;

/// Each setting that turns user namespaces off, the value that does, and one that turns them on.
const SWITCHES: [(&str, &str, &str); 3] = [
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
];
const CONTAINER_FILES: [&str; 2] = ["/.dockerenv", "/run/.containerenv"];
const CONTAINER_FLAGS: &str = "--security-opt seccomp=unconfined --security-opt apparmor=unconfined \
    --security-opt systempaths=unconfined --tmpfs /var/tmp:exec";

pub(crate) fn sealed_lab_advice() -> String {
    let is_off = |(name, off, _): &&(&str, &str, &str)| {
        let value = fs::read_to_string(Path::new("/proc/sys").join(name.replace('.', "/")));
        value.is_ok_and(|value| value.trim() == *off)
    };
    let changes: String =
        SWITCHES.iter().filter(is_off).map(|(name, _, on)| format!(" {name}={on}")).collect();
    let is_container = CONTAINER_FILES.iter().any(|file| Path::new(file).exists());
    match (changes.is_empty(), is_container) {
        (false, false) => format!("Run `sudo sysctl -w{changes}`"),
        (false, true) => format!(
            "Run `sudo sysctl -w{changes}` on the host, and start the container with `{CONTAINER_FLAGS}`"
        ),
        (true, true) => format!("Start the container with `{CONTAINER_FLAGS}`"),
        (true, false) => "It needs Linux 5.11 or later, the right to make namespaces, and /var/tmp on a local disk".into(),
    }
}
