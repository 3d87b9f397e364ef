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


def status_of(port, name="example"):
    destinations = json.loads(fetch(port, "/api/status")[1])["destinations"]
    return next(each for each in destinations if each["name"] == name)


def test_probes_are_answered_and_subscriptions_refused_until_there_are_threads(mysql, port):
    with ThreadLimitedServer({"canal.metrics.pull.port": port}) as server:
        server.configure(mysql).start().limit_threads()
        with socket.create_connection(("127.0.0.1", port)):  # A client that says nothing.
            assert fetch(port, "/healthz") == (200, "ok\n")
        assert Scrape(port).value("canal_instance") == 1
        assert status_of(port)["state"] == "serving"
        assert NO_THREAD in server.log
        with pytest.raises(RefusedError, match=NO_THREAD):
            server.subscribe()

        server.lift()
        client = server.subscribe()
        mysql.sql("INSERT INTO t VALUES (1, 'a')")
        assert ids(client.read_to_id(1)) == [1]
        server.limit_threads()
        server.stop()


def test_a_consumer_whose_stream_cannot_start_shows_in_the_status_and_then_gets_all(mysql, port):
    with ThreadLimitedServer({"canal.metrics.pull.port": port}) as server:
        server.configure(mysql).start().subscribe()  # Which leaves a thread for subscriptions.
        server.limit_threads()
        with pytest.raises(RefusedError, match=NO_THREAD):
            server.subscribe(r".*\.t")
        assert status_of(port)["state"] == "interrupted"
        assert NO_THREAD in status_of(port)["reason"]
        mysql.sql("INSERT INTO t VALUES (1, 'a')")

        server.lift()
        wait_until(lambda: status_of(port)["state"] == "serving", "the stream to start")
        assert ids(server.subscribe().read_to_id(1)) == [1]


@pytest.mark.parametrize("spare", [0, 1, 3, 5])
def test_a_destination_that_is_added_meanwhile_starts_once_there_are_threads(mysql, port, spare):
    keys = {
        "canal.metrics.pull.port": port,
        "canal.auto.scan": "true",
        "canal.auto.scan.interval": 1,
        "canal.serverMode": "kafka",
        "kafka.bootstrap.servers": f"127.0.0.1:{free_port()}",
        "canal.mq.topic": "topic",
    }

    with ThreadLimitedServer(keys) as server:
        server.configure(mysql).start().limit_threads(spare)
        server.configure(mysql, name="other")
        server.wait_for_log(rf"\[other\].*{NO_THREAD}")
        server.lift()
        server.wait_for_start("other")
        wait_until(
            lambda: "Connection refused" in status_of(port, "other")["reason"],
            "a try to reach the broker",
        )
        server.stop()
