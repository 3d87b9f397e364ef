"""Positions on sources that were restored, renamed their binlog, or log very large events."""

import contextlib
import json
import random

import pytest

from harness.client import ids
from harness.mysql import DEFAULT_VERSION, VERSIONS, MySql

RESTORED = "11111111-1111-1111-1111-111111111111:1-1000"


def insert(mysql, *numbers):
    for number in numbers:
        mysql.sql("INSERT INTO t VALUES (%s, 'a')", number)


def start_at(position):
    return {"master.journal.name": position.file, "master.position": position.offset}


def restore(mysql):
    """Leaves what loading the output of mysqldump does."""
    mysql.end_dumps()
    mysql.reset_binlog()
    mysql.sql("SET GLOBAL gtid_purged = %s", RESTORED)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_restored_source_serves_every_kind_of_start(source, server, version):
    mysql = source(version)
    restore(mysql)
    insert(mysql, 1)
    commit = mysql.events_since(mysql.position()._replace(offset=4))[-1]
    second, before = mysql.next_second(), mysql.position()
    insert(mysql, 2)
    mysql.sql("FLUSH BINARY LOGS")
    insert(mysql, 3)
    server.configure(mysql, start_at(before), name="file")
    server.configure(mysql, {"master.timestamp": second * 1000}, name="time")
    server.configure(mysql, name="canal")
    server.meta_file("canal").write_text(canals_cursor(mysql, before.file, commit.offset))
    server.configure(mysql, name="moved").start().subscribe(name="moved").close()
    server.stop()
    place = f"{before.file}:{before.offset}"
    server.succeed("cursor", "set", place, "--destination", "moved", "--yes")
    names = ("file", "time", "canal", "moved")
    server.start()
    for name in names:
        client = server.subscribe(name=name)
        assert ids(client.read_to_id(3)) == [2, 3], name
        server.wait_for_cursor(mysql.position(), name)
    server.restart()
    insert(mysql, 4)
    for name in names:
        assert ids(server.subscribe(name=name).read_to_id(4)) == [4], name


def canals_cursor(mysql, file, offset):
    identity = {"clientId": 1001, "destination": "canal", "filter": ""}
    address = {"address": "127.0.0.1", "port": mysql.port}
    cursor = {
        "identity": {"slaveId": -1, "sourceAddress": address},
        "postion": {"journalName": file, "position": offset, "serverId": mysql.server_id},
    }
    clients = [{"clientIdentity": identity, "cursor": cursor}]
    return json.dumps({"destination": "canal", "clientDatas": clients})


def test_a_restore_behind_a_stored_cursor_is_still_refused(mysql, server):
    mysql.end_dumps()
    mysql.reset_binlog()
    client = server.configure(mysql).start().subscribe()
    insert(mysql, 1)
    client.read_to_id(1)
    server.stop()
    mysql.sql("SET GLOBAL gtid_purged = %s", f"+{RESTORED}")
    server.launch()
    assert f"has purged the transactions {RESTORED}" in server.read_to_refusal()[1]


def test_a_restored_mariadb_serves_a_start_by_file(mariadb, server):
    mariadb.reset_binlog()
    mariadb.sql("SET GLOBAL gtid_binlog_state = '0-77-1000'")
    insert(mariadb, 1)
    before = mariadb.position()
    insert(mariadb, 2)
    client = server.configure(mariadb, start_at(before)).start().subscribe()
    assert ids(client.read_to_id(2)) == [2]


@pytest.mark.parametrize("new_file", [False, True])
@pytest.mark.parametrize(
    "setting", ["binlog_transaction_compression", "binlog_rows_query_log_events"]
)
def test_a_restart_in_front_of_an_event_over_max_allowed_packet(source, server, setting, new_file):
    mysql = source()
    client = server.configure(mysql).start().subscribe()
    insert(mysql, 1)
    client.read_to_id(1)
    server.wait_for_cursor(mysql.position())
    server.stop()
    if new_file:
        mysql.sql("FLUSH BINARY LOGS")
    mysql.sql(f"SET SESSION {setting} = ON")
    mysql.sql("INSERT INTO t VALUES (2, %s)", random.Random(1).randbytes(200_000).hex())
    mysql.sql(f"SET SESSION {setting} = OFF")
    with mysql.settings(max_allowed_packet=65536):
        assert ids(server.start().subscribe().read_to_id(2)) == [2]


@contextlib.contextmanager
def own_source(*, gtids=True):
    with MySql(DEFAULT_VERSION, gtids=gtids) as mysql:
        mysql.sql("CREATE DATABASE shop; USE shop; CREATE TABLE t (id INT PRIMARY KEY, v TEXT)")
        yield mysql


def rename_binlog(mysql, name, *options):
    mysql.stop()
    mysql.start(f"--log-bin={name}", *options)
    mysql.sql("USE shop")


def test_a_new_binlog_name_is_followed_and_a_reset_under_it_is_refused(server):
    with own_source() as mysql:
        client = server.configure(mysql).start().subscribe()
        insert(mysql, 1)
        client.read_to_id(1)
        server.wait_for_cursor(mysql.position())
        server.stop()
        rename_binlog(mysql, "bin")
        insert(mysql, 2)
        assert ids(server.start().subscribe().read_to_id(2)) == [2]
        server.wait_for_cursor(mysql.position())
        server.stop()

        # The same GTIDs are given out again, for other rows.
        rename_binlog(mysql, "a-much-longer-name")
        mysql.reset_binlog()
        insert(mysql, *range(10, 20))
        entries, reason = server.launch().read_to_refusal()
        assert not entries
        assert "was purged or reset" in reason


def test_a_start_in_front_of_a_new_binlog_name_skips_nothing(server):
    with own_source(gtids=False) as mysql:
        insert(mysql, 1)
        before = mysql.position()
        rename_binlog(mysql, "bin", "--log-bin-index=mysql-bin.index")
        insert(mysql, 2, 3)
        client = server.configure(mysql, start_at(before)).start().subscribe()
        assert ids(client.read_to_id(3)) == [2, 3]
