"""Upgrades a throwaway cluster from an earlier release, one node at a time, under writes."""

import argparse
import sys
from pathlib import Path

from drill.consumer import JAVA
from drill.kafka_faults import settle
from drill.kafka_scene import KafkaRig, KafkaScene
from drill.node import Node
from drill.node_faults import switch_to
from drill.outputs_faults import judge_outputs
from drill.outputs_scene import COPY, EVENTS, OutputsRig, OutputsScene, events_output
from drill.record import Record
from drill.rig import QUICK
from drill.runner import Drill, run_drill
from drill.scene import Layout, Scene, expect
from drill.writer import FIRST_COLUMNS
from harness.admin import write_secret
from harness.applier import ACCOUNT
from harness.mysql import PASSWORD
from harness.outputs import consumer_in, named
from harness.paths import MILLRACE
from harness.process import Process
from harness.server import environment

_APPLY_ID = 7


def _upgrade(scene: Scene, node: Node) -> None:
    """It comes back with the scene's present settings."""
    node.stop()
    node.program = MILLRACE
    write_secret(node, "db", PASSWORD)
    scene.set_up(node, scene.tsdb)
    scene.restore()
    scene.wait_for_row(scene.writer.alter())


def _lead_with(scene: Scene, node: Node) -> None:
    if scene.leader() is not node:
        switch_to(scene, node.address)
    scene.wait_until_whole()
    scene.wait_for_row(scene.writer.alter())


def _start_released_apply(scene: OutputsScene) -> Process:
    url = f"mysql://{ACCOUNT}:{PASSWORD}@{scene.copy.address}"
    options = ["--zk", scene.hosts, "--target", url, f"--client-id={_APPLY_ID}", "--ddl=all"]
    table, source = scene.writer.table, scene.rig.primary
    with scene.writer.paused():
        scene.copy.sql(f"CREATE DATABASE {scene.database}; USE {scene.database}")
        scene.copy.sql(source.sql(f"SHOW CREATE TABLE {table}")[0][1])
        for row in source.sql(f"SELECT * FROM {table}"):
            scene.copy.sql(f"INSERT INTO {table} VALUES %s", row)
        applier = Process([scene.layout.program, "apply", *options], environment())
        scene.wait(lambda: "consuming from" in applier.log, "the applier to connect")
    return applier


def add_outputs(scene: OutputsScene, record: Record) -> None:
    """a Kafka output comes with the first upgraded node, and at the end `apply` becomes one"""
    applier = _start_released_apply(scene)
    try:
        scene.wait_for_flow(str(_APPLY_ID))
        first = record.before_fault()
        (last,) = scene.standbys()
        scene.add_settings(named({EVENTS: scene.outputs[EVENTS] | {"snapshot": "initial"}}))
        _upgrade(scene, first)
        _lead_with(scene, first)
        reason = scene.wait_for_trouble(EVENTS)
        record.note("While a node is old", reason)
        expect(last.address in reason, "the output does not name the node that it waits for")
        refusal = first.command("output", "pause", EVENTS)
        expect(refusal.returncode == 1, "an output was paused while a released node could lead")

        killed = record.now()
        first.kill()
        record.takeover("from kill -9 to the released node's first entry", killed)
        scene.restore()
        scene.wait_for_flow(str(_APPLY_ID))
        early = scene.kafka.read_to_end(scene.database, committed=False)
        expect(not early, f"{len(early)} records came while a released node could lead")

        _upgrade(scene, last)
        scene.wait_for_flow(str(_APPLY_ID), EVENTS)
        expect(applier.running, f"the released applier has ended: {applier.log[-2000:]}")
    finally:
        applier.kill()

    # Nothing changes row 1 at the source, so only a new load would put it back.
    table = scene.writer.table
    scene.copy.sql(f"UPDATE {table} SET kept = 'mark' WHERE id = 1")
    scene.add_settings(named({COPY: scene.outputs[COPY] | {"clientId": _APPLY_ID}}))
    for node in scene.nodes:
        _upgrade(scene, node)
    scene.wait_for_flow(COPY)
    kept = scene.copy.value(f"SELECT kept FROM {table} WHERE id = 1")
    expect(kept == "mark", "the copy was loaded again")
    scene.copy.sql(f"UPDATE {table} SET kept = 'kept:1' WHERE id = 1")
    for _ in FIRST_COLUMNS:  # The topic's reader learns the columns from the ALTERs that it sees.
        scene.writer.alter()
    judge_outputs(scene, record)


def name_the_server_mode(scene: KafkaScene, record: Record) -> None:
    """a cluster that publishes to Kafka is upgraded, and then its mode becomes a named output"""
    record.before_fault()
    for node in scene.nodes:
        _upgrade(scene, node)
        _lead_with(scene, node)
    settle(scene, record)
    events = events_output(scene.kafka, scene.database) | {"clientId": 1001}
    scene.add_settings(named({EVENTS: events}))
    for node in scene.nodes:
        node.stop()
        node.add_keys({"canal.serverMode": "tcp"})
        scene.set_up(node, scene.tsdb)
        node.boot()
        scene.wait_for_row(scene.writer.alter())
    scene.wait_until_whole()
    settle(scene, record)
    expect(consumer_in(scene.destination(), EVENTS), "the cursor has not become the output's")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the earlier release's millrace")
    program = parser.parse_args().program
    java = Layout(consumer=JAVA, program=program)
    topic = Layout(consumer="librdkafka, on a topic of three partitions", program=program)
    drills = {
        "upgrade": Drill("", QUICK, [(add_outputs, java)], OutputsRig),
        "upgrade with Kafka": Drill("", QUICK, [(name_the_server_mode, topic)], KafkaRig),
    }
    failed = [name for name, drill in drills.items() if not run_drill(name, drill)]
    print(f"Failed: {', '.join(failed)}" if failed else "Passed.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
