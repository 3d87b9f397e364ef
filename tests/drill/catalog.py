"""The drills by name."""

from dataclasses import replace

from drill import (
    apply_faults,
    consumer_faults,
    kafka_faults,
    node_faults,
    outputs_faults,
    snapshot_faults,
    source_faults,
    tsdb_faults,
    zookeeper_faults,
)
from drill.chaos import chaos
from drill.consumer import JAVA
from drill.kafka_scene import KafkaRig
from drill.outputs_scene import OutputsRig
from drill.rig import QUICK, USUAL
from drill.runner import Drill
from drill.scene import Layout

_PLAIN = Layout()
_PROXIED = Layout(proxied=True)
_TWO_ALTERS = Layout(consumer=JAVA, alter_every=0)
_ROLLING = Layout(nodes=3, consumer=JAVA)
_LONG_SESSION = Layout(proxied=True, properties={"millrace.zookeeper.session.timeout": 30_000})
_TWO_SOURCES = Layout(standby_source=True)
_MANY = Layout(
    nodes=3, destinations=100, pace=1, alter_every=0, properties={"millrace.balance.period": 3000}
)
_KAFKA = Layout(consumer="librdkafka, on a topic of three partitions")
_OUTPUTS = Layout(consumer=JAVA, managed=True)
_CHAOS = Layout(nodes=3, proxied=True, standby_source=True, pace=0.1, alter_every=17)


def drills(seed: int, minutes: float) -> dict[str, Drill]:
    return {
        "kill": Drill(
            "kill -9 of the leader between two ALTERs",
            USUAL,
            [
                (node_faults.kill_after_flush, _TWO_ALTERS),
                (node_faults.kill_before_flush, replace(_TWO_ALTERS, proxied=True)),
            ],
        ),
        "rolling": Drill(
            "a rolling restart, and the other handovers",
            USUAL,
            [(node_faults.rolling_restart, _ROLLING), (node_faults.switchover, _ROLLING)],
        ),
        "freeze": Drill(
            "a deposed leader wakes up",
            USUAL,
            [(node_faults.freeze, _PLAIN), (node_faults.late_write, _LONG_SESSION)],
        ),
        "zookeeper": Drill(
            "a cut from ZooKeeper, the death of its leader, a lost quorum",
            USUAL,
            [
                (zookeeper_faults.cut_off, _PROXIED),
                (zookeeper_faults.kill_its_leader, _PLAIN),
                (zookeeper_faults.lose_quorum, _PLAIN),
            ],
        ),
        "tsdb": Drill(
            "a TSDB that is stale, empty or down",
            QUICK,
            [
                (tsdb_faults.stale, _PLAIN),
                (tsdb_faults.empty, _PLAIN),
                (tsdb_faults.down_during_ddl, _PLAIN),
            ],
        ),
        "source": Drill(
            "a switch to a replica that is fit, behind or purged; two primaries",
            QUICK,
            [
                (source_faults.caught_up, _TWO_SOURCES),
                (source_faults.lagging, _TWO_SOURCES),
                (source_faults.lagging_unacknowledged, _TWO_SOURCES),
                (source_faults.purged, _TWO_SOURCES),
                (source_faults.old_primary_returns, _TWO_SOURCES),
            ],
        ),
        "consumer": Drill(
            "a damaged cursor, a missing ack, an old batch id",
            QUICK,
            [
                (consumer_faults.damaged_cursor, _PLAIN),
                (consumer_faults.killed_before_ack, _PLAIN),
                (consumer_faults.old_batch_id, _PLAIN),
            ],
        ),
        "apply": Drill(
            "`millrace apply` loses itself, the leader and the target",
            QUICK,
            [(apply_faults.kill_each_in_turn, _PLAIN)],
        ),
        "snapshot": Drill(
            "a snapshot loses the leader, and then the primary",
            QUICK,
            [(snapshot_faults.fail_over_in_mid_load, _TWO_SOURCES)],
        ),
        "kafka": Drill(
            "publishing to Kafka, while the broker or the leader fails",
            QUICK,
            [
                (kafka_faults.hand_over, _KAFKA),
                (kafka_faults.kill_leader, _KAFKA),
                (kafka_faults.freeze_leader, _KAFKA),
                (kafka_faults.fence_leader, _KAFKA),
                (kafka_faults.deny_topic, _KAFKA),
                (kafka_faults.kill_broker, _KAFKA),
            ],
            KafkaRig,
        ),
        "outputs": Drill(
            "a Java client, Kafka and a MySQL copy on one destination, through kills and edits",
            QUICK,
            [(outputs_faults.each_in_turn(rounds=3), _OUTPUTS)],
            OutputsRig,
        ),
        "chaos": Drill("these faults at random", USUAL, [(chaos(seed, minutes), _CHAOS)]),
        "many": Drill("100 destinations on 3 nodes", USUAL, [(node_faults.kill_with_many, _MANY)]),
    }
