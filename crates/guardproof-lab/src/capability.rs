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
    /// Nothing that runs in it can write to a real file.
    WriteProtection,
    /// It does not stand in the way of a host's own sandbox.
    NestedSandbox,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum LabKind {
    /// The real paths under a throwaway layer, with a private network.
    Sealed,
    /// A copy of the workspace, and a fresh home.
    Copy,
}

/// What keeps a lab's commands from the real files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Confinement {
    Namespaces,
    Landlock,
    None,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct LabDesign {
    pub kind: LabKind,
    pub confinement: Confinement,
}

impl LabDesign {
    pub fn has(self, capability: Capability) -> bool {
        use Capability::*;
        match capability {
            RealPaths | PrivateNetwork | Containment => self.kind == LabKind::Sealed,
            WriteProtection => self.confinement != Confinement::None,
            NestedSandbox => self.confinement != Confinement::Landlock,
        }
    }
}

impl Confinement {
    pub fn drawback(self) -> Option<&'static str> {
        Some(match self {
            Self::Namespaces => return None,
            Self::Landlock => "Landlock confines the copy lab, so no sandbox can mount in it",
            Self::None => "nothing confines the copy lab on this machine",
        })
    }
}
