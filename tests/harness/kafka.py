"""A real Kafka in KRaft mode, on loopback."""

import contextlib
import struct
from collections.abc import Callable, Mapping
from typing import Any, Self

import confluent_kafka.admin
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from harness.broker import JAVA, Record, class_path
from harness.process import PATIENCE, Process, free_port, run, scratch_folder, wait_until

admin: Any = confluent_kafka.admin  # Its annotations export few of its public names.

_LISTS = ("listeners", "advertised.listeners", "listener.security.protocol.map")


def listeners(**named: tuple[str, int, str]) -> dict[str, object]:
    """The properties for further listeners, each a protocol, a port and what it advertises."""
    entries = [
        (f"{name}://127.0.0.1:{port}", f"{name}://{shown}", f"{name}:{protocol}")
        for name, (protocol, port, shown) in named.items()
    ]
    return dict(zip(_LISTS, map(",".join, zip(*entries, strict=True)), strict=True))


def _record(message: Any) -> Record:
    if message.error():
        raise KafkaException(message.error())
    headers = {name: value.decode() for name, value in message.headers() or []}
    return Record(message.partition(), message.value(), headers)


class Kafka:
    """`properties` are added to the broker's. All are allowed what no ACL is about."""

    has_partitions = True

    def __init__(self, properties: Mapping[str, object] | None = None, fast: bool = False) -> None:
        self.address = f"127.0.0.1:{free_port()}"
        controller = f"127.0.0.1:{free_port()}"
        folder = scratch_folder("kafka")
        self._data = folder / "data"
        own = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "advertised.listeners": f"PLAINTEXT://{self.address}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "log.dirs": self._data,
            "auto.create.topics.enable": "false",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "allow.everyone.if.no.acl.found": "true",
            "log.segment.delete.delay.ms": 0,
            "broker.session.timeout.ms": 3000,
            "broker.heartbeat.interval.ms": 250,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
        }
        for key, value in (properties or {}).items():
            own[key] = f"{own[key]},{value}" if key in _LISTS else value
        self._config = folder / "server.properties"
        self._config.write_text("".join(f"{key}={value}\n" for key, value in own.items()))
        self._java = [*(["java"] if fast else JAVA), "-Xmx1g", "-cp", class_path("kafka")]
        cluster = ["--cluster-id", "bWlsbHJhY2UtdGVzdHMtMQ", "--config", str(self._config)]
        run([*self._java, "kafka.tools.StorageTool", "format", *cluster])
        self._readers: dict[str, tuple[Any, list[Record]]] = {}
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close_readers()
        self.process.kill()

    def start(self) -> None:
        self.process = Process([*self._java, "kafka.Kafka", self._config])
        self.process.wait_for(lambda: "Kafka Server started" in self.process.log, "Kafka served")
        self._admin = admin.AdminClient(self._client())

    def kill(self) -> None:
        self._close_readers()
        self.process.kill()

    def _client(self) -> dict[str, Any]:
        return {"bootstrap.servers": self.address, "log_level": 0}

    def _close_readers(self) -> None:
        while self._readers:
            self._readers.popitem()[1][0].close()

    def settings(self, limit: int | None = None) -> dict[str, object]:
        keys: dict[str, object] = {
            "canal.serverMode": "kafka",
            "kafka.bootstrap.servers": self.address,
        }
        return keys | ({self.limit_key(): limit} if limit else {})

    def limit_key(self) -> str:
        return "kafka.max.request.size"

    def create_topic(self, topic: str, partitions: int = 1, **config: str) -> None:
        settings = {key.replace("_", "."): value for key, value in config.items()}
        new = admin.NewTopic(topic, partitions, 1, config=settings)
        self._admin.create_topics([new])[topic].result(PATIENCE)
        wait_until(lambda: self._partitions(topic), f"the topic {topic}")

    def delete_topic(self, topic: str) -> None:
        """Waits until its files are gone."""
        self._admin.delete_topics([topic])[topic].result(PATIENCE)
        wait_until(lambda: not any(self._data.glob(f"{topic}-*")), f"the end of {topic}'s files")

    def last_written(self, topic: str) -> float:
        """When the broker appended its last record or commit marker, by the files' times."""
        return max(file.stat().st_mtime for file in self._data.glob(f"{topic}-*/*.log"))

    def first_producer_id(self, topic: str) -> int:
        """From the head of partition 0's first batch. It is -1 unless that came idempotently."""
        log = min(self._data.glob(f"{topic}-0/*.log")).read_bytes()
        return int(struct.unpack_from(">q", log, 43)[0])

    def _partitions(self, topic: str) -> list[int]:
        return list(self._admin.list_topics(topic, PATIENCE).topics[topic].partitions)

    def _reader(self, topic: str, committed: bool, reports_end: bool) -> Any:
        own = {
            "group.id": "unused",
            "enable.auto.commit": False,
            "enable.partition.eof": reports_end,
            "fetch.wait.max.ms": 10,
            "isolation.level": "read_committed" if committed else "read_uncommitted",
        }
        reader = Consumer(self._client() | own)
        reader.assign([TopicPartition(topic, each, 0) for each in self._partitions(topic)])
        return reader

    def read(self, topic: str) -> list[Record]:
        """As Java's consumer does by default, which sees aborted transactions too."""
        if topic not in self._readers:
            self._readers[topic] = (self._reader(topic, committed=False, reports_end=False), [])
        reader, records = self._readers[topic]
        # Under a steady writer, no look would ever come back empty.
        records.extend(map(_record, reader.consume(1_000_000, 0.05)))
        return list(records)

    def read_to_end(self, topic: str, committed: bool) -> list[Record]:
        """With a new reader, up to the end of each partition."""
        reader = self._reader(topic, committed, reports_end=True)
        unfinished = set(self._partitions(topic))
        records = []

        def is_finished() -> bool:
            for message in reader.consume(10_000, 0.02):
                if message.error() and message.error().code() == KafkaError._PARTITION_EOF:
                    unfinished.discard(message.partition())
                else:
                    records.append(_record(message))
            return not unfinished

        with contextlib.closing(reader):
            wait_until(is_finished, f"the end of {topic}")
        return records

    def take_fence(self, transactional_id: str) -> None:
        Producer(self._client() | {"transactional.id": transactional_id}).init_transactions(
            PATIENCE
        )

    def add_scram_account(self, name: str, password: str) -> None:
        """For SCRAM-SHA-512."""
        kind = admin.ScramCredentialInfo(admin.ScramMechanism.SCRAM_SHA_512, 4096)
        account = admin.UserScramCredentialUpsertion(name, kind, password.encode())
        self._admin.alter_user_scram_credentials([account])[name].result(PATIENCE)

    def deny(self, topic: str) -> Callable[[], None]:
        subject = (
            admin.ResourceType.TOPIC,
            topic,
            admin.ResourcePatternType.LITERAL,
            "User:*",
            "*",
        )
        denial = (*subject, admin.AclOperation.WRITE, admin.AclPermissionType.DENY)
        rest = (*subject, admin.AclOperation.ALL, admin.AclPermissionType.ALLOW)
        for rule in (rest, denial):
            for done in self._admin.create_acls([admin.AclBinding(*rule)]).values():
                done.result(PATIENCE)
        query = admin.AclBindingFilter(*denial)
        wait_until(lambda: self._admin.describe_acls(query).result(PATIENCE), "the ACL")

        def allow() -> None:
            self._admin.delete_acls([query])[query].result(PATIENCE)

        return allow
