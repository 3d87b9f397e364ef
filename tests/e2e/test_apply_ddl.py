"""`millrace apply` maps names, and runs, holds or skips DDL."""

import pytest

from harness.applier import quote
from harness.mysql import execute
from harness.process import wait_until


def test_databases_tables_and_columns_are_mapped(mysql, target, follow):
    rules = ["shop=copy", "shop.orders=copy.sales", "shop.orders.note=remark", "shop.orders.card="]
    applier = follow(mysql, "--ddl=all", *(word for rule in rules for word in ("--map", rule)))
    mysql.sql(
        "CREATE DATABASE shop; USE shop;"
        "CREATE TABLE orders (id INT PRIMARY KEY, note TEXT, card TEXT)"
    )
    held, *_ = applier.wait_for_hold()
    applier.wait_for_log("it names the mapped column note")
    target.sql("CREATE TABLE copy.sales (own INT DEFAULT 7, remark TEXT, id INT PRIMARY KEY)")
    assert applier.decide("--skip", held).returncode == 0
    mysql.sql(
        "INSERT INTO orders VALUES (1, 'a', 'x'), (2, 'b', 'y'); ALTER TABLE orders ADD n INT;"
        "UPDATE orders SET note = 'c', n = 5 WHERE id = 1; UPDATE orders SET card = 'z';"
        "DELETE FROM orders WHERE id = 2;"
        "CREATE TABLE draft (id INT, FOREIGN KEY (id) REFERENCES orders (id));"
        "RENAME TABLE draft TO shop.items; INSERT INTO items VALUES (1)"
    )
    applier.catch_up(mysql)
    assert target.sql("SELECT * FROM copy.sales") == [(7, "c", 1, 5)]
    assert target.sql("SELECT * FROM copy.items") == [(1,)]
    assert "REFERENCES `sales`" in target.sql("SHOW CREATE TABLE copy.items")[0][1]
    assert not target.sql("SHOW DATABASES LIKE 'shop'")


def test_odd_names_and_values_stay_text(mysql, target, follow):
    database, table, column = "a`b.c", "t'; -- {0} %s \\", 'x`, `y" ?'
    with target.settings(sql_mode="NO_BACKSLASH_ESCAPES,ANSI_QUOTES"):
        applier = follow(mysql, "--map", "`a``b.c`=`d=e`")
        name = quote(database, table)
        mysql.sql(
            f"CREATE DATABASE {quote(database)};"
            f"CREATE TABLE {name} ({quote(column)} VARCHAR(99) UNIQUE, j JSON)"
        )
        for value in ("'); DELETE FROM t; -- ", "\\", "\\'", "\0\x1a\n", "{} %s ?", "NULL", "/*"):
            text = f"CONVERT(x'{value.encode().hex()}' USING utf8mb4)"
            mysql.sql(f"INSERT INTO {name} VALUES ({text}, JSON_OBJECT({text}, 1.0, 'v', {text}))")
        mysql.sql(f"UPDATE {name} SET {quote(column)} = CONCAT({quote(column)}, '''!')")
        applier.require_equal(mysql, database, "d=e")


def test_what_drops_data_waits_for_an_operator(mysql, target, follow):
    applier = follow(mysql)
    mysql.sql("ALTER TABLE t ADD a INT, ADD KEY (a); INSERT INTO t VALUES (1, '', 1)")
    start = mysql.position()
    mysql.sql("ALTER TABLE t DROP v; INSERT INTO t VALUES (2, 2); TRUNCATE t")
    held, text, position = applier.wait_for_hold()
    assert (text, position) == (
        "ALTER TABLE t DROP v",
        f"{start.file}:{mysql.events_since(start)[1].offset}",
    )
    applier.wait_for_log(f"paused at {position}, .*: {text}\n.*--approve {held}")
    applier.wait_for_metric("paused", 1)
    applier.stop()
    applier.start().wait_for_log(f"--approve {held}")
    assert target.sql("SELECT * FROM t") == [(1, "", 1)]

    assert applier.decide("--approve", "0" * 12).returncode == 1
    assert text in applier.decide("--approve", held).stdout
    held, text, _ = applier.wait_for_hold()
    assert text == "TRUNCATE t"
    assert applier.decide("--skip", held).returncode == 0
    applier.catch_up(mysql)
    assert target.sql("SELECT * FROM t ORDER BY id") == [(1, 1), (2, 2)]
    assert applier.metrics()["paused"] == 0
    wait_until(lambda: not target.sql("SELECT * FROM millrace_apply.statements"), "no notes")


def test_a_held_statement_is_judged_again_by_the_next_run(mysql, follow):
    applier = follow(mysql, "--ddl=additive")
    mysql.sql("ALTER TABLE t ADD a INT; ALTER TABLE t MODIFY a BIGINT")
    assert applier.wait_for_hold()[1] == "ALTER TABLE t MODIFY a BIGINT"
    applier.wait_for_log("since it does more than add")
    applier.stop()
    applier.options = ["--ddl=lossless"]
    applier.start().wait_for_log("applied the DDL")
    applier.require_equal(mysql, mysql.database)


def test_what_the_target_refuses_is_held_and_can_be_tried_again(mysql, target, follow):
    applier = follow(mysql, "--ddl=all")
    target.sql("ALTER TABLE t ADD a TEXT")
    mysql.sql("ALTER TABLE t ADD a INT; INSERT INTO t VALUES (1, '', 1)")
    held, *_ = applier.wait_for_hold()
    applier.wait_for_log("the target refuses it: .*Duplicate column name 'a'")
    target.sql("ALTER TABLE t DROP a")
    assert applier.decide("--approve", held).returncode == 0
    applier.require_equal(mysql, mysql.database)


@pytest.mark.parametrize("has_run", [True, False], ids=["after", "before"])
@pytest.mark.parametrize(
    "statement",
    [
        "ALTER TABLE a ADD z INT",
        "RENAME TABLE a TO x, b TO a, x TO b",
        "ALTER TABLE a DROP m, RENAME COLUMN n TO m, ADD n INT",
    ],
)
def test_a_crash_between_ddl_and_its_record(mysql, target, follow, statement, has_run):
    applier = follow(mysql, "--ddl=all")
    mysql.sql(
        "CREATE TABLE a (m INT, n INT); CREATE TABLE b LIKE a;"
        "INSERT INTO a VALUES (1, 2); INSERT INTO b VALUES (3, 4)"
    )
    applier.catch_up(mysql)
    running = "SELECT id FROM information_schema.processlist WHERE info = %s"
    with target.connect(database=mysql.database) as holder:
        execute(holder, "BEGIN; SELECT * FROM a")
        mysql.sql(statement)
        [(session,)] = wait_until(lambda: target.sql(running, statement), "the DDL to wait")
        applier.process.freeze()
        if not has_run:
            target.sql(f"KILL {session}")
            wait_until(lambda: not target.sql(running, statement), "the DDL to go")
    wait_until(lambda: not target.sql(running, statement), "the DDL to end")
    applier.kill()
    assert target.sql("SELECT state FROM millrace_apply.statements") == [("started",)]
    applier.start().require_equal(mysql, mysql.database)
