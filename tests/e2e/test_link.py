"""A binlog link that is cut, silent, damaged or held up by a slow consumer."""

import random
import time

import pytest

from harness.client import ids, kinds, rows
from harness.process import wait_until

SMALL_BUFFER = {"memory.buffer.size": 64, "transaction.size": 64}
HEARTBEAT = {"millrace.instance.heartbeat.period": 500}
MEMORY_LIMIT = 128 << 20


@pytest.fixture
def follow(server, new_proxy):
    """Returns a proxy, and a consumer that has already been sent the row 0 through it."""

    def through_proxy(mysql, properties=None):
        proxy = new_proxy(mysql.port)
        server.configure(mysql, {"master.address": proxy.address, **(properties or {})})
        client = server.start().subscribe()
        mysql.sql("INSERT INTO t VALUES (0, 'first')")
        client.read_to_id(0)
        return proxy, client

    return through_proxy


def insert_range(mysql, first, last, size):
    mysql.sql(
        f"INSERT INTO t WITH RECURSIVE s (n) AS (SELECT {first} UNION ALL"
        f" SELECT n + 1 FROM s WHERE n < {last}) SELECT n, REPEAT('x', {size}) FROM s"
    )


@pytest.mark.parametrize("buffer", [{}, SMALL_BUFFER], ids=["usual buffer", "small buffer"])
def test_cuts_inside_transactions_repeat_nothing(either_mysql, follow, buffer):
    proxy, client = follow(either_mysql, buffer)
    chance = random.Random(1)
    for first in range(1, 2000, 500):
        proxy.cut_after(chance.randrange(1_000_000))
        insert_range(either_mysql, first, first + 499, 2000)
        entries = client.read_to_id(first + 499)
        assert not proxy.cut_is_pending
        assert ids(entries) == list(range(first, first + 500))
        assert [kind for kind in kinds(entries) if kind != "INSERT"] == ["BEGIN", "END"]


def test_a_cut_keeps_open_batches_and_repeats_none_of_them(either_mysql, follow):
    proxy, client = follow(either_mysql)
    either_mysql.sql("INSERT INTO t VALUES (1, 'a')")
    open_batch = client.next_batch()
    proxy.cut()
    either_mysql.sql("INSERT INTO t VALUES (2, 'b')")
    assert ids(client.read_to_id(2, ack=False)) == [2]
    client.ack(open_batch.id)
    client.rollback()
    assert ids(client.read_to_id(2)) == [2]


def test_heartbeats_keep_an_idle_link_and_their_absence_ends_it(either_mysql, follow):
    proxy, client = follow(either_mysql, HEARTBEAT)
    links = list(proxy.links)
    for _ in range(4):  # More than the three periods that a silent link is given.
        received = sum(link.received for link in links)
        wait_until(lambda n=received: sum(link.received for link in links) > n, "a heartbeat")
    assert proxy.links == links

    proxy.silence()
    either_mysql.sql("INSERT INTO t VALUES (1, 'a')")
    assert ids(client.read_to_id(1)) == [1]


def test_sigterm_does_not_wait_for_a_silent_link(mysql, server, follow):
    proxy, _ = follow(mysql, {"millrace.instance.heartbeat.period": 600_000})
    proxy.silence()
    server.stop()
    assert server.cursor()["position"] == mysql.position().offset


def test_a_damaged_event_stops_the_stream_until_it_comes_whole(either_mysql, server, follow):
    mysql = either_mysql
    proxy, client = follow(mysql)
    proxy.damage = (b"fragile", b"fraGile")
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    start = mysql.position()
    mysql.sql("BEGIN; INSERT INTO t VALUES (2, 'b'); INSERT INTO t VALUES (3, 'fragile'); COMMIT")
    damaged = [event for event in mysql.events_since(start) if event.type == "Write_rows"][-1]

    entries, reason = client.read_to_refusal()
    assert ids(entries) == [1]
    assert f"{start.file}:{damaged.offset}" in reason
    assert f"{start.file}:{damaged.offset}" in server.log
    assert "fraGile" not in server.log + reason

    proxy.damage = None
    assert rows(client.read_after_refusals()) == [
        {"id": "2", "v": "b"},
        {"id": "3", "v": "fragile"},
    ]


def test_a_stalled_consumer_bounds_memory_and_loses_nothing(either_mysql, server):
    mysql = either_mysql
    mysql.end_dumps()
    mysql.sql("ALTER TABLE t ENGINE = BLACKHOLE")
    with mysql.settings(net_write_timeout=1):
        client = server.configure(mysql).start().subscribe()
        for first in range(1, 3000, 100):
            insert_range(mysql, first, first + 99, 65_000)
        time.sleep(3)  # The stall itself, which outlasts the source's own timeout.
        assert mysql.dump_threads()
        mysql.end_dumps()

        held = 0
        while batch := client.get(100_000).entries:
            held += sum(entry.size for entry in batch)
        assert 0 < held < 32 << 20, "the buffer holds 16 MiB, and only acks make room"
        client.rollback()
        assert ids(client.read_to_id(3000)) == list(range(1, 3001))
    assert server.process.peak_memory() < MEMORY_LIMIT


def test_a_transaction_far_larger_than_the_buffer_passes_in_bounded_memory(mysql, server):
    mysql.sql("ALTER TABLE t ENGINE = BLACKHOLE")
    client = server.configure(mysql).start().subscribe()
    insert_range(mysql, 1, 1000, 200_000)
    entries = client.read_to_id(1000)
    assert ids(entries) == list(range(1, 1001))
    assert [kind for kind in kinds(entries) if kind != "INSERT"] == ["BEGIN", "END"]
    assert server.process.peak_memory() < MEMORY_LIMIT
