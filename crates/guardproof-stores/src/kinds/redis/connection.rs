//! A connection to one server.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use redis::{Cmd, FromRedisValue, Pipeline, Value};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::Mutex;

use super::resp::RespReply;
use crate::store::{LossCounters, within};

/// Clones share the connection, and so its database.
#[derive(Clone)]
pub(super) struct RedisClient {
    outward: Arc<Mutex<StreamHalf<Box<dyn AsyncWrite + Unpin + Send>>>>,
    inward: Arc<Mutex<StreamHalf<IncomingStream>>>,
    timeout: Duration,
    pub database: u32,
}

type IncomingStream = BufReader<Box<dyn AsyncRead + Unpin + Send>>;

struct StreamHalf<S> {
    stream: S,
    /// The exchanges begun, outward, and finished, inward.
    count: u64,
}

/// A reply as `T`. A refusal is an error.
pub(super) fn decode<T: FromRedisValue>(reply: Value) -> Result<T> {
    match reply {
        Value::ServerError(error) => {
            Err(anyhow!("it answered `{} {}`", error.code(), error.details().unwrap_or_default()))
        }
        reply => T::from_redis_value(reply).ok().context("it gave an answer of the wrong shape"),
    }
}

impl RedisClient {
    pub fn new(stream: impl AsyncRead + AsyncWrite + Send + 'static, timeout: Duration) -> Self {
        let (inward, outward) = tokio::io::split(stream);
        let inward: IncomingStream = BufReader::with_capacity(64 * 1024, Box::new(inward));
        let outward = Arc::new(Mutex::new(StreamHalf { stream: Box::new(outward) as _, count: 0 }));
        let inward = Arc::new(Mutex::new(StreamHalf { stream: inward, count: 0 }));
        Self { outward, inward, timeout, database: 0 }
    }

    /// The reply, which may be a refusal. Only a broken connection is an error.
    pub async fn reply(&self, command: &Cmd) -> Result<Value> {
        self.exchange(&command.get_packed_command(), 1).await?.pop().context("it gave no answer")
    }

    pub async fn replies(&self, commands: &Pipeline) -> Result<Vec<Value>> {
        self.exchange(&commands.get_packed_pipeline(), commands.len()).await
    }

    /// The next exchange may send while this one reads, and replies keep their order.
    async fn exchange<T: RespReply>(&self, commands: &[u8], count: usize) -> Result<Vec<T>> {
        within(self.timeout, async {
            let mut outward = self.outward.lock().await;
            let earlier = outward.count;
            outward.count += 1;
            outward.stream.write_all(commands).await?;
            outward.stream.flush().await?;
            let mut inward = self.inward.lock().await;
            drop(outward);
            // One that was given up has left its replies, which must not be taken for these.
            ensure!(inward.count == earlier, "an earlier answer broke off");
            let replies = T::read_many(&mut inward.stream, count).await?;
            inward.count += 1;
            Ok(replies)
        })
        .await
    }

    pub async fn ask<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        decode(self.reply(command).await?)
    }

    /// Sends the command `name` for each of `keys`.
    pub async fn ask_each<T: FromRedisValue>(&self, name: &str, keys: &[&[u8]]) -> Result<Vec<T>> {
        let mut commands = redis::pipe();
        keys.iter().for_each(|key| _ = commands.cmd(name).arg(key));
        self.replies(&commands).await?.into_iter().map(decode).collect()
    }

    /// As [`Self::ask_each`], for a command whose reply is a number. A million of them must be cheap.
    pub async fn count_each(&self, name: &str, keys: &[impl AsRef<[u8]>]) -> Result<Vec<i64>> {
        let (start, mut commands) = (format!("*2\r\n${}\r\n{name}\r\n$", name.len()), Vec::new());
        for key in keys.iter().map(AsRef::as_ref) {
            write!(commands, "{start}{}\r\n", key.len())?;
            commands.extend_from_slice(key);
            commands.extend_from_slice(b"\r\n");
        }
        self.exchange(&commands, keys.len()).await
    }

    /// The inner error is the server's refusal.
    pub async fn select(&mut self, database: u32) -> Result<Result<()>> {
        if database == self.database {
            return Ok(Ok(()));
        }
        let selected = decode(self.reply(redis::cmd("SELECT").arg(database)).await?);
        Ok(selected.map(|()| self.database = database))
    }

    /// `None` if the account may not ask, as one with only `+@read` may not.
    pub async fn info(&self) -> Result<Option<RedisInfo>> {
        let text = decode::<String>(self.reply(redis::cmd("INFO").arg("all")).await?).ok();
        Ok(text.map(|text| {
            let fields = text.lines().filter_map(|line| line.split_once(':'));
            RedisInfo(fields.map(|(name, value)| (name.into(), value.into())).collect())
        }))
    }
}

pub(super) struct RedisInfo(BTreeMap<String, String>);

impl RedisInfo {
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// Those that hold keys.
    pub fn databases(&self) -> impl Iterator<Item = u32> {
        self.0.keys().filter_map(|name| name.strip_prefix("db")?.parse().ok())
    }

    pub fn has_no_expiry(&self, database: u32) -> bool {
        self.get(&format!("db{database}")).contains(",expires=0,")
    }

    /// How many commands so far could have set a time to live. Those in a script count too.
    pub fn expiry_writes(&self) -> Option<u64> {
        const SETTERS: [&str; 9] =
            ["set", "psetex", "getex", "mset", "expire", "pexpire", "rest", "rename", "copy"];
        let stats =
            self.0.iter().filter_map(|(name, it)| Some((name.strip_prefix("cmdstat_")?, it)));
        let calls =
            |stat: &String| stat.strip_prefix("calls=")?.split(',').next()?.parse::<u64>().ok();
        let is_setter = |name: &str| {
            SETTERS.iter().any(|it| name.starts_with(it)) || ["move", "swapdb"].contains(&name)
        };
        let mut stats = stats.peekable();
        stats.peek()?;
        stats.filter(|(name, _)| is_setter(name)).map(|(_, stat)| calls(stat)).sum()
    }

    /// An entry of `StoreStatus::servers`.
    pub fn counters(&self) -> (String, LossCounters) {
        let count = |name| self.get(name).parse().unwrap_or(0);
        // Redis has the first name for them, and Valkey the second.
        let expired_fields = count("expired_subkeys").max(count("expired_fields"));
        (self.get("run_id").into(), LossCounters { evicted: count("evicted_keys"), expired_fields })
    }
}
