"""Faults around a destination that the API owns, with a TCP client and two outputs."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from drill.node import Node
from drill.outputs_scene import COPY, EVENTS, PATH, OutputsScene
from drill.record import Record
from drill.runner import Play
from drill.scene import expect
from drill.topic import judge_topic
from harness.admin import Reply
from harness.applier import exact_rows

# Each node edits one of these, which restarts that output and changes nothing that is delivered.
_EDITED = (f"millrace.output.{EVENTS}.canalBatchSize", f"millrace.output.{COPY}.group")
_EDITS = 5


def judge_outputs(scene: OutputsScene, record: Record) -> None:
    """Lets both catch up, and compares them with the source."""
    with scene.writer.paused():
        scene.wait_for_flow(EVENTS, COPY)
        judge_topic(scene.kafka, scene.database, record)
        source, copy = (exact_rows(m, scene.writer.table) for m in (scene.rig.primary, scene.copy))
    expect(
        source == copy,
        f"the copy lacks {(source - copy).total()} rows and has {(copy - source).total()} others",
    )
    record.note("The MySQL copy", f"equals the source's {source.total()} rows")


def _kill_leader(scene: OutputsScene, record: Record, leader: Node) -> None:
    killed = record.now()
    leader.kill()
    scene.writer.alter()
    record.takeover("from kill -9 to the first new entry", killed)


def kill_leader(scene: OutputsScene, record: Record) -> None:
    """kill -9 of the leader"""
    _kill_leader(scene, record, record.before_fault())


def _expect_others_to_go_on(scene: OutputsScene, record: Record, held: str, other: str) -> None:
    term, series = scene.destination()["term"], scene.target.series
    scene.writer.alter()
    gtids = scene.rig.primary.position().gtids
    record.note(f"Held up: {held}", scene.wait_for_trouble(held))
    scene.wait_for_flow(other)
    expect(not scene.has_passed(held, gtids), f"{held} passed rows that it could not deliver")
    expect(
        (scene.destination()["term"], scene.target.series) == (term, series),
        f"the trouble of {held} interrupted the others",
    )


def kill_broker(scene: OutputsScene, record: Record) -> None:
    """kill -9 of the broker, and of the leader while the broker is down"""
    leader = record.before_fault()
    scene.kafka.kill()
    _expect_others_to_go_on(scene, record, EVENTS, COPY)
    _kill_leader(scene, record, leader)
    scene.restore()
    _expect_others_to_go_on(scene, record, EVENTS, COPY)
    scene.kafka.start()


def kill_copy(scene: OutputsScene, record: Record) -> None:
    """kill -9 of the copy's MySQL"""
    record.before_fault()
    scene.copy.kill()
    _expect_others_to_go_on(scene, record, COPY, EVENTS)
    scene.copy.start()


def _edit_at_once(scene: OutputsScene, **members: object) -> list[Reply]:
    """Each node gives its key a value that it has not had. Those that are taken must be kept."""
    value = str(100 + scene.apis[scene.nodes[0]].get(PATH)["revision"])
    both = threading.Barrier(len(_EDITED))

    def edit(node: Node, key: str) -> Reply:
        both.wait()
        return scene.apis[node].send("PATCH", PATH, {"properties": {key: value}, **members})

    with ThreadPoolExecutor() as threads:
        replies = list(threads.map(edit, scene.nodes, _EDITED))
    for api in scene.apis.values():
        stored = api.get(PATH)["properties"]
        for key, reply in zip(_EDITED, replies, strict=True):
            expect(
                (stored.get(key) == value) == (reply.status == 200),
                f"{key}={value} was answered with {reply.status}, and is {stored.get(key)}",
            )
    return replies


def edit_on_both_nodes(scene: OutputsScene, record: Record) -> None:
    """edits on two nodes at once, and kill -9 of the leader right after the last"""
    leader = record.before_fault()
    api = scene.apis[scene.standbys()[0]]
    before, series = api.get(PATH), scene.target.series
    revision = before["revision"]
    for _ in range(_EDITS):
        statuses = sorted(each.status for each in _edit_at_once(scene, baseRevision=revision))
        expect(statuses == [200, 409], f"two edits of one revision were answered with {statuses}")
        made = sorted(each.body.get("revision", 0) for each in _edit_at_once(scene))
        expect(made == [revision + 2, revision + 3], f"after {revision + 1} came revisions {made}")
        revision += 3
        scene.wait_for_row(scene.writer.alter())
    api.wait_for(PATH, runningRevision=revision)
    scene.wait_for_flow(EVENTS, COPY)
    expect(
        (scene.destination()["term"], scene.target.series) == (before["term"], series),
        "edits of the outputs interrupted the TCP client",
    )
    _edit_at_once(scene)
    _kill_leader(scene, record, leader)
    api.wait_for(PATH, revision=revision + 2, runningRevision=revision + 2)
    record.note("Edits", f"{revision + 2} revisions; none that was taken is lost")


_FAULTS: tuple[Callable[[OutputsScene, Record], None], ...] = (
    kill_leader,
    kill_broker,
    kill_copy,
    edit_on_both_nodes,
)


def each_in_turn(rounds: int) -> Play:
    def play(scene: OutputsScene, record: Record) -> None:
        """a dead leader, broker and target, and concurrent edits, under writes and DDL"""
        scene.wait_for_flow(EVENTS, COPY)
        for fault in _FAULTS * rounds:
            print(f"  row {scene.target.last_id:6}  {fault.__doc__}", flush=True)
            fault(scene, record)
            scene.restore()
            judge_outputs(scene, record)

    return play
