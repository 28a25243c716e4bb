//! Adds and removes our own keys, on one server or several.

use std::time::Duration;

use anyhow::{Result, ensure};
use redis::{Cmd, Value, cmd, pipe};

use super::address::Address;
use super::link::decode;

pub(super) async fn plant(
    servers: &[Address],
    keys: &[Vec<u8>],
    life: Duration,
    patience: Duration,
) -> Result<()> {
    let add =
        |key: &Vec<u8>| cmd("SET").arg(key).arg(1).arg("NX").arg("EX").arg(life.as_secs()).clone();
    send_to_owners(servers, keys.iter().map(add).collect(), patience).await
}

pub(super) async fn remove(
    servers: &[Address],
    keys: &[Vec<u8>],
    patience: Duration,
) -> Result<()> {
    let commands = keys.iter().map(|key| cmd("DEL").arg(key).clone());
    send_to_owners(servers, commands.collect(), patience).await
}

/// Offers the commands to each server in turn, which takes those for its own slots. A server that
/// fails does not keep the others from theirs.
async fn send_to_owners(
    servers: &[Address],
    mut commands: Vec<Cmd>,
    patience: Duration,
) -> Result<()> {
    let mut failure = None;
    for server in servers {
        match send(server, &commands, patience).await {
            Ok(moved) => commands = moved,
            Err(error) => failure = Some(error),
        }
    }
    failure.map_or(Ok(()), Err)?;
    ensure!(
        commands.is_empty(),
        "some keys belong to other nodes of a cluster: use `redis_cluster`"
    );
    Ok(())
}

/// Returns the commands that belong to another server.
async fn send(server: &Address, commands: &[Cmd], patience: Duration) -> Result<Vec<Cmd>> {
    let (mut all, mut moved) = (pipe(), Vec::new());
    for command in commands {
        all.add_command(command.clone());
    }
    for (command, reply) in commands.iter().zip(server.open(patience).await?.replies(&all).await?) {
        match reply {
            Value::ServerError(error) if error.code() == "MOVED" => moved.push(command.clone()),
            reply => decode::<()>(reply)?,
        }
    }
    Ok(moved)
}
