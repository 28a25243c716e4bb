//! memcached, listed with `lru_crawler metadump`.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use guardproof_core::keys::{KeyDetail, KeyEntry, KeySink, MOST_KEYS, TooManyKeys};
use guardproof_core::suite::Read;
use guardproof_io::text::LARGEST_BODY;
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::{StoreKind, StoreSettings};
use crate::store::{KeyPlanter, LossCounters, Store, StoreStatus, within};

pub(super) const KIND: StoreKind = StoreKind {
    name: "memcached",
    keys: &[],
    schemes: &[("memcached://", "memcached://")],
    decode,
};

const USUAL_PORT: u16 = 11211;
/// Few enough that their commands fit the socket's buffer, so that sending never waits on reading.
const BATCH: usize = 100;
const LONGEST_LINE: u64 = 8192;
/// A real server has about a hundred.
const MOST_STATS: usize = 10_000;

/// A slab that moves loses the items for which no other has room, and not every version counts those.
const DROPS: [&str; 5] = [
    "evictions",
    "slabs_moved",
    "slab_reassign_running",
    "slab_reassign_evictions_nomem",
    "slab_reassign_busy_deletes",
];

struct Memcached {
    address: String,
}

fn decode(settings: &StoreSettings) -> Read<Box<dyn Store>> {
    let text = settings.text(settings.address)?;
    let place = ["memcached://", "tcp://"].iter().find_map(|it| text.strip_prefix(it));
    let url = url::Url::parse(&format!("memcached://{}", place.unwrap_or(&text))).ok();
    let address = url
        .filter(|url| url.path().len() <= 1 && !url.authority().contains('@'))
        .and_then(|url| Some(format!("{}:{}", url.host()?, url.port().unwrap_or(USUAL_PORT))))
        .ok_or_else(|| {
            settings.address.problem("expected a host and port, as in 127.0.0.1:11211")
        })?;
    Ok(Box::new(Memcached { address }))
}

struct MetaClient {
    stream: BufReader<TcpStream>,
    timeout: Duration,
}

/// A key, and the earliest that it may expire.
type DumpedKey = (Vec<u8>, Option<Instant>);

impl MetaClient {
    async fn open(address: &str, timeout: Duration) -> Result<Self> {
        let stream = within(timeout, TcpStream::connect(address)).await?;
        Ok(Self { stream: BufReader::new(stream), timeout })
    }

    async fn send(&mut self, commands: &str) -> Result<()> {
        within(self.timeout, self.stream.write_all(commands.as_bytes())).await
    }

    async fn line(&mut self) -> Result<String> {
        let (mut line, mut rest) = (String::new(), (&mut self.stream).take(LONGEST_LINE));
        within(self.timeout, rest.read_line(&mut line)).await?;
        ensure!(line.ends_with('\n'), "the connection broke off");
        Ok(line.trim_end().into())
    }

    async fn stats(&mut self) -> Result<HashMap<String, i64>> {
        self.send("stats\r\n").await?;
        let mut stats = HashMap::new();
        for _ in 0..MOST_STATS {
            match self.line().await?.split(' ').collect::<Vec<_>>()[..] {
                ["END"] => return Ok(stats),
                ["STAT", name, value, ..] => {
                    stats.extend(value.parse().map(|it| (name.into(), it)))
                }
                ref other => bail!("`stats` was answered with `{}`", other.join(" ")),
            }
        }
        bail!("the answer to `stats` does not come to an end")
    }

    /// Starts the listing, and returns its first line. Only one crawl can run at a time.
    async fn start_dump(&mut self) -> Result<String> {
        let began = Instant::now();
        loop {
            // `all` walks the LRU lists instead, and misses keys that move between them meanwhile.
            self.send("lru_crawler metadump hash\r\n").await?;
            let line = self.line().await?;
            let is_busy = line.starts_with("BUSY") || line.starts_with("ERROR locked");
            if !is_busy || began.elapsed() > self.timeout {
                return Ok(line);
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// With it, the item's CAS if we were handed the right to fill a stale item again.
    async fn value(&mut self) -> Result<Option<(Vec<u8>, Option<String>)>> {
        let line = self.line().await?;
        let flag = |name| line.split(' ').skip(2).find_map(|flag| flag.strip_prefix(name));
        let token = flag('W').and(flag('c')).map(String::from);
        let size: usize = match line.split(' ').collect::<Vec<_>>()[..] {
            ["EN", ..] => return Ok(None),
            ["VA", size, ..] => size.parse()?,
            _ => bail!("`mg` was answered with `{line}`"),
        };
        ensure!(size <= LARGEST_BODY, "a value is over the limit of 64 MiB");
        let mut value = vec![0; size + "\r\n".len()];
        within(self.timeout, self.stream.read_exact(&mut value)).await?;
        value.truncate(size);
        Ok(Some((value, token)))
    }

    async fn read_values(&mut self, keys: &[DumpedKey], sink: &mut dyn KeySink) -> Result<()> {
        for batch in keys.chunks(BATCH) {
            // `u` leaves the key's place in the LRU as it is.
            let ask = |(key, _): &DumpedKey| meta("mg", key, "") + " v u c\r\n";
            self.send(&batch.iter().map(ask).collect::<String>()).await?;
            let mut tokens = Vec::new();
            for (key, expires) in batch {
                let Some((value, token)) = self.value().await? else { continue };
                tokens.extend(token.map(|cas| format!("{} I C{cas}\r\n", meta("md", key, ""))));
                let (expires, value) = (*expires, Some(&[value][..]));
                sink.take(KeyEntry { key, expires, value, ..KeyEntry::default() })?;
            }
            // Marking such an item stale once more hands that right to its next reader.
            self.send(&tokens.concat()).await?;
            for _ in tokens {
                self.line().await?;
            }
        }
        Ok(())
    }
}

/// The start of a meta command. A key that is not one printable word goes in base64.
fn meta(command: &str, key: &[u8], size: &str) -> String {
    match str::from_utf8(key) {
        Ok(word) if !word.contains(|letter: char| letter.is_ascii_control() || letter == ' ') => {
            format!("{command} {word}{size}")
        }
        _ => format!("{command} {}{size} b", BASE64.encode(key)),
    }
}

/// The key of one line of the listing, and when it expires by the server's clock.
fn parse_item(line: &str) -> Option<(Vec<u8>, Option<i64>)> {
    let field = |name| line.split(' ').find_map(|field| field.strip_prefix(name));
    let expires: i64 = field("exp=")?.parse().ok()?;
    Some((percent_decode_str(field("key=")?).collect(), Some(expires).filter(|it| *it >= 0)))
}

impl Memcached {
    async fn for_each(
        &self,
        keys: &[Vec<u8>],
        command: impl Fn(&[u8]) -> String,
        timeout: Duration,
    ) -> Result<()> {
        let mut conn = MetaClient::open(&self.address, timeout).await?;
        for batch in keys.chunks(BATCH) {
            conn.send(&batch.iter().map(|key| command(key)).collect::<String>()).await?;
            for _ in batch {
                let line = conn.line().await?;
                ensure!(["HD", "OK", "NF"].contains(&line.as_str()), "it answered `{line}`");
            }
        }
        Ok(())
    }
}

#[async_trait(?Send)]
impl Store for Memcached {
    async fn scan(&self, sink: &mut dyn KeySink, timeout: Duration) -> Result<StoreStatus> {
        let (mut conn, asked) = (MetaClient::open(&self.address, timeout).await?, Instant::now());
        let stats = conn.stats().await?;
        let stat = |name: &str| stats.get(name).with_context(|| format!("`stats` lacks `{name}`"));
        // Its clock counts whole seconds, and may be about to tick.
        let now = stat("time")? + 1;
        let (mut line, mut valued) = (conn.start_dump().await?, Vec::new());
        for count in 0.. {
            if line == "END" {
                break;
            }
            ensure!(count < MOST_KEYS, TooManyKeys);
            let (key, expires) = parse_item(&line).with_context(|| {
                format!("`lru_crawler metadump hash` was answered with `{line}`")
            })?;
            let ttl = expires.map(|it| Duration::from_secs((it - now).try_into().unwrap_or(0)));
            let expires = ttl.and_then(|ttl| asked.checked_add(ttl));
            match sink.needs(&key) {
                KeyDetail::Value => valued.push((key, expires)),
                _ => sink.take(KeyEntry { key: &key, expires, ..KeyEntry::default() })?,
            }
            line = conn.line().await?;
        }
        conn.read_values(&valued, sink).await?;
        let instance = format!("{} {}", stat("pid")?, stat("time")? - stat("uptime")?);
        let stats = conn.stats().await?;
        let evicted =
            DROPS.iter().filter_map(|name| stats.get(*name)).map(|it| it.unsigned_abs()).sum();
        let servers = [(instance, LossCounters { evicted, expired_fields: 0 })].into();
        Ok(StoreStatus { servers, ..StoreStatus::default() })
    }

    fn planter(&self) -> Option<&dyn KeyPlanter> {
        Some(self)
    }
}

#[async_trait(?Send)]
impl KeyPlanter for Memcached {
    async fn plant(&self, keys: &[Vec<u8>], ttl: Duration, timeout: Duration) -> Result<()> {
        let add =
            move |key: &[u8]| format!("{} T{} ME\r\n1\r\n", meta("ms", key, " 1"), ttl.as_secs());
        self.for_each(keys, add, timeout).await
    }

    async fn remove(&self, keys: &[Vec<u8>], timeout: Duration) -> Result<()> {
        self.for_each(keys, |key| meta("md", key, "") + "\r\n", timeout).await
    }
}
