"""Scenarios in which the primary dies.

The writer pauses meanwhile. A primary that dies under writes may take transactions with it, and
what to do then is an operator's decision.
"""

import contextlib

import pymysql

from drill.journal import batch_line
from drill.node import refusal_of
from drill.record import Record
from drill.scene import Scene, expect


def _promote(scene: Scene) -> None:
    scene.rig.promote_replica()
    scene.writer.move_to(scene.rig.primary)
    scene.writer.alter()


def _bring_back_as_replica(scene: Scene) -> None:
    scene.rig.replica.start()
    scene.rig.attach_replica()


def _fail_over(scene: Scene, record: Record, kills_leader: bool = False) -> None:
    rig = scene.rig
    leader = record.before_fault()
    with scene.writer.paused():
        scene.writer.alter()
        rig.replica.catch_up(rig.primary)
        killed = record.now()
        rig.primary.kill()
        if kills_leader:
            leader.kill()
        _promote(scene)
    whom = "the primary and the leader" if kills_leader else "the primary"
    record.resumption(f"from kill -9 of {whom} to the first new entry", killed)
    scene.wait_for_status(lambda now: now["source"] == rig.primary.address, "the new source")


def _expect_block(scene: Scene, record: Record, words: str) -> None:
    """Waits until the replica is turned down in these words."""
    replica = scene.rig.replica.address
    status = scene.wait_for_status(
        lambda now: (
            now["source"] == replica or (now["state"] == "blocked" and words in now["reason"])
        ),
        f"a block with '{words}'",
    )
    expect(status["source"] != replica, f"it switched to a replica that {words}")
    record.note("Blocked", status["reason"])
    expect(any(words in node.process.log for node in scene.nodes), f"no log has '{words}'")


def _only_on_primary(scene: Scene) -> str:
    executed = (mysql.position().gtids for mysql in (scene.rig.primary, scene.rig.replica))
    return str(scene.rig.primary.value("SELECT GTID_SUBTRACT(%s, %s)", *executed))


def caught_up(scene: Scene, record: Record) -> None:
    """a switch to a replica that has caught up"""
    _fail_over(scene, record)
    _bring_back_as_replica(scene)


def with_the_leader(scene: Scene, record: Record) -> None:
    """a switch to a replica, while the leader is killed too"""
    _fail_over(scene, record, kills_leader=True)
    _bring_back_as_replica(scene)


def _lag(scene: Scene, record: Record, acknowledged: bool) -> None:
    rig = scene.rig
    with scene.writer.paused():
        scene.wait_for_flush()
        rig.replica.catch_up(rig.primary)
        rig.replica.sql("STOP REPLICA SQL_THREAD")
        if acknowledged:
            scene.writer.alter()
            scene.wait_for_flush()
        else:
            scene.kill_consumer()
            client = scene.leader().subscribe()
            row_id = scene.writer.alter()
            while scene.target.last_id < row_id:
                scene.target.take(batch_line(scene.names[0], client.next_batch()))
            client.close()
        missing = _only_on_primary(scene)
        end = rig.primary.position()
        scene.wait(
            lambda: rig.replica.sql("SHOW REPLICA STATUS")[0][5:7] == (end.file, end.offset),
            "the relay log to be complete",
        )
        record.before_fault()
        rig.primary.kill()
        _expect_block(scene, record, f"lacks the transactions {missing}")
        if not acknowledged:
            scene.start_consumer()
        cured = record.now()
        rig.replica.sql("START REPLICA SQL_THREAD")
        caught = "SELECT GTID_SUBSET(%s, @@GLOBAL.gtid_executed)"
        scene.wait(lambda: rig.replica.value(caught, end.gtids), "the replica to catch up")
        _promote(scene)
    record.resumption("from the replica's going on to the first new entry", cured)
    _bring_back_as_replica(scene)


def lagging(scene: Scene, record: Record) -> None:
    """a switch to a replica that lacks acknowledged transactions, until it has caught up"""
    _lag(scene, record, acknowledged=True)


def lagging_unacknowledged(scene: Scene, record: Record) -> None:
    """a switch to a replica that lacks what was delivered, though not acknowledged"""
    _lag(scene, record, acknowledged=False)


def purged(scene: Scene, record: Record) -> None:
    """the replica has purged transactions that are still needed, and the primary comes back"""
    rig = scene.rig
    with scene.writer.paused():
        scene.wait_for_flush()
        leader = record.before_fault()
        for node in (*scene.standbys(), leader):
            node.stop()
        read = rig.primary.position().gtids
        scene.writer.alter()
        needed = rig.primary.value("SELECT GTID_SUBTRACT(@@GLOBAL.gtid_executed, %s)", read)
        rig.replica.catch_up(rig.primary)
        rig.replica.purge_binlog()
        rig.primary.kill()
        for node in scene.nodes:
            node.boot()
        _expect_block(scene, record, f"has purged the transactions {needed}")
        rig.primary.start()
        scene.writer.move_to(rig.primary)
        cured = record.now()
    record.resumption("from the primary's return to the first new entry", cured)
    rig.attach_replica()


def old_primary_returns(scene: Scene, record: Record) -> None:
    """after a switch the old primary comes back writable, and takes a write"""
    rig = scene.rig
    _fail_over(scene, record)
    switches = sum(node.process.log.count("has switched") for node in scene.nodes)
    old = rig.replica
    old.start()
    errant = old.commit(f"CREATE DATABASE IF NOT EXISTS {scene.database}_errant")
    _expect_block(scene, record, f"only {old.address} has {errant}")
    with contextlib.closing(scene.leader().connect()) as client:
        client.login()
        expect("is blocked" in refusal_of(client.get), "a get was served from diverged primaries")
    cured = record.now()
    old.sql("SET GLOBAL read_only = ON")
    record.resumption("from making the old primary read-only to the first new entry", cured)
    now = sum(node.process.log.count("has switched") for node in scene.nodes)
    expect(now == switches, "it went back and forth between the two primaries")
    rig.primary.sql("SET gtid_next = %s; BEGIN; COMMIT; SET gtid_next = AUTOMATIC", errant)
    rig.attach_replica()


def end_dump(scene: Scene, record: Record) -> None:
    """the source ends the binlog connection"""
    record.before_fault()
    for thread in scene.rig.primary.dump_threads():
        with contextlib.suppress(pymysql.MySQLError):  # It has just ended by itself.
            scene.rig.primary.sql(f"KILL {thread}")
    record.resumption("from the end of the dump to the first new entry", record.now())
    scene.rig.attach_replica()
