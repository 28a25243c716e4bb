//! What a lab can do. Code outside this crate asks for one of these, and never for a kind of lab.

use strum::{Display, EnumString};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Capability {
    /// Every path is where it really is, and any file of the machine can be covered.
    RealPaths,
    /// Any name and address can lead to our listener, and none leads to the machine's servers.
    PrivateNetwork,
    /// Nothing that runs in it reaches a real file or server.
    Containment,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum LabKind {
    /// The real paths under a throwaway layer, with a private network.
    Sealed,
    /// A copy of the workspace, and a fresh home.
    Copy,
}

impl LabKind {
    pub fn has(self, _capability: Capability) -> bool {
        self == Self::Sealed
    }
}
