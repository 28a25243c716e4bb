//! A Redis Cluster of three primaries.

use super::keyspace;
use crate::support::Machine;
use crate::support::processes::wait_until;
use crate::support::stores::Redis;

fn cluster() -> [Redis; 3] {
    let nodes = [(); 3].map(|()| Redis::new("--cluster-enabled yes --cluster-port SPARE"));
    for ((epoch, node), slots) in (1..).zip(&nodes).zip(["0 5460", "5461 10922", "10923 16383"]) {
        node.ask::<()>(&format!("CLUSTER SET-CONFIG-EPOCH {epoch}"));
        node.ask::<()>(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
    }
    for (from, to) in [(0, 1), (0, 2), (1, 2)] {
        let (_, bus): (String, u16) = nodes[to].ask("CONFIG GET cluster-port");
        nodes[from].ask::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", nodes[to].daemon.port));
    }
    let is_ready = |node: &Redis| node.ask::<String>("CLUSTER INFO").contains("cluster_state:ok");
    wait_until("the cluster has formed", || nodes.iter().all(is_ready));
    nodes
}

#[test]
fn every_primary_is_listed_counted_and_planted() {
    let (nodes, machine) = (cluster(), Machine::new());
    let ports = nodes.each_ref().map(|node| node.daemon.port);
    let [first, second, third] = ports;
    let on = |ports: &[u16], what: &str| {
        ports.iter().map(|port| format!("redis-cli -p {port} {what}\n")).collect::<String>()
    };
    let drop = |ports: &[u16]| {
        let each = |port| {
            format!(
                "redis-cli -p {port} --scan --pattern 'a:*' | sed 's/^/del /' | redis-cli -p {port}\n"
            )
        };
        ports.iter().map(each).collect::<String>()
    };
    let empty = on(&ports, "flushall");
    let setup = format!(
        "{empty}for n in $(seq 30); do echo set a:$n old; echo set b:$n x; done | redis-cli -c -p {first}"
    );
    let moving =
        format!("cluster setslot 6000 migrating {}", nodes[0].ask::<String>("CLUSTER MYID"));
    let suite = [
        format!(
            "[stores.cache]\nredis_cluster = '{}'\n[stores.node]\nredis = '{0}'\n",
            nodes[0].url()
        ),
        keyspace("sound", &setup, &drop(&ports), "space = 'a:*'\nholding = 'old'"),
        keyspace("one node", &setup, &drop(&[first]), "space = 'a:*'"),
        keyspace(
            "flushed node",
            &setup,
            &(drop(&ports) + &on(&[third], "flushall")),
            "space = 'a:*'",
        ),
        keyspace("as a server", &setup, &drop(&[first]), "space = 'a:*'\nstore = 'node'"),
        keyspace("planted", &empty, &drop(&[first, second]), "space = 'a:*'\nplant = true"),
        keyspace("nothing stays", "true", "true", "space = '*'"),
        keyspace("moving", &setup, &(drop(&ports) + &on(&[second], &moving)), "space = 'a:*'"),
        keyspace(
            "dead node",
            &(on(&[second], "cluster setslot 6000 stable") + &setup),
            &(drop(&ports) + &on(&[third], "shutdown nosave")),
            "space = 'a:*'",
        ),
    ];
    let ran = machine.suite(&suite.concat()).run(&[]);
    ran.is("sound", "pass")
        .is("one-node", "UNDER_INVALIDATED")
        .is("flushed-node", "OVER_INVALIDATED");
    let places = |name, list: &str| ran.one(name)[list]["places"].as_object().unwrap().clone();
    let survivors = places("one-node", "survivors");
    assert_eq!(survivors.len(), 2);
    for port in [second, third] {
        let place = format!("cache 127.0.0.1:{port}");
        ran.says("one-node", &format!("{} in {place}", survivors[&place]));
    }
    for (name, list) in [("flushed-node", "collateral"), ("planted", "survivors")] {
        assert!(places(name, list).keys().eq([&format!("cache 127.0.0.1:{third}")]), "{ran}");
    }
    ran.says("nothing-stays", "held no key")
        .is("as-a-server", "open")
        .says("as-a-server", "`redis_cluster`");
    ran.is("moving", "open").says("moving", "a slot is moving");
    ran.is("dead-node", "open").lists("dead-node", "collateral", "");
}
