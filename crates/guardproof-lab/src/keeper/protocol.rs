//! Messages between us and a keeper: a length that carries any descriptors, then JSON.

use std::io::{IoSlice, IoSliceMut, Read, Result, Write};
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Command;
use crate::os::RECEIVE_FLAGS;

const SPACE: usize = rustix::cmsg_space!(ScmRights(4));

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Task {
    MakeFolder(PathBuf),
    KeepFolder,
    LeaveNetwork,
    Listen(SocketAddr),
    /// Comes with standard input, output and error, and a pipe for how the child ended.
    Start(Command),
}

pub fn send(mut socket: &UnixStream, what: &impl Serialize, fds: &[impl AsFd]) -> Result<()> {
    let fds: Vec<_> = fds.iter().map(AsFd::as_fd).collect();
    let body = serde_json::to_vec(what)?;
    let length = body.len().to_ne_bytes();
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !fds.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(&fds));
    }
    let sent = retry_on_intr(|| {
        sendmsg(socket, &[IoSlice::new(&length)], &mut control, SendFlags::empty())
    })?;
    socket.write_all(&length[sent..])?;
    socket.write_all(&body)
}

pub fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> Result<(T, Vec<OwnedFd>)> {
    let mut length = 0_usize.to_ne_bytes();
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let got = retry_on_intr(|| {
        recvmsg(socket, &mut [IoSliceMut::new(&mut length)], &mut control, RECEIVE_FLAGS)
    })?;
    let mut fds = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            fds.extend(received);
        }
    }
    for fd in &fds {
        fcntl_setfd(fd, FdFlags::CLOEXEC)?;
    }
    socket.read_exact(&mut length[got.bytes..])?;
    let mut body = vec![0; usize::from_ne_bytes(length)];
    socket.read_exact(&mut body)?;
    Ok((serde_json::from_slice(&body)?, fds))
}
