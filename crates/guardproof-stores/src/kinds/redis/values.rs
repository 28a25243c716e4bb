//! Reads a value of any type as a list of parts.

use anyhow::Result;
use redis::{Value, pipe};

use super::connection::{RedisConnection, decode};

/// Values in one round trip.
pub(super) const BATCH: usize = 256;

struct ValueType {
    name: &'static str,
    command: &'static str,
    /// What follows the key.
    arguments: &'static [&'static str],
    /// If the server's order means nothing: how many parts make one member.
    unordered: Option<usize>,
}

const TYPES: &[ValueType] = &[
    ValueType { name: "string", command: "GET", arguments: &[], unordered: None },
    ValueType { name: "list", command: "LRANGE", arguments: &["0", "-1"], unordered: None },
    ValueType { name: "set", command: "SMEMBERS", arguments: &[], unordered: Some(1) },
    ValueType { name: "hash", command: "HGETALL", arguments: &[], unordered: Some(2) },
    ValueType {
        name: "zset",
        command: "ZRANGE",
        arguments: &["0", "-1", "WITHSCORES"],
        unordered: None,
    },
    ValueType { name: "stream", command: "XRANGE", arguments: &["-", "+"], unordered: None },
    ValueType { name: "ReJSON-RL", command: "JSON.GET", arguments: &[], unordered: None },
];

pub(super) enum ValueReply {
    /// The key has gone since it was listed.
    Nothing,
    /// `None` for a module's type that we cannot read.
    Value(Option<Vec<Vec<u8>>>),
}

pub(super) async fn read(conn: &RedisConnection, keys: &[&[u8]]) -> Result<Vec<ValueReply>> {
    let (mut questions, mut reads) = (pipe(), pipe());
    for key in keys {
        questions.cmd("TYPE").arg(key);
    }
    let names: Vec<String> = conn.ask_all(&questions).await?;
    let type_of = |name: &str| TYPES.iter().find(|kind| kind.name == name);
    for (key, kind) in keys.iter().zip(&names).filter_map(|(key, name)| Some((key, type_of(name)?)))
    {
        reads.cmd(kind.command).arg(key).arg(kind.arguments);
    }
    let mut replies = conn.replies(&reads).await?.into_iter();
    let held = |name: &String| match type_of(name).map(|kind| (kind, replies.next())) {
        None if name == "none" => Ok(ValueReply::Nothing),
        None => Ok(ValueReply::Value(None)),
        Some((_, None | Some(Value::Nil))) => Ok(ValueReply::Nothing),
        Some((kind, Some(reply))) => kind.parts(reply).map(Some).map(ValueReply::Value),
    };
    names.iter().map(held).collect()
}

impl ValueType {
    fn parts(&self, reply: Value) -> Result<Vec<Vec<u8>>> {
        let mut parts = Vec::new();
        flatten(reply, &mut parts)?;
        let Some(width) = self.unordered else { return Ok(parts) };
        let mut members: Vec<_> = parts.chunks(width).collect();
        members.sort_unstable();
        Ok(members.concat())
    }
}

fn flatten(reply: Value, parts: &mut Vec<Vec<u8>>) -> Result<()> {
    match reply {
        Value::Array(items) => items.into_iter().try_for_each(|item| flatten(item, parts)),
        part => decode(part).map(|part| parts.push(part)),
    }
}
