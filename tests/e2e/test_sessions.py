"""A server's global settings and init_connect do not reach into our sessions.

No account here has SUPER, for which a server would leave init_connect out.
"""

import contextlib
import time

import pytest

from harness.applier import ACCOUNT
from harness.client import rows
from harness.mysql import PASSWORD, USER, VERSIONS
from harness.process import wait_until
from harness.server import millrace
from harness.tsdb import Tsdb

TEXT = "Zoë 订单"
TABLE = "`订单` (id INT PRIMARY KEY, `名` VARCHAR(20), at TIMESTAMP NULL) CHARSET utf8mb4"
INSTANT = "2020-01-02 03:04:05"


@contextlib.contextmanager
def unfriendly(server):
    """Root's own session is older, and keeps its settings."""
    values = {
        "init_connect": "SET NAMES latin1, time_zone = '+08:00'; SET SESSION TRANSACTION READ ONLY",
        "autocommit": 0,
        "completion_type": "RELEASE",
        "max_join_size": 1,
        "sql_auto_is_null": 1,
        "sql_mode": "ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH",
        "sql_quote_show_create": 0,
        "sql_safe_updates": 1,
        "sql_select_limit": 0,
        "wait_timeout": 1,
    }
    if server.product == "MySQL":
        values |= {"max_execution_time": 1}
    else:
        values |= {"max_statement_time": 0.02, "sql_mode": "ORACLE,EMPTY_STRING_IS_NULL"}
    if server.series != "5.7":  # Its package has no translations.
        values |= {"lc_messages": "de_DE"}
    with server.settings(**values):
        yield


def row(number):
    return {"id": str(number), "名": TEXT, "at": INSTANT}


def insert(mysql, number):
    mysql.sql("INSERT INTO `订单` (id, `名`, at) VALUES (%s, %s, %s)", number, TEXT, INSTANT)


@pytest.fixture(params=[*VERSIONS, "MariaDB"])
def any_source(request, source):
    if request.param == "MariaDB":
        return request.getfixturevalue("mariadb")
    return source(request.param)


def test_definitions_a_snapshot_and_the_shared_history(any_source, server):
    mysql = any_source
    mysql.sql(f"CREATE TABLE {TABLE}")
    insert(mysql, 1)
    keys = {
        "filter.regex": rf"{mysql.database}\..*",
        "millrace.instance.snapshot": "initial",
    }
    server.configure(mysql, Tsdb(mysql).settings() | keys)
    with unfriendly(mysql):
        client = server.start().subscribe()
        assert rows(client.read_to_id(1)) == [row(1)]
        mysql.sql("ALTER TABLE `订单` ADD `注` INT")
        insert(mysql, 2)
        assert rows(client.read_to_id(2)) == [row(2) | {"注": None}]
        client.confirm()
        client = server.restart().subscribe()
        insert(mysql, 3)
        assert rows(client.read_to_id(3)) == [row(3) | {"注": None}]
        server.succeed("check")
    assert "MySQL error" not in server.log


def test_verify_outlasts_the_limit_on_a_statement(any_source):
    mysql = any_source
    mysql.sql("INSERT INTO t VALUES " + ",".join(f"({n}, REPEAT('x', 40000))" for n in range(500)))
    copy = f"{mysql.database}_copy"
    mysql.sql(f"CREATE DATABASE {copy}; CREATE TABLE {copy}.t LIKE t")
    mysql.sql(f"INSERT INTO {copy}.t SELECT * FROM t")
    url = f"mysql://{USER}:{PASSWORD}@{mysql.address}"
    tables = ["--tables", rf"{mysql.database}\.t", "--map", f"{mysql.database}={copy}"]
    with unfriendly(mysql):
        result = millrace("verify", "--source", url, "--target", url, *tables)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_slow_start_outlasts_wait_timeout(mysql, server, new_proxy):
    proxy = new_proxy(mysql.port)
    proxy.valve.shut_at(b"SHOW CREATE TABLE")
    with mysql.settings(wait_timeout=1):
        server.configure(mysql, {"master.address": proxy.address}).launch()
        wait_until(lambda: proxy.valve.is_shut, "the start to read a definition")
        mysql.sql("INSERT INTO t VALUES (1, 'a')")  # So it needs its idle replication link too.
        time.sleep(2)  # The slowness itself.
        proxy.valve.open()
        server.wait_for_start()
    assert "lost the connection" not in server.log
    assert "MySQL error" not in server.log


def test_apply_writes_names_text_and_times_exactly(mysql, server, target, new_applier):
    database = mysql.database
    target.sql(
        f"CREATE USER {ACCOUNT} IDENTIFIED BY '{PASSWORD}'; CREATE DATABASE {database};"
        f"GRANT ALL ON {database}.* TO {ACCOUNT}; GRANT ALL ON millrace_apply.* TO {ACCOUNT};"
        f"GRANT ALL ON `mark%`.* TO {ACCOUNT}"
    )
    server.configure(mysql).start()
    with unfriendly(target):
        applier = new_applier(server, target).start()
        mysql.sql(f"CREATE TABLE {TABLE}")
        insert(mysql, 1)
        insert(mysql, 2)
        mysql.sql(r"UPDATE `订单` SET `名` = CONCAT(`名`, '\\''') WHERE id = 2")
        applier.catch_up(mysql)
    query = f"SELECT id, `名`, UNIX_TIMESTAMP(at) FROM {database}.`订单` ORDER BY id"
    assert target.sql(query) == mysql.sql(query)
    assert "MySQL error" not in applier.log
