"""`millrace apply` keeps the order of transactions that the target's keys tie together."""

import random

import pymysql
import pytest

from harness.mysql import execute
from harness.process import wait_until

FAMILY = (
    "CREATE TABLE p (id INT PRIMARY KEY, v INT);"
    "CREATE TABLE c (id INT PRIMARY KEY, p INT, v INT, FOREIGN KEY (p) REFERENCES p (id) {0});"
    "CREATE TABLE g (id INT PRIMARY KEY, c INT, FOREIGN KEY (c) REFERENCES c (id) {0})"
)
CASCADE = "ON DELETE CASCADE ON UPDATE CASCADE"
NAMES = "CREATE TABLE u (id INT PRIMARY KEY, name VARCHAR(9) COLLATE {}, v INT, UNIQUE (name{}))"
FREE = "INSERT INTO t VALUES (1, 'shares no key')"


@pytest.mark.parametrize(
    ("tables", "first", "second"),
    [
        pytest.param(
            NAMES.format(collation, prefix) + "; INSERT INTO u VALUES (1, 'rené', 0)",
            f"SET binlog_row_image = {image}; DELETE FROM u",
            f"INSERT INTO u VALUES (2, '{twin}', 0)",
            id=f"{collation} {twin} {image}",
        )
        for collation, prefix, twin, image in [
            ("utf8mb4_0900_ai_ci", "", "RENE", "FULL"),
            ("utf8mb4_general_ci", "", "Rene  ", "FULL"),
            ("latin1_swedish_ci", "(3)", "RENATE", "FULL"),
            ("utf8mb4_0900_ai_ci", "", "RENE", "MINIMAL"),
        ]
    ]
    + [
        pytest.param(
            FAMILY.format(""),
            "INSERT INTO p VALUES (1, 0)",
            "INSERT INTO c VALUES (1, 1, 0)",
            id="a parent and its child",
        ),
        pytest.param(
            FAMILY.format("") + "; INSERT INTO p VALUES (1, 0); INSERT INTO c VALUES (1, 1, 0)",
            "SET binlog_row_image = MINIMAL; DELETE FROM c",
            "DELETE FROM p",
            id="a child and its parent",
        ),
    ],
)
def test_a_tied_transaction_waits_and_a_free_one_overtakes(
    mysql, target, follow, tables, first, second
):
    applier = follow(mysql)
    mysql.sql(f"{tables}; CREATE TABLE gate (id INT PRIMARY KEY, n INT, UNIQUE (n))")
    applier.catch_up(mysql)
    setting, _, change = first.rpartition(";")
    with target.connect(database=mysql.database) as holder:
        execute(holder, "BEGIN; INSERT INTO gate VALUES (1, 1)")
        mysql.sql(f"{setting or 'DO 0'}; BEGIN; INSERT INTO gate VALUES (1, 1); {change}; COMMIT")
        applier.wait_for_metric("queued_transactions", 1)
        mysql.sql(f"SET binlog_row_image = FULL; {second}")
        applier.wait_for_metric("queued_transactions", 2)
        mysql.sql(FREE)
        wait_until(lambda: target.sql("SELECT 1 FROM t"), "the free transaction")
    applier.require_equal(mysql, mysql.database)
    assert applier.metrics()["retries_total"] == 0


@pytest.mark.parametrize(
    ("version", "image"), [("8.4.2", "FULL"), ("8.4.2", "MINIMAL"), ("9.6.0", "FULL")]
)
def test_a_backlog_of_tied_changes_and_cascades(source, follow, version, image):
    mysql = source(version)
    applier = follow(mysql, "--workers", "8", "--group", "3")
    mysql.sql(f"{FAMILY.format(CASCADE)}; {NAMES.format('utf8mb4_0900_ai_ci', '')}")
    applier.catch_up(mysql)
    applier.stop()
    dice = random.Random(1)
    changes = [
        *["INSERT INTO p VALUES ({a}, 0)", "INSERT INTO c VALUES ({a}, {b}, 0)"] * 3,
        *["INSERT INTO g VALUES ({a}, {b})", "INSERT INTO u VALUES ({a}, '{name}', 0)"] * 2,
        "UPDATE p SET id = {b} WHERE id = {a}",
        "UPDATE c SET p = {b}, v = v + 1 WHERE id = {a}",
        "UPDATE u SET name = '{name}' WHERE id = {a}",
        "UPDATE u SET id = {b}, v = v + 1 WHERE id = {a}",
        *(f"DELETE FROM {table} WHERE id = {{a}}" for table in "pcgu"),
    ]
    refused = 0
    with mysql.connect(database=mysql.database) as session:
        execute(session, f"SET binlog_row_image = {image}")
        for _ in range(3000):
            name = dice.choice("eEéaAäo") + dice.choice("nNñ")
            change = dice.choice(changes).format(
                a=dice.randrange(12), b=dice.randrange(12), name=name
            )
            try:
                execute(session, change)
            except pymysql.IntegrityError:
                refused += 1
    assert 0 < refused < 2000
    applier.start().require_equal(mysql, mysql.database)
    assert "refuses" not in applier.log
    assert "no such row" not in applier.log


@pytest.mark.parametrize("version", ["8.4.2", "9.6.0"])
def test_rows_written_without_foreign_key_checks(source, target, follow, version):
    mysql = source(version)
    applier = follow(mysql)
    mysql.sql(
        f"{FAMILY.format(CASCADE)}; INSERT INTO p VALUES (1, 0), (2, 0);"
        "INSERT INTO c VALUES (1, 1, 0), (2, 2, 0); SET foreign_key_checks = 0;"
        "INSERT INTO c VALUES (3, 9, 0); DELETE FROM p WHERE id = 1;"
        "CREATE TABLE early (id INT, FOREIGN KEY (id) REFERENCES late (id));"
        "SET foreign_key_checks = 1; DELETE FROM p"
    )
    applier.require_equal(mysql, mysql.database)
    assert target.sql("SELECT id FROM c ORDER BY id") == [(1,), (3,)]


@pytest.mark.parametrize("image", ["FULL", "MINIMAL", "NOBLOB"])
def test_columns_that_fill_themselves_get_the_sources_values(mysql, follow, image):
    applier = follow(mysql)
    mysql.sql(
        "CREATE TABLE s (id INT PRIMARY KEY, n INT, b BLOB, token CHAR(36) DEFAULT (UUID()),"
        " at TIMESTAMP(6) DEFAULT NOW(6) ON UPDATE NOW(6), KEY (n), UNIQUE (token));"
        f"SET binlog_row_image = {image}; INSERT INTO s (id) VALUES (1), (2), (3), (4);"
        "UPDATE s SET n = 1 WHERE id = 1; UPDATE s SET n = 2, at = at WHERE id = 2;"
        "UPDATE s SET id = 9, at = at WHERE id = 3; UPDATE s SET b = '', n = 0 WHERE id = 4;"
        "UPDATE s SET b = NULL, n = NULL WHERE id = 4; SET binlog_row_image = FULL"
    )
    applier.require_equal(mysql, mysql.database)
