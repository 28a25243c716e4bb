//! Adds and removes our own keys, on one server or several.

use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use redis::{Cmd, Value, cmd, pipe};

use super::address::RedisAddress;
use super::connection::decode;
use crate::store::KeyPlanter;

/// A store whose keys are spread over these servers.
pub(super) trait Primaries {
    async fn primaries(&self, timeout: Duration) -> Result<Vec<RedisAddress>>;
}

#[async_trait(?Send)]
impl<S: Primaries> KeyPlanter for S {
    async fn shards(&self, timeout: Duration) -> Result<usize> {
        Ok(self.primaries(timeout).await?.len())
    }

    async fn plant(&self, keys: &[Vec<u8>], ttl: Duration, timeout: Duration) -> Result<()> {
        let add = |key| cmd("SET").arg(key).arg(1).arg("NX").arg("EX").arg(ttl.as_secs()).clone();
        send_to_owners(self, keys.iter().map(add).collect(), timeout).await
    }

    async fn remove(&self, keys: &[Vec<u8>], timeout: Duration) -> Result<()> {
        let delete = |key| cmd("DEL").arg(key).clone();
        send_to_owners(self, keys.iter().map(delete).collect(), timeout).await
    }
}

/// Offers the commands to each server in turn, which takes those for its own slots. A server that
/// fails does not keep the others from theirs.
async fn send_to_owners(
    store: &impl Primaries,
    mut commands: Vec<Cmd>,
    timeout: Duration,
) -> Result<()> {
    let mut failure = None;
    for server in &store.primaries(timeout).await? {
        match send(server, &commands, timeout).await {
            Ok(moved) => commands = moved,
            Err(error) => failure = Some(error),
        }
    }
    failure.map_or(Ok(()), Err)?;
    let why = "some keys belong to other nodes of a cluster: use `redis_cluster`";
    ensure!(commands.is_empty(), why);
    Ok(())
}

/// Returns the commands that belong to another server.
async fn send(server: &RedisAddress, commands: &[Cmd], timeout: Duration) -> Result<Vec<Cmd>> {
    let (mut all, mut moved) = (pipe(), Vec::new());
    for command in commands {
        all.add_command(command.clone());
    }
    for (command, reply) in commands.iter().zip(server.open(timeout).await?.replies(&all).await?) {
        match reply {
            Value::ServerError(error) if error.code() == "MOVED" => moved.push(command.clone()),
            reply => decode::<()>(reply)?,
        }
    }
    Ok(moved)
}
