"""Drains a sysbench backlog into a second MySQL, with `millrace apply`, an output and a replica."""

import statistics
import time
from collections.abc import Callable
from functools import partial

from harness.mysql import DEFAULT_VERSION, PASSWORD, USER, MySql
from harness.outputs import named
from harness.paths import MILLRACE
from harness.process import Process, run, wait_until
from harness.server import Server, environment

TIME_LIMIT = 1800
TABLES = 4
TABLE_ROWS = 25_000
DURABLE = ("--innodb-flush-log-at-trx-commit=1", "--innodb-flush-method=fsync", "--sync-binlog=1")
LOADED = "loaded"
DRAINED = "drained"


def _sysbench(mysql: MySql, *arguments: str) -> None:
    login = [f"--mysql-socket={mysql.socket}", "--mysql-user=root", "--mysql-db=sbtest"]
    size = [f"--tables={TABLES}", f"--table-size={TABLE_ROWS}", "--rand-seed=1"]
    run(["sysbench", "oltp_write_only", *login, *size, *arguments], timeout=TIME_LIMIT)


def _wait_for(target: MySql, database: str) -> None:
    wait_until(lambda: target.sql(f"SHOW DATABASES LIKE '{database}'"), database, TIME_LIMIT)


def _checksums(mysql: MySql) -> object:
    return mysql.sql("CHECKSUM TABLE " + ", ".join(f"sbtest.sbtest{n + 1}" for n in range(TABLES)))


class Backlog:
    """The tables are loaded up to `loaded`; the transactions follow."""

    def __init__(self, source: MySql, transactions: int) -> None:
        self.source = source
        self.before = source.position().gtids
        source.sql("CREATE DATABASE sbtest")
        _sysbench(source, "prepare")
        source.sql(f"CREATE DATABASE {LOADED}")
        self.loaded = source.position().gtids
        _sysbench(source, "--threads=8", "--time=0", f"--events={transactions}", "run")
        source.sql(f"CREATE DATABASE {DRAINED}")

    def drain(self, copier: Callable[["Backlog", MySql], float]) -> float:
        """Its seconds, on a new target."""
        with MySql(DEFAULT_VERSION, *DURABLE, "--replica-parallel-workers=4") as target:
            self._load(target)
            seconds = copier(self, target)
            if _checksums(target) != _checksums(self.source):
                raise RuntimeError("the target differs from the source")
            return seconds

    def _load(self, target: MySql) -> None:
        target.sql("SET GLOBAL gtid_purged = %s", self.before)
        target.sql(
            "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %s,"
            " SOURCE_USER = %s, SOURCE_PASSWORD = %s, SOURCE_AUTO_POSITION = 1,"
            " GET_SOURCE_PUBLIC_KEY = 1; START REPLICA UNTIL SQL_AFTER_GTIDS = %s",
            *(self.source.port, USER, PASSWORD, self.loaded),
        )
        _wait_for(target, LOADED)
        target.sql("STOP REPLICA; RESET REPLICA")  # It has to fetch the backlog too.
        self.source.end_dumps()  # An output waits for as long as its target is listed as a replica.

    def replicate(self, target: MySql) -> float:
        began = time.monotonic()
        target.sql("START REPLICA")
        _wait_for(target, DRAINED)
        return time.monotonic() - began

    def apply(self, target: MySql, options: tuple[str, ...] = ()) -> float:
        target.create_account("copy", privileges="ALL")
        url = f"mysql://copy:{PASSWORD}@{target.address}?ssl-mode=DISABLED"
        with Server() as server:
            server.configure(self.source, {"master.gtid": self.loaded}).start()
            began = time.monotonic()
            command = ["apply", "--server", server.address, "--target", url, *options]
            applier = Process([MILLRACE, *command], environment())
            _wait_for(target, DRAINED)
            seconds = time.monotonic() - began
            applier.stop()
            return seconds

    def run_output(self, target: MySql) -> float:
        target.create_account("copy", privileges="ALL")
        url = f"mysql://copy@{target.address}?ssl-mode=DISABLED"
        output = {"type": "mysql", "url": url, "password": PASSWORD, "snapshot": "never"}
        with Server() as server:
            keys = {"master.gtid": self.loaded, **named({"copy": output})}
            server.configure(self.source, keys).start()
            began = time.monotonic()
            _wait_for(target, DRAINED)
            return time.monotonic() - began


COPIERS: dict[str, Callable[[Backlog, MySql], float]] = {
    "apply, one at a time": partial(Backlog.apply, options=("--workers=1", "--group=1")),
    "apply": Backlog.apply,
    "a mysql output": Backlog.run_output,
    "replica, 4 workers": Backlog.replicate,
}


def measure(source: MySql, transactions: int, repetitions: int) -> None:
    backlog = Backlog(source, transactions)
    runs = [{name: backlog.drain(how) for name, how in COPIERS.items()} for _ in range(repetitions)]
    seconds = {name: statistics.median(each[name] for each in runs) for name in COPIERS}
    print(
        f"\nApplying {transactions:,} transactions of sysbench oltp_write_only, with synced commits"
    )
    print(f"  {'':24}{'transactions/s':>16}{'times the first':>17}")
    for name, taken in seconds.items():
        print(
            f"  {name:24}{transactions / taken:16,.0f}{next(iter(seconds.values())) / taken:17.1f}"
        )
