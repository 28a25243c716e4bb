//! Machines that allow less than this one does.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Machine, in_repository, program};

impl Machine {
    /// Call it once the files are written.
    pub fn as_ordinary_user(&mut self) -> &mut Self {
        if !rustix::process::geteuid().is_root() {
            return self;
        }
        // The checkout and Node may lie where that user cannot go, so both are mounted afresh.
        let node = program("node").canonicalize().unwrap();
        let binary = PathBuf::from(env!("CARGO_BIN_EXE_guardproof"));
        let mut shown = vec![in_repository(""), node.parent().unwrap().into(), binary];
        let is_closed = |folder: &&Path| folder.metadata().is_ok_and(|it| it.mode() & 0o001 == 0);
        let closed = |path: &PathBuf| path.ancestors().filter(is_closed).last().map(Path::to_owned);
        let covered: BTreeSet<_> = shown.iter().filter_map(closed).collect();
        shown.retain(|path| closed(path).is_some());
        self.sh("chown -R 65534:65534 .");
        self.through(&["bwrap", "--dev-bind", "/", "/"]);
        for folder in covered {
            self.through(&["--tmpfs", folder.to_str().unwrap()]);
        }
        for path in shown {
            let (parent, path) = (path.parent().unwrap().to_str().unwrap(), path.to_str().unwrap());
            self.through(&["--perms", "0755", "--dir", parent, "--bind", path, path]);
        }
        self.through(&[
            "setpriv",
            "--reuid=65534",
            "--regid=65534",
            "--clear-groups",
            "--inh-caps=-all",
        ])
    }

    /// As in a container with the default settings.
    pub fn without_namespaces(&mut self) -> &mut Self {
        self.through(&["bwrap", "--unshare-user", "--disable-userns"]).through(&[
            "--cap-drop",
            "ALL",
            "--dev-bind",
            "/",
            "/",
        ])
    }

    /// As on an old kernel: the call that starts a ruleset does not exist.
    pub fn without_landlock(&mut self) -> &mut Self {
        const LANDLOCK_CREATE_RULESET: u32 = 444;
        let instruction = |code: u16, skipped_if_not: u8, value: u32| {
            [&code.to_ne_bytes()[..], &[0, skipped_if_not], &value.to_ne_bytes()].concat()
        };
        let filter = [
            // Load the call's number, compare it, and return ENOSYS or else allow it.
            instruction(0x20, 0, 0),
            instruction(0x15, 1, LANDLOCK_CREATE_RULESET),
            instruction(0x06, 0, 0x0005_0000 | 38),
            instruction(0x06, 0, 0x7fff_0000),
        ];
        std::fs::write(self.path("filter"), filter.concat()).unwrap();
        self.through(&["sh", "-c", r#"exec bwrap --seccomp 9 --dev-bind / / "$@" 9<filter"#, "sh"])
    }
}
