"""Where a destination starts, and which definitions it uses from there."""

import json

import pytest

from harness.client import ids, kinds, rows
from harness.workload import Workload, misnamed_rows

NAMED_TIME = 1_700_000_000  # Of the event that a cursor of Canal names.


def at(position):
    return {"master.journal.name": position.file, "master.position": position.offset}


def test_with_no_setting_it_starts_at_the_present_and_remembers_that(either_mysql, server):
    mysql = either_mysql
    mysql.sql("INSERT INTO t VALUES (1, 'before')")
    server.configure(mysql).start().kill()
    mysql.sql("INSERT INTO t VALUES (2, 'while down')")
    assert ids(server.start().subscribe().read_to_id(2)) == [2]


def test_from_a_gtid_set(mysql, server):
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    start = mysql.position()
    mysql.sql("INSERT INTO t VALUES (2, 'b'); FLUSH BINARY LOGS; INSERT INTO t VALUES (3, 'c')")
    server.configure(mysql, {"gtidon": "true", "master.gtid": start.gtids}).start()
    assert ids(server.subscribe().read_to_id(3)) == [2, 3]


def test_from_a_file_and_position(either_mysql, server):
    mysql = either_mysql
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    start = mysql.position()
    mysql.sql("INSERT INTO t VALUES (2, 'b'); FLUSH BINARY LOGS; INSERT INTO t VALUES (3, 'c')")
    assert ids(server.configure(mysql, at(start)).start().subscribe().read_to_id(3)) == [2, 3]


def test_a_position_inside_a_transaction_gives_all_of_it(either_mysql, server):
    mysql = either_mysql
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    start = mysql.position()
    mysql.sql("BEGIN; INSERT INTO t VALUES (2, 'b'); INSERT INTO t VALUES (3, 'c'); COMMIT")
    inside = [event for event in mysql.events_since(start) if event.type == "Write_rows"][-1]
    server.configure(mysql, at(start._replace(offset=inside.offset))).start()
    assert ids(server.subscribe().read_to_id(3)) == [2, 3]


def test_from_the_beginning_of_a_file(either_mysql, server):
    mysql = either_mysql
    mysql.sql("INSERT INTO t VALUES (1, 'a'); FLUSH BINARY LOGS; INSERT INTO t VALUES (2, 'b')")
    server.configure(mysql, {"master.journal.name": mysql.position().file}).start()
    assert ids(server.subscribe().read_to_id(2)) == [2]


def test_from_a_timestamp(either_mysql, server):
    mysql = either_mysql
    mysql.sql("FLUSH BINARY LOGS; INSERT INTO t VALUES (1, 'a')")
    file = mysql.position().file
    start = {"master.timestamp": mysql.next_second() * 1000}
    mysql.sql("INSERT INTO t VALUES (2, 'b'); FLUSH BINARY LOGS; INSERT INTO t VALUES (3, 'c')")
    server.configure(mysql, start)
    server.configure(mysql, start | {"master.journal.name": file}, "in_file").start()
    assert ids(server.subscribe().read_to_id(3)) == [2, 3]
    assert ids(server.subscribe(name="in_file").read_to_id(3)) == [2, 3]


def test_a_timestamp_takes_a_statement_that_began_before_it(either_mysql, server):
    mysql = either_mysql
    start = mysql.next_second()
    mysql.sql("SET timestamp = %s; INSERT INTO t VALUES (1, 'a')", start - 5)
    mysql.sql("SET timestamp = DEFAULT; INSERT INTO t VALUES (2, 'b')")
    server.configure(mysql, {"master.timestamp": start * 1000}).start()
    assert ids(server.subscribe().read_to_id(2)) == [1, 2]


def test_a_timestamp_before_the_oldest_binlog_is_refused(either_mysql, server):
    mysql = either_mysql
    mysql.purge_binlog()
    server.configure(mysql, {"master.timestamp": 1_000_000_000_000}).launch()
    entries, reason = server.read_to_refusal()
    assert entries == []
    assert mysql.position().file in reason


def test_the_cursor_beats_the_configuration(either_mysql, server):
    mysql = either_mysql
    server.configure(mysql, at(mysql.position())).start()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    server.subscribe().read_to_id(1)
    server.stop()
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    server.configure(mysql, at(mysql.position()))
    mysql.sql("INSERT INTO t VALUES (3, 'c')")
    assert ids(server.start().subscribe().read_to_id(3)) == [2, 3]


def test_a_table_created_since_the_start_has_each_of_its_definitions(either_mysql, server):
    mysql = either_mysql
    start = mysql.position()
    mysql.sql(
        "CREATE TABLE u (id INT PRIMARY KEY, old INT); INSERT INTO u VALUES (1, 10);"
        "ALTER TABLE u CHANGE old new INT; INSERT INTO u VALUES (2, 20); DROP TABLE u"
    )
    entries = server.configure(mysql, at(start)).start().subscribe().read_to_id(2)
    assert rows(entries) == [{"id": "1", "old": "10"}, {"id": "2", "new": "20"}]


def test_a_row_whose_definition_is_gone_stops_the_stream(either_mysql, server):
    mysql = either_mysql
    mysql.sql("CREATE TABLE renamed (id INT PRIMARY KEY, old INT)")
    start = mysql.position()
    mysql.sql(
        "INSERT INTO t VALUES (1, 'a'); INSERT INTO renamed VALUES (2, 20);"
        "ALTER TABLE renamed CHANGE old new INT"
    )
    entries, reason = server.configure(mysql, at(start)).launch().read_to_refusal()
    assert ids(entries) == [1]
    assert f"{mysql.database}.renamed" in reason.replace("`", "")


def test_full_row_metadata_stands_in_for_a_definition_that_is_gone(mysql, server):
    mysql.sql("CREATE TABLE u (id INT PRIMARY KEY, old INT UNSIGNED, s CHAR(4) CHARSET latin1)")
    start = mysql.position()
    with mysql.settings(binlog_row_metadata="FULL"):
        mysql.sql(
            "INSERT INTO u VALUES (1, 4000000000, 'é'); ALTER TABLE u CHANGE old new BIGINT;"
            "INSERT INTO u VALUES (2, -1, 'ü')"
        )
        entries = server.configure(mysql, at(start)).start().subscribe().read_to_id(2)
    assert rows(entries) == [
        {"id": "1", "old": "4000000000", "s": "é"},
        {"id": "2", "new": "-1", "s": "ü"},
    ]


def test_a_change_that_the_binlog_lacks_stops_the_stream(mysql, server):
    server.configure(mysql).start()
    mysql.sql(
        "INSERT INTO t VALUES (1, 'a');"
        "SET sql_log_bin = OFF; ALTER TABLE t ADD n INT FIRST; SET sql_log_bin = ON;"
        "INSERT INTO t VALUES (7, 2, 'b')"
    )
    entries, reason = server.read_to_refusal()
    assert ids(entries) == [1]
    assert f"{mysql.database}.t" in reason.replace("`", "")


@pytest.mark.parametrize(("version", "gtids"), [("8.4.2", True), ("5.7.20", False)])
def test_first_starts_while_ddl_runs(source, new_server, version, gtids):
    mysql = source(version, gtids=gtids)
    servers = []
    with Workload(mysql, mysql.database) as workload:
        for number in range(8):
            workload.wait_for_more(number + 1)
            servers.append(new_server().configure(mysql).start())
        workload.wait_for_more()
    written = workload.finish()
    for server in servers:
        entries = server.subscribe().read_to_id(written[-1])
        assert misnamed_rows(entries) == []
        assert ids(entries) == written[-len(ids(entries)) :]


def leave_canal_cursor(server, mysql, **position):
    position = {
        "included": False,
        "serverId": mysql.server_id,
        "timestamp": NAMED_TIME * 1000,
        **position,
    }
    identity = {"slaveId": -1, "sourceAddress": {"address": "localhost", "port": mysql.port}}
    client = {
        "clientIdentity": {"clientId": 1001, "destination": "example", "filter": ""},
        "cursor": {"identity": identity, "postion": position},
    }
    server.meta_file().write_text(json.dumps({"clientDatas": [client], "destination": "example"}))


@pytest.mark.parametrize(
    ("gtids", "gtidon"), [(True, True), (True, False), (False, False)], ids=str
)
@pytest.mark.parametrize(
    ("statement", "event", "repeated"),
    [
        ("INSERT INTO t VALUES (2, 'b')", "BEGIN", [{"id": "2", "v": "b"}]),
        ("INSERT INTO t VALUES (2, 'b')", "COMMIT", []),
        ("ALTER TABLE t MODIFY v LONGTEXT FIRST", "ALTER", []),
    ],
    ids=["BEGIN", "END", "DDL"],
)
def test_a_cursor_that_canal_left(source, server, gtids, gtidon, statement, event, repeated):
    mysql = source(gtids=gtids)
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    before = mysql.position()
    mysql.sql_at(NAMED_TIME, statement)
    # Canal stores where the event starts, with a set that already counts its transaction.
    (offset,) = (item.offset for item in mysql.events_since(before) if event in item.info)
    executed = mysql.position().gtids if gtidon else ""
    mysql.sql("INSERT INTO t (id, v) VALUES (3, 'c')")
    server.configure(mysql, {"gtidon": gtidon})
    leave_canal_cursor(server, mysql, journalName=before.file, position=offset, gtid=executed)

    entries = server.start().subscribe().read_to_id(3)
    assert rows(entries) == [*repeated, {"id": "3", "v": "c"}]
    assert kinds(entries)[0] != "END"
    server.stop()
    mysql.sql("INSERT INTO t (id, v) VALUES (4, 'd')")
    assert rows(server.start().subscribe().read_to_id(4)) == [{"id": "4", "v": "d"}]


def test_a_cursor_that_canal_left_on_another_server_is_refused(source, server):
    mysql = source(gtids=False)
    before = mysql.position()
    mysql.sql_at(NAMED_TIME, "INSERT INTO t VALUES (1, 'a')")
    offset = mysql.events_since(before)[-1].offset
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    server.configure(mysql)
    leave_canal_cursor(
        server, mysql, journalName=before.file, position=offset, gtid="", serverId=987654
    )
    entries, reason = server.launch().read_to_refusal()
    assert entries == []
    assert "987654" in reason
