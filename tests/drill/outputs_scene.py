"""A destination that feeds a Kafka topic and a MySQL copy beside its TCP client."""

from concurrent.futures import ThreadPoolExecutor

from drill.cursor_watch import covers
from drill.kafka_scene import PARTITIONS
from drill.node import Node
from drill.rig import Rig, Timing
from drill.scene import Layout, Scene, Status
from harness.admin import AdminApi, copy_keys, enable_admin, source_keys
from harness.kafka import Kafka
from harness.mysql import DEFAULT_VERSION, MySql
from harness.outputs import broker_output, consumer_in, named
from harness.server import DESTINATION

EVENTS, COPY = "events", "copy"
PATH = f"/destinations/{DESTINATION}"


def events_output(kafka: Kafka, topic: str) -> dict[str, object]:
    hashed = {"partitionHash": r".*\..*:$pk$", "partitionsNum": PARTITIONS}
    return broker_output(kafka, topic) | hashed


class OutputsRig(Rig):
    """It adds a broker, and the MySQL that holds the copy."""

    def __init__(self, timing: Timing) -> None:
        with ThreadPoolExecutor() as threads:
            kafka = threads.submit(Kafka)
            super().__init__(timing)
            durable = "--innodb-flush-log-at-trx-commit=1"
            self.copy = self._stack.enter_context(MySql(DEFAULT_VERSION, durable))
            self.kafka = self._stack.enter_context(kafka.result())


class OutputsScene(Scene):
    """The topic has the name of the database. Unless it is `managed`, it starts with no output."""

    def __init__(self, rig: OutputsRig, layout: Layout) -> None:
        super().__init__(rig, layout)
        self.kafka = rig.kafka
        self.copy = rig.copy
        self.kafka.create_topic(self.database, PARTITIONS)
        self.outputs: dict[str, dict[str, object]] = {
            EVENTS: events_output(self.kafka, self.database),
            COPY: {**copy_keys(self.copy), "ddl": "all"},  # The writer drops columns.
        }
        self.apis: dict[Node, AdminApi] = {}

    def start_nodes(self) -> None:
        if not self.layout.managed:
            super().start_nodes()
            return
        tsdb = {f"canal.instance.{key}": value for key, value in self.tsdb.settings().items()}
        for node in self.nodes:
            node.tsdb = self.tsdb
            node.add_keys(tsdb)
            self.apis[node] = enable_admin(node)
            node.boot()
            self.apis[node].wait_until_up()
        source = source_keys(self.rig.primary, self.database)
        self.apis[self.nodes[0]].deploy({**source, **named(self.outputs)})

    def output(self, name: str) -> Status:
        """Its part of the status; empty if it has none."""
        return consumer_in(self.destination(), name)

    def has_passed(self, name: str, gtids: str) -> bool:
        """By its stored cursor."""
        return covers(self.output(name).get("gtids", ""), gtids)

    def wait_for_trouble(self, name: str) -> str:
        """Waits until the output is blocked or interrupted. Returns the reason."""

        def find() -> str:
            status = self.output(name)
            return status["reason"] if status.get("state") in ("blocked", "interrupted") else ""

        return self.wait(find, f"{name} to be held up", period=0.2)

    def wait_for_flow(self, *names: str) -> None:
        """Until a new transaction has reached the TCP client, and these outputs have passed it."""
        self.wait_for_flush()
        gtids = self.rig.primary.position().gtids
        self.wait(
            lambda: all(self.has_passed(name, gtids) for name in names),
            f"{' and '.join(names)} to pass {gtids}",
            period=0.2,
        )
