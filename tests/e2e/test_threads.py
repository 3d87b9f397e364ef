"""A process that can start no thread says so, goes on, and recovers. It needs root."""

import json
import socket

import pytest

from harness.client import RefusedError, ids
from harness.process import free_port, wait_until
from harness.prometheus import Scrape, fetch
from harness.thread_limit import ThreadLimitedServer

NO_THREAD = "cannot start a thread"


@pytest.fixture
def port():
    return free_port()


def test_probes_are_answered_and_subscriptions_refused_until_there_are_threads(mysql, port):
    with ThreadLimitedServer({"canal.metrics.pull.port": port}) as server:
        server.configure(mysql).start().limit_threads()
        with socket.create_connection(("127.0.0.1", port)):  # A client that says nothing.
            assert fetch(port, "/healthz") == (200, "ok\n")
        assert Scrape(port).value("canal_instance") == 1
        assert json.loads(fetch(port, "/api/status")[1])["destinations"][0]["name"] == "example"
        assert NO_THREAD in server.log
        with pytest.raises(RefusedError, match=NO_THREAD):
            server.subscribe()

        server.lift()
        client = server.subscribe()
        mysql.sql("INSERT INTO t VALUES (1, 'a')")
        assert ids(client.read_to_id(1)) == [1]
        server.limit_threads()
        server.stop()


@pytest.mark.parametrize("spare", [0, 2, 4, 6])
def test_a_destination_that_is_added_meanwhile_starts_once_there_are_threads(mysql, port, spare):
    keys = {
        "canal.metrics.pull.port": port,
        "canal.auto.scan.interval": 1,
        "canal.serverMode": "kafka",
        "kafka.bootstrap.servers": f"127.0.0.1:{free_port()}",
        "canal.mq.topic": "topic",
    }

    def reason_of(name):
        destinations = json.loads(fetch(port, "/api/status")[1])["destinations"]
        return next((each["reason"] for each in destinations if each["name"] == name), "")

    with ThreadLimitedServer(keys) as server:
        server.configure(mysql).start().limit_threads(spare)
        server.configure(mysql, name="other")
        server.wait_for_log(rf"\[other\].*{NO_THREAD}")
        server.lift()
        server.wait_for_start("other")
        wait_until(lambda: "Connection refused" in reason_of("other"), "a try to reach the broker")
        server.stop()
