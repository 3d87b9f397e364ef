"""The shared store, starts in the past, and the commands on the schema history."""

import json
import re
import urllib.request

import pytest

from harness.client import ids, rows
from harness.mysql import DEFAULT_VERSION, PASSWORD
from harness.paths import BUILD
from harness.process import free_port, run, wait_until
from harness.tsdb import Tsdb

PAIR = "CREATE TABLE p (id INT PRIMARY KEY, a INT, b INT)"
SWAP = "ALTER TABLE p MODIFY b INT AFTER id"


def insert(n):
    return f"INSERT INTO p (id, a, b) VALUES ({n}, {n}1, {n}2)"


def expected(*numbers):
    return [{"id": f"{n}", "a": f"{n}1", "b": f"{n}2"} for n in numbers]


def at(position):
    return {"master.journal.name": position.file, "master.position": position.offset}


@pytest.fixture
def tsdb(shared_mysql):
    """On a server of its own."""
    return Tsdb(shared_mysql("5.7.20", "--max-allowed-packet=4M"))


@pytest.fixture
def script(tmp_path):
    def write(text):
        (tmp_path / "table.sql").write_text(text)
        return tmp_path / "table.sql"

    return write


@pytest.mark.parametrize("host", [("5.7.20", "--max-allowed-packet=4M"), (DEFAULT_VERSION,)])
def test_the_store_contract(shared_mysql, host):
    tsdb = Tsdb(shared_mysql(*host))
    url = f"{tsdb.url()}?user={tsdb.name}&password={PASSWORD}"
    run([BUILD / "tests/unit/unit_history"], env={"MILLRACE_TEST_TSDB": url})
    assert tsdb.versions()


def test_destinations_of_nodes_that_start_together_share_a_store(mysql, tsdb, new_server):
    servers = [new_server() for _ in range(3)]
    names = [[f"n{node}d{number}" for number in range(3)] for node in range(3)]
    for server, own in zip(servers, names, strict=True):
        for name in own:
            server.configure(mysql, tsdb.settings(), name)
        server.launch()
    for server, own in zip(servers, names, strict=True):
        for name in own:
            server.wait_for_start(name)
        assert "cannot" not in server.log
    mysql.sql(f"{PAIR}; {insert(1)}; {SWAP}; {insert(2)}")
    for server, own in zip(servers, names, strict=True):
        assert rows(server.subscribe(name=own[0]).read_to_id(2)) == expected(1, 2)
        assert not list(server.conf.glob("*/schema-history.db"))


def test_an_outage_of_the_store_holds_the_cursor_and_heals(mysql, tsdb, server):
    mysql.sql(PAIR)
    client = server.configure(mysql, tsdb.settings()).start().subscribe()
    mysql.sql(insert(1))
    client.read_to_id(1)
    tsdb.mysql.kill()
    mysql.sql(insert(2))
    before_ddl = mysql.position()
    mysql.sql(f"{SWAP}; {insert(3)}")
    server.wait_for_log("interrupted .* cannot use the schema history")
    assert rows(client.read_to_id(2)) == expected(2)
    server.wait_for_cursor(before_ddl)
    assert not client.get().entries
    tsdb.mysql.start()
    assert rows(client.read_to_id(3)) == expected(3)


def test_a_store_on_the_source_is_not_delivered_and_comes_to_rest(mysql, server):
    tsdb = Tsdb(mysql)
    client = server.configure(mysql, tsdb.settings() | at(mysql.position())).start().subscribe()
    mysql.sql(f"{PAIR}; {SWAP}; {insert(1)}")
    entries = client.read_to_id(1)
    mysql.sql(insert(2))
    entries += client.read_to_id(2)
    assert {entry.table for entry in entries} == {"", "p"}
    server.wait_for_cursor(end := mysql.position())
    server.stop()
    assert mysql.position() == end


def test_an_embedded_history_moves_to_the_shared_store(mysql, tsdb, server):
    mysql.sql(PAIR)
    server.configure(mysql).start().stop()
    mysql.sql(f"{insert(1)}; {SWAP}; {insert(2)}")
    server.configure(mysql, tsdb.settings()).start()
    assert rows(server.subscribe().read_to_id(2)) == expected(1, 2)
    assert len(tsdb.versions()) == 2


def test_a_wrong_account_for_the_store_is_named(mysql, tsdb, server):
    server.configure(mysql, tsdb.settings() | {"tsdb.dbPassword": "wrong"})
    failure = re.search("FAIL .*", server.command("check").stdout)[0]
    assert re.search("error 1045.*tsdb.dbPassword", failure)


def test_expired_versions_are_pruned_up_to_the_slowest_consumer(mysql, tsdb, server):
    mysql.sql(PAIR)
    server.configure(mysql, tsdb.settings()).start()
    fast = server.subscribe()
    mysql.sql(f"{SWAP}; ALTER TABLE p MODIFY a INT AFTER id; {insert(1)}")
    fast.read_to_id(1)
    server.succeed("cursor", "set", "{}:{}".format(*mysql.position()), "--client-id", "7")
    mysql.sql(f"{insert(2)}; {SWAP}; {insert(3)}")
    fast.read_to_id(3)
    server.stop()
    versions = tsdb.versions()
    mysql.next_second()
    server.configure(mysql, tsdb.settings() | {"tsdb.snapshot.expire": 0}).start()
    server.wait_for_log("pruned 2 schema versions")
    assert tsdb.versions() == versions[2:]
    assert rows(server.subscribe(client_id=7).read_to_id(3)) == expected(2, 3)


def test_a_table_that_the_account_cannot_read_stops_no_other(mysql, server):
    user = f"narrow_{mysql.database}"
    mysql.create_account(user, privileges="REPLICATION SLAVE, REPLICATION CLIENT")
    mysql.sql(f"{PAIR}; GRANT SELECT ON p TO {user}; GRANT SELECT (id) ON t TO {user}")
    client = server.configure(mysql, {"dbUsername": user, "filter.regex": r".*\.p"}).start()
    mysql.sql(f"ALTER TABLE t ADD w INT; INSERT INTO t (id) VALUES (9); {SWAP}; {insert(1)}")
    assert rows(client.subscribe().read_to_id(1)) == expected(1)


def test_a_table_from_outside_the_filter_is_renamed_into_it(mysql, server):
    mysql.sql(f"{PAIR}; CREATE TABLE _p_gho LIKE p")
    server.configure(mysql, {"filter.regex": r".*\.p"}).start().stop()
    mysql.sql(
        "ALTER TABLE _p_gho MODIFY b INT FIRST; RENAME TABLE p TO _p_del, _p_gho TO p;"
        f"{insert(1)}; DROP TABLE p, _p_del"
    )
    assert rows(server.start().subscribe().read_to_id(1)) == expected(1)


def test_a_configured_start_takes_our_history(either_mysql, server):
    mysql = either_mysql
    mysql.sql(PAIR)
    client = server.configure(mysql).start().subscribe()
    past = mysql.position()
    mysql.sql(f"{insert(1)}; {SWAP}; {insert(2)}")
    client.read_to_id(2)
    server.stop()
    server.meta_file().unlink()
    server.configure(mysql, at(past)).start()
    assert rows(server.subscribe().read_to_id(2)) == expected(1, 2)


class CanalHistory:
    """Fills Canal's tables as it would have."""

    def __init__(self, tsdb, mysql):
        self.tsdb, self.mysql = tsdb, mysql
        tsdb.create_canal_tables()
        printed = (
            "CREATE TABLE `p` (\n\t`id` int NOT NULL,\n\t`a` int,\n\t`b` int,\n\tPRIMARY KEY (`id`)"
            "\n) ENGINE = `InnoDB` DEFAULT CHARSET = `utf8mb4`; \n"
        )
        tsdb.mysql.sql(
            f"INSERT INTO {tsdb.name}.meta_snapshot VALUES"
            " (NULL, NOW() - INTERVAL 1 DAY, NOW(), 'example', '0', 0, '-1', -2, NULL, %s)",
            json.dumps({f"`{mysql.database}`": printed}),
        )

    def run(self, ddl):
        before, time = self.mysql.position(), self.mysql.value("SELECT UNIX_TIMESTAMP()")
        self.mysql.sql_at(time, ddl)
        event = self.mysql.events_since(before)[1]
        self.tsdb.mysql.sql(
            f"INSERT INTO {self.tsdb.name}.meta_history VALUES"
            " (NULL, NOW(), NOW(), 'example', %s, %s, %s, %s, NULL, %s, '', '', %s, 'ALTER')",
            *(before.file, event.offset, self.mysql.server_id, time * 1000),
            *(self.mysql.database, ddl),
        )


def test_a_start_in_the_past_takes_canals_history(either_mysql, tsdb, server):
    mysql = either_mysql
    mysql.sql(f"{PAIR}; CREATE TABLE q LIKE p")
    canal = CanalHistory(tsdb, mysql)
    canal.run(SWAP)
    canal.run("ALTER TABLE p MODIFY a INTEGER")
    past = mysql.position()
    mysql.sql(insert(1))
    canal.run("ALTER TABLE p MODIFY a INT AFTER id")
    mysql.sql(f"{insert(2)}; ALTER TABLE p MODIFY b INT FIRST; {insert(3)}")
    entries = server.configure(mysql, tsdb.settings() | at(past)).start().subscribe().read_to_id(3)
    assert rows(entries) == expected(1, 2, 3)
    assert entries[1].change.rowDatas[0].afterColumns[2].mysqlType == "INTEGER"


def test_canals_history_is_not_believed_where_it_missed_ddl(mysql, tsdb, server):
    mysql.sql(PAIR)
    canal = CanalHistory(tsdb, mysql)
    mysql.sql(SWAP)
    past = mysql.position()
    mysql.sql(insert(1))
    ddl = mysql.position()
    canal.run("ALTER TABLE p ADD c INT")
    entries, reason = server.configure(mysql, tsdb.settings() | at(past)).start().read_to_refusal()
    assert not entries
    assert f"{mysql.database}.p" in reason
    assert f"DDL at {ddl.file}:{mysql.events_since(ddl)[1].offset}" in reason


def test_canals_history_is_not_believed_for_ddl_after_canal_stopped(either_mysql, tsdb, server):
    mysql = either_mysql
    mysql.sql(PAIR)
    canal = CanalHistory(tsdb, mysql)
    mysql.next_second()
    canal.run("CREATE TABLE r LIKE p")
    mysql.sql(f"{SWAP}; FLUSH BINARY LOGS")
    past = mysql.position()
    mysql.sql(f"INSERT INTO r VALUES (1, 11, 12); {insert(2)}; DROP TABLE p, r")
    entries, reason = server.configure(mysql, tsdb.settings() | at(past)).start().read_to_refusal()
    assert rows(entries) == expected(1)
    assert f"millrace schema set {mysql.database}.p" in reason


def test_canals_history_is_not_believed_across_a_purged_stretch(mysql, tsdb, server):
    mysql.sql(PAIR)
    CanalHistory(tsdb, mysql)
    mysql.next_second()
    mysql.sql(SWAP)
    mysql.purge_binlog()
    past = mysql.position()
    mysql.sql(f"{insert(1)}; DROP TABLE p")
    entries, reason = server.configure(mysql, tsdb.settings() | at(past)).start().read_to_refusal()
    assert not entries
    assert f"millrace schema set {mysql.database}.p" in reason


def test_schema_set_frees_a_stopped_stream(either_mysql, server, script):
    mysql = either_mysql
    mysql.sql(PAIR)
    past = mysql.position()
    mysql.sql(f"{insert(1)}; {SWAP}; {insert(2)}")
    table = f"{mysql.database}.p"
    client = server.configure(mysql, at(past)).start().subscribe()
    assert f"millrace schema set {table}" in client.read_to_refusal()[1]

    result = server.command("schema", "set", table, "--file", script("CREATE TABLE p (id INT)"))
    assert (result.returncode, "contradicts" in result.stderr) == (1, True)
    saved = f"\ufeff-- A dump\r\nDROP TABLE IF EXISTS p;\r\n{PAIR};\r\n"
    server.succeed("schema", "set", table, "--file", script(saved))
    assert rows(client.read_after_refusals()) == expected(1, 2)
    server.kill()
    assert rows(server.start().subscribe().read_to_id(2)) == expected(1, 2)


def test_ddl_that_bypassed_the_binlog_stops_the_stream_until_it_is_supplied(mysql, server, script):
    client = server.configure(mysql).start().subscribe()
    mysql.sql("SET sql_log_bin = 0; ALTER TABLE t ADD w INT; SET sql_log_bin = 1")
    mysql.sql("INSERT INTO t VALUES (1, 'a', 2)")
    assert "millrace schema set" in client.read_to_refusal()[1]
    create = mysql.sql("SHOW CREATE TABLE t")[0][1]
    server.succeed("schema", "set", f"{mysql.database}.t", "--file", script(create))
    assert rows(client.read_after_refusals()) == [{"id": "1", "v": "a", "w": "2"}]


def test_schema_set_refuses_a_file_or_name_that_it_would_misread(mysql, server, script):
    mysql.sql(PAIR)
    server.configure(mysql).start().stop()

    def supply(text, table=f"{mysql.database}.p"):
        return server.command("schema", "set", table, "--file", script(text), "--yes")

    keyless = "CREATE TABLE p (id INT, a INT, b INT);\n"
    for later in ("ALTER TABLE p ADD PRIMARY KEY (id)", SWAP):
        assert "table.sql:2: this may change the table" in supply(keyless + later).stderr
    assert "defines other, not p" in supply("CREATE TABLE other (id INT, x INT, y INT)").stderr
    assert "has a table misspelt.p" in supply(PAIR, "misspelt.p").stderr
    assert "definition of" not in server.succeed("schema", "log")
    dump = f"{PAIR}; /*!40000 ALTER TABLE p DISABLE KEYS */; INSERT INTO p VALUES (1, 2, 3);"
    assert supply(dump).returncode == 0


def test_drift_shows_in_diff_and_in_the_metric_and_is_cured(mysql, new_server, script):
    port = free_port()
    server = new_server({"canal.metrics.pull.port": port})
    settings = {
        "millrace.instance.schema.diff.period": 100,
        "filter.regex": rf"{mysql.database}\..*",
    }
    client = server.configure(mysql, settings).start().subscribe()

    def wait_for_drift(count):
        series = f'millrace_schema_drift_tables{{destination="example"}} {count}'
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        url = f"http://127.0.0.1:{port}/metrics"
        wait_until(lambda: series in direct.open(url).read().decode(), series)

    mysql.sql(f"{PAIR}; {SWAP}; {insert(1)}")
    assert "2 agree, 0 differ" in server.succeed("schema", "diff")
    wait_for_drift(0)
    client.read_to_id(1)
    server.wait_for_cursor(mysql.position())
    mysql.sql("SET sql_log_bin = 0; ALTER TABLE t RENAME COLUMN v TO w; SET sql_log_bin = 1")
    wait_for_drift(1)
    result = server.command("schema", "diff")
    assert result.returncode == 1
    assert re.search(r"differs +\w+\.t: column 2 is `v`.* `w`", result.stdout)

    create = script(mysql.sql("SHOW CREATE TABLE t")[0][1])
    command = ("schema", "set", f"{mysql.database}.t", "--file", create)
    assert "--yes" in server.command(*command).stdout
    server.succeed(*command, "--yes")
    wait_for_drift(0)
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    assert rows(client.read_to_id(2)) == [{"id": "2", "w": "b"}]


def test_show_and_log(either_mysql, server):
    mysql = either_mysql
    mysql.sql(PAIR)
    client = server.configure(mysql).start().subscribe()
    past = mysql.position()
    mysql.sql(f"{SWAP}; ALTER TABLE t COMMENT '\x1b[2J'; {insert(1)}")
    client.read_to_id(1)
    server.wait_for_cursor(mysql.position())
    mysql.sql("ALTER TABLE p DROP a")

    def columns(*options):
        shown = server.succeed("schema", "show", f"{mysql.database}.p", *options)
        return re.findall(r"^  `(\w+)`", shown, re.MULTILINE)

    assert columns() == ["id", "b", "a"]
    assert columns("--at", past.gtids or f"{past.file}:{past.offset}") == ["id", "a", "b"]
    assert columns("--at", "now") == ["id", "b"]
    assert server.command("schema", "show", "no.such").returncode == 1
    assert r"COMMENT '\x1b[2J'" in server.succeed("schema", "log")
    log = server.succeed("schema", "log", f"{mysql.database}.p")
    assert (SWAP in log, "COMMENT" in log) == (True, False)


@pytest.mark.parametrize("survivors", [1, 0], ids=["old backup", "empty"])
def test_rebuild(either_mysql, tsdb, server, survivors):
    mysql = either_mysql
    mysql.sql(PAIR)
    client = server.configure(mysql, tsdb.settings()).start().subscribe()
    mysql.sql(f"{SWAP}; {insert(1)}")
    client.read_to_id(1)
    server.stop()
    mysql.sql(insert(2))
    if survivors:  # Only the history can then tell what row 2 is.
        mysql.sql("ALTER TABLE p MODIFY a INT FIRST")
    tsdb.keep_only(tsdb.versions()[:survivors])
    client = server.start().subscribe()
    assert "millrace schema rebuild" in client.read_to_refusal()[1]
    assert ("rebuilt from the binlog" in server.succeed("schema", "rebuild")) == bool(survivors)
    assert rows(client.read_after_refusals()) == expected(2)


def test_rebuild_after_a_restore_under_a_running_server(mysql, tsdb, server):
    mysql.sql(PAIR)
    client = server.configure(mysql, tsdb.settings()).start().subscribe()
    mysql.sql(f"{SWAP}; {insert(1)}")
    client.read_to_id(1)
    tsdb.keep_only(tsdb.versions()[:1])
    mysql.sql("".join(f"CREATE TABLE x{n} LIKE t;" for n in range(4)) + insert(2))
    client.read_to_id(2)
    server.stop()
    mysql.sql(f"{insert(3)}; ALTER TABLE p MODIFY a INT FIRST")
    assert "rebuilt from the binlog" in server.succeed("schema", "rebuild")
    assert rows(server.start().subscribe().read_to_id(3)) == expected(3)


def test_a_cursor_is_rewound_over_ddl_while_the_server_runs(either_mysql, server):
    mysql = either_mysql
    mysql.sql(PAIR)
    client = server.configure(mysql).start().subscribe()
    other = server.subscribe(client_id=7)
    mysql.sql(insert(1))
    time, past = mysql.next_second(), mysql.position()
    mysql.sql(f"{insert(2)}; {SWAP}; {insert(3)}")
    client.read_to_id(3)
    open_batch = other.next_batch()
    clock = mysql.value("SELECT CAST(FROM_UNIXTIME(%s) AS CHAR)", time)
    for turn, target in enumerate([past.gtids or f"{past.file}:{past.offset}", clock], 1):
        server.wait_for_cursor(mysql.position())
        assert "Replays" in server.succeed("cursor", "set", target, "--client-id", "1001")
        wait_until(lambda turn=turn: server.log.count("another cursor") == turn, "the edit")
        assert rows(client.read_to_id(3)) == expected(2, 3)
    other.ack(open_batch.id)
    other.confirm()


def replace_p(mysql, server, script, columns):
    create = script(f"CREATE TABLE p (id INT PRIMARY KEY, {columns})")
    server.succeed("schema", "set", f"{mysql.database}.p", "--file", create, "--yes")


def read_anew(server, last_id):
    entries = server.start().subscribe().read_to_id(last_id)
    server.stop()
    return rows(entries)


def test_a_rewound_cursor_passes_a_replaced_definition(either_mysql, server, script):
    mysql = either_mysql
    mysql.sql(PAIR)
    server.configure(mysql).start().stop()
    past = mysql.position()
    mysql.sql(insert(1))
    read_anew(server, 1)
    drift = mysql.position()
    mysql.sql(f"SET sql_log_bin = 0; {SWAP}; SET sql_log_bin = 1; {insert(2)}")
    replace_p(mysql, server, script, "b INT, a INT")
    assert read_anew(server, 2) == expected(2)
    for target, numbers in ((past, (1, 2)), (drift, (2,))):
        server.succeed("cursor", "set", target.gtids or f"{target.file}:{target.offset}")
        assert read_anew(server, 2) == expected(*numbers)


def test_a_mistaken_replacement_is_overruled_from_an_earlier_position(mysql, server, script):
    mysql.sql(PAIR)
    server.configure(mysql).start().stop()
    past = mysql.position()
    mysql.sql(insert(1))
    read_anew(server, 1)
    replace_p(mysql, server, script, "b INT, a INT")
    mysql.sql(insert(2))
    server.succeed("cursor", "set", past.gtids)
    replace_p(mysql, server, script, "a INT, b INT")
    assert read_anew(server, 2) == expected(1, 2)


@pytest.mark.parametrize("by_gtid", [False, True])
def test_a_replacement_is_not_carried_into_a_reset_binlog(source, server, script, by_gtid):
    mysql = source(gtids=by_gtid)
    mysql.sql(PAIR)
    mysql.end_dumps()
    mysql.reset_binlog()
    mysql.sql(f"{insert(8)}; {insert(9)}")
    server.configure(mysql).start().stop()
    replace_p(mysql, server, script, "b INT, a INT")
    mysql.next_second()
    mysql.end_dumps()
    mysql.reset_binlog()
    mysql.sql(insert(1))
    server.succeed("cursor", "set", mysql.position().gtids or "now", "--yes")
    mysql.sql(f"{insert(2)}; {insert(3)}")
    assert read_anew(server, 3) == expected(2, 3)


def test_skipping_needs_consent_and_can_be_undone(either_mysql, server):
    mysql = either_mysql
    mysql.sql(PAIR)
    server.configure(mysql).start().subscribe()
    server.stop()
    old = mysql.position()
    mysql.sql(f"{insert(1)}; {SWAP}")
    stored = server.meta_file().read_bytes()
    for target in ("now", "{}:{}".format(*mysql.position())):
        result = server.command("cursor", "set", target)
        assert (result.returncode, "Skips" in result.stdout) == (1, True)
    assert server.command("cursor", "set", "yesterday").returncode == 2
    assert server.meta_file().read_bytes() == stored

    server.succeed("cursor", "set", "now", "--yes")
    assert f"previous of client 1001: {old.file}:{old.offset}" in server.succeed("cursor", "show")
    mysql.sql(insert(2))
    assert rows(server.start().subscribe().read_to_id(2)) == expected(2)
    server.stop()
    server.succeed("cursor", "set", "previous")
    assert rows(server.start().subscribe().read_to_id(2)) == expected(1, 2)


def test_a_removed_consumer_comes_back_at_the_present(mysql, server):
    client = server.configure(mysql).start().subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    assert server.command("cursor", "remove").returncode == 1
    server.succeed("cursor", "remove", "--yes")
    server.wait_for_log("removed by an operator")
    assert "should subscribe first" in client.read_to_refusal()[1]
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    assert ids(server.subscribe().read_to_id(2)) == [2]


def test_a_cursor_is_not_set_to_what_was_purged(either_mysql, server):
    mysql = either_mysql
    past = mysql.position()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    mysql.end_dumps()
    mysql.purge_binlog()
    server.configure(mysql).start().stop()
    result = server.command("cursor", "set", past.gtids or f"{past.file}:{past.offset}", "--yes")
    assert (result.returncode, "purged" in result.stderr) == (1, True)


@pytest.mark.parametrize("version", ["5.7.20", DEFAULT_VERSION])
def test_names_from_a_latin1_client_are_those_of_the_source(source, server, version):
    mysql = source(version, gtids=False)
    client = server.configure(mysql).start().subscribe()
    with mysql.connect(database=mysql.database) as session:
        session.set_character_set("latin1")
        session.cursor().execute("CREATE TABLE printed SELECT 1 AS id, 'x' AS `é`")
        session.cursor().execute("CREATE TABLE `typed` (\n  `id` int,\n  `Ã©` text\n)")
    mysql.sql("INSERT INTO typed VALUES (2, 'y')")
    assert rows(client.read_to_id(2)) == [{"id": "1", "é": "x"}, {"id": "2", "Ã©": "y"}]
