"""Plays scenarios and prints their records."""

import os
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

from drill.kafka_scene import KafkaRig, KafkaScene
from drill.outputs_scene import OutputsRig, OutputsScene
from drill.record import Record
from drill.rig import Rig, Timing
from drill.scene import DrillError, Layout, Scene

# It takes the kind of scene that goes with its rig. Its docstring is its title.
Play = Callable[[Any, Record], None]

_SHOWN_LOG_LINES = 40


class Drill(NamedTuple):
    summary: str
    timing: Timing
    scenarios: list[tuple[Play, Layout]]
    rig: type[Rig] = Rig


def _new_scene(rig: Rig, layout: Layout) -> Scene:
    if isinstance(rig, OutputsRig):
        return OutputsScene(rig, layout)
    return KafkaScene(rig, layout) if isinstance(rig, KafkaRig) else Scene(rig, layout)


def run_scenario(rig: Rig, play: Play, layout: Layout) -> bool:
    with _new_scene(rig, layout) as scene:
        record = Record(scene)
        try:
            scene.start()
            play(scene, record)
            scene.restore()
            record.finish()
        except DrillError as error:
            record.failure = str(error)
        except Exception as error:  # The record and the logs may explain that too.
            traceback.print_exc()
            record.failure = repr(error)
        for label, text in record.lines():
            print(f"  {label:24}{text}", flush=True)
        if not record.violations():
            return True
        for node in scene.nodes:
            print(f"\nThe end of the log of node {node.name}, {node.address}:")
            print(*node.log.splitlines()[-_SHOWN_LOG_LINES:], sep="\n", flush=True)
        return False


def run_drill(name: str, drill: Drill) -> bool:
    """Stops at the first failure, which may have left the rig broken."""
    with drill.rig(drill.timing) as rig:
        print(
            f"== {name}: MySQL {rig.primary.version}, tick {drill.timing.tick_ms} ms,"
            f" session {drill.timing.session_ms} ms, {len(os.sched_getaffinity(0))} cores for all,"
            f" load {os.getloadavg()[0]:.1f}"
        )
        for play, layout in drill.scenarios:
            print(f"\n{name}: {play.__doc__}", flush=True)
            if not run_scenario(rig, play, layout):
                return False
        print()
    return True
