"""SIGTERM ends the process while a broker, ZooKeeper, a client or the log hangs."""

import contextlib
import os
import signal
import socket

import pytest

from harness.paths import MILLRACE
from harness.process import Process, free_port, scratch_folder, wait_until
from harness.server import environment

HANG = 10  # Seconds; far less than any of the waits would take.


@pytest.fixture
def silent():
    """A listener that never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        yield listener


def stop(process):
    os.kill(process.pid, signal.SIGTERM)
    return process.wait(HANG)


@pytest.mark.parametrize(
    ("mode", "key", "scheme"),
    [
        ("kafka", "kafka.bootstrap.servers", ""),
        ("rabbitMQ", "rabbitmq.host", ""),
        ("pulsarMQ", "pulsarmq.serverUrl", "pulsar://"),
    ],
)
def test_a_silent_broker(mysql, new_server, silent, mode, key, scheme):
    keys = {
        "canal.serverMode": mode,
        key: f"{scheme}127.0.0.1:{silent.getsockname()[1]}",
        "canal.mq.topic": "topic",
        **({"rabbitmq.exchange": "changes"} if mode == "rabbitMQ" else {}),
    }
    server = new_server(keys).configure(mysql).start()
    with silent.accept()[0]:
        assert stop(server.process) == 0


def test_silent_clients_and_a_silent_standby(mysql, new_server, silent):
    port = free_port()
    watch = {
        "standby.address": f"127.0.0.1:{silent.getsockname()[1]}",
        "detecting.enable": "true",
        "detecting.heartbeatHaEnable": "true",
    }
    server = new_server({"canal.metrics.pull.port": port}).configure(mysql, watch).start()
    client = server.subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    client.next_batch()
    with silent.accept()[0], socket.create_connection(("127.0.0.1", port)):
        assert stop(server.process) == 0
    assert "exits without waiting" not in server.log


def test_a_frozen_zookeeper(mysql, cluster, zookeeper):
    node = cluster.configure({"millrace.zookeeper.session.timeout": 60_000})
    for name in ("second", "third"):
        node.configure(mysql, cluster.tsdb.settings(), name)
    client = node.start().subscribe()
    frozen = zookeeper.members[0].process
    frozen.freeze()
    try:
        mysql.sql("INSERT INTO t VALUES (1, 'a')")
        client.read_to_id(1)
        assert stop(node.process) == 1
    finally:
        frozen.thaw()
    assert "acknowledgements may not be stored" in node.log


def test_a_log_that_nobody_reads(mysql, server):
    pipe = scratch_folder("log") / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as ends:
        serve = [MILLRACE, "serve", "--conf", server.configure(mysql).conf]
        process = Process(["sh", "-c", 'exec "$@" 2>"$0"', pipe, *serve], environment())
        with contextlib.ExitStack() as stack:
            stack.callback(process.kill)
            log = bytearray()
            wait_until(lambda: log.extend(ends.read(4096) or b"") or b"started" in log, "the start")
            while ends.write(b"x"):
                pass
            assert stop(process) == 1
