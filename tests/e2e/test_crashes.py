"""Neither kill -9 nor a restart of MySQL loses a row, while rows are written and DDL runs."""

import contextlib
import random
import threading

import pytest

from harness.client import ids
from harness.mysql import MySql
from harness.workload import ROWS_PER_TRANSACTION, Workload, misnamed_rows

KILLS = 15


def consume_until_killed(server, chance, seconds):
    """Returns the entries that were acknowledged. Open batches are forgotten, as in a crash."""
    acknowledged = []
    open_batches = []
    killer = threading.Timer(seconds, server.kill)
    killer.start()
    with contextlib.suppress(ConnectionError):
        client = server.subscribe()
        while True:
            if (batch := client.get(chance.randrange(1, 8), timeout_ms=5)).entries:
                open_batches.append(batch)
            while open_batches and chance.random() < 0.6:
                batch = open_batches.pop(0)
                acknowledged += batch.entries
                client.ack(batch.id)
    killer.join()
    return acknowledged


@pytest.mark.parametrize("seed", [1, 2])
def test_kills_at_random_moments(either_mysql, new_server, seed):
    mysql = either_mysql
    moments, choices = random.Random(seed), random.Random(seed)
    workload = Workload(mysql, mysql.database)
    server = new_server({"canal.file.flush.period": 10}).configure(mysql).start()
    runs = []
    with workload:
        workload.wait_for_more()
        server.kill()  # Before any subscription.
        server.start().subscribe().next_batch()
        server.kill()  # Before the first ack.
        for _ in range(KILLS):
            runs.append(consume_until_killed(server.launch(), choices, moments.uniform(0, 0.3)))
    written = workload.finish()
    runs.append(server.start().subscribe().read_to_id(written[-1]))

    reached = 0
    for entries in runs:
        assert misnamed_rows(entries) == []
        if delivered := ids(entries):
            assert delivered[0] <= reached + 1, "rows were skipped between two runs"
            assert delivered[0] % ROWS_PER_TRANSACTION == 1, "a run began inside a transaction"
            assert delivered == list(range(delivered[0], delivered[-1] + 1))
            reached = max(reached, delivered[-1])
    assert written == list(range(1, reached + 1))
    assert ids(runs[-1])[0] > 1, "no cursor was ever stored"


def test_kills_during_the_first_start_leave_a_usable_folder(mysql, new_server):
    moments = random.Random(3)
    for row_id in range(8):
        server = new_server().configure(mysql).launch()
        consume_until_killed(server, moments, moments.uniform(0, 0.05))
        client = server.start().subscribe()
        mysql.sql("INSERT INTO t VALUES (%s, 'v')", row_id)
        assert ids(client.read_to_id(row_id)) == [row_id]
        server.stop()


@pytest.mark.parametrize("gtids", [True, False], ids=["gtid", "file"])
def test_restarts_of_mysql_lose_and_repeat_nothing(server, gtids):
    with MySql(gtids=gtids) as mysql:
        mysql.sql("CREATE DATABASE shop")
        workload = Workload(mysql, "shop")
        client = server.configure(mysql).start().subscribe()
        entries = []
        with workload:
            for end in (mysql.kill, mysql.stop, mysql.kill):
                workload.wait_for_more()
                entries += client.next_batch().entries
                end()
                while batch := client.get(timeout_ms=200).entries:  # Then empty, not refused.
                    entries += batch
                mysql.start()
            workload.wait_for_more()
        written = workload.finish()
        entries += client.read_to_id(written[-1], ack=False)
    assert misnamed_rows(entries) == []
    assert ids(entries) == written
