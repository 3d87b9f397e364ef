"""What a scenario has seen, the verdict on it, and how both are printed."""

import re
import statistics
import time
from dataclasses import dataclass

from drill.node import Node
from drill.scene import Scene, Status
from drill.target import Row, Target
from harness.mysql import execute

_SHOWN_ALTERS = 4


@dataclass(frozen=True)
class Moment:
    """When a fault or its cure began."""

    time: float
    last_id: int
    series: dict[str, int]  # Of the last batch, by destination.


def _position(file: str, offset: int, gtids: str) -> str:
    return f"{file}:{offset} {gtids}"


class Record:
    """Of several faults it shows the positions around the last, and the times of all."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.failure = ""
        self._before: list[tuple[str, str]] = []
        self._after: list[tuple[str, str]] = []
        self._notes: dict[str, str] = {}
        self._times: dict[str, list[float]] = {}
        self._start = "none"
        self._final_state = "not compared"
        self._differs = False
        self._series = 0
        self._logged: dict[int, int] = {}  # The length of each process's log.

    def note(self, label: str, text: str) -> None:
        self._notes[label] = text

    def before_fault(self) -> Node:
        """Notes where everything stands. Returns the leader."""
        self._before = self._standing("before")
        self._series = self.scene.target.series
        self._logged = {node.process.pid: len(node.process.log) for node in self.scene.nodes}
        return self.scene.leader()

    def now(self) -> Moment:
        scene = self.scene
        scene.read_journal()
        series = {name: target.series for name, target in scene.targets.items()}
        return Moment(time.monotonic(), scene.writer.last_id, series)

    def takeover(self, label: str, since: Moment, names: list[str] | None = None) -> None:
        """Waits until each destination has had a new row from a new leader, and notes the time."""

        def time_of(name: str) -> float:
            arrivals = self.scene.targets[name].arrivals
            old = since.series[name]
            self.scene.wait(lambda: arrivals[-1].series > old, f"a row from a new leader of {name}")
            return next(each.time for each in arrivals if each.series > old)

        self._recovered(label, max(map(time_of, names or self.scene.names)) - since.time)

    def resumption(self, label: str, since: Moment) -> None:
        """The same for a row that was written after that moment, from whichever leader."""
        self.scene.wait_for_row(since.last_id + 1)
        arrivals = self.scene.target.arrivals
        arrived = next(each.time for each in arrivals if each.last_id > since.last_id)
        self._recovered(label, arrived - since.time)

    def stopwatch(self, label: str, since: Moment) -> None:
        self._recovered(label, time.monotonic() - since.time)

    def _recovered(self, label: str, seconds: float) -> None:
        self._times.setdefault(label, []).append(seconds)
        self._start = self._new_start()

    def _standing(self, when: str) -> list[tuple[str, str]]:
        scene = self.scene
        status = scene.destination()
        cursor = next(each for each in status["consumers"] if each["clientId"] == 1001)
        names = {node.address: node.name for node in scene.nodes}
        leader = f"{names.get(status['leader'])}, term {status['term']}, reads {status['source']}"
        lines = [
            (f"Leader {when}", leader),
            (f"Source position {when}", _position(*scene.rig.primary.position())),
            (f"Cursor {when}", _position(cursor["file"], cursor["offset"], cursor["gtids"])),
        ]
        return lines + [
            (f"TSDB of {node.name} {when}", _describe_tsdb(node, cursor)) for node in scene.nodes
        ]

    def finish(self) -> None:
        """Lets the consumer catch up, and compares its table with the source's."""
        scene = self.scene
        with scene.writer.paused():
            scene.writer.alter()
            scene.wait_for_flush()
            self._after = self._standing("after")
            source = self.source_rows()
            differing = [n for n, each in scene.targets.items() if each.contents() != source]
        self._differs = bool(differing)
        self._final_state = (
            f"differs from the source's {len(source)} rows in {', '.join(differing)}"
            if differing
            else f"equals the source's {len(source)} rows"
        )

    def _new_start(self) -> str:
        scene = self.scene
        process = scene.leader().process
        news = process.log[self._logged.get(process.pid, 0) :]
        starts = re.findall(rf"\[{scene.names[0]}\] client 1001 reads from (.*)", news)
        parts = [f"reads from {start}" for start in starts[-1:]]
        if (series := scene.target.series) != self._series:
            parts.append(f"first entry at {scene.target.first_entries[series]}")
        return "; ".join(parts) or "none; the stream went on"

    def source_rows(self) -> dict[int, Row]:
        table = self.scene.writer.table
        with self.scene.rig.primary.connect() as session:
            names = [column[0] for column in execute(session, f"SHOW COLUMNS FROM {table}")]
            return {
                row[0]: {n: str(v) for n, v in zip(names, row, strict=True) if v is not None}
                for row in execute(session, f"SELECT * FROM {table}")
            }

    def violations(self) -> list[str]:
        """Empty if all is well. It takes no longer for a long run."""
        found = [self.failure] if self.failure else []
        for name, target in self.scene.targets.items():
            if target.lost_rows or target.lost_alters:
                found.append(f"{name} lost {target.lost_rows} rows and {target.lost_alters} ALTERs")
            if target.misnamed:
                found.append(f"{name} has misnamed columns, first in {target.first_misnamed}")
            if steps := self.scene.cursors[name].steps_back:
                found.append(f"the cursor of {name} moved back {steps[0]}")
        if self._differs:
            found.append("the target differs from the source")
        return found

    def lines(self) -> list[tuple[str, str]]:
        targets = self.scene.targets.values()
        cursors = self.scene.cursors.values()
        violations = self.violations()
        return [
            ("Consumer", self.scene.layout.consumer),
            *self._before,
            *self._notes.items(),
            ("New start position", self._start),
            *self._after,
            ("DDL positions", _describe_alters(self.scene.target)),
            ("Rows lost", str(sum(each.lost_rows for each in targets))),
            (
                "Rows repeated",
                f"{sum(each.repeated_rows for each in targets)}; acknowledged transactions"
                f" repeated: {sum(each.repeated_acknowledged for each in targets)}",
            ),
            ("Rows misnamed", str(sum(each.misnamed for each in targets))),
            (
                "Cursor moved back",
                f"{sum(len(each.steps_back) for each in cursors)} times in"
                f" {sum(each.seen for each in cursors)} writes seen;"
                f" {sum(each.unseen for each in cursors)} unseen",
            ),
            ("Final target state", self._final_state),
            *(
                ("Recovery time", f"{_describe_times(times)} {label}")
                for label, times in self._times.items()
            ),
            ("Verdict", "FAILED: " + "; ".join(violations) if violations else "passed"),
        ]


def _describe_tsdb(node: Node, cursor: Status) -> str:
    tsdb = node.tsdb
    if not tsdb.mysql.sql(f"SHOW TABLES FROM {tsdb.name} LIKE 'millrace_history_meta'"):
        return "empty"
    identity = tsdb.mysql.value(
        f"SELECT CAST(store_id AS CHAR) FROM {tsdb.name}.millrace_history_meta"
    )
    versions = tsdb.versions()
    wanted = cursor["schemaVersion"]
    return (
        f"id {identity}, {'has' if wanted in versions else 'LACKS'} the cursor's schema version"
        f" {wanted[:12]}, newest {versions[-1][:12] if versions else 'none'}"
    )


def _describe_alters(target: Target) -> str:
    shown = [
        position + (f" (came {target.alters[column]} times)" if target.alters[column] > 1 else "")
        for column, position in list(target.alter_positions.items())[-_SHOWN_ALTERS:]
    ]
    earlier = len(target.alters) - len(shown)
    return ", ".join([f"{earlier} earlier"] * (earlier > 0) + shown) or "none"


def _describe_times(times: list[float]) -> str:
    if len(times) == 1:
        return f"{times[0]:.2f} s"
    return f"{statistics.median(times):.2f} s (median of {len(times)}, longest {max(times):.2f} s)"
