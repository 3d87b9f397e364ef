"""The servers around a cluster: three of ZooKeeper, a primary, a replica, and one for the TSDB."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

from harness.mysql import DEFAULT_VERSION, MySql
from harness.zookeeper import ZooKeeper


class Timing(NamedTuple):
    tick_ms: int
    session_ms: int


USUAL = Timing(2000, 6000)  # ZooKeeper's customary tick, and Millrace's default session.
QUICK = Timing(500, 3000)


class Rig:
    def __init__(self, timing: Timing) -> None:
        self.timing = timing
        with contextlib.ExitStack() as stack, ThreadPoolExecutor() as threads:
            zookeeper = threads.submit(ZooKeeper, 3, timing.tick_ms)
            self.primary, self.replica, self.tsdb_host = (
                stack.enter_context(mysql)
                for mysql in threads.map(
                    lambda _: MySql(DEFAULT_VERSION, "--max-connections=1000"), range(3)
                )
            )
            self.zookeeper = stack.enter_context(zookeeper.result())
            self.attach_replica()
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def attach_replica(self) -> None:
        self.replica.sql("STOP REPLICA; SET GLOBAL read_only = ON")
        self.replica.follow(self.primary)

    def promote_replica(self) -> None:
        """The two change names. The old primary is left as it is."""
        self.replica.promote()
        self.primary, self.replica = self.replica, self.primary
