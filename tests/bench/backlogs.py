"""Drains backlogs with Millrace and with mysqlbinlog."""

import resource
import shutil
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.mysql import PASSWORD, USER, MySql
from harness.paths import BUILD
from harness.process import run, scratch_folder
from harness.server import Server

TIME_LIMIT = 1800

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


@dataclass
class Backlog:
    name: str
    rows: int
    rows_per_transaction: int


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int


Reader = Callable[[MySql, str, int], Cost]


def create_tables(mysql: MySql) -> None:
    mysql.sql("DROP DATABASE IF EXISTS bench")
    mysql.sql(SCHEMA)


def write_backlog(mysql: MySql, backlog: Backlog) -> str:
    """Returns the binlog file, which holds nothing else."""
    mysql.sql("TRUNCATE orders")
    mysql.purge_binlog()
    file = mysql.position().file
    mysql.sql("CALL fill(%s, %s)", backlog.rows, backlog.rows_per_transaction)
    return file


def _cpu_of_ended_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def read_with_millrace(mysql: MySql, file: str, rows: int) -> Cost:
    """Counts all from the start of the process. The client's CPU is left out."""
    with Server({"canal.file.flush.period": 1000}) as server:
        server.configure(mysql, {"master.journal.name": file, "master.position": 4})
        began = time.monotonic()
        server.launch()
        run([BUILD / "bench_drain", str(server.port), str(rows)], timeout=TIME_LIMIT)
        seconds = time.monotonic() - began
        peak = server.process.peak_memory()
        cpu = _cpu_of_ended_children()
        server.stop()
        return Cost(seconds, _cpu_of_ended_children() - cpu, peak)


def _mysqlbinlog(mysql: MySql, file: str, *options: str) -> Cost:
    folder = scratch_folder("mysqlbinlog")
    command: list[str | Path] = [
        # A child of this process would inherit its peak memory; one of time(1) does not.
        *("time", "--format=%M", "--output=peak", mysql.program("mysqlbinlog"), "--no-defaults"),
        *("--read-from-remote-server", "--to-last-log", "--host=127.0.0.1", f"--port={mysql.port}"),
        *(f"--user={USER}", f"--password={PASSWORD}", "--ssl-mode=DISABLED"),
        *("--get-server-public-key", *options, file),
    ]
    began, cpu = time.monotonic(), _cpu_of_ended_children()
    run(command, cwd=folder, timeout=TIME_LIMIT)
    seconds, cpu = time.monotonic() - began, _cpu_of_ended_children() - cpu
    peak = int((folder / "peak").read_text()) * 1024
    shutil.rmtree(folder)
    return Cost(seconds, cpu, peak)


def read_raw(mysql: MySql, file: str, _rows: int) -> Cost:
    return _mysqlbinlog(mysql, file, "--raw")


def read_verbose(mysql: MySql, file: str, _rows: int) -> Cost:
    return _mysqlbinlog(mysql, file, "-v", "--base64-output=DECODE-ROWS", "--result-file=/dev/null")


READERS: dict[str, Reader] = {
    "millrace": read_with_millrace,
    "mysqlbinlog --raw": read_raw,
    "mysqlbinlog -v": read_verbose,
}


def _measure(mysql: MySql, backlog: Backlog, repetitions: int) -> None:
    file = write_backlog(mysql, backlog)
    size = sum(row[1] for row in mysql.sql("SHOW BINARY LOGS"))
    print(
        f"\n{backlog.name}: {backlog.rows:,} rows, {backlog.rows_per_transaction:,} per"
        f" transaction, {size / 2**20:.0f} MiB of binlog"
    )
    costs: dict[str, list[Cost]] = {name: [] for name in READERS}
    for _ in range(repetitions):  # In turns, so that a busy spell hits all alike.
        for name, reader in READERS.items():
            costs[name].append(reader(mysql, file, backlog.rows))
    cpu = {name: statistics.median(c.cpu_seconds for c in costs[name]) for name in READERS}
    print(f"  {'':18}{'rows/s':>12}{'CPU s/M rows':>14}{'CPU vs -v':>11}{'peak MiB':>10}")
    for name in READERS:
        speed = backlog.rows / statistics.median(cost.seconds for cost in costs[name])
        peak = statistics.median(cost.peak_bytes for cost in costs[name])
        print(
            f"  {name:18}{speed:12,.0f}{cpu[name] * 1e6 / backlog.rows:14.2f}"
            f"{cpu[name] / cpu['mysqlbinlog -v']:11.2f}{peak / 2**20:10.0f}",
            flush=True,
        )


def measure(mysql: MySql, rows: int, repetitions: int) -> None:
    create_tables(mysql)
    for backlog in (
        Backlog("Bulk rows", rows, min(1000, rows)),
        Backlog("Small transactions", max(rows * 3 // 10, 1), 1),
        Backlog("One transaction", rows, rows),
    ):
        _measure(mysql, backlog, repetitions)
