"""Rows that the target of a mysql output refuses are set aside, and come with a retry."""

import pytest
from set_aside import KEY_TABLES, NAME, Output, create_key_tables, fill_key_tables

from harness.admin import copy_keys, enable_admin, output_keys, source_keys
from harness.applier import exact_contents
from harness.process import wait_until

AUTOMATIC = {"onBadRow": "setAside"}


def definition(mysql, target, keys):
    return source_keys(mysql, mysql.database) | output_keys(NAME, copy_keys(target) | keys)


@pytest.fixture
def copy(mysql, target, server):
    """Starts an output with these keys, and waits until it has filled the target."""

    def start(keys=None, source=None):
        api = enable_admin(server)
        server.launch()
        api.wait_until_up()
        api.deploy(definition(mysql, target, keys or {}) | (source or {}))
        api.catch_up(NAME)
        target.sql(f"USE {mysql.database}")
        return Output(api)

    return start


def is_equal(mysql, target):
    return exact_contents(target, mysql.database) == exact_contents(mysql, mysql.database)


@pytest.mark.parametrize("engine", ["InnoDB", "MyISAM"])
def test_a_row_blocks_until_it_is_set_aside(mysql, target, server, copy, engine):
    mysql.sql("CREATE TABLE log (note INT); INSERT INTO t VALUES (1, 'a')")
    target.sql(
        f"CREATE DATABASE {mysql.database}; USE {mysql.database};"
        f"CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(3)) ENGINE = {engine}"
    )
    output = copy()
    start = mysql.position()
    mysql.sql(
        "BEGIN; INSERT INTO log VALUES (1);"
        "INSERT INTO t VALUES (6, 'a'), (7, 'private'), (8, 'a');"
        "INSERT INTO log VALUES (2); COMMIT"
    )
    offset = [each.offset for each in mysql.events_since(start) if each.type == "Write_rows"][1]
    row = output.wait_for_blocking()
    assert (row["database"], row["table"], row["key"]) == (mysql.database, "t", "id=7")
    assert row["position"] == f"{start.file}:{offset}"
    assert "Data too long" in row["reason"]
    assert target.sql("SELECT * FROM log") == []

    output.set_aside()
    # The target lacks the row, so its later changes are refused too.
    mysql.sql("UPDATE t SET id = 9 WHERE id = 7; UPDATE t SET v = 'private 2' WHERE id = 9")
    output.wait_for_cursor(mysql)
    assert target.sql("SELECT id FROM t") == [(1,), (6,), (8,)]
    assert target.sql("SELECT * FROM log") == [(1,), (2,)]

    assert len(output.retry()) == 1
    target.sql("ALTER TABLE t MODIFY v LONGTEXT")
    assert output.retry() == []
    assert is_equal(mysql, target)
    assert "private" not in server.log + server.meta_file().read_text()


@pytest.mark.parametrize("engine", ["InnoDB", "MyISAM"])
def test_each_kind_of_refusal(mysql, target, copy, engine):
    create = "CREATE TABLE r (id INT PRIMARY KEY, n DECIMAL(4,1), e ENUM('a', '2'), v LONGBLOB)"
    mysql.sql(f"{create}; INSERT INTO r (id, n) VALUES (1, 0), (2, 0), (3, 0), (4, 0), (5, 0)")
    target.sql(f"CREATE DATABASE {mysql.database}; USE {mysql.database}; {create} ENGINE {engine}")
    with target.settings(max_allowed_packet=1 << 20):
        output = copy(AUTOMATIC)
        target.sql(
            "ALTER TABLE r MODIFY n DECIMAL(4,0) NOT NULL, MODIFY e ENUM('a'),"
            " ADD CONSTRAINT small CHECK (n < 100);"
            "DELETE FROM r WHERE id IN (2, 3); INSERT INTO r (id, n) VALUES (10, 1)"
        )
        changes = [
            "UPDATE r SET n = 100 WHERE id = 1",
            "UPDATE r SET n = 1 WHERE id = 2",
            "DELETE FROM r WHERE id = 3",
            "UPDATE r SET id = 14, n = 0.5 WHERE id = 4",
            "UPDATE r SET v = REPEAT('x', 2000000) WHERE id = 5",
            "INSERT INTO r (id, n) VALUES (10, 0), (11, NULL)",
            "INSERT INTO r (id, n, e) VALUES (12, 0, '2')",
        ]
        good = [f"INSERT INTO r (id, n) VALUES ({100 + n}, 0)" for n in range(len(changes))]
        both = [each for pair in zip(changes, good, strict=True) for each in pair]
        mysql.sql(f"BEGIN; {'; '.join(both)}; COMMIT")
        output.wait_for_cursor(mysql)
    assert {row["key"] for row in output.listed()} == {
        f"id={n}" for n in (1, 2, 3, 14, 5, 10, 11, 12)
    }
    assert target.sql("SELECT id, n FROM r WHERE v IS NULL ORDER BY id") == [
        (n, n == 10) for n in (1, 4, 5, 10, *range(100, 107))
    ]

    target.sql("ALTER TABLE r DROP CHECK small, MODIFY n DECIMAL(4,1), MODIFY e ENUM('a', '2')")
    mysql.sql("DELETE FROM r WHERE id = 1; UPDATE r SET v = 'x' WHERE id = 5")
    assert output.retry() == []
    assert is_equal(mysql, target)


def test_every_kind_of_key_is_found_again(mysql, target, copy):
    create_key_tables(mysql)
    fill_key_tables(mysql)
    output = copy(AUTOMATIC)
    target.sql("SET sql_mode = 'ALLOW_INVALID_DATES'")
    mysql.sql("SET sql_mode = 'ALLOW_INVALID_DATES'")
    for tables in KEY_TABLES:
        for name in tables:
            target.sql(f"DELETE FROM k_{name} WHERE n <> 2; UPDATE k_{name} SET v = 'own'")
        updates = "".join(f"UPDATE k_{name} SET v = 'next' WHERE n <> 2;" for name in tables)
        mysql.sql(f"BEGIN; {updates} COMMIT")
        output.wait_for_cursor(mysql)
        assert {row["table"] for row in output.listed()} == {f"k_{name}" for name in tables}
        assert output.retry() == []
        for name in tables:  # Only the listed rows were sent.
            assert target.sql(f"SELECT n FROM k_{name} WHERE v = 'own'") == [(2,)], name
            target.sql(f"UPDATE k_{name} SET v = 'first' WHERE n = 2")
        assert is_equal(mysql, target)


def test_without_a_usable_key_the_whole_table_is_replaced(mysql, target, copy):
    mysql.sql(
        "CREATE TABLE heap (id INT, v TEXT); CREATE TABLE masked (id CHAR(64) PRIMARY KEY, v TEXT);"
        "CREATE TABLE rekeyed (id INT PRIMARY KEY, v TEXT, w INT NOT NULL DEFAULT 0)"
    )
    tables = ["heap", "masked", "rekeyed"]
    for table in tables:
        mysql.sql(f"INSERT INTO {table} (id, v) VALUES (1001, 'a'), (1002, 'a')")
    masks = {
        "millrace.instance.mask": f"{mysql.database}.masked:id=prefix(4)",
        "millrace.instance.mask.secret": "${secret:db}",
    }
    output = copy(AUTOMATIC, masks)
    for table in tables:
        target.sql(f"ALTER TABLE {table} MODIFY v VARCHAR(3)")
        mysql.sql(f"UPDATE {table} SET id = '1003', v = 'long' WHERE id = '1001'")
    mysql.sql("ALTER TABLE rekeyed DROP PRIMARY KEY, ADD PRIMARY KEY (w, id)")
    output.wait_for_cursor(mysql)
    assert sorted(row["table"] for row in output.listed()) == tables

    # The rows are refused again, which blocks nothing. Their old versions are gone.
    assert {row["table"] for row in output.retry()} == set(tables)
    for table in tables:
        assert target.sql(f"SELECT id + 0 FROM {table}") == [(1002,)]
        target.sql(f"ALTER TABLE {table} MODIFY v TEXT")
    assert output.retry() == []
    assert is_equal(mysql, target)


def test_a_listed_row_takes_no_stale_value_to_another_key(mysql, target, copy):
    mysql.sql("INSERT INTO t VALUES (7, 'a')")
    output = copy(AUTOMATIC)
    target.sql("ALTER TABLE t MODIFY v VARCHAR(3)")
    mysql.sql("UPDATE t SET v = 'long'; UPDATE t SET id = 9")
    output.wait_for_cursor(mysql)
    target.sql("ALTER TABLE t MODIFY v LONGTEXT")
    assert output.retry() == []
    assert target.sql("SELECT * FROM t") == [(9, "long")]


def test_the_cascades_of_a_row_run_without_it(mysql, target, copy):
    mysql.sql(
        "CREATE TABLE child (id INT PRIMARY KEY, parent INT,"
        " FOREIGN KEY (parent) REFERENCES t (id) ON DELETE CASCADE ON UPDATE CASCADE);"
        "INSERT INTO t VALUES (1, 'a'), (2, 'a'); INSERT INTO child VALUES (1, 1), (2, 2)"
    )
    output = copy(AUTOMATIC)
    target.sql("SET foreign_key_checks = 0; DELETE FROM t; SET foreign_key_checks = 1")
    mysql.sql("DELETE FROM t WHERE id = 1; UPDATE t SET id = 3")
    output.wait_for_cursor(mysql)
    assert target.sql("SELECT * FROM child") == [(2, 3)]
    assert output.retry() == []
    assert is_equal(mysql, target)


def test_faults_of_a_table_are_not_offered(mysql, target, server, copy):
    output = copy(AUTOMATIC | {"allowTriggers": "true"})
    target.sql("CREATE TABLE audit (id INT NOT NULL)")
    faults = [
        ("ALTER TABLE t ADD own INT NOT NULL", "needs a default", "ALTER TABLE t DROP own"),
        (
            "CREATE TRIGGER noting AFTER INSERT ON t FOR EACH ROW INSERT INTO audit VALUES (NULL)",
            "cannot be null",
            "DROP TRIGGER noting",
        ),
        ("RENAME TABLE t TO away", "has no table", "RENAME TABLE away TO t"),
    ]
    for number, (damage, reason, cure) in enumerate(faults):
        target.sql(damage)
        mysql.sql(f"INSERT INTO t VALUES ({number}, 'a')")
        server.wait_for_log(reason)
        assert (output.rows()["blocking"], output.listed()) == (None, [])
        target.sql(cure)
        output.wait_for_cursor(mysql)
    assert target.sql("SELECT id FROM t") == [(0,), (1,), (2,)]
    assert output.listed() == []


def test_the_list_outlasts_a_failover(mysql, target, cluster, new_server):
    def start_node():
        tsdb = {f"canal.instance.{key}": each for key, each in cluster.tsdb.settings().items()}
        zookeeper = {
            "canal.zkServers": cluster.zk_servers,
            "canal.zookeeper.flush.period": 50,
            "millrace.zookeeper.session.timeout": 4000,
        }
        node = new_server(tsdb | zookeeper)
        api = enable_admin(node)
        node.launch()
        api.wait_until_up()
        return node, Output(api)

    mysql.sql("CREATE TABLE log (note INT)")
    leader, output = start_node()
    output.api.deploy(definition(mysql, target, {}))
    output.api.catch_up(NAME)
    standby, output = start_node()
    target.sql(f"USE {mysql.database}; ALTER TABLE t MODIFY v VARCHAR(3)")
    mysql.sql("BEGIN; INSERT INTO t VALUES (7, 'long'); INSERT INTO log VALUES (1); COMMIT")
    output.set_aside()
    wait_until(lambda: target.sql("SELECT * FROM log"), "the rest was applied")

    leader.kill()
    mysql.sql("BEGIN; UPDATE t SET v = 'longer'; INSERT INTO log VALUES (2); COMMIT")
    output.api.wait_for("/destinations/example", state="serving", leader=standby.address)
    output.wait_for_cursor(mysql)
    assert [row["key"] for row in output.listed()] == ["id=7"]
    assert target.sql("SELECT * FROM log") == [(1,), (2,)]
    target.sql("ALTER TABLE t MODIFY v LONGTEXT")
    assert output.retry() == []
    assert is_equal(mysql, target)
