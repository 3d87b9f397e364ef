"""What Aliyun RDS logs and hides from its accounts, simulated on MySQL."""

import pytest

from harness.client import rows

ROW_ID = "__#alibaba_rds_row_id#__"
# As Aliyun appends them to a table without a key.
HIDDEN = (f"`{ROW_ID}` bigint NOT NULL AUTO_INCREMENT", f"KEY `{ROW_ID}` (`{ROW_ID}`)")


@pytest.fixture(params=["8.4.2", "5.7.20"])
def mysql(request, source):
    return source(request.param)


def add_row_id(mysql, table):
    clauses = ", ".join(f"ADD {each}" for each in HIDDEN)
    mysql.sql(f"SET sql_log_bin = 0; ALTER TABLE {table} {clauses}; SET sql_log_bin = 1")


def blank(text):
    return text.encode(), b" " * len(text)


@pytest.fixture
def aliyun(mysql, new_proxy):
    """The keys for a source that has a variable rds_% and shows no row id."""
    proxy = new_proxy(mysql.port)
    proxy.rewrite_requests = (rb"LIKE 'rds\_%'", rb"LIKE 'sql\_%'")
    column = HIDDEN[0].replace("bigint", "bigint(20)") if mysql.series == "5.7" else HIDDEN[0]
    proxy.damage = blank(f",\n  {column},\n  {HIDDEN[1]}")
    return {"master.address": proxy.address, "master.sslMode": "DISABLED"}


def keys_of(entry):
    return [column.name for column in entry.change.rowDatas[0].afterColumns if column.isKey]


def test_the_unreadable_health_check_is_delivered(mysql, server):
    mysql.create_account("tenant", privileges="REPLICATION SLAVE, REPLICATION CLIENT")
    mysql.sql(
        f"GRANT SELECT ON {mysql.database}.* TO tenant; CREATE TABLE mysql.ha_health_check"
        " (id BIGINT DEFAULT 0, type CHAR(1) DEFAULT '0' PRIMARY KEY) CHARSET utf8"
    )
    client = server.configure(mysql, {"dbUsername": "tenant"}).start().subscribe()
    mysql.sql("INSERT INTO mysql.ha_health_check VALUES (1746024697000, 'm')")
    entries = client.read_to_id(1746024697000)
    assert rows(entries) == [{"id": "1746024697000", "type": "m"}]
    assert keys_of(entries[1]) == ["type"]


def test_the_hidden_row_id_is_delivered_as_the_key(mysql, server, aliyun):
    mysql.sql("CREATE TABLE early (id INT, n BIGINT)")
    add_row_id(mysql, "early")
    client = server.configure(mysql, aliyun).start().subscribe()
    assert ROW_ID not in server.succeed("schema", "show", f"{mysql.database}.early")
    mysql.sql("CREATE TABLE late (id INT, n BIGINT)")
    add_row_id(mysql, "late")
    mysql.sql("INSERT INTO early (id, n) VALUES (1, 10); INSERT INTO late (id, n) VALUES (2, 20)")
    entries = client.read_to_id(2)
    assert rows(entries) == [{"id": f"{n}", "n": f"{n}0", ROW_ID: "1"} for n in (1, 2)]
    assert keys_of(entries[-2]) == [ROW_ID]


@pytest.mark.parametrize("on_aliyun", [True, False])
def test_a_column_added_behind_the_binlogs_back_is_no_row_id(mysql, server, aliyun, on_aliyun):
    mysql.sql("CREATE TABLE bare (id INT)")
    server.configure(mysql, aliyun if on_aliyun else {}).start()
    mysql.sql(
        "SET sql_log_bin = 0; ALTER TABLE bare ADD n BIGINT NOT NULL; SET sql_log_bin = 1;"
        "INSERT INTO bare VALUES (1, 2)"
    )
    entries, reason = server.read_to_refusal()
    assert rows(entries) == []
    assert "bypassed the binlog" in reason
