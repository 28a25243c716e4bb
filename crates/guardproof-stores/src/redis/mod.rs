//! Redis and Valkey: every database of one server, or every primary of a cluster.

mod address;
mod cluster;
mod link;
mod planting;
mod resp;
mod scan;
mod server;
mod values;

use std::sync::Arc;

use super::Kind;
use address::Address;

const TLS_KEYS: &[&str] = &["ca", "cert", "key"];

pub(super) const SERVER: Kind = Kind {
    name: "redis",
    keys: TLS_KEYS,
    schemes: &[
        ("redis://", "redis://"),
        ("rediss://", "rediss://"),
        ("valkey://", "redis://"),
        ("valkeys://", "rediss://"),
        ("redis+unix://", "redis+unix://"),
    ],
    decode: |settings| Ok(Arc::new(server::Server(Address::read(settings.address, settings)?))),
};

pub(super) const CLUSTER: Kind = Kind {
    name: "redis_cluster",
    keys: TLS_KEYS,
    schemes: &[("redis+cluster://", "redis://"), ("rediss+cluster://", "rediss://")],
    decode: |settings| {
        let seeds =
            settings.address.one_or_more()?.iter().map(|seed| Address::read(seed, settings));
        Ok(Arc::new(cluster::Cluster(seeds.collect::<Result<_, _>>()?)))
    },
};
