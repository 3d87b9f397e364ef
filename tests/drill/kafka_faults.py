"""Scenarios of a cluster that publishes to Kafka."""

from drill.kafka_scene import KafkaScene, term_of
from drill.node import Node
from drill.node_faults import switch_to
from drill.record import Record
from drill.scene import expect
from drill.topic import judge_topic
from harness.proxy import Valve


def settle(scene: KafkaScene, record: Record) -> None:
    with scene.writer.paused():
        scene.wait_for_flush()
        judge_topic(scene.kafka, scene.database, record)


def _hold_records(scene: KafkaScene, leader: Node) -> Valve:
    """Stalls the leader's links to Kafka in front of a request with records."""
    valve = scene.links[leader.name].valve
    valve.shut_at(b"millrace.term")
    scene.wait(lambda: valve.is_shut, "records on their way")
    scene.writer.transact()
    return valve


def _expect_held(scene: KafkaScene, record: Record, cause: str) -> None:
    scene.writer.transact()
    gtids = scene.rig.primary.position().gtids
    status = scene.wait_for_status(
        lambda now: now["state"] == "blocked" and cause in now["reason"], f"'{cause}'"
    )
    record.note("Blocked", status["reason"])
    expect(not scene.cursor.covers(gtids), "the cursor passed rows that the broker did not take")


def hand_over(scene: KafkaScene, record: Record) -> None:
    """`millrace switchover`, then SIGTERM of the new leader"""
    record.before_fault()
    asked = record.now()
    switch_to(scene, scene.standbys()[0].address)
    record.takeover("from `millrace switchover` to the first new record", asked)
    scene.wait_until_whole()
    leader = record.before_fault()
    stopped = record.now()
    leader.stop()
    record.takeover("from SIGTERM to the first new record", stopped)
    settle(scene, record)
    repeats = scene.target.repeated_rows
    expect(not repeats, f"clean handovers repeated {repeats} rows")


def kill_leader(scene: KafkaScene, record: Record) -> None:
    """kill -9 of the leader in an open transaction, with records held up on their way"""
    leader = record.before_fault()
    valve = _hold_records(scene, leader)
    killed = record.now()
    leader.kill()
    scene.writer.alter()
    record.takeover("from kill -9 to the first new record", killed)
    valve.open()
    settle(scene, record)


def freeze_leader(scene: KafkaScene, record: Record) -> None:
    """the leader is frozen past its session with records queued and on their way, then woken"""
    leader = record.before_fault()
    term = scene.destination()["term"]
    valve = _hold_records(scene, leader)
    frozen = record.now()
    leader.process.freeze()
    scene.writer.alter()
    record.takeover("from SIGSTOP to the first new record", frozen)
    with scene.writer.paused():  # A later write would cover up a stale record.
        scene.wait_for_flush()
        link = scene.links[leader.name]
        answered = [(each, each.received) for each in link.links]
        valve.open()
        scene.wait(lambda: any(each.received > n for each, n in answered), "Kafka's answer")
        leader.process.thaw()
        leader.wait_for_log(f"has lost the lead of term {term}")
        scene.wait_until_whole()
        judge_topic(scene.kafka, scene.database, record)
    settle(scene, record)
    expect(scene.destination()["term"] == term + 1, "the woken leader unseated its successor")


def fence_leader(scene: KafkaScene, record: Record) -> None:
    """another producer takes the sitting leader's transactional.id: idle, then in a transaction"""
    tsdb = scene.tsdb
    store = tsdb.mysql.value(
        f"SELECT CAST(store_id AS CHAR) FROM {tsdb.name}.millrace_history_meta"
    )
    for is_idle in (True, False):
        scene.wait_until_whole()
        leader = record.before_fault()
        term = scene.destination()["term"]
        if not is_idle:
            _hold_records(scene, leader)
        with scene.writer.paused():
            if is_idle:
                scene.wait_for_flush()
            scene.kafka.take_fence(f"millrace-{scene.names[0]}-{str(store)[:8]}")
            fenced = record.now()
            scene.links[leader.name].valve.open()
        record.takeover("from the fencing to the first new record", fenced)
        leader.wait_for_log("Kafka has fenced this producer")
        late = [
            row
            for each in scene.kafka.read_to_end(scene.database, committed=False)
            for row in each.flat["data"] or []
            if term_of(each) == term and int(row["id"]) > fenced.last_id
        ]
        expect(not late, f"the fenced leader published {len(late)} more rows in term {term}")
    settle(scene, record)


def deny_topic(scene: KafkaScene, record: Record) -> None:
    """an ACL denies the topic for a while"""
    record.before_fault()
    allow = scene.kafka.deny(scene.database)
    _expect_held(scene, record, scene.database)
    allowed = record.now()
    allow()
    record.resumption("from the ACL's removal to the first new row", allowed)
    settle(scene, record)


def kill_broker(scene: KafkaScene, record: Record) -> None:
    """kill -9 and a restart of the broker"""
    record.before_fault()
    scene.kafka.kill()
    _expect_held(scene, record, "the broker takes nothing")
    started = record.now()
    scene.kafka.start()
    record.resumption("from the broker's start to the first new row", started)
    settle(scene, record)
