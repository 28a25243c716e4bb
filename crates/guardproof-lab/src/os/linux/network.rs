//! A network of loopback only. The keeper is in it too, so that we can listen in it.

use std::net::IpAddr;

use anyhow::{Context, Result, bail};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketType};
use rustix::thread::UnshareFlags;

// From rtnetlink(7).
const RTM_NEWLINK: u16 = 16;
const RTM_NEWROUTE: u16 = 24;
const REQUEST_WITH_ACK: u16 = 0x5;
const CREATE_OR_REPLACE: u16 = 0x500;
const LOOPBACK_INDEX: u32 = 1;
const IFF_UP: u32 = 1;
const RTA_DST: u16 = 1;
const RTA_OIF: u16 = 4;
/// An `rtmsg` for one IPv4 address: the local table, static, host scope, of type local.
const LOCAL_ROUTE: [u8; 12] = [2, 32, 0, 0, 255, 4, 254, 2, 0, 0, 0, 0];

pub(crate) fn leave_network() -> Result<()> {
    super::unshare(UnshareFlags::NEWNET)?;
    let link = [0, LOOPBACK_INDEX, IFF_UP, IFF_UP].map(u32::to_ne_bytes).concat();
    request(RTM_NEWLINK, 0, &link).context("cannot bring up loopback in a private network")
}

/// Routes `address` to ourselves. No interface holds it: a host's sandbox would refuse one that did.
pub(crate) fn claim_address(address: IpAddr) -> Result<()> {
    let IpAddr::V4(address) = address else { bail!("only IPv4 addresses can be made up") };
    let attribute = |kind: u16, value: [u8; 4]| {
        [&8_u16.to_ne_bytes()[..], &kind.to_ne_bytes(), &value].concat()
    };
    let destination = attribute(RTA_DST, address.octets());
    let interface = attribute(RTA_OIF, LOOPBACK_INDEX.to_ne_bytes());
    request(RTM_NEWROUTE, CREATE_OR_REPLACE, &[&LOCAL_ROUTE[..], &destination, &interface].concat())
        .with_context(|| format!("cannot route {address} in the private network"))
}

fn request(kind: u16, flags: u16, body: &[u8]) -> Result<()> {
    const HEADER: usize = 16;
    let length = u32::try_from(HEADER + body.len())?.to_ne_bytes();
    let message = [
        &length[..],
        &kind.to_ne_bytes(),
        &(REQUEST_WITH_ACK | flags).to_ne_bytes(),
        &[0; 8],
        body,
    ]
    .concat();
    let socket = rustix::net::socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    rustix::net::send(&socket, &message, SendFlags::empty())?;
    let mut answer = [0; 256];
    rustix::net::recv(&socket, &mut answer, RecvFlags::empty())?;
    match i32::from_ne_bytes(answer[HEADER..HEADER + 4].try_into()?) {
        0 => Ok(()),
        code => Err(std::io::Error::from_raw_os_error(-code).into()),
    }
}
