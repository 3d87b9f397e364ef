"""Chains the other drills' scenarios on one cluster."""

import random
import time

from drill import consumer_faults, node_faults, source_faults, tsdb_faults, zookeeper_faults
from drill.record import Record
from drill.runner import Play
from drill.scene import Scene

FAULTS: tuple[Play, ...] = (
    node_faults.kill_after_flush,
    node_faults.kill_before_flush,
    node_faults.kill_and_restart,
    node_faults.kill_standby,
    node_faults.rolling_restart,
    node_faults.switchover,
    node_faults.freeze,
    zookeeper_faults.cut_off,
    zookeeper_faults.kill_its_leader,
    zookeeper_faults.lose_quorum,
    zookeeper_faults.kill_both_leaders,
    tsdb_faults.stale,
    tsdb_faults.empty,
    tsdb_faults.down_during_ddl,
    tsdb_faults.down_during_takeover,
    source_faults.caught_up,
    source_faults.with_the_leader,
    source_faults.lagging,
    source_faults.lagging_unacknowledged,
    source_faults.purged,
    source_faults.old_primary_returns,
    source_faults.end_dump,
    consumer_faults.damaged_cursor,
    consumer_faults.killed_before_ack,
    consumer_faults.old_batch_id,
)
_MOST_ROWS_BETWEEN_FAULTS = 40


def chaos(seed: int, minutes: float) -> Play:
    """The seed fixes the faults and the writes between them, though not their timing."""

    def play(scene: Scene, record: Record) -> None:
        """faults at random, under writes and DDL"""
        chance = random.Random(seed)
        began = time.monotonic()
        faults = 0
        while (elapsed := time.monotonic() - began) < minutes * 60 and not record.violations():
            fault = chance.choice(FAULTS)
            faults += 1
            record.note("Faults", f"{faults}, from the seed {seed}")
            print(f"  {elapsed:6.0f} s  row {scene.target.last_id:6}  {fault.__doc__}", flush=True)
            fault(scene, record)
            scene.restore()
            scene.wait_for_row(scene.writer.last_id + chance.randint(1, _MOST_ROWS_BETWEEN_FAULTS))

    return play
