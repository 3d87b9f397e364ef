"""A source that cannot give every change is refused, with the reason."""

import re

import pytest

from harness.client import ids, kinds, rows
from harness.mysql import DEFAULT_VERSION, MySql

TABLE = "CREATE DATABASE shop; USE shop; CREATE TABLE t (id INT PRIMARY KEY)"


@pytest.mark.parametrize("version", ["5.7.20", DEFAULT_VERSION])
@pytest.mark.parametrize("gtids", [True, False], ids=["gtid", "file"])
def test_a_purged_binlog_is_named(source, server, version, gtids):
    mysql = source(version, gtids=gtids)
    server.configure(mysql, {"canal.auto.reset.latest.pos.mode": "true"}).start().subscribe()
    server.stop()
    cursor = server.cursor()
    mysql.end_dumps()
    mysql.sql("INSERT INTO t VALUES (1, 'a'); INSERT INTO t VALUES (2, 'b')")
    missing = cursor["journalName"]
    if gtids:
        missing = mysql.value("SELECT GTID_SUBTRACT(@@GLOBAL.gtid_executed, %s)", cursor["gtid"])
    mysql.purge_binlog()
    mysql.sql("INSERT INTO t VALUES (3, 'c')")

    entries, reason = server.launch().read_to_refusal()
    assert entries == []
    assert missing in reason
    assert missing in server.log
    server.stop()
    assert server.cursor() == cursor


@pytest.mark.parametrize("gtids", [True, False], ids=["gtid", "file"])
def test_another_server_behind_the_address(server, new_proxy, gtids):
    # Both write the same events at the same offsets, so only their identity tells them apart.
    with MySql(gtids=gtids) as first, MySql(gtids=gtids) as second:
        for mysql in (first, second):
            mysql.sql(TABLE)
        proxy = new_proxy(first.port)
        client = server.configure(first, {"master.address": proxy.address}).start().subscribe()
        for mysql in (first, second):
            mysql.sql("INSERT INTO t VALUES (1)")
        client.read_to_id(1)
        second.sql("INSERT INTO t VALUES (2)")
        proxy.target_port = second.port
        proxy.cut()

        entries, reason = client.read_to_refusal()
        assert entries == []
        assert first.value("SELECT @@server_uuid") in reason

        first.sql("INSERT INTO t VALUES (3)")
        proxy.target_port = first.port
        proxy.cut()
        assert ids(client.read_after_refusals()) == [3]


@pytest.mark.parametrize("gtids", [True, False], ids=["gtid", "file"])
def test_a_reset_binlog(server, gtids):
    with MySql(gtids=gtids) as mysql:
        mysql.sql(TABLE)
        server.configure(mysql).start().subscribe()
        server.stop()
        mysql.end_dumps()
        mysql.reset_binlog()
        mysql.sql("INSERT INTO t VALUES (1)")
        entries, reason = server.launch().read_to_refusal()
        assert entries == []
        assert (mysql.value("SELECT @@server_uuid") if gtids else mysql.position().file) in reason


def test_a_replica_takes_over_only_once_it_has_all_that_was_delivered(server, new_proxy):
    with MySql() as primary, MySql() as replica:
        primary.sql(TABLE)
        replica.follow(primary)
        replica.sql("STOP REPLICA; FLUSH BINARY LOGS")
        proxy = new_proxy(primary.port)
        client = server.configure(primary, {"master.address": proxy.address}).start().subscribe()
        primary.sql("INSERT INTO t VALUES (1)")
        delivered = client.next_batch()
        proxy.target_port = replica.port
        proxy.cut()

        entries, reason = client.read_to_refusal()
        assert entries == []
        assert primary.value("SELECT @@server_uuid") in reason

        client.ack(delivered.id)
        primary.sql("INSERT INTO t VALUES (2)")
        replica.sql("START REPLICA")
        assert ids(client.read_after_refusals()) == [2]


def test_a_replica_that_does_not_log_its_updates(server):
    with MySql() as primary, MySql(DEFAULT_VERSION, "--log-replica-updates=OFF") as replica:
        primary.sql(TABLE)
        replica.follow(primary)
        entries, reason = server.configure(replica).launch().read_to_refusal()
        assert entries == []
        assert re.search("log_(replica|slave)_updates", reason)


@pytest.mark.parametrize("binlog_format", ["STATEMENT", "MIXED"])
def test_a_format_other_than_row(mysql, server, binlog_format):
    with mysql.settings(binlog_format=binlog_format):
        entries, reason = server.configure(mysql).launch().read_to_refusal()
    assert entries == []
    assert "binlog_format" in reason


def test_a_row_image_that_the_configuration_excludes(mysql, server):
    with mysql.settings(binlog_row_image="MINIMAL"):
        _, reason = server.configure(mysql, {"binlog.image": "FULL"}).launch().read_to_refusal()
    assert "binlog_row_image" in reason


def test_dml_logged_as_a_statement(mysql, server):
    mysql.sql("CREATE TABLE u LIKE t")
    server.configure(mysql).configure(mysql, {"filter.regex": r".*\.u"}, "elsewhere")
    server.configure(mysql, {"millrace.instance.statement.text": "true"}, "text").start()
    statement = "INSERT INTO t VALUES (2, 'confidential')"
    mysql.sql(
        f"INSERT INTO t VALUES (1, 'a'); SET binlog_format = STATEMENT; {statement};"
        "SET binlog_format = ROW; INSERT INTO u VALUES (3, 'c')"
    )

    entries, reason = server.read_to_refusal()
    assert ids(entries) == [1]
    assert "millrace.instance.statement.text" in reason
    assert "confidential" not in reason + server.log

    assert ids(server.subscribe(name="elsewhere").read_to_id(3)) == [3]

    entries = server.subscribe(name="text").read_to_id(3)
    assert kinds(entries) == ["BEGIN", "INSERT", "END"] * 3
    assert (entries[4].table, entries[4].change.sql) == ("t", statement)


def test_an_incident_stops_the_stream(source, server):
    mysql = source(gtids=False)
    mysql.sql("CREATE TABLE m (v LONGTEXT) ENGINE = MyISAM")
    server.configure(mysql).start()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    start = mysql.position()
    # MyISAM keeps a row that does not fit in the binlog's cache, and MySQL logs that loss.
    with (
        mysql.settings(binlog_stmt_cache_size=4096, max_binlog_stmt_cache_size=4096),
        mysql.connect(database=mysql.database) as session,
        pytest.raises(Exception, match="max_binlog_stmt_cache_size"),
    ):
        session.query("INSERT INTO m VALUES (REPEAT('x', 100000))")
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    (incident,) = (event for event in mysql.events_since(start) if event.type == "Incident")

    entries, reason = server.read_to_refusal()
    assert ids(entries) == [1]
    assert "incident" in reason.lower()
    assert f"{start.file}:{incident.offset}" in reason


@pytest.mark.parametrize("gtids", [True, False], ids=["gtid", "file"])
def test_a_reset_binlog_that_has_grown_past_the_start_is_still_refused(server, gtids):
    writes = "DROP TABLE IF EXISTS t; CREATE TABLE t (id INT); INSERT INTO t VALUES (1)"
    with MySql(gtids=gtids) as mysql:
        mysql.sql("CREATE DATABASE d; USE d; CREATE TABLE t (id INT)")
        mysql.reset_binlog()
        mysql.sql(writes)
        server.configure(mysql).start().stop()
        mysql.next_second()
        mysql.end_dumps()
        mysql.reset_binlog()
        mysql.sql(f"{writes}; INSERT INTO t VALUES (2)")
        entries, reason = server.start().read_to_refusal()
        assert not entries
        assert "reset" in reason


def test_what_was_written_while_gtids_were_off_is_not_skipped(mysql, server):
    server.configure(mysql).start().stop()
    for mode in ("ON_PERMISSIVE", "OFF_PERMISSIVE", "OFF"):
        mysql.sql(f"SET GLOBAL gtid_mode = {mode}")
    mysql.sql("INSERT INTO t VALUES (1, 'a'); ALTER TABLE t RENAME COLUMN v TO w")
    for mode in ("OFF_PERMISSIVE", "ON_PERMISSIVE", "ON"):
        mysql.sql(f"SET GLOBAL gtid_mode = {mode}")
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    assert "ON_PERMISSIVE" in server.start().read_to_refusal()[1]
    server.stop()
    with mysql.settings(gtid_mode="ON_PERMISSIVE"):
        entries = server.start().subscribe().read_to_id(2)
    assert rows(entries) == [{"id": "1", "v": "a"}, {"id": "2", "w": "b"}]


def test_a_statement_through_a_view_stops_the_stream(mysql, server):
    server.configure(mysql, {"filter.regex": r".*\.t"}).start()
    mysql.sql(
        "CREATE VIEW front AS SELECT * FROM t; SET binlog_format = STATEMENT;"
        "INSERT INTO front VALUES (1, 'a'); SET binlog_format = ROW"
    )
    assert "front was logged as a statement" in server.read_to_refusal()[1]


def test_a_memory_table_that_a_restart_emptied_is_truncated(server):
    with MySql("5.7.20") as mysql:
        mysql.sql("CREATE DATABASE d; CREATE TABLE d.m (id INT) ENGINE = MEMORY")
        client = server.configure(mysql).start().subscribe()
        mysql.stop()
        mysql.start()
        mysql.sql("INSERT INTO d.m VALUES (1)")
        assert [entry.kind for entry in client.read_to_id(1) if entry.table] == [
            "TRUNCATE",
            "INSERT",
        ]
