"""Scenarios about a consumer's cursor and acks."""

import contextlib
import json
import signal

from drill.node import refusal_of
from drill.node_faults import switch_to
from drill.record import Record
from drill.scene import Scene, expect


def damaged_cursor(scene: Scene, record: Record) -> None:
    """a new leader finds the cursor cut short, then missing, then incomplete; it is restored"""
    leader = record.before_fault()
    standbys = scene.standbys()
    for node in standbys:
        node.stop()
    leader.kill()
    scene.wait_for_status(lambda now: now["state"] == "vacant", "its session to expire")
    killed = record.now()
    scene.writer.alter()
    keeper, path = scene.keeper, scene.tree.cursor
    sound = keeper.get(path)[0]

    def expect_block(label: str, words: str) -> None:
        def has_served() -> bool:
            return scene.target.series > killed.series[scene.names[0]]

        status = scene.wait_for_status(
            lambda now: has_served() or (now["state"] == "blocked" and words in now["reason"]),
            f"a block with '{words}'",
        )
        expect(not has_served(), f"it served from a cursor that is {label}")
        expect(not status["source"], "the status names a source before the stored choice is read")
        record.note(f"Blocked, {label}", status["reason"])

    keeper.set(path, sound[: len(sound) // 2])
    standbys[0].boot()
    expect_block("cut short", "cursor is not JSON")
    keeper.delete(path)
    expect_block("missing", "cursor is missing")
    incomplete = json.loads(sound)
    del incomplete["millrace"]["position"]
    keeper.create(path, json.dumps(incomplete).encode())
    expect_block("incomplete", "cursor: ")
    cured = record.now()
    keeper.set(path, sound)
    record.takeover("from restoring the cursor to the first new entry", cured)


def killed_before_ack(scene: Scene, record: Record) -> None:
    """the consumer is killed after its write and before its ack"""
    record.before_fault()
    scene.kill_consumer()
    scene.writer.alter()
    code = scene.start_consumer("--die-before-ack").process.wait()
    expect(code == -signal.SIGKILL, f"the consumer exited with {code}")
    scene.kill_consumer()
    repeated = scene.target.repeated_rows
    restarted = record.now()
    scene.start_consumer()
    record.resumption("from the consumer's restart to the first new entry", restarted)
    expect(scene.target.repeated_rows > repeated, "the rows without an ack did not come again")


def old_batch_id(scene: Scene, record: Record) -> None:
    """a batch id of the last leader is acknowledged on the new one"""
    scene.kill_consumer()
    first = record.before_fault()
    second = scene.standbys()[0]
    scene.writer.alter()
    # Each batch is the first of its term, so ids that start afresh would be equal. Neither is
    # applied, so an ack that counted would also lose rows.
    switch_to(scene, second.address)
    with contextlib.closing(second.subscribe()) as client:
        old = client.next_batch()
    asked = record.now()
    switch_to(scene, first.address)
    with contextlib.closing(first.subscribe()) as client:
        new = client.next_batch()
        client.ack(old.id)
        refusal = refusal_of(client.confirm)
    expect(refusal, f"the new leader took the ack of {old.id}")
    record.note("The new leader said", f"{refusal} (its open batch is {new.id})")
    scene.start_consumer()
    record.takeover("from the switchover, over the refused ack, to the first new entry", asked)
