"""What the tests need of each kind of broker."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from harness.paths import CACHE
from harness.process import wait_until

# Quick to start, and small.
JAVA = ["java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xshare:auto"]


def class_path(peer: str) -> str:
    return f"{CACHE}/peers/{peer}/*"


@dataclass(frozen=True)
class Record:
    partition: int
    body: bytes
    headers: dict[str, str]

    @property
    def flat(self) -> Any:
        return json.loads(self.body)


class Broker(Protocol):
    has_partitions: bool

    def settings(self, limit: int | None = None) -> dict[str, object]:
        """The server keys that publish here. `limit` is that of one message, in bytes."""

    def limit_key(self) -> str:
        """The key that `limit` goes to."""

    def create_topic(self, topic: str, partitions: int = 1) -> None: ...

    def read(self, topic: str) -> list[Record]:
        """All that has landed so far, each partition in its order."""

    def deny(self, topic: str) -> Callable[[], None]:
        """Makes publishing to it fail. Returns the cure."""

    def kill(self) -> None: ...

    def start(self) -> None:
        """With the data and the address that it had."""


def flat_rows(records: list[Record]) -> list[dict[str, str | None]]:
    return [row for record in records for row in record.flat["data"] or []]


def read_ids(broker: Broker, topic: str, wanted: range) -> list[Record]:
    """Waits until the topic has a row with each of these ids."""

    def look() -> list[Record] | None:
        records = broker.read(topic)
        return (
            records if {str(n) for n in wanted} <= {r["id"] for r in flat_rows(records)} else None
        )

    return wait_until(look, f"the rows {wanted} in {topic}")
