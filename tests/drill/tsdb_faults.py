"""Scenarios in which the schema history is wrong or down."""

from drill.record import Record
from drill.scene import Scene, expect
from harness.tsdb import Tsdb


def _take_over_with(scene: Scene, record: Record, tsdb: Tsdb) -> None:
    standby, *others = scene.standbys()
    for node in (standby, *others):
        node.stop()
    scene.set_up(standby, tsdb)
    standby.boot()
    scene.writer.alter()
    scene.wait_for_flush()
    leader = record.before_fault()
    leader.kill()
    killed = record.now()
    scene.writer.alter()

    def has_served() -> bool:
        return scene.target.series > killed.series[scene.names[0]]

    status = scene.wait_for_status(
        lambda now: has_served() or (now["leader"], now["state"]) == (standby.address, "blocked"),
        "the standby to be blocked",
    )
    expect(not has_served(), "a standby served without the cursor's schema version")
    record.note("Blocked", status["reason"])
    version = status["consumers"][0]["schemaVersion"]
    expect(version in status["reason"], "the status does not name the missing version")
    expect(version in standby.process.log, "the log does not name the missing version")
    cured = record.now()
    leader.boot()
    record.takeover("from the start of a node with the right TSDB to the first new entry", cured)
    expect(scene.leader() is leader, "the lead is not with the node that has the right TSDB")
    standby.stop()
    scene.set_up(standby, scene.tsdb)


def stale(scene: Scene, record: Record) -> None:
    """the only standby has a backup of the TSDB from before the last ALTER"""
    backup = Tsdb(scene.rig.tsdb_host)
    mysql, original = backup.mysql, scene.tsdb.name
    for (table,) in mysql.sql(f"SHOW TABLES FROM {original}"):
        mysql.sql(
            f"CREATE TABLE {backup.name}.{table} LIKE {original}.{table};"
            f"INSERT INTO {backup.name}.{table} SELECT * FROM {original}.{table}"
        )
    _take_over_with(scene, record, backup)
    mysql.sql(f"DROP DATABASE {backup.name}")


def empty(scene: Scene, record: Record) -> None:
    """the only standby has an empty TSDB"""
    _take_over_with(scene, record, Tsdb(scene.rig.tsdb_host))


def _alter_while_down(scene: Scene, record: Record, kills_leader: bool) -> None:
    leader = record.before_fault()
    with scene.writer.paused():
        scene.rig.tsdb_host.kill()
        down = record.now()
        scene.writer.alter()
        gtids = scene.rig.primary.position().gtids
    status = scene.wait_for_status(
        lambda now: now["state"] == "interrupted" or scene.target.last_id > down.last_id,
        "the stream to wait at the ALTER",
    )
    record.note("Interrupted", status["reason"])
    if kills_leader:
        leader.kill()
        scene.wait_for_status(lambda now: now["term"] > status["term"], "a takeover")
    expect(scene.target.last_id <= down.last_id, "rows came after an ALTER that is not stored")
    expect(not scene.cursor.covers(gtids), "the cursor passed an ALTER that is not stored")
    scene.rig.tsdb_host.start()
    back = record.now()
    scene.wait_for_row(down.last_id + 1)
    record.stopwatch("from the TSDB's return to the first new entry", back)


def down_during_ddl(scene: Scene, record: Record) -> None:
    """the TSDB is down during an ALTER"""
    _alter_while_down(scene, record, kills_leader=False)


def down_during_takeover(scene: Scene, record: Record) -> None:
    """the TSDB is down during an ALTER, and then the leader is killed"""
    _alter_while_down(scene, record, kills_leader=True)
