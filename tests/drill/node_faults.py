"""Scenarios in which a node dies, stops or freezes.

Here and in the other files of faults, a scenario starts from a whole cluster, and leaves one that
`Scene.restore` makes whole again. So chaos can chain them.
"""

import contextlib
import json
import time
from collections import Counter
from dataclasses import replace

from drill.journal import batch_line
from drill.node import Node, refusal_of
from drill.record import Record
from drill.scene import Scene, expect
from harness import wire
from harness.client import Client, RefusedError
from harness.server import millrace


def _kill(scene: Scene, record: Record, leader: Node, orphans: list[str]) -> None:
    expiry: list[float] = []
    scene.keeper.exists(scene.tree.running, lambda _: expiry.append(time.monotonic()))
    killed = record.now()
    leader.kill()
    scene.writer.alter()
    goal = "the first new entry" + (f" of all its {len(orphans)}" if len(orphans) > 1 else "")
    record.takeover(f"from kill -9 to {goal}", killed, orphans)
    scene.wait(lambda: expiry, "the news of the expiry")
    record.takeover(
        f"from the session's expiry to {goal}", replace(killed, time=expiry[0]), orphans
    )


def kill_after_flush(scene: Scene, record: Record) -> None:
    """kill -9 of the leader between two ALTERs, with the stored cursor between them too"""
    scene.writer.alter()
    scene.wait_for_flush()
    leader = record.before_fault()
    _kill(scene, record, leader, scene.names)


def kill_before_flush(scene: Scene, record: Record) -> None:
    """kill -9 of the leader between two ALTERs, with the stored cursor before both"""
    leader = record.before_fault()
    scene.writer.transact()
    leader.valve.shut_at(scene.tree.cursor.encode())
    scene.wait(lambda: leader.valve.is_shut, "a write of the cursor")
    row_id = scene.writer.alter()
    column = f"c{scene.writer.alters + 3}"
    scene.wait_for_row(row_id)
    killed = record.now()
    leader.kill()
    scene.writer.alter()
    record.takeover("from kill -9, with its last flush held up, to the first new entry", killed)
    leader.valve.open()
    scene.wait_for_row(row_id)
    expect(scene.target.alters[column] > 1, "the ALTER after the stored cursor did not come again")


def kill_and_restart(scene: Scene, record: Record) -> None:
    """kill -9 of the leader, which is back on its address before its session has expired"""
    leader = record.before_fault()
    killed = record.now()
    leader.kill()
    leader.boot()
    record.takeover("from kill -9 and a restart to the first new entry", killed)


def kill_standby(scene: Scene, record: Record) -> None:
    """kill -9 of a standby"""
    record.before_fault()
    standby = scene.standbys()[0]
    standby.kill()
    scene.wait_for_status(lambda now: standby.address not in str(now["standbys"]), "it to go")


def rolling_restart(scene: Scene, record: Record) -> None:
    """SIGTERM and a restart of each node, with an ALTER before each"""
    waiting = list(scene.nodes)
    while waiting:
        scene.wait_for_row(scene.writer.alter())
        if scene.leader() in waiting:
            node = record.before_fault()
            stopped = record.now()
            node.stop()
            record.takeover("from SIGTERM to the first new entry", stopped)
        else:
            node = waiting[0]
            node.stop()
        waiting.remove(node)
        scene.restore()


def switchover(scene: Scene, record: Record) -> None:
    """`millrace switchover --to`, then Canal's active:false"""
    scene.wait_for_row(scene.writer.alter())
    record.before_fault()
    successor = scene.standbys()[-1]
    asked = record.now()
    switch_to(scene, successor.address)
    record.takeover("from `millrace switchover` to the first new entry", asked)
    record.before_fault()
    asked = record.now()
    inactive = json.dumps({"active": False, "address": successor.address})
    scene.keeper.retry(scene.keeper.set, scene.tree.running, inactive.encode())
    record.takeover("from active:false to the first new entry", asked)


def switch_to(scene: Scene, address: str) -> None:
    result = millrace("switchover", scene.names[0], "--to", address, "--zk", scene.hosts)
    expect(result.returncode == 0, f"the switchover failed: {result.stdout}{result.stderr}")


def _delivers(client: Client) -> bool:
    try:
        return bool(wire.Messages.FromString(client.receive(wire.Packet.MESSAGES)).messages)
    except RefusedError:
        return False


def freeze(scene: Scene, record: Record) -> None:
    """the leader is frozen past its session, then woken with gets and an ack waiting"""
    leader = record.before_fault()
    scene.kill_consumer()
    with contextlib.ExitStack() as stack:
        parked, getting, acking = (
            stack.enter_context(contextlib.closing(leader.subscribe())) for _ in range(3)
        )
        scene.writer.alter()
        batch = acking.next_batch(size=0)
        scene.target.take(batch_line(scene.names[0], batch))
        # It never fills, and its time runs out during the freeze.
        wait_ms = scene.rig.timing.session_ms
        unfillable = wire.Get(fetch_size=1 << 20, timeout=wait_ms, unit=2, **parked.identity)
        parked.send(wire.Packet.GET, unfillable)
        expect(leader.holds_lease(scene.names[0]), "the leader had no lease to begin with")
        frozen = record.now()
        leader.process.freeze()
        acking.ack(batch.id)
        getting.send(wire.Packet.GET, wire.Get(fetch_size=1000, timeout=-1, **getting.identity))
        scene.start_consumer()
        scene.writer.alter()
        record.takeover("from SIGSTOP to the first new entry", frozen)
        scene.wait_for_flush()
        leader.process.thaw()
        expect(not _delivers(getting), "the deposed leader answered a get with entries")
        expect(not _delivers(parked), "the deposed leader answered a waiting get with entries")
        refusal = refusal_of(acking.confirm)
        expect("should start first" in refusal, f"the deposed leader looked at an ack: {refusal}")
        record.note("The woken leader said", refusal)


def late_write(scene: Scene, record: Record) -> None:
    """a cursor write of a deposed leader arrives late, in a session that is still alive"""
    leader = record.before_fault()
    term = scene.destination()["term"]
    (standby,) = scene.standbys()
    leader.valve.shut_at(scene.tree.cursor.encode())
    scene.wait(lambda: leader.valve.is_shut, "a write of the cursor")
    # Until the next leader has written, nothing but the fence stands in the late write's way.
    standby.valve.shut_at(b'"series"')
    deposed = record.now()
    for path in (scene.tree.leader, scene.tree.running):
        scene.keeper.delete(path)
    scene.wait(lambda: standby.valve.is_shut, "the first write of the next leader")
    version = scene.keeper.exists(scene.tree.cursor).version
    leader.valve.open()
    leader.wait_for_log(f"has lost the lead of term {term}")
    scene.keeper.sync(scene.tree.cursor)
    expect(
        scene.keeper.exists(scene.tree.cursor).version == version,
        f"the leader of term {term} wrote the cursor in term {term + 1}",
    )
    standby.valve.open()
    record.takeover("from the deletion of its nodes to the first new entry", deposed)


def kill_with_many(scene: Scene, record: Record) -> None:
    """kill -9 of one of three nodes that share 100 destinations"""

    def leads() -> dict[str, str]:
        return {each["name"]: each["leader"] for each in scene.status()["destinations"]}

    def is_even() -> bool:
        counts = Counter(leads().values())
        shares = [counts[node.address] for node in scene.nodes]
        return sum(shares) == len(scene.names) and max(shares) - min(shares) <= 1

    scene.wait(is_even, "the leaders to spread evenly", period=0.5)
    scene.writer.alter()
    scene.wait_for_flush()
    leader = record.before_fault()
    orphans = [name for name, address in leads().items() if address == leader.address]
    _kill(scene, record, leader, orphans)
    scene.wait_for_flush()
    record.note("Leads afterwards", " and ".join(map(str, Counter(leads().values()).values())))
