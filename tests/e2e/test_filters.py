"""Filters on tables, columns and kinds of event."""

import pytest

from harness.client import RefusedError, ids, kinds, rows


@pytest.fixture
def mysql(mysql):
    mysql.sql("CREATE TABLE u LIKE t; CREATE TABLE tmp_1 LIKE t")
    return mysql


def write_each_table(mysql):
    mysql.sql(
        "INSERT INTO tmp_1 VALUES (1, 'a'); INSERT INTO u VALUES (2, 'b');"
        "INSERT INTO t VALUES (3, 'c')"
    )


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"filter.regex": r".*\.t"}, [3]),
        ({"filter.regex": r"DB\d{1,3}\.T , .*\.u"}, [2, 3]),
        ({"filter.regex": r".*\.(?!tmp_).*"}, [2, 3]),
        ({"filter.black.regex": r".*\.u"}, [1, 3]),
        ({"filter.regex": r".*\.t.*", "filter.black.regex": r".*\.tmp_\d+"}, [3]),
    ],
    ids=str,
)
def test_table_lists(mysql, server, settings, expected):
    server.configure(mysql, settings).start()
    write_each_table(mysql)
    entries = server.subscribe().read_to_id(3)
    assert ids(entries) == expected
    assert kinds(entries) == ["BEGIN", "INSERT", "END"] * len(expected)


def test_a_subscription_narrows_the_servers_filter(mysql, server):
    server.configure(mysql, {"filter.regex": r".*\.[tu]"}).start()
    client = server.subscribe(r".*\.t.*")
    write_each_table(mysql)
    assert ids(client.read_to_id(3)) == [3]


@pytest.mark.parametrize("table_filter", [r".*\.u", r"db(.*"], ids=["outside", "malformed"])
def test_a_subscription_that_can_deliver_nothing_is_refused(mysql, server, table_filter):
    server.configure(mysql, {"filter.regex": r".*\.t"}).start()
    with pytest.raises(RefusedError, match=r"400: .*filter"):
        server.subscribe(table_filter)


def test_a_changed_filter_reads_again_from_the_cursor(mysql, server):
    client = server.configure(mysql).start().subscribe(r".*\.[tu]")
    write_each_table(mysql)
    assert ids(client.read_to_id(3, ack=False)) == [2, 3]
    client.subscribe(r".*\.t")
    assert ids(client.read_to_id(3)) == [3]


def test_the_subscriptions_filter_outlasts_a_restart(mysql, server):
    server.configure(mysql).start().subscribe(r".*\.t")
    server.kill()
    write_each_table(mysql)
    client = server.start().connect()
    client.login()  # The Go client does not subscribe again.
    assert ids(client.read_to_id(3)) == [3]


def test_ddl_is_filtered_yet_still_shapes_later_rows(mysql, server):
    client = server.configure(mysql, {"filter.regex": r".*\.t"}).start().subscribe()
    mysql.sql(
        "ALTER TABLE u CHANGE v w TEXT; RENAME TABLE t TO gone, u TO t;"
        "INSERT INTO t VALUES (1, 'a')"
    )
    entries = client.read_to_id(1)
    assert kinds(entries) == ["RENAME", "BEGIN", "INSERT", "END"]
    assert rows(entries) == [{"id": "1", "w": "a"}]


@pytest.mark.parametrize(
    ("key", "columns"), [("filter.field", "ID/n"), ("filter.black.field", "v")]
)
def test_column_lists(mysql, server, key, columns):
    mysql.sql("ALTER TABLE t ADD n INT")
    client = server.configure(mysql, {key: f"{mysql.database}.t:{columns}"}).start().subscribe()
    mysql.sql(
        "INSERT INTO t VALUES (1, 'secret', 5); UPDATE t SET v = 'other';"
        "INSERT INTO u VALUES (2, 'public')"
    )
    entries = client.read_to_id(2)
    kept = {"id": "1", "n": "5"}
    assert rows(entries) == [kept, kept, {"id": "2", "v": "public"}]
    assert entries[4].before == [kept]
    assert [column.index for column in entries[1].change.rowDatas[0].afterColumns] == [0, 2]


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("filter.dml.insert", "QUERY ALTER BEGIN UPDATE DELETE END"),
        ("filter.dml.update", "QUERY ALTER BEGIN INSERT DELETE END"),
        ("filter.dml.delete", "QUERY ALTER BEGIN INSERT UPDATE END"),
        ("filter.rows", "QUERY ALTER"),
        ("filter.query.ddl", "BEGIN INSERT UPDATE DELETE END"),
        ("filter.query.dcl", "ALTER BEGIN INSERT UPDATE DELETE END"),
        ("filter.transaction.entry", "QUERY ALTER INSERT UPDATE DELETE"),
    ],
)
def test_event_switches(mysql, server, key, expected):
    client = server.configure(mysql, {key: "true"}).start().subscribe()
    mysql.sql(
        f"CREATE DATABASE other_{mysql.database}; ALTER TABLE t ADD n INT FIRST; BEGIN;"
        "INSERT INTO t VALUES (7, 1, 'a'); UPDATE t SET v = 'b'; DELETE FROM t; COMMIT"
    )
    entries = client.read_until(lambda entry: entry.kind == expected.split()[-1])
    assert kinds(entries) == expected.split()
    assert all(row["n"] == "7" for row in rows(entries))
    server.wait_for_cursor(mysql.position())
    assert client.get().entries == []


def test_rows_query_events_can_be_dropped(mysql, server):
    client = server.configure(mysql, {"filter.query.dml": "true"}).start().subscribe()
    with mysql.connect(database=mysql.database) as session:
        session.query("SET binlog_rows_query_log_events = ON")
        session.query("INSERT INTO t VALUES (1, 'a')")
    assert kinds(client.read_to_id(1)) == ["BEGIN", "INSERT", "END"]


def test_the_cursor_moves_over_filtered_traffic_and_rotation(either_mysql, server):
    mysql = either_mysql
    mysql.sql("CREATE TABLE noise LIKE t")
    client = server.configure(mysql, {"filter.regex": r".*\.t"}).start().subscribe()
    mysql.sql("INSERT INTO noise VALUES (1, 'a')")
    server.wait_for_cursor(mysql.position())
    mysql.sql("FLUSH BINARY LOGS")
    newest = mysql.position().file
    server.process.wait_for(lambda: server.cursor()["journalName"] == newest, "the cursor moved")
    assert client.get().entries == []

    server.kill()
    mysql.end_dumps()
    mysql.sql("PURGE BINARY LOGS TO %s; INSERT INTO t VALUES (2, 'b')", newest)
    assert mysql.value("SHOW BINARY LOGS") == newest
    assert ids(server.start().subscribe().read_to_id(2)) == [2]


def test_the_cursor_does_not_pass_what_is_unacknowledged(mysql, server):
    client = server.configure(mysql, {"filter.regex": r".*\.t"}).start().subscribe()
    mysql.sql(
        "INSERT INTO t VALUES (1, 'a'); INSERT INTO u VALUES (2, 'b'); FLUSH BINARY LOGS;"
        "INSERT INTO t VALUES (3, 'c')"
    )
    client.read_to_id(3, ack=False)
    assert ids(server.restart().subscribe().read_to_id(3)) == [1, 3]


def test_a_subscription_to_everything_waits_for_the_servers_first_table(mysql, server):
    client = server.configure(mysql, {"filter.regex": r".*\.to_come"}).start().subscribe(r".*\..*")
    mysql.sql("CREATE TABLE to_come (id INT PRIMARY KEY); INSERT INTO to_come VALUES (1)")
    assert ids(client.read_to_id(1)) == [1]
