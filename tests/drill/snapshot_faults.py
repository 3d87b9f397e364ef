"""A scenario in which a snapshot loses its leader and its source."""

from drill import source_faults
from drill.record import Record
from drill.scene import Scene, Status, expect
from harness.mysql import execute
from harness.server import DESTINATION

_OLD_ROWS = 2000


def _add_old_rows(scene: Scene) -> None:
    """They are in no binlog, so only the snapshot can bring them."""
    values = ", ".join(f"({-n}, 'kept:{n}')" for n in range(1, _OLD_ROWS + 1))
    insert = f"INSERT INTO {scene.writer.table} (id, kept) VALUES {values}"
    with scene.writer.paused():
        scene.rig.replica.catch_up(scene.rig.primary)
        for mysql in (scene.rig.primary, scene.rig.replica):
            with mysql.connect() as session:
                execute(session, f"SET sql_log_bin = 0; {insert}")


def _snapshot(status: Status) -> Status:
    return dict(status["consumers"][0]["snapshot"])


def _wait_for_more(scene: Scene) -> None:
    rows = _snapshot(scene.destination())["rows"]
    now = _snapshot(scene.wait_for_status(lambda s: _snapshot(s)["rows"] > rows, "more rows"))
    expect(now["state"] != "done", "the snapshot ended before the fault")
    with scene.writer.paused(), scene.rig.primary.connect() as session:
        update = f"UPDATE {scene.writer.table} SET kept = 'kept:at {rows}'"
        execute(session, f"{update} WHERE id < 0 AND id % 50 = 0")


def fail_over_in_mid_load(scene: Scene, record: Record) -> None:
    """kill -9 of the leader, and then of the primary, in the middle of a snapshot"""
    _add_old_rows(scene)
    order = ("--tables", ".*", "--where", "id < 0", "--rate", "10")
    scene.leader().succeed("snapshot", DESTINATION, *order)
    _wait_for_more(scene)
    leader = record.before_fault()
    killed = record.now()
    leader.kill()
    record.takeover("from kill -9 of the leader to the first new entry", killed)
    _wait_for_more(scene)
    source_faults.caught_up(scene, record)
    _wait_for_more(scene)
    scene.leader().succeed("snapshot", DESTINATION, "resume", "--rate", "0")
    done = _snapshot(scene.wait_for_status(lambda s: _snapshot(s)["state"] == "done", "its end"))
    record.note("Snapshot", done["text"])
    expect(done["rows"] == _OLD_ROWS, f"it sent {done['rows']} of {_OLD_ROWS} rows")
