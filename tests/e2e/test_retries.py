"""A stream that fails at one place backs off, holds few connections, and says so meanwhile."""

import itertools
import json
import re
import time
import uuid

import pytest

from harness.client import ids
from harness.process import free_port, wait_until
from harness.prometheus import Scrape, fetch
from harness.tsdb import Tsdb

# An abandoned dump thread would outlast the test.
RARE_HEARTBEATS = {"millrace.instance.heartbeat.period": 600_000}
AS_STATEMENT = (
    "SET binlog_format = STATEMENT; INSERT INTO t VALUES (9, ''); SET binlog_format = ROW"
)


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def server(new_server, port):
    return new_server({"canal.metrics.pull.port": port})


def status_of(port):
    return json.loads(fetch(port, "/api/status")[1])["destinations"][0]


def states_during_attempts(port, count):
    """All that the status shows until the stream has connected `count` more times."""

    def attempts():
        return Scrape(port).value("millrace_reconnects_total") or 0

    states, last = set(), attempts() + count

    def look():
        states.add(status_of(port)["state"])
        return attempts() >= last

    wait_until(look, f"{count} attempts")
    return states


@pytest.mark.parametrize("kind", ["gtid", "file", "xa", "mariadb"])
def test_a_blocked_stream_backs_off_and_holds_one_dump(request, source, server, port, kind):
    mysql = request.getfixturevalue(kind) if kind == "mariadb" else source(gtids=kind != "file")
    mysql.end_dumps()
    client = server.configure(mysql, RARE_HEARTBEATS).start().subscribe()
    with mysql.connect(database=mysql.database) as other, other.cursor() as session:
        if kind == "xa":  # Each attempt then reads the acknowledged row 1 again.
            for statement in ("START", None, "END", "PREPARE"):
                session.execute(
                    f"XA {statement} 'x'" if statement else "INSERT INTO t VALUES (5, '')"
                )
        mysql.sql("INSERT INTO t VALUES (1, 'a')")
        client.read_to_id(1)
        began = time.monotonic()
        mysql.sql(AS_STATEMENT)
        assert "logged as a statement" in client.read_to_refusal()[1]
        assert states_during_attempts(port, 4) == {"blocked"}
        assert time.monotonic() - began > 0.1 + 0.2 + 0.4 + 0.8, "each wait is twice the last"
        assert len(mysql.dump_threads()) <= 2  # One may be just ending.
        if kind == "xa":
            session.execute("XA ROLLBACK 'x'")
    assert "has resumed" not in server.log
    assert server.log.count("logged as a statement") <= 2  # The stream's line, and the get's.


def test_an_outage_does_not_hide_a_block(mysql, server, port, new_proxy, sever):
    proxy = new_proxy(mysql.port)
    client = server.configure(mysql, {"master.address": proxy.address}).start().subscribe()
    mysql.sql(AS_STATEMENT)
    client.read_to_refusal()
    mend = sever(proxy)
    server.wait_for_log("client 1001 is interrupted")
    assert Scrape(port).by("millrace_blocked", "reason") == {"statement_format": 1}
    mend()
    assert states_during_attempts(port, 2) == {"blocked"}


def test_a_link_that_breaks_at_one_place_stays_interrupted(mysql, server, port, new_proxy):
    proxy = new_proxy(mysql.port)
    client = server.configure(mysql, {"master.address": proxy.address}).start().subscribe()
    proxy.on_connect = lambda: proxy.cut_after(500_000)
    proxy.on_connect()
    mysql.sql("INSERT INTO t VALUES (1, REPEAT('x', 1000000))")
    wait_until(lambda: status_of(port)["state"] == "interrupted", "the first cut")
    assert states_during_attempts(port, 3) == {"interrupted"}
    proxy.on_connect = lambda: proxy.cut_after(1 << 40)
    assert ids(client.read_to_id(1)) == [1]
    assert status_of(port)["state"] == "serving"
    assert server.log.count("has resumed") == 1


def test_a_dump_that_gets_no_decoder_is_closed(mysql, server, new_proxy, sever):
    mysql.end_dumps()
    source, store = new_proxy(mysql.port), new_proxy(mysql.port)
    keys = {"master.address": source.address, "millrace.instance.heartbeat.period": 200}
    server.configure(mysql, {**keys, **Tsdb(mysql).settings(store.address)})
    server.start()
    source.valve.shut_at(b"heartbeat_period")  # The history is open by then.
    client = server.subscribe()
    wait_until(lambda: source.valve.is_shut, "the request for a dump")
    mend = sever(store)
    source.valve.open()
    server.wait_for_log("client 1001 is interrupted.*schema history")
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    wait_until(lambda: not mysql.dump_threads(), "a time without a dump")
    mend()
    assert ids(client.read_to_id(1)) == [1]


def test_a_stream_resumes_on_a_source_that_has_nothing_new(either_mysql, server, port, new_proxy):
    proxy = new_proxy(either_mysql.port)
    keys = {"master.address": proxy.address, "millrace.instance.heartbeat.period": 500}
    server.configure(either_mysql, keys).start().subscribe()
    server.wait_for_log("client 1001 reads from")
    proxy.cut()
    server.wait_for_log("client 1001 has resumed")
    assert status_of(port)["state"] == "serving"


def test_a_long_gtid_set_leaves_room_for_the_cause_and_the_cure(source, server, port):
    mysql = source("8.4.2", "--report-host=many-origins")
    origins = (f"{uuid.UUID(int=number)}:1-1000000" for number in itertools.count(1))

    def purge(count):
        mysql.sql(f"SET GLOBAL gtid_purged = '+{','.join(itertools.islice(origins, count))}'")

    purge(200)
    client = server.configure(mysql).start().subscribe()
    mysql.sql(AS_STATEMENT)
    assert "logged as a statement" in client.read_to_refusal()[1]

    purge(200)
    server.wait_for_log("has purged")
    for text in (client.read_to_refusal()[1], status_of(port)["reason"]):
        assert re.search(r"has purged .*:1-1000000 and more, .*`millrace cursor set`$", text)
    assert max(map(len, server.log.splitlines())) < 2000
    assert str(uuid.UUID(int=200)) in server.succeed("cursor", "show")
