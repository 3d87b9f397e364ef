"""Each MySQL version, way of logging in and binlog setting delivers the same changes."""

import pytest

from harness.client import ids, kinds, rows
from harness.mysql import PASSWORD, VERSIONS


@pytest.mark.parametrize("gtids", [True, False], ids=["gtid", "file"])
@pytest.mark.parametrize("version", VERSIONS)
def test_changes_arrive_and_a_restart_resumes(source, server, version, gtids):
    mysql = source(version, gtids=gtids)
    client = server.configure(mysql).start().subscribe()
    start = mysql.position()
    mysql.sql(
        "BEGIN; INSERT INTO t VALUES (1, 'é🙂'), (2, NULL); UPDATE t SET v = '' WHERE id = 2;"
        "DELETE FROM t WHERE id = 1; COMMIT;"
        "ALTER TABLE t ADD n INT UNSIGNED FIRST; INSERT INTO t VALUES (4000000000, 3, 'c')"
    )

    entries = client.read_to_id(3)
    assert kinds(entries) == "BEGIN INSERT UPDATE DELETE END ALTER BEGIN INSERT END".split()
    _, insert, update, delete, _, alter, _, wider, _ = entries
    assert (insert.database, insert.table) == (mysql.database, "t")
    assert insert.after == [{"id": "1", "v": "é🙂"}, {"id": "2", "v": None}]
    assert (update.before, update.after) == ([{"id": "2", "v": None}], [{"id": "2", "v": ""}])
    assert (delete.before, delete.after) == ([{"id": "1", "v": "é🙂"}], [])
    assert alter.change.sql == "ALTER TABLE t ADD n INT UNSIGNED FIRST"
    assert wider.after == [{"n": "4000000000", "id": "3", "v": "c"}]
    assert [entry.position for entry in entries] == [
        (start.file, event.offset)
        for event in mysql.events_since(start)
        if event.type not in ("Gtid", "Anonymous_Gtid", "Table_map")
    ]
    assert {entry.header.serverId for entry in entries} == {mysql.server_id}

    server.stop()
    cursor = server.cursor()
    assert (cursor["journalName"], cursor["position"], cursor["gtid"]) == mysql.position()
    mysql.sql("FLUSH BINARY LOGS; INSERT INTO t VALUES (7, 4, 'd'); ALTER TABLE t DROP n")
    entries = server.start().subscribe().read_until(lambda entry: entry.kind == "ALTER")
    assert rows(entries) == [{"n": "7", "id": "4", "v": "d"}]


@pytest.mark.parametrize("tls", ["DISABLED", "REQUIRED"])
@pytest.mark.parametrize(
    ("version", "plugin"),
    [
        ("8.0.33", "mysql_native_password"),
        ("8.0.33", "caching_sha2_password"),
        ("8.4.2", "caching_sha2_password"),
        ("9.6.0", "caching_sha2_password"),
    ],
)
def test_login_with_a_cold_cache(source, server, new_proxy, version, plugin, tls):
    mysql = source(version)
    user = f"user_{mysql.database}"
    password = "longer than the 20 bytes of a scramble: é=#"
    mysql.create_account(user, f"IDENTIFIED WITH {plugin} BY '{password}'")
    proxy = new_proxy(mysql.port)
    with mysql.connect() as session:
        proxy.on_connect = lambda: session.query("FLUSH LOCAL PRIVILEGES")
        login = {"dbUsername": user, "dbPassword": password, "master.sslMode": tls}
        server.configure(mysql, {"master.address": proxy.address, **login}).start()
        mysql.sql("INSERT INTO t VALUES (1, 'a')")
        assert ids(server.subscribe().read_to_id(1)) == [1]
        server.stop()


def test_a_wrong_password_is_logged_and_tried_again(mysql, server):
    mysql.create_account("late", "IDENTIFIED BY 'another'")
    server.configure(mysql, {"dbUsername": "late"}).launch()
    server.wait_for_log(r"\[example\].*Access denied")
    mysql.sql(f"ALTER USER late IDENTIFIED BY '{PASSWORD}'")
    client = server.subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    assert ids(client.read_to_id(1)) == [1]


def test_gtidon_decides_whether_entries_show_gtids(mysql, server):
    server.configure(mysql, {"gtidon": "true"}, "shown").configure(mysql, name="hidden").start()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    shown = server.subscribe(name="shown").read_to_id(1)
    hidden = server.subscribe(name="hidden").read_to_id(1)
    assert [entry.header.gtid for entry in shown] == [mysql.position().gtids] * 3
    assert [entry.header.gtid for entry in hidden] == [""] * 3


def test_tagged_gtids_survive_a_restart(source, server):
    mysql = source("9.6.0", "--skip-log-replica-updates")  # Its own, as tags stay for good.
    client = server.configure(mysql).start().subscribe()
    mysql.sql("SET gtid_next = 'AUTOMATIC:repair'; INSERT INTO t VALUES (1, 'a')")
    assert ids(client.read_to_id(1)) == [1]
    server.stop()
    assert server.cursor()["gtid"] == mysql.position().gtids
    assert ":repair:1" in server.cursor()["gtid"]
    mysql.sql("FLUSH BINARY LOGS; INSERT INTO t VALUES (2, 'b')")
    mysql.sql("SET gtid_next = 'AUTOMATIC'; INSERT INTO t VALUES (3, 'c')")
    assert ids(server.start().subscribe().read_to_id(3)) == [2, 3]


def test_checksums_may_be_switched_off_and_on(either_mysql, server):
    mysql = either_mysql
    client = server.configure(mysql).start().subscribe()
    with mysql.settings(binlog_checksum="NONE"):
        mysql.sql("INSERT INTO t VALUES (1, 'a')")
        assert rows(client.read_to_id(1)) == [{"id": "1", "v": "a"}]
        client = server.restart().subscribe()
        mysql.sql("INSERT INTO t VALUES (2, 'b')")
    mysql.sql("INSERT INTO t VALUES (3, 'c')")
    assert rows(client.read_to_id(3)) == [{"id": "2", "v": "b"}, {"id": "3", "v": "c"}]


def test_noblob_images_and_rows_query_events(mysql, server):
    mysql.sql("ALTER TABLE t ADD n INT; INSERT INTO t VALUES (1, 'text', 1)")
    client = server.configure(mysql).start().subscribe()
    with mysql.connect(database=mysql.database) as session:
        session.query("SET binlog_row_image = NOBLOB, binlog_rows_query_log_events = ON")
        session.query("UPDATE t SET n = 2")
    entries = client.read_to_id(1)
    assert kinds(entries) == ["BEGIN", "QUERY", "UPDATE", "END"]
    assert entries[1].change.sql == "UPDATE t SET n = 2"
    assert (entries[2].before, entries[2].after) == (
        [{"id": "1", "n": "1"}],
        [{"id": "1", "n": "2"}],
    )


def test_the_time_zone_of_the_first_start_stays(mysql, server):
    mysql.sql("CREATE TABLE moment (id INT PRIMARY KEY, at TIMESTAMP)")
    server.configure(mysql).configure(mysql, {"millrace.instance.timezone": "-03:30"}, "fixed")
    server.start(env={"TZ": "Asia/Shanghai"}).stop()
    server.start(env={"TZ": "UTC"})
    mysql.sql("INSERT INTO moment VALUES (1, '2024-01-01 00:00:00')")
    assert rows(server.subscribe().read_to_id(1))[0]["at"] == "2024-01-01 08:00:00"
    assert rows(server.subscribe(name="fixed").read_to_id(1))[0]["at"] == "2023-12-31 20:30:00"
