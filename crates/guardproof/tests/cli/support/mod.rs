//! What the tests share: a throwaway machine to run guardproof on, and its report.

pub mod agents;
pub mod daemon;
mod machine;
pub mod processes;
mod ran;
mod rights;
pub mod server;
pub mod spoil;
pub mod stores;
pub mod wire;

use std::path::{Path, PathBuf};

pub use machine::Machine;
pub use ran::Ran;

/// A path in this repository.
pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

/// Where `scripts/setup` puts programs, then Node's folder and the system's.
pub fn search_path() -> Vec<PathBuf> {
    let tools = in_repository("tools").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let node = which::which("node").expect("the tests need Node").parent().unwrap().to_owned();
    let system = ["/usr/bin", "/bin", "/usr/sbin"].map(PathBuf::from);
    let tools =
        tools.filter(|folder| !["old-hosts", "opencode-2"].iter().any(|it| folder.ends_with(it)));
    let ours = tools.map(|folder| folder.join("node_modules/.bin")).filter(|bin| bin.exists());
    ours.chain([node]).chain(system).collect()
}

/// A real program that a test needs. A missing one fails the test.
pub fn program(name: &str) -> PathBuf {
    let found = which::which_in(name, std::env::join_paths(search_path()).ok(), "/");
    found.unwrap_or_else(|_| panic!("{name} is not installed: run scripts/setup"))
}

/// The example service's program.
pub fn example_shop() -> PathBuf {
    let shop = Path::new(env!("CARGO_BIN_EXE_guardproof")).with_file_name("example-shop");
    assert!(shop.exists(), "the example is not built: run `cargo build --workspace`");
    shop
}
