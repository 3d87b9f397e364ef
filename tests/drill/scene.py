"""A cluster at work on a rig, with a writer and a consumer, and the ways to wait for it."""

import contextlib
import itertools
import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

from drill import tree
from drill.consumer import PYTHON, Consumer
from drill.cursor_watch import CursorWatch
from drill.node import Node
from drill.rig import Rig
from drill.target import Target
from drill.writer import Writer
from harness.paths import MILLRACE
from harness.process import PATIENCE
from harness.server import DESTINATION, millrace
from harness.tsdb import Tsdb

T = TypeVar("T")
Status = dict[str, Any]

_numbers = itertools.count(1)


class DrillError(Exception):
    """The cluster did not do what it promises."""


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise DrillError(otherwise)


@dataclass(frozen=True)
class Layout:
    nodes: int = 2
    destinations: int = 1
    consumer: str = PYTHON
    proxied: bool = False
    standby_source: bool = False
    pace: float = 0.02
    alter_every: int = 25
    properties: Mapping[str, object] = field(default_factory=dict)
    managed: bool = False  # On an OutputsRig: the API defines the destination, with its outputs.
    program: Path = MILLRACE  # That the nodes run at first.


class Scene:
    """Has its own chroot, database and TSDB. What concerns one destination concerns the first."""

    def __init__(self, rig: Rig, layout: Layout) -> None:
        self.rig = rig
        self.layout = layout
        self.names = [DESTINATION, *(f"{DESTINATION}{n}" for n in range(1, layout.destinations))]
        self.tree = tree.Tree(DESTINATION)
        self.targets = {name: Target() for name in self.names}
        self.target = self.targets[DESTINATION]
        self.consumer: Consumer | None = None
        self.database = f"drill{next(_numbers)}"
        self.hosts = f"{rig.zookeeper.hosts}/{self.database}"
        self.tsdb = Tsdb(rig.tsdb_host)
        self.writer = Writer(rig.primary, self.database, layout.pace, layout.alter_every)
        self._master = rig.primary
        self._settings: dict[str, object] = {"filter.regex": rf"{self.database}\.work"}
        if layout.standby_source:
            self._settings |= {
                "standby.address": rig.replica.address,
                "detecting.enable": "true",
                "detecting.heartbeatHaEnable": "true",
                "detecting.interval.time": 1,
                "detecting.retry.threshold": 1,
            }
        self._stack = contextlib.ExitStack()
        self.nodes = [
            self._stack.enter_context(
                Node(name, rig, f"/{self.database}", layout.proxied, self.properties_of(name))
            )
            for name in "ABC"[: layout.nodes]
        ]
        with rig.zookeeper.client() as keeper:
            keeper.create(f"/{self.database}")
        self.keeper = tree.connect(self.hosts)
        self._stack.callback(self.keeper.close)
        self._stack.callback(self.keeper.stop)
        self._stack.callback(self.kill_consumer)
        self.cursors = {name: CursorWatch(self.keeper, name) for name in self.names}
        self.cursor = self.cursors[DESTINATION]
        self._writing = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def properties_of(self, node_name: str) -> Mapping[str, object]:
        return self.layout.properties

    def start(self) -> None:
        self.start_nodes()
        self.wait_until_whole()
        self._stack.enter_context(self.writer)
        self._writing = True
        self.resume_consumer()
        self.wait_for_flush()

    def start_nodes(self) -> None:
        for node in self.nodes:
            node.program = self.layout.program
            self.set_up(node, self.tsdb)
            node.boot()

    def add_settings(self, keys: Mapping[str, object]) -> None:
        """A node's files get them when it is next set up."""
        self._settings |= keys

    def set_up(self, node: Node, tsdb: Tsdb) -> None:
        node.set_up(self._master, self._settings, tsdb, self.names)

    def start_consumer(self, *options: str) -> Consumer:
        self.consumer = Consumer(self.layout.consumer, self.hosts, self.names, *options)
        return self.consumer

    def resume_consumer(self) -> None:
        if not self.consumer:
            self.start_consumer()

    def kill_consumer(self) -> None:
        if self.consumer:
            self.consumer.process.kill()
            self.read_journal()
            self.consumer = None

    def read_journal(self) -> None:
        for line in self.consumer.journal.new_lines() if self.consumer else ():
            self.targets[line["destination"]].take(line)

    def status(self) -> Status:
        """What `millrace status --json` prints; empty if it fails."""
        result = millrace("status", "--json", "--zk", self.hosts)
        return dict(json.loads(result.stdout or "{}"))  # It exits with 1 if anything is blocked.

    def destination(self) -> Status:
        """Its part of the status."""

        def find() -> Status | None:
            listed = self.status().get("destinations", [])
            return next((each for each in listed if each["name"] == DESTINATION), None)

        return self.wait(find, "a status")

    def leader(self) -> Node:
        address = self.wait(lambda: self.destination()["leader"], "a leader", period=0.1)
        return next(node for node in self.nodes if node.address == address)

    def standbys(self) -> list[Node]:
        leader = self.leader()
        return [node for node in self.nodes if node is not leader]

    def wait(self, condition: Callable[[], T | None], what: str, period: float = 0.02) -> T:
        """Returns the first true value. Fails as soon as a process ends that was not meant to."""
        deadline = time.monotonic() + PATIENCE
        while True:
            self.read_journal()
            if result := condition():
                return result
            for node in self.nodes:
                expect(node.process.running or not node.should_run, f"node {node.name} has ended")
            if self.consumer and not self.consumer.process.running:
                raise DrillError(f"the consumer has ended: {self.consumer.process.log[-2000:]}")
            if self._writing:
                self.writer.check()
            expect(time.monotonic() < deadline, f"waited {PATIENCE:g} s for {what}")
            time.sleep(period)

    def wait_for_status(self, condition: Callable[[Status], object], what: str) -> Status:
        return self.wait(lambda: now if condition(now := self.destination()) else None, what, 0.2)

    def wait_for_row(self, row_id: int) -> None:
        targets = self.targets.values()
        self.wait(lambda: all(each.last_id >= row_id for each in targets), f"row {row_id}")

    def wait_for_flush(self) -> None:
        """Writes a transaction, and waits until the stored cursors are past it."""
        row_id = self.writer.transact()
        gtids = self.rig.primary.position().gtids
        self.wait_for_row(row_id)
        watches = self.cursors.values()
        self.wait(lambda: all(each.covers(gtids) for each in watches), f"a cursor at {gtids}")

    def wait_until_whole(self) -> None:
        """Until each destination is served, and all other nodes could take it over."""

        def is_whole() -> bool:
            listed = self.status().get("destinations", [])
            destinations = [each for each in listed if each["name"] in self.names]
            return len(destinations) == len(self.names) and all(
                each["state"] == "serving"
                and [other["unfit"] for other in each["standbys"]] == [""] * (len(self.nodes) - 1)
                for each in destinations
            )

        self.wait(is_whole, "all nodes to serve or stand by", period=0.2)

    def restore(self) -> None:
        """Starts the nodes and the consumer that are down."""
        for node in self.nodes:
            if not node.should_run:
                node.boot()
        self.resume_consumer()
        self.wait_until_whole()
