//! What a lab can do. Code outside this crate asks for one of these, and never for a kind of lab.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Capability {
    /// Every path is where it really is, and any file of the machine can be covered.
    RealPaths,
    /// Any name and address can lead to our listener, and none leads to the machine's servers.
    PrivateNetwork,
    /// Nothing that runs in it reaches a real file or server.
    Containment,
}
