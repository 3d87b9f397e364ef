"""Offsets beyond 4 GiB, which wrap around in event headers and do not fit a dump request."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.client import ids
from harness.mysql import MySql, execute
from harness.process import wait_until

FOUR_GIB = 1 << 32
SLOW = 900


def write_huge_file(mysql):
    """Writes row 1 at the end of a huge transaction, and rows 2 and 3 behind it in that file."""
    file = mysql.data / mysql.position().file
    mysql.sql("BEGIN")
    for _ in range(130):  # Each logs the 16 MiB twice, and costs InnoDB next to nothing.
        mysql.sql("UPDATE ballast SET n = n + 1")
    mysql.sql("INSERT INTO t VALUES (1)")

    def insert(row_id):
        with mysql.connect(database="shop") as session:
            execute(session, "INSERT INTO t VALUES (%s)", row_id)

    # MySQL starts a new file after the commit, but first writes those that queued up behind it.
    with ThreadPoolExecutor() as pool:
        commit = pool.submit(mysql.sql, "COMMIT")
        wait_until(lambda: file.stat().st_size > 100 << 20, "the commit to begin", SLOW)
        list(pool.map(insert, [2, 3]))
        commit.result()
    return file


@pytest.mark.parametrize("gtids", [True, False], ids=["gtid", "file"])
def test_rows_and_cursors_beyond_4_gib(server, gtids):
    with MySql(gtids=gtids) as mysql:
        mysql.sql(
            "CREATE DATABASE shop; USE shop; CREATE TABLE t (id INT PRIMARY KEY);"
            "CREATE TABLE ballast (n INT, lump LONGBLOB);"
            "INSERT INTO ballast VALUES (0, REPEAT('x', 16 << 20))"
        )
        server.configure(mysql, {"filter.regex": r"shop\.t", "memory.batch.mode": "ITEMSIZE"})
        server.start().stop()
        file = write_huge_file(mysql)
        mysql.sql("INSERT INTO t VALUES (4)")

        delivered = []
        for _ in range(3):  # One transaction in each run.
            client = server.start().subscribe()
            client.socket.settimeout(SLOW)
            batch = client.get(3, timeout_ms=0)
            delivered += ids(batch.entries)
            for entry in batch.entries[1:]:
                assert entry.position[0] == file.name
                assert FOUR_GIB < entry.position[1] < file.stat().st_size
            client.ack(batch.id)
            client.confirm()
            assert server.process.peak_memory() < 256 << 20
            server.stop()
            cursor = server.cursor()
            assert (cursor["journalName"], cursor["position"]) > batch.entries[-1].position
        assert delivered in ([1, 2, 3], [1, 3, 2])

        client = server.start().subscribe()
        client.socket.settimeout(SLOW)
        assert ids(client.get(3, timeout_ms=0).entries) == [4]
