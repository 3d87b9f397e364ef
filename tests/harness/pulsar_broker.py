"""A real Pulsar standalone on loopback, with tokens, TLS and deduplication."""

import base64
import contextlib
import hmac
import json
import logging
import secrets
import urllib.request
from collections.abc import Callable
from typing import Any, Self

import pulsar
from kazoo.exceptions import NoNodeError

from harness.broker import JAVA, Record, class_path
from harness.certificates import Authority
from harness.process import PATIENCE, Process, free_port, scratch_folder
from harness.proxy import Proxy
from harness.zookeeper import ZooKeeper

NAMESPACE = "public/default"
MOST_BYTES = 1 << 20
_OPENED = ("java.io", "java.nio", "java.lang", "sun.net", "sun.nio.ch", "jdk.internal.misc")


def _base64(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _drop_ephemerals(keeper: Any, path: str) -> None:
    """As the expiry of a killed run's sessions would. Till then, its bookie's name is taken."""
    with contextlib.suppress(NoNodeError):
        children, stat = keeper.get_children(path or "/", include_data=True)
        if stat.ephemeralOwner:
            keeper.delete(path)
        for child in children:
            _drop_ephemerals(keeper, f"{path}/{child}")


class Pulsar:
    """The role `admin` may do all, and `writer` may publish to what create_topic has made."""

    has_partitions = True

    def __init__(self) -> None:
        self.port, self.tls_port, web_port, self._bookie_port = (free_port() for _ in range(4))
        self.url = f"pulsar://127.0.0.1:{self.port}"
        self.admin_url = f"http://127.0.0.1:{web_port}"
        self.authority = Authority("pulsar")
        identity = self.authority.issue("broker")
        self._secret = secrets.token_bytes(32)
        self._folder = scratch_folder("pulsar")
        # With its own store, a start after a kill can drop and renew its bookie without end.
        self._metadata = ZooKeeper(tick_ms=2000)
        # Whoever asks for the listener `outside` is sent through this.
        self.outside = Proxy(self.port)
        listeners = (
            f"inside:{self.url},inside:pulsar+ssl://127.0.0.1:{self.tls_port},"
            f"outside:pulsar://{self.outside.address}"
        )
        package = "org.apache.pulsar"
        properties = {
            "clusterName": "standalone",
            "bindAddress": "127.0.0.1",
            "advertisedAddress": "127.0.0.1",
            "advertisedListeners": listeners,
            "internalListenerName": "inside",
            "listeningInterface": "lo",
            "allowLoopback": "true",
            "allowEphemeralPorts": "true",  # Without it, --bookkeeper-port has no effect.
            "brokerServicePort": self.port,
            "brokerServicePortTls": self.tls_port,
            "webServicePort": web_port,
            "tlsCertificateFilePath": identity.certificate,
            "tlsKeyFilePath": identity.key,
            "authenticationEnabled": "true",
            "authorizationEnabled": "true",
            "authenticationProviders": (
                f"{package}.broker.authentication.AuthenticationProviderToken"
            ),
            "tokenSecretKey": f"data:;base64,{base64.b64encode(self._secret).decode()}",
            "superUserRoles": "admin",
            "brokerClientAuthenticationPlugin": f"{package}.client.impl.auth.AuthenticationToken",
            "brokerClientAuthenticationParameters": f"token:{self.token('admin')}",
            "allowAutoTopicCreation": "false",
            "brokerDeduplicationEnabled": "true",
            "brokerDeleteInactiveTopicsEnabled": "false",
            "defaultRetentionTimeInMinutes": -1,
            "defaultRetentionSizeInMB": -1,
            "maxMessageSize": MOST_BYTES,
            "connectionLivenessCheckTimeoutMillis": 2000,
            "loadBalancerEnabled": "false",
            "topicLevelPoliciesEnabled": "true",
            "managedLedgerDefaultEnsembleSize": 1,
            "managedLedgerDefaultWriteQuorum": 1,
            "managedLedgerDefaultAckQuorum": 1,
            "diskUsageThreshold": 0.999,
            "diskUsageWarnThreshold": 0.998,
        }
        (self._folder / "conf").write_text("".join(f"{k}={v}\n" for k, v in properties.items()))
        self._readers: dict[str, list[tuple[Any, list[Record]]]] = {}
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._metadata, self.outside:
            self.kill()

    def start(self) -> None:
        with self._metadata.client() as keeper:
            _drop_ephemerals(keeper, "")
        self.process = Process(
            [
                *JAVA,
                "-Xmx1g",
                "-Djava.net.preferIPv4Stack=true",
                f"-Djava.io.tmpdir={self._folder}",
                *(f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in _OPENED),
                *("-cp", class_path("pulsar"), "org.apache.pulsar.PulsarStandaloneStarter"),
                *("--config", self._folder / "conf"),
                *("--metadata-url", f"zk:{self._metadata.hosts}"),
                *("--bookkeeper-port", str(self._bookie_port)),
                *("--bookkeeper-dir", self._folder / "bookie"),
                *("--no-functions-worker", "--no-stream-storage"),
            ]
        )
        self.process.wait_for(self._serves, "Pulsar served")
        log = logging.Logger("pulsar", logging.CRITICAL)
        token = pulsar.AuthenticationToken(self.token("admin"))
        self.client = pulsar.Client(self.url, token, logger=log)

    def _serves(self) -> bool:
        try:
            return "messaging service is ready" in self.process.log and (
                "pulsar/system" in self.admin("GET", "namespaces/pulsar")
            )
        except OSError:
            return False

    def kill(self) -> None:
        self._readers.clear()
        self.client.close()
        self.process.kill()

    def token(self, role: str) -> str:
        parts = ({"alg": "HS256"}, {"sub": role})
        signed = ".".join(_base64(json.dumps(part).encode()) for part in parts)
        return f"{signed}.{_base64(hmac.digest(self._secret, signed.encode(), 'sha256'))}"

    def admin(self, method: str, path: str, body: object = None) -> Any:
        request = urllib.request.Request(
            f"{self.admin_url}/admin/v2/{path}",
            None if body is None else json.dumps(body).encode(),
            {"Authorization": f"Bearer {self.token('admin')}", "Content-Type": "application/json"},
            method=method,
        )
        with urllib.request.urlopen(request, timeout=PATIENCE) as answer:
            return json.loads(answer.read() or "null")

    def on_topic(self, method: str, path: str, body: object = None) -> Any:
        return self.admin(method, f"persistent/{NAMESPACE}/{path}", body)

    def settings(self, limit: int | None = None) -> dict[str, object]:
        keys: dict[str, object] = {
            "canal.serverMode": "pulsarMQ",
            "pulsarmq.serverUrl": self.url,
            "pulsarmq.roleToken": self.token("writer"),
            "pulsarmq.topicTenantPrefix": NAMESPACE,
        }
        return keys | ({self.limit_key(): limit} if limit else {})

    def limit_key(self) -> str:
        return "millrace.mq.message.limit"

    def create_topic(self, topic: str, partitions: int = 1) -> None:
        """With 0 partitions it is a plain topic."""
        self.on_topic("PUT", f"{topic}/partitions" if partitions else topic, partitions or None)
        self._allow(topic)

    def _allow(self, topic: str) -> None:
        self.on_topic("POST", f"{topic}/permissions/writer", ["produce"])

    def deny(self, topic: str) -> Callable[[], None]:
        self.on_topic("DELETE", f"{topic}/permissions/writer")
        return lambda: self._allow(topic)

    def read(self, topic: str) -> list[Record]:
        if topic not in self._readers:
            self._readers[topic] = [
                (self.client.create_reader(name, pulsar.MessageId.earliest), [])
                for name in self.client.get_topic_partitions(topic)
            ]
        for partition, (reader, records) in enumerate(self._readers[topic]):
            while reader.has_message_available():
                message = reader.read_next(int(1000 * PATIENCE))
                records.append(Record(partition, message.data(), message.properties()))
        return [record for _, records in self._readers[topic] for record in records]
