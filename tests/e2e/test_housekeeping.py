"""The statements that managed services log as text, on servers that only imitate them."""

import pytest

from harness.client import kinds

TABLES = """
    CREATE TABLE IF NOT EXISTS mysql.rds_heartbeat2 (id INT PRIMARY KEY, value BIGINT);
    CREATE TABLE IF NOT EXISTS mysql.rds_sysinfo (name VARCHAR(25), value VARCHAR(50));
    CREATE TABLE IF NOT EXISTS mysql.ha_health_check (id BIGINT, type CHAR(1) PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS mysql.notes (id INT)
"""
HEARTBEAT = (
    "INSERT INTO mysql.rds_heartbeat2(id, value) values (1,17) ON DUPLICATE KEY UPDATE value = 17"
)
EVERYTHING = {"filter.regex": r".*\..*"}


def log_as_text(source, statements):
    source.sql(f"SET binlog_format = STATEMENT; {statements}; SET binlog_format = ROW")


def test_housekeeping_gives_no_entry(mysql, server):
    mysql.sql(TABLES)
    client = server.configure(mysql, EVERYTHING).start().subscribe()
    log_as_text(
        mysql,
        f"""{HEARTBEAT};
        INSERT INTO mysql.rds_sysinfo(name, value) values ('innodb_txn_key', 'today');
        UPDATE mysql.rds_sysinfo SET value = NOW() WHERE name IN ('innodb_txn_key');
        DELETE FROM mysql.rds_sysinfo where name = 'innodb_txn_key';
        /* rds internal mark */ REPLACE INTO mysql.ha_health_check (id, type) VALUES (5, 'm')""",
    )
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    assert kinds(client.read_to_id(1)) == ["BEGIN", "INSERT", "END"]


@pytest.mark.parametrize(
    ("statement", "pattern"),
    [
        (HEARTBEAT, r"mysql\..*"),
        ("INSERT INTO mysql.notes VALUES (1)", r".*\..*"),
        ("INSERT INTO rds_own VALUES (1)", r".*\..*"),
        ("REPLACE INTO mysql.rds_heartbeat2 VALUES (1, writes())", r".*\..*"),
        ("REPLACE INTO mysql.rds_heartbeat2 SELECT 1, n FROM writing", r".*\..*"),
        ("UPDATE mysql.rds_heartbeat2 h, writing SET h.value = n", r".*\..*"),
        ("UPDATE mysql.rds_heartbeat2 h, t SET h.value = 1, t.v = 'b'", r".*\..*"),
    ],
)
def test_what_may_change_a_wanted_table_stops_the_stream(mysql, server, statement, pattern):
    mysql.sql(
        f"""{TABLES}; {HEARTBEAT}; CREATE TABLE rds_own (id INT);
        CREATE FUNCTION writes() RETURNS INT DETERMINISTIC
          BEGIN REPLACE INTO t VALUES (7, 'a'); RETURN 1; END;
        CREATE VIEW writing AS SELECT writes() AS n"""
    )
    server.configure(mysql, {"filter.regex": pattern}).start()
    log_as_text(mysql, statement)
    assert "was logged as a statement" in server.read_to_refusal()[1]


def test_mariadbs_heartbeat_has_settings_in_front(mariadb, server):
    mariadb.sql(TABLES)
    client = server.configure(mariadb, EVERYTHING).start().subscribe()
    log_as_text(mariadb, f"SET STATEMENT max_statement_time=60 FOR {HEARTBEAT}")
    mariadb.sql("INSERT INTO t VALUES (1, 'a')")
    assert [entry.table for entry in client.read_to_id(1) if entry.table] == ["t"]
