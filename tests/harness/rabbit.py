"""A real RabbitMQ from Debian's unpacked packages, on loopback."""

import os
import secrets
from collections.abc import Callable
from typing import Any, Self

import pika

from harness.broker import Record
from harness.certificates import Authority
from harness.paths import CACHE
from harness.process import Process, free_port, run, scratch_folder, wait_until

USER = "publisher"
PASSWORD = "Rb-7e2@/secret"
EXCHANGE = "changes"


class Rabbit:
    """A topic is a durable queue of that name, bound to EXCHANGE by that name."""

    has_partitions = False

    def __init__(self) -> None:
        self.port, self.tls_port, self._node_port = free_port(), free_port(), free_port()
        self.authority = Authority("rabbit-ca")
        identity = self.authority.issue("rabbit")
        folder = scratch_folder("rabbit")
        own = {
            "listeners.tcp.1": f"127.0.0.1:{self.port}",
            "listeners.ssl.1": f"127.0.0.1:{self.tls_port}",
            "ssl_options.certfile": identity.certificate,
            "ssl_options.keyfile": identity.key,
            "default_user": USER,
            "default_pass": PASSWORD,
        }
        (folder / "rabbitmq.conf").write_text("".join(f"{k} = {v}\n" for k, v in own.items()))
        erlang = CACHE / "rabbitmq/usr/lib/erlang"
        (self._programs,) = erlang.glob("erts-*/bin")
        (plugins,) = CACHE.glob("rabbitmq/usr/lib/rabbitmq/lib/*/plugins")
        self._cookie = secrets.token_hex()
        self._env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            # What Debian's `erl` sets, but for the place.
            "ROOTDIR": str(erlang),
            "BINDIR": str(self._programs),
            "EMU": "beam",
            "PROGNAME": "erl",
            "ERL_LIBS": str(plugins),
            "ERL_AFLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
            "ERL_CRASH_DUMP_SECONDS": "0",
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(free_port()),
            "RABBITMQ_HOME": str(plugins.parent),
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_DIST_PORT": str(self._node_port),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_CONF_ENV_FILE": str(folder / "absent.conf"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(folder / "absent.config"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
            "RABBITMQ_PLUGINS_DIR": str(plugins),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOG_BASE": str(folder),
            "RABBITMQ_LOGS": "-",
        }
        self._epmd = Process([self._programs / "epmd"], self._env)
        self._records: dict[str, list[Record]] = {}
        self.properties: Any = None  # Of the message that was read last.
        self.start()
        self.channel.exchange_declare(EXCHANGE, durable=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._epmd.kill()

    def start(self) -> None:
        options = (
            f"+S 2 +sbwt none +sbwtdcpu none +sbwtdio none -noinput -setcookie {self._cookie} "
            "-boot start_sasl -syslog logger [] -s rabbit boot"
        )
        process = self.process = Process([self._programs / "erlexec", *options.split()], self._env)
        process.wait_for(lambda: "Server startup complete" in process.output, "RabbitMQ served")
        login = pika.PlainCredentials(USER, PASSWORD)
        address = pika.ConnectionParameters("127.0.0.1", self.port, "/", login, heartbeat=0)
        self.channel: Any = pika.BlockingConnection(address).channel()

    def kill(self) -> None:
        self.process.kill()

    def evaluate(self, expression: str) -> str:
        """Runs Erlang in the broker, as rabbitmqctl does after a slow start."""
        # The broker refuses a name until it has noticed that the last call with it has ended.
        name = f"tests{secrets.token_hex(8)}"
        node = ["-address", f"127.0.0.1:{self._node_port}", "-c", self._cookie, "-h", name]
        command = [str(self._programs / "erl_call"), *node, "-e"]
        answer = run(command, stdin=f"{expression}.\n", env=self._env).stdout.strip()
        if not answer.startswith("{ok, "):
            raise RuntimeError(f"{expression} gave {answer}")
        return answer.removeprefix("{ok, ").removesuffix("}")

    def configure(self, name: str, value: int) -> Callable[[], object]:
        """Sets one of the broker's settings for new connections. Returns what undoes it."""
        old = self.evaluate(f"application:get_env(rabbit, {name}, none)")
        self.evaluate(f"application:set_env(rabbit, {name}, {value})")
        return lambda: self.evaluate(f"application:set_env(rabbit, {name}, {old})")

    def allow_writes(self, exchanges: str) -> None:
        words = ", ".join(f'<<"{word}">>' for word in (USER, "/", ".*", exchanges, ".*", "tests"))
        self.evaluate(f"rabbit_auth_backend_internal:set_permissions({words})")

    def set_memory_alarm(self, is_on: bool) -> None:
        self.evaluate(f"vm_memory_monitor:set_vm_memory_high_watermark({0.0 if is_on else 0.4})")
        alarms = "rabbit_alarm:get_alarms()"
        wait_until(lambda: ("memory" in self.evaluate(alarms)) == is_on, "the alarm changed")

    def settings(self, limit: int | None = None) -> dict[str, object]:
        keys: dict[str, object] = {
            "canal.serverMode": "rabbitMQ",
            "rabbitmq.host": f"127.0.0.1:{self.port}",
            "rabbitmq.username": USER,
            "rabbitmq.password": PASSWORD,
            "rabbitmq.exchange": EXCHANGE,
        }
        return keys | ({self.limit_key(): limit} if limit else {})

    def limit_key(self) -> str:
        return "millrace.mq.message.limit"

    def create_topic(self, topic: str, partitions: int = 1, **arguments: object) -> None:
        named = {"x-" + name.replace("_", "-"): value for name, value in arguments.items()}
        self.channel.queue_declare(topic, durable=True, arguments=named)
        self.channel.queue_bind(topic, EXCHANGE, topic)

    def read(self, topic: str) -> list[Record]:
        records = self._records.setdefault(topic, [])
        while True:
            method, properties, body = self.channel.basic_get(topic, auto_ack=True)
            if method is None:
                return list(records)
            self.properties = properties
            records.append(Record(0, body, properties.headers))

    def deny(self, topic: str) -> Callable[[], None]:
        self.channel.queue_unbind(topic, EXCHANGE, topic)

        def allow() -> None:
            self.channel.queue_bind(topic, EXCHANGE, topic)

        return allow
