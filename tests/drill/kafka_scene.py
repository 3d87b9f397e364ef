"""A cluster that publishes to Kafka, and a reader of its topic in place of the consumer."""

import time
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from drill.journal import Line
from drill.rig import Rig, Timing
from drill.scene import Layout, Scene
from harness.broker import Record
from harness.kafka import Kafka, listeners
from harness.process import free_port
from harness.proxy import Proxy

PARTITIONS = 3


class KafkaRig(Rig):
    """Each node has a listener of its own, behind the proxy in `links` that has its name."""

    def __init__(self, timing: Timing) -> None:
        self.links = {name: Proxy(free_port(), records=False) for name in "AB"}
        ports = {n: ("PLAINTEXT", each.target_port, each.address) for n, each in self.links.items()}
        with ThreadPoolExecutor() as threads:
            kafka = threads.submit(Kafka, listeners(**ports))
            super().__init__(timing)
            self.kafka = self._stack.enter_context(kafka.result())
        for link in self.links.values():
            self._stack.enter_context(link)


def term_of(record: Record) -> int:
    return int(record.headers["millrace.term"])


def line_of(record: Record) -> Line:
    """As a consumer's journal has it, with the term for the series."""
    flat = record.flat
    entry = {
        "kind": flat["type"],
        "at": f"partition {record.partition}, id {flat['id']}",
        "sql": flat["sql"],
        "rows": [{k: v for k, v in row.items() if v is not None} for row in flat["data"] or []],
    }
    return {"batch": term_of(record) << 32, "time": time.monotonic(), "entries": [entry]}


class KafkaScene(Scene):
    """The topic has the name of the database. Its reader sees aborted transactions too."""

    def __init__(self, rig: KafkaRig, layout: Layout) -> None:
        self.kafka = rig.kafka
        self.links = rig.links
        self._taken: Counter[int] = Counter()  # Records, by partition.
        super().__init__(rig, layout)
        self.kafka.create_topic(self.database, PARTITIONS)
        for link in self.links.values():  # A failed scenario must not stall the rig's next one.
            self._stack.callback(link.valve.open)

    def properties_of(self, node_name: str) -> Mapping[str, object]:
        return {
            **self.kafka.settings(),
            "kafka.bootstrap.servers": self.links[node_name].address,
            "canal.mq.topic": self.database,
            "canal.mq.partitionHash": r".*\..*:$pk$",
            "canal.mq.partitionsNum": PARTITIONS,
            **self.layout.properties,
        }

    def resume_consumer(self) -> None:
        """The topic is read in `read_journal`, so there is no process to start."""

    def read_journal(self) -> None:
        if self.kafka.process.running:
            self._take(self.kafka.read(self.database))

    def wait_for_flush(self) -> None:
        """A row on one partition says nothing of the others, so all are read to their end."""
        super().wait_for_flush()
        self._take(self.kafka.read_to_end(self.database, committed=False))

    def _take(self, records: list[Record]) -> None:
        seen: Counter[int] = Counter()
        for record in records:
            seen[record.partition] += 1
            if seen[record.partition] > self._taken[record.partition]:
                self.target.take(line_of(record))
        self._taken |= seen
