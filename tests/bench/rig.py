"""What Millrace runs on in the comparison."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from harness.mysql import MySql
from harness.nodes import Nodes
from harness.server import Properties, Server
from harness.zookeeper import ZooKeeper


@dataclass
class Rig:
    source: MySql
    store: MySql  # Holds the TSDB, whose writes must stay out of the measured binlog.
    hosts: str
    keeper: Any

    @contextlib.contextmanager
    def cluster(
        self, instance: Properties, keys: Properties | None = None
    ) -> Iterator[tuple[Nodes, Server]]:
        """A new cluster and its one node, which is not started."""
        nodes = Nodes(self.hosts, self.keeper, self.store, Server)
        all_keys = {"canal.zookeeper.flush.period": 1000, **(keys or {})}
        source = {"master.address": self.source.address, **instance}
        with nodes.configure(all_keys, source) as server:
            yield nodes, server
        self.source.end_dumps()


@contextlib.contextmanager
def open_rig(source: MySql) -> Iterator[Rig]:
    with MySql() as store, ZooKeeper(tick_ms=2000) as ensemble, ensemble.client() as keeper:
        yield Rig(source, store, ensemble.hosts, keeper)


def cpu_seconds(pid: int) -> float:
    """User and system time, from the clock that clock_getcpuclockid(3) would name."""
    return time.clock_gettime(~pid << 3 | 2)
