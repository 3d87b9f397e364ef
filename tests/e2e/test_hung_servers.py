"""SIGTERM does not wait for a source or a schema history that has stopped answering."""

import contextlib
import os
import signal

import pytest

from harness.process import free_port, wait_until
from harness.prometheus import scrape_until
from harness.tsdb import Tsdb

HANG_BOUND = 4  # The shortest timeout that a stop could wait for is 5 s.
TLS_HELLO = b"\x16\x03\x01"
CONNECTOR_LOGIN = b"_client_name"


def assert_stops(server):
    os.kill(server.process.pid, signal.SIGTERM)
    assert server.process.wait(HANG_BOUND) == 0


def hang_at(proxy, request):
    proxy.valve.shut_at(request)
    return lambda: wait_until(lambda: proxy.valve.is_shut, f"the request {request!r}")


@pytest.mark.parametrize("request_bytes", [CONNECTOR_LOGIN, b"SHOW CREATE TABLE"])
def test_a_source_that_hangs_during_the_start(mysql, server, new_proxy, request_bytes):
    proxy = new_proxy(mysql.port)
    wait_for_hang = hang_at(proxy, request_bytes)
    server.configure(mysql, {"master.address": proxy.address}).launch()
    wait_for_hang()
    assert_stops(server)


def test_a_name_lookup_that_hangs(mysql, server):
    # glibc reads this file before it asks DNS for a name without a dot, and so never gets that far.
    aliases = server.conf / "aliases"
    os.mkfifo(aliases)

    def open_once_it_is_read():
        with contextlib.suppress(OSError):
            return os.fdopen(os.open(aliases, os.O_WRONLY | os.O_NONBLOCK), "w")

    server.configure(mysql, {"master.address": "db"}).launch(env={"HOSTALIASES": str(aliases)})
    with wait_until(open_once_it_is_read, "the lookup"):
        assert_stops(server)


def test_a_source_that_hangs_under_the_monitor(mysql, new_server, new_proxy):
    proxy, port = new_proxy(mysql.port), free_port()
    server = new_server({"canal.metrics.pull.port": port})
    server.configure(mysql, {"master.address": proxy.address}).start()
    scrape_until(port, lambda seen: seen.value("millrace_source_binlog_bytes"))
    hang_at(proxy, b"SHOW BINARY LOGS")()
    assert_stops(server)


def test_a_source_that_hangs_under_a_snapshot(mysql, server, new_proxy):
    proxy = new_proxy(mysql.port)
    wait_for_hang = hang_at(proxy, b"ORDER BY `id`")
    server.configure(
        mysql, {"master.address": proxy.address, "millrace.instance.snapshot": "initial"}
    )
    server.start().subscribe(rf"{mysql.database}\.t")
    wait_for_hang()
    assert_stops(server)


@pytest.mark.parametrize(
    ("ssl_mode", "request_bytes"),
    [("REQUIRED", TLS_HELLO), ("DISABLED", CONNECTOR_LOGIN), ("DISABLED", b"millrace_history")],
)
def test_a_history_that_hangs_during_the_start(mysql, server, new_proxy, ssl_mode, request_bytes):
    tsdb, proxy = Tsdb(mysql), new_proxy(mysql.port)
    wait_for_hang = hang_at(proxy, request_bytes)
    url = {"tsdb.url": f"{tsdb.url(proxy.address)}?sslMode={ssl_mode}"}
    # More destinations than the pool has connections, so that some wait for one.
    for number in range(10):
        server.configure(mysql, tsdb.settings() | url, name=f"d{number}")
    server.launch()
    wait_for_hang()
    assert_stops(server)


@pytest.mark.parametrize("in_use", [True, False], ids=["in a statement", "idle"])
def test_a_history_that_hangs_over_tls(mysql, server, new_proxy, in_use):
    tsdb, proxy = Tsdb(mysql), new_proxy(mysql.port)
    url = {"tsdb.url": f"{tsdb.url(proxy.address)}?sslMode=REQUIRED"}
    client = server.configure(mysql, tsdb.settings() | url).start().subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    client.read_to_id(1)
    proxy.valve.shut()
    if in_use:
        before = sum(len(link.sent) for link in proxy.links)
        mysql.sql("ALTER TABLE t ADD w INT")
        wait_until(lambda: sum(len(link.sent) for link in proxy.links) > before, "a request")
    assert_stops(server)
