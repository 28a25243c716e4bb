//! Redis and Valkey: every database of one server, or every primary of a cluster.

mod address;
mod cluster;
mod connection;
mod planting;
mod resp;
mod scan;
mod server;
mod values;

use super::StoreKind;
use address::RedisAddress;

const TLS_KEYS: &[&str] = &["ca", "cert", "key"];

pub(super) const SERVER: StoreKind = StoreKind {
    name: "redis",
    keys: TLS_KEYS,
    schemes: &[
        ("redis://", "redis://"),
        ("rediss://", "rediss://"),
        ("valkey://", "redis://"),
        ("valkeys://", "rediss://"),
        ("redis+unix://", "redis+unix://"),
    ],
    decode: |settings| {
        Ok(Box::new(server::RedisServer(RedisAddress::read(settings.address, settings)?)))
    },
};

pub(super) const CLUSTER: StoreKind = StoreKind {
    name: "redis_cluster",
    keys: TLS_KEYS,
    schemes: &[("redis+cluster://", "redis://"), ("rediss+cluster://", "rediss://")],
    decode: |settings| {
        let seeds =
            settings.address.one_or_more()?.iter().map(|seed| RedisAddress::read(seed, settings));
        Ok(Box::new(cluster::RedisCluster(seeds.collect::<Result<_, _>>()?)))
    },
};
