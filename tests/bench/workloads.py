"""Writes the backlogs. Each table is in the database `bench` and starts with its key, `id`."""

from collections.abc import Callable
from dataclasses import dataclass

from bench.tally import TIME_LIMIT, Tally, tally_binlog
from harness.mysql import MySql, Position
from harness.process import run

# drain.cc checks the number of columns, and the first two.
SCHEMA = """
CREATE DATABASE bench;
USE bench;
CREATE TABLE orders (
  id BIGINT UNSIGNED PRIMARY KEY, sku VARCHAR(32) NOT NULL, customer INT NOT NULL,
  quantity SMALLINT NOT NULL, price DECIMAL(12,2) NOT NULL, weight DOUBLE,
  state ENUM('new', 'paid', 'sent') NOT NULL, created DATETIME(3) NOT NULL,
  changed TIMESTAMP NULL, note VARCHAR(200));
CREATE TABLE steps (i INT PRIMARY KEY);
INSERT INTO steps
  WITH RECURSIVE s (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 1000) SELECT i FROM s;
CREATE PROCEDURE fill(total INT, per_transaction INT) BEGIN
  DECLARE done INT DEFAULT 0;
  START TRANSACTION;
  WHILE done < total DO
    INSERT INTO orders
    SELECT n, CONCAT('sku-', n), n * 7919 % 100003, n % 50 + 1, n * 37 % 100000 / 100, n / 7e0,
      n % 3 + 1, TIMESTAMP '2024-01-01 00:00:00' + INTERVAL n * 1237000 MICROSECOND,
      FROM_UNIXTIME(1704067200 + n), IF(n % 10, CONCAT('Zustellung bis Tür ', MD5(n)), NULL)
    FROM (SELECT done + i AS n FROM steps WHERE i <= LEAST(per_transaction, total - done)) ids;
    SET done = done + ROW_COUNT();
    IF done % per_transaction = 0 THEN COMMIT AND CHAIN; END IF;
  END WHILE;
  COMMIT;
END
"""

ORDERS_COLUMNS = 10
# Types, and their values in row n.
MIXED = (
    ("INT", "n * 7919 % 100003"),
    ("VARCHAR(32)", "CONCAT('Tür-', n)"),
    ("DECIMAL(12,2)", "n * 37 % 100000 / 100"),
    ("DATETIME(3)", "TIMESTAMP '2024-01-01 00:00:00' + INTERVAL n * 1237000 MICROSECOND"),
    ("DOUBLE", "n / 7e0"),
    ("BIGINT", "n * 1000003"),
    ("ENUM('new', 'paid', 'sent')", "n % 3 + 1"),
    ("TIMESTAMP NULL", "FROM_UNIXTIME(1704067200 + n)"),
    ("DATE", "IF(n % 10, DATE '2024-01-01' + INTERVAL n % 999 DAY, NULL)"),
)
DOCUMENTS = (
    (
        "JSON",
        "JSON_OBJECT('id', n, 'price', n / 7e0, 'tags', JSON_ARRAY('a', n % 9, TRUE, NULL),"
        " 'buyer', JSON_OBJECT('name', CONCAT('Jörg \"', n, '\"'), 'about', REPEAT(MD5(n), 16)))",
    ),
    ("MEDIUMTEXT", "REPEAT(CONCAT('Zustellung bis Tür, 配送 ', MD5(n)), 64)"),
)

Columns = tuple[tuple[str, str], ...]


@dataclass
class Backlog:
    """All that is in the binlog."""

    file: str
    end: Position
    size: int
    rows: int  # With those that are filtered out.
    transactions: int
    tables: str  # A regular expression for those that are delivered.
    expected: Tally

    def start(self) -> dict[str, object]:
        return {"master.journal.name": self.file, "master.position": 4, "filter.regex": self.tables}


def create_tables(mysql: MySql) -> None:
    mysql.sql("DROP DATABASE IF EXISTS bench")
    mysql.sql(SCHEMA)


def _empty_binlog(mysql: MySql) -> None:
    mysql.end_dumps()
    mysql.purge_binlog()


def _written(mysql: MySql, rows: int, transactions: int, tables: str, expected: Tally) -> Backlog:
    files = mysql.sql("SHOW BINARY LOGS")
    size = sum(file[1] for file in files)
    return Backlog(files[0][0], mysql.position(), size, rows, transactions, tables, expected)


def _inserts(rows: int, columns: int) -> Tally:
    tally = Tally()
    for key in range(1, rows + 1):
        tally.add("INSERT", key, columns)
    return tally


def _mixed(width: int) -> Columns:
    return tuple(MIXED[number % len(MIXED)] for number in range(width - 1))


def _create(mysql: MySql, table: str, columns: Columns) -> None:
    others = ", ".join(f"c{number} {kind}" for number, (kind, _) in enumerate(columns))
    mysql.sql(f"CREATE TABLE {table} (id BIGINT PRIMARY KEY, {others}) TABLESPACE innodb_system")


def _insert(table: str, columns: Columns, after: int, count: int) -> str:
    values = ", ".join(value for _, value in columns)
    ids = f"SELECT {after} + i AS n FROM steps WHERE i <= {count}"
    return f"INSERT INTO {table} SELECT n, {values} FROM ({ids}) ids"


def orders(mysql: MySql, rows: int, per_transaction: int) -> Backlog:
    create_tables(mysql)
    _empty_binlog(mysql)
    mysql.sql("CALL fill(%s, %s)", rows, per_transaction)
    transactions = -(-rows // per_transaction)
    return _written(mysql, rows, transactions, r"bench\.orders", _inserts(rows, ORDERS_COLUMNS))


def _in_turns(mysql: MySql, tables: int, columns: Columns, rows: int, step: int) -> Backlog:
    """Each transaction puts `step` rows into the next table."""
    create_tables(mysql)
    for number in range(tables):
        _create(mysql, f"t{number}", columns)
    _empty_binlog(mysql)
    starts = range(0, rows, step)
    for number, done in enumerate(starts):
        mysql.sql(_insert(f"t{number % tables}", columns, done, min(step, rows - done)))
    return _written(mysql, rows, len(starts), r"bench\.t\d+", _inserts(rows, len(columns) + 1))


def wide(mysql: MySql, rows: int, width: int) -> Backlog:
    return _in_turns(mysql, 1, _mixed(width), rows, 100)


def many_tables(mysql: MySql, tables: int) -> Backlog:
    return _in_turns(mysql, tables, _mixed(10), tables * 20, 10)


def filtered(mysql: MySql, transactions: int) -> Backlog:
    create_tables(mysql)
    columns = _mixed(10)
    for table in ("dropped", "kept"):
        _create(mysql, table, columns)
    _empty_binlog(mysql)
    for number in range(transactions):
        dropped = _insert("dropped", columns, number * 990, 990)
        mysql.sql(f"BEGIN; {dropped}; {_insert('kept', columns, number * 10, 10)}; COMMIT")
    expected = _inserts(transactions * 10, 10)
    return _written(mysql, transactions * 1000, transactions, r"bench\.kept", expected)


def sysbench(mysql: MySql, transactions: int) -> Backlog:
    """Its keys are random, so they are taken from the binlog, with mysqlbinlog."""
    create_tables(mysql)
    login = [f"--mysql-socket={mysql.socket}", "--mysql-user=root", "--mysql-db=bench"]
    size = ["--tables=4", f"--table-size={transactions}", "--rand-seed=1"]
    command = ["sysbench", "oltp_write_only", *login, *size]
    run([*command, "prepare"], timeout=TIME_LIMIT)
    _empty_binlog(mysql)
    run([*command, "--time=0", f"--events={transactions}", "run"], timeout=TIME_LIMIT)
    backlog = _written(mysql, 4 * transactions, transactions, r"bench\.sbtest\d+", Tally())
    found = backlog.expected = tally_binlog(mysql, backlog.file, backlog.tables)
    if (found.inserts, found.updates, found.deletes) != (
        transactions,
        2 * transactions,
        transactions,
    ):
        raise RuntimeError(f"{transactions} transactions of sysbench left {found}")
    return backlog


def share(rows: int, divisor: int) -> int:
    return max(rows // divisor, 1)


# Each takes the number of bulk rows, and sizes itself by that.
WORKLOADS: dict[str, Callable[[MySql, int], Backlog]] = {
    "sysbench": lambda mysql, rows: sysbench(mysql, share(rows, 40)),
    "bulk": lambda mysql, rows: orders(mysql, rows, 1000),
    "small": lambda mysql, rows: orders(mysql, share(rows, 5), 1),
    "wide": lambda mysql, rows: wide(mysql, share(rows, 20), 100),
    "documents": lambda mysql, rows: _in_turns(mysql, 1, DOCUMENTS, share(rows, 20), 10),
    "many-tables": lambda mysql, rows: many_tables(mysql, share(rows, 200)),
    "filtered": lambda mysql, rows: filtered(mysql, share(rows, 1000)),
}
