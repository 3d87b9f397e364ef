"""A real Kafka in KRaft mode, on loopback."""

from collections.abc import Callable, Mapping
from typing import Any, Self

from confluent_kafka import Consumer, KafkaException, TopicPartition, admin

from harness.broker import JAVA, Record, class_path
from harness.process import PATIENCE, Process, free_port, run, scratch_folder, wait_until


class Kafka:
    """`properties` are added to the broker's. All are allowed what no ACL is about."""

    has_partitions = True

    def __init__(self, properties: Mapping[str, object] | None = None, fast: bool = False) -> None:
        self.address = f"127.0.0.1:{free_port()}"
        controller = f"127.0.0.1:{free_port()}"
        folder = scratch_folder("kafka")
        own = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "log.dirs": folder / "data",
            "auto.create.topics.enable": "false",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "allow.everyone.if.no.acl.found": "true",
            "broker.session.timeout.ms": 3000,
            "broker.heartbeat.interval.ms": 250,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
        }
        for key, value in (properties or {}).items():
            own[key] = f"{own[key]},{value}" if key == "listeners" else value
        self._config = folder / "server.properties"
        self._config.write_text("".join(f"{key}={value}\n" for key, value in own.items()))
        self._java = [*(["java"] if fast else JAVA), "-Xmx1g", "-cp", class_path("kafka")]
        cluster = ["--cluster-id", "bWlsbHJhY2UtdGVzdHMtMQ", "--config", str(self._config)]
        run([*self._java, "kafka.tools.StorageTool", "format", *cluster])
        self._readers: dict[tuple[str, bool], tuple[Any, list[Record]]] = {}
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

    def _partitions(self, topic: str) -> list[int]:
        return list(self._admin.list_topics(topic, PATIENCE).topics[topic].partitions)

    def read(self, topic: str, committed: bool = False) -> list[Record]:
        """By default as Java's consumer does, which sees aborted transactions too."""
        if (topic, committed) not in self._readers:
            own = {
                "group.id": "unused",
                "enable.auto.commit": False,
                "fetch.wait.max.ms": 10,
                "isolation.level": "read_committed" if committed else "read_uncommitted",
            }
            reader = Consumer(self._client() | own)
            reader.assign([TopicPartition(topic, each, 0) for each in self._partitions(topic)])
            self._readers[topic, committed] = (reader, [])
        reader, records = self._readers[topic, committed]
        while messages := reader.consume(10_000, 0.05):
            for message in messages:
                if message.error():
                    raise KafkaException(message.error())
                headers = {name: value.decode() for name, value in message.headers() or []}
                records.append(Record(message.partition(), message.value(), headers))
        return list(records)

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
