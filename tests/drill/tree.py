"""Where a destination's nodes are in ZooKeeper, and how the drills connect to it."""

import logging
from typing import Any, NamedTuple

from kazoo.client import KazooClient
from kazoo.retry import KazooRetry

from harness.process import PATIENCE


class Tree(NamedTuple):
    destination: str

    @property
    def root(self) -> str:
        return f"/otter/canal/destinations/{self.destination}"

    @property
    def running(self) -> str:
        return f"{self.root}/running"

    @property
    def leader(self) -> str:
        return f"{self.root}/millrace/leader"

    @property
    def cursor(self) -> str:
        return f"{self.root}/1001/cursor"


def connect(hosts: str) -> Any:
    """A KazooClient that is back soon after each outage, and keeps quiet about them."""
    logging.getLogger("kazoo").setLevel(logging.CRITICAL)
    retry = {"max_tries": -1, "delay": 0.05, "max_delay": 0.2}
    client = KazooClient(
        hosts,
        timeout=30,
        connection_retry=KazooRetry(**retry),
        command_retry=KazooRetry(**retry, deadline=PATIENCE),
    )
    client.start(PATIENCE)
    return client
