"""An XA transaction is delivered at its commit, whatever happened since it was prepared."""

import contextlib

import pytest

from harness.client import ids, kinds, rows
from harness.mysql import execute


@pytest.fixture
def prepare():
    """Prepares a transaction. Returns the function that ends it with COMMIT or ROLLBACK."""
    with contextlib.ExitStack() as sessions:

        def in_new_session(mysql, name, statements):
            session = sessions.enter_context(mysql.connect(database=mysql.database))
            xid = f"'{mysql.database}-{name}'"
            execute(session, f"XA START {xid}; {statements}; XA END {xid}; XA PREPARE {xid}")
            return lambda outcome: execute(session, f"XA {outcome} {xid}")

        yield in_new_session


@pytest.mark.parametrize("ending", ["stop", "kill"])
@pytest.mark.parametrize(
    ("version", "gtids"), [("8.4.2", True), ("8.4.2", False), ("5.7.20", True)]
)
def test_prepared_transactions_outlast_a_restart(source, server, prepare, version, gtids, ending):
    mysql = source(version, gtids=gtids)
    client = server.configure(mysql).start().subscribe()
    end_first = prepare(mysql, "first", "INSERT INTO t VALUES (1, 'committed late')")
    end_second = prepare(mysql, "second", "INSERT INTO t VALUES (2, 'rolled back')")
    prepare(mysql, "third", "INSERT INTO t VALUES (3, 'committed early')")("COMMIT")
    mysql.sql("FLUSH BINARY LOGS; INSERT INTO t VALUES (4, 'ordinary')")
    assert ids(client.read_to_id(4)) == [3, 4]

    getattr(server, ending)()
    before_commit = mysql.position()
    end_first("COMMIT")
    end_second("ROLLBACK")
    mysql.sql("INSERT INTO t VALUES (5, 'last')")
    entries = server.start().subscribe().read_to_id(5)
    # After a kill, what was acknowledged since the last flush comes again.
    assert ids(entries) in ([[1, 5]] if ending == "stop" else [[1, 5], [4, 1, 5], [3, 4, 1, 5]])
    assert kinds(entries[-6:]) == ["BEGIN", "INSERT", "END"] * 2
    assert entries[-5].position >= before_commit[:2]
    server.wait_for_cursor(mysql.position())


def test_held_rows_and_other_tables_keep_the_definitions_of_their_time(mysql, server, prepare):
    mysql.sql("CREATE TABLE u (id INT PRIMARY KEY, old INT)")
    client = server.configure(mysql).start().subscribe()
    end = prepare(mysql, "held", "INSERT INTO t VALUES (1, 'a')")
    mysql.sql("ALTER TABLE u ADD new INT FIRST; INSERT INTO u VALUES (7, 2, 8)")
    client.read_to_id(2)
    server.stop()
    end("COMMIT")
    mysql.sql("ALTER TABLE t CHANGE v w TEXT; INSERT INTO u VALUES (9, 3, 10)")
    assert rows(server.start().subscribe().read_to_id(3)) == [
        {"id": "1", "v": "a"},
        {"new": "9", "id": "3", "old": "10"},
    ]


def test_a_cut_link_loses_no_prepared_transaction(either_mysql, server, new_proxy, prepare):
    mysql = either_mysql
    proxy = new_proxy(mysql.port)
    client = server.configure(mysql, {"master.address": proxy.address}).start().subscribe()
    end = prepare(mysql, "held", "INSERT INTO t VALUES (1, 'a')")
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    assert ids(client.read_to_id(2)) == [2]
    proxy.cut()
    end("COMMIT")
    mysql.sql("INSERT INTO t VALUES (3, 'c')")
    assert ids(client.read_to_id(3)) == [1, 3]


def test_a_large_prepared_transaction_is_not_held_in_memory(mysql, server, prepare):
    client = server.configure(mysql).start().subscribe()
    inserts = ";".join(f"INSERT INTO t VALUES ({n}, REPEAT('x', 1 << 20))" for n in range(150))
    prepare(mysql, "large", inserts)("COMMIT")
    assert ids(client.read_to_id(149)) == list(range(150))
    assert server.process.peak_memory() < 128 << 20


def test_a_commit_whose_prepare_is_gone_stops_the_stream(either_mysql, server, prepare):
    mysql = either_mysql
    end = prepare(mysql, "orphan", "INSERT INTO t VALUES (1, 'a')")
    mysql.purge_binlog()
    server.configure(mysql).start()
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    end("COMMIT")
    mysql.sql("INSERT INTO t VALUES (3, 'c')")
    entries, reason = server.read_to_refusal()
    assert ids(entries) == [2]
    assert "XA" in reason
