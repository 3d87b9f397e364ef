"""Times a first start, a restart and DDL on a source with many tables."""

import statistics
import time
from collections.abc import Callable

from harness.mysql import PASSWORD, USER, MySql
from harness.process import run
from harness.server import Server
from harness.tsdb import Tsdb

TIME_LIMIT = 1800
ALTERS = 500
# mysqldump's time grows with the square of a database's size, which would flatter the comparison.
TABLES_PER_DATABASE = 50
COLUMNS = (
    "id BIGINT PRIMARY KEY, sku VARCHAR(32), customer INT, quantity SMALLINT, price DECIMAL(12,2),"
    " weight DOUBLE, state ENUM('new', 'paid'), created DATETIME(3), changed DATE, note TEXT"
)


def _seconds(action: Callable[[], object]) -> float:
    began = time.monotonic()
    action()
    return time.monotonic() - began


def _dump(mysql: MySql, databases: list[str]) -> None:
    login = ["--host=127.0.0.1", f"--port={mysql.port}", f"--user={USER}", f"--password={PASSWORD}"]
    link = ["--ssl-mode=DISABLED", "--get-server-public-key"]
    what = ["--no-data", "--skip-lock-tables", "--skip-triggers", "--no-tablespaces"]
    rest = ["--set-gtid-purged=OFF", "--result-file=/dev/null", "--databases", *databases]
    run(
        [mysql.program("mysqldump"), "--no-defaults", *login, *link, *what, *rest],
        timeout=TIME_LIMIT,
    )


def _costs(mysql: MySql, settings: dict[str, object]) -> list[float]:
    """Seconds to the first start, to a row after a restart, and for each DDL of a backlog."""
    with Server({"canal.file.flush.period": 1000}) as server:
        server.configure(mysql, {"filter.regex": r"many\d+\..*", **settings})
        first_start = _seconds(server.start)
        server.stop()
        mysql.sql("REPLACE INTO t0 (id, note) VALUES (1, UUID())")
        restart = _seconds(lambda: server.launch().subscribe().read_to_id(1))
        server.stop()
        for number in range(ALTERS):
            mysql.sql(f"ALTER TABLE t0 COMMENT '{number}'")
        mysql.sql("REPLACE INTO t0 (id, note) VALUES (2, UUID())")
        with_ddl = _seconds(lambda: server.launch().subscribe().read_to_id(2))
        return [first_start, restart, (with_ddl - restart) / ALTERS]


def measure(mysql: MySql, tables: int, repetitions: int) -> None:
    print(f"\nMany tables, of ten columns each; DDL is a backlog of {ALTERS} ALTERs")
    print(f"  {'tables':>8} {'store':10}{'mysqldump s':>13}{'first start s':>15}", end="")
    print(f"{'restart s':>11}{'ms per DDL':>12}")
    created = 0
    databases: list[str] = []
    for count in (max(tables // 100, 1), tables):
        for number in range(created, count):
            if number % TABLES_PER_DATABASE == 0:
                databases.append(f"many{len(databases)}")
                mysql.sql(f"CREATE DATABASE {databases[-1]}; USE {databases[-1]}")
            mysql.sql(f"CREATE TABLE t{number} ({COLUMNS}) TABLESPACE innodb_system")
        created = count
        mysql.sql("USE many0")
        dump = _seconds(lambda: _dump(mysql, databases))  # Once, as it takes the longest by far.
        for store in ("embedded", "MySQL"):
            runs = [
                _costs(mysql, Tsdb(mysql).settings() if store == "MySQL" else {})
                for _ in range(repetitions)
            ]
            start, restart, ddl = map(statistics.median, zip(*runs, strict=True))
            figures = f"{dump:13.2f}{start:15.2f}{restart:11.2f}{ddl * 1000:12.2f}"
            print(f"  {count:8,} {store:10}{figures}", flush=True)
